//! `recut why`: decisions in the user's terms.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use recut_protocol::{Answer, Command, CompiledFunction, Decision, Outcome};
use serde_json::{Value, json};

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use super::rung::Rung;
use crate::causes::{self, reason};
use crate::os;

const MOST_CAUSES: usize = 20;

pub fn explain(
    daemon: &Daemon,
    file: Option<&Path>,
    json: bool,
    out: &mut Output,
) -> anyhow::Result<()> {
    let real = |file: &Path| {
        fs::canonicalize(file).with_context(|| format!("cannot find {}", file.display()))
    };
    let source = file
        .map(real)
        .transpose()?
        .map(|path| os::bytes(&path).into());
    let Answer::Decisions(decisions) = daemon.ask(Command::Why { source })? else {
        return Err(out_of_turn());
    };
    match (file, decisions.last()) {
        (Some(file), None) => bail!(
            "no compile of {} is on record; `recut stats` counts calls that were passed to the compiler unread",
            file.display()
        ),
        (Some(_), Some(last)) if json => out.json(&unit_json(last)),
        (Some(_), Some(last)) => unit(last, out),
        (None, _) if json => out.json(&build_json(&decisions)),
        (None, _) => build(&decisions, out),
    }
    Ok(())
}

fn unit_json(decision: &Decision) -> Value {
    let function = |it: &CompiledFunction| json!({"name": it.name, "reason": it.reason});
    json!({
        "source": decision.source.to_string(),
        "rung": decision.outcome.rung(),
        "checking": decision.outcome == Outcome::Checking,
        "precompiled": decision.outcome == Outcome::Precompiled,
        "functions": decision.functions().iter().map(function).collect::<Vec<_>>(),
        "reason": reason(decision),
        "seconds": decision.duration.as_secs_f64(),
        "trials": decision.trials,
        "preprocessed_bytes": decision.preprocessed_bytes,
        "slicer_micros": decision.slicer_time.as_micros() as u64,
    })
}

fn unit(decision: &Decision, out: &mut Output) {
    let verb = match decision.outcome {
        Outcome::Direct => "reused (direct hit)",
        Outcome::Slice => "reused (slice hit)",
        Outcome::Bypassed(_) => "not cached",
        Outcome::Precompiled => "compiled on precompiled includes",
        other => other.rung(),
    };
    out.line(format!(
        "{}: {verb} because {}",
        decision.source,
        reason(decision)
    ));
    for CompiledFunction { name, reason, .. } in decision.functions() {
        out.line(format!("  compiled `{name}`, which {reason}"));
    }
}

/// The compiles of a build that have one cause.
struct Group {
    text: String,
    time: Duration,
    units: usize,
}

/// The causes of compiles, the costliest first.
fn causes(build: &[Decision]) -> Vec<Group> {
    let mut causes = BTreeMap::new();
    for decision in build.iter().filter(|decision| !Rung::of(decision).is_hit()) {
        let text = causes::cause(&decision.cause);
        let cause = causes.entry(text.clone()).or_insert(Group {
            text,
            time: Duration::ZERO,
            units: 0,
        });
        cause.time += decision.duration;
        cause.units += 1;
    }
    let mut causes: Vec<_> = causes.into_values().collect();
    causes.sort_by_key(|cause| Reverse(cause.time));
    causes
}

fn build_json(build: &[Decision]) -> Value {
    let cause = |cause: &Group| json!({"cause": cause.text, "seconds": cause.time.as_secs_f64(), "units": cause.units});
    json!({
        "requests": build.len(),
        "causes": causes(build).iter().map(cause).collect::<Vec<_>>(),
    })
}

fn build(build: &[Decision], out: &mut Output) {
    if build.is_empty() {
        return out.line("No build has used this cache yet.");
    }
    let causes = causes(build);
    let compiled: usize = causes.iter().map(|cause| cause.units).sum();
    out.line(format!(
        "The last build compiled {compiled} of {} units.",
        build.len()
    ));
    if compiled > 0 {
        out.line("");
        out.line(format!("{:>9} {:>6}  cause", "time", "units"));
    }
    for Group { text, time, units } in causes.iter().take(MOST_CAUSES) {
        out.line(format!("{:>7.1} s {units:>6}  {text}", time.as_secs_f64()));
    }
    if let more @ 1.. = causes.len().saturating_sub(MOST_CAUSES) {
        out.line(format!("and {more} more; --json lists all"));
    }
}

#[cfg(test)]
mod tests {
    use recut_protocol::Cause;

    use super::*;

    #[test]
    fn causes_are_ranked_by_time_and_stay_text() {
        let decision = |outcome, cause: &str, seconds| Decision {
            outcome,
            cause: Cause::NotComparable(cause.into()),
            duration: Duration::from_secs(seconds),
            ..Decision::default()
        };
        let all = [
            decision(Outcome::Compiled, "a", 3),
            decision(Outcome::Compiled, "b\x1b[2J", 2),
            decision(Outcome::Slice, "c", 9),
            decision(Outcome::Compiled, "b\x1b[2J", 2),
        ];
        let mut out = Output::default();
        build(&all, &mut out);
        let lines: Vec<_> = out.text().lines().map(str::trim).collect();
        assert_eq!(lines[0], "The last build compiled 3 of 4 units.");
        assert_eq!(lines[3..], ["4.0 s      2  b\\u{1b}[2J", "3.0 s      1  a"]);
    }
}
