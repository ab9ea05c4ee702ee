//! The parts of one declaration: its specifiers, its declarators and where its body starts.

mod parser;

use std::ops::Range;

use bitflags::bitflags;

use crate::parse::cursor::{Cursor, Id};
use crate::vocabulary::names::Name;
use crate::vocabulary::token::T;

bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Specs: u32 {
        const STATIC = 1;
        const EXTERN = 1 << 1;
        const INLINE = 1 << 2;
        const CONSTEXPR = 1 << 3;
        const CONST = 1 << 4;
        const TYPEDEF = 1 << 5;
        const FRIEND = 1 << 6;
        const VIRTUAL = 1 << 7;
        const EXPLICIT = 1 << 8;
        const TEMPLATE = 1 << 9;
        /// `template <>`.
        const SPECIALISATION = 1 << 10;
        /// `template` with no parameter list.
        const INSTANTIATION = 1 << 11;
        /// `extern "C"` on this declaration alone.
        const LINKAGE = 1 << 12;
        const VOID = 1 << 13;
        /// `= default` or `= delete`.
        const DEFAULTED = 1 << 14;
        const DELETED = 1 << 15;
        const PURE = 1 << 16;
        /// `volatile`, `thread_local` and the like.
        const QUALIFIED = 1 << 17;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Unknown,
    /// A stray `;` or a static assertion.
    Nameless,
    UsingDirective,
    /// `using a::b;`
    Using,
    /// `using A = B;`, a namespace alias or a concept.
    Alias,
    Declaration,
}

/// A class or enumeration named in the specifiers.
pub struct Tag {
    pub id: Option<Id>,
    pub keyword: usize,
    pub is_enum: bool,
    pub scoped: bool,
    /// The opening brace.
    pub body: Option<usize>,
}

pub struct Declarator {
    pub id: Id,
    /// The opening parenthesis, if this looks like a function.
    pub parameters: Option<usize>,
    pub initialiser: Option<usize>,
    pub indirect: bool,
}

#[derive(Default)]
pub struct Head {
    pub tokens: Range<usize>,
    pub shape: Shape,
    pub specs: Specs,
    pub template_parameters: Vec<Range<usize>>,
    pub type_name: Option<Id>,
    pub has_type: bool,
    pub tag: Option<Tag>,
    pub declarators: Vec<Declarator>,
    /// Where a function's body starts, with its member initialisers.
    pub body: Option<usize>,
}

impl Head {
    /// `None` if the tokens run out first. `class` names the enclosing class, if any.
    pub fn parse(cursor: Cursor, start: usize, class: Option<Name>) -> Option<Head> {
        parser::read(cursor, start, class).or_else(|| {
            Some(Head {
                tokens: start..parser::unknown_end(cursor, start)?,
                ..Head::default()
            })
        })
    }

    /// `None` unless the tokens are a declaration of a known form.
    pub fn understood(cursor: Cursor, start: usize) -> Option<Head> {
        parser::read(cursor, start, None)
    }

    /// The parameter names of its innermost template head. A parameter without a name has
    /// [`Name::NONE`].
    pub fn last_parameter_names(&self, c: Cursor) -> Vec<Name> {
        let name = |item: Range<usize>| {
            let end = item.clone().find(|&at| c.kind(at) == T::Assign);
            let last = end.unwrap_or(item.end).saturating_sub(1);
            match last > item.start && c.kind(last) == T::Ident {
                true => c.name(last),
                false => Name::NONE,
            }
        };
        let list = self.template_parameters.last();
        let items = list.map(|list| c.items(list.start..list.end - 1));
        items.into_iter().flatten().map(name).collect()
    }

    /// The names of the template parameters that `class` or `typename` introduces.
    pub fn type_parameter_names(&self, c: Cursor) -> impl Iterator<Item = Name> {
        let tokens = self.template_parameters.iter().flat_map(Range::clone);
        let is_type = move |&at: &usize| {
            matches!(c.kind_before(at), T::Class | T::Typename)
                && c.kind(at) == T::Ident
                && c.kind(at + 1) != T::Scope
        };
        tokens.filter(is_type).map(move |at| c.name(at))
    }

    pub fn has(&self, specs: Specs) -> bool {
        self.specs.intersects(specs)
    }

    pub fn function(&self) -> Option<&Declarator> {
        match &self.declarators[..] {
            [only] if only.parameters.is_some() && !self.has(Specs::TYPEDEF) => Some(only),
            _ => None,
        }
    }
}
