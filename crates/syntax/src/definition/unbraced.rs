//! Finds the statements that may get a warning as they are written, but not once they have been
//! preprocessed: `-Wmisleading-indentation` and `-Wmultistatement-macros`.
//!
//! Both are about an `if`, `else`, `for`, `while` or `switch` without braces, and the statement after
//! its body. Neither is given if that statement starts on a later line and is indented no further
//! than the keyword's line.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Tokens;
use crate::parse::cursor::Cursor;
use crate::segment::Row;
use crate::text::source::Source;
use crate::vocabulary::token::T;
use crate::{Error, Language};

/// As indexes of tokens.
struct Unbraced {
    keyword: usize,
    body: usize,
    next: usize,
}

/// A digest for each such statement, which stays the same as long as the statement does. `text` is
/// what the preprocessor made of these `lines` of the `file`.
pub fn unbraced_doubts(
    text: &[u8],
    file: &[u8],
    lines: RangeInclusive<u32>,
    language: Language,
) -> Result<Vec<u64>, Error> {
    let source = Source::new(file);
    let expanded = Tokens::from_line(text, *lines.start(), Some(&source), language)?;
    let code = lines.clone().map(|line| {
        source
            .code(line)
            .strip_suffix(b"\\")
            .unwrap_or(source.code(line))
    });
    let written = Tokens::from_line(&bstr::join("\n", code), *lines.start(), None, language)?;
    let mut doubts = Vec::new();
    let mut written_guards = FxHashSet::default();
    for (tokens, is_written) in [(&written, true), (&expanded, false)] {
        let c = tokens.cursor();
        let row = |at: usize| tokens.lexed.rows[c.tokens[at].row as usize];
        for statement in statements(c) {
            let Unbraced {
                keyword,
                body,
                next,
            } = statement;
            let guard =
                [keyword, body.saturating_sub(2).max(keyword), body].map(|at| c.spelling(at));
            if is_written {
                written_guards.insert(guard);
            }
            if matches!(c.kind(next), T::CloseBrace | T::Semicolon | T::End)
                || c.spelling(next) == b"else"
            {
                continue;
            }
            let digest = tokens.digest_of(keyword..next + 1);
            let is_on_one_line = row(next - 1).line == row(next).line;
            if is_on_one_line && !is_written {
                // A macro's arguments are printed on one line, and were judged as they are written.
                doubts.extend((!written_guards.contains(&guard)).then_some(digest));
            } else if is_on_one_line || !is_outdented(&source, row(keyword), row(next)) {
                let lines = (row(keyword).line..=row(next).line).map(|line| source.line(line));
                doubts.push(lines.fold(digest, |seed, line| xxh3_64_with_seed(line, seed)));
            }
        }
    }
    Ok(doubts)
}

fn is_outdented(source: &Source, keyword: Row, next: Row) -> bool {
    let indentation = |row: Row| {
        let line = source.line(row.line);
        &line[..line.len() - line.trim_ascii_start().len()]
    };
    indentation(keyword).starts_with(indentation(next))
}

fn statements(c: Cursor) -> impl Iterator<Item = Unbraced> {
    let mut loop_ends = FxHashSet::default();
    (0..c.tokens.len()).filter_map(move |keyword| {
        if c.spelling(keyword) == b"do" {
            loop_ends.insert(end_of(c, keyword + 1));
        }
        let body = body_of(c, keyword).filter(|_| !loop_ends.contains(&keyword))?;
        let is_chained = c.spelling(keyword) == b"else" && c.spelling(body) == b"if";
        let is_unbraced = !matches!(c.kind(c.attributes(body)), T::OpenBrace | T::End);
        (is_unbraced && !is_chained).then(|| Unbraced {
            keyword,
            body,
            next: end_of(c, body),
        })
    })
}

/// Where the statement starts that a keyword governs.
fn body_of(c: Cursor, keyword: usize) -> Option<usize> {
    match c.spelling(keyword) {
        b"else" => Some(keyword + 1),
        b"if" | b"for" | b"while" | b"switch" => {
            let open = keyword + 1 + usize::from(c.kind(keyword + 1) == T::Constexpr);
            c.group(open, T::OpenParen)
        }
        _ => None,
    }
}

/// Past the statement that starts at `at`.
fn end_of(c: Cursor, mut at: usize) -> usize {
    let mut open_ifs = 0;
    loop {
        at = c.attributes(at);
        let label_end = match c.spelling(at) {
            b"case" => (at..c.tokens.len()).find(|&it| c.kind(it) == T::Colon),
            _ => Some(at + 1).filter(|&it| c.kind(it) == T::Colon),
        };
        if let Some(body) = body_of(c, at).or(label_end.map(|colon| colon + 1)) {
            open_ifs += usize::from(c.spelling(at) == b"if");
            at = body;
            continue;
        }
        at = c.group(at, T::OpenBrace).unwrap_or_else(|| {
            let mut rest = std::iter::successors(Some(at), |&it| c.step(it));
            let last =
                rest.find(|&it| matches!(c.kind(it), T::Semicolon | T::End) || c.kind(it).closes());
            last.map_or(c.tokens.len(), |it| {
                it + usize::from(c.kind(it) == T::Semicolon)
            })
        });
        if open_ifs == 0 || c.spelling(at) != b"else" {
            return at;
        }
        open_ifs -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_statement_that_may_seem_guarded_is_in_doubt() {
        for (written, expanded, expected) in [
            ("{\n if (a)\n  b();\n c();\n}", None, false),
            (
                "{\n if (a) b(); else c();\n do d(); while (e);\n f(); }",
                None,
                false,
            ),
            ("{\n if (a)\n  b();\n  c();\n}", None, true),
            ("{\n while (a) b(); c();\n}", None, true),
            (
                "{\n if (a)\n  TWO;\n}",
                Some("{\n if (a)\n  b(); c();\n}"),
                true,
            ),
            (
                "{\n EACH\n  b();\n  c();\n}",
                Some("{\n for (;;)\n  b();\n  c();\n}"),
                true,
            ),
            (
                "{\n M({\n if (a)\n  b();\n c();\n });\n}",
                Some("{\n { if (a) b(); c(); };\n\n\n\n\n}"),
                false,
            ),
            (
                "{\n M({\n if (a)\n  b();\n  c();\n });\n}",
                Some("{\n { if (a) b(); c(); };\n\n\n\n\n}"),
                true,
            ),
        ] {
            let (text, lines) = (
                expanded.unwrap_or(written),
                1..=written.lines().count() as u32,
            );
            let doubts = unbraced_doubts(text.as_bytes(), written.as_bytes(), lines, Language::Cxx);
            assert_eq!(!doubts.unwrap().is_empty(), expected, "{written}");
        }
    }
}
