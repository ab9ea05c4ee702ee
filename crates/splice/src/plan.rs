//! Which part owns which definitions.

use recut_budget::spend;
use rustc_hash::FxHashMap;

use crate::part::Part;
use crate::reach::Reach;
use crate::{Refusal, Unit, bounded, digest, refuse};

/// Lasts from edit to edit, so that an edit changes as few parts as it can.
#[derive(Clone, Default)]
pub struct Plan {
    /// By chunk id.
    homes: FxHashMap<u128, usize>,
    /// By entry id, the digests of its tokens and of its source lines when the plan was made.
    pub(crate) seen: FxHashMap<u128, (u128, u128)>,
}

pub struct Split {
    /// In the order in which their initialisers must run.
    pub parts: Vec<Part>,
    pub plan: Plan,
}

impl Plan {
    /// Runs of neighbours of about equal size. With room enough, each function is alone.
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
        let home = |at| {
            runs.partition_point(|&(start, _)| start <= at)
                .saturating_sub(1)
        };
        let homes = unit
            .chunks
            .iter()
            .enumerate()
            .map(|(at, chunk)| (chunk.id, home(at)));
        Self {
            homes: homes.collect(),
            seen: FxHashMap::default(),
        }
    }

    /// A plan in which each list of part numbers is one part.
    pub fn joined(&self, lists: impl Iterator<Item = Vec<usize>>) -> Self {
        let (ids, mut homes): (Vec<u128>, Vec<usize>) = self.homes.iter().unzip();
        let neighbours = |list: Vec<usize>| (1..list.len()).map(move |at| (list[at - 1], list[at]));
        join_pairs(&mut homes, lists.flat_map(neighbours).collect());
        Self {
            homes: ids.into_iter().zip(homes).collect(),
            seen: self.seen.clone(),
        }
    }

    /// New code goes where the code before it is. Parts are joined until each can stand alone.
    pub fn split(&self, unit: &Unit) -> Result<Split, Refusal> {
        let bytes: usize = unit.entries.iter().map(|it| it.item.text.len()).sum();
        let parts = self.homes.values().max().map_or(1, |last| last + 1);
        bounded(bytes * parts, || self.split_unbounded(unit))
    }

    fn split_unbounded(&self, unit: &Unit) -> Result<Split, Refusal> {
        let mut last = self.homes.values().copied().min().unwrap_or(0);
        let home = |id| {
            last = self.homes.get(&id).copied().unwrap_or(last);
            last
        };
        let mut homes: Vec<usize> = unit.chunks.iter().map(|chunk| chunk.id).map(home).collect();
        let reaches = loop {
            let (order, mut pairs) = order(unit, &homes);
            let reaches = Reach::of_all(unit, &homes, &order);
            let needs = reaches
                .iter()
                .flat_map(|it| it.needs.iter().map(|&other| (it.number, other)));
            pairs.extend(needs);
            if !join_pairs(&mut homes, pairs) {
                break reaches;
            }
        };
        let owns = |it: &&Reach| {
            unit.chunks
                .iter()
                .zip(&homes)
                .any(|(chunk, &home)| chunk.is_owned && home == it.number)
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
                homes: unit
                    .chunks
                    .iter()
                    .map(|chunk| chunk.id)
                    .zip(homes)
                    .collect(),
                seen: seen.collect(),
            },
        })
    }
}

/// The parts in the order of their initialisers, and pairs that must be joined for that order.
fn order(unit: &Unit, homes: &[usize]) -> (Vec<usize>, Vec<(usize, usize)>) {
    let placed = || unit.chunks.iter().zip(homes.iter().copied());
    let (mut order, mut pairs) = (Vec::new(), Vec::new());
    for (_, home) in placed().filter(|(chunk, _)| chunk.is_ordered) {
        match order.iter().position(|&earlier| earlier == home) {
            Some(at) => pairs.extend(order[at + 1..].iter().map(|&between| (home, between))),
            None => order.push(home),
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
    for &home in homes {
        if !order.contains(&home) {
            order.push(home);
        }
    }
    (order, pairs)
}

/// Returns whether anything changed.
fn join_pairs(homes: &mut [usize], mut pairs: Vec<(usize, usize)>) -> bool {
    pairs.retain(|(one, other)| one != other);
    pairs.sort_unstable();
    pairs.dedup();
    let has_work = !pairs.is_empty();
    while let Some((one, other)) = pairs.pop() {
        spend(pairs.len() + homes.len());
        let (kept, gone) = (one.min(other), one.max(other));
        let numbers = pairs.iter_mut().flat_map(|(one, other)| [one, other]);
        numbers
            .chain(homes.iter_mut())
            .filter(|it| **it == gone)
            .for_each(|it| *it = kept);
    }
    has_work
}
