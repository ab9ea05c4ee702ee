//! What the checks found, and the tables made of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::edits::Edit;
use super::units::Unit;
use crate::markdown::Table;

/// With the plain compiler.
#[derive(PartialEq)]
pub enum Agreement {
    Same,
    /// The instructions differ only because GCC met the functions in another order.
    SameButForOrder,
    /// Only GCC's spelling of signatures differs, which recut checks before it reuses an object.
    SameButForSpelling,
    Wrong(String),
}

#[derive(PartialEq)]
pub enum Answer {
    SliceHit,
    /// With recut's reason.
    Compiled(String),
    /// With the first error.
    Failed(String),
}

/// A batch of edits, and the compile after it.
pub struct Round {
    pub edits: Vec<Edit>,
    pub answer: Answer,
    pub agreement: Agreement,
}

/// Of one unit.
#[derive(Default)]
pub struct Record {
    number: usize,
    label: String,
    library: &'static str,
    configuration: String,
    /// The plain compiler's error, if the unit is invalid as it stands.
    pub rejection: Option<String>,
    /// Why the slicer does not take the unit.
    pub refusal: Option<String>,
    pub slice: Option<Agreement>,
    pub rounds: Vec<Round>,
    pub wrong: Vec<String>,
}

#[derive(Default)]
pub struct Tally {
    pub units: u64,
    same: u64,
    reordered: u64,
    respelled: u64,
    pub edits: u64,
    pub edits_in_hits: u64,
    reordered_hits: u64,
    failed: u64,
    pub wrong: u64,
}

pub struct Report(Vec<Record>);

impl Record {
    pub fn of(unit: &Unit) -> Self {
        Self {
            number: unit.number,
            label: unit.label.clone(),
            library: unit.library,
            configuration: unit.configuration.clone(),
            ..Self::default()
        }
    }
}

impl Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: ", self.label)?;
        match (&self.rejection, &self.refusal, &self.slice) {
            (Some(error), ..) => write!(out, "rejected by the plain compiler: {error}"),
            (_, Some(why), _) => write!(out, "not sliced: {why}"),
            (.., Some(Agreement::Same)) => write!(out, "same code"),
            (.., Some(Agreement::SameButForOrder)) => write!(out, "same code but for order"),
            (.., Some(Agreement::SameButForSpelling)) => write!(out, "same code but for spelling"),
            _ => write!(out, "other code"),
        }?;
        for round in &self.rounds {
            write!(out, "\n  {} edits", round.edits.len())?;
            if let Some(edit) = round.risky_edit() {
                write!(out, ", with {}", edit.description)?;
            }
            match &round.answer {
                Answer::SliceHit => write!(out, ": slice hit"),
                Answer::Compiled(reason) => write!(out, ": compiled: {reason}"),
                Answer::Failed(error) => write!(out, ": failed: {error}"),
            }?;
        }
        (self.wrong.iter()).try_for_each(|finding| write!(out, "\n  WRONG: {finding}"))
    }
}

impl Round {
    fn risky_edit(&self) -> Option<&Edit> {
        self.edits.iter().find(|edit| edit.kind.is_risky())
    }
}

impl Tally {
    fn add(&mut self, record: &Record) {
        self.units += u64::from(record.slice.is_some());
        self.same += u64::from(record.slice == Some(Agreement::Same));
        self.reordered += u64::from(record.slice == Some(Agreement::SameButForOrder));
        self.respelled += u64::from(record.slice == Some(Agreement::SameButForSpelling));
        self.wrong += record.wrong.len() as u64;
        for round in &record.rounds {
            self.add_edits(round, round.edits.len() as u64);
            self.reordered_hits += u64::from(round.agreement == Agreement::SameButForOrder);
        }
    }

    fn add_edits(&mut self, round: &Round, count: u64) {
        self.edits += count;
        match round.answer {
            Answer::SliceHit => self.edits_in_hits += count,
            Answer::Failed(_) if round.agreement == Agreement::Same => self.failed += count,
            _ => {}
        }
    }
}

impl Report {
    pub fn new(mut records: Vec<Record>) -> Self {
        records.sort_by_key(|record| record.number);
        Self(records)
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.0.iter().for_each(|record| total.add(record));
        total
    }

    fn rounds(&self) -> impl Iterator<Item = &Round> {
        self.0.iter().flat_map(|record| &record.rounds)
    }

    fn table_by(&self, heading: &str, key: impl Fn(&Record) -> &str) -> Table {
        let mut tallies = BTreeMap::<_, Tally>::new();
        for record in &self.0 {
            tallies.entry(key(record)).or_default().add(record);
        }
        let mut table = Table::new(&[
            heading,
            "Units",
            "Same code",
            "Same but for order",
            "Same but for spelling",
            "Edits",
            "In slice hits",
            "Failed both ways",
            "Hits in another order",
            "Wrong",
        ]);
        for (name, it) in tallies.into_iter().chain([("all", self.total())]) {
            table.row(&[
                &name,
                &it.units,
                &it.same,
                &it.reordered,
                &it.respelled,
                &it.edits,
                &it.edits_in_hits,
                &it.failed,
                &it.reordered_hits,
                &it.wrong,
            ]);
        }
        table
    }

    fn table_of_edits(&self) -> Table {
        let mut tallies = BTreeMap::<_, Tally>::new();
        for round in self.rounds() {
            for edit in &round.edits {
                tallies.entry(edit.kind).or_default().add_edits(round, 1);
            }
        }
        let mut table = Table::new(&["Edit", "Made", "In slice hits", "Failed both ways"]);
        for (kind, it) in tallies {
            table.row(&[
                &format!("{kind:?}"),
                &it.edits,
                &it.edits_in_hits,
                &it.failed,
            ]);
        }
        table
    }

    fn table_of_reasons(&self) -> Table {
        let mut reasons = BTreeMap::<_, Vec<_>>::new();
        for round in self.rounds() {
            if let Answer::Compiled(reason) = &round.answer {
                let is_risky = round.risky_edit().is_some();
                reasons
                    .entry(without_names(reason))
                    .or_default()
                    .push(is_risky);
            }
        }
        let mut reasons: Vec<_> = reasons.into_iter().collect();
        reasons.sort_by_key(|(_, batches)| Reverse(batches.len()));
        let mut table = Table::new(&["Compiled because", "Batches", "With a risky edit"]);
        for (reason, batches) in reasons {
            table.row(&[
                &reason,
                &batches.len(),
                &batches.iter().filter(|&&it| it).count(),
            ]);
        }
        table
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{}",
            self.table_by("Configuration", |it| &it.configuration)
        )?;
        writeln!(out, "{}", self.table_by("Library", |it| it.library))?;
        writeln!(
            out,
            "{}\n{}",
            self.table_of_edits(),
            self.table_of_reasons()
        )?;
        for record in &self.0 {
            if record.slice.is_none() {
                writeln!(out, "- {record}")?;
            }
            for finding in &record.wrong {
                writeln!(out, "- **Wrong:** {finding}")?;
            }
        }
        let count = |is: fn(&&Record) -> bool| self.0.iter().filter(is).count();
        writeln!(
            out,
            "\n{} more units were rejected by the plain compiler and replaced, and {} were not sliced.",
            count(|record| record.rejection.is_some()),
            count(|record| record.refusal.is_some()),
        )
    }
}

/// A reason without its declarations, files and numbers, so that like ones are counted together.
fn without_names(reason: &str) -> String {
    let reason = reason.split(", used ").next().unwrap_or_default();
    let prose: Vec<_> = reason.split('`').step_by(2).collect();
    let prose = prose.join("…");
    let is_name = |word: &str| word.contains(|c: char| c.is_ascii_digit() || "/._".contains(c));
    let words = prose
        .split(' ')
        .map(|word| if is_name(word) { "…" } else { word });
    let mut words: Vec<_> = words.collect();
    words.dedup();
    words.join(" ")
}
