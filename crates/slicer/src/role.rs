//! Decides what a parsed declaration provides, whether it is a root, and how a trial may stub it.
//!
//! A root too many costs hits. A root too few is caught by the trial compile, which refuses
//! changed code that emits anything.

use std::num::NonZeroU64;
use std::ops::Range;

use crate::Language;
use crate::cursor::{Cursor, IdKind};
use crate::gates;
use crate::head::{Declarator, Head, Shape, Specs, Tag};
use crate::names::{Name, Way};
use crate::segment::{Facts, Flags, Gate, Stub};
use crate::token::T;

#[derive(Default)]
pub struct Role {
    pub flags: Flags,
    pub name: Name,
    pub owner: Name,
    pub provides: Vec<(Name, Way)>,
    pub facts: Vec<(Name, Facts)>,
    pub gates: [Gate; 2],
    pub stub: Stub,
    /// The token at which the stub cuts.
    pub tail: Option<usize>,
    pub own_name: Option<usize>,
    pub column: Option<u32>,
    pub interface: Option<NonZeroU64>,
    /// `T x(a * b);`, which is taken for a prototype.
    pub may_be_variable: bool,
    pub spelling: Range<u32>,
    /// In C, the `struct` and `union` keywords that may be the first to declare their tag.
    pub tags_in_passing: Vec<usize>,
}

/// The class that a member is declared in.
#[derive(Clone, Copy)]
pub struct Enclosing {
    pub name: Name,
    pub templated: bool,
}

/// Attributes that emit an entity, or export one, with no use of it.
const KEEPING_ATTRIBUTES: &[&str] = &[
    "used",
    "retain",
    "constructor",
    "destructor",
    "alias",
    "ifunc",
    "weak",
    "weakref",
    "symver",
    "section",
    "externally_visible",
    "dllexport",
    "target_clones",
    "target_version",
    "cpu_dispatch",
    "cpu_specific",
    "init_priority",
];

pub fn has_attribute(c: Cursor, mut tokens: Range<usize>, wanted: &[&str]) -> bool {
    let is_wanted = |at| {
        let word = c.spelling(at);
        let bare = word
            .strip_prefix(b"__")
            .and_then(|rest| rest.strip_suffix(b"__"));
        wanted
            .iter()
            .any(|wanted| wanted.as_bytes() == bare.unwrap_or(word))
    };
    tokens.any(|start| {
        c.attribute(start)
            .is_some_and(|end| (start..end).any(is_wanted))
    })
}

pub fn is_kept(c: Cursor, tokens: Range<usize>) -> bool {
    has_attribute(c, tokens, KEEPING_ATTRIBUTES)
}

/// In C++, `T x(a)` may define a variable.
fn holds_expressions(c: Cursor, open: usize) -> bool {
    let is_expression = |item: &Range<usize>| match c.kind(item.start) {
        T::Ident | T::Scope => c.id(item.start).is_none_or(|id| match c.kind(id.end) {
            T::OpenParen => !matches!(c.kind(id.end + 1), T::Star | T::Amp),
            kind => matches!(
                kind,
                T::Dot | T::Arrow | T::OpenBrace | T::Punct | T::OpenSquare
            ),
        }),
        T::OpenSquare => c.attribute(item.start).is_none(),
        kind => matches!(
            kind,
            T::Number
                | T::Text
                | T::Keyword
                | T::Amp
                | T::Star
                | T::Punct
                | T::New
                | T::Cast
                | T::OpenParen
                | T::OpenBrace
                | T::Tilde
        ),
    };
    c.language == Language::Cxx && c.items(c.inside(open)).iter().any(is_expression)
}

struct Judge<'a> {
    c: Cursor<'a>,
    head: &'a Head,
    class: Option<Enclosing>,
    templated: bool,
    role: Role,
}

impl Role {
    pub fn of(c: Cursor, head: &Head, class: Option<Enclosing>) -> Role {
        let abbreviated = head
            .function()
            .and_then(|function| function.parameters)
            .is_some_and(|open| c.any(c.inside(open), T::Auto));
        let mut judge = Judge {
            c,
            head,
            class,
            templated: head.has(Specs::TEMPLATE)
                || abbreviated
                || class.is_some_and(|class| class.templated),
            role: Role::default(),
        };
        judge.declaration();
        judge.role
    }
}

impl Judge<'_> {
    fn declaration(&mut self) {
        let head = self.head;
        self.role.owner = self.class.map_or(Name::NONE, |class| class.name);
        self.role.flags.set(Flags::TEMPLATED, self.templated);
        self.role.flags.set(Flags::STATIC, head.has(Specs::STATIC));
        self.role
            .flags
            .set(Flags::INLINE, head.has(Specs::INLINE | Specs::CONSTEXPR));
        self.role
            .flags
            .set(Flags::C_LINKAGE, head.has(Specs::LINKAGE));
        match head.shape {
            Shape::Unknown => self.unknown(),
            Shape::Nameless => {}
            Shape::UsingDirective => self.role.flags |= Flags::ROOT | Flags::AMBIENT,
            Shape::Using => head
                .declarators
                .iter()
                .for_each(|used| self.provide(used.id.name)),
            Shape::Alias => head.declarators.iter().for_each(|alias| self.alias(alias)),
            Shape::Declaration => {
                if let Some(tag) = &head.tag {
                    self.tag(tag);
                }
                head.declarators
                    .iter()
                    .for_each(|declarator| self.declarator(declarator));
                if head.has(Specs::INSTANTIATION) {
                    let emits = !head.has(Specs::EXTERN);
                    self.role.flags.set(Flags::ROOT, emits);
                    self.role.stub = if emits { Stub::Omit } else { Stub::Keep };
                    self.role.tail = None;
                }
            }
        }
        if self.class.is_none() {
            self.tags_in_passing();
        }
    }

    fn unknown(&mut self) {
        let (c, tokens) = (self.c, self.head.tokens.clone());
        self.role.flags |= Flags::ROOT | Flags::AMBIENT;
        if tokens
            .clone()
            .any(|at| matches!(c.kind(at), T::Typedef | T::Using | T::Class))
        {
            let declarable = |&at: &usize| {
                c.kind(at) == T::Ident && !matches!(c.kind(at + 1), T::Scope | T::Less | T::Ident)
            };
            let alias = Facts::ALIAS | Facts::MEMBER_ALIAS;
            self.role
                .facts
                .extend(tokens.filter(declarable).map(|at| (c.name(at), alias)));
        }
    }

    fn way(&self) -> Way {
        if self.class.is_some() {
            Way::MEMBER
        } else {
            Way::FREE
        }
    }

    fn provide(&mut self, name: Name) {
        self.role.name = self.role.name.some().unwrap_or(name);
        self.role.provides.push((name, self.way()));
    }

    fn alias(&mut self, alias: &Declarator) {
        let c = self.c;
        self.provide(alias.id.name);
        let target = self
            .head
            .type_name
            .clone()
            .or_else(|| c.id(alias.id.end + 1));
        let renames = target.is_none_or(|target| {
            let is_whole = target.end == alias.id.first || c.kind(target.end) == T::Semicolon;
            target.name != alias.id.name || !is_whole
        });
        let fact = match (renames, self.class) {
            (true, None) => Facts::ALIAS,
            (true, Some(_)) => Facts::MEMBER_ALIAS,
            (false, None) => Facts::IMPORTED,
            (false, Some(_)) => return,
        };
        self.role.facts.push((alias.id.name, fact));
    }

    fn tag(&mut self, tag: &Tag) {
        let (c, head) = (self.c, self.head);
        if tag.body.is_none() && !head.declarators.is_empty() || head.has(Specs::FRIEND) {
            return;
        }
        match &tag.id {
            Some(id) => {
                self.provide(id.name);
                self.role.flags |= Flags::DECLARES_TAG;
                let is_bare = head.tokens.len() == 3 && !tag.is_enum && self.class.is_none();
                self.role.flags.set(Flags::FORWARD, is_bare);
                self.role.facts.push((id.name, Facts::TAG));
                if self.class.is_none() {
                    self.role.gates = gates::of_specialisation(c, head, id);
                }
                if id.qualified {
                    self.role.flags |= Flags::QUALIFIED;
                    self.role.owner = id.qualifier;
                    self.role.gates[1] = gates::of_member(c, id);
                }
            }
            // An anonymous union is a variable whose members are in scope.
            None if !tag.is_enum && head.declarators.is_empty() => self.role.flags |= Flags::ROOT,
            None => {}
        }
        if let Some(open) = tag.body.filter(|_| tag.is_enum) {
            self.enumerators(open, tag.scoped);
        }
    }

    fn enumerators(&mut self, open: usize, scoped: bool) {
        let c = self.c;
        for at in c.inside(open) {
            if c.kind(at) == T::Ident && matches!(c.kind(at - 1), T::OpenBrace | T::Comma) {
                if !scoped {
                    self.provide(c.name(at));
                }
                self.role.facts.push((c.name(at), Facts::VALUE));
            }
        }
    }

    /// `struct X` declares `X` wherever it first stands. In C, so does a definition nested in
    /// another declaration.
    fn tags_in_passing(&mut self) {
        let (c, head) = (self.c, self.head);
        let start = head
            .template_parameters
            .last()
            .map_or(head.tokens.start, |list| list.end);
        let own = head
            .tag
            .as_ref()
            .filter(|_| self.role.flags.contains(Flags::DECLARES_TAG));
        let mut parameters_end = 0;
        for at in start..head.body.unwrap_or(head.tokens.end) {
            let follows_declarator = matches!(c.kind_before(at), T::Ident | T::CloseParen);
            if c.kind(at) == T::OpenParen && follows_declarator {
                parameters_end = parameters_end.max(c.inside(at).end);
            }
            if !matches!(c.kind(at), T::Class | T::Enum) || own.is_some_and(|tag| tag.keyword == at)
            {
                continue;
            }
            let name = c.attributes(at + 1);
            let after = c.expect(name, T::Ident).unwrap_or(name);
            let is_definition =
                c.kind(after) == T::OpenBrace || c.kind(at) == T::Enum && c.kind(after) == T::Colon;
            if c.language == Language::C && is_definition {
                self.role
                    .provides
                    .extend(c.name(name).some().map(|name| (name, Way::FREE)));
                let open = (after..head.tokens.end).find(|&at| c.kind(at) == T::OpenBrace);
                if let Some(open) = open.filter(|_| c.kind(at) == T::Enum) {
                    self.enumerators(open, false);
                }
            } else if is_elaborated(c, at) {
                let is_specifier = head.tag.as_ref().is_some_and(|tag| tag.keyword == at);
                let way = match c.language {
                    // Nothing outside a C parameter list sees what it declares.
                    Language::C if at < parameters_end => continue,
                    Language::C if c.kind(at) == T::Class && head.shape != Shape::Unknown => {
                        self.role.tags_in_passing.push(at);
                        continue;
                    }
                    _ if is_specifier => Way::ELABORATED | Way::TAG,
                    _ => Way::ELABORATED,
                };
                self.role.provides.push((c.name(name), way));
            }
        }
    }

    fn declarator(&mut self, declarator: &Declarator) {
        let (c, head, id) = (self.c, self.head, &declarator.id);
        if head.has(Specs::TYPEDEF) {
            return self.alias(declarator);
        }
        let only = head.declarators.len() == 1;
        let befriends_member = head.has(Specs::FRIEND) && id.qualified;
        if only && !befriends_member && (id.kind != IdKind::Operator || !head.has(Specs::DEFAULTED))
        {
            self.role.own_name = Some(id.last);
        }
        let is_special = id.kind == IdKind::Destructor || id.qualified && id.qualifier == id.name;
        if is_special {
            self.role.name = id.name;
            self.role
                .provides
                .push((Name::UNNAMED_CALL, Way::FREE | Way::MEMBER));
        } else {
            self.provide(id.name);
        }
        if id.qualified && only && self.class.is_none() {
            self.role.flags |= Flags::QUALIFIED;
            self.role.owner = id.qualifier;
            self.role.gates[1] = gates::of_member(c, id);
        } else if id.qualified {
            self.role.flags |= if self.class.is_some() {
                Flags::FORCED
            } else {
                Flags::ROOT
            };
        } else if only
            && self.class.is_none()
            && head.tag.as_ref().is_none_or(|tag| tag.body.is_none())
        {
            if id.arguments.is_some() || head.has(Specs::SPECIALISATION | Specs::INSTANTIATION) {
                self.role.gates = gates::of_specialisation(c, head, id);
            } else if declarator.parameters.is_some() && head.has_type {
                self.role.gates = gates::of_overload(c, head, declarator);
                self.role.spelling = c.tokens[id.first].start..c.tokens[id.end - 1].end;
            }
        }
        let is_function = declarator.parameters.is_some_and(|open| {
            head.body.is_some() || self.class.is_some() || !holds_expressions(c, open)
        });
        if head.has_type && !id.qualified && id.kind == IdKind::Plain {
            self.role.facts.push((id.name, Facts::VALUE));
        }
        if is_function {
            self.function(declarator);
        } else {
            self.variable(declarator);
        }
    }

    fn function(&mut self, function: &Declarator) {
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
                self.role.stub = Stub::Omit;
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
        if callers_see_body {
            return;
        }
        // A constructor cannot do without its initialisers.
        let is_constructor = !head.has_type && function.id.kind == IdKind::Plain;
        let cut = c.tokens[body].start;
        self.role.stub = match (on_demand, is_constructor) {
            (true, false) => Stub::EmptyBody(cut),
            (true, true) if head.has(Specs::INLINE) => return,
            (false, _) if function.id.qualified && !head.has(Specs::SPECIALISATION) => Stub::Omit,
            (false, _) if head.has(Specs::STATIC) && c.language == Language::C => {
                Stub::EmptyBody(cut)
            }
            _ => Stub::Prototype(cut),
        };
        self.role.tail = Some(body);
    }

    fn variable(&mut self, variable: &Declarator) {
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
                    T::OpenParen => at == start && is_scalar || !matches!(c.kind(at - 1), T::Ident),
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
        self.role.stub = if head.has(Specs::SPECIALISATION) {
            Stub::Prototype(cut)
        } else if variable.id.qualified {
            Stub::Omit
        } else if head.has(Specs::EXTERN | Specs::LINKAGE) {
            Stub::Prototype(cut)
        } else {
            Stub::Extern(cut)
        };
    }
}

/// Whether the class-key at `at` starts a type such as `struct X *`.
pub fn is_elaborated(c: Cursor, at: usize) -> bool {
    let name = c.attributes(at + 1);
    let is_parameter = matches!(c.kind_before(at), T::Less | T::Comma)
        && matches!(
            c.kind(name + 1),
            T::Comma | T::Greater | T::ShiftRight | T::Assign
        )
        && c.spelling(at) == b"class";
    c.kind(name) == T::Ident
        && !is_parameter
        && !matches!(c.kind_before(at), T::Friend | T::Enum | T::Greater)
        && c.name(name + 1) != Name::FINAL
        && !matches!(
            c.kind(name + 1),
            T::OpenBrace | T::Colon | T::Scope | T::Less
        )
}
