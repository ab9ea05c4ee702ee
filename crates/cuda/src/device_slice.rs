//! The part of a unit from which `cicc` makes device code.
//!
//! Its front end writes that part as C, with templates instantiated and constants folded, and no
//! host code. That text leaves out some attributes and hints. So the digest also takes in the lines
//! that it came from, and whole files that hold such an attribute.

use std::collections::BTreeMap;

use blake3::{Hash, Hasher};
use bstr::ByteSlice;
use recut_syntax::scan::words;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::attributes::{self, Influence};

/// The front end numbers these by their line in the whole text.
const LOCAL_VARIABLE: &str = "__cuda_local_var_";

/// The lowered text spells every NaN so, whatever its sign and payload.
const ANY_NAN: &str = "__builtin_nan";

type Place<'a> = (&'a [u8], u32);

/// Each line that is no line marker, with its file and line number.
pub(crate) fn placed_lines(text: &[u8]) -> impl Iterator<Item = (Place<'_>, &[u8])> {
    let mut next: Place = (b"", 1);
    text.lines().filter_map(move |line| {
        let marker = line.strip_prefix(b"# ").and_then(|rest| {
            let (number, rest) = rest.split_once_str(" ").unwrap_or((rest, b""));
            let file = rest.rsplit_once_str("\"").map_or(next.0, |(name, _)| name);
            Some((file, number.to_str().ok()?.parse().ok()?))
        });
        let place = next;
        next = marker.unwrap_or((place.0, place.1.saturating_add(1)));
        (marker.is_none() && !line.trim_ascii().is_empty()).then_some((place, line))
    })
}

fn add(hasher: &mut Hasher, text: &[u8]) {
    hasher.update(&text.len().to_le_bytes()).update(text);
}

/// Equal for texts that give the same PTX under the same flags, if that
/// [`is_independent_of_lines`]. `None` where that cannot be told.
pub fn device_slice(preprocessed: &[u8], lowered: &[u8]) -> Option<Hash> {
    if lowered.contains_str(ANY_NAN) || names_wide_integer(preprocessed) {
        return None;
    }
    let lines: Vec<_> = placed_lines(preprocessed).collect();
    let mut files = BTreeMap::<&[u8], Vec<u8>>::new();
    let mut positions = FxHashMap::<Place, Vec<usize>>::default();
    for (at, &(place, line)) in lines.iter().enumerate() {
        positions.entry(place).or_default().push(at);
        match line.trim_ascii_start().strip_prefix(b"#pragma") {
            Some(pragma) if attributes::of_pragma(pragma) != Influence::Nothing => return None,
            Some(_) => {}
            None => files
                .entry(place.0)
                .or_default()
                .extend(line.iter().chain(b"\n")),
        }
    }
    let mut hasher = Hasher::new();
    for code in files.values() {
        match attributes::of_code(code) {
            Influence::Nothing => {}
            Influence::File => add(&mut hasher, code),
            Influence::Anything => return None,
        }
    }

    let (mut quoted, mut locals) = (FxHashSet::default(), FxHashMap::default());
    for (place, line) in marked_lines(lowered) {
        add(&mut hasher, &renumbered(line, &mut locals));
        for &start in place
            .and_then(|it| positions.get(&it))
            .into_iter()
            .flatten()
        {
            // To the end of the statement or head.
            for (at, (_, line)) in lines.iter().enumerate().skip(start) {
                if !quoted.insert(at) {
                    break;
                }
                add(&mut hasher, line.trim_ascii());
                if matches!(line.trim_ascii().last(), Some(b';' | b'{' | b'}')) {
                    break;
                }
            }
        }
    }
    Some(hasher.finalize())
}

/// Whether code outside the system's headers names a 128-bit integer, which the lowered text calls
/// `long long`.
fn names_wide_integer(preprocessed: &[u8]) -> bool {
    let mut is_system = false;
    preprocessed.lines().any(|line| {
        if let Some((_, flags)) = line
            .strip_prefix(b"# ")
            .and_then(|it| it.rsplit_once_str("\""))
        {
            is_system = flags.contains(&b'3');
        }
        !is_system && line.contains_str("int128") && words(line).any(attributes::is_wide_integer)
    })
}

/// Only a line right after a marker is from there.
pub(crate) fn marked_lines(lowered: &[u8]) -> impl Iterator<Item = (Option<Place<'_>>, &[u8])> {
    placed_lines(lowered).map(move |(place, line)| {
        let start = line.as_ptr().addr() - lowered.as_ptr().addr();
        let previous = lowered[..start].lines().next_back().unwrap_or_default();
        (previous.starts_with(b"# ").then_some(place), line)
    })
}

/// Numbers local variables in the order of their appearance.
fn renumbered<'a>(line: &'a [u8], locals: &mut FxHashMap<&'a [u8], usize>) -> Vec<u8> {
    let mut pieces = line.split_str(LOCAL_VARIABLE);
    let mut text = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (number, rest) =
            piece.split_at(piece.iter().take_while(|it| it.is_ascii_digit()).count());
        let count = locals.len();
        let rank = *locals.entry(number).or_insert(count);
        text.extend(
            format!("{LOCAL_VARIABLE}{rank}")
                .as_bytes()
                .iter()
                .chain(rest),
        );
    }
    text
}

/// Whether `ptx` holds nothing that [`device_slice`] disregards.
pub fn is_independent_of_lines(preprocessed: &[u8], ptx: &[u8]) -> bool {
    let has_position = |line: &[u8]| {
        let line = line.trim_ascii_start();
        line.starts_with(b".file") || line.starts_with(b".loc") && !line.starts_with(b".local")
    };
    ptx.contains_str("\n.target ")
        && ![preprocessed, ptx]
            .iter()
            .any(|text| text.contains_str(LOCAL_VARIABLE))
        && !ptx.lines().any(has_position)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slice(before: &str, kernel: &str, after: &str) -> Option<Hash> {
        let line = before.lines().count() + 1;
        let lowered =
            format!("# {line} \"k.cu\"\nvoid k(int *p) {{ int {LOCAL_VARIABLE}{line}_3_x; }}\n");
        let text = format!("# 1 \"k.cu\"\n{before}{kernel}\n{after}\n");
        device_slice(text.as_bytes(), lowered.as_bytes())
    }

    #[test]
    fn host_code_and_line_numbers_do_not_count() {
        let kernel = "void k(int *p) {}";
        assert_eq!(
            slice("", kernel, "int a;").unwrap(),
            slice("int b;\n", kernel, "int c;").unwrap()
        );
    }

    #[test]
    fn what_the_lowered_text_drops_still_counts() {
        assert_ne!(
            slice("", "void k(\nint *p) {}", ""),
            slice("", "void k(\nint &p) {}", "")
        );
        let limited = |limit| {
            slice(
                &format!("__attribute__((maxnreg({limit}))) void k();\n"),
                "",
                "",
            )
        };
        assert_ne!(limited("32").unwrap(), limited("64").unwrap());
        assert_eq!(limited("N"), None);
        assert_eq!(slice("#pragma nv_abi\n", "", ""), None);
    }

    #[test]
    fn values_and_types_that_it_blurs_allow_no_slice() {
        assert_eq!(device_slice(b"", b"p[0] = __builtin_nanf(\"\");\n"), None);
        assert_eq!(slice("using A = __uint128_t;\n", "", ""), None);
        let in_system_header = |alias| slice("", "", &format!("# 1 \"s.h\" 1 3\nusing {alias};"));
        assert_ne!(
            in_system_header("A = __int128").unwrap(),
            in_system_header("A = long long").unwrap()
        );
    }
}
