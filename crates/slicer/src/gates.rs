//! Finds the classes without which an operator or a specialisation cannot be chosen.

use std::ops::Range;

use crate::Language;
use crate::cursor::{Cursor, Id};
use crate::head::{Declarator, Head, Specs};
use crate::names::Name;
use crate::segment::{Gate, GateKind};
use crate::token::T;

fn last_two(
    c: Cursor,
    head: &Head,
    types: impl DoubleEndedIterator<Item = (Id, GateKind)>,
) -> [Gate; 2] {
    let parameters = template_parameter_names(c, head);
    let mut gates = types
        .rev()
        .filter(|(id, _)| !parameters.contains(&id.name))
        .map(|(id, kind)| Gate {
            class: id.name,
            qualified: id.qualified && id.qualifier != Name::STD,
            kind,
        });
    [(); 2].map(|()| gates.next().unwrap_or_default())
}

/// A type that is a name, with at most `const` around it and a reference or pointer after it.
struct NamedType {
    id: Id,
    is_const: bool,
    declarator: T,
}

fn named_type(c: Cursor, item: Range<usize>) -> Option<NamedType> {
    let start = c.expect(item.start, T::Const).unwrap_or(item.start);
    let id = c
        .id(start)
        .or_else(|| shared_closer_id(c, start, item.end))?;
    let mut at = c.expect(id.end, T::Const).unwrap_or(id.end);
    let is_const = start > item.start || at > id.end;
    let declarator = c.kind(at);
    at += usize::from(matches!(declarator, T::Amp | T::AndAnd | T::Star));
    at += usize::from(c.kind(at) == T::Ident);
    (at >= item.end).then_some(NamedType {
        id,
        is_const,
        declarator,
    })
}

/// `B<T>>` at the end of `A<B<T>>`, where one token closes both lists.
fn shared_closer_id(c: Cursor, start: usize, end: usize) -> Option<Id> {
    let open = (start..end).find(|&at| c.kind(at) == T::Less)?;
    let names_only = (start..open).all(|at| matches!(c.kind(at), T::Ident | T::Scope));
    let ends_with_list = c.kind_before(end) == T::ShiftRight && c.angles(open).is_none();
    let mut id = Cursor {
        tokens: &c.tokens[..open],
        ..c
    }
    .id(start)
    .filter(|id| names_only && ends_with_list && id.end == open)?;
    id.end = end;
    Some(id)
}

pub fn of_specialisation(c: Cursor, head: &Head, id: &Id) -> [Gate; 2] {
    let arguments = id
        .arguments
        .clone()
        .map_or(Vec::new(), |list| c.items(list));
    last_two(
        c,
        head,
        arguments
            .into_iter()
            .filter_map(|item| named_type(c, item))
            .map(|argument| (argument.id, GateKind::Argument)),
    )
}

pub fn of_overload(c: Cursor, head: &Head, function: &Declarator) -> [Gate; 2] {
    let mut operands = function
        .parameters
        .map_or(Vec::new(), |open| c.items(c.inside(open)));
    if function.id.name == Name::COMPOUND {
        // The right side may be a braced list.
        operands.truncate(1);
    }
    let is_allocation = matches!(c.kind(function.id.last + 1), T::New | T::Delete);
    if is_allocation || c.kind(function.id.last + 1) == T::Text || c.language == Language::C {
        return Default::default();
    }
    last_two(
        c,
        head,
        operands.into_iter().filter_map(|item| {
            let operand = named_type(c, item).filter(|operand| operand.declarator != T::Star)?;
            Some(if is_deduced(c, head, &operand.id) {
                (operand.id, GateKind::Exact)
            } else if operand.id.arguments.is_some() {
                // Trying to convert to it instantiates it.
                return None;
            } else if operand.declarator == T::Amp && !operand.is_const {
                (operand.id, GateKind::Reference)
            } else {
                (operand.id, GateKind::Operand)
            })
        }),
    )
}

pub fn of_member(c: Cursor, id: &Id) -> Gate {
    let mut scopes = 0;
    let mut at = id.first;
    while at < id.last {
        scopes += usize::from(c.kind(at) == T::Scope);
        at = c.step_type(at).unwrap_or(id.last);
    }
    Gate {
        class: id.qualifier,
        qualified: scopes > 1,
        kind: GateKind::Exact,
    }
}

/// Deduction allows no conversion.
fn is_deduced(c: Cursor, head: &Head, id: &Id) -> bool {
    let Some(arguments) = id.arguments.clone().filter(|_| head.has(Specs::TEMPLATE)) else {
        return false;
    };
    let parameters = template_parameter_names(c, head);
    c.items(arguments)
        .iter()
        .any(|item| item.len() <= 2 && parameters.contains(&c.name(item.start)))
}

pub fn template_parameter_names(c: Cursor, head: &Head) -> Vec<Name> {
    let ends_parameter = |at| {
        matches!(
            c.kind(at),
            T::Comma | T::Greater | T::ShiftRight | T::Assign
        )
    };
    let follows_kind = |at| {
        matches!(
            c.kind_before(at),
            T::Class
                | T::Typename
                | T::Ellipsis
                | T::Ident
                | T::Builtin
                | T::Auto
                | T::Greater
                | T::Star
                | T::Amp
        )
    };
    head.template_parameters
        .iter()
        .flat_map(Range::clone)
        .filter(|&at| c.kind(at) == T::Ident && follows_kind(at) && ends_parameter(at + 1))
        .map(|at| c.name(at))
        .collect()
}

/// Whether this constructor of `class` lets another type convert to it.
pub fn converts(c: Cursor, head: &Head, constructor: &Declarator, class: Name) -> bool {
    let parameters = constructor
        .parameters
        .map_or(Vec::new(), |open| c.items(c.inside(open)));
    let is_optional =
        |item: &Range<usize>| c.any(item.clone(), T::Assign) || c.any(item.clone(), T::Ellipsis);
    let copies = |item: &Range<usize>| {
        named_type(c, item.clone()).is_some_and(|of| {
            of.declarator != T::Star
                && of.id.name == class
                && !of.id.qualified
                && of.id.arguments.is_none()
        })
    };
    !head.has(Specs::EXPLICIT)
        && parameters.first().is_some_and(|first| !copies(first))
        && parameters.get(1).is_none_or(is_optional)
}
