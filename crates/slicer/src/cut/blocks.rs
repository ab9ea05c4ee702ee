//! Finds declarations inside a body that outlast it: `extern` ones, and those of functions and
//! friends. They can add attributes to an entity of the namespace, or clash with another body's declaration.

use std::ops::Range;

use crate::Language;
use crate::attributes::has_attribute_besides;
use crate::cursor::Cursor;
use crate::head::Head;
use crate::known::LOCAL_ATTRIBUTES;
use crate::token::T;

/// The first token of each such statement, in a function's body or in any other braces.
pub fn outer_declarations(c: Cursor, head: &Head) -> Vec<usize> {
    let tokens = head.tokens.clone();
    let first = match head.tag.as_ref().and_then(|tag| tag.body) {
        // The fields of a C struct are no statements.
        Some(open) if c.language == Language::C => Some(c.inside(open).end),
        _ => tokens.clone().find(|&at| c.kind(at) == T::OpenBrace),
    };
    let mut start = first.unwrap_or(tokens.end);
    let mut found = Vec::new();
    for at in start..tokens.end.saturating_sub(1) {
        let declares = match c.kind(at) {
            T::Extern => true,
            // Of a class that is not cut into members.
            T::Friend => c.kind(at + 1) != T::Class,
            kind => kind == T::Semicolon && redeclares(c, start..at),
        };
        if declares && found.last() != Some(&start) {
            found.push(start);
        }
        if matches!(c.kind(at), T::Semicolon | T::OpenBrace | T::CloseBrace) {
            start = at + 1;
        }
    }
    found
}

fn redeclares(c: Cursor, mut statement: Range<usize>) -> bool {
    while c.kind(statement.start + 1) == T::Colon || c.spelling(statement.start) == b"case" {
        match statement.clone().find(|&at| c.kind(at) == T::Colon) {
            Some(colon) => statement.start = colon + 1,
            None => return false,
        }
    }
    let first = c.attributes(statement.start);
    let is_other = matches!(
        c.kind(first),
        T::Keyword | T::For | T::Using | T::Typedef | T::Assert | T::Asm | T::Noexcept
    ) || c.name(first).is_coroutine_keyword();
    if is_other || statement.is_empty() {
        return false;
    }
    let end = (statement.clone()).find(|&at| c.kind(at) == T::Assign);
    let declared = statement.start..end.unwrap_or(statement.end);
    // Even a static variable is known to the linker under its label.
    c.any(declared.clone(), T::Asm) && c.spelling(first) != b"register"
        || end.is_none() && has_attribute_besides(c, declared, LOCAL_ATTRIBUTES)
        || c.kind_before(statement.end) != T::Ident && is_prototype(c, statement.start)
}

fn is_prototype(c: Cursor, start: usize) -> bool {
    let may_start_with_type = match c.kind(start) {
        T::Ident => !matches!(c.kind(start + 1), T::Dot | T::Arrow | T::Assign | T::Punct),
        kind => !matches!(kind, T::OpenParen | T::Star | T::Punct | T::CloseParen),
    };
    let head = may_start_with_type.then(|| Head::understood(c, start));
    let Some(head) = head.flatten().filter(|head| head.has_type) else {
        return false;
    };
    // In C++, `T x(a)` is nearly always a variable, and `a && f()` an expression.
    let takes_types = |open: usize| match c.kind(open + 1) {
        T::Builtin | T::Void => !matches!(c.kind(open + 2), T::OpenParen | T::OpenBrace),
        T::Ident => c.kind(open + 2) == T::Ident && !c.name(open + 1).is_coroutine_keyword(),
        kind => matches!(kind, T::CloseParen | T::Const | T::Class | T::Enum),
    };
    head.declarators.iter().any(|declarator| {
        let is_call = head.type_name.as_ref().is_some_and(|name| {
            matches!(c.kind(name.end), T::OpenParen | T::AndAnd) || declarator.id.qualified
        });
        let takes_types = |open| c.language == Language::C || takes_types(open);
        !is_call && declarator.parameters.is_some_and(takes_types)
    })
}
