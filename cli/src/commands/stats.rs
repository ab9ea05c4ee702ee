//! `recut stats`: the counters, and the time that was saved and spent.

use std::time::Duration;

use recut_cmdline::Bypass::{self, *};
use recut_protocol::{Answer, Command, RemoteCounts, Totals};
use recut_settings::{Settings, format_size};
use serde_json::Value;

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use super::wording;
use crate::bypasses;

/// Its JSON key, its label and its length.
type Time = (&'static str, &'static str, Duration);

pub fn totals(answer: Answer) -> anyhow::Result<Totals> {
    match answer {
        Answer::Stats(totals) => Ok(*totals),
        _ => Err(out_of_turn()),
    }
}

fn saved(totals: &Totals) -> [Time; 6] {
    let saved = totals.savings;
    [
        ("direct", "by direct hits", saved.direct),
        ("slice", "by slice hits", saved.slice),
        ("spliced", "by splicing", saved.spliced),
        ("precompiled", "by precompiled includes", saved.precompiled),
        ("ahead", "by compiling ahead", saved.ahead),
        ("links", "by link hits", totals.links.saved),
    ]
}

fn spent(totals: &Totals) -> [Time; 3] {
    let spent = totals.overheads;
    [
        ("misses", "on slower misses", spent.misses),
        ("checks", "on trials and checks", spent.checks),
        ("background", "in the background", spent.background),
    ]
}

fn sum(times: &[Time]) -> Duration {
    times.iter().map(|time| time.2).sum()
}

/// With a minus sign if recut has cost more time than it has saved.
pub fn net_time(totals: &Totals) -> String {
    let (saved, spent) = (sum(&saved(totals)), sum(&spent(totals)));
    let sign = if saved < spent { "-" } else { "" };
    format!("{sign}{}", wording::time(saved.abs_diff(spent)))
}

pub fn show(daemon: &Daemon, json: bool, zero: bool, out: &mut Output) -> anyhow::Result<()> {
    let totals = totals(daemon.ask(Command::Stats { zero })?)?;
    match json {
        true => out.json(&object(&totals, &daemon.settings)?),
        false => table(&totals, &daemon.settings, out),
    }
    Ok(())
}

pub fn fullness(size: u64, settings: &Settings) -> String {
    match settings.max_size {
        0 => format_size(size),
        limit => format!("{} of {}", format_size(size), format_size(limit)),
    }
}

fn object(totals: &Totals, settings: &Settings) -> anyhow::Result<Value> {
    let mut json = serde_json::to_value(&totals.stats)?;
    json["link_hits"] = totals.links.hits.into();
    json["link_misses"] = totals.links.misses.into();
    json["remote"] = serde_json::to_value(totals.remote)?;
    json["cache_size"] = totals.cache_size.into();
    json["max_size"] = settings.max_size.into();
    let (saved, spent) = (saved(totals), spent(totals));
    for (object, times) in [("seconds_saved", &saved[..]), ("seconds_spent", &spent)] {
        for (key, _, time) in times {
            json[object][key] = time.as_secs_f64().into();
        }
    }
    json["net_seconds_saved"] = (sum(&saved).as_secs_f64() - sum(&spent).as_secs_f64()).into();
    Ok(json)
}

fn table(totals: &Totals, settings: &Settings, out: &mut Output) {
    let stats = &totals.stats;
    let mut row =
        |label: &str, value: &dyn std::fmt::Display| out.line(format_args!("{label:<28}{value}"));
    row("direct hits", &stats.direct);
    row("slice hits", &stats.slice);
    row("spliced", &stats.spliced);
    row("compiled", &stats.compiled);
    row("  to check unused code", &stats.checking);
    row("  on precompiled includes", &stats.precompiled);
    row("link hits", &totals.links.hits);
    row("link misses", &totals.links.misses);
    row("bypassed", &stats.bypassed);
    for (reason, count) in &stats.bypass_reasons {
        // The remedies for other reasons name a flag or a file, which `recut doctor` knows.
        let is_general = |it: &Bypass| {
            matches!(
                it,
                ProgramDatabase | PrecompiledHeader | MemoryLimit | TimeMacro | Untraceable
            )
        };
        let remedy = reason
            .parse()
            .ok()
            .filter(is_general)
            .and_then(bypasses::remedy);
        let remedy = remedy.map(|remedy| format!(" ({remedy})"));
        row(
            &format!("  {reason}"),
            &format!("{count}{}", remedy.unwrap_or_default()),
        );
    }
    row("ahead of the build", &stats.ahead);
    let remote = totals.remote;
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
    for (title, times) in [
        ("time saved", &saved(totals)[..]),
        ("time spent", &spent(totals)),
    ] {
        row(title, &wording::time(sum(times)));
        for (_, label, time) in times {
            row(&format!("  {label}"), &wording::time(*time));
        }
    }
    row("net time saved", &net_time(totals));
    row("cache size", &fullness(totals.cache_size, settings));
}
