//! The counts of a mutation run.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;

use super::kind::{Action, Subject};
use crate::caches::Stats;
use crate::files;
use crate::markdown::{Table, share};
use crate::verdicts::Verdicts;

/// More would only be the same fault again.
const ENOUGH_MISMATCHES: usize = 25;

/// The requests made in one state of the headers.
#[derive(Default)]
pub struct Round {
    pub answers: Stats,
    pub verdicts: Verdicts,
    pub errors: u64,
    pub new_warnings: u64,
    /// Not judged, because two plain compiles differed from each other.
    pub unrepeatable: u64,
}

#[derive(Default)]
pub struct Tally {
    by_action: [u64; Action::ALL.len()],
    /// Mutations after which at least one unit was answered from a slice.
    pub sliced: u64,
    pub sum: Round,
}

#[derive(Default)]
pub struct Report {
    by_subject: BTreeMap<Subject, Tally>,
    by_configuration: BTreeMap<String, Tally>,
    /// Requests that follow no mutation: the cold build, and builds after all edits are undone.
    restorations: Tally,
    pub total: Tally,
    pub mismatches: Vec<String>,
    pub daemon_cpu: f64,
    reproducers: Option<PathBuf>,
}

impl Tally {
    pub fn mutations(&self) -> u64 {
        self.by_action.iter().sum()
    }

    fn add(&mut self, round: &Round) {
        self.sum.answers += round.answers;
        self.sum.verdicts += &round.verdicts;
        self.sum.errors += round.errors;
        self.sum.new_warnings += round.new_warnings;
        self.sum.unrepeatable += round.unrepeatable;
    }
}

impl Report {
    pub fn new(reproducers: Option<PathBuf>) -> Self {
        Self {
            reproducers,
            ..Self::default()
        }
    }

    pub fn add_mutation(
        &mut self,
        configuration: &str,
        subject: Subject,
        action: Action,
        round: &Round,
    ) {
        for tally in [
            self.by_subject.entry(subject).or_default(),
            self.by_configuration
                .entry(configuration.into())
                .or_default(),
            &mut self.total,
        ] {
            tally.by_action[action as usize] += 1;
            tally.sliced += u64::from(round.answers.slice > 0);
            tally.add(round);
        }
    }

    pub fn add_restoration(&mut self, round: &Round) {
        self.restorations.add(round);
    }

    pub fn has_seen_enough(&self) -> bool {
        self.mismatches.len() >= ENOUGH_MISMATCHES
    }

    pub fn next_reproducer(&mut self) -> Result<PathBuf> {
        let root = match &self.reproducers {
            Some(root) => root,
            None => self.reproducers.insert(files::scratch()?.keep()),
        };
        std::fs::create_dir_all(root)?;
        let prefix = format!("mismatch-{}-", self.mismatches.len() + 1);
        Ok(tempfile::TempDir::with_prefix_in(prefix, root)?.keep())
    }
}

fn table<'a>(heading: &str, rows: impl Iterator<Item = (String, &'a Tally)>) -> Table {
    let mut table = Table::new(&[
        heading,
        "Mutations",
        "Add/remove/reorder/alter",
        "Requests",
        "Slice",
        "Share",
        "Direct",
        "Compiled",
        "Bypassed",
        "Errors",
        "Warnings",
        "Equivalent",
        "Mismatches",
    ]);
    for (label, tally) in rows {
        let Round {
            answers,
            verdicts,
            errors,
            new_warnings,
            ..
        } = &tally.sum;
        table.row(&[
            &label,
            &tally.mutations(),
            &tally.by_action.map(|count| count.to_string()).join("/"),
            &answers.requests(),
            &answers.slice,
            &share(answers.slice, answers.requests()),
            &answers.direct,
            &answers.compiled,
            &answers.bypassed,
            errors,
            new_warnings,
            &verdicts.equivalent,
            &verdicts.different,
        ]);
    }
    table
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = self
            .by_subject
            .iter()
            .map(|(subject, tally)| (format!("{subject:?}"), tally));
        let sums = [
            ("All mutations".into(), &self.total),
            ("Original headers".into(), &self.restorations),
        ];
        writeln!(out, "{}", table("Kind", kinds.chain(sums)))?;
        let configurations = self
            .by_configuration
            .iter()
            .map(|(label, tally)| (label.clone(), tally));
        writeln!(out, "{}", table("Configuration", configurations))?;

        let unrepeatable = self.total.sum.unrepeatable + self.restorations.sum.unrepeatable;
        if unrepeatable > 0 {
            writeln!(
                out,
                "{unrepeatable} requests were not judged: the plain compiler did not repeat itself.\n"
            )?;
        }
        self.mismatches
            .iter()
            .try_for_each(|line| writeln!(out, "- **Mismatch**: {line}\n"))
    }
}
