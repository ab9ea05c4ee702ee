//! Finds the classes and enumerations that a declaration may declare in passing. `struct X`
//! declares `X` wherever it first stands. In C, so does a definition inside another declaration.

use crate::Language;
use crate::parse::cursor::Cursor;
use crate::parse::head::Head;
use crate::vocabulary::names::Name;
use crate::vocabulary::token::T;

/// The keyword of each type such as `struct X *`, outside the function's body.
pub fn elaborated(c: Cursor, head: &Head) -> Vec<usize> {
    let mut found = Vec::new();
    let mut brackets = Vec::new();
    let mut parameters_end = 0;
    for at in head.tokens.start..head.body.unwrap_or(head.tokens.end) {
        follow_brackets(c, at, &mut brackets);
        match (c.kind_before(at), c.kind(at)) {
            // Nothing outside a C parameter list sees what it declares.
            (T::Ident | T::CloseParen, T::OpenParen)
                if c.language == Language::C && is_parameter_list(head, at) =>
            {
                parameters_end = parameters_end.max(c.inside(at).end);
            }
            (before, T::Class | T::Enum) if at >= parameters_end => {
                let name = c.attributes(at + 1);
                let ends_parameter = matches!(
                    c.kind(name + 1),
                    T::Comma | T::Greater | T::ShiftRight | T::Assign
                );
                let is_parameter = c.spelling(at) == b"class"
                    && ends_parameter
                    && matches!(before, T::Less | T::Comma)
                    && brackets.last() == Some(&Bracket::TemplateHead);
                // `struct X;` declares a member, unless it is a friend.
                let is_member = c.kind(name + 1) == T::Semicolon
                    && (at == head.tokens.start
                        || matches!(
                            before,
                            T::Semicolon
                                | T::OpenBrace
                                | T::CloseBrace
                                | T::Colon
                                | T::Greater
                                | T::ShiftRight
                        ));
                let is_template_parameter =
                    matches!(before, T::Greater | T::ShiftRight) && ends_parameter;
                let is_declaration = c.language == Language::Cxx
                    && (before == T::Enum || is_member || is_template_parameter);
                let is_final = matches!(c.name(name + 1), Name::FINAL | Name::GNU_FINAL)
                    && matches!(c.kind(name + 2), T::OpenBrace | T::Colon);
                let is_use = c.kind(name) == T::Ident
                    && !is_final
                    && !matches!(
                        c.kind(name + 1),
                        T::OpenBrace | T::Colon | T::Scope | T::Less
                    );
                found.extend((is_use && !is_parameter && !is_declaration).then_some(at));
            }
            _ => {}
        }
    }
    found
}

#[derive(PartialEq)]
enum Bracket {
    TemplateHead,
    Arguments,
    Other,
}

/// Keeps a stack of those that are open after the token at `at`.
fn follow_brackets(c: Cursor, at: usize, open: &mut Vec<Bracket>) {
    match (c.kind_before(at), c.kind(at)) {
        (T::Template, T::Less) => open.push(Bracket::TemplateHead),
        (_, T::Less) => open.push(Bracket::Arguments),
        (_, kind @ (T::Greater | T::ShiftRight)) => {
            for _ in 0..1 + usize::from(kind == T::ShiftRight) {
                open.pop_if(|last| *last != Bracket::Other);
            }
        }
        (_, kind) if kind.opens() => open.push(Bracket::Other),
        (_, kind) if kind.closes() => while open.pop().is_some_and(|it| it != Bracket::Other) {},
        _ => {}
    }
}

fn is_parameter_list(head: &Head, open: usize) -> bool {
    head.declarators
        .iter()
        .any(|it| it.parameters == Some(open))
}

/// The keyword and the opening brace of each definition of a tag, outside the function's body.
pub fn defined(c: Cursor, head: &Head) -> Vec<(usize, usize)> {
    let tokens = head.tokens.start..head.body.unwrap_or(head.tokens.end);
    let definition = |keyword: usize| {
        let name = c.attributes(keyword + 1);
        let after = c.attributes(c.expect(name, T::Ident).unwrap_or(name));
        let has_base = c.kind(keyword) == T::Enum && c.kind(after) == T::Colon;
        let is_end = |&at: &usize| !has_base || matches!(c.kind(at), T::OpenBrace | T::Semicolon);
        let open = (after..tokens.end).find(is_end)?;
        (has_base || c.kind(open) == T::OpenBrace).then_some((keyword, open))
    };
    let keywords = (tokens.clone()).filter(|&at| matches!(c.kind(at), T::Class | T::Enum));
    keywords.filter_map(definition).collect()
}
