//! Each stage's tables, printed as soon as it ends.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use recut_object::Verdict;

use super::runner::{Stage, UnitResult};
use super::unit::{Run, Unit};
use crate::caches::Decision;
use crate::footprint::Footprint;
use crate::markdown::{Table, Targets, duration, or_dash, ratio};
use crate::verdicts::Verdicts;

const MOST_COLD_COST: f64 = 1.05;
const LEAST_WARM_GAIN: f64 = 8.0;

pub struct Report {
    tree: PathBuf,
    targets: Targets,
    failures: usize,
}

/// Sums over the units of a stage.
#[derive(Clone, Copy)]
struct Times {
    wall: f64,
    cpu: f64,
}

impl Report {
    pub fn new(tree: PathBuf) -> Self {
        Self {
            tree,
            targets: Targets::new(),
            failures: 0,
        }
    }

    pub fn cold(&mut self, stage: &Stage) {
        println!("### cold: {} units\n", stage.results.len());
        for (unit, _) in &stage.rejected {
            println!("Left out, as it does not compile: {}\n", self.name(unit));
        }
        self.print("cold", stage);
        let [plain, _, recut] = times(stage);
        let cost = recut.wall / plain.wall;
        let target = format!("cold: at most {} the plain time", ratio(MOST_COLD_COST));
        self.targets
            .add(target, ratio(cost), cost <= MOST_COLD_COST);
    }

    pub fn warm(&mut self, stage: &Stage) {
        let (hits, count) = (stage.recut_hits, stage.results.len() as u64);
        println!("### warm: {count} units\n");
        self.print("warm", stage);
        let [_, ccache, recut] = times(stage);
        let gain = ccache.wall / recut.wall;
        let target = format!("warm: {} as fast as ccache", ratio(LEAST_WARM_GAIN));
        self.targets
            .add(target, ratio(gain), gain >= LEAST_WARM_GAIN);
        self.targets.add(
            "warm: all units hit",
            format!("{hits} of {count}"),
            hits == count,
        );
        if hits != count {
            self.fail(format!("warm: only {hits} of {count} units hit"));
        }
    }

    pub fn edit(&mut self, name: &str, candidates: usize, stage: &Stage) -> Result<()> {
        if let Some((unit, messages)) = stage.rejected.first() {
            bail!(
                "after `{name}`, {} does not compile:\n{messages}",
                self.name(unit)
            );
        }
        let count = stage.results.len();
        println!("### {name}: {count} of {candidates} units are out of date\n");
        if count > 0 {
            self.print(name, stage);
        }
        Ok(())
    }

    /// Prints only what is wrong.
    pub fn check(&mut self, name: &str, stage: &Stage) {
        for result in &stage.results {
            let unit = self.name(&result.unit);
            for (tool, checked) in [("ccache", &result.ccache), ("recut", &result.recut)] {
                if let Verdict::Different(how) = &checked.verdict {
                    self.fail(format!(
                        "{name}: wrong object from {tool} for {unit}: {how}"
                    ));
                }
            }
            if result.recut.run.messages != result.plain.run.messages {
                self.fail(format!("{name}: wrong messages from recut for {unit}"));
            }
        }
    }

    pub fn finish(mut self, (recut, ccache): (Footprint, Footprint)) -> Result<()> {
        recut.judge(ccache, &mut self.targets);
        println!("{}", self.targets);
        ensure!(self.failures == 0, "{} checks failed", self.failures);
        Ok(())
    }

    fn fail(&mut self, what: impl Display) {
        println!("**Failed.** {what}\n");
        self.failures += 1;
    }

    fn print(&mut self, name: &str, stage: &Stage) {
        println!("{}\n{}", totals(stage), self.units(stage));
        self.check(name, stage);
    }

    fn units(&self, stage: &Stage) -> Table {
        let mut table = Table::new(&["Unit", "Plain", "ccache", "recut", "Answer", "Because"]);
        for (result, decision) in stage.results.iter().zip(&stage.decisions) {
            table.row(&[
                &self.name(&result.unit),
                &duration(result.plain.run.wall),
                &duration(result.ccache.run.wall),
                &duration(result.recut.run.wall),
                &or_dash(decision.as_ref()),
                &or_dash(decision.as_ref().map(|it| &it.reason)),
            ]);
        }
        table
    }

    fn name(&self, unit: &Unit) -> String {
        let path = unit.source.strip_prefix(&self.tree);
        path.unwrap_or(&unit.source).display().to_string()
    }
}

/// Of the plain compiler, ccache, and recut with its daemon.
fn times(stage: &Stage) -> [Times; 3] {
    let sum = |run: fn(&UnitResult) -> &Run, more_cpu: f64| Times {
        wall: stage.results.iter().map(|it| run(it).wall).sum(),
        cpu: stage.results.iter().map(|it| run(it).cpu).sum::<f64>() + more_cpu,
    };
    [
        sum(|it| &it.plain.run, 0.0),
        sum(|it| &it.ccache.run, 0.0),
        sum(|it| &it.recut.run, stage.daemon_cpu),
    ]
}

fn totals(stage: &Stage) -> Table {
    let mut table = Table::new(&[
        "Tool",
        "Answers",
        "Objects",
        "Wall time",
        "Speed against plain",
        "Processor time",
        "Of it in the daemon",
    ]);
    let [plain, ccache, recut] = times(stage);
    let mut add = |tool: &str, answers: &str, objects: Option<Verdicts>, times: Times, daemon| {
        table.row(&[
            &tool,
            &answers,
            &or_dash(objects),
            &duration(times.wall),
            &ratio(plain.wall / times.wall),
            &duration(times.cpu),
            &or_dash(Option::map(daemon, duration)),
        ]);
    };
    let verdicts = |verdict: fn(&UnitResult) -> &Verdict| {
        let mut verdicts = Verdicts::default();
        for result in &stage.results {
            verdicts.count(verdict(result));
        }
        Some(verdicts)
    };
    let hits = format!("{} hits", stage.ccache_hits);
    add("plain", "-", None, plain, None);
    add(
        "ccache",
        &hits,
        verdicts(|it| &it.ccache.verdict),
        ccache,
        None,
    );
    let (answers, daemon) = (answers(&stage.decisions), Some(stage.daemon_cpu));
    add(
        "recut",
        &answers,
        verdicts(|it| &it.recut.verdict),
        recut,
        daemon,
    );
    table
}

/// Such as "2 compiled, 5 slice".
fn answers(decisions: &[Option<Decision>]) -> String {
    let mut counts = BTreeMap::new();
    for decision in decisions {
        let kind = decision
            .as_ref()
            .map_or("unrecorded".into(), ToString::to_string);
        *counts.entry(kind).or_insert(0) += 1;
    }
    let counts = counts.iter().map(|(kind, count)| format!("{count} {kind}"));
    counts.collect::<Vec<_>>().join(", ")
}
