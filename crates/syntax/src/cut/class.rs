//! Cuts a class into the part that determines its layout and behaviour, such as its fields and
//! bases, and the member functions and nested classes, which matter only where they are named.

use std::ops::Range;

use recut_budget::spend;

use super::Cutter;
use crate::Language;
use crate::cut::builder::DeclBuilder;
use crate::parse::attributes::is_kept;
use crate::parse::cursor::{Cursor, IdKind};
use crate::parse::head::{Head, Shape, Specs, Tag};
use crate::parse::role::{Enclosing, Role};
use crate::parse::tags::elaborated;
use crate::segment::Flags;
use crate::vocabulary::names::Name;
use crate::vocabulary::token::T;

/// Classes nested deeper than this stay in one piece with the class around them.
const DEEPEST_CLASS: usize = 32;

/// The class whose members are being cut.
pub struct Class {
    pub enclosing: Enclosing,
    pub index: u32,
    /// Its name and those around it.
    pub nesting: Vec<Name>,
    /// A hash of the member's position: all that earlier members have added to the class itself,
    /// and the current access.
    pub position: u128,
    /// The names of its template parameters, unless it is a partial specialisation.
    pub parameters: Vec<Name>,
    /// Its name, its aliases for itself and its nested classes so far.
    pub own_types: Vec<Name>,
    /// Its members may be emitted though nothing names them or the class.
    pub forces_members: bool,
    private_fields: Vec<Name>,
    /// What its member templates may take from objects of dependent types.
    dependent_members: Vec<Name>,
    /// It has a friend class, or a member template that is defined outside.
    has_code_elsewhere: bool,
}

impl Cutter<'_> {
    pub(super) fn is_separable_class(&self, head: &Head, class: Option<&Class>) -> bool {
        self.language == Language::Cxx
            && head.declarators.is_empty()
            && class.is_none_or(|class| class.nesting.len() < DEEPEST_CLASS)
            && head
                .tag
                .as_ref()
                .is_some_and(|tag| !tag.is_enum && tag.id.is_some() && tag.body.is_some())
    }

    pub(super) fn class(
        &mut self,
        head: &Head,
        tag: &Tag,
        outer: Option<&Class>,
        index: u32,
        role: &mut Role,
        builder: &mut DeclBuilder,
    ) {
        let c = self.cursor();
        let body = c.inside(tag.body.unwrap_or(tag.keyword));
        let (name, templated) = (role.name, role.flags.contains(Flags::TEMPLATED));
        let around = [head.tokens.start..body.start, body.end..head.tokens.end];
        let is_kept = around.iter().any(|tokens| is_kept(c, tokens.clone()));
        if is_kept {
            role.flags |= Flags::ROOT;
        }
        let is_primary = tag.id.as_ref().is_some_and(|id| id.arguments.is_none());
        let nesting = outer.iter().flat_map(|outer| &outer.nesting);
        let mut class = Class {
            enclosing: Enclosing { name, templated },
            index,
            nesting: nesting.copied().chain([name]).collect(),
            position: 0,
            parameters: match is_primary {
                true => head.last_parameter_names(c),
                false => Vec::new(),
            },
            own_types: vec![name],
            // An explicit instantiation of the class that it is defined for emits them.
            forces_members: is_kept
                || templated && is_primary && role.flags.contains(Flags::QUALIFIED)
                || outer.is_some_and(|outer| outer.forces_members),
            private_fields: Vec::new(),
            dependent_members: Vec::new(),
            has_code_elsewhere: false,
        };
        let [before, after] = around;
        self.absorb(before, builder);
        let mut access = c.spelling(tag.keyword);
        let mut at = body.start;
        while at < body.end {
            self.directives_before(at, Some(builder));
            if c.kind(at) == T::Access && c.kind(at + 1) == T::Colon {
                access = c.spelling(at);
                at += 2;
                continue;
            }
            let member = Head::parse(c, at, Some(name))
                .filter(|member| member.tokens.end <= body.end)
                .unwrap_or(Head {
                    tokens: at..body.end,
                    ..Head::default()
                });
            at = member.tokens.end;
            class.note(c, &member);
            let is_separate = member.function().is_some()
                && member.tag.as_ref().is_none_or(|tag| tag.body.is_none())
                || self.is_separable_class(&member, Some(&class));
            if member.has(Specs::FRIEND) {
                role.flags |= Flags::FRIENDS;
            }
            match is_separate {
                true => self.separate_member(&member, access, &mut class, builder),
                false => self.inseparable_member(&member, access, &mut class, role, builder),
            }
        }
        self.directives_before(body.end, Some(builder));
        self.absorb(after, builder);
        spend(class.private_fields.len() * class.dependent_members.len() / 8);
        let mut fields = class.private_fields.iter();
        let may_be_used_elsewhere = class.has_code_elsewhere && !class.private_fields.is_empty();
        if !templated
            && (may_be_used_elsewhere
                || fields.any(|field| class.dependent_members.contains(field)))
        {
            role.flags |= Flags::FIELD_USED_BY_TEMPLATE;
        }
    }

    fn separate_member(
        &mut self,
        member: &Head,
        access: &[u8],
        class: &mut Class,
        builder: &mut DeclBuilder,
    ) {
        let mut position = DeclBuilder::default();
        position.feed(&builder.tokens_hash().to_le_bytes());
        position.feed(access);
        class.position = position.hash();
        let index = self.segment.decls.len();
        self.declaration(member, Some(class));
        if !class.enclosing.templated {
            return;
        }
        // Every instantiation of the class instantiates this signature, or this template head.
        let (own_name, end) = match (member.function(), &member.tag) {
            (Some(function), _) => (function.id.last, member.body.unwrap_or(member.tokens.end)),
            (None, Some(Tag { id: Some(id), .. })) if member.has(Specs::TEMPLATE) => {
                (id.last, id.end)
            }
            _ => return,
        };
        let last = end - 1 - usize::from(self.cursor().kind(end - 1) == T::Semicolon);
        self.segment.decls[index].signature_end = Some(self.lexed.tokens[last].end);
        builder.take_tokens(self.lexed, member.tokens.start..end);
        for tokens in [member.tokens.start..own_name, own_name + 1..end] {
            builder.head.scan(self.cursor(), tokens);
        }
    }

    /// A member that stays a part of its class.
    fn inseparable_member(
        &mut self,
        member: &Head,
        access: &[u8],
        class: &mut Class,
        role: &mut Role,
        builder: &mut DeclBuilder,
    ) {
        let c = self.cursor();
        let own = Role::of(c, member, Some(class.enclosing));
        role.facts.extend(own.facts);
        let is_field = own.flags.contains(Flags::VARIABLE) && !member.has(Specs::STATIC);
        let is_anonymous = member.declarators.is_empty() && own.flags.contains(Flags::ROOT);
        if (is_field || is_anonymous) && matches!(access, b"private" | b"class") {
            role.flags |= Flags::PRIVATE_FIELDS;
            let names = member.declarators.iter().map(|field| field.id.name);
            class.private_fields.extend(names);
        }
        let emits =
            own.flags.contains(Flags::ROOT | Flags::VARIABLE) || is_kept(c, member.tokens.clone());
        if emits && !class.enclosing.templated || member.shape == Shape::Unknown {
            role.flags |= Flags::ROOT;
        }
        role.flags |= own.flags & Flags::UNPARSED;
        self.mark_private_fields(member, role);
        if class.enclosing.templated && member.has(Specs::TEMPLATE) && member.shape == Shape::Alias
        {
            role.flags |= Flags::MEMBER_TEMPLATE;
        }
        self.mark_outer_entities(member, class.enclosing.templated, role, builder);
        builder.feed(access);
        self.absorb(member.tokens.clone(), builder);
    }

    fn absorb(&self, tokens: Range<usize>, builder: &mut DeclBuilder) {
        builder.take(self.lexed, tokens.clone());
        builder.head.scan(self.cursor(), tokens);
    }
}

impl Class {
    fn note(&mut self, c: Cursor, member: &Head) {
        spend(self.own_types.len() / 8);
        let is_generic = may_hold_template(c, member.tokens.clone());
        self.has_code_elsewhere |= match member.function() {
            Some(_) => is_generic && member.body.is_none(),
            None => member.has(Specs::FRIEND) || is_generic && member.tag.is_some(),
        };
        if is_generic {
            let is_dependent = |&at: &usize| {
                matches!(c.kind_before(at), T::Dot | T::Arrow)
                    && c.spelling(at.wrapping_sub(2)) != b"this"
            };
            let members = member.tokens.clone().filter(is_dependent);
            self.dependent_members.extend(members.map(|at| c.name(at)));
        }
        let declared = match (&member.tag, &member.declarators[..]) {
            _ if member.has(Specs::FRIEND) => None,
            (Some(tag), []) => tag.id.as_ref(),
            (None, [alias]) if !member.has(Specs::TEMPLATE) => {
                let target = match member.shape {
                    Shape::Alias => c.id(alias.id.end + 1),
                    _ => member
                        .type_name
                        .clone()
                        .filter(|_| member.has(Specs::TYPEDEF)),
                };
                let is_own = target.is_some_and(|target| self.is_named_by(c, &target));
                is_own.then_some(&alias.id)
            }
            _ => None,
        };
        self.own_types.extend(declared.map(|id| id.name));
    }
}

/// Also an abbreviated template, or a generic lambda.
pub fn may_hold_template(c: Cursor, mut tokens: Range<usize>) -> bool {
    tokens.any(|at| match c.kind(at) {
        T::Template | T::Auto => true,
        T::Less => c.kind_before(at) == T::CloseSquare,
        _ => false,
    })
}

/// Whether a member shapes its class, or is called without being named.
pub fn is_forced(c: Cursor, member: &Head) -> bool {
    let is_special = member.function().is_some_and(|function| {
        !member.has_type
            || member.has(Specs::VIRTUAL | Specs::FRIEND)
            || function.id.kind == IdKind::Assignment
    });
    is_special || !elaborated(c, member).is_empty()
}
