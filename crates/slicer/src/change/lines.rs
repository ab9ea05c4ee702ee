//! Where each source line went, for moving debug info.

use std::sync::Arc;

use recut_budget::spend;
use recut_syntax::{Kind, Name, Row};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::change::delta::Delta;
use crate::unit::{Index, NONE, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Kept(u32),
    /// It held no declaration, or one that changed.
    Gone {
        near: u32,
    },
}

/// The old lines of one file, from the first.
#[derive(Debug)]
pub struct LineMap {
    pub path: Vec<u8>,
    pub lines: Vec<Line>,
}

impl LineMap {
    /// Adds the lines after the last declaration, up to `count`.
    pub(crate) fn extend_to(&mut self, count: usize) {
        let last = self
            .lines
            .last()
            .map_or(0, |&(Line::Kept(line) | Line::Gone { near: line })| line);
        let more = (1..=count.saturating_sub(self.lines.len()) as u32)
            .map(|step| Line::Gone { near: last + step });
        self.lines.extend(more);
    }
}

/// `used` pairs the declarations of the slice. `None` if lines of those did anything but shift.
pub fn map(
    old: &Unit,
    new: &Unit,
    used: &[(Index, Index)],
    unused: &Delta,
    changed_files: &[&[u8]],
) -> Option<Vec<LineMap>> {
    let hashes: Vec<u64> = changed_files
        .iter()
        .map(|path| xxhash_rust::xxh3::xxh3_64(path))
        .collect();
    let mut maps: FxHashMap<u64, Vec<Option<Line>>> =
        hashes.iter().map(|&hash| (hash, Vec::new())).collect();
    let mut place = |file: u64, row: &Row, to: &Row, kept: bool| {
        let Some(lines) = maps.get_mut(&file) else {
            return row.line == to.line;
        };
        const MOST_LINES: u32 = 1 << 24;
        if row.line == 0 || row.last_line > MOST_LINES {
            return false;
        }
        let more = (row.last_line as usize).saturating_sub(lines.len());
        spend(more * size_of::<Line>() + row.last_line.saturating_sub(row.line) as usize);
        lines.resize(lines.len().max(row.last_line as usize), None);
        let mut agrees = true;
        for (line, target) in (row.line..=row.last_line).zip(to.line..=u32::MAX) {
            let wanted = if kept {
                Line::Kept(target)
            } else {
                Line::Gone { near: target }
            };
            agrees &= *lines[line as usize - 1].get_or_insert(wanted) == wanted;
        }
        agrees
    };

    let changed: FxHashSet<u64> = hashes.iter().copied().collect();
    let untouched: FxHashSet<_> = (old.outline.segments.iter())
        .filter(|segment| {
            !segment
                .files
                .iter()
                .any(|file| changed.contains(&file.path_hash))
        })
        .map(Arc::as_ptr)
        .collect();
    let added: FxHashMap<_, _> = unused
        .added
        .iter()
        .rev()
        .map(|&index| (identity(new, index), index))
        .collect();
    let edited = unused
        .removed
        .iter()
        .filter_map(|&index| Some((index, *added.get(&identity(old, index))?)));
    // GCC places the unit's initialisers at its last token, even if that only ends a namespace.
    let last_brace = |unit: &Unit| {
        let is_code = |&at: &Index| matches!(unit.entry(at).kind, Kind::Code | Kind::Close);
        (unit.indices().rfind(is_code)).filter(|&at| unit.entry(at).kind == Kind::Close)
    };
    let ends = last_brace(old).zip(last_brace(new));
    let pairs = used
        .iter()
        .chain(&unused.same)
        .chain(&ends)
        .map(|&pair| (pair, true))
        .chain(edited.map(|pair| (pair, false)));
    for (position, ((before, after), kept)) in pairs.enumerate() {
        let (before, after) = (old.entry(before), new.entry(after));
        if std::ptr::eq(before.decl, after.decl)
            && untouched.contains(&std::ptr::from_ref(before.segment))
            || matches!(before.kind, Kind::Macro | Kind::Pragma(_))
        {
            continue;
        }
        // GCC describes unused constants too, and columns are not moved.
        if before.decl.column != after.decl.column && !old.options.clang {
            return None;
        }
        let mut shifted = before.decl.rows.len() == after.decl.rows.len();
        for ((file, row), (new_file, to)) in before.rows().zip(after.rows()) {
            shifted &= file.path_hash == new_file.path_hash && place(file.path_hash, row, to, kept);
        }
        // A namespace is described where it is first opened, which says nothing of the code.
        if !shifted && position < used.len() && before.kind != Kind::Open {
            return None;
        }
    }

    let fill = |(path, hash): (&&[u8], &u64)| {
        let mut shift = 0;
        let lines = (1i64..).zip(&maps[hash]).map(|(line, placed)| {
            if let Some(Line::Kept(target) | Line::Gone { near: target }) = *placed {
                shift = i64::from(target) - line;
            }
            placed.unwrap_or(Line::Gone {
                near: (line + shift).max(1) as u32,
            })
        });
        LineMap {
            path: path.to_vec(),
            lines: lines.collect(),
        }
    };
    Some(changed_files.iter().zip(&hashes).map(fill).collect())
}

/// What an edited declaration most likely still has in common with its old self.
fn identity(unit: &Unit, index: Index) -> (Name, Name, bool) {
    let entry = unit.entry(index);
    (entry.decl.owner, entry.decl.name, entry.parent == NONE)
}
