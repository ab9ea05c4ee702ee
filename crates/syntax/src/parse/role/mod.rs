//! Classifies a parsed declaration: which names it declares, and whether it is a root, that is,
//! whether it emits code or changes meaning without being named.
//!
//! In doubt a declaration is a root, because an extra root only makes more code count as used.

mod definitions;

use std::num::NonZeroU64;
use std::ops::Range;

use crate::Language;
use crate::parse::cursor::{Cursor, Id, IdKind};
use crate::parse::head::{Declarator, Head, Shape, Specs, Tag};
use crate::parse::tags;
use crate::segment::{Facts, Flags, Stub};
use crate::vocabulary::names::{Name, Way};
use crate::vocabulary::token::T;

#[derive(Default)]
pub struct Role {
    pub flags: Flags,
    pub name: Name,
    pub owner: Name,
    pub provides: Vec<(Name, Way)>,
    pub facts: Vec<(Name, Facts)>,
    pub injections: Vec<u32>,
    pub stub: Stub,
    /// The token at which the stub cuts.
    pub tail: Option<usize>,
    pub own_name: Option<usize>,
    pub column: Option<u32>,
    pub interface: Option<NonZeroU64>,
    /// `T x(a * b);`, which is taken for a prototype.
    pub may_be_variable: bool,
}

/// The class that a member is declared in.
#[derive(Clone, Copy)]
pub struct Enclosing {
    pub name: Name,
    pub templated: bool,
}

/// In C++, `T x(a)` may define a variable.
pub fn holds_expressions(c: Cursor, open: usize) -> bool {
    let is_expression = |item: &Range<usize>| match c.kind(item.start) {
        T::Ident | T::Scope => c.id(item.start).is_none_or(|id| match c.kind(id.end) {
            T::OpenParen => !matches!(c.kind(id.end + 1), T::Star | T::Amp),
            kind => matches!(
                kind,
                T::Dot | T::Arrow | T::OpenBrace | T::Punct | T::OpenSquare
            ),
        }),
        T::OpenSquare => c.attribute(item.start).is_none(),
        kind => matches!(
            kind,
            T::Number
                | T::Text
                | T::Keyword
                | T::Amp
                | T::Star
                | T::Punct
                | T::New
                | T::Cast
                | T::OpenParen
                | T::OpenBrace
                | T::Tilde
        ),
    };
    c.language == Language::Cxx && c.items(c.inside(open)).iter().any(is_expression)
}

struct Classifier<'a> {
    c: Cursor<'a>,
    head: &'a Head,
    class: Option<Enclosing>,
    templated: bool,
    role: Role,
}

impl Role {
    pub fn of(c: Cursor, head: &Head, class: Option<Enclosing>) -> Role {
        let abbreviated = head
            .function()
            .and_then(|function| function.parameters)
            .is_some_and(|open| c.any(c.inside(open), T::Auto));
        let mut classifier = Classifier {
            c,
            head,
            class,
            templated: head.has(Specs::TEMPLATE)
                || abbreviated
                || class.is_some_and(|class| class.templated),
            role: Role::default(),
        };
        classifier.declaration();
        classifier.role
    }
}

impl Classifier<'_> {
    fn declaration(&mut self) {
        let head = self.head;
        self.role.owner = self.class.map_or(Name::NONE, |class| class.name);
        self.role.flags.set(Flags::TEMPLATED, self.templated);
        self.role.flags.set(Flags::STATIC, head.has(Specs::STATIC));
        self.role
            .flags
            .set(Flags::INLINE, head.has(Specs::INLINE | Specs::CONSTEXPR));
        self.role
            .flags
            .set(Flags::C_LINKAGE, head.has(Specs::LINKAGE));
        match head.shape {
            Shape::Unknown => self.unknown(),
            Shape::Nameless => {}
            Shape::UsingDirective => self.role.flags |= Flags::ROOT | Flags::AMBIENT,
            Shape::Using => head
                .declarators
                .iter()
                .for_each(|used| self.provide_id(&used.id)),
            Shape::Alias => head.declarators.iter().for_each(|alias| self.alias(alias)),
            Shape::Declaration => {
                if let Some(tag) = &head.tag {
                    self.tag(tag);
                }
                head.declarators
                    .iter()
                    .for_each(|declarator| self.declarator(declarator));
                if head.has(Specs::INSTANTIATION) {
                    let emits = !head.has(Specs::EXTERN);
                    self.role.flags.set(Flags::ROOT, emits);
                    self.role.flags |= Flags::INSTANTIATION;
                    self.role.stub = if emits { Stub::Omit } else { Stub::Keep };
                    self.role.tail = None;
                }
            }
        }
        if self.class.is_none() {
            self.tags_in_passing();
        }
        let is_cut =
            head.declarators.is_empty() && head.tag.as_ref().is_some_and(|it| it.id.is_some());
        if head.shape == Shape::Unknown || head.tag.is_some() && !is_cut {
            self.inner_aliases();
        }
    }

    fn unknown(&mut self) {
        let c = self.c;
        let start = self.head.tokens.start;
        self.role.flags |= Flags::ROOT;
        // Assembly declares nothing that other code could need in order to compile.
        if c.kind(c.expect(start, T::Extension).unwrap_or(start)) != T::Asm {
            self.role.flags |= Flags::AMBIENT | Flags::UNPARSED;
        }
    }

    /// Any name in tokens that are not parsed may be declared as an alias or a namespace.
    fn inner_aliases(&mut self) {
        let (c, tokens) = (self.c, self.head.tokens.clone());
        let first = tokens.start + usize::from(self.head.shape != Shape::Unknown);
        let declares = |at| matches!(c.kind(at), T::Typedef | T::Using | T::Namespace);
        if (first..tokens.end).any(declares) {
            let names = tokens.filter(|&at| c.kind(at) == T::Ident);
            let facts = names.map(|at| (c.name(at), Facts::OTHER_SCOPE));
            self.role.facts.extend(facts);
        }
    }

    fn provide(&mut self, name: Name) {
        self.role.name = self.role.name.some().unwrap_or(name);
        self.role.provides.push((name, Way::NAME));
    }

    fn provide_id(&mut self, id: &Id) {
        self.provide(id.name);
        if id.kind == IdKind::Plain && self.c.kind(id.last) == T::Operator {
            self.provide(Name::UNNAMED_CALL);
        }
    }

    fn alias(&mut self, alias: &Declarator) {
        self.provide(alias.id.name);
        self.role.flags |= Flags::ALIAS;
        let (c, end) = (self.c, self.head.tokens.end);
        let is_function = match self.head.shape {
            Shape::Alias => {
                let outermost = std::iter::successors(Some(alias.id.end), |&at| c.step_type(at));
                (outermost.take_while(|&at| at < end)).any(|at| c.kind(at) == T::OpenParen)
            }
            _ => alias.parameters.is_some() || c.any(self.head.tokens.clone(), T::Typeof),
        };
        let mut facts = Facts::OTHER_SCOPE | Facts::TYPE;
        facts.set(Facts::FUNCTION_TYPE, is_function);
        self.role.facts.push((alias.id.name, facts));
    }

    fn tag(&mut self, tag: &Tag) {
        let head = self.head;
        if tag.body.is_none() && !head.declarators.is_empty() || head.has(Specs::FRIEND) {
            return;
        }
        match &tag.id {
            Some(id) => {
                self.provide(id.name);
                self.role.flags |= Flags::DECLARES_TAG;
                self.role.facts.push((id.name, Facts::TAG | Facts::TYPE));
                if id.qualified {
                    self.role.flags |= Flags::QUALIFIED;
                    self.role.owner = id.qualifier;
                }
            }
            // An anonymous union is a variable whose members are in scope.
            None if !tag.is_enum && head.declarators.is_empty() => self.role.flags |= Flags::ROOT,
            None => {}
        }
        if let Some(open) = tag.body.filter(|_| tag.is_enum && !tag.scoped) {
            self.enumerators(open);
        }
    }

    fn enumerators(&mut self, open: usize) {
        let c = self.c;
        for at in c.inside(open) {
            match (c.kind(at - 1), c.kind(at), c.kind(at + 1)) {
                (T::OpenBrace | T::Comma, T::Ident, _) => self.provide(c.name(at)),
                // An enumerator whose name is a keyword in another dialect. Its uses are not
                // recorded as mentions, so it must always count as used.
                (
                    T::OpenBrace | T::Comma,
                    kind,
                    T::Assign | T::Comma | T::CloseBrace | T::Attribute | T::OpenSquare,
                ) if !matches!(kind, T::Number | T::Text) => self.role.flags |= Flags::ROOT,
                _ => {}
            }
        }
    }

    fn tags_in_passing(&mut self) {
        let (c, head) = (self.c, self.head);
        let is_c = c.language == Language::C;
        let name_after = |keyword: usize| {
            let at = c.attributes(keyword + 1);
            (c.kind(at) == T::Ident).then(|| c.name(at))
        };
        for keyword in tags::elaborated(c, head) {
            let mut way = Way::NAME;
            way.set(Way::IN_PASSING, is_c && c.kind(keyword + 1) == T::Ident);
            (self.role.provides).extend(name_after(keyword).map(|name| (name, way)));
        }
        if !is_c {
            return;
        }
        for (keyword, open) in tags::defined(c, head) {
            (self.role.provides).extend(name_after(keyword).map(|name| (name, Way::NAME)));
            if c.kind(keyword) == T::Enum && c.kind(open) == T::OpenBrace {
                self.enumerators(open);
            }
        }
        let own = head.tag.as_ref().and_then(|tag| name_after(tag.keyword));
        self.role.provides.extend(own.map(|name| (name, Way::TAG)));
    }

    fn declarator(&mut self, declarator: &Declarator) {
        let (c, head, id) = (self.c, self.head, &declarator.id);
        self.name_behind_keyword(declarator);
        if head.has(Specs::TYPEDEF) {
            return self.alias(declarator);
        }
        let only = head.declarators.len() == 1;
        self.role.own_name = only.then_some(id.last);
        let is_special = id.kind == IdKind::Destructor || id.qualified && id.qualifier == id.name;
        if is_special {
            self.role.name = id.name;
            self.provide(Name::UNNAMED_CALL);
        } else {
            self.provide_id(id);
        }
        // With an implicit `int`, `f(T);` declares a function.
        if let Some(name) = &head.type_name
            && c.language == Language::C
            && c.kind(name.end) == T::OpenParen
            && declarator.parameters.is_none()
            && !declarator.indirect
        {
            self.provide(name.name);
        }
        if id.qualified && only && self.class.is_none() {
            self.role.flags |= Flags::QUALIFIED;
            self.role.owner = id.qualifier;
        } else if id.qualified {
            self.role.flags |= if self.class.is_some() {
                Flags::FORCED
            } else {
                Flags::ROOT
            };
        }
        let is_function = declarator.parameters.is_some_and(|open| {
            head.body.is_some() || self.class.is_some() || !holds_expressions(c, open)
        });
        if is_function {
            self.function(declarator);
        } else {
            self.variable(declarator);
        }
    }

    /// In `int __cdecl (f)(void)` or `double __complex (x)`, what looks like the name is a keyword.
    fn name_behind_keyword(&mut self, declarator: &Declarator) {
        let c = self.c;
        let word = c.spelling(declarator.id.last);
        let is_c23 = matches!(word, b"thread_local" | b"constexpr");
        let Some(open) = declarator
            .parameters
            .filter(|_| word.starts_with(b"__") || is_c23)
        else {
            return;
        };
        let is_operator = |&at: &usize| {
            matches!(
                c.kind(at),
                T::Star | T::Amp | T::AndAnd | T::Const | T::OpenParen
            )
        };
        let name = c.inside(open).find(|at| !is_operator(at));
        let ends = |at: usize| matches!(c.kind(at), T::CloseParen | T::OpenParen | T::OpenSquare);
        if let Some(name) = name.filter(|&at| c.kind(at) == T::Ident && ends(at + 1)) {
            self.role.provides.push((c.name(name), Way::NAME));
            self.role.flags.set(Flags::FORCED, self.class.is_some());
        }
    }
}
