//! Finds the names that a run of tokens mentions, and those that the language calls for it.

use std::ops::Range;

use recut_budget::spend;

use crate::Language;
use crate::cursor::Cursor;
use crate::names::{Mention, Name, Way};
use crate::segment::{Facts, Flags};
use crate::token::T;

const ANYWHERE: Way = Way::FREE.union(Way::MEMBER);

/// Names that a unit mentions just by being compiled: library calls that the compiler emits only
/// if they are declared, and types that it looks up.
pub const ALWAYS: &str = "bcmp mempcpy stpcpy stpncpy puts_unlocked putchar_unlocked fputc_unlocked \
    fputs_unlocked fwrite_unlocked sincos sincosf sincosl exp10 exp10f exp10l initializer_list \
    align_val_t nothrow_t destroying_delete_t";

const COROUTINE: &str = "coroutine_traits coroutine_handle promise_type get_return_object \
    get_return_object_on_allocation_failure initial_suspend final_suspend return_void \
    return_value yield_value unhandled_exception await_transform await_ready await_suspend \
    await_resume from_address from_promise address nothrow experimental";

const ORDERINGS: &str =
    "strong_ordering weak_ordering partial_ordering equal equivalent less greater unordered";

/// Where unqualified names are looked up, besides namespaces.
#[derive(Clone, Copy)]
pub enum Context {
    Namespace,
    Class(Name),
    /// The tokens declare classes or aliases that have no declarations of their own.
    Unknown,
}

#[derive(Default)]
pub struct Found {
    pub mentions: Vec<Mention>,
    /// Words to intern and to mention in every way.
    pub implied: Vec<Vec<u8>>,
    pub facts: Vec<(Name, Facts)>,
    pub flags: Flags,
}

pub struct Scan<'a> {
    pub cursor: Cursor<'a>,
    pub context: Context,
    /// The tokens that the declaration declares, in order. They are no mentions.
    pub own_names: &'a [usize],
    /// The tokens that declare parameters.
    pub parameters: &'a [usize],
    /// From this token on, a name that is not found is an error.
    pub asks_until: usize,
    pub template_parameters: &'a [Name],
}

impl Scan<'_> {
    pub fn run(&self, range: Range<usize>, found: &mut Found) {
        let c = self.cursor;
        for at in range {
            let token = &c.tokens[at];
            match token.kind {
                T::Ident if self.declares(at) => found.add(token.name, Way::DECLARED),
                T::Ident => self.identifier(at, found),
                T::Class | T::Enum => self.tag(at, found),
                _ if c.language == Language::C => {}
                T::For if c.any(c.inside(at + 1), T::Colon) => {
                    found.add_all(&[Name::BEGIN, Name::END, Name::EQUAL, Name::STEP, Name::STAR]);
                }
                T::OpenSquare => self.square(at, found),
                T::Namespace => self.exposed_namespace(at, found),
                T::Virtual => found.flags |= Flags::VIRTUAL,
                T::Operator
                    if !self.declares(at)
                        && matches!(self.context, Context::Unknown)
                        && matches!(c.kind(at + 1), T::Ident | T::Const) =>
                {
                    found.add(Name::ANY_CONVERSION, Way::FREE);
                }
                T::Operator if !self.declares(at) && !self.is_plain_call(at + 1) => {
                    found.add(
                        c.name(at + 1).some().unwrap_or(Name::UNNAMED_CALL),
                        Way::UNCALLED,
                    );
                }
                T::Punct if token.name == Name::THREE_WAY => {
                    found.add_all(&[Name::EQUAL, Name::ORDER]);
                    found.imply(ORDERINGS);
                }
                T::Number | T::Text if token.name != Name::NONE => found.add(token.name, Way::FREE),
                _ if Name::OPERATORS.contains(&token.name) => found.add(token.name, ANYWHERE),
                // Reserved only by some language standards.
                T::Builtin | T::Requires | T::Concept => found.add(token.name, Way::FREE),
                _ => {}
            }
        }
    }

    fn declares(&self, at: usize) -> bool {
        self.own_names.binary_search(&at).is_ok()
    }

    fn identifier(&self, at: usize, found: &mut Found) {
        let c = self.cursor;
        let name = c.name(at);
        self.special_word(at, found);
        let (before, after) = (c.kind_before(at), c.kind(at + 1));
        let mut mention = Mention::new(name, Way::FREE);
        let context = match before {
            T::Dot | T::Arrow if c.language == Language::C => return,
            T::Arrow if c.spelling(at.wrapping_sub(2)) == b"this" => self.context,
            T::Dot | T::Arrow => {
                // After anything but a name, `->` may start a return type.
                let is_access = before == T::Dot || c.kind(at.wrapping_sub(2)) == T::Ident;
                mention
                    .way
                    .set(Way::FREE, !is_access || matches!(after, T::Scope | T::Less));
                Context::Unknown
            }
            T::Template => Context::Unknown,
            T::Scope => match (c.kind(at.wrapping_sub(2)), self.context) {
                (T::Ident, _) if c.name(at - 2) == Name::STD => Context::Namespace,
                (T::Ident, Context::Unknown) => Context::Unknown,
                (T::Ident, _) if is_among(c.name(at - 2), self.template_parameters) => {
                    Context::Unknown
                }
                (T::Ident, _) => Context::Class(c.name(at - 2)),
                _ => Context::Unknown,
            },
            _ => {
                let is_parameter = self
                    .parameters
                    .iter()
                    .any(|&p| p <= at && c.name(p) == name);
                if is_parameter
                    && !matches!(after, T::OpenParen | T::OpenBrace | T::Scope | T::Less)
                    && !matches!(before, T::Class | T::Enum)
                {
                    return found.add(name, Way::PARAMETER);
                }
                self.context
            }
        };
        match context {
            Context::Namespace => {}
            Context::Class(class) => {
                (mention.way, mention.within) = (Way::FREE | Way::WITHIN, class)
            }
            Context::Unknown => mention.way |= Way::MEMBER,
        }
        if after == T::Scope {
            mention.way |= Way::SCOPE;
        } else if mention.way.contains(Way::FREE) && !self.is_plain_call(at) {
            mention.way |= Way::UNCALLED;
        }
        let is_use =
            after == T::OpenParen || matches!(before, T::Dot | T::Arrow | T::Scope | T::Template);
        mention.way.set(Way::ASKED, at < self.asks_until && is_use);
        found.mentions.push(mention);
    }

    /// A using-declaration counts as one, since it only passes the name on.
    fn is_plain_call(&self, at: usize) -> bool {
        let c = self.cursor;
        if c.kind(at + 1) == T::Semicolon {
            let start = (0..at)
                .rev()
                .find(|&at| !matches!(c.kind(at), T::Ident | T::Scope));
            return start.is_some_and(|start| c.kind(start) == T::Using);
        }
        let arguments = c.inside(at + 1);
        let mut outermost = std::iter::successors(Some(arguments.start), |&at| c.step(at))
            .take_while(|&at| at < arguments.end);
        c.kind(at + 1) == T::OpenParen
            && !outermost.any(|at| {
                c.kind(at) == T::OpenBrace && matches!(c.kind(at - 1), T::OpenParen | T::Comma)
            })
    }

    fn special_word(&self, at: usize, found: &mut Found) {
        match self.cursor.name(at) {
            Name::CO_AWAIT | Name::CO_YIELD | Name::CO_RETURN => found.imply(COROUTINE),
            Name::TYPEID => found.imply("type_info"),
            Name::PRETTY_FUNCTION => found.flags |= Flags::SPELLS_TYPES,
            _ => match self.cursor.spelling(at).strip_prefix(b"__builtin_") {
                Some(b"LINE" | b"COLUMN" | b"FILE" | b"FILE_NAME" | b"dump_struct") => {
                    found.flags |= Flags::READS_POSITION;
                }
                Some(b"source_location") => {
                    found.flags |= Flags::READS_POSITION;
                    found.imply("source_location __impl");
                }
                Some(b"FUNCTION" | b"FUNCSIG") => found.flags |= Flags::SPELLS_TYPES,
                Some(library_function) => found.implied.push(library_function.to_vec()),
                None => {}
            },
        }
    }

    fn tag(&self, at: usize, found: &mut Found) {
        let c = self.cursor;
        let next = c.attributes(at + 1);
        if c.kind(at) == T::Class && c.kind_before(at) != T::Enum {
            found.flags |= inheritance(c, next);
        }
        match c.kind(next) {
            T::Ident if c.kind_before(at) == T::Friend && self.declares(next) => {}
            T::Ident => {
                let name = c.id(next).map_or(c.name(next), |id| id.name);
                found.add(name, Way::TAG);
            }
            T::OpenBrace | T::Colon if c.kind_before(at) != T::Typedef => {
                found.flags |= Flags::UNNAMED_TYPE;
            }
            _ => {}
        }
    }

    fn square(&self, at: usize, found: &mut Found) {
        let c = self.cursor;
        let before = c.kind_before(at);
        if matches!(
            before,
            T::Auto | T::Amp | T::AndAnd | T::Const | T::Qualifier
        ) {
            found.add_all(&[
                Name::GET,
                Name::TUPLE_SIZE,
                Name::TUPLE_ELEMENT,
                Name::VALUE,
            ]);
            found.imply("type");
            found.add(Name::GET, Way::ASKED);
        }
        let subscripts = matches!(
            before,
            T::Ident | T::Operator | T::New | T::Delete | T::Builtin
        );
        let after = c.step(at).map_or(T::End, |end| c.kind(end));
        let starts_lambda = matches!(
            after,
            T::OpenParen
                | T::OpenBrace
                | T::Less
                | T::Arrow
                | T::Qualifier
                | T::Noexcept
                | T::Attribute
        );
        if !subscripts && starts_lambda && c.attribute(at).is_none() {
            found.flags |= Flags::UNNAMED_TYPE;
        }
    }

    /// `using namespace a::b` and `namespace c = a::b`.
    fn exposed_namespace(&self, at: usize, found: &mut Found) {
        let c = self.cursor;
        let target = if c.kind(at + 2) == T::Assign {
            at + 3
        } else {
            at + 1
        };
        if let Some(id) = c.id(target) {
            found.facts.push((id.name, Facts::EXPOSED));
        }
    }
}

impl Found {
    pub fn add(&mut self, name: Name, way: Way) {
        self.mentions.push(Mention::new(name, way));
    }

    fn add_all(&mut self, names: &[Name]) {
        names.iter().for_each(|&name| self.add(name, ANYWHERE));
    }

    fn imply(&mut self, words: &str) {
        spend(4 * words.len());
        self.implied.extend(words.split_whitespace().map(Vec::from));
    }
}

pub fn is_among(name: Name, names: &[Name]) -> bool {
    spend(names.len());
    names.contains(&name)
}

/// What its bases say of the class whose class-key `at` follows.
fn inheritance(c: Cursor, at: usize) -> Flags {
    let after_name = c.id(at).map_or(at, |id| id.end);
    let colon = after_name + usize::from(c.name(after_name) == Name::FINAL);
    if c.kind(colon) != T::Colon {
        return Flags::empty();
    }
    let has_several = std::iter::successors(Some(colon), |&at| c.step_type(at))
        .take_while(|&at| !matches!(c.kind(at), T::OpenBrace | T::Semicolon))
        .any(|at| matches!(c.kind(at), T::Comma | T::Ellipsis));
    if has_several {
        Flags::DERIVES | Flags::SEVERAL_BASES
    } else {
        Flags::DERIVES
    }
}

/// The tokens that name the parameters in the list at `open`.
pub fn parameter_names(c: Cursor, open: usize) -> Vec<usize> {
    let name_of = |item: Range<usize>| {
        let mut end = item.start;
        while end < item.end && c.kind(end) != T::Assign {
            end = c.step_type(end)?;
        }
        let last = end.checked_sub(1).filter(|&last| last > item.start)?;
        let follows_type = matches!(
            c.kind(last - 1),
            T::Ident | T::Builtin | T::Star | T::Amp | T::AndAnd | T::Greater | T::ShiftRight
        );
        (follows_type && c.kind(last) == T::Ident).then_some(last)
    };
    c.items(c.inside(open))
        .into_iter()
        .filter_map(name_of)
        .collect()
}

/// The tokens that name the fields of the C struct whose body is at `open`.
pub fn field_names(c: Cursor, open: usize) -> Vec<usize> {
    let body = c.inside(open);
    let mut in_width = false;
    let is_name = |&at: &usize| {
        in_width = c.kind(at) == T::Colon || in_width && c.kind(at) != T::Semicolon;
        !in_width
            && c.kind(at) == T::Ident
            && matches!(c.kind(at - 1), T::Ident | T::Builtin | T::Star)
            && matches!(c.kind(at + 1), T::Semicolon | T::OpenSquare)
    };
    let outermost = std::iter::successors(Some(body.start), |&at| c.step(at));
    outermost
        .take_while(|&at| at < body.end)
        .filter(is_name)
        .collect()
}

/// Whether the tokens of a body declare something that changes how names in it are looked up.
pub fn declares_scopes(c: Cursor, mut body: Range<usize>) -> bool {
    c.language == Language::Cxx
        && body.any(|at| match c.kind(at) {
            T::Less => c.kind_before(at) == T::CloseSquare,
            kind => matches!(kind, T::Class | T::Typedef | T::Using | T::Namespace),
        })
}

/// Whether a body has a requirement or a generic lambda, where a missing name need be no error.
pub fn asks(c: Cursor, mut body: Range<usize>) -> bool {
    body.any(|at| match (c.kind_before(at), c.kind(at)) {
        (_, T::Requires) | (T::CloseSquare, T::Less) => true,
        (T::CloseSquare, T::OpenParen) => c.any(c.inside(at), T::Auto),
        _ => false,
    })
}
