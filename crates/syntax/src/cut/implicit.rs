//! Marks what a declaration does besides mentioning names. For example, an explicit instantiation
//! uses members that it does not name, and a friend function declares something outside its class.

use super::class::{Class, is_forced, may_hold_template};
use super::{Cutter, blocks, friends};
use crate::Language;
use crate::cut::builder::DeclBuilder;
use crate::parse::attributes::{has_attribute, is_kept};
use crate::parse::cursor::IdKind;
use crate::parse::head::{Head, Shape, Specs};
use crate::parse::mentions::{is_passed_to_assertion, starts_lambda};
use crate::parse::role::Role;
use crate::segment::{Flags, Stub};
use crate::vocabulary::known;
use crate::vocabulary::names::{Name, Way};
use crate::vocabulary::token::T;

impl Cutter<'_> {
    /// An explicit instantiation uses every member of a class template.
    pub(super) fn mark_instantiation(&self, head: &Head, role: &Role, builder: &mut DeclBuilder) {
        let c = self.cursor();
        let instantiates = |at| c.kind(at) == T::Template && c.kind(at + 1) == T::Class;
        if head.has(Specs::INSTANTIATION) && !head.has(Specs::EXTERN) {
            builder.head.add(role.name, Way::INSTANTIATED);
        } else if head.shape == Shape::Unknown && head.tokens.clone().any(instantiates) {
            for at in head.tokens.clone().filter(|&at| c.kind(at) == T::Ident) {
                builder.head.add(c.name(at), Way::INSTANTIATED);
            }
        }
    }

    pub(super) fn mark_member(&self, head: &Head, class: &Class, role: &mut Role) {
        let c = self.cursor();
        if class.enclosing.templated {
            let classes = class.nesting.iter();
            role.provides
                .extend(classes.map(|&name| (name, Way::INSTANTIATED)));
            (role.flags).set(Flags::MEMBER_TEMPLATE, head.has(Specs::TEMPLATE));
        }
        if class.forces_members || is_forced(c, head) {
            role.flags |= Flags::FORCED;
        }
        if let Some(friend) = head.function().filter(|_| head.has(Specs::FRIEND)) {
            role.flags |= Flags::FRIENDS | friends::flags(c, head, friend, class);
            let is_new = !friend.id.qualified && friend.id.arguments.is_none();
            let defines = head.body.is_some() || head.has(Specs::DEFAULTED);
            let may_clash = is_new && (defines || !head.has(Specs::TEMPLATE));
            if class.enclosing.templated && (may_clash || role.flags.contains(Flags::INJECTS)) {
                role.injections.insert(0, c.tokens[head.tokens.start].start);
            }
        }
    }

    /// Finds declarations that belong to the namespace but stand in a function's body, such as
    /// `extern int x;`, or in a class that is not cut into members.
    pub(super) fn mark_outer_entities(
        &self,
        head: &Head,
        is_templated: bool,
        role: &mut Role,
        builder: &mut DeclBuilder,
    ) {
        let c = self.cursor();
        let mut found = blocks::outer_declarations(c, head);
        let is_unread_friend = match head.shape {
            Shape::Unknown => c.any(head.tokens.clone(), T::Friend) && !found.is_sure,
            _ => {
                head.has(Specs::FRIEND) && head.function().is_none() && !head.declarators.is_empty()
            }
        };
        if is_unread_friend {
            found.starts.insert(0, head.tokens.start);
            found.is_sure = true;
        }
        role.flags.set(
            Flags::MAY_REDECLARE,
            role.flags.contains(Flags::MAY_REDECLARE) || !found.conditions.is_empty(),
        );
        builder.head.mentions.append(&mut found.conditions);
        role.facts.append(&mut found.local_types);
        let is_templated = is_templated
            || c.kind(head.tokens.start) == T::Template && !head.has(Specs::SPECIALISATION);
        if is_templated {
            role.injections
                .extend(found.starts.iter().map(|&at| c.tokens[at].start));
        }
        if found.is_sure {
            role.flags |= if is_templated {
                Flags::INJECTS
            } else {
                Flags::ROOT
            };
            // Other code can clash with these, if only by calling one undeclared.
            role.provides
                .extend(found.names.iter().map(|&name| (name, Way::NAME)));
            role.stub = Stub::Keep;
        }
    }

    /// The compiler numbers lambdas outside a body or an initialiser by their order in the scope,
    /// and puts the numbers into symbols. So even an unused one can rename the others.
    pub(super) fn mark_closures(&self, head: &Head, role: &mut Role) {
        let c = self.cursor();
        let value = head.declarators.first().and_then(|it| it.initialiser);
        let end = head.body.or(value).unwrap_or(head.tokens.end);
        let mut depth = 0;
        for at in head.tokens.start..end {
            depth += i32::from(c.kind(at) == T::OpenParen) - i32::from(c.kind(at) == T::CloseParen);
            if starts_lambda(c, at) {
                role.flags |= kept_with_its_scope(role);
                // A default argument has numbers of its own, or a name that is local to the unit.
                if depth != 1 || c.kind_before(at) != T::Assign {
                    role.flags |= Flags::NUMBERS_LAMBDAS;
                }
            }
        }
    }

    pub(super) fn mark_local_aliases(&self, head: &Head, role: &mut Role) {
        let c = self.cursor();
        let Some(body) = head.body else { return };
        let has = |kind| c.any(body..head.tokens.end, kind);
        if c.any(head.tokens.start..body, T::Auto)
            && has(T::Class)
            && (has(T::Typedef) || has(T::Using))
        {
            role.flags |= Flags::RETURNS_LOCAL_ALIAS;
        }
    }

    /// For the classes that are not cut into members: local ones, and those with a declarator.
    pub(super) fn mark_private_fields(&self, head: &Head, role: &mut Role) {
        let c = self.cursor();
        let starts_private_part = |at: usize| match c.kind(at) {
            T::Class => {
                c.spelling(at) == b"class"
                    && !matches!(c.kind_before(at), T::Less | T::Comma | T::Enum)
            }
            kind => kind == T::Access && c.spelling(at) == b"private",
        };
        let tokens = head.tokens.clone();
        if c.any(tokens.clone(), T::OpenBrace) && tokens.clone().any(starts_private_part) {
            role.flags |= Flags::PRIVATE_FIELDS;
            if may_hold_template(c, tokens) && !role.flags.contains(Flags::TEMPLATED) {
                role.flags |= Flags::FIELD_USED_BY_TEMPLATE;
            }
        }
    }

    /// Functions that may compute with their own signature or name, which GCC spells.
    pub(super) fn mark_signature(&self, head: &Head, role: &mut Role) {
        let c = self.cursor();
        let Some((function, body)) = head.function().zip(head.body) else {
            return;
        };
        let (signature, body) = (head.tokens.start..body, body..head.tokens.end);
        let applies = |at| c.kind(at) == T::Less && c.kind_before(at) == T::Ident;
        let computes = |at| c.name(at) == Name::PRETTY_FUNCTION && !is_passed_to_assertion(c, at);
        let has_auto = (function.parameters).is_some_and(|open| c.any(c.inside(open), T::Auto));
        if role.flags.contains(Flags::TEMPLATED)
            && (has_auto || role.owner != Name::NONE || signature.into_iter().any(applies))
            && body.clone().any(computes)
        {
            role.flags |= Flags::READS_SIGNATURE;
        }
        let has_type_in_name =
            head.has(Specs::SPECIALISATION) || function.id.kind == IdKind::Conversion;
        let is_name = |at| matches!(c.spelling(at), b"__func__" | b"__FUNCTION__");
        if has_type_in_name && body.into_iter().any(is_name) {
            role.flags |= Flags::READS_TYPE_NAMES;
        }
    }

    /// `used`, `alias("target")` and the like, and `asm` labels.
    pub(super) fn mark_symbol(&self, head: &Head, role: &mut Role, builder: &DeclBuilder) {
        let c = self.cursor();
        let signature = head.tokens.start..head.body.unwrap_or(head.tokens.end);
        // The C library gives labels to many functions, which clash with no other symbol.
        let is_labelled = c.any(signature, T::Asm) && !builder.rows.iter().all(|row| row.system);
        if is_labelled || is_kept(c, head.tokens.clone()) {
            role.flags |= kept_with_its_scope(role);
            // Warnings about a weak function go by whether it is defined.
            if head.body.is_some() {
                role.stub = Stub::Keep;
            }
        }
    }

    /// The compiler generates calls of library functions such as `memcpy`, and takes the unit's own
    /// declarations of them into account.
    pub(super) fn mark_library(&mut self, head: &Head, role: &mut Role) {
        let c = self.cursor();
        let names = || role.provides.iter().map(|&(name, _)| self.names.text(name));
        let is_function = names().any(known::is_library_function);
        if names().any(known::is_runtime_name) {
            role.flags |= Flags::LIBRARY | Flags::ALTERS_CALLS;
        } else if is_function && role.flags.intersects(Flags::FUNCTION | Flags::VARIABLE) {
            let alters_calls = head.body.is_some()
                || head.has(Specs::STATIC)
                || c.any(head.tokens.clone(), T::Asm)
                || has_attribute(c, head.tokens.clone(), &["visibility", "noplt"]);
            role.flags |= Flags::LIBRARY;
            role.flags.set(Flags::ALTERS_CALLS, alters_calls);
            // It may call `floorf` for `floor`, if that is declared.
            let wider = self.names.text(role.name).strip_suffix(b"f").map(Vec::from);
            if let Some(wider) = wider.filter(|it| known::is_library_function(it)) {
                role.provides.push((self.names.intern(&wider), Way::NAME));
            }
        }
        // In C++, a function of that name with other parameters is another function.
        if self.language == Language::Cxx && role.flags.contains(Flags::TEMPLATED) {
            role.flags -= Flags::LIBRARY;
        }
    }
}

/// The flag for something that is emitted without being named. A member of a class template is used
/// whenever its class is, and anything else is a root.
fn kept_with_its_scope(role: &Role) -> Flags {
    let is_member = role.owner != Name::NONE && !role.flags.contains(Flags::QUALIFIED);
    match is_member && role.flags.contains(Flags::TEMPLATED) {
        true => Flags::FORCED,
        false => Flags::ROOT,
    }
}
