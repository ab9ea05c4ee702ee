//! What the campaign has seen, and its report.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::process::Output;
use std::sync::Mutex;

use super::fault::Fault;
use crate::markdown::Table;

/// As the daemon's log has them.
const OUTCOMES: [&str; 7] = [
    "Direct",
    "Slice",
    "Spliced",
    "Precompiled",
    "Checking",
    "Compiled",
    "Bypassed",
];

#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    requests: usize,
    during_edits: usize,
    warned: usize,
    failed: usize,
    outcomes: [usize; OUTCOMES.len()],
    ahead: usize,
    false_changes: usize,
    faults: BTreeMap<Fault, usize>,
    /// By the first quiet build in which every unit was a direct hit.
    recoveries: BTreeMap<usize, usize>,
}

impl Tally {
    pub fn requests(&self) -> usize {
        self.0.lock().unwrap().requests
    }

    pub fn note_request(&self, output: &Output, is_during_edit: bool) {
        let mut counts = self.0.lock().unwrap();
        counts.requests += 1;
        counts.during_edits += usize::from(is_during_edit);
        counts.failed += usize::from(!output.status.success());
        counts.warned += usize::from(output.status.success() && !output.stderr.is_empty());
    }

    pub fn note_fault(&self, fault: Fault) {
        *self.0.lock().unwrap().faults.entry(fault).or_default() += 1;
    }

    pub fn note_recovery(&self, builds: usize) {
        *self.0.lock().unwrap().recoveries.entry(builds).or_default() += 1;
    }

    pub fn note_false_changes(&self, count: usize) {
        self.0.lock().unwrap().false_changes += count;
    }

    /// The statistics would not do: faults set them back.
    pub fn note_log(&self, log: &str) {
        let mut counts = self.0.lock().unwrap();
        for line in log.lines() {
            let outcome = line.split_once("outcome=Some(").map_or("", |it| it.1);
            match OUTCOMES.iter().position(|name| outcome.starts_with(name)) {
                Some(_) if line.contains("is_ahead=true") => counts.ahead += 1,
                Some(at) => counts.outcomes[at] += 1,
                None => {}
            }
        }
    }
}

impl Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.lock().unwrap();
        let mut faults = Table::new(&["Fault", "Struck"]);
        for (fault, count) in &counts.faults {
            faults.row(&[&fault.name(), count]);
        }
        faults.row(&[&"All faults", &counts.faults.values().sum::<usize>()]);

        let mut requests = Table::new(&["Requests", "Count"]);
        requests.row(&[&"Right", &counts.requests]);
        requests.row(&[&"With an edit to an input meanwhile", &counts.during_edits]);
        requests.row(&[&"With warnings", &counts.warned]);
        requests.row(&[&"With errors", &counts.failed]);
        for (name, count) in OUTCOMES.iter().zip(counts.outcomes) {
            requests.row(&[&format!("Logged as {}", name.to_lowercase()), &count]);
        }
        requests.row(&[&"Jobs ahead of a build", &counts.ahead]);
        requests.row(&[&"`input_changed` without an edit", &counts.false_changes]);

        let mut recoveries = Table::new(&["First quiet build with only direct hits", "Rounds"]);
        for (builds, rounds) in &counts.recoveries {
            recoveries.row(&[builds, rounds]);
        }
        write!(out, "## Faults\n\n{faults}\n{requests}\n{recoveries}")
    }
}
