//! What the passes show, side by side.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use recut_object::Verdict;

use super::archive::Archive;
use super::history::{History, abbreviate};
use super::pass::{Compile, Pass};
use super::{Options, Tool};
use crate::files;
use crate::markdown::{Table, Targets, duration, or_dash, ratio, share};
use crate::verdicts::Verdicts;

pub fn print(
    options: &Options,
    history: &History,
    passes: &[(Tool, Pass)],
    archive: &Archive,
) -> Result<()> {
    let find = |wanted| {
        passes
            .iter()
            .find(|(tool, _)| *tool == wanted)
            .map(|(_, pass)| pass)
    };
    let Some((baseline_tool, baseline)) = passes.first() else {
        return Ok(());
    };
    let recompiles = baseline.recompiles().count() as u64;
    let ceiling = baseline
        .recompiles()
        .filter(|(_, compile)| compile.unchanged)
        .count() as u64;
    println!(
        "## Replay of {} commits after {}\n",
        history.commits.len(),
        abbreviate(&history.base)
    );
    println!(
        "{} units, {recompiles} recompiles. Ceiling: {ceiling} ({}) gave the same object as \
         before, in the {baseline_tool} pass.\n",
        baseline.cold.compiles.len(),
        share(ceiling, recompiles)
    );
    println!("{}", overview(passes, find(Tool::Plain)));

    let Some(recut) = find(Tool::Recut) else {
        return Ok(());
    };
    let (answers, requests) = (recut.answers(), recut.recompiles().count() as u64);
    println!(
        "recut: {} direct, {} slice, {} spliced, {} compiled (of which {} checking), {} bypassed.\n",
        answers.direct,
        answers.slice,
        answers.spliced,
        answers.compiled,
        answers.checking,
        answers.bypassed
    );
    if options.verbose {
        print_needless_compiles(recut, baseline);
    }

    let mut targets = Targets::new();
    if let Some(percent) = options.target {
        let spared = answers.hits() + answers.checking;
        targets.add(
            format!("At least {percent}% avoided or only checking"),
            share(spared, requests),
            100.0 * spared as f64 >= percent * requests as f64,
        );
    }
    if let Some(ccache) = find(Tool::Ccache) {
        recut.footprint.judge(ccache.footprint, &mut targets);
    }
    let mut different = 0;
    if let Some(plain) = find(Tool::Plain) {
        let verdicts = compare(plain, recut, archive, options.mismatches.clone())?;
        different = verdicts.different;
        targets.add("No different object", verdicts, different == 0);
    } else {
        targets.add("No different object", "not compared: no plain pass", false);
    }
    println!("{targets}");
    ensure!(
        different == 0,
        "{different} objects differ from the plain compiler's"
    );
    Ok(())
}

fn overview(passes: &[(Tool, Pass)], plain: Option<&Pass>) -> Table {
    let mut table = Table::new(&[
        "Tool",
        "Recompiles",
        "Avoided",
        "Share",
        "Checking",
        "Share with checking",
        "Wall",
        "Speed-up",
        "CPU",
        "CPU speed-up",
        "Cold CPU",
        "Times from",
    ]);
    for (tool, pass) in passes {
        let (answers, recompiles) = (pass.answers(), pass.recompiles().count() as u64);
        let checking = (*tool == Tool::Recut).then_some(answers.checking);
        table.row(&[
            tool,
            &recompiles,
            &answers.hits(),
            &share(answers.hits(), recompiles),
            &or_dash(checking),
            &or_dash(checking.map(|checking| share(answers.hits() + checking, recompiles))),
            &duration(pass.wall()),
            &or_dash(plain.map(|plain| ratio(plain.wall() / pass.wall()))),
            &duration(pass.cpu()),
            &or_dash(plain.map(|plain| ratio(plain.cpu() / pass.cpu()))),
            &duration(pass.cold.cpu),
            &if pass.saved {
                "a saved pass"
            } else {
                "this run"
            },
        ]);
    }
    table
}

fn by_commit_and_unit(pass: &Pass) -> HashMap<(&str, &Path), &Compile> {
    pass.all_compiles()
        .map(|(build, compile)| ((build.commit.as_str(), compile.unit.as_path()), compile))
        .collect()
}

/// Judges every object after every build, so a recompile that one pass left out is caught too.
fn compare(
    plain: &Pass,
    recut: &Pass,
    archive: &Archive,
    mut mismatches: Option<PathBuf>,
) -> Result<Verdicts> {
    let mut verdicts = Verdicts::default();
    let mut latest: BTreeMap<&Path, [Option<&str>; 2]> = BTreeMap::new();
    let rebuilds = plain.rebuilds.iter().zip(&recut.rebuilds);
    for builds in [(&plain.cold, &recut.cold)].into_iter().chain(rebuilds) {
        let mut touched = BTreeMap::new();
        for (side, build) in [builds.0, builds.1].into_iter().enumerate() {
            for compile in &build.compiles {
                let digests = latest.entry(&compile.unit).or_default();
                digests[side] = Some(&compile.digest);
                touched.insert(&compile.unit, *digests);
            }
        }
        let commit = abbreviate(&builds.0.commit);
        for (unit, digests) in touched {
            let read = |digest: Option<&str>| digest.map_or(Ok(Vec::new()), |d| archive.object(d));
            let (expected, actual) = (read(digests[0])?, read(digests[1])?);
            let verdict = recut_object::compare(&expected, &actual);
            verdicts.count(&verdict);
            if let Verdict::Different(how) = verdict {
                let root = match &mismatches {
                    Some(root) => root,
                    None => mismatches.insert(files::scratch()?.keep()),
                };
                let folder = root
                    .join(commit)
                    .join(unit.to_string_lossy().replace('/', "_"));
                files::write(&folder.join("plain.o"), expected)?;
                files::write(&folder.join("recut.o"), actual)?;
                println!("- **Different**, kept in {}: {how}\n", folder.display());
            }
        }
    }
    Ok(verdicts)
}

/// Where the gap to the ceiling is, costliest first.
fn print_needless_compiles(recut: &Pass, baseline: &Pass) {
    let baseline = by_commit_and_unit(baseline);
    let mut needless = Vec::new();
    let mut causes: BTreeMap<(String, &str), (u64, f64)> = BTreeMap::new();
    for (build, compile) in recut.recompiles() {
        let expected = baseline.get(&(build.commit.as_str(), compile.unit.as_path()));
        let (answer, reason) = match &compile.decision {
            Some(decision) if decision.reused() => continue,
            Some(decision) => (decision.to_string(), decision.reason.as_str()),
            None => ("unknown".into(), "`recut why` gave no answer"),
        };
        if expected.is_some_and(|expected| expected.unchanged) {
            let (count, cpu) = causes.entry((answer.clone(), reason)).or_default();
            *count += 1;
            *cpu += compile.cpu;
            needless.push((abbreviate(&build.commit), compile, answer, reason));
        }
    }

    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by(|(_, (a, a_cpu)), (_, (b, b_cpu))| b.cmp(a).then(b_cpu.total_cmp(a_cpu)));
    let mut table = Table::new(&["Compiles", "CPU", "Answer", "Reason"]);
    for ((answer, reason), (count, cpu)) in causes {
        table.row(&[&count, &duration(cpu), &answer, &reason]);
    }
    println!("### Compiles that gave the same object, by reason\n\n{table}");

    needless.sort_by(|a, b| b.1.cpu.total_cmp(&a.1.cpu));
    let mut table = Table::new(&["Commit", "Unit", "CPU", "Answer", "Reason"]);
    for (commit, compile, answer, reason) in needless {
        table.row(&[
            &commit,
            &compile.unit.display(),
            &duration(compile.cpu),
            &answer,
            &reason,
        ]);
    }
    println!("### The same, one by one\n\n{table}");
}
