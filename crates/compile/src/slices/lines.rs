//! Moves an old object's debug lines to where its code now stands.

use md5::{Digest, Md5};
use recut_cmdline::{Call, Probe};
use recut_inputs::Entered;
use recut_object::{FileMove, Paths};
use recut_slicer::{Line, LineMap};

use super::sources::Text;
use crate::unit::TranslationUnit;

pub(super) fn move_lines(
    unit: &TranslationUnit,
    text: &Text,
    object: &[u8],
    changed: &[&Entered],
    maps: Vec<LineMap>,
) -> Result<Vec<u8>, String> {
    let mut moves = Vec::new();
    for (file, LineMap { path, lines }) in changed.iter().zip(maps) {
        let Some(contents) = text.sources.view.read(&file.file) else {
            return Err(format!("{} is being changed", file.spelled));
        };
        let lines = lines.into_iter().map(|line| match line {
            Line::Kept(line) => recut_object::Line::Kept(line),
            Line::Gone { near } => recut_object::Line::Gone { near },
        });
        moves.push(FileMove {
            path,
            lines: lines.collect(),
            md5: Md5::digest(contents).into(),
        });
    }
    move_debug_lines(unit.call, unit.probe(), object, &moves)
}

pub fn move_debug_lines(
    call: &Call,
    probe: &Probe,
    object: &[u8],
    moves: &[FileMove],
) -> Result<Vec<u8>, String> {
    let maps = &probe.slice_traits.debug_prefix_maps;
    let paths = Paths {
        cwd: &call.logical_folder,
        prefix_maps: &maps
            .iter()
            .map(|map| (map.from.to_vec(), map.to.to_vec()))
            .collect::<Vec<_>>(),
    };
    recut_object::move_lines(object, &paths, moves)
        .map_err(|error| format!("its debug info cannot be moved: {error}"))
}
