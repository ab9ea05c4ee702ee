//! Steps over brackets, template arguments and qualified names. Every method answers `None` for
//! what it does not understand.

use std::ops::Range;

use recut_budget::spend;

use crate::Language;
use crate::vocabulary::names::Name;
use crate::vocabulary::token::{T, Token, UNMATCHED};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdKind {
    Plain,
    Destructor,
    Operator,
    Assignment,
    Conversion,
}

/// A possibly qualified name, such as `a::B<int>::f<T>`.
#[derive(Clone, Debug)]
pub struct Id {
    pub name: Name,
    pub kind: IdKind,
    pub first: usize,
    /// The token of the last component.
    pub last: usize,
    pub end: usize,
    pub qualified: bool,
    /// The component before the last.
    pub qualifier: Name,
    /// The tokens between the last component's angle brackets.
    pub arguments: Option<Range<usize>>,
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub tokens: &'a [Token],
    pub text: &'a [u8],
    pub language: Language,
}

impl<'a> Cursor<'a> {
    pub fn kind(&self, at: usize) -> T {
        spend(1);
        self.tokens.get(at).map_or(T::End, |token| token.kind)
    }

    pub fn kind_before(&self, at: usize) -> T {
        self.kind(at.wrapping_sub(1))
    }

    pub fn name(&self, at: usize) -> Name {
        spend(1);
        self.tokens.get(at).map_or(Name::NONE, |token| token.name)
    }

    pub fn spelling(&self, at: usize) -> &'a [u8] {
        spend(1);
        self.tokens.get(at).map_or(&[], |token| {
            &self.text[token.start as usize..token.end as usize]
        })
    }

    pub fn any(&self, mut range: Range<usize>, kind: T) -> bool {
        range.any(|at| self.kind(at) == kind)
    }

    pub fn expect(&self, at: usize, kind: T) -> Option<usize> {
        (self.kind(at) == kind).then_some(at + 1)
    }

    /// Past the token at `at`, or past the group that it opens.
    pub fn step(&self, at: usize) -> Option<usize> {
        spend(1);
        let token = self.tokens.get(at).filter(|token| !token.kind.closes())?;
        if !token.kind.opens() {
            return Some(at + 1);
        }
        (token.closer != UNMATCHED).then(|| token.closer as usize + 1)
    }

    pub fn group(&self, at: usize, opener: T) -> Option<usize> {
        self.expect(at, opener).and_then(|_| self.step(at))
    }

    /// Like [`Self::step`], but takes template arguments as a group where they look like it.
    pub fn step_type(&self, at: usize) -> Option<usize> {
        if self.kind(at) == T::Less && self.opens_angles(at) {
            return self.angles(at).or(Some(at + 1));
        }
        self.step(at)
    }

    pub fn attribute(&self, at: usize) -> Option<usize> {
        match self.kind(at) {
            T::Attribute => self.group(at + 1, T::OpenParen),
            T::OpenSquare if self.kind(at + 1) == T::OpenSquare => self.step(at),
            _ => None,
        }
    }

    pub fn attributes(&self, mut at: usize) -> usize {
        while let Some(next) = self.attribute(at) {
            at = next;
        }
        at
    }

    fn opens_angles(&self, at: usize) -> bool {
        match self.kind_before(at) {
            T::Ident => {
                !matches!(self.name(at - 1), Name::VALUE | Name::NUM)
                    || self.kind_before(at - 1) != T::Scope
            }
            kind => matches!(kind, T::Template | T::Cast),
        }
    }

    /// Past the `>` that matches the `<` at `open`.
    pub fn angles(&self, open: usize) -> Option<usize> {
        // Keeps a long run of comparisons from being scanned once for each of them.
        const LONGEST: usize = 4096;
        let is_parameter_list = matches!(self.kind_before(open), T::Template | T::CloseSquare);
        let mut depth = 1usize;
        let mut at = open + 1;
        let mut has_default = false;
        for _ in 0..LONGEST {
            match self.kind(at) {
                T::Less if self.opens_angles(at) => depth += 1,
                T::Greater => depth -= 1,
                T::ShiftRight => depth = depth.checked_sub(2)?,
                T::Comma => has_default = false,
                T::Assign if is_parameter_list && !has_default => has_default = true,
                // Each of these shows that some `<` was a comparison.
                T::Semicolon | T::Operator | T::Assign | T::Using | T::Concept => return None,
                T::Constexpr | T::Inline | T::Static | T::Extern | T::Friend => return None,
                T::Builtin | T::Void
                    if matches!(self.kind_before(at), T::Greater | T::ShiftRight) =>
                {
                    return None;
                }
                T::OpenBrace if !self.continues_expression(self.step(at)?) => return None,
                _ => {}
            }
            at = self.step(at)?;
            if depth == 0 {
                return Some(at);
            }
        }
        None
    }

    fn continues_expression(&self, at: usize) -> bool {
        use T::*;
        matches!(
            self.kind(at),
            Comma | Greater | ShiftRight | OpenParen | AndAnd | OrOr | Dot | Punct | Ellipsis
        )
    }

    pub fn id(&self, first: usize) -> Option<Id> {
        let mut id = Id {
            name: Name::NONE,
            kind: IdKind::Plain,
            first,
            last: first,
            end: first,
            qualified: false,
            qualifier: Name::NONE,
            arguments: None,
        };
        loop {
            if self.kind(id.end) == T::Scope {
                (id.qualified, id.qualifier) = (true, id.name);
                id.end += 1 + usize::from(self.kind(id.end + 1) == T::Template);
            }
            id.last = id.end;
            (id.kind, id.name, id.end) = match self.kind(id.last) {
                T::Ident => (IdKind::Plain, self.name(id.last), id.last + 1),
                T::Tilde => {
                    let end = self.expect(id.last + 1, T::Ident)?;
                    (IdKind::Destructor, self.name(id.last + 1), end)
                }
                T::Operator => self.operator(id.last + 1)?,
                _ => return None,
            };
            id.arguments = None;
            if self.kind(id.end) == T::Less && self.language == Language::Cxx {
                let end = self.angles(id.end)?;
                let shares_closer = self.kind(end - 1) == T::ShiftRight;
                id.arguments = Some(id.end + 1..end - usize::from(!shares_closer));
                id.end = end;
            }
            let nests = self.kind(id.end) == T::Scope && self.kind(id.end + 1) != T::Star;
            if id.kind != IdKind::Plain || !nests {
                return Some(id);
            }
        }
    }

    /// What follows the keyword `operator`.
    fn operator(&self, at: usize) -> Option<(IdKind, Name, usize)> {
        let unnamed = |end| Some((IdKind::Operator, Name::UNNAMED_CALL, end));
        match self.kind(at) {
            T::OpenParen | T::OpenSquare => unnamed(self.step(at)?),
            T::New | T::Delete => unnamed(self.group(at + 1, T::OpenSquare).unwrap_or(at + 1)),
            T::Ident if self.name(at) == Name::CO_AWAIT => unnamed(at + 1),
            T::Assign => Some((IdKind::Assignment, Name::UNNAMED_CALL, at + 1)),
            T::Text => match self.name(at).some() {
                Some(suffix) => Some((IdKind::Plain, suffix, at + 1)),
                None => Some((
                    IdKind::Plain,
                    self.name(at + 1),
                    self.expect(at + 1, T::Ident)?,
                )),
            },
            T::Comma
            | T::Arrow
            | T::Less
            | T::Greater
            | T::ShiftRight
            | T::Star
            | T::Amp
            | T::AndAnd
            | T::OrOr
            | T::Tilde
            | T::Punct => match self.name(at) {
                Name::NONE => unnamed(at + 1),
                // `a < b` may call it, and a defaulted one declares `operator==`.
                Name::THREE_WAY => unnamed(at + 1),
                name => Some((IdKind::Operator, name, at + 1)),
            },
            _ => {
                let mut end = at;
                while self.kind(end) != T::OpenParen
                    || matches!(self.kind_before(end), T::Typeof | T::Attribute)
                {
                    if matches!(self.kind(end), T::Semicolon | T::OpenBrace) {
                        return None;
                    }
                    end = self.step_type(end)?;
                }
                Some((IdKind::Conversion, Name::UNNAMED_CALL, end))
            }
        }
    }

    /// Past the constraint that follows `requires`.
    pub fn constraint(&self, mut at: usize) -> Option<usize> {
        loop {
            at = match self.kind(at) {
                T::OpenParen | T::Keyword => self.step(at)?,
                T::Requires => {
                    let body = self.group(at + 1, T::OpenParen).unwrap_or(at + 1);
                    self.group(body, T::OpenBrace)?
                }
                _ if self.spelling(at).starts_with(b"__is_")
                    && self.kind(at + 1) == T::OpenParen =>
                {
                    self.step(at + 1)?
                }
                _ => self.id(at)?.end,
            };
            if !matches!(self.kind(at), T::AndAnd | T::OrOr) {
                return Some(at);
            }
            at += 1;
        }
    }

    /// The parts of `list` between its outermost commas.
    pub fn items(&self, list: Range<usize>) -> Vec<Range<usize>> {
        let mut items = Vec::new();
        let (mut start, mut at) = (list.start, list.start);
        while at < list.end {
            if self.kind(at) == T::Comma {
                items.push(start..at);
                start = at + 1;
            }
            at = self.step_type(at).unwrap_or(list.end);
        }
        if start < list.end {
            items.push(start..list.end);
        }
        items
    }

    /// The tokens inside the group that opens at `open`.
    pub fn inside(&self, open: usize) -> Range<usize> {
        open + 1..self.step(open).map_or(open + 1, |end| end - 1)
    }
}
