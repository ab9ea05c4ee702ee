//! Classifies the directives that remain in preprocessor output.

use crate::segment::{Effect, Kind, Row, Stack};
use crate::text::scan::{quoted_end, words};

/// Parts of the names of warnings that look at comments, macros or unused code. If a pragma turns
/// one on, only a compile of the whole unit shows whether it is given.
const WHOLE_UNIT_WARNINGS: &[&[u8]] = &[
    b"Wall",
    b"Wextra",
    b"Wpedantic",
    b"Weverything",
    b"Wmost",
    b"Wundef",
    b"Wcomment",
    b"Wcomments",
    b"Wtrigraphs",
    b"Wunused",
    b"Wunneeded",
    b"Wundefined",
    b"Wnoexcept",
    b"Wctor",
    b"Wdocumentation",
    b"Wshadow",
    b"Wexpansion",
    b"Wendif",
    b"Wbidi",
    b"Wvariadic",
    b"Wbuiltin",
    b"Wdate",
    b"Wsystem",
    b"Wnormalized",
    b"Wtraditional",
    b"macro",
];

/// `None` for a pragma that only concerns the statement after it.
pub fn kind(text: &[u8], inside_declaration: bool) -> Option<Kind> {
    let words: Vec<&[u8]> = words(text).take(8).collect();
    let effect = match words[..] {
        [b"define" | b"undef", ..] => return Some(Kind::Macro),
        [
            b"pragma",
            b"GCC" | b"clang",
            b"diagnostic",
            verb,
            ref warning @ ..,
        ] => match verb {
            b"push" => Effect::Push(Stack::Diagnostic),
            b"pop" => Effect::Pop(Stack::Diagnostic),
            b"ignored" => Effect::Set(Stack::Diagnostic),
            _ if warning
                .iter()
                .any(|part| WHOLE_UNIT_WARNINGS.contains(part)) =>
            {
                Effect::Unsliceable
            }
            _ => Effect::Set(Stack::Diagnostic),
        },
        [b"pragma", b"GCC", b"visibility", b"push", ..] => Effect::Push(Stack::Visibility),
        [b"pragma", b"GCC", b"visibility", b"pop"] => Effect::Pop(Stack::Visibility),
        [b"pragma", b"omp", b"declare", b"simd" | b"reduction", ..] => Effect::Lasting,
        [b"pragma", b"omp", b"declare" | b"begin" | b"requires", ..]
        | [
            b"pragma",
            b"clang",
            b"attribute" | b"module" | b"max_tokens_here" | b"max_tokens_total",
            ..,
        ]
        | [b"pragma", b"implementation" | b"interface", ..]
        | [
            b"pragma",
            b"GCC",
            b"implementation" | b"interface" | b"pch_preprocess",
            ..,
        ] => Effect::Unsliceable,
        [b"pragma", b"omp" | b"unroll" | b"nounroll" | b"ivdep", ..]
        | [
            b"pragma",
            b"GCC" | b"clang",
            b"unroll" | b"ivdep" | b"novector" | b"loop",
            ..,
        ] if inside_declaration => {
            return None;
        }
        _ => Effect::Lasting,
    };
    Some(Kind::Pragma(effect))
}

/// The words of a pragma that the compiler may take for macros.
pub fn operands(directive: &[u8]) -> impl Iterator<Item = &[u8]> {
    let start: Vec<_> = words(directive).take(3).collect();
    let pragma = match start[..] {
        [b"pragma", _, b"diagnostic" | b"visibility"] => &[],
        [b"pragma", ..] => directive,
        _ => &[],
    };
    outside_strings(pragma).flat_map(words).skip(2)
}

fn outside_strings(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let quote = text.iter().position(|&byte| byte == b'"' || byte == b'\'');
        let (end, next) = match quote {
            _ if text.is_empty() => return None,
            Some(at) if text[at] == b'"' => (at, quoted_end(text, at)),
            // An apostrophe may start a character or part digits, so all the rest counts.
            _ => (text.len(), text.len()),
        };
        let outside = &text[..end];
        text = &text[next..];
        Some(outside)
    })
}

/// Whether a pragma may be about the declaration after it, as `omp declare simd` is.
pub fn may_apply_to_next(pragma: &[u8]) -> bool {
    !matches!(
        words(pragma).nth(1),
        Some(b"GCC" | b"clang" | b"STDC" | b"pack" | b"message" | b"weak" | b"warning")
    )
}

/// Whether the way a macro is laid out can cause a warning, as misleading indentation does.
pub fn has_layout(definition: &[u8], row: Row) -> bool {
    row.last_line > row.line
        && words(definition).any(|word| matches!(word, b"if" | b"else" | b"for" | b"while"))
}
