//! Cuts tokens into declarations, going into namespaces, linkage blocks and classes.

mod blocks;
mod builder;
mod class;
mod directive;
mod friends;
mod implicit;

use std::num::NonZeroU64;
use std::ops::Range;

use memchr::memmem;
use recut_budget::spend;

use crate::Language;
use crate::cut::builder::{DeclBuilder, append_mentions};
use crate::parse::cursor::{Cursor, Id};
use crate::parse::head::Head;
use crate::parse::lexer::Lexed;
use crate::parse::role::Role;
use crate::segment::{Decl, Effect, Facts, File, Flags, Kind, NO_PARENT, Segment};
use crate::text::scan::words;
use crate::vocabulary::names::{Name, NameFilter, Names, Way};
use crate::vocabulary::token::T;
use class::Class;

/// `None` if the text ends in the middle of a declaration.
pub fn cut(
    lexed: &Lexed,
    files: Vec<File>,
    names: &mut Names,
    language: Language,
) -> Option<Segment> {
    let mut cutter = Cutter {
        lexed,
        names,
        language,
        next_directive: 0,
        segment: Segment {
            files,
            ..Segment::default()
        },
    };
    let mut at = 0;
    while at < lexed.tokens.len() {
        cutter.directives_before(at, None);
        at = match cutter.scope_boundary(at) {
            Some(end) => end,
            None => {
                let head = Head::parse(cutter.cursor(), at, None)?;
                cutter.declaration(&head, None);
                head.tokens.end
            }
        };
    }
    cutter.directives_before(at, None);
    let mut segment = cutter.segment;
    segment.text = lexed.text.clone();
    segment.unplaced_macros = lexed.unplaced_macros.clone();
    segment.shrink();
    Some(segment)
}

struct Cutter<'a> {
    lexed: &'a Lexed,
    names: &'a mut Names,
    language: Language,
    next_directive: usize,
    segment: Segment,
}

impl<'a> Cutter<'a> {
    fn cursor(&self) -> Cursor<'a> {
        Cursor {
            tokens: &self.lexed.tokens,
            text: &self.lexed.text,
            language: self.language,
        }
    }

    fn span(&self, tokens: &Range<usize>) -> Range<u32> {
        self.lexed.tokens[tokens.start].start..self.lexed.tokens[tokens.end - 1].end
    }

    fn directives_before(&mut self, token: usize, mut class: Option<&mut DeclBuilder>) {
        let lexed = self.lexed;
        while let Some(found) = lexed
            .directives
            .get(self.next_directive)
            .filter(|d| d.before <= token)
        {
            self.next_directive += 1;
            let text = &lexed.text[found.span.start as usize..found.span.end as usize];
            let operands = directive::operands(text).map(|word| self.names.intern(word));
            self.segment.pragma_words.extend(operands);
            let Some(kind) = directive::kind(text, found.before < token) else {
                continue;
            };
            let mut builder = DeclBuilder::default();
            builder.feed(&[u8::from(found.row.system)]);
            if kind == Kind::Macro && !directive::has_layout(text, found.row) {
                let mut visible = text.to_vec();
                visible.retain(|byte| !byte.is_ascii_whitespace());
                builder.feed(&visible);
            } else {
                builder.feed(text);
                builder.feed(&found.written.to_le_bytes());
            }
            builder.rows.push(found.row);
            let mut role = Role::default();
            if kind == Kind::Macro {
                let mut names = words(text).skip(1).map(|word| self.names.intern(word));
                role.name = names.next().unwrap_or_default();
                role.provides.push((role.name, Way::MACRO));
                role.flags
                    .set(Flags::PASTES, memmem::find(text, b"##").is_some());
                names.for_each(|name| builder.head.add(name, Way::MACRO));
            } else if kind == Kind::Pragma(Effect::Lasting) {
                role.flags = Flags::ROOT | Flags::AMBIENT;
                let optimises = words(text).any(|word| word == b"optimize");
                role.flags.set(Flags::OPTIMISES, optimises);
                role.flags
                    .set(Flags::APPLIES_TO_NEXT, directive::may_apply_to_next(text));
                builder.head.implied.extend(words(text).map(Vec::from));
            }
            if let Some(class) = class.as_deref_mut().filter(|_| kind != Kind::Macro) {
                class.feed(text);
            }
            let index = self.reserve();
            self.finish(index, kind, found.span.clone(), role, builder);
        }
    }

    /// Cuts the start or the end of a namespace or linkage block, if one is at `start`.
    fn scope_boundary(&mut self, start: usize) -> Option<usize> {
        let c = self.cursor();
        let mut scopes = vec![Role::default()];
        let mut at = c.expect(start, T::Inline).unwrap_or(start);
        let kind = match c.kind(at) {
            T::CloseBrace if at == start => Kind::Close,
            T::Extern
                if at == start && c.kind(at + 1) == T::Text && self.language == Language::Cxx =>
            {
                let is_c = c.spelling(at + 1) != b"\"C++\"";
                scopes[0].flags.set(Flags::C_LINKAGE, is_c);
                at += 2;
                Kind::Open
            }
            T::Namespace => {
                scopes.clear();
                loop {
                    at = c.attributes(at + 1);
                    at = c.expect(at, T::Inline).unwrap_or(at);
                    let name = c.expect(at, T::Ident).map(|_| c.name(at));
                    scopes.push(namespace(name, !scopes.is_empty()));
                    at = c.attributes(at + usize::from(name.is_some()));
                    if c.kind(at) != T::Scope {
                        break Kind::Open;
                    }
                }
            }
            _ => return None,
        };
        let end = c.expect(
            at,
            if kind == Kind::Open {
                T::OpenBrace
            } else {
                T::CloseBrace
            },
        )?;
        // Only tokens count, so that a namespace is the same one however it is reopened.
        let has_property =
            (start..end).any(|at| c.attribute(at).is_some() || c.kind(at) == T::Inline);
        let is_plain = scopes.len() == 1 && !has_property;
        let spelling: Vec<u8> = (start..end)
            .flat_map(|at| c.spelling(at))
            .copied()
            .collect();
        spend(scopes.len() * spelling.len());
        for mut role in scopes {
            let mut builder = DeclBuilder::default();
            builder.feed(self.names.text(role.name));
            if !is_plain || role.name == Name::NONE {
                builder.feed(&spelling);
            }
            role.flags.set(Flags::SPELLED_OUT, !is_plain);
            // `inline` or an attribute stays in force when the namespace is opened again without
            // it.
            role.flags.set(Flags::ROOT, has_property);
            for at in (start..end).filter(|&at| c.attribute(at).is_some()) {
                builder.head.scan(c, at..c.attribute(at).unwrap_or(at));
            }
            builder
                .rows
                .push(self.lexed.rows[self.lexed.tokens[start].row as usize]);
            let index = self.reserve();
            self.finish(index, kind, self.span(&(start..end)), role, builder);
        }
        Some(end)
    }

    fn declaration(&mut self, head: &Head, class: Option<&Class>) {
        let mut role = Role::of(self.cursor(), head, class.map(|class| class.enclosing));
        let index = self.reserve();
        let mut builder = DeclBuilder::default();
        if let Some(class) = class {
            builder.feed(&class.position.to_le_bytes());
        }
        match (head.tag.as_ref()).filter(|_| self.is_separable_class(head, class)) {
            Some(tag) => self.class(head, tag, class, index, &mut role, &mut builder),
            None => self.whole(head, &mut role, &mut builder),
        }
        match class {
            Some(class) => self.mark_member(head, class, &mut role),
            None if role.flags.contains(Flags::QUALIFIED) => {}
            None => self.mark_library(head, &mut role),
        }
        self.mark_instantiation(head, &role, &mut builder);
        let types = head.type_parameter_names(self.cursor());
        role.facts.extend(types.map(|name| (name, Facts::TYPE)));
        (role.flags).set(Flags::MAY_BE_VARIABLE, role.may_be_variable);
        let role_flags = role.flags;
        self.finish(index, Kind::Code, self.span(&head.tokens), role, builder);
        let value = match &head.declarators[..] {
            [only] if role_flags.contains(Flags::VARIABLE) => only.initialiser.or(only.parameters),
            _ => None,
        };
        let decl = &mut self.segment.decls[index as usize];
        decl.parent = class.map_or(NO_PARENT, |class| class.index);
        decl.position = class.map_or(0, |class| class.position as u64);
        decl.body = head.body.or(value).map(|at| self.lexed.tokens[at].start);
    }

    /// A declaration that is not cut any further.
    fn whole(&mut self, head: &Head, role: &mut Role, builder: &mut DeclBuilder) {
        let c = self.cursor();
        builder.take(self.lexed, head.tokens.clone());
        let function = head
            .function()
            .filter(|_| role.flags.contains(Flags::FUNCTION));
        let tail = role.tail.unwrap_or(head.tokens.end);
        builder.head.scan(c, head.tokens.start..tail);
        builder.tail.scan(c, tail..head.tokens.end);
        if role.flags.contains(Flags::CONSTANT) {
            role.column = role.own_name.and_then(|name| self.lexed.column(name));
        }
        self.mark_symbol(head, role, builder);
        self.mark_signature(head, role);
        self.mark_closures(head, role);
        self.mark_local_aliases(head, role);
        self.mark_private_fields(head, role);
        self.mark_outer_entities(head, role.flags.contains(Flags::TEMPLATED), role, builder);
        let is_plain_prototype = head.body.is_none()
            && role.owner == Name::NONE
            && !role.flags.intersects(Flags::ROOT | Flags::TEMPLATED)
            && !role.may_be_variable
            && !c.any(head.tokens.clone(), T::Assign);
        if let Some(function) = function.filter(|_| is_plain_prototype) {
            role.interface = self.interface(head, &function.id);
        }
    }

    /// A prototype's tokens, without parentheses around its name. How it is written matters only
    /// to warnings about the prototype itself.
    fn interface(&self, head: &Head, id: &Id) -> Option<NonZeroU64> {
        let c = self.cursor();
        let parentheses =
            usize::from(c.kind_before(id.first) == T::OpenParen && c.kind(id.end) == T::CloseParen);
        let mut tokens = DeclBuilder::default();
        for part in [
            head.tokens.start..id.first - parentheses,
            id.first..id.end,
            id.end + parentheses..head.tokens.end,
        ] {
            tokens.take_tokens(self.lexed, part);
        }
        NonZeroU64::new(tokens.hash() as u64)
    }

    fn reserve(&mut self) -> u32 {
        spend(size_of::<Decl>());
        self.segment.decls.push(Decl::default());
        self.segment.decls.len() as u32 - 1
    }

    fn finish(
        &mut self,
        index: u32,
        kind: Kind,
        span: Range<u32>,
        mut role: Role,
        mut builder: DeclBuilder,
    ) {
        fn append<I>(all: &mut Vec<I>, new: &mut Vec<I>) -> Range<u32> {
            let start = all.len() as u32;
            all.append(new);
            start..all.len() as u32
        }
        let segment = &mut self.segment;
        spend(size_of_val(&role.provides[..]));
        let mut flags = role.flags | builder.head.flags | builder.tail.flags;
        if let Some(row) = builder.rows.last() {
            flags.set(Flags::SYSTEM, builder.rows.iter().all(|row| row.system));
            flags.set(Flags::MAIN_FILE, segment.files[row.file as usize].is_main);
        }
        if kind != Kind::Open {
            builder.feed(&[u8::from(flags.contains(Flags::MAIN_FILE))]);
        }
        segment.facts.append(&mut role.facts);
        let unknown = builder.head.unknown.take().or(builder.tail.unknown.take());
        let unknown = unknown.map_or(Name::NONE, |word| self.names.intern(&word));
        let mentions_start = segment.mentions.len() as u32;
        append_mentions(&mut builder.head, self.names, &mut segment.mentions);
        let tail_mentions = segment.mentions.len() as u32;
        append_mentions(&mut builder.tail, self.names, &mut segment.mentions);
        let mut names = NameFilter::default();
        let mentioned = segment.mentions[mentions_start as usize..]
            .iter()
            .filter(|mention| mention.way.contains(Way::NAME));
        mentioned.for_each(|mention| names.add(mention.name));
        segment.decls[index as usize] = Decl {
            names,
            hash: builder.hash(),
            tokens: builder.tokens_hash() as u64,
            written: builder.written as u64,
            position: 0,
            body: None,
            kind,
            flags,
            name: role.name,
            column: role.column,
            interface: role.interface,
            owner: role.owner,
            parent: NO_PARENT,
            members_end: segment.decls.len() as u32,
            span,
            signature_end: None,
            rows: append(&mut segment.rows, &mut builder.rows),
            provides: append(&mut segment.provides, &mut role.provides),
            mentions: mentions_start..segment.mentions.len() as u32,
            injections: append(&mut segment.injections, &mut role.injections),
            tail_mentions,
            unknown,
            stub: role.stub,
        };
    }
}

fn namespace(name: Option<Name>, joined: bool) -> Role {
    let mut role = Role {
        name: name.unwrap_or_default(),
        ..Role::default()
    };
    role.flags.set(Flags::JOINED, joined);
    role.flags.set(Flags::STATIC, name.is_none());
    if let Some(name) = name {
        role.facts.push((name, Facts::OTHER_SCOPE));
        role.provides.push((name, Way::NAME));
    }
    role
}
