//! Some outputs hold a timestamp or a random number, and so differ between two runs of the same
//! compile, unless `-frandom-seed` or `/Brepro` is given.

use crate::elf::Elf;

const STAMP_LENGTH: usize = 4;
/// After the magic number and the version.
const STAMP_IN_NOTES: usize = 8;

/// Whether two files are the same but for a stamp from the clock or the random part of LTO's names.
pub fn differ_only_in_nondeterminism(one: &[u8], other: &[u8]) -> bool {
    if one.starts_with(b"oncg") || one.starts_with(b"gcno") {
        return differ_only_at(one, other, STAMP_IN_NOTES);
    }
    match one {
        // COFF for x86, x86-64 or ARM64, and its form for many sections.
        [0x4c, 0x01, ..] | [0x64, 0x86 | 0xaa, ..] => return differ_only_at(one, other, 4),
        [0, 0, 0xff, 0xff, ..] => return differ_only_at(one, other, 8),
        _ => {}
    }
    differ_in_stamp_of_counts(one, other) || differ_in_lto_names(one, other)
}

fn differ_only_at(one: &[u8], other: &[u8], stamp: usize) -> bool {
    let after = stamp + STAMP_LENGTH;
    one.len() == other.len()
        && after <= one.len()
        && one[..stamp] == other[..stamp]
        && one[after..] == other[after..]
}

/// The record of an instrumented object starts with a version such as `B22*`, a null pointer and
/// the stamp.
fn differ_in_stamp_of_counts(one: &[u8], other: &[u8]) -> bool {
    let Some(first) = one.iter().zip(other).position(|(a, b)| a != b) else {
        return false;
    };
    let stamp = first - first % STAMP_LENGTH;
    let follows_version = |zeroes: usize| {
        let head = one[..stamp].strip_suffix(&[0; 12][..zeroes]);
        matches!(
            head,
            Some([
                ..,
                b'*' | b'R' | b'e' | b'p',
                b'0'..=b'9',
                b'0'..=b'9',
                b'A'..=b'Z'
            ])
        )
    };
    (follows_version(12) || follows_version(4)) && differ_only_at(one, other, stamp)
}

fn differ_in_lto_names(one: &[u8], other: &[u8]) -> bool {
    let (Ok(one), Ok(other)) = (Elf::parse(one), Elf::parse(other)) else {
        return false;
    };
    let is_lto = |name: &[u8]| name.starts_with(b".gnu.lto_");
    let steady = |name: &[u8]| {
        let digits = name.iter().rev().take_while(|it| it.is_ascii_hexdigit());
        name[..name.len() - if is_lto(name) { digits.count() } else { 0 }].to_vec()
    };
    let mut pairs = one.sections.iter().zip(&other.sections);
    one.sections.len() == other.sections.len()
        && one.sections.iter().any(|section| is_lto(section.name))
        && pairs.all(|(one, other)| {
            steady(one.name) == steady(other.name)
                && (one.name == b".shstrtab" || (one.size, one.data) == (other.size, other.data))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_stamp_may_differ() {
        assert!(differ_only_in_nondeterminism(
            b"oncg*22B1111rest",
            b"oncg*22B2222rest"
        ));
        assert!(!differ_only_in_nondeterminism(
            b"oncg*22B1111rest",
            b"oncg*22B2222best"
        ));
        let record = |version: &[u8], rest: &[u8]| [version, &[0; 12], rest].concat();
        let plain = record(b"*22B", b"1111rest");
        assert!(differ_only_in_nondeterminism(
            &plain,
            &record(b"*22B", b"1222rest")
        ));
        assert!(!differ_only_in_nondeterminism(
            &plain,
            &record(b"*22B", b"1111best")
        ));
        assert!(!differ_only_in_nondeterminism(
            &record(b"data", b"1111"),
            &record(b"data", b"2222")
        ));
    }
}
