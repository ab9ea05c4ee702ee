//! `recut why`: decisions in the user's terms.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Duration;

use recut_protocol::Decision;
use serde_json::{Value, json};

const MOST_CAUSES: usize = 20;

/// File names and source text must not drive the terminal.
fn printable(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.chars().map(escape).collect()
}

fn reason(decision: &Decision) -> String {
    format!("{}{}", decision.cause, decision.detail)
}

pub fn unit_json(decision: &Decision) -> Value {
    let function = |(name, reason): &(String, String)| json!({"name": name, "reason": reason});
    json!({
        "source": decision.source.to_string(),
        "rung": decision.rung,
        "checking": decision.checking,
        "precompiled": decision.precompiled,
        "functions": decision.functions.iter().map(function).collect::<Vec<_>>(),
        "reason": reason(decision),
        "seconds": decision.duration.as_secs_f64(),
        "trials": decision.trials,
        "preprocessed_bytes": decision.preprocessed_bytes,
        "slicer_micros": decision.slicer_time.as_micros() as u64,
    })
}

pub fn unit(decision: &Decision, report: &mut String) -> fmt::Result {
    let verb = match decision.rung.as_str() {
        "direct" => "reused (direct hit)",
        "slice" => "reused (slice hit)",
        "bypassed" => "not cached",
        _ if decision.precompiled => "compiled on precompiled includes",
        other => other,
    };
    let line = format!("{}: {verb} because {}", decision.source, reason(decision));
    writeln!(report, "{}", printable(&line))?;
    for (name, reason) in &decision.functions {
        writeln!(
            report,
            "{}",
            printable(&format!("  compiled `{name}`, which {reason}"))
        )?;
    }
    Ok(())
}

struct Cause<'a> {
    text: &'a str,
    time: Duration,
    units: usize,
}

/// The causes of compiles, the costliest first.
fn causes(build: &[Decision]) -> Vec<Cause<'_>> {
    let mut causes = BTreeMap::new();
    for decision in build
        .iter()
        .filter(|decision| matches!(&*decision.rung, "spliced" | "compiled" | "bypassed"))
    {
        let cause = causes.entry(&decision.cause).or_insert(Cause {
            text: &decision.cause,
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

pub fn build_json(build: &[Decision]) -> Value {
    let cause = |cause: &Cause| json!({"cause": cause.text, "seconds": cause.time.as_secs_f64(), "units": cause.units});
    json!({
        "requests": build.len(),
        "causes": causes(build).iter().map(cause).collect::<Vec<_>>(),
    })
}

pub fn build(build: &[Decision], report: &mut String) -> fmt::Result {
    if build.is_empty() {
        return writeln!(report, "No build has used this cache yet.");
    }
    let causes = causes(build);
    let compiled: usize = causes.iter().map(|cause| cause.units).sum();
    writeln!(
        report,
        "The last build compiled {compiled} of {} units.",
        build.len()
    )?;
    if compiled > 0 {
        writeln!(report, "\n{:>9} {:>6}  cause", "time", "units")?;
    }
    for Cause { text, time, units } in causes.iter().take(MOST_CAUSES) {
        writeln!(
            report,
            "{:>7.1} s {units:>6}  {}",
            time.as_secs_f64(),
            printable(text)
        )?;
    }
    match causes.len().saturating_sub(MOST_CAUSES) {
        0 => Ok(()),
        more => writeln!(report, "and {more} more; --json lists all"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn causes_are_ranked_by_time_and_stay_text() {
        let decision = |rung: &str, cause: &str, seconds| Decision {
            rung: rung.into(),
            cause: cause.into(),
            duration: Duration::from_secs(seconds),
            ..Decision::default()
        };
        let all = [
            decision("compiled", "a", 3),
            decision("compiled", "b\x1b[2J", 2),
            decision("slice", "c", 9),
            decision("compiled", "b\x1b[2J", 2),
        ];
        let mut report = String::new();
        build(&all, &mut report).unwrap();
        let lines: Vec<_> = report.lines().map(str::trim).collect();
        assert_eq!(lines[0], "The last build compiled 3 of 4 units.");
        assert_eq!(lines[3..], ["4.0 s      2  b\\u{1b}[2J", "3.0 s      1  a"]);
    }
}
