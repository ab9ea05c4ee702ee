//! `recut stats`: the counters, and the time that each rung saved.

use std::time::Duration;

use recut_cmdline::Bypass;
use recut_protocol::{Answer, Command, RemoteCounts, Savings, Stats};
use recut_settings::{Settings, format_size};
use serde_json::Value;

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use super::wording;

pub struct Counters {
    pub stats: Stats,
    pub savings: Savings,
    pub remote: RemoteCounts,
    pub cache_size: u64,
}

impl Counters {
    pub fn from_answer(answer: Answer) -> anyhow::Result<Self> {
        match answer {
            Answer::Stats {
                stats,
                savings,
                remote,
                cache_size,
            } => Ok(Self {
                stats,
                savings,
                remote,
                cache_size,
            }),
            _ => Err(out_of_turn()),
        }
    }

    pub fn time_saved(&self) -> Duration {
        self.savings_by_rung().iter().map(|rung| rung.2).sum()
    }

    /// Each with its JSON key and its label.
    fn savings_by_rung(&self) -> [(&'static str, &'static str, Duration); 5] {
        let saved = self.savings;
        [
            ("direct", "by direct hits", saved.direct),
            ("slice", "by slice hits", saved.slice),
            ("spliced", "by splicing", saved.spliced),
            ("precompiled", "by precompiled includes", saved.precompiled),
            ("ahead", "by compiling ahead", saved.ahead),
        ]
    }
}

pub fn show(daemon: &Daemon, json: bool, zero: bool, out: &mut Output) -> anyhow::Result<()> {
    let counters = Counters::from_answer(daemon.ask(Command::Stats { zero })?)?;
    match json {
        true => out.json(&object(&counters, &daemon.settings)?),
        false => table(&counters, &daemon.settings, out),
    }
    Ok(())
}

pub fn fullness(size: u64, settings: &Settings) -> String {
    match settings.max_size {
        0 => format_size(size),
        limit => format!("{} of {}", format_size(size), format_size(limit)),
    }
}

fn object(counters: &Counters, settings: &Settings) -> anyhow::Result<Value> {
    let mut json = serde_json::to_value(&counters.stats)?;
    json["remote"] = serde_json::to_value(counters.remote)?;
    json["cache_size"] = counters.cache_size.into();
    json["max_size"] = settings.max_size.into();
    for (key, _, saved) in counters.savings_by_rung() {
        json["seconds_saved"][key] = saved.as_secs_f64().into();
    }
    Ok(json)
}

fn table(counters: &Counters, settings: &Settings, out: &mut Output) {
    let stats = &counters.stats;
    let mut row =
        |label: &str, value: &dyn std::fmt::Display| out.line(format_args!("{label:<28}{value}"));
    row("direct hits", &stats.direct);
    row("slice hits", &stats.slice);
    row("spliced", &stats.spliced);
    row("compiled", &stats.compiled);
    row("  to check unused code", &stats.checking);
    row("  on precompiled includes", &stats.precompiled);
    row("bypassed", &stats.bypassed);
    for (reason, count) in &stats.bypass_reasons {
        let advice = Bypass::advice(reason).map(|advice| format!(" ({advice})"));
        row(
            &format!("  {reason}"),
            &format!("{count}{}", advice.unwrap_or_default()),
        );
    }
    row("ahead of the build", &stats.ahead);
    let remote = counters.remote;
    if remote != RemoteCounts::default() || !settings.remotes.list.is_empty() {
        row("hits from remote storage", &remote.hits);
        row("  misses", &remote.misses);
        row("  uploads", &remote.writes);
        row("  errors", &remote.errors());
        row("  timeouts", &remote.timeouts);
    }
    if stats.verify_mismatches > 0 {
        row("VERIFY MISMATCHES", &stats.verify_mismatches);
    }
    row("time saved", &wording::time(counters.time_saved()));
    for (_, label, saved) in counters.savings_by_rung() {
        row(&format!("  {label}"), &wording::time(saved));
    }
    row("cache size", &fullness(counters.cache_size, settings));
}
