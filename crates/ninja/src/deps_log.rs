//! `.ninja_deps`, version 4: the inputs that commands have named in depfiles.
//!
//! Each record starts with a `u32` length. If its top bit is clear, a zero-padded path and a
//! checksum follow, and paths are numbered in order. If it is set: the number of an output, an
//! eight-byte mtime, and the numbers of the inputs.

use rustc_hash::FxHashMap;

const HEADER: &[u8] = b"# ninjadeps\n\x04\0\0\0";
const IS_DEPS: u32 = 1 << 31;

/// The inputs of each output that is `wanted`, as far as the file is whole.
pub fn discovered_inputs(
    log: &[u8],
    wanted: impl Fn(&[u8]) -> bool,
) -> FxHashMap<&[u8], Vec<&[u8]>> {
    let mut rest = log.strip_prefix(HEADER).unwrap_or_default();
    let mut paths: Vec<&[u8]> = Vec::new();
    let mut inputs = FxHashMap::default();
    while let Some((head, tail)) = rest.split_first_chunk()
        && let head = u32::from_le_bytes(*head)
        && let Some((record, tail)) = tail.split_at_checked((head & !IS_DEPS) as usize)
    {
        rest = tail;
        let path = |number: &[u8; 4]| paths.get(u32::from_le_bytes(*number) as usize).copied();
        if head & IS_DEPS == 0 {
            let padded = &record[..record.len().saturating_sub(4)];
            paths.extend(padded.split(|&byte| byte == 0).next());
        } else if let [output, _, _, numbers @ ..] = record.as_chunks().0
            && let Some(output) = path(output).filter(|output| wanted(output))
        {
            inputs.insert(output, numbers.iter().filter_map(path).collect());
        }
    }
    inputs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_cut_at_any_byte_gives_its_whole_records() {
        let records: [&[u8]; 4] = [
            HEADER,
            b"\x08\0\0\0a.h\0\xff\xff\xff\xff",
            b"\x08\0\0\0a.td\xfe\xff\xff\xff",
            b"\x10\0\0\x80\0\0\0\0mtime...\x01\0\0\0",
        ];
        let log = records.concat();
        assert_eq!(discovered_inputs(&log, |_| true)[&b"a.h"[..]], [b"a.td"]);
        assert!(discovered_inputs(&log, |_| false).is_empty());
        assert!((0..log.len()).all(|end| discovered_inputs(&log[..end], |_| true).is_empty()));
    }
}
