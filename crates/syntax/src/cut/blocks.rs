//! Finds declarations inside a body that outlast it: `extern` ones, and those of functions and
//! friends. They can add attributes to an entity of the namespace, or clash with another body's.

use std::ops::Range;

use crate::Language;
use crate::parse::attributes::has_attribute_besides;
use crate::parse::cursor::Cursor;
use crate::parse::head::{Declarator, Head, Specs};
use crate::parse::role::{Role, holds_expressions};
use crate::segment::Facts;
use crate::vocabulary::known::{LOCAL_ATTRIBUTES, is_builtin_type};
use crate::vocabulary::names::{Mention, Name, Way};
use crate::vocabulary::token::T;

#[derive(Default)]
pub struct OuterDeclarations {
    /// The first token of each statement that is one, or may be.
    pub starts: Vec<usize>,
    /// What the sure ones declare.
    pub names: Vec<Name>,
    pub is_sure: bool,
    /// The names whose meaning decides the others.
    pub conditions: Vec<Mention>,
    /// What such a name may be declared as in a block.
    pub local_types: Vec<(Name, Facts)>,
}

enum Declares {
    Yes,
    If(Mention),
}

/// Looks in a function's body, or in the braces of any other declaration.
pub fn outer_declarations(c: Cursor, head: &Head) -> OuterDeclarations {
    let tokens = head.tokens.clone();
    let first = match head.tag.as_ref().and_then(|tag| tag.body) {
        // The fields of a C struct are no statements.
        Some(open) if c.language == Language::C => Some(c.inside(open).end),
        _ => tokens.clone().find(|&at| c.kind(at) == T::OpenBrace),
    };
    let first = first.unwrap_or(tokens.end);
    let mut start = first;
    let mut found = OuterDeclarations::default();
    let mut is_marked = false;
    for at in first..tokens.end.saturating_sub(1) {
        let kind = c.kind(at);
        is_marked |= matches!(kind, T::Extern | T::Friend);
        if !matches!(kind, T::Semicolon | T::OpenBrace | T::CloseBrace) {
            continue;
        }
        if std::mem::take(&mut is_marked) {
            found.add(start, declaration(c, start).as_ref(), Declares::Yes);
        } else if kind == T::Semicolon {
            found.statement(c, start..at);
        } else if c.kind(start) == T::Class && c.kind(start + 1) == T::Ident {
            found.local_types.push((c.name(start + 1), Facts::TYPE));
        }
        start = at + 1;
    }
    found
}

impl OuterDeclarations {
    fn add(&mut self, start: usize, head: Option<&Head>, declares: Declares) {
        if self.starts.last() != Some(&start) {
            self.starts.push(start);
        }
        match declares {
            Declares::If(condition) => self.conditions.push(condition),
            Declares::Yes => {
                self.is_sure = true;
                let declarators = head.iter().flat_map(|head| &head.declarators);
                self.names.extend(declarators.map(|it| it.id.name));
            }
        }
    }

    fn statement(&mut self, c: Cursor, whole: Range<usize>) {
        let mut tokens = whole.clone();
        while c.kind(tokens.start + 1) == T::Colon || c.spelling(tokens.start) == b"case" {
            match tokens.clone().find(|&at| c.kind(at) == T::Colon) {
                Some(colon) => tokens.start = colon + 1,
                None => return,
            }
        }
        let first = c.attributes(tokens.start);
        if matches!(c.kind(first), T::Using | T::Typedef | T::Class | T::Enum)
            && let Some(head) = Head::understood(c, first)
        {
            let facts = Role::of(c, &head, None).facts.into_iter();
            let of_type = Facts::TYPE | Facts::FUNCTION_TYPE;
            self.local_types
                .extend(facts.map(|(name, facts)| (name, facts & of_type)));
        }
        let is_other = matches!(
            c.kind(first),
            T::Keyword | T::For | T::Using | T::Typedef | T::Assert | T::Asm | T::Noexcept
        ) || c.name(first).is_coroutine_keyword();
        if is_other || tokens.is_empty() {
            return;
        }
        let head = declaration(c, tokens.start);
        let value = tokens.clone().find(|&at| c.kind(at) == T::Assign);
        let declared = tokens.start..value.unwrap_or(tokens.end);
        // Even a static variable is known to the linker under its label.
        if c.any(declared.clone(), T::Asm) && c.spelling(first) != b"register"
            || value.is_none() && has_attribute_besides(c, declared, LOCAL_ATTRIBUTES)
        {
            return self.add(whole.start, head.as_ref(), Declares::Yes);
        }
        let Some(head) = head else { return };
        for declarator in &head.declarators {
            if let Some(declares) = declares_function(c, &head, declarator) {
                self.add(whole.start, Some(&head), declares);
            }
        }
    }
}

fn declaration(c: Cursor, start: usize) -> Option<Head> {
    let may_start_with_type = match c.kind(start) {
        T::Ident => !matches!(c.kind(start + 1), T::Dot | T::Arrow | T::Assign | T::Punct),
        kind => !matches!(kind, T::OpenParen | T::Star | T::Punct | T::CloseParen),
    };
    let head = may_start_with_type.then(|| Head::understood(c, start))??;
    head.has_type.then_some(head)
}

fn declares_function(c: Cursor, head: &Head, declarator: &Declarator) -> Option<Declares> {
    let if_named = |name, way| Some(Declares::If(Mention { name, way }));
    if declarator.id.qualified || declarator.initialiser.is_some() || head.has(Specs::STATIC) {
        return None;
    }
    let after_type = head.type_name.as_ref().map(|name| c.kind(name.end));
    let Some(open) = declarator.parameters else {
        return match &head.type_name {
            _ if declarator.indirect || after_type == Some(T::OpenParen) => None,
            Some(name) => if_named(name.name, Way::IF_FUNCTION_TYPE),
            None => c
                .any(head.tokens.clone(), T::Typeof)
                .then_some(Declares::Yes),
        };
    };
    // `f(g(x))` and `a && f()` are expressions, unless they start with a type.
    if let (Some(name), Some(T::OpenParen | T::AndAnd)) = (&head.type_name, after_type) {
        return if_named(name.name, Way::IF_TYPE);
    }
    match c.kind(open + 1) {
        _ if c.language == Language::C => Some(Declares::Yes),
        _ if holds_expressions(c, open) => None,
        T::Ident if is_builtin_type(c.spelling(open + 1)) => Some(Declares::Yes),
        T::CloseParen | T::Const | T::Qualifier | T::Class | T::Enum | T::Ellipsis => {
            Some(Declares::Yes)
        }
        T::Builtin | T::Void | T::Typeof | T::Typename | T::Attribute => Some(Declares::Yes),
        // `T x(a)` defines a variable, unless `a` is a type.
        _ => if_named(c.id(c.attributes(open + 1))?.name, Way::IF_TYPE),
    }
}
