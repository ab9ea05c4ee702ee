//! What each fuzz target does with one input. A check panics on a fault.

pub mod command_line;
pub mod depfile;
pub mod object;
pub mod response_file;
pub mod slicer;
pub mod small_parsers;
pub mod stored;
pub mod wire;

/// Stands between the parts of an input.
const SEPARATOR: u8 = 0x1e;

/// The input's first `N` parts. The last has all the rest, and missing ones are empty.
fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |&byte| byte == SEPARATOR);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// One word a line.
fn words(lines: &[u8]) -> Vec<bstr::BString> {
    bstr::ByteSlice::lines(lines).map(Into::into).collect()
}
