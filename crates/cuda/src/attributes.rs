//! Some attributes and pragmas change the generated device code, but do not appear in the C text to
//! which `cicc` lowers it. This finds them.

use bstr::ByteSlice;
use recut_syntax::scan::{
    is_raw_prefix, is_word_byte, number_end, quoted_end, raw_string_end, word_end, words,
};

/// Each shows in the lowered text, if only in a mangled name, or has no bearing on device code.
#[rustfmt::skip]
const HARMLESS_ATTRIBUTES: &[&str] = &[
    "device", "host", "global", "shared", "constant", "managed", "device_builtin", "cudart_builtin",
    "aligned", "packed", "mode", "vector_size", "may_alias", "no_unique_address", "abi_tag",
    "always_inline", "noinline", "noreturn", "nothrow", "pure", "const", "malloc", "weak", "cold",
    "alloc_size", "visibility", "externally_visible", "format", "access", "deprecated",
    "nodiscard", "warn_unused_result", "unused", "maybe_unused", "fallthrough",
];
/// The lowered text shows only this many arguments.
const LAUNCH_BOUNDS: (&str, usize) = ("launch_bounds", 2);
#[rustfmt::skip]
const HARMLESS_PRAGMAS: &[&str] = &[
    "unroll", "pack", "once", "message", "push_macro", "pop_macro", "region", "endregion", "omp ",
    "GCC diagnostic", "GCC visibility", "GCC system_header", "GCC warning", "clang diagnostic",
    "nv_diag", "diag_", "nv_exec_check_disable", "hd_warning_disable",
];

/// Which source text could change the device code through an attribute or pragma that the lowered
/// text does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Influence {
    Nothing,
    /// An attribute whose meaning is fixed while the file is.
    File,
    /// One with a name among its arguments, or a pragma.
    Anything,
}

pub fn of_pragma(text: &[u8]) -> Influence {
    let text = text.trim_ascii_start();
    match HARMLESS_PRAGMAS.iter().any(|it| text.starts_with_str(it)) {
        true => Influence::Nothing,
        false => Influence::Anything,
    }
}

pub fn is_wide_integer(word: &[u8]) -> bool {
    matches!(
        word,
        b"__int128" | b"__int128__" | b"__int128_t" | b"__uint128_t"
    )
}

/// `code` is preprocessed text without directives.
pub fn of_code(code: &[u8]) -> Influence {
    let (mut influence, mut at) = (Influence::Nothing, 0);
    while at < code.len() {
        let end = token_end(code, at);
        let rest = || code[end..].trim_ascii_start();
        let list = match &code[at..end] {
            b"__attribute__" | b"__attribute" => {
                let inner = rest().strip_prefix(b"(").map(<[u8]>::trim_ascii_start);
                Some(inner.unwrap_or_default())
            }
            b"[" if rest().starts_with(b"[") => Some(rest()),
            b"__declspec" | b"_Pragma" | b"__pragma" => return Influence::Anything,
            word if is_wide_integer(word) => {
                influence = influence.max(Influence::File);
                None
            }
            _ => None,
        };
        if let Some(list) = list {
            let worst = |all: Vec<&[u8]>| {
                all.into_iter()
                    .map(of_attribute)
                    .fold(influence, Influence::max)
            };
            influence = items(list).map_or(Influence::Anything, worst);
        }
        at = end;
    }
    influence
}

fn token_end(code: &[u8], at: usize) -> usize {
    match code[at] {
        b'"' | b'\'' => quoted_end(code, at),
        b'0'..=b'9' => number_end(code, at),
        byte if is_word_byte(byte) => {
            let end = word_end(code, at);
            let is_raw = code.get(end) == Some(&b'"') && is_raw_prefix(&code[at..end]);
            is_raw
                .then(|| raw_string_end(code, end))
                .flatten()
                .unwrap_or(end)
        }
        _ => at + 1,
    }
}

/// What commas separate inside the bracket with which `text` starts.
fn items(text: &[u8]) -> Option<Vec<&[u8]>> {
    text.first().filter(|first| b"([".contains(first))?;
    let (mut found, mut start, mut depth, mut at) = (Vec::new(), 1, 0, 0);
    loop {
        let byte = *text.get(at)?;
        depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
        if depth == 0 || depth == 1 && byte == b',' {
            found.push(text[start..at].trim_ascii());
            start = at + 1;
        }
        if depth == 0 {
            return Some(found);
        }
        at = token_end(text, at);
    }
}

fn of_attribute(attribute: &[u8]) -> Influence {
    let (path, arguments) =
        attribute.split_at(attribute.find_byte(b'(').unwrap_or(attribute.len()));
    let name = path.rsplit_str("::").next().unwrap_or_default();
    let name = name.trim_with(|it| it == '_' || it.is_ascii_whitespace());
    let is_shown = name == LAUNCH_BOUNDS.0.as_bytes()
        && items(arguments).is_some_and(|all| all.len() <= LAUNCH_BOUNDS.1);
    if name == b"mode" && arguments.contains_str("TI") {
        // Another way to name a 128-bit integer.
        Influence::Anything
    } else if name.is_empty()
        || is_shown
        || HARMLESS_ATTRIBUTES.iter().any(|it| it.as_bytes() == name)
    {
        Influence::Nothing
    } else if words(arguments).next().is_none() {
        Influence::File
    } else {
        Influence::Anything
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attribute_reaches_as_far_as_its_arguments() {
        for (code, influence) in [
            (
                "__attribute__ ((__device__, aligned(N))) [[gnu::unused]] int a;",
                Influence::Nothing,
            ),
            (
                r#"f("[[:alpha:]]", R"x(" __declspec )x", 1'0, '"');"#,
                Influence::Nothing,
            ),
            (
                "__attribute__((launch_bounds(f(A, B), 2)))",
                Influence::Nothing,
            ),
            ("__attribute__((launch_bounds(1, 2, 4)))", Influence::File),
            ("__attribute__((global,\n maxnreg(32)))", Influence::File),
            ("if (a) [ [likely]] b();", Influence::File),
            (
                "__attribute__((maxnreg(N))) [[likely]]",
                Influence::Anything,
            ),
            ("__attribute__((__mode__(__TI__)))", Influence::Anything),
            ("__attribute__((global", Influence::Anything),
        ] {
            assert_eq!(of_code(code.as_bytes()), influence, "{code}");
        }
    }
}
