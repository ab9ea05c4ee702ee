//! The escape codes in a compiler's coloured messages.

use bstr::{BString, ByteSlice};
use recut_cmdline::Family;

/// The messages as they are without colours. `None` if they have any other escape code, which may
/// be the program's own text.
pub fn remove(messages: &[u8], family: Family) -> Option<BString> {
    let end = match family {
        Family::Gcc => "m\x1b[K",
        Family::Clang => "m",
    };
    let (mut plain, mut rest) = (BString::default(), messages);
    while let Some((before, code)) = rest.split_once_str("\x1b") {
        plain.extend_from_slice(before);
        let numbers = code.strip_prefix(b"[")?;
        let after = numbers.trim_start_with(|it| it.is_ascii_digit() || it == ';');
        rest = after.strip_prefix(end.as_bytes())?;
    }
    plain.extend_from_slice(rest);
    Some(plain)
}
