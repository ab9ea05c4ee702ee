//! Aligns the declarations of two texts.

use std::time::{Duration, Instant};

use recut_syntax::{Kind, Name};
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

use crate::unit::{Entry, Index, Unit};

/// When an alignment that starts now gives up, and reports more as changed than really is.
pub fn deadline() -> Option<Instant> {
    Some(Instant::now() + Duration::from_millis(200))
}

#[derive(Default)]
pub struct Delta {
    pub removed: Vec<Index>,
    pub added: Vec<Index>,
    pub same: Vec<(Index, Index)>,
}

impl Delta {
    /// Each side lists entries with the values to compare them by.
    pub fn between(old: &[(Index, u128)], new: &[(Index, u128)]) -> Self {
        let mut delta = Self::default();
        // What the other side lacks altogether would only slow the alignment down.
        let (old_filter, new_filter) = (BloomFilter::of(old), BloomFilter::of(new));
        let (old, old_values) = new_filter.keep_present(old, &mut delta.removed);
        let (new, new_values) = old_filter.keep_present(new, &mut delta.added);

        for op in
            capture_diff_slices_deadline(Algorithm::Myers, &old_values, &new_values, deadline())
        {
            let before = old[op.old_range()].iter().copied();
            let after = new[op.new_range()].iter().copied();
            if matches!(op, DiffOp::Equal { .. }) {
                delta.same.extend(before.zip(after));
            } else {
                delta.removed.extend(before);
                delta.added.extend(after);
            }
        }
        delta.removed.sort_unstable();
        delta.added.sort_unstable();
        delta
    }

    /// The entries that were removed from `old`, and then those that were added to `new`.
    pub fn changed<'a>(
        &'a self,
        old: &'a Unit<'a>,
        new: &'a Unit<'a>,
    ) -> impl Iterator<Item = &'a Entry<'a>> {
        let removed = self.removed.iter().map(|&index| old.entry(index));
        removed.chain(self.added.iter().map(|&index| new.entry(index)))
    }

    /// The macros that were defined, redefined or removed.
    pub fn changed_macros(&self, old: &Unit, new: &Unit) -> Vec<Name> {
        let macros = self.changed(old, new).filter(|it| it.kind == Kind::Macro);
        macros.map(|entry| entry.decl.name).collect()
    }
}

/// A set of values that may hold a few more than were put in.
struct BloomFilter(Vec<u64>);

impl BloomFilter {
    fn of(side: &[(Index, u128)]) -> Self {
        let mut filter = Self(vec![0; (side.len() / 2).next_power_of_two()]);
        for &(_, value) in side {
            let (word, bits) = filter.place(value);
            filter.0[word] |= bits;
        }
        filter
    }

    fn place(&self, value: u128) -> (usize, u64) {
        let bits = [64, 70, 76]
            .iter()
            .fold(0, |bits, shift| bits | 1 << (value >> shift & 63));
        (value as usize & (self.0.len() - 1), bits)
    }

    /// The entries that may be in the set, and their values. The others go to `absent`.
    fn keep_present(
        &self,
        side: &[(Index, u128)],
        absent: &mut Vec<Index>,
    ) -> (Vec<Index>, Vec<u128>) {
        let mut present = (
            Vec::with_capacity(side.len()),
            Vec::with_capacity(side.len()),
        );
        for &(index, value) in side {
            let (word, bits) = self.place(value);
            if self.0[word] & bits == bits {
                present.extend([(index, value)]);
            } else {
                absent.push(index);
            }
        }
        present
    }
}
