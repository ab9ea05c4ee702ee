//! Decisions from when their rung and cause were stored as English.

use std::time::{Duration, SystemTime};

use bstr::BString;
use recut_protocol::{Build, Bypass, Cause, CompiledFunction, Decision, Note, Outcome, Span};
use recut_store::index::{Index, Keyspace};
use serde::{Deserialize, Serialize};

pub const OLD_DECISIONS: Keyspace = Keyspace {
    name: "decisions",
    version: 1,
};
pub const OLD_BUILD: Keyspace = Keyspace {
    name: "build",
    version: 1,
};
pub const OLD_SPANS: Keyspace = Keyspace {
    name: "spans",
    version: 1,
};

#[derive(Serialize, Deserialize)]
pub struct OldDecision {
    source: BString,
    rung: String,
    checking: bool,
    precompiled: bool,
    functions: Vec<(String, String)>,
    cause: String,
    detail: String,
    duration: Duration,
    trials: usize,
    preprocessed_bytes: usize,
    slicer_time: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct OldSpan {
    began: SystemTime,
    folder: BString,
    output: BString,
    waited: Duration,
    saved: Duration,
    peak_memory: u64,
    changed_files: Vec<BString>,
    ahead: Option<OldDecision>,
}

pub fn last_decision(index: &Index, source: &[u8]) -> Option<Decision> {
    index.get(OLD_DECISIONS, source).map(decision)
}

pub fn last_build(index: &Index) -> Build {
    let request = |position: usize| {
        let key = position.to_le_bytes();
        let decision = index.get(OLD_BUILD, &key).map(decision)?;
        // The earliest versions stored no spans.
        let unknown = || {
            Span::new(
                SystemTime::UNIX_EPOCH,
                BString::default(),
                BString::default(),
            )
        };
        Some((
            decision,
            index.get(OLD_SPANS, &key).map_or_else(unknown, span),
        ))
    };
    let count = index.get(OLD_BUILD, b"").unwrap_or(0);
    (0..count).filter_map(request).collect()
}

fn decision(old: OldDecision) -> Decision {
    let outcome = match old.rung.as_str() {
        "direct" => Outcome::Direct,
        "slice" => Outcome::Slice,
        "spliced" => Outcome::Spliced,
        "bypassed" => {
            // The cause reads "of `reason`".
            let reason = old.cause.split('`').nth(1).and_then(|it| it.parse().ok());
            Outcome::Bypassed(reason.unwrap_or(Bypass::DaemonUnavailable))
        }
        _ if old.checking => Outcome::Checking,
        _ if old.precompiled => Outcome::Precompiled,
        _ => Outcome::Compiled,
    };
    let function = |(name, reason)| CompiledFunction {
        name,
        reason,
        is_unchanged: false,
    };
    Decision {
        source: old.source,
        outcome,
        cause: Cause::Recorded {
            text: old.cause,
            functions: old.functions.into_iter().map(function).collect(),
        },
        notes: vec![Note::Recorded(old.detail)],
        duration: old.duration,
        trials: old.trials,
        preprocessed_bytes: old.preprocessed_bytes,
        slicer_time: old.slicer_time,
        ..Decision::default()
    }
}

fn span(old: OldSpan) -> Span {
    Span {
        began: old.began,
        folder: old.folder,
        output: old.output,
        waited: old.waited,
        saved: old.saved,
        peak_memory: old.peak_memory,
        changed_files: old.changed_files,
        ahead: old.ahead.map(decision),
    }
}
