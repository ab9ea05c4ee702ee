//! A guess, made without the front end, at whether an edit has left the device code alone.
//!
//! A device slice covers the lines that its code came from. Once one of them is gone, no run of the
//! front end will find that slice again. A wrong guess costs time and nothing else.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::device_slice::{marked_lines, placed_lines};

fn digest(line: &[u8]) -> u64 {
    FxBuildHasher.hash_one(line.trim_ascii())
}

/// Digests of the lines of `preprocessed` that the device code in `lowered` came from.
pub fn device_lines(preprocessed: &[u8], lowered: &[u8]) -> Vec<u64> {
    let places: FxHashSet<_> = marked_lines(lowered).filter_map(|it| it.0).collect();
    let lines = placed_lines(preprocessed).filter(|(place, _)| places.contains(place));
    lines.map(|(_, line)| digest(line)).collect()
}

/// Whether `preprocessed` still has all the [`device_lines`] of one of the `earlier` texts.
pub fn keeps_device_lines(preprocessed: &[u8], earlier: &[Vec<u64>]) -> bool {
    let present: FxHashSet<_> = placed_lines(preprocessed).map(|it| digest(it.1)).collect();
    (earlier.iter()).any(|lines| lines.iter().all(|line| present.contains(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_of_a_device_line_ends_the_hope() {
        let text = |host: &str, device: &str| format!("# 1 \"k.cu\"\n{host}\n{device}\n");
        let lines = |device| device_lines(text("int a;", device).as_bytes(), b"# 2 \"k.cu\"\nk;\n");
        let earlier = [lines("void k() { f(1); }"), lines("void k() { f(2); }")];
        let keeps = |host, device| keeps_device_lines(text(host, device).as_bytes(), &earlier);
        assert!(keeps("int b;\nint c;", "  void k() { f(1); }"));
        assert!(keeps("int b;", "void k() { f(2); }"));
        assert!(!keeps("int a;", "void k() { f(3); }"));
    }
}
