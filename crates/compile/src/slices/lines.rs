//! Moves an old object's debug lines to where its code now stands.

use md5::{Digest, Md5};
use recut_cmdline::{Call, Probe};
use recut_files::View;
use recut_inputs::Entered;
use recut_object::{FileMove, Paths};
use recut_slicer::{Line, LineMap};

pub fn file_moves(
    view: &View,
    changed: &[&Entered],
    maps: &[LineMap],
) -> Result<Vec<FileMove>, String> {
    let mut moves = Vec::new();
    for (file, LineMap { path, lines }) in changed.iter().zip(maps) {
        let Some(contents) = view.read(&file.file) else {
            return Err(format!("{} is being changed", file.spelled));
        };
        let lines = lines.iter().map(|&line| match line {
            Line::Kept(line) => recut_object::Line::Kept(line),
            Line::Gone { near } => recut_object::Line::Gone { near },
        });
        moves.push(FileMove {
            path: path.clone(),
            lines: lines.collect(),
            md5: Md5::digest(contents).into(),
        });
    }
    Ok(moves)
}

pub fn move_debug_lines(
    call: &Call,
    probe: &Probe,
    object: &[u8],
    moves: &[FileMove],
) -> Result<Vec<u8>, String> {
    with_debug_paths(call, probe, |paths| {
        recut_object::move_lines(object, paths, moves)
    })
    .map_err(|error| format!("its debug info cannot be moved: {error}"))
}

/// Gives `work` the rules by which the compiler recorded paths.
pub fn with_debug_paths<T>(call: &Call, probe: &Probe, work: impl FnOnce(&Paths) -> T) -> T {
    let maps = &probe.slice_traits.debug_prefix_maps;
    work(&Paths {
        cwd: &call.logical_folder,
        prefix_maps: &maps
            .iter()
            .map(|map| (map.from.to_vec(), map.to.to_vec()))
            .collect::<Vec<_>>(),
    })
}
