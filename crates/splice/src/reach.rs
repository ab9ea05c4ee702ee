//! Which declarations a part needs.

use std::collections::BTreeSet;

use recut_slicer::Form;
use recut_slicer::scan::words;

use crate::Unit;
use crate::unit::{Entry, Sharing};

/// What a part's own definitions lead to.
pub struct Reach {
    pub number: usize,
    /// By chunk: whether it stands as it was written.
    pub written: Vec<bool>,
    /// By entry: whether it is there, whole or declared.
    pub present: Vec<bool>,
    /// Parts that hold what this one cannot do without.
    pub needs: BTreeSet<usize>,
}

impl Reach {
    pub fn of_all(unit: &Unit, homes: &[usize], order: &[usize]) -> Vec<Self> {
        let start = |&number: &usize| {
            let mut reach = Self {
                number,
                written: vec![false; unit.chunks.len()],
                present: vec![false; unit.entries.len()],
                needs: BTreeSet::new(),
            };
            let is_seed = |entry: &Entry| {
                let chunk = &unit.chunks[entry.chunk];
                entry.is_everywhere
                    || (chunk.is_owned || chunk.is_ordered) && homes[entry.chunk] == number
            };
            let seeds = (0..unit.entries.len()).filter(|&at| is_seed(&unit.entries[at]));
            reach.extend(unit, homes, seeds.collect());
            reach
        };
        let mut all: Vec<Self> = order.iter().map(start).collect();
        // What nothing uses has to be valid all the same.
        for (at, chunk) in unit.chunks.iter().enumerate().rev() {
            if !all.iter().any(|reach| reach.written[at])
                && let Some(home) = all.iter_mut().find(|reach| reach.number == homes[at])
            {
                home.extend(unit, homes, vec![chunk.entries.start]);
            }
        }
        all.retain(|reach| reach.written.contains(&true));
        all
    }

    fn extend(&mut self, unit: &Unit, homes: &[usize], mut pending: Vec<usize>) {
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut self.present[at], true) {
                continue;
            }
            let entry = &unit.entries[at];
            let (chunk, home) = (&unit.chunks[entry.chunk], homes[entry.chunk]);
            if !chunk.is_owned || home == self.number {
                if !std::mem::replace(&mut self.written[entry.chunk], true) {
                    pending.extend(chunk.entries.clone());
                }
                pending.extend(unit.named(&entry.item.words));
            } else if let Some(text) = stand_in(entry) {
                pending.extend(unit.named(words(text)));
            } else {
                self.needs.insert(home);
            }
        }
    }

    pub fn declares(&self, unit: &Unit, at: usize) -> bool {
        self.present[at] && !self.written[unit.entries[at].chunk]
    }
}

/// What stands for an entry where its chunk is blanked.
pub fn stand_in(entry: &Entry) -> Option<&[u8]> {
    match &entry.sharing {
        Sharing::Declared(stub) => Some(&stub.text),
        Sharing::Copied if entry.item.pragmas.is_empty() && entry.item.form != Form::Pragma => {
            Some(&entry.item.text)
        }
        _ => None,
    }
}
