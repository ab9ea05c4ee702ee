//! A friend function belongs to the namespace around its class. So it can be the function that
//! other code declares and calls without naming the class, and a class template can declare or
//! define the same function in each of its instantiations.

use std::ops::Range;

use super::class::Class;
use crate::parse::attributes::has_attribute_besides;
use crate::parse::cursor::{Cursor, Id};
use crate::parse::head::{Declarator, Head, Specs};
use crate::segment::Flags;
use crate::vocabulary::token::T;

pub fn flags(c: Cursor, head: &Head, friend: &Declarator, class: &Class) -> Flags {
    let is_new = !friend.id.qualified && friend.id.arguments.is_none();
    let parameters = friend.parameters.map(|open| c.items(c.inside(open)));
    let own_parameters = head.last_parameter_names(c);
    let is_class = |parameter: &Range<usize>| {
        let start = c.attributes(parameter.start);
        let start = c.expect(start, T::Const).unwrap_or(start);
        let id = c.id(start).filter(|id| !own_parameters.contains(&id.name));
        id.is_some_and(|id| class.is_named_by(c, &id))
    };
    // Any other declaration of such a function has to name the class.
    let takes_class = is_new && (parameters.iter().flatten()).any(is_class);
    if takes_class {
        Flags::empty()
    } else if !class.enclosing.templated {
        Flags::FOUND_OUTSIDE
    } else if is_new && can_clash(c, head, friend) {
        Flags::INJECTS
    } else {
        Flags::empty()
    }
}

/// Declaring a function again does nothing, if that is sure to be the same declaration.
fn can_clash(c: Cursor, head: &Head, friend: &Declarator) -> bool {
    let parameters_end = friend.parameters.and_then(|open| c.step(open));
    let mut around = (head.tokens.start..friend.id.first)
        .chain(parameters_end.unwrap_or(friend.id.end)..head.tokens.end);
    head.body.is_some()
        || head.has(Specs::DEFAULTED)
        || has_attribute_besides(c, head.tokens.clone(), &["nodiscard"])
        || !head.has(Specs::TEMPLATE)
            && around.any(|at| matches!(c.kind(at), T::Ident | T::Typeof | T::Inline))
}

impl Class {
    /// Whether `id` stands for another type in each specialisation of the class.
    pub fn is_named_by(&self, c: Cursor, id: &Id) -> bool {
        let Some(arguments) = id.arguments.clone() else {
            return !id.qualified && self.own_types.contains(&id.name);
        };
        let spelled = arguments.filter(|&at| !matches!(c.kind(at), T::Comma | T::Ellipsis));
        let is_own_list = || {
            spelled
                .map(|at| c.name(at))
                .eq(self.parameters.iter().copied())
        };
        !id.qualified
            && match id.name == self.enclosing.name {
                true => is_own_list(),
                false => self.own_types.contains(&id.name),
            }
    }
}
