//! The last decision for one source, or for the output of one link.

use recut_protocol::{Cause, CompiledFunction, Decision, Outcome};
use serde_json::{Value, json};

use crate::causes::reason;
use crate::commands::output::Output;
use crate::obstacles::Obstacle;

pub fn object(decision: &Decision) -> Value {
    let function = |it: &CompiledFunction| json!({"name": it.name, "reason": it.reason});
    json!({
        "source": decision.source.to_string(),
        "rung": decision.outcome.rung(),
        "checking": decision.outcome == Outcome::Checking,
        "precompiled": decision.outcome == Outcome::Precompiled,
        "functions": decision.functions().iter().map(function).collect::<Vec<_>>(),
        "reason": reason(decision),
        "advice": advice(decision),
        "seconds": decision.duration.as_secs_f64(),
        "trials": decision.trials,
        "preprocessed_bytes": decision.preprocessed_bytes,
        "slicer_micros": decision.slicer_time.as_micros() as u64,
    })
}

pub fn describe(decision: &Decision, out: &mut Output) {
    let verb = match decision.outcome {
        Outcome::Direct => "reused (direct hit)",
        Outcome::Slice => "reused (slice hit)",
        Outcome::Bypassed(_) => "not cached",
        _ if decision.is_link => "linked",
        Outcome::Spliced => "spliced",
        Outcome::Precompiled => "compiled on precompiled includes",
        Outcome::Compiled | Outcome::Checking => "compiled",
    };
    out.line(format!(
        "{}: {verb} because {}",
        decision.source,
        reason(decision)
    ));
    for CompiledFunction { name, reason, .. } in decision.functions() {
        out.line(format!("  compiled `{name}`, which {reason}"));
    }
    if let Some(advice) = advice(decision) {
        out.line(format!("  what to do: {advice}"));
    }
}

fn advice(decision: &Decision) -> Option<String> {
    if matches!(decision.outcome, Outcome::Direct | Outcome::Slice) {
        return None;
    }
    let by_cause = match &decision.cause {
        Cause::WarningsMayDiffer => Some("fix the warnings that it prints"),
        Cause::ExpandsTime => Some("set SOURCE_DATE_EPOCH"),
        _ => None,
    };
    Obstacle::of(decision)
        .map(|it| it.remedy())
        .or(by_cause.map(Into::into))
}
