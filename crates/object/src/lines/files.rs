//! Works out which files of the debug info are the ones that changed.

use super::{FileMove, Line, Paths};
use crate::dwarf::{self, SourceFile, Unit};
use crate::error::text;
use crate::{Error, path};

pub struct Moves<'a> {
    compilation_folder: &'a [u8],
    changed: Vec<Changed<'a>>,
    /// By the file's index in the line table: its index in `changed`.
    listed: Vec<Option<usize>>,
}

pub struct Changed<'a> {
    pub file: &'a FileMove,
    shifts: bool,
    /// Its map has all of its lines.
    is_complete: bool,
    /// What the debug info may call it, in the form of [`SourceFile::path`].
    recorded_as: Vec<Vec<u8>>,
    is_mapped: bool,
    /// Another prefix map would record a different file under the same path.
    may_collide: bool,
}

/// Whether a position describes code, which cannot have come from a changed line.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Code,
    Declaration,
}

impl<'a> Moves<'a> {
    pub fn resolve(
        moves: &'a [FileMove],
        paths: &Paths,
        unit: &Unit<'a>,
        files: &[SourceFile],
        is_complete: bool,
    ) -> Result<Self, Error> {
        let compilation_folder = dwarf::compilation_folder(unit);
        let changed = moves.iter().map(|file| Changed {
            is_complete,
            ..Changed::new(file, paths, compilation_folder)
        });
        let mut moves = Self {
            compilation_folder,
            changed: changed.collect(),
            listed: Vec::new(),
        };
        moves.listed = files
            .iter()
            .map(|file| moves.find(&file.path))
            .collect::<Result<_, _>>()?;
        let main_file = recorded(compilation_folder, unit.name.as_deref().unwrap_or_default());
        moves.refuse_lookalikes(files, &main_file)?;
        Ok(moves)
    }

    /// For the positions in an object's data, which have the names that the preprocessor used.
    pub fn unmapped(moves: &'a [FileMove], cwd: &'a [u8]) -> Self {
        let paths = Paths {
            cwd,
            prefix_maps: &[],
        };
        let changed = moves.iter().map(|file| Changed::new(file, &paths, cwd));
        Self {
            compilation_folder: cwd,
            changed: changed.collect(),
            listed: Vec::new(),
        }
    }

    pub fn shifted(&self) -> impl Iterator<Item = &Changed<'a>> {
        self.changed.iter().filter(|changed| changed.shifts)
    }

    fn find(&self, wanted: &[u8]) -> Result<Option<usize>, Error> {
        let mut matches = self
            .changed
            .iter()
            .enumerate()
            .filter(|(_, changed)| changed.recorded_as.iter().any(|path| path == wanted));
        let Some((index, first)) = matches.next() else {
            return Ok(None);
        };
        // One file may be given under two spellings.
        let (first, mut others) = (first.file, matches.map(|(_, other)| other.file));
        match others.all(|other| other.md5 == first.md5 && other.lines == first.lines)
            && !self.changed[index].may_collide
        {
            true => Ok(Some(index)),
            false => Err(ambiguous(first)),
        }
    }

    /// Two entries may be two spellings of one file, or two files that a prefix map or a
    /// symbolic link made alike. Only checksums can tell.
    fn refuse_lookalikes(&self, files: &[SourceFile], main_file: &[u8]) -> Result<(), Error> {
        let mut first_entry: Vec<Option<&SourceFile>> = vec![None; self.changed.len()];
        // Compilers repeat the main file of their own accord.
        for (file, index) in files.iter().zip(&self.listed) {
            if let Some(index) = *index
                && file.path != main_file
                && let Some(first) = first_entry[index].replace(file)
                && (first.md5 != file.md5 || (file.md5.is_none() && self.changed[index].is_mapped))
            {
                return Err(ambiguous(self.changed[index].file));
            }
        }
        Ok(())
    }

    pub fn touch_listed_files(&self) -> bool {
        self.listed.iter().any(Option::is_some)
    }

    pub fn shift_listed_files(&self) -> bool {
        self.listed
            .iter()
            .flatten()
            .any(|&index| self.changed[index].shifts)
    }

    pub fn shift_any_file(&self) -> bool {
        self.changed.iter().any(|changed| changed.shifts)
    }

    pub fn listed(&self, file: u64) -> Result<Option<&Changed<'a>>, Error> {
        match self.listed.get(file as usize) {
            Some(index) => Ok(index.map(|index| &self.changed[index])),
            None => Err(Error::malformed(
                "a position in a file that the line table lacks",
            )),
        }
    }

    /// For a path that the debug info spells out.
    pub fn spelled(&self, spelling: &[u8]) -> Result<Option<&Changed<'a>>, Error> {
        let found = self.find(&recorded(self.compilation_folder, spelling))?;
        Ok(found.map(|index| &self.changed[index]))
    }

    pub fn new_line(&self, file: u64, line: u64, role: Role) -> Result<u64, Error> {
        self.listed(file)?
            .map_or(Ok(line), |changed| changed.new_line(line, role))
    }
}

impl<'a> Changed<'a> {
    fn new(file: &'a FileMove, paths: &Paths, compilation_folder: &[u8]) -> Self {
        // Compilers disagree on which of several matching maps wins, so each is a candidate.
        let mapped = |spelling: &[u8]| -> Vec<Vec<u8>> {
            let apply = |(old, new): &(Vec<u8>, Vec<u8>)| {
                Some([new, spelling.strip_prefix(old.as_slice())?].concat())
            };
            paths.prefix_maps.iter().filter_map(apply).collect()
        };
        let or_unmapped = |spelling: &[u8]| match mapped(spelling) {
            none if none.is_empty() => vec![spelling.to_vec()],
            some => some,
        };
        let mut spellings = or_unmapped(&file.path);
        let from_root = or_unmapped(&path::join(paths.cwd, &file.path));
        spellings.extend(
            from_root
                .into_iter()
                .filter(|spelling| path::is_absolute(spelling)),
        );
        let has_other_source = |spelling: &Vec<u8>| {
            let undo = |(old, new): &(Vec<u8>, Vec<u8>)| {
                Some([old, spelling.strip_prefix(new.as_slice())?].concat())
            };
            let sources = paths.prefix_maps.iter().filter_map(undo);
            sources
                .map(|source| recorded(paths.cwd, &source))
                .any(|source| source != recorded(paths.cwd, &file.path))
        };
        Self {
            file,
            is_complete: false,
            shifts: file
                .lines
                .iter()
                .zip(1..)
                .any(|(&line, old)| line != Line::Kept(old)),
            recorded_as: spellings
                .iter()
                .map(|spelling| recorded(compilation_folder, spelling))
                .collect(),
            may_collide: mapped(&file.path).iter().any(has_other_source),
            is_mapped: !mapped(&file.path).is_empty() || !mapped(paths.cwd).is_empty(),
        }
    }

    pub fn new_line(&self, line: u64, role: Role) -> Result<u64, Error> {
        // Line 0 means "no line".
        if !self.shifts || line == 0 {
            return Ok(line);
        }
        let path = || text(&self.file.path).into_owned();
        match self.file.lines.get(line as usize - 1) {
            Some(&Line::Kept(new)) => Ok(new.into()),
            Some(&Line::Gone { near }) if role == Role::Declaration => Ok(near.into()),
            Some(Line::Gone { .. }) => Err(Error::CodeOnGoneLine { path: path(), line }),
            // Clang places its built-in types in the source, on a line of whichever file it is in.
            None if self.is_complete && role == Role::Declaration => Ok(line),
            None => Err(Error::unsupported(format!(
                "line {line} is past the end of {}",
                path()
            ))),
        }
    }
}

fn recorded(compilation_folder: &[u8], spelling: &[u8]) -> Vec<u8> {
    path::normalize(&path::join(compilation_folder, spelling))
}

fn ambiguous(file: &FileMove) -> Error {
    Error::AmbiguousFile(text(&file.path).into_owned())
}
