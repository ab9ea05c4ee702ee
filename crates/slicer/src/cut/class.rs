//! Cuts a class into what shapes it and the members that matter only where they are named.

use std::ops::Range;

use super::Cutter;
use crate::cursor::{Cursor, IdKind};
use crate::draft::Draft;
use crate::head::{Declarator, Head, Shape, Specs, Tag};
use crate::mentions::{Context, Scan, declares_scopes, is_among, parameter_names};
use crate::names::{Name, Way};
use crate::role::{Enclosing, Role, is_elaborated, is_kept};
use crate::segment::{Facts, Flags};
use crate::token::T;
use crate::{Language, gates};

/// Classes nested deeper than this stay in one piece with the class around them.
const DEEPEST_CLASS: usize = 32;

/// The class whose members are being cut.
pub struct Class {
    pub enclosing: Enclosing,
    pub index: u32,
    /// Its name and those around it or in its qualifier.
    pub nesting: Vec<Name>,
    /// All that the members so far have added to the class itself, and the current access.
    pub position: u128,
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
        draft: &mut Draft,
    ) {
        let body = self.cursor().inside(tag.body.unwrap_or(tag.keyword));
        let name = role.name;
        self.lineage(tag, role);
        let c = self.cursor();
        let qualifiers = tag
            .id
            .iter()
            .flat_map(|id| id.first..id.last)
            .filter(|&at| c.kind(at) == T::Ident)
            .map(|at| c.name(at));
        let mut class = Class {
            enclosing: Enclosing {
                name,
                templated: role.flags.contains(Flags::TEMPLATED),
            },
            index,
            nesting: outer
                .iter()
                .flat_map(|outer| &outer.nesting)
                .copied()
                .chain(qualifiers)
                .chain([name])
                .collect(),
            position: 0,
        };
        self.absorb(
            head.tokens.start..body.start,
            Context::Class(name),
            &[],
            draft,
        );
        if is_kept(self.cursor(), head.tokens.start..body.start) {
            role.flags |= Flags::ROOT;
        }
        let mut access = self.cursor().spelling(tag.keyword).to_vec();
        let mut at = body.start;
        while at < body.end {
            self.directives_before(at, Some(draft));
            let c = self.cursor();
            if c.kind(at) == T::Access && c.kind(at + 1) == T::Colon {
                access = c.spelling(at).to_vec();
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
            let is_private = matches!(&access[..], b"private" | b"class");
            self.inside(&member, |cutter| {
                cutter.member(&member, &access, is_private, &mut class, role, draft)
            });
        }
        self.absorb(body.end..head.tokens.end, Context::Class(name), &[], draft);
    }

    fn member(
        &mut self,
        member: &Head,
        access: &[u8],
        is_private: bool,
        class: &mut Class,
        role: &mut Role,
        draft: &mut Draft,
    ) {
        let c = self.cursor();
        let name = class.enclosing.name;
        let function = member.function();
        let is_constructor = function.filter(|f| !member.has_type && f.id.kind == IdKind::Plain);
        let inherits_constructors = member.shape == Shape::Using;
        if is_constructor.is_some_and(|f| gates::converts(c, member, f, name))
            || inherits_constructors
            || member.shape == Shape::Unknown
        {
            role.facts.push((name, Facts::CONVERTIBLE));
        }
        if member.has(Specs::FRIEND) {
            role.flags |= Flags::FRIENDS;
        }
        // A friend that takes this class is found only with it. Any other may be declared outside.
        let is_independent = |friend: &&Declarator| {
            let mut parameters = friend.parameters.map_or(0..0, |open| c.inside(open));
            !friend.id.qualified
                && !friend.id.name.is_operator()
                && !parameters.any(|at| c.name(at) == name)
        };
        if let Some(friend) = function
            .filter(|_| member.has(Specs::FRIEND))
            .filter(is_independent)
        {
            role.provides.push((friend.id.name, Way::FREE));
            if class.nesting.len() > 1 && !class.enclosing.templated {
                role.flags |= Flags::ROOT;
            }
        }

        let is_separate = function.is_some()
            && member.tag.as_ref().is_none_or(|tag| tag.body.is_none())
            || self.is_separable_class(member, Some(class));
        if is_separate {
            let mut position = Draft::default();
            position.feed(&draft.hash().to_le_bytes());
            position.feed(access);
            class.position = position.hash();
            self.declaration(member, Some(class));
            if let Some(function) = function.filter(|_| class.enclosing.templated) {
                // Every instantiation of the class instantiates this signature.
                let signature = member.tokens.start..member.body.unwrap_or(member.tokens.end);
                let c = self.cursor();
                draft.take_tokens(self.lexed, signature.clone());
                let parameters = function
                    .parameters
                    .map_or(Vec::new(), |open| parameter_names(c, open));
                let scan = Scan {
                    cursor: c,
                    context: Context::Class(name),
                    own_names: &[function.id.last],
                    asks_until: signature.end,
                    parameters: &parameters,
                    template_parameters: &self.template_parameters,
                };
                scan.run(signature, &mut draft.head);
            } else if let Some(tag) = member
                .tag
                .as_ref()
                .filter(|_| class.enclosing.templated && member.has(Specs::TEMPLATE))
            {
                // And the head of this template.
                let id = tag.id.as_ref();
                let head = member.tokens.start..id.map_or(tag.keyword, |id| id.end);
                self.absorb(
                    head,
                    Context::Class(name),
                    id.map(|id| id.last).as_slice(),
                    draft,
                );
            }
            return;
        }

        let own = Role::of(c, member, Some(class.enclosing));
        role.facts.extend(own.facts);
        let is_field = own.flags.contains(Flags::VARIABLE) && !member.has(Specs::STATIC);
        if is_field && is_private {
            role.flags |= Flags::PRIVATE_FIELDS;
        }
        let emits = member.shape == Shape::Declaration
            && own.flags.contains(Flags::ROOT | Flags::VARIABLE)
            || is_kept(c, member.tokens.clone());
        if emits && !class.enclosing.templated {
            role.flags |= Flags::ROOT;
        }
        let hides_members = member.shape == Shape::Unknown
            || member
                .tag
                .as_ref()
                .is_some_and(|tag| !tag.is_enum && tag.body.is_some());
        if hides_members {
            role.flags |= Flags::INNER_CLASS;
            unseparated_facts(c, member.tokens.clone(), &mut role.facts);
        }
        let code = member
            .declarators
            .first()
            .map_or(member.tokens.end, |first| first.id.end)..member.tokens.end;
        let context = if hides_members || member.has(Specs::VIRTUAL) || declares_scopes(c, code) {
            Context::Unknown
        } else {
            Context::Class(name)
        };
        draft.feed(access);
        // Only what a friend can reach depends on the friendship.
        let friend = member
            .tag
            .as_ref()
            .and_then(|tag| tag.id.as_ref())
            .filter(|_| member.has(Specs::FRIEND) && member.tokens.len() == 4);
        let own_name = own
            .own_name
            .filter(|_| is_field)
            .or(friend.map(|id| id.last));
        self.absorb(member.tokens.clone(), context, own_name.as_slice(), draft);
    }

    fn absorb(
        &self,
        tokens: Range<usize>,
        context: Context,
        own_names: &[usize],
        draft: &mut Draft,
    ) {
        draft.take(self.lexed, tokens.clone());
        let scan = Scan {
            cursor: self.cursor(),
            context,
            own_names,
            asks_until: tokens.end,
            parameters: &[],
            template_parameters: &self.template_parameters,
        };
        scan.run(tokens, &mut draft.head);
    }

    fn lineage(&mut self, tag: &Tag, role: &mut Role) {
        let c = self.cursor();
        let base = |item: Range<usize>| {
            let start = item
                .clone()
                .find(|&at| !matches!(c.kind(at), T::Access | T::Virtual))?;
            let id = c.id(start).filter(|id| id.end + 1 >= item.end)?;
            (!is_among(id.name, &self.template_parameters)).then_some(id.name)
        };
        let bases: Vec<_> = c.items(tag.bases.clone()).into_iter().map(base).collect();
        if bases.contains(&None) {
            role.facts.push((role.name, Facts::UNKNOWN_BASE));
        }
        let related = bases.into_iter().flatten().chain(role.owner.some());
        self.segment
            .lineage
            .extend(related.map(|other| (role.name, other)));
    }
}

/// Whether a member shapes its class, or is called without being named.
pub fn is_forced(c: Cursor, member: &Head) -> bool {
    let Some(function) = member.function() else {
        return false;
    };
    let start = member
        .template_parameters
        .last()
        .map_or(member.tokens.start, |list| list.end);
    let mut signature = start..member.body.unwrap_or(member.tokens.end);
    !member.has_type
        || member.has(Specs::VIRTUAL | Specs::FRIEND)
        || function.id.kind == IdKind::Assignment
        || signature.any(|at| c.kind(at) == T::Class && is_elaborated(c, at))
}

/// Members that are not parsed may be aliases or converting constructors, and classes may have
/// any bases.
pub fn unseparated_facts(c: Cursor, tokens: Range<usize>, facts: &mut Vec<(Name, Facts)>) {
    let mut in_alias = false;
    for at in tokens {
        match c.kind(at) {
            T::Typedef | T::Using => in_alias = true,
            T::Semicolon | T::OpenBrace => in_alias = false,
            T::Class => {
                let name = c.id(c.attributes(at + 1)).filter(|id| {
                    matches!(c.kind(id.end), T::OpenBrace | T::Colon)
                        || c.name(id.end) == Name::FINAL
                });
                facts.extend(name.map(|id| (id.name, Facts::CONVERTIBLE | Facts::UNKNOWN_BASE)));
            }
            T::Ident if in_alias && !matches!(c.kind(at + 1), T::Scope | T::Less | T::Ident) => {
                facts.push((c.name(at), Facts::MEMBER_ALIAS));
            }
            _ => {}
        }
    }
}
