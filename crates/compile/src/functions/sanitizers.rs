//! Keeps the positions in a sanitizer's reports right in a patched object.

use bstr::ByteSlice;
use recut_inputs::directives::is_word_byte;
use recut_inputs::preprocessed::{Marker, unescape};
use recut_object::FileMove;
use recut_object::patch::{Position, Resolution};
use recut_slicer::Sources;
use recut_splice::Refusal;
use recut_syntax::Source;
use rustc_hash::FxHashMap;

use super::refusal;
use crate::prepared::refuse;
use crate::slices::{self, Text};
use crate::unit::TranslationUnit;

pub fn with_moved_positions(
    unit: &TranslationUnit,
    base: (&[u8], Option<&[u8]>),
    moves: &[FileMove],
) -> Result<Vec<u8>, Refusal> {
    let moved = slices::with_debug_paths(unit.call, unit.probe(), |paths| {
        recut_object::move_sanitizer_positions(base, paths, moves, true)
    });
    moved.map_err(refusal)
}

/// A patch is compiled from preprocessed text. UBSan's columns are the plain compile's only where
/// a line is printed as it is written, up to the end of the word in that column.
pub fn check_columns(resolution: &Resolution, text: &Text) -> Result<(), Refusal> {
    let positions = resolution.new_positions();
    let mut printed: FxHashMap<(&[u8], u32), Vec<&[u8]>> = positions
        .iter()
        .map(|it| ((it.file, it.line), Vec::new()))
        .collect();
    let (mut file, mut number) = (None, 0);
    for line in text.preprocessed.lines().filter(|_| !positions.is_empty()) {
        if let Some(marker) = line.strip_prefix(b"# ").and_then(Marker::parse) {
            let name = unescape(marker.name);
            file = positions.iter().map(|it| it.file).find(|it| *it == name);
            number = marker.line;
            continue;
        }
        if let Some(pieces) = file.and_then(|file| printed.get_mut(&(file, number))) {
            pieces.push(line);
        }
        number = number.saturating_add(1);
    }
    let mut sources = FxHashMap::default();
    for Position { file, line, column } in positions {
        let read = || text.sources.read(file).map(|it| Source::new(&it));
        let written = sources.entry(file).or_insert_with(read).as_ref();
        let pieces = &printed[&(file, line)];
        let is_same = |written: &[u8]| {
            let word = written
                .iter()
                .skip(column as usize)
                .take_while(|it| is_word_byte(**it));
            let start = &written[..written.len().min(column as usize + word.count() + 1)];
            matches!(pieces[..], [whole] if whole.starts_with(start) && start.len() >= column as usize)
        };
        if !written.is_some_and(|it| is_same(it.line(line))) {
            let file = file.as_bstr();
            return refuse(format!(
                "UBSan might report another column for {file}:{line}"
            ));
        }
    }
    Ok(())
}
