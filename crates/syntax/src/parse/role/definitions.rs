//! Decides whether a function or variable is emitted even if nothing uses it, which makes it a
//! root, and how its definition can be reduced to a stub for code that only names it.

use std::ops::Range;

use super::Classifier;
use crate::Language;
use crate::parse::attributes::{has_attribute, has_attribute_besides};
use crate::parse::cursor::{Cursor, IdKind};
use crate::parse::head::{Declarator, Specs};
use crate::segment::{Flags, Stub};
use crate::vocabulary::token::T;

/// Attributes that make no difference to a caller, so that a definition which adds only these can
/// be left out.
const DEFINITION_ONLY_ATTRIBUTES: &[&str] = &["visibility", "always_inline", "noinline", "unused"];

impl Classifier<'_> {
    pub(super) fn function(&mut self, function: &Declarator) {
        let (c, head) = (self.c, self.head);
        self.role.flags |= Flags::FUNCTION;
        let Some(body) = head.body else {
            let could_be_arguments = |open| {
                c.items(c.inside(open))
                    .into_iter()
                    .all(|item| match c.kind(item.start) {
                        T::Builtin => matches!(c.kind(item.start + 1), T::OpenParen | T::OpenBrace),
                        kind => matches!(kind, T::Ident | T::Scope | T::Typename | T::Typeof),
                    })
            };
            self.role.may_be_variable = c.language == Language::Cxx
                && self.class.is_none()
                && function.parameters.is_some_and(could_be_arguments);
            let defines = head.has(Specs::DEFAULTED) && !head.has(Specs::DELETED);
            if self.class.is_some() {
                self.role
                    .flags
                    .set(Flags::UNDEFINED, !head.has(Specs::DEFAULTED | Specs::PURE));
            } else if defines && !self.templated && !self.role.flags.contains(Flags::INLINE) {
                self.role.flags |= Flags::ROOT;
                if !adds_to_declaration(c, head.tokens.start..head.tokens.end - 3, function) {
                    self.role.stub = Stub::Omit;
                }
            }
            return;
        };
        self.role.flags |= Flags::HAS_BODY;
        let signature = head.tokens.start..body;
        let on_demand = match c.language {
            Language::Cxx => {
                self.templated || self.class.is_some() || head.has(Specs::INLINE | Specs::CONSTEXPR)
            }
            Language::C => {
                let never_emitted =
                    head.has(Specs::EXTERN) && has_attribute(c, signature.clone(), &["gnu_inline"]);
                head.has(Specs::INLINE) && (head.has(Specs::STATIC) || never_emitted)
            }
        };
        if !on_demand {
            self.role.flags |= Flags::ROOT;
        }
        let callers_see_body =
            self.templated || head.has(Specs::CONSTEXPR) || c.any(signature, T::Auto);
        // C checks a call against such a definition, but not against such a declaration.
        let is_old_style = c.language == Language::C
            && function
                .parameters
                .is_some_and(|open| c.inside(open).is_empty());
        if callers_see_body || is_old_style && !on_demand {
            return;
        }
        // A constructor cannot do without its initialisers.
        let is_constructor = !head.has_type && function.id.kind == IdKind::Plain;
        let cut = c.tokens[body].start;
        self.role.stub = match (on_demand, is_constructor) {
            (true, false) => Stub::OpaqueBody(cut),
            (true, true) if head.has(Specs::INLINE) => return,
            (false, _) if function.id.qualified && !head.has(Specs::SPECIALISATION) => {
                if adds_to_declaration(c, head.tokens.start..body, function) {
                    Stub::Keep
                } else {
                    Stub::Omit
                }
            }
            (false, _) if head.has(Specs::STATIC) => Stub::OpaqueBody(cut),
            _ => Stub::Prototype(cut),
        };
        self.role.tail = Some(body);
    }

    pub(super) fn variable(&mut self, variable: &Declarator) {
        let (c, head) = (self.c, self.head);
        self.role.flags |= Flags::VARIABLE;
        let value = variable.initialiser.or(variable.parameters);
        if self.class.is_some() {
            let initialises = head.has(Specs::INLINE) && !head.has(Specs::CONSTEXPR);
            if initialises && !self.templated {
                self.role.flags |= Flags::ROOT;
            }
            return;
        }
        if self.templated || value.is_none() && head.has(Specs::EXTERN | Specs::LINKAGE) {
            return;
        }
        let is_const = match variable.indirect {
            true => c.kind_before(variable.id.first) == T::Const,
            false => head.has(Specs::CONST),
        };
        let is_local = match c.language {
            Language::C => head.has(Specs::STATIC),
            Language::Cxx => !head.has(Specs::EXTERN | Specs::LINKAGE | Specs::QUALIFIED),
        };
        let runs_no_code = c.language == Language::C
            || value.is_some_and(|start| {
                let is_scalar = variable.indirect
                    || head
                        .type_name
                        .as_ref()
                        .is_none_or(|id| c.spelling(id.last).ends_with(b"_t"));
                (start..head.tokens.end).all(|at| match c.kind(at) {
                    T::OpenParen if at == start => is_scalar,
                    T::OpenParen => !is_call(c, at),
                    T::Text | T::OpenBrace => is_scalar,
                    kind => kind != T::New,
                })
            });
        if is_local
            && !variable.id.qualified
            && (head.has(Specs::CONSTEXPR) || is_const && runs_no_code)
        {
            self.role.flags |= Flags::CONSTANT;
            return;
        }
        self.role.flags |= Flags::ROOT;
        let needs_value = head.has(Specs::CONSTEXPR)
            || is_const && runs_no_code
            || c.any(head.tokens.start..variable.id.first, T::Auto);
        if needs_value
            || head.declarators.len() > 1
            || head.tag.as_ref().is_some_and(|tag| tag.body.is_some())
        {
            return;
        }
        let tail = value.unwrap_or(head.tokens.end - 1);
        let cut = c.tokens[tail].start;
        self.role.tail = Some(tail);
        // Other code may fold its value, or go by the size that the value gives it.
        let is_plain = |at| {
            !matches!(c.kind(at), T::Const | T::Amp | T::Typeof | T::OpenSquare)
                && (head.type_name.is_none() || variable.indirect)
        };
        let is_lossy = value.is_some() && !(head.tokens.start..tail).all(is_plain)
            || variable.id.qualified && adds_to_declaration(c, head.tokens.start..tail, variable);
        self.role.stub = if head.has(Specs::SPECIALISATION) || variable.id.qualified {
            match (is_lossy, head.has(Specs::SPECIALISATION)) {
                (true, _) => Stub::Keep,
                (false, true) => Stub::Prototype(cut),
                (false, false) => Stub::Omit,
            }
        } else if is_lossy {
            Stub::Unavailable(cut)
        } else if head.has(Specs::EXTERN | Specs::LINKAGE) {
            Stub::Prototype(cut)
        } else {
            Stub::Extern(cut)
        };
    }
}

/// Whether a definition adds default arguments or attributes to an earlier declaration.
fn adds_to_declaration(c: Cursor, signature: Range<usize>, function: &Declarator) -> bool {
    c.any(function.id.end..signature.end, T::Assign)
        || has_attribute_besides(c, signature, DEFINITION_ONLY_ATTRIBUTES)
}

/// Whether the parenthesis at `open` may hold the arguments of a call.
fn is_call(c: Cursor, open: usize) -> bool {
    match c.kind_before(open) {
        T::Greater | T::ShiftRight => {
            // Of all that ends in `>`, only a cast is sure to call nothing by itself.
            let angle = (0..open).rfind(|&at| matches!(c.kind(at), T::Less | T::Assign));
            angle.is_none_or(|at| c.kind_before(at) != T::Cast)
        }
        kind => matches!(
            kind,
            T::Ident | T::CloseParen | T::CloseSquare | T::CloseBrace
        ),
    }
}
