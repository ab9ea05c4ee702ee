//! The top-level declarations that follow a source's leading directives, for splitting it.

mod form;

use std::ops::Range;

use bstr::{BString, ByteSlice};
use recut_budget::spend;

use crate::parse::cursor::Cursor;
use crate::parse::head::Head;
use crate::parse::lexer::{Directive, Lexed, Lexer};
use crate::text::pieces::{Marker, Piece, split};
use crate::text::scan::line_end;
use crate::vocabulary::names::{Name, Names};
use crate::vocabulary::token::T;
use crate::{Error, Language, bounded};

pub use form::{Form, Function, Variable};

/// A declaration, a pragma, or the start or end of a namespace.
#[derive(Debug, Default)]
pub struct Item {
    /// In the source. For what an included file declares, that is the line of the `#include`.
    pub first_line: u32,
    pub last_line: u32,
    pub is_included: bool,
    /// Its tokens, on one line.
    pub text: BString,
    /// What tells it from others while its body or value changes.
    pub head: BString,
    /// Its name as the user wrote it.
    pub label: String,
    /// The names under which other code finds it.
    pub names: Vec<BString>,
    /// The classes and namespaces before its name.
    pub qualifiers: Vec<BString>,
    /// Each identifier once.
    pub words: Vec<BString>,
    /// Those that are not always followed by `(`.
    pub uncalled: Vec<BString>,
    /// The text that opens each namespace and linkage block around it.
    pub scopes: Vec<BString>,
    pub in_unnamed_namespace: bool,
    pub is_static: bool,
    pub is_extern: bool,
    /// The identifiers in what look like template arguments.
    pub arguments: Vec<BString>,
    /// It is a template with a static variable whose initialiser may run code.
    pub constructs_when_instantiated: bool,
    /// Its body declares something of the outer scope.
    pub has_extern: bool,
    /// The pragmas between its tokens, without `#pragma`.
    pub pragmas: Vec<BString>,
    pub form: Form,
}

/// A `#define` or `#undef` in a file that the source includes on `line`.
#[derive(Debug)]
pub struct IncludedMacro {
    pub line: u32,
    pub directive: BString,
}

/// Takes preprocessor output, and leaves out what the source includes up to `after_line`.
pub fn items(
    text: &[u8],
    language: Language,
    after_line: u32,
) -> Result<(Vec<Item>, Vec<IncludedMacro>), Error> {
    bounded(text.len(), || read_items(text, language, after_line))
}

fn read_items(
    text: &[u8],
    language: Language,
    after_line: u32,
) -> Result<(Vec<Item>, Vec<IncludedMacro>), Error> {
    let pieces = split(text).ok_or(Error::Malformed)?;
    let include_lines = include_lines(&pieces);
    let (mut lexed, mut names) = (Lexed::default(), Names::default());
    for (file, piece) in pieces.iter().enumerate() {
        if include_lines[file].is_none_or(|line| line > after_line) {
            let lexer = Lexer {
                out: &mut lexed,
                names: &mut names,
                language,
                source: None,
                file: file as u32,
            };
            lexer.lex(piece.text)?;
        }
    }
    let mut reader = Reader {
        c: Cursor {
            tokens: &lexed.tokens,
            text: &lexed.text,
            language,
        },
        lexed: &lexed,
        names: &names,
        include_lines,
        directives: &lexed.directives,
        scopes: Vec::new(),
        items: Vec::new(),
        macros: Vec::new(),
    };
    reader.read()?;
    Ok((reader.items, reader.macros))
}

/// For each piece of an included file, the source's line that leads to it.
fn include_lines(pieces: &[Piece]) -> Vec<Option<u32>> {
    let mut resumes_at = u32::MAX;
    let line_of = |piece: &Piece| {
        if piece.depth > 0 {
            return Some(resumes_at.saturating_sub(1));
        }
        let marker = Marker::parse(&piece.text[..line_end(piece.text, 0)]);
        resumes_at = marker.map_or(resumes_at, |marker| marker.line);
        None
    };
    let mut lines: Vec<_> = pieces.iter().rev().map(line_of).collect();
    lines.reverse();
    lines
}

struct Reader<'a> {
    c: Cursor<'a>,
    lexed: &'a Lexed,
    names: &'a Names,
    include_lines: Vec<Option<u32>>,
    /// Those not yet passed.
    directives: &'a [Directive],
    /// Each with whether it is an unnamed namespace.
    scopes: Vec<(BString, bool)>,
    items: Vec<Item>,
    macros: Vec<IncludedMacro>,
}

impl Reader<'_> {
    fn read(&mut self) -> Result<(), Error> {
        let mut at = 0;
        loop {
            for (pragma, line, is_included) in self.pragmas_before(at) {
                self.items.push(Item {
                    first_line: line,
                    last_line: line,
                    is_included,
                    head: pragma.clone(),
                    text: pragma,
                    form: Form::Pragma,
                    ..Item::default()
                });
            }
            at = match self.c.kind(at) {
                T::End if self.scopes.is_empty() => return Ok(()),
                T::CloseBrace => {
                    self.scopes.pop().ok_or(Error::Malformed)?;
                    self.scope_boundary(at..at + 1)
                }
                _ => match self.scope_start(at) {
                    Some((end, is_unnamed)) => {
                        self.scopes.push((spell(self.c, at..end), is_unnamed));
                        self.scope_boundary(at..end)
                    }
                    None => self.declaration(at)?,
                },
            };
        }
    }

    /// Past the brace that opens a namespace or linkage block, and whether that has no name.
    fn scope_start(&self, start: usize) -> Option<(usize, bool)> {
        let c = self.c;
        let mut at = c.expect(start, T::Inline).unwrap_or(start);
        if c.kind(at) == T::Extern && c.kind(at + 1) == T::Text {
            return Some((c.expect(at + 2, T::OpenBrace)?, false));
        }
        at = c.attributes(c.expect(at, T::Namespace)?);
        let is_unnamed = c.kind(at) == T::OpenBrace;
        while matches!(c.kind(at), T::Ident | T::Scope | T::Inline) {
            at = c.attributes(at + 1);
        }
        Some((c.expect(at, T::OpenBrace)?, is_unnamed))
    }

    fn scope_boundary(&mut self, tokens: Range<usize>) -> usize {
        let item = self.item(tokens.clone());
        self.items.push(Item {
            words: Vec::new(),
            uncalled: Vec::new(),
            ..item
        });
        tokens.end
    }

    fn declaration(&mut self, start: usize) -> Result<usize, Error> {
        let head = Head::parse(self.c, start, None).ok_or(Error::Malformed)?;
        let mut item = self.item(head.tokens.clone());
        form::describe(self.c, self.names, &head, &mut item);
        self.items.push(item);
        Ok(head.tokens.end)
    }

    fn item(&mut self, tokens: Range<usize>) -> Item {
        let c = self.c;
        let row = |at: usize| self.lexed.rows[c.tokens[at].row as usize];
        let (first, last) = (row(tokens.start), row(tokens.end - 1));
        let included = [first, last].map(|row| self.include_lines[row.file as usize]);
        let is_uncalled = |&at: &usize| c.kind(at + 1) != T::OpenParen;
        let pragmas = self.pragmas_before(tokens.end - 1);
        let text = spell(c, tokens.clone());
        let scopes = self
            .scopes
            .iter()
            .map(|scope| size_of::<BString>() + scope.0.len());
        spend(size_of::<Item>() + scopes.sum::<usize>());
        Item {
            first_line: included[0].unwrap_or(first.line),
            last_line: included[1].unwrap_or(last.last_line),
            is_included: included[0].is_some(),
            head: text.clone(),
            text,
            words: words(c, self.names, tokens.clone()),
            arguments: words(c, self.names, template_arguments(c, tokens.clone())),
            has_extern: c.any(tokens.start + 1..tokens.end, T::Extern),
            uncalled: words(c, self.names, tokens.filter(is_uncalled)),
            scopes: self.scopes.iter().map(|scope| scope.0.clone()).collect(),
            in_unnamed_namespace: self.scopes.iter().any(|scope| scope.1),
            pragmas: pragmas.into_iter().map(|pragma| pragma.0).collect(),
            ..Item::default()
        }
    }

    /// Passes the directives before a token. Returns each pragma, its line and whether it is
    /// included.
    fn pragmas_before(&mut self, token: usize) -> Vec<(BString, u32, bool)> {
        let count = self.directives.partition_point(|it| it.before <= token);
        let mut pragmas = Vec::new();
        for directive in self.directives.split_off(..count).unwrap_or_default() {
            let span = directive.span.start as usize + 1..directive.span.end as usize;
            let text = self.lexed.text[span].trim_ascii();
            let included = self.include_lines[directive.row.file as usize];
            if text.starts_with(b"define") || text.starts_with(b"undef") {
                self.macros.extend(included.map(|line| IncludedMacro {
                    line,
                    directive: text.into(),
                }));
            } else {
                let pragma = text.strip_prefix(b"pragma").unwrap_or(text).trim_ascii();
                let line = included.unwrap_or(directive.row.line);
                pragmas.push((pragma.into(), line, included.is_some()));
            }
        }
        pragmas
    }
}

fn template_arguments(c: Cursor, tokens: Range<usize>) -> impl Iterator<Item = usize> {
    let mut end = 0;
    tokens.filter(move |&at| {
        if at >= end && c.kind(at) == T::Less && c.kind_before(at) == T::Ident {
            end = c.angles(at).unwrap_or(end);
        }
        at < end
    })
}

fn spell(c: Cursor, tokens: impl Iterator<Item = usize>) -> BString {
    let mut text = BString::default();
    for at in tokens {
        text.extend_from_slice(c.spelling(at));
        text.push(b' ');
    }
    text
}

/// Identifiers, and the suffixes that name literal operators.
fn words(c: Cursor, names: &Names, tokens: impl Iterator<Item = usize>) -> Vec<BString> {
    let is_word = |&at: &usize| matches!(c.kind(at), T::Ident | T::Number | T::Text);
    let mut found: Vec<Name> = tokens
        .filter(is_word)
        .filter_map(|at| c.name(at).some())
        .collect();
    found.sort_unstable();
    found.dedup();
    let texts = found.into_iter().map(|name| names.text(name).as_bstr());
    texts.map(BString::from).collect()
}
