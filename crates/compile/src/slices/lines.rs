//! Moves the lines in an old object to where its code now stands.

use std::borrow::Cow;

use md5::{Digest, Md5};
use recut_cmdline::{Call, Probe};
use recut_files::View;
use recut_inputs::Entered;
use recut_object::{Compression, Error, FileMove, Paths, SplitObject};
use recut_slicer::{Line, LineMap};

use crate::outputs::CompileOutputs;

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

/// Moves the lines in the debug info, and those that a sanitizer reports.
pub fn move_lines(
    call: &Call,
    probe: &Probe,
    outputs: &CompileOutputs,
    moves: &[FileMove],
) -> Result<SplitObject, String> {
    let moved = with_debug_paths(call, probe, |paths| {
        let plain = Decompressed::new(outputs)?;
        let (object, dwo) = plain.split_object();
        let with_reports = (probe.slice_traits.sanitizes)
            .then(|| recut_object::move_sanitizer_positions((object, dwo), paths, moves, false))
            .transpose()?;
        let object = with_reports.as_deref().unwrap_or(object);
        plain.compress(recut_object::move_split_lines((object, dwo), paths, moves)?)
    });
    moved.map_err(|error| format!("its source positions cannot be moved: {error}"))
}

/// An object and its `.dwo` file, with plain debug sections.
pub struct Decompressed<'a> {
    object: (Cow<'a, [u8]>, Compression),
    dwo: Option<(Cow<'a, [u8]>, Compression)>,
}

impl<'a> Decompressed<'a> {
    pub fn new(outputs: &'a CompileOutputs) -> Result<Self, Error> {
        Ok(Self {
            object: Compression::undo(&outputs.object)?,
            dwo: outputs.dwo().map(Compression::undo).transpose()?,
        })
    }

    pub fn split_object(&self) -> (&[u8], Option<&[u8]>) {
        (&self.object.0, self.dwo.as_ref().map(|it| &*it.0))
    }

    /// Compresses what was made of these, as they were.
    pub fn compress(&self, edited: SplitObject) -> Result<SplitObject, Error> {
        let dwo = self.dwo.as_ref().zip(edited.dwo);
        Ok(SplitObject {
            object: self.object.1.redo(edited.object)?,
            dwo: dwo.map(|(old, new)| old.1.redo(new)).transpose()?,
        })
    }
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
