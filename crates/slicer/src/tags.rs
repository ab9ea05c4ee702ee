//! Finds the classes and enumerations that a declaration may declare in passing. `struct X`
//! declares `X` wherever it first stands. In C, so does a definition inside another declaration.

use crate::Language;
use crate::cursor::Cursor;
use crate::head::Head;
use crate::names::Name;
use crate::token::T;

/// The keyword of each type such as `struct X *`, outside the function's body.
pub fn elaborated(c: Cursor, head: &Head) -> Vec<usize> {
    let mut found = Vec::new();
    let mut template_parameters = Vec::new();
    let mut parameters_end = 0;
    for at in head.tokens.start..head.body.unwrap_or(head.tokens.end) {
        match (c.kind_before(at), c.kind(at)) {
            (T::Template | T::CloseSquare, T::Less) => {
                let items = c.angles(at).map(|end| c.items(at + 1..end - 1));
                template_parameters = items.into_iter().flatten().collect();
            }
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
                    && template_parameters.iter().any(|item| item.start == at);
                // `struct X;` declares a member, unless it is a friend.
                let is_member =
                    c.kind(name + 1) == T::Semicolon && !matches!(before, T::Assign | T::Friend);
                let is_template_parameter =
                    matches!(before, T::Greater | T::ShiftRight) && ends_parameter;
                let is_declaration = c.language == Language::Cxx
                    && (before == T::Enum || is_member || is_template_parameter);
                let is_use = c.kind(name) == T::Ident
                    && !matches!(c.name(name + 1), Name::FINAL | Name::GNU_FINAL)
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
