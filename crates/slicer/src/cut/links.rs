//! Ties between a declaration and others that are not plain mentions of a name.

use std::ops::Range;

use super::Cutter;
use super::class::Class;
use crate::draft::Draft;
use crate::guard::mangled_names;
use crate::head::{Head, Shape, Specs};
use crate::names::{Mention, Name, Way};
use crate::role::{Role, is_kept};
use crate::scan::words;
use crate::segment::Flags;
use crate::token::T;

impl Cutter<'_> {
    pub(super) fn link(
        &mut self,
        head: &Head,
        class: Option<&Class>,
        role: &mut Role,
        draft: &mut Draft,
    ) {
        reach_redeclarations(head, role, draft);
        self.link_instantiations(head, class, role, draft);
        if head.function().is_some() {
            self.link_function(head, role, draft);
        }
    }

    /// An explicit instantiation uses every member of a class template.
    fn link_instantiations(
        &self,
        head: &Head,
        class: Option<&Class>,
        role: &mut Role,
        draft: &mut Draft,
    ) {
        let c = self.cursor();
        let names = |tokens: Range<usize>| {
            tokens
                .filter(move |&at| c.kind(at) == T::Ident)
                .map(move |at| c.name(at))
        };
        let start = head.tokens.start;
        if head.has(Specs::INSTANTIATION) && !head.has(Specs::EXTERN) {
            draft.head.add(role.name, Way::EXPANDED);
        } else if head.shape == Shape::Unknown
            && c.kind(start) == T::Template
            && c.kind(start + 1) != T::Less
        {
            names(head.tokens.clone()).for_each(|name| draft.head.add(name, Way::EXPANDED));
        }
        if role.flags.contains(Flags::TEMPLATED)
            || head.has(Specs::SPECIALISATION | Specs::INSTANTIATION)
        {
            let declared = head.declarators.first().map(|declarator| &declarator.id);
            let id = declared.or(head.tag.as_ref().and_then(|tag| tag.id.as_ref()));
            let nesting = class.iter().flat_map(|class| class.nesting.iter().copied());
            let outer = names(id.map_or(0..0, |id| id.first..id.last)).chain(nesting);
            role.provides
                .extend(outer.map(|name| (name, Way::EXPANDED)));
        }
    }

    fn link_function(&mut self, head: &Head, role: &mut Role, draft: &mut Draft) {
        let c = self.cursor();
        if let Some(body) = head.body {
            role.provides.extend(
                self.block_declarations(body..head.tokens.end)
                    .map(|name| (name, Way::FREE)),
            );
        } else if role.owner == Name::NONE {
            // The compiler may call `floorf` for `floor`, if it is declared.
            let wider = self.names.text(role.name).strip_suffix(b"f").map(Vec::from);
            role.provides
                .extend(wider.map(|wider| (self.names.intern(&wider), Way::FREE)));
            // Calls that it emits by itself follow an `asm` label too.
            let is_system = draft.rows.iter().all(|row| row.system);
            if !is_system && c.any(head.tokens.clone(), T::Asm) {
                role.flags |= Flags::ROOT;
            }
        }
    }

    /// What a body declares again with `extern` or an attribute, which outlasts the block.
    fn block_declarations(&self, body: Range<usize>) -> impl Iterator<Item = Name> {
        let c = self.cursor();
        let is_boundary = move |&at: &usize| {
            matches!(
                c.kind(at),
                T::Semicolon | T::OpenBrace | T::CloseBrace | T::End
            )
        };
        let mut done = body.start;
        body.filter(move |&at| matches!(c.kind(at), T::Extern | T::Attribute | T::Asm))
            .flat_map(move |marker| {
                let statement = match marker < done {
                    true => 0..0,
                    false => {
                        (done..marker).rfind(is_boundary).unwrap_or(done)
                            ..(marker..).find(is_boundary).unwrap_or(marker)
                    }
                };
                done = done.max(statement.end);
                let is_extern = c.any(statement.clone(), T::Extern);
                statement
                    .take_while(move |&at| c.kind(at) != T::Assign)
                    .filter(move |&at| {
                        let follows_type = matches!(
                            c.kind_before(at),
                            T::Ident | T::Builtin | T::Void | T::Star | T::Amp
                        );
                        c.kind(at) == T::Ident
                            && follows_type
                            && (is_extern || c.kind(at + 1) == T::OpenParen)
                    })
            })
            .map(move |at| c.name(at))
    }

    /// `used`, `alias("target")` and the like.
    pub(super) fn link_attributes(&self, head: &Head, role: &mut Role, draft: &mut Draft) {
        let c = self.cursor();
        if !is_kept(c, head.tokens.clone()) {
            return;
        }
        role.flags |= if role.flags.contains(Flags::TEMPLATED) {
            Flags::FORCED
        } else {
            Flags::ROOT
        };
        let signature = head.tokens.start..head.body.unwrap_or(head.tokens.end);
        for symbol in signature
            .filter(|&at| c.kind(at) == T::Text)
            .flat_map(|at| words(c.spelling(at)))
        {
            draft
                .head
                .implied
                .extend(mangled_names(symbol).chain([symbol]).map(Vec::from));
        }
    }
}

/// Mentions its own name where that reaches other declarations of it, or its overriders.
fn reach_redeclarations(head: &Head, role: &Role, draft: &mut Draft) {
    let is_free = role.flags.contains(Flags::ROOT) || head.has(Specs::FRIEND);
    let (way, within) = match role.owner {
        _ if head.has(Specs::VIRTUAL) => (Way::MEMBER, Name::NONE),
        Name::NONE if is_free || role.flags.contains(Flags::QUALIFIED) => (Way::FREE, Name::NONE),
        owner if is_free => (Way::FREE | Way::WITHIN, owner),
        owner if role.flags.intersects(Flags::QUALIFIED | Flags::FORCED) => (Way::WITHIN, owner),
        _ => return,
    };
    let own = role
        .provides
        .iter()
        .map(|&(name, _)| Mention { name, within, way });
    draft.head.mentions.extend(own);
}
