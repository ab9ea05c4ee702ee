//! Where the lines that stored warnings name have gone.

use recut_syntax::{Flags, Kind};
use rustc_hash::FxHashMap;

use crate::unit::{Entry, Index, Unit};

/// A file, as line markers spell it, and a line.
pub type Location<'a> = (&'a [u8], u32);

/// A line of an unchanged declaration.
#[derive(Clone, Copy)]
pub struct Followed {
    /// In the old text and in the new.
    pub entries: [Index; 2],
    pub line: u32,
}

/// For each location, the declarations that have it. `same` pairs those that are unchanged. `None`
/// if any other has one of the lines, or if the lines of a function did not all move alike.
pub fn follow(
    [old, new]: [&Unit; 2],
    same: impl Iterator<Item = (Index, Index)>,
    locations: &[Location],
) -> Option<Vec<Vec<Followed>>> {
    let mut found = vec![Vec::new(); locations.len()];
    if locations.is_empty() {
        return Some(found);
    }
    let mut by_file: FxHashMap<&[u8], Vec<usize>> = FxHashMap::default();
    for (at, (file, _)) in locations.iter().enumerate() {
        by_file.entry(file).or_default().push(at);
    }
    let same: FxHashMap<_, _> = same.collect();
    for (index, before) in old.indices().zip(&old.entries) {
        let first = before.rows().next().filter(|_| !before.is_punctuation);
        let Some(candidates) = first.and_then(|(file, _)| by_file.get(&*file.path)) else {
            continue;
        };
        for &at in candidates {
            let (path, line) = locations[at];
            let mut rows = before.rows();
            let Some(row) = rows.position(|(file, row)| {
                *file.path == *path && (row.line..=row.last_line).contains(&line)
            }) else {
                continue;
            };
            let now = *same.get(&index)?;
            let after = new.entry(now);
            let shifts: Vec<_> = (before.rows().zip(after.rows()))
                .map(|(from, to)| to.1.line.wrapping_sub(from.1.line))
                .collect();
            let shift = *shifts.get(row)?;
            let is_alike = before.decl.rows.len() == after.decl.rows.len()
                && (!before.has(Flags::HAS_BODY) || shifts.iter().all(|&it| it == shift));
            found[at].push(is_alike.then_some(Followed {
                entries: [index, now],
                line: line.wrapping_add(shift),
            })?);
        }
    }
    let agree = |all: &Vec<Followed>| all.iter().all(|it| it.line == all[0].line);
    found.iter().all(agree).then_some(found)
}

/// The new line of each location that is in a declaration.
pub fn lines(followed: &[Vec<Followed>]) -> Vec<Option<u32>> {
    followed.iter().map(|it| Some(it.first()?.line)).collect()
}

/// Whether its warnings depend on other code being the first or the last to use it.
pub fn is_judged_by_use(unit: &Unit, entry: &Entry) -> bool {
    entry.kind == Kind::Code
        && (entry.must_be_used
            || unit.is_in_unnamed_namespace(entry)
            || entry.has(Flags::PRIVATE_FIELDS) && unit.options.clang
            || entry.has(Flags::FUNCTION | Flags::VARIABLE)
                && entry.decl.body.is_none()
                && entry.has(Flags::INLINE | Flags::STATIC | Flags::TEMPLATED))
}
