//! Finds the names in a mangled C++ symbol, such as `Box` and `size` in `_ZN3Box4sizeEv`.

use recut_budget::spend;

/// Whatever in a mangled symbol reads as a length and a name.
pub fn mangled_names(symbol: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mangled = symbol.strip_prefix(b"_Z").unwrap_or_default();
    (0..mangled.len())
        .filter_map(|at| source_name(&mangled[at..]))
        .map(|(name, _)| name)
        .inspect(|name| spend(name.len()))
}

/// The name that `mangled` starts with, and the rest.
pub fn source_name(mangled: &[u8]) -> Option<(&[u8], &[u8])> {
    const MOST_DIGITS: usize = 10;
    let digits = mangled
        .iter()
        .take(MOST_DIGITS)
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    let length = str::from_utf8(&mangled[..digits]).ok()?.parse().ok()?;
    mangled[digits..].split_at_checked(length)
}

/// The names that a mangled symbol starts with, up to its template arguments or parameters.
pub fn leading_names(mangled: &[u8]) -> Vec<&[u8]> {
    let nested = mangled.starts_with(b"N");
    let mut rest = mangled;
    let mut names: Vec<&[u8]> = Vec::new();
    loop {
        match rest {
            [b'S', b't', tail @ ..] if names.is_empty() => {
                names.push(b"std");
                rest = tail;
            }
            [b'N' | b'K' | b'V' | b'R' | b'O' | b'L', tail @ ..] => rest = tail,
            _ => {
                let Some((name, tail)) = source_name(rest) else {
                    return names;
                };
                names.push(name);
                rest = tail;
                if !nested {
                    return names;
                }
            }
        }
    }
}
