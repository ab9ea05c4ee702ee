//! Where the lines of the code that stays have gone.

use bstr::ByteSlice;
use recut_syntax::{Flags, Sources};

use super::changes::{Changed, Changes, Why};
use crate::change::delta::Delta;
use crate::change::explain::Change;
use crate::change::lines::{self, LineMap};
use crate::slice::Side;

pub fn line_maps(
    old: &Side,
    new: &Side,
    changes: &Changes,
    old_sources: &dyn Sources,
    changed_files: &[&[u8]],
) -> Result<Vec<LineMap>, Change> {
    let delta = &changes.delta;
    // The code of a class's implicit members stays, and is on the class's lines.
    let stays = |index, changed: &Changed| {
        changed.why == Why::Layout && !new.unit.entry(index).has(Flags::HAS_BODY)
    };
    let laid_out = changes.changed.iter().filter(|it| stays(*it.0, it.1));
    let pairs = laid_out
        .filter_map(|(&index, it)| Some((it.before?, index)))
        .chain(delta.same.iter().copied());
    let (used, same): (Vec<_>, _) = pairs.partition(|it| old.slice.contains(it.0));
    let others = Delta {
        removed: delta.removed.clone(),
        added: delta.added.clone(),
        same,
    };
    let maps = lines::map(old.unit, new.unit, &used, &others, changed_files);
    let mut maps =
        maps.ok_or_else(|| "lines did more than shift, which debug info records".to_owned())?;
    // GCC places the unit's initialisers at its very end.
    for map in &mut maps {
        map.extend_to(
            old_sources
                .read(&map.path)
                .map_or(0, |text| text.lines().count() + 1),
        );
    }
    Ok(maps)
}
