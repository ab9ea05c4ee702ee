//! Which units are measured.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::edit::Edit;
use super::runner::{Runner, Stage};
use super::unit::Unit;
use crate::mutate::project;

pub struct Sample {
    /// In the order in which they were drawn, so a smaller sample is the start of a larger one.
    drawn: Vec<Unit>,
    /// Those that edits name.
    named: Vec<Unit>,
}

impl Sample {
    /// A drawn unit that the plain compiler rejects gives way to the next one.
    pub fn build_cold(
        runner: &Runner,
        database: &Path,
        seed: u64,
        size: usize,
        edits: &[Edit],
    ) -> Result<(Self, Stage)> {
        let all = shuffled_units(database, seed, runner.folder())?;
        let mut named = Vec::new();
        for ending in edits.iter().flat_map(|edit| &edit.units) {
            let unit = find(&all, ending)?;
            if !named.contains(unit) {
                named.push(unit.clone());
            }
        }
        let (mut cold, mut drawn) = (Stage::default(), Vec::new());
        let mut undrawn = all.into_iter();
        let mut batch = named.clone();
        loop {
            for unit in undrawn.by_ref().take(size - drawn.len()) {
                if !named.contains(&unit) {
                    batch.push(unit.clone());
                }
                drawn.push(unit);
            }
            if batch.is_empty() {
                break;
            }
            cold.append(runner.run_all(&std::mem::take(&mut batch))?);
            for (unit, messages) in &cold.rejected {
                if named.contains(unit) {
                    bail!("{} does not compile:\n{messages}", unit.source.display());
                }
                drawn.retain(|it| it != unit);
            }
        }
        ensure!(!cold.results.is_empty(), "no unit of the sample compiles");
        Ok((Self { drawn, named }, cold))
    }

    /// Those that the edit names, and the first `count` that were drawn.
    pub fn for_edit(&self, edit: &Edit, count: usize) -> Vec<&Unit> {
        let is_named = |unit: &&Unit| edit.units.iter().any(|end| unit.source.ends_with(end));
        let others = self.drawn.iter().take(count).filter(|unit| !is_named(unit));
        self.named.iter().filter(is_named).chain(others).collect()
    }
}

/// One for each source, since `recut why` is asked by source.
pub fn shuffled_units(database: &Path, seed: u64, outputs: &Path) -> Result<Vec<Unit>> {
    let mut entries = project::Unit::from_database(database)?;
    entries.sort_by(|one, other| one.source.cmp(&other.source));
    entries.dedup_by(|one, other| one.source == other.source);
    fastrand::Rng::with_seed(seed).shuffle(&mut entries);
    let unit = |(number, entry)| Unit::new(entry, outputs.join(format!("unit-{number}")));
    Ok(entries.into_iter().enumerate().map(unit).collect())
}

fn find<'a>(units: &'a [Unit], ending: &Path) -> Result<&'a Unit> {
    let mut matches = units.iter().filter(|unit| unit.source.ends_with(ending));
    let only = matches.next().filter(|_| matches.next().is_none());
    only.with_context(|| format!("not exactly one source ends in {}", ending.display()))
}
