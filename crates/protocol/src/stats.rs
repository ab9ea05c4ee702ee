//! The outcomes of requests, and their counters.

use std::collections::BTreeMap;
use std::time::Duration;

use recut_cmdline::Bypass;
use serde::{Deserialize, Serialize};

/// How a request was answered. The index stores this, so a new variant goes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Direct,
    Slice,
    Spliced,
    #[default]
    Compiled,
    /// Compiled on precompiled includes.
    Precompiled,
    /// Compiled only to show that changed code which the unit does not use is valid.
    Checking,
    Bypassed(Bypass),
}

impl Outcome {
    /// As the statistics and `why` name it.
    pub fn rung(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Slice => "slice",
            Self::Spliced => "spliced",
            Self::Compiled | Self::Precompiled | Self::Checking => "compiled",
            Self::Bypassed(_) => "bypassed",
        }
    }
}

/// Each request counts in exactly one of the first five fields. The index stores this layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    pub direct: u64,
    pub slice: u64,
    pub spliced: u64,
    pub compiled: u64,
    pub bypassed: u64,
    /// Background work that ran the compiler proper.
    pub ahead: u64,
    /// Part of `compiled`.
    pub checking: u64,
    /// Part of `compiled`.
    pub precompiled: u64,
    pub verify_mismatches: u64,
    /// Adds up to `bypassed`.
    pub bypass_reasons: BTreeMap<String, u64>,
}

/// How much sooner requests ended than the last plain compile of their object. Each request
/// counts in at most one field. The index stores this layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Savings {
    pub direct: Duration,
    pub slice: Duration,
    pub spliced: Duration,
    pub precompiled: Duration,
    /// By the first hit on each result that was made ahead.
    pub ahead: Duration,
}

/// Links and archives that were not bypassed. The index stores this layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkCounts {
    pub hits: u64,
    pub misses: u64,
    /// As in [`Savings`].
    pub saved: Duration,
}

/// Time that builds without recut would not have spent. The index stores this layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overheads {
    /// What requests took beyond the plain command.
    pub misses: Duration,
    /// The same for those that ran a trial, or were compiled to check changed code or a hit.
    pub checks: Duration,
    /// Work ahead, preparing and audits.
    pub background: Duration,
}

impl LinkCounts {
    /// Counts a link, or with a negative `change` takes a count back.
    pub fn add(&mut self, is_hit: bool, change: i64) {
        let counter = if is_hit {
            &mut self.hits
        } else {
            &mut self.misses
        };
        *counter = counter.saturating_add_signed(change);
    }
}

impl Stats {
    /// Counts a request, or with a negative `change` takes a count back.
    pub fn add(&mut self, outcome: Outcome, change: i64) {
        let add = |counter: &mut u64| *counter = counter.saturating_add_signed(change);
        match outcome {
            Outcome::Direct => add(&mut self.direct),
            Outcome::Slice => add(&mut self.slice),
            Outcome::Spliced => add(&mut self.spliced),
            Outcome::Compiled => add(&mut self.compiled),
            Outcome::Precompiled => {
                add(&mut self.compiled);
                add(&mut self.precompiled);
            }
            Outcome::Checking => {
                add(&mut self.compiled);
                add(&mut self.checking);
            }
            Outcome::Bypassed(reason) => self.add_bypass(reason.name(), change),
        }
    }

    pub fn add_bypass(&mut self, reason: &str, change: i64) {
        self.bypassed = self.bypassed.saturating_add_signed(change);
        let count = self.bypass_reasons.entry(reason.to_owned()).or_default();
        *count = count.saturating_add_signed(change);
        self.bypass_reasons.retain(|_, count| *count > 0);
    }
}
