//! Finds the names that a run of tokens mentions, and what else it does that names do not show.

use std::ops::Range;

use recut_budget::spend;

use crate::Language;
use crate::parse::attributes;
use crate::parse::cursor::Cursor;
use crate::segment::Flags;
use crate::text::mangling::mangled_names;
use crate::text::scan::words;
use crate::vocabulary::known;
use crate::vocabulary::names::{Mention, Name, Way};
use crate::vocabulary::token::T;

#[derive(Default)]
pub struct Mentions {
    pub mentions: Vec<Mention>,
    /// Mentions that are not interned yet.
    pub implied: Vec<Vec<u8>>,
    pub flags: Flags,
    /// A builtin, attribute or construct that the parser does not know.
    pub unknown: Option<Vec<u8>>,
}

impl Mentions {
    pub fn add(&mut self, name: Name, way: Way) {
        self.mentions.push(Mention { name, way });
    }

    /// Every identifier is a mention, whatever it stands for.
    pub fn scan(&mut self, c: Cursor, tokens: Range<usize>) {
        let mut attribute_end = 0;
        for at in tokens {
            match c.tokens[at].kind {
                T::Ident => self.identifier(c, at, at < attribute_end),
                T::Class | T::Enum => self.tag(c, at),
                T::Attribute | T::OpenSquare => match c.attribute(at) {
                    Some(end) => {
                        attribute_end = attribute_end.max(end);
                        self.attribute(c, at..end);
                    }
                    None => self.square(c, at),
                },
                T::Asm => self.assembly(c, at),
                T::Qualifier
                    if c.spelling(at).starts_with(b"_N") && c.spelling(at) != b"_Noreturn" =>
                {
                    self.flags |= Flags::NULLABILITY;
                }
                T::Qualifier if c.spelling(at) == b"mutable" => self.flags |= Flags::MUTABLE,
                T::Delete if c.kind_before(at) != T::Assign => self.flags |= Flags::DELETES,
                T::Extension if c.name(at + 1) != Name::PRETTY_FUNCTION => {
                    self.flags |= Flags::SUPPRESSES_WARNINGS
                }
                T::Assert
                    if c.kind_before(c.inside(at + 1).end) != T::Text
                        && c.items(c.inside(at + 1)).len() > 1 =>
                {
                    self.computed_string()
                }
                T::Virtual => self.flags |= Flags::VIRTUAL,
                T::Template if c.kind(at + 1) == T::For => self.note_unknown(b"template for"),
                T::Punct => match c.spelling(at) {
                    b"^" if c.spelling(at + 1) == b"^" => self.note_unknown(b"^^"),
                    stray @ (b"@" | b"`") => self.note_unknown(stray),
                    _ => {}
                },
                _ => {}
            }
        }
    }

    fn note_unknown(&mut self, word: &[u8]) {
        self.unknown.get_or_insert_with(|| word.to_vec());
    }

    fn identifier(&mut self, c: Cursor, at: usize, is_in_attribute: bool) {
        let (name, word, before) = (c.name(at), c.spelling(at), c.kind_before(at));
        // In C only a field can stand here, and fields belong to their struct.
        if c.language == Language::C && matches!(before, T::Dot | T::Arrow) {
            return;
        }
        let mut way = Way::NAME;
        if let Some(builtin) = word.strip_prefix(b"__builtin_") {
            self.builtin(word, builtin);
        } else if word == b"_Nullable_result" {
            self.flags |= Flags::NULLABILITY;
        } else if name == Name::PRETTY_FUNCTION {
            self.flags |= Flags::SPELLS_TYPES;
            if !is_passed_to_assertion(c, at) {
                self.flags |= Flags::READS_TYPE_NAMES;
            }
        } else if known::is_reserved(word) {
            use T::*;
            self.implied.extend(mangled_names(word).map(Vec::from));
            let may_be_declared = matches!(before, Ident | Builtin | Void | Auto | Const)
                || matches!(
                    before,
                    Greater | ShiftRight | CloseParen | CloseBrace | Amp | Star
                )
                || matches!(before, Dot | Arrow | Scope | Tilde | Template);
            let is_call = c.kind(at + 1) == OpenParen && !may_be_declared && !is_in_attribute;
            way |= match is_call && !known::is_keyword(word) {
                true => Way::MAYBE_KEYWORD,
                false => Way::NO_KEYWORD,
            };
        }
        self.add(name, way);
    }

    fn builtin(&mut self, word: &[u8], name: &[u8]) {
        match name {
            b"LINE" | b"COLUMN" | b"FILE" | b"FILE_NAME" | b"dump_struct" => {
                self.flags |= Flags::READS_POSITION;
            }
            b"source_location" => {
                self.flags |= Flags::READS_POSITION | Flags::READS_TYPE_NAMES;
                self.implied.extend([name, b"__impl"].map(Vec::from));
            }
            b"FUNCTION" | b"FUNCSIG" => self.flags |= Flags::SPELLS_TYPES | Flags::READS_TYPE_NAMES,
            _ if known::is_library_function(name) => self.implied.push(name.to_vec()),
            _ if known::is_builtin(name) => {}
            _ => self.note_unknown(word),
        }
    }

    fn attribute(&mut self, c: Cursor, tokens: Range<usize>) {
        for at in attributes::names_at(c, tokens.start) {
            match attributes::bare(c.spelling(at)) {
                // On a typedef, Clang applies these to types that other code uses.
                b"transparent_union" | b"ext_vector_type" => self.flags |= Flags::ROOT,
                name if known::KEEPING_ATTRIBUTES
                    .iter()
                    .any(|it| it.as_bytes() == name) =>
                {
                    self.flags |= Flags::KEPT;
                    if matches!(name, b"alias" | b"ifunc" | b"weakref" | b"symver") {
                        self.symbols(c, c.inside(at + 1));
                    }
                }
                b"flatten" => self.flags |= Flags::INLINES_CALLS,
                b"always_inline" if c.spelling(at.wrapping_sub(2)).ends_with(b"lang") => {
                    self.flags |= Flags::ALWAYS_INLINE | Flags::INLINES_CALLS;
                }
                b"always_inline" => self.flags |= Flags::ALWAYS_INLINE,
                b"optimize" => self.flags |= Flags::OPTIMISES,
                b"malloc" if c.kind(at + 1) == T::OpenParen => {
                    self.flags |= Flags::NAMES_DEALLOCATOR
                }
                b"alias" | b"ifunc" | b"weakref" | b"symver" => self.symbols(c, c.inside(at + 1)),
                name if known::is_attribute(name) => {}
                name => {
                    // An unknown attribute may make the compiler emit its declaration.
                    self.flags |= Flags::ROOT;
                    self.note_unknown(name);
                }
            }
        }
    }

    /// An `asm` statement, declaration or label.
    fn assembly(&mut self, c: Cursor, keyword: usize) {
        let is_qualifier =
            |&at: &usize| matches!(c.kind(at), T::Qualifier | T::Inline | T::Keyword);
        let open = (keyword + 1..)
            .find(|at| !is_qualifier(at))
            .unwrap_or(keyword);
        if c.kind(open + 1) != T::Text {
            self.flags |= Flags::COMPUTES_SYMBOLS;
        }
        self.symbols(c, c.inside(open));
        let starts_operand = |at| matches!(c.kind_before(at), T::Colon | T::Scope | T::Comma);
        let mut tokens = c.inside(open);
        if c.kind(open + 1) != T::Text
            || tokens.any(|at| c.kind(at) == T::OpenParen && starts_operand(at))
        {
            self.computed_string();
        }
    }

    /// Where a constant expression stands in for a string literal, the compiler calls its `data`
    /// and `size`.
    fn computed_string(&mut self) {
        self.implied.extend([b"data", b"size"].map(Vec::from));
    }

    /// Mentions what the string literals among `tokens` may name as symbols.
    fn symbols(&mut self, c: Cursor, tokens: Range<usize>) {
        let mut text = Vec::new();
        for at in tokens {
            match (c.kind(at), c.spelling(at)) {
                (T::Text, [b'"', inner @ .., b'"']) => text.extend_from_slice(inner),
                (T::Text, [b'\'', ..]) => {}
                (T::Text, _) => self.flags |= Flags::COMPUTES_SYMBOLS,
                _ => text.push(b' '),
            }
        }
        spend(8 * text.len());
        for at in 0..text.len() {
            match text[at..] {
                [b'\\', b'n' | b't' | b'r' | b'"', ..] => text[at..at + 2].fill(b' '),
                // An escaped letter, or the argument of an assembler macro.
                [b'\\', ..] => self.flags |= Flags::COMPUTES_SYMBOLS,
                _ => {}
            }
        }
        for word in words(&text) {
            if word == b"altmacro" {
                self.flags |= Flags::COMPUTES_SYMBOLS;
            }
            let symbol = word.strip_prefix(b"$").unwrap_or(word);
            let names = mangled_names(symbol).chain([symbol, word]);
            self.implied.extend(names.map(Vec::from));
        }
    }

    fn tag(&mut self, c: Cursor, keyword: usize) {
        let name = c.attributes(keyword + 1);
        if matches!(c.kind(name), T::OpenBrace | T::Colon) {
            self.flags |= Flags::UNNAMED_TYPE;
        }
        let after = c.id(name).map_or(name, |id| id.end);
        // An attribute here goes to the class, wherever that is declared.
        let is_qualified = c.id(name).is_some_and(|id| id.qualified);
        if name > keyword + 1 && is_qualified && !matches!(c.kind(after), T::OpenBrace | T::Colon) {
            self.flags |= Flags::ROOT;
        }
        let colon = after + usize::from(c.kind(after) == T::Ident);
        let is_class = c.kind(keyword) == T::Class && c.kind_before(keyword) != T::Enum;
        if is_class && c.kind(colon) == T::Colon {
            self.flags |= Flags::DERIVES;
            self.bases(c, colon);
        }
    }

    fn bases(&mut self, c: Cursor, colon: usize) {
        let mut last = Name::NONE;
        for at in std::iter::successors(Some(colon), |&at| c.step_type(at)) {
            match c.kind(at) {
                T::Ident => last = c.name(at),
                T::Comma => self.add(std::mem::take(&mut last), Way::BASE),
                T::OpenBrace | T::Semicolon => break,
                _ => {}
            }
        }
        self.add(last, Way::BASE);
    }

    fn square(&mut self, c: Cursor, at: usize) {
        if c.kind(at + 1) == T::Colon {
            self.note_unknown(b"[:");
        }
        if starts_lambda(c, at) {
            self.flags |= Flags::UNNAMED_TYPE;
        }
    }
}

/// Whether the token is an argument of `__assert_fail` or the like. Such a function prints its
/// strings, so they are in the object.
pub fn is_passed_to_assertion(c: Cursor, at: usize) -> bool {
    const LONGEST_CALL: usize = 16;
    const HANDLERS: [&str; 6] = [
        "__assert",
        "__assert_fail",
        "__assert_func",
        "__assert_perror_fail",
        "__glibcxx_assert_fail",
        "__replacement_assert",
    ];
    let is_bracket = |&it: &usize| matches!(c.kind(it), T::OpenParen | T::CloseParen);
    let bracket = (at.saturating_sub(LONGEST_CALL)..at).rfind(is_bracket);
    let is_handler = |name: &[u8]| HANDLERS.iter().any(|it| it.as_bytes() == name);
    matches!(c.kind_before(at), T::Comma | T::Extension)
        && bracket.is_some_and(|it| {
            c.kind(it) == T::OpenParen && is_handler(c.spelling(it.wrapping_sub(1)))
        })
}

pub fn starts_lambda(c: Cursor, at: usize) -> bool {
    use T::*;
    if c.language == Language::C || c.kind(at) != OpenSquare || c.attribute(at).is_some() {
        return false;
    }
    let subscripts = match c.kind_before(at) {
        Ident => !c.name(at - 1).is_coroutine_keyword(),
        OpenSquare => c.attribute(at - 1).is_some(),
        kind => matches!(kind, Operator | New | Delete | Builtin),
    };
    let after = c.step(at).unwrap_or(at);
    !subscripts
        && (c.attribute(after).is_some()
            || matches!(c.kind(after), OpenParen | OpenBrace | Less | Arrow)
            || matches!(c.kind(after), Qualifier | Noexcept | Static | Constexpr))
}
