//! Parses one declaration as far as its names and its extent, without knowing which names are
//! types.

use super::{Declarator, Head, Shape, Specs, Tag};
use crate::Language;
use crate::parse::cursor::{Cursor, Id, IdKind};
use crate::vocabulary::known;
use crate::vocabulary::names::Name;
use crate::vocabulary::token::T;

/// `None` unless the tokens from `start` on are a declaration of a known form.
pub fn read(cursor: Cursor, start: usize, class: Option<Name>) -> Option<Head> {
    let mut parser = Parser {
        cursor,
        class,
        tag_end: 0,
        head: Head::default(),
    };
    parser.head.tokens = start..parser.declaration(start)?;
    Some(parser.head)
}

/// The end of a declaration that the parser does not understand. In doubt it takes too many tokens,
/// which is safe because such a declaration always counts as used.
pub fn unknown_end(cursor: Cursor, start: usize) -> Option<usize> {
    let mut at = start;
    loop {
        let after_braces = at > start && cursor.kind_before(at) == T::CloseBrace;
        match cursor.kind(at) {
            T::OpenParen if starts_old_style_definition(cursor, at) => {
                while cursor.kind(at) != T::OpenBrace || cursor.kind_before(at) != T::Semicolon {
                    at = cursor.step(at)?;
                }
                return cursor.step(at);
            }
            T::Semicolon => return Some(at + 1),
            T::CloseBrace if at > start => return Some(at),
            T::Template | T::Namespace | T::Access | T::End if after_braces => return Some(at),
            _ => at = cursor.step(at)?,
        }
    }
}

/// Whether the alias that goes on at `at` defines a class or an enumeration.
fn defines_tag(c: Cursor, at: usize) -> bool {
    let mut rest = std::iter::successors(Some(at), |&at| c.step(at))
        .map(|at| c.kind(at))
        .take_while(|&kind| kind != T::Semicolon);
    rest.any(|kind| matches!(kind, T::Class | T::Enum)) && rest.any(|kind| kind == T::OpenBrace)
}

/// `f(a, b) int a; char *b; {`, given the parenthesis.
fn starts_old_style_definition(c: Cursor, open: usize) -> bool {
    let names = c.inside(open);
    c.language == Language::C
        && c.kind_before(open) == T::Ident
        && !names.is_empty()
        && names
            .clone()
            .all(|at| matches!(c.kind(at), T::Ident | T::Comma))
        && matches!(
            c.kind(names.end + 1),
            T::Builtin | T::Void | T::Ident | T::Class | T::Enum | T::Const | T::Qualifier
        )
}

/// `restrict(`, `inline(` and the like, which are keywords only in some dialects.
fn may_be_function_name(c: Cursor, at: usize) -> bool {
    matches!(c.kind(at), T::Qualifier | T::Inline | T::Constexpr)
        && c.kind(at + 1) == T::OpenParen
        && !c.spelling(at).starts_with(b"_")
        && c.spelling(at) != b"volatile"
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    class: Option<Name>,
    /// Past the class or enumeration among the specifiers, and its attributes.
    tag_end: usize,
    head: Head,
}

impl Parser<'_> {
    fn declaration(&mut self, start: usize) -> Option<usize> {
        let c = self.cursor;
        let at = self.prefixes(start)?;
        match c.kind(at) {
            T::Semicolon | T::Assert => self.simple(Shape::Nameless, at, None),
            T::Using if c.kind(at + 1) == T::Namespace => {
                self.simple(Shape::UsingDirective, at, None)
            }
            T::Using | T::Namespace | T::Concept => {
                let id = c.id(at + 1 + usize::from(c.kind(at + 1) == T::Typename))?;
                match c.kind(c.attributes(id.end)) {
                    T::Assign if defines_tag(c, id.end) => None,
                    T::Assign => self.simple(Shape::Alias, at, Some(id)),
                    T::Semicolon if c.kind(at) == T::Using => {
                        self.simple(Shape::Using, at, Some(id))
                    }
                    _ => None,
                }
            }
            _ => {
                self.head.shape = Shape::Declaration;
                let at = self.specifiers(at)?;
                if c.kind(at) == T::Semicolon {
                    // What looks like a keyword after a class may be a name in this dialect.
                    let ends_with_class = self.head.tag.is_some() && self.tag_end == at;
                    return (ends_with_class || self.head.has(Specs::FRIEND)).then_some(at + 1);
                }
                self.declarators(at)
            }
        }
    }

    fn simple(&mut self, shape: Shape, mut at: usize, id: Option<Id>) -> Option<usize> {
        self.head.shape = shape;
        self.head.declarators.extend(id.map(|id| Declarator {
            id,
            parameters: None,
            initialiser: None,
            indirect: false,
        }));
        while self.cursor.kind(at) != T::Semicolon {
            at = self.cursor.step(at)?;
        }
        Some(at + 1)
    }

    fn prefixes(&mut self, mut at: usize) -> Option<usize> {
        let c = self.cursor;
        loop {
            let (spec, next) = match (c.kind(at), c.kind(at + 1)) {
                (T::Extension, _) => (Specs::empty(), at + 1),
                (T::Extern, T::Text) => (Specs::LINKAGE, at + 2),
                (T::Extern, T::Template) => (Specs::EXTERN, at + 1),
                (T::Template, T::Less) if c.kind(at + 2) == T::Greater => {
                    (Specs::SPECIALISATION, at + 3)
                }
                (T::Template, T::Less) => {
                    let end = c.angles(at + 1)?;
                    self.head.template_parameters.push(at + 2..end);
                    (Specs::TEMPLATE, end)
                }
                (T::Template, _) => (Specs::INSTANTIATION, at + 1),
                (T::Requires, _) => (Specs::empty(), c.constraint(at + 1)?),
                _ => return Some(at),
            };
            self.head.specs |= spec;
            at = next;
        }
    }

    fn specifiers(&mut self, mut at: usize) -> Option<usize> {
        let c = self.cursor;
        loop {
            at = c.attributes(at);
            let spec = match c.kind(at) {
                _ if may_be_function_name(c, at) => return None,
                T::Static => Specs::STATIC,
                T::Extern => Specs::EXTERN,
                T::Inline => Specs::INLINE,
                T::Constexpr => Specs::CONSTEXPR,
                T::Const => Specs::CONST,
                T::Typedef => Specs::TYPEDEF,
                T::Friend => Specs::FRIEND,
                T::Virtual => Specs::VIRTUAL,
                T::Qualifier => Specs::QUALIFIED,
                T::Explicit if c.kind(at + 1) != T::OpenParen => Specs::EXPLICIT,
                T::Extension | T::Typename => Specs::empty(),
                T::Explicit => {
                    at = c.step(at + 1)?;
                    continue;
                }
                _ => match self.type_specifier(at)? {
                    end if end == at => return Some(at),
                    end => {
                        self.head.has_type = true;
                        at = end;
                        continue;
                    }
                },
            };
            self.head.specs |= spec;
            at += 1;
        }
    }

    /// Past the type at `at`; `at` itself if the declarator starts there.
    fn type_specifier(&mut self, at: usize) -> Option<usize> {
        let c = self.cursor;
        match c.kind(at) {
            T::Auto => Some(at + 1),
            T::Builtin | T::Void if self.head.type_name.is_none() => {
                self.head.specs.set(Specs::VOID, c.kind(at) == T::Void);
                Some(at + 1)
            }
            T::Ident
                if c.kind(at + 1) == T::OpenParen
                    && known::is_trait(c.spelling(at))
                    && !self.head.has_type =>
            {
                c.step(at + 1)
            }
            T::Typeof => match c.group(at + 1, T::OpenParen)? {
                end if c.kind(end) == T::Scope => Some(c.id(end)?.end),
                end => Some(end),
            },
            T::Class | T::Enum if !self.head.has_type => self.tag(at),
            T::Ident | T::Scope if !self.head.has_type => {
                let id = c.id(at)?;
                if id.kind != IdKind::Plain || self.is_constructor(&id) {
                    return Some(at);
                }
                let end = id.end;
                self.head.type_name = Some(id);
                Some(end)
            }
            _ => Some(at),
        }
    }

    /// Whether `id` starts the declarator of a constructor or a deduction guide, and so is not a
    /// type.
    fn is_constructor(&self, id: &Id) -> bool {
        let c = self.cursor;
        let open = c.attributes(id.end);
        let Some(after) = c.group(open, T::OpenParen) else {
            return false;
        };
        let declares_pointer = matches!(c.kind(open + 1), T::Star | T::Amp)
            || matches!(c.kind(after), T::OpenParen | T::OpenSquare)
                && c.attribute(after).is_none();
        c.language == Language::Cxx
            && !declares_pointer
            && !self.head.has(Specs::TYPEDEF)
            && (id.qualifier == id.name
                || self.class == Some(id.name) && !id.qualified
                || c.kind(after) == T::Arrow)
    }

    fn tag(&mut self, keyword: usize) -> Option<usize> {
        let c = self.cursor;
        let is_enum = c.kind(keyword) == T::Enum;
        let scoped = is_enum && c.kind(keyword + 1) == T::Class;
        let mut at = c.attributes(keyword + 1 + usize::from(scoped));
        let id = match c.kind(at) {
            T::Ident | T::Scope => Some(c.id(at)?),
            _ => None,
        };
        at = id.as_ref().map_or(at, |id| id.end);
        if matches!(c.name(at), Name::FINAL | Name::GNU_FINAL)
            && matches!(c.kind(at + 1), T::Colon | T::OpenBrace)
        {
            at += 1;
        }
        if c.kind(at) == T::Colon {
            while !matches!(c.kind(at), T::OpenBrace | T::Semicolon) {
                at = match c.kind(at) {
                    T::Less => c.angles(at)?,
                    _ => c.step(at)?,
                };
            }
        }
        let body = (c.kind(at) == T::OpenBrace).then_some(at);
        if id.is_none() && body.is_none() {
            return None;
        }
        self.head.tag = Some(Tag {
            id,
            keyword,
            is_enum,
            scoped,
            body,
        });
        let end = body.map_or(Some(at), |open| c.step(open))?;
        self.tag_end = c.attributes(end);
        Some(end)
    }

    fn declarators(&mut self, mut at: usize) -> Option<usize> {
        let c = self.cursor;
        loop {
            let (mut declarator, end) = self.declarator(at)?;
            let needs_type =
                declarator.id.kind == IdKind::Plain && !self.is_constructor(&declarator.id);
            if needs_type && !self.head.has_type {
                return None;
            }
            at = self.trailers(end)?;
            let is_function = declarator.parameters.is_some();
            if is_function && matches!(c.kind(at), T::OpenBrace | T::Colon | T::Try) {
                self.head.body = Some(at);
                self.head.declarators.push(declarator);
                let end = self
                    .function_body(at)
                    .filter(|_| self.head.function().is_some())?;
                return c.expect(end, T::Semicolon).or(Some(end));
            }
            if is_function && c.kind(at) == T::Assign {
                self.head.specs |= match c.kind(at + 1) {
                    T::Default => Specs::DEFAULTED,
                    T::Delete => Specs::DEFAULTED | Specs::DELETED,
                    T::Number | T::Keyword => Specs::PURE | Specs::VIRTUAL,
                    _ => return None,
                };
                at += 2;
            } else if c.kind(at) == T::OpenBrace && c.language == Language::Cxx {
                declarator.initialiser = Some(at);
                at = c.step(at)?;
            } else if matches!(c.kind(at), T::Assign | T::Colon) {
                declarator.initialiser = Some(at);
                while !matches!(c.kind(at), T::Comma | T::Semicolon) {
                    at = if c.language == Language::C {
                        c.step(at)
                    } else {
                        c.step_type(at)
                    }?;
                }
            }
            self.head.declarators.push(declarator);
            match c.kind(at) {
                T::Comma => at += 1,
                _ => return c.expect(at, T::Semicolon),
            }
        }
    }

    fn declarator(&self, mut at: usize) -> Option<(Declarator, usize)> {
        let c = self.cursor;
        // For each pair of parentheses around the name, whether a pointer is declared inside it.
        let mut levels = vec![false];
        let id = loop {
            at = c.attributes(at);
            match c.kind(at) {
                _ if may_be_function_name(c, at) => return None,
                T::Star | T::Amp | T::AndAnd => *levels.last_mut()? = true,
                T::Const | T::Qualifier => {}
                T::OpenParen => levels.push(false),
                _ => {
                    let id = c.id(at)?;
                    if c.kind(id.end) != T::Scope {
                        break id;
                    }
                    at = id.end;
                }
            }
            at += 1;
        };
        at = id.end;
        let mut declarator = Declarator {
            id,
            parameters: None,
            initialiser: None,
            indirect: levels.contains(&true),
        };
        let mut undecided = true;
        while let Some(pointer) = levels.pop() {
            loop {
                at = c.attributes(at);
                match c.kind(at) {
                    T::OpenParen if undecided => declarator.parameters = Some(at),
                    T::OpenParen | T::OpenSquare => {}
                    T::Const | T::Noexcept if !levels.is_empty() => {}
                    _ => break,
                }
                undecided = false;
                at = c.step(at)?;
            }
            undecided &= !pointer;
            if !levels.is_empty() {
                at = c.expect(at, T::CloseParen)?;
            }
        }
        Some((declarator, at))
    }

    /// What may stand between a declarator and its body or initialiser.
    fn trailers(&mut self, mut at: usize) -> Option<usize> {
        let c = self.cursor;
        let mut in_return_type = false;
        loop {
            at = c.attributes(at);
            at = match c.kind(at) {
                T::Const | T::Qualifier | T::Amp | T::AndAnd => at + 1,
                T::Noexcept => c.group(at + 1, T::OpenParen).unwrap_or(at + 1),
                T::Requires => c.constraint(at + 1)?,
                T::Asm => c.group(at + 1, T::OpenParen)?,
                T::Ident
                    if matches!(c.name(at), Name::OVERRIDE | Name::FINAL | Name::GNU_FINAL) =>
                {
                    self.head.specs |= Specs::VIRTUAL;
                    at + 1
                }
                T::Arrow => {
                    in_return_type = true;
                    at + 1
                }
                T::OpenBrace | T::Semicolon | T::Assign | T::Comma | T::Try => return Some(at),
                T::Less if in_return_type => c.angles(at)?,
                T::Class | T::Enum if in_return_type => return None,
                _ if in_return_type => c.step(at)?,
                _ => return Some(at),
            };
        }
    }

    fn function_body(&self, start: usize) -> Option<usize> {
        let c = self.cursor;
        let mut at = c.expect(start, T::Try).unwrap_or(start);
        while matches!(c.kind(at), T::Colon | T::Comma) {
            let value = c.id(at + 1)?.end;
            at = c
                .group(value, T::OpenParen)
                .or(c.group(value, T::OpenBrace))?;
            at = c.expect(at, T::Ellipsis).unwrap_or(at);
        }
        at = c.group(at, T::OpenBrace)?;
        while c.kind(at) == T::Catch {
            at = c.group(c.group(at + 1, T::OpenParen)?, T::OpenBrace)?;
        }
        Some(at)
    }
}
