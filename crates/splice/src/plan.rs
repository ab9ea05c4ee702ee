//! Which part owns which definitions.

use recut_budget::spend;
use rustc_hash::FxHashMap;

use crate::part::Part;
use crate::reach::Reach;
use crate::{Refusal, Unit, bounded, digest, refuse};

/// Lasts from edit to edit, so that an edit changes as few parts as it can.
#[derive(Clone, Default)]
pub struct Plan {
    /// The number of the part that owns each chunk, by chunk id.
    owners: FxHashMap<u128, usize>,
    /// By entry id, the digests of its tokens and of its source lines when the plan was made.
    pub(crate) seen: FxHashMap<u128, (u128, u128)>,
}

pub struct Split {
    /// In the order in which their initialisers must run.
    pub parts: Vec<Part>,
    pub plan: Plan,
}

impl Plan {
    /// Makes parts of consecutive chunks, of about equal size. If enough parts are allowed, each
    /// function gets its own.
    pub fn new(unit: &Unit, most_parts: usize) -> Self {
        let mut runs: Vec<(usize, usize)> = Vec::new();
        let mut was_function = true;
        for (at, chunk) in unit.chunks.iter().enumerate().filter(|(_, it)| it.is_owned) {
            let entries = &unit.entries[chunk.entries.clone()];
            let is_function = entries.iter().any(|entry| entry.function().is_some());
            let size: usize = entries.iter().map(|entry| entry.item.text.len()).sum();
            match runs.last_mut() {
                Some((_, total)) if !is_function && !was_function => *total += size,
                _ => runs.push((at, size)),
            }
            was_function = is_function;
        }
        while runs.len() > most_parts.max(1) {
            let pairs = (1..runs.len()).map(|at| (runs[at - 1].1 + runs[at].1, at));
            let Some((size, at)) = pairs.min() else { break };
            runs.remove(at);
            runs[at - 1].1 = size;
        }
        let owner = |at| {
            runs.partition_point(|&(start, _)| start <= at)
                .saturating_sub(1)
        };
        let owners = unit
            .chunks
            .iter()
            .enumerate()
            .map(|(at, chunk)| (chunk.id, owner(at)));
        Self {
            owners: owners.collect(),
            seen: FxHashMap::default(),
        }
    }

    /// A plan in which each list of part numbers is one part.
    pub fn joined(&self, lists: impl Iterator<Item = Vec<usize>>) -> Self {
        let (ids, mut owners): (Vec<u128>, Vec<usize>) = self.owners.iter().unzip();
        let neighbours = |list: Vec<usize>| (1..list.len()).map(move |at| (list[at - 1], list[at]));
        join_pairs(&mut owners, lists.flat_map(neighbours).collect());
        Self {
            owners: ids.into_iter().zip(owners).collect(),
            seen: self.seen.clone(),
        }
    }

    /// A new chunk joins the part of the chunk before it. Parts are then joined until each can be
    /// compiled alone.
    pub fn split(&self, unit: &Unit) -> Result<Split, Refusal> {
        let bytes: usize = unit.entries.iter().map(|it| it.item.text.len()).sum();
        let parts = self.owners.values().max().map_or(1, |last| last + 1);
        bounded(bytes * parts, || self.split_unbounded(unit))
    }

    fn split_unbounded(&self, unit: &Unit) -> Result<Split, Refusal> {
        let mut last = self.owners.values().copied().min().unwrap_or(0);
        let owner = |id| {
            last = self.owners.get(&id).copied().unwrap_or(last);
            last
        };
        let mut owners: Vec<usize> = unit
            .chunks
            .iter()
            .map(|chunk| chunk.id)
            .map(owner)
            .collect();
        let reaches = loop {
            let (order, mut pairs) = order(unit, &owners);
            let reaches = Reach::of_all(unit, &owners, &order);
            let needs = reaches
                .iter()
                .flat_map(|it| it.needs.iter().map(|&other| (it.number, other)));
            pairs.extend(needs);
            if !join_pairs(&mut owners, pairs) {
                break reaches;
            }
        };
        let owns = |it: &&Reach| {
            unit.chunks
                .iter()
                .zip(&owners)
                .any(|(chunk, &owner)| chunk.is_owned && owner == it.number)
        };
        match reaches.iter().filter(owns).count() {
            0 | 1 if unit.chunks.iter().filter(|chunk| chunk.is_owned).count() < 2 => {
                return refuse("it has only one definition to compile");
            }
            0 | 1 => return refuse("its functions share state that has to stay in one part"),
            _ => {}
        }
        let seen = unit.entries.iter().map(|entry| {
            (
                entry.id,
                (digest([&entry.item.text]), unit.chunks[entry.chunk].written),
            )
        });
        Ok(Split {
            parts: Part::all(unit, reaches)?,
            plan: Self {
                owners: unit
                    .chunks
                    .iter()
                    .map(|chunk| chunk.id)
                    .zip(owners)
                    .collect(),
                seen: seen.collect(),
            },
        })
    }
}

/// The parts in the order of their initialisers, and pairs that must be joined for that order.
fn order(unit: &Unit, owners: &[usize]) -> (Vec<usize>, Vec<(usize, usize)>) {
    let placed = || unit.chunks.iter().zip(owners.iter().copied());
    let (mut order, mut pairs) = (Vec::new(), Vec::new());
    for (_, owner) in placed().filter(|(chunk, _)| chunk.is_ordered) {
        match order.iter().position(|&earlier| earlier == owner) {
            Some(at) => pairs.extend(order[at + 1..].iter().map(|&between| (owner, between))),
            None => order.push(owner),
        }
    }
    // Compilers order these among C++'s initialisers by rules of their own.
    let has_attribute =
        |entry: &crate::unit::Entry| entry.function().is_some_and(|it| it.is_ordered);
    if unit.entries.iter().any(has_attribute) {
        pairs.extend(order.windows(2).map(|pair| (pair[0], pair[1])));
    }
    let counting: Vec<_> = placed().filter(|(chunk, _)| chunk.uses_counter).collect();
    pairs.extend(counting.windows(2).map(|pair| (pair[0].1, pair[1].1)));
    for &owner in owners {
        if !order.contains(&owner) {
            order.push(owner);
        }
    }
    (order, pairs)
}

/// Returns whether anything changed.
fn join_pairs(owners: &mut [usize], mut pairs: Vec<(usize, usize)>) -> bool {
    pairs.retain(|(one, other)| one != other);
    pairs.sort_unstable();
    pairs.dedup();
    let has_work = !pairs.is_empty();
    while let Some((one, other)) = pairs.pop() {
        spend(pairs.len() + owners.len());
        let (kept, gone) = (one.min(other), one.max(other));
        let numbers = pairs.iter_mut().flat_map(|(one, other)| [one, other]);
        numbers
            .chain(owners.iter_mut())
            .filter(|it| **it == gone)
            .for_each(|it| *it = kept);
    }
    has_work
}
