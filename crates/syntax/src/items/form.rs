//! What a declaration puts into an object, and how other parts of its unit can do without that.

use std::ops::Range;

use bstr::{BString, ByteSlice};

use super::{Item, spell, words};
use crate::Language;
use crate::parse::attributes::{has_attribute, is_kept};
use crate::parse::cursor::{Cursor, Id, IdKind};
use crate::parse::head::{Declarator, Head, Shape, Specs};
use crate::parse::role::Role;
use crate::segment::Flags;
use crate::vocabulary::names::Names;
use crate::vocabulary::token::T;

/// Attributes that tie one entity to another by a string or through a dispatcher.
const TYING_ATTRIBUTES: &[&str] = &[
    "alias",
    "ifunc",
    "weakref",
    "symver",
    "target_clones",
    "target_version",
    "cpu_dispatch",
    "cpu_specific",
];
const CALLERS_ATTRIBUTES: &[&str] = &[
    "deprecated",
    "unavailable",
    "nodiscard",
    "warn_unused_result",
    "returns_twice",
];
const ORDERING_ATTRIBUTES: &[&str] = &["constructor", "destructor", "init_priority"];

#[derive(Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// Emits nothing, and acts without being named: an operator, a specialisation, a scope.
    #[default]
    Ambient,
    Pragma,
    /// A class, enumeration or alias.
    Type,
    /// A prototype, an inline function or a template, which calls may find by their arguments.
    Callable,
    /// A local constant, a variable's declaration, or an assertion.
    Value {
        is_constant: bool,
        reads_variables: bool,
    },
    Function(Function),
    Variable(Variable),
    /// `T x(a);`
    VariableOrPrototype,
    Instantiation,
    Unknown,
}

/// A definition that is not inline.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// What declares it to other parts; `None` if it cannot be declared again.
    pub prototype: Option<BString>,
    /// A declaration of a function of the same type, before and after the name.
    pub twin: Option<(BString, BString)>,
    pub signature_words: Vec<BString>,
    pub body_words: Vec<BString>,
    pub body_tokens: usize,
    /// Callers need what only its definition says: its type, a default argument or an attribute.
    pub is_needed_whole: bool,
    pub has_statics: bool,
    /// It is emitted even if nothing uses it.
    pub is_kept: bool,
    /// It runs before or after `main`.
    pub is_ordered: bool,
    /// Callers find it without its name.
    pub is_ambient: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// What declares it to other parts, which may be nothing. `None` if they need its definition.
    pub declaration: Option<BString>,
    /// A definition without its value, if that runs no code.
    pub placeholder: Option<BString>,
    pub is_ambient: bool,
    /// It has an attribute that gives it a place among initialisers or in a section.
    pub is_kept: bool,
}

pub(super) fn describe(c: Cursor, names: &Names, head: &Head, item: &mut Item) {
    let role = Role::of(c, head, None);
    let declared = head.declarators.first().map(|declarator| &declarator.id);
    let own_tag = head
        .tag
        .as_ref()
        .filter(|tag| tag.body.is_some() || declared.is_none());
    let id = own_tag.and_then(|tag| tag.id.as_ref()).or(declared);
    let provided = || role.provides.iter().map(|&(name, _)| name);
    let plain = provided().filter(|name| !name.is_operator());
    item.names = plain.map(|name| names.text(name).into()).collect();
    item.is_static = head.has(Specs::STATIC);
    if let Some(id) = id {
        item.label = label(c, id);
        item.qualifiers = words(c, names, id.first..id.last);
        let end = head.body.or(head.function().map(|_| head.tokens.end));
        item.head = spell(c, head.tokens.start..end.unwrap_or(id.end));
    }
    let is_ambient = role.flags.contains(Flags::AMBIENT)
        || head.has(Specs::SPECIALISATION | Specs::INSTANTIATION)
        || id.is_some_and(|id| id.arguments.is_some())
        || provided().any(|name| name.is_operator()) && (item.qualifiers.is_empty());
    let classifier = Classifier {
        c,
        names,
        head,
        role: &role,
        is_ambient,
    };
    item.form = classifier.form(own_tag.is_some());
    item.constructs_when_instantiated = classifier.constructs_when_instantiated();
    item.is_extern = head.has(Specs::EXTERN | Specs::LINKAGE);
}

fn label(c: Cursor, id: &Id) -> String {
    let tight: Vec<u8> = (id.first..id.end)
        .flat_map(|at| c.spelling(at))
        .copied()
        .collect();
    tight.to_str_lossy().into_owned()
}

struct Classifier<'a> {
    c: Cursor<'a>,
    names: &'a Names,
    head: &'a Head,
    role: &'a Role,
    is_ambient: bool,
}

impl Classifier<'_> {
    fn form(&self, declares_tag: bool) -> Form {
        let (c, head, flags) = (self.c, self.head, self.role.flags);
        let before_body = head.tokens.start..head.body.unwrap_or(head.tokens.end);
        let is_dispatcher = has_attribute(c, before_body.clone(), &["target"])
            && before_body
                .clone()
                .any(|at| c.spelling(at) == b"\"default\"");
        let is_root = flags.contains(Flags::ROOT);
        let is_kept = is_kept(c, before_body.clone()) && !flags.contains(Flags::TEMPLATED);
        match head.function() {
            _ if head.shape == Shape::Unknown || is_dispatcher => Form::Unknown,
            _ if c.spelling(head.tokens.start) == b"register" => Form::Unknown,
            _ if has_attribute(c, head.tokens.clone(), TYING_ATTRIBUTES) => Form::Unknown,
            _ if head.has(Specs::INSTANTIATION) && is_root => Form::Instantiation,
            _ if head.has(Specs::INSTANTIATION) || head.shape == Shape::UsingDirective => {
                Form::Ambient
            }
            Some(function) if flags.contains(Flags::FUNCTION) => self.function(function, is_kept),
            _ if flags.contains(Flags::VARIABLE) && is_root => self.variable(is_kept),
            _ if flags.contains(Flags::CONSTANT) && (is_kept || self.may_construct()) => {
                self.variable(is_kept)
            }
            // An anonymous union, or a class that defines variables.
            _ if is_root || !flags.contains(Flags::TEMPLATED) && self.has_inline_variable() => {
                Form::Variable(Variable::default())
            }
            _ if self.is_ambient => Form::Ambient,
            _ if head.shape == Shape::Using || flags.contains(Flags::FUNCTION) => Form::Callable,
            _ if declares_tag || head.shape == Shape::Alias || head.has(Specs::TYPEDEF) => {
                Form::Type
            }
            _ => Form::Value {
                reads_variables: flags.contains(Flags::CONSTANT) && self.may_read_variables(),
                is_constant: flags.contains(Flags::CONSTANT),
            },
        }
    }

    /// Whether every declared variable is known to have no constructor.
    fn is_scalar(&self) -> bool {
        let (c, head) = (self.c, self.head);
        let is_integer = |id: &Id| {
            let name = c.spelling(id.last);
            let width = name.strip_prefix(b"u").unwrap_or(name).strip_prefix(b"int");
            matches!(
                width,
                Some(b"8_t" | b"16_t" | b"32_t" | b"64_t" | b"ptr_t" | b"max_t")
            ) || matches!(name, b"size_t" | b"ssize_t" | b"ptrdiff_t")
        };
        let specifiers = head.tokens.start..head.declarators.first().map_or(0, |it| it.id.first);
        let is_unknown = [T::Auto, T::Typeof, T::Class]
            .iter()
            .any(|&kind| c.any(specifiers.clone(), kind));
        let is_pointer =
            |it: &Declarator| it.indirect && !c.any(head.tokens.start..it.id.first, T::Amp);
        head.declarators.iter().all(is_pointer)
            || !is_unknown && head.type_name.as_ref().is_none_or(is_integer)
    }

    fn is_evaluated_late(&self) -> bool {
        self.c.language == Language::Cxx && !self.head.has(Specs::CONSTEXPR)
    }

    /// Whether a constant's initialiser may call a constructor or a literal operator.
    fn may_construct(&self) -> bool {
        let c = self.c;
        let is_suffixed = |at: usize| {
            let suffix = self.names.text(c.name(at));
            matches!(c.kind(at), T::Number | T::Text)
                && !suffix.iter().all(|it| b"uUlLfFzZ".contains(it))
        };
        self.is_evaluated_late() && (!self.is_scalar() || self.head.tokens.clone().any(is_suffixed))
    }

    fn may_read_variables(&self) -> bool {
        let after_name = self.head.declarators[0].id.end..self.head.tokens.end;
        self.is_evaluated_late() && self.c.any(after_name, T::Ident)
    }

    fn constructs_when_instantiated(&self) -> bool {
        let (c, head, flags) = (self.c, self.head, self.role.flags);
        let calls = |it: &Declarator| c.any(it.id.end..head.tokens.end, T::OpenParen);
        flags.contains(Flags::TEMPLATED)
            && self.is_evaluated_late()
            && match flags.contains(Flags::VARIABLE) {
                true => {
                    !head.has(Specs::CONST) && !self.is_scalar()
                        || head.declarators.iter().any(calls)
                }
                false => head.tag.is_some() && self.has_inline_variable(),
            }
    }

    fn has_inline_variable(&self) -> bool {
        let c = self.c;
        let is_variable = |start: usize| {
            let rest = std::iter::successors(Some(start), |&at| c.step_type(at));
            let decisive = rest.map(|at| c.kind(at)).find(|kind| {
                use T::*;
                matches!(
                    kind,
                    OpenParen | Assign | OpenBrace | Semicolon | Constexpr | Operator
                )
            });
            matches!(decisive, Some(T::Assign | T::OpenBrace | T::Semicolon))
        };
        let is_static_inline =
            |at: usize| c.kind(at) == T::Inline && c.any(at.saturating_sub(2)..at + 3, T::Static);
        (self.head.tokens.clone()).any(|at| is_static_inline(at) && is_variable(at))
    }

    fn function(&self, function: &Declarator, is_kept: bool) -> Form {
        let (c, head) = (self.c, self.head);
        let is_inline_in_c = c.language == Language::C && head.has(Specs::INLINE);
        let is_definition = self.role.flags.contains(Flags::ROOT) || is_kept && head.body.is_some();
        if !is_definition {
            let items = function.parameters.map(|open| c.items(c.inside(open)));
            let is_typed = |item: &Range<usize>| {
                c.id(item.start)
                    .is_some_and(|id| matches!(c.kind(id.end), T::Ident | T::Const))
                    || item.len() > 1
                        && matches!(c.kind(item.end - 1), T::Star | T::Amp | T::AndAnd)
            };
            let is_clear = items.is_none_or(|all| all.is_empty() || all.iter().any(is_typed))
                || head.has(Specs::VOID) && !function.indirect
                || head.has(Specs::TEMPLATE | Specs::EXTERN | Specs::LINKAGE | Specs::DEFAULTED)
                || function.id.kind != IdKind::Plain;
            return match self.role.may_be_variable && !is_clear {
                // On a prototype, these attributes would go unseen by the rules for definitions.
                _ if has_attribute(c, head.tokens.clone(), ORDERING_ATTRIBUTES) => Form::Unknown,
                true => Form::VariableOrPrototype,
                false if self.is_ambient => Form::Ambient,
                false => Form::Callable,
            };
        }
        let id = &function.id;
        let end = head.body.unwrap_or(head.tokens.end);
        let (signature, body) = (head.tokens.start..end, end..head.tokens.end);
        let after_name =
            || std::iter::successors(Some(id.end), |&at| c.step(at)).take_while(|&at| at < end);
        let returned = after_name().find(|&at| c.kind(at) == T::Arrow);
        let is_redeclarable =
            head.body.is_some() && (!id.qualified || head.has(Specs::SPECIALISATION));
        let has_twin = is_redeclarable
            && !self.is_ambient
            && id.kind == IdKind::Plain
            && c.kind(id.last) == T::Ident;
        let statements = std::iter::successors(Some(end), |&at| c.step(at))
            .take_while(|&at| at < body.end)
            .last();
        Form::Function(Function {
            prototype: is_redeclarable
                .then(|| [&spell(c, signature.clone())[..], b";"].concat().into()),
            twin: has_twin.then(|| {
                (
                    self.type_only(signature.start..id.first),
                    self.type_only(id.end..end),
                )
            }),
            signature_words: words(c, self.names, signature.clone()),
            body_words: words(c, self.names, statements.unwrap_or(end)..body.end),
            body_tokens: body.len(),
            is_needed_whole: is_inline_in_c
                || !is_redeclarable
                    && head.body.is_some()
                    && (c.any(id.end..end, T::Assign)
                        || has_attribute(c, signature.clone(), CALLERS_ATTRIBUTES))
                || c.any(
                    returned.map_or(signature.start..id.first, |arrow| arrow..end),
                    T::Auto,
                ),
            has_statics: body
                .clone()
                .any(|at| c.kind(at) == T::Static || self.is_thread_local(at)),
            is_kept,
            is_ordered: has_attribute(c, signature, ORDERING_ATTRIBUTES),
            is_ambient: self.is_ambient,
        })
    }

    /// The tokens without storage classes and attributes.
    fn type_only(&self, tokens: Range<usize>) -> BString {
        let c = self.c;
        let mut kept = Vec::new();
        let mut at = c.attributes(tokens.start);
        while at < tokens.end {
            let is_storage = matches!(c.kind(at), T::Static | T::Extern | T::Inline | T::Text);
            kept.extend((!is_storage).then_some(at));
            // Parameters stay whole.
            let next = c.group(at, T::OpenParen).filter(|&end| end <= tokens.end);
            kept.extend(at + 1..next.unwrap_or(at));
            at = c.attributes(next.unwrap_or(at + 1));
        }
        spell(c, kept.into_iter())
    }

    fn is_thread_local(&self, at: usize) -> bool {
        matches!(
            self.c.spelling(at),
            b"thread_local" | b"__thread" | b"_Thread_local"
        )
    }

    fn variable(&self, is_kept: bool) -> Form {
        let declaration = self.declaration().filter(|_| !is_kept);
        let is_plain = self.is_scalar()
            && !self.c.any(
                self.head.tokens.start..self.role.tail.unwrap_or(0),
                T::Const,
            );
        Form::Variable(Variable {
            placeholder: declaration
                .as_ref()
                .filter(|_| is_plain)
                .map(|it| it.replacen("extern ", "", 1).into()),
            declaration,
            is_ambient: self.is_ambient,
            is_kept,
        })
    }

    fn declaration(&self) -> Option<BString> {
        let (c, head) = (self.c, self.head);
        let [variable] = &head.declarators[..] else {
            return None;
        };
        // The role leaves no tail where users need the value or the type that it gives.
        let kept = head.tokens.start..self.role.tail?;
        let id = &variable.id;
        let is_unbounded = c.kind(id.end) == T::OpenSquare && c.kind(id.end + 1) == T::CloseSquare;
        let is_special = |at| {
            self.is_thread_local(at)
                || matches!(c.kind(at), T::Amp | T::AndAnd | T::Asm | T::Inline)
        };
        // Other code may use an integer as a constant expression, whatever its type is called.
        let is_class = head
            .type_name
            .as_ref()
            .is_some_and(|it| it.arguments.is_some())
            || (kept.end..head.tokens.end).any(|at| c.spelling(at).ends_with(b"\""));
        let may_be_constant =
            head.has(Specs::CONST) && !variable.indirect && (!is_class || self.is_scalar());
        if id.qualified && !head.has(Specs::SPECIALISATION) && !may_be_constant && !is_unbounded {
            return Some(BString::default());
        }
        if is_unbounded || may_be_constant || kept.clone().any(is_special) {
            return None;
        }
        let is_declaration = head.has(Specs::EXTERN | Specs::LINKAGE | Specs::SPECIALISATION);
        let specifiers = c.attributes(kept.start);
        let rest = (specifiers..kept.end).filter(|&at| c.kind(at) != T::Static);
        let storage: &[u8] = if is_declaration { b"" } else { b"extern " };
        Some(
            [
                &spell(c, kept.start..specifiers),
                storage,
                &spell(c, rest),
                b";",
            ]
            .concat()
            .into(),
        )
    }
}
