//! Which declarations a part needs.

use std::collections::BTreeSet;

use recut_syntax::Form;
use recut_syntax::scan::words;

use crate::Unit;
use crate::unit::{Entry, Sharing};

/// The declarations that a part's own definitions use, directly or through others.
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
    pub fn of_all(unit: &Unit, owners: &[usize], order: &[usize]) -> Vec<Self> {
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
                    || (chunk.is_owned || chunk.is_ordered) && owners[entry.chunk] == number
            };
            let seeds = (0..unit.entries.len()).filter(|&at| is_seed(&unit.entries[at]));
            reach.extend(unit, owners, seeds.collect());
            reach
        };
        let mut all: Vec<Self> = order.iter().map(start).collect();
        // A declaration that no part uses may still hold an error, so some part has to compile it.
        for (at, chunk) in unit.chunks.iter().enumerate().rev() {
            if !all.iter().any(|reach| reach.written[at])
                && let Some(owner) = all.iter_mut().find(|reach| reach.number == owners[at])
            {
                owner.extend(unit, owners, vec![chunk.entries.start]);
            }
        }
        all.retain(|reach| reach.written.contains(&true));
        all
    }

    fn extend(&mut self, unit: &Unit, owners: &[usize], mut pending: Vec<usize>) {
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut self.present[at], true) {
                continue;
            }
            let entry = &unit.entries[at];
            let (chunk, owner) = (&unit.chunks[entry.chunk], owners[entry.chunk]);
            if !chunk.is_owned || owner == self.number {
                if !std::mem::replace(&mut self.written[entry.chunk], true) {
                    pending.extend(chunk.entries.clone());
                }
                pending.extend(unit.named(&entry.item.words));
            } else if let Some(text) = stand_in(entry) {
                pending.extend(unit.named(words(text)));
            } else {
                self.needs.insert(owner);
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
