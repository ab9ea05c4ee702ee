//! `ccache --show-stats`, with the labels and columns that scripts look for.

use std::path::Path;

use recut_protocol::{Inventory, RemoteCounts};
use recut_settings::Settings;

use super::config::{is_binary, size};
use super::counters::{Counters, DIRECT_HIT, ERRORS, MISS, PREPROCESSED_HIT, UNCACHEABLE};
use crate::commands::output::Output;
use crate::os;

#[derive(Default)]
struct Table(Vec<(String, Cell)>);

enum Cell {
    Text(String),
    /// A number, and what it is a part of.
    Figure(String, Option<(String, f64)>),
}

impl Table {
    fn text(&mut self, label: &str, text: impl ToString) {
        self.0
            .push((format!("{label}:"), Cell::Text(text.to_string())));
    }

    fn count(&mut self, label: &str, count: u64) {
        self.share(label, count, 0);
    }

    fn share(&mut self, label: &str, count: u64, total: u64) {
        let whole = (total > 0).then(|| (total.to_string(), count as f64 / total as f64));
        self.0
            .push((format!("{label}:"), Cell::Figure(count.to_string(), whole)));
    }

    fn print(&self, out: &mut Output) {
        let (mut labels, mut parts, mut wholes) = (0, 0, 0);
        for (label, cell) in &self.0 {
            labels = label.len().max(labels);
            if let Cell::Figure(part, whole) = cell {
                parts = part.len().max(parts);
                wholes = whole.as_ref().map_or(0, |it| it.0.len()).max(wholes);
            }
        }
        for (label, cell) in &self.0 {
            let value = match cell {
                Cell::Text(text) => text.clone(),
                Cell::Figure(part, None) => format!("{part:>parts$}"),
                Cell::Figure(part, Some((whole, share))) => {
                    let digits = if *share >= 0.99995 { 1 } else { 2 };
                    let percent = share * 100.0;
                    format!("{part:>parts$} / {whole:>wholes$} ({percent:5.digits$}%)")
                }
            };
            out.line(format!("{label:labels$} {value}").trim_end());
        }
    }

    fn calls(&mut self, counters: &Counters, verbosity: usize) {
        let sum = |group: &[(&str, &str)]| group.iter().map(|it| counters.get(it.0)).sum::<u64>();
        let (hits, misses) = (counters.hits(), counters.get(MISS));
        let all = hits + misses + sum(&UNCACHEABLE) + sum(&ERRORS);
        if all > 0 || verbosity > 1 {
            self.share("Cacheable calls", hits + misses, all);
            self.share("  Hits", hits, hits + misses);
            self.share("    Direct", counters.get(DIRECT_HIT), hits);
            self.share("    Preprocessed", counters.get(PREPROCESSED_HIT), hits);
            self.share("  Misses", misses, hits + misses);
        }
        for (heading, group) in [("Uncacheable calls", &UNCACHEABLE[..]), ("Errors", &ERRORS)] {
            let total = sum(group);
            if total > 0 || verbosity > 1 {
                self.share(heading, total, all);
            }
            for (name, label) in group {
                let count = counters.get(name);
                if verbosity > usize::from(count == 0) {
                    self.share(&format!("  {label}"), count, total);
                }
            }
        }
    }

    fn places(&mut self, counters: &Counters, settings: &Settings, verbosity: usize) {
        let show = |path: Option<&Path>| path.map_or(String::new(), |it| it.display().to_string());
        let time = |name| match counters.get(name) {
            0 => "never".to_owned(),
            seconds => os::local_time(seconds, c"%a %b %e %H:%M:%S %Y"),
        };
        let ccache = &settings.ccache;
        let file = ccache.cache_file.as_deref().or(settings.file.as_deref());
        self.text("Cache directory", settings.named_dir().display());
        self.text("Config file", show(file));
        self.text("Directory config file", show(ccache.tree_file.as_deref()));
        self.text("System config file", show(ccache.system_file.as_deref()));
        self.text("Stats updated", time("stats_updated_timestamp"));
        if verbosity > 1 {
            self.text("Stats zeroed", time("stats_zeroed_timestamp"));
        }
    }

    fn remote(&mut self, remote: &RemoteCounts, verbosity: usize) {
        self.text("Remote storage", "");
        self.share("  Hits", remote.hits, remote.hits + remote.misses);
        self.share("  Misses", remote.misses, remote.hits + remote.misses);
        if verbosity > 0 {
            self.count("  Reads", remote.reads + remote.read_misses);
            self.count("  Writes", remote.writes);
        }
        let errors = remote.errors();
        for (label, count) in [("  Errors", errors), ("  Timeouts", remote.timeouts)] {
            if verbosity > 1 || count > 0 {
                self.count(label, count);
            }
        }
    }

    fn fullness(&mut self, bytes: u64, settings: &Settings) {
        let (unit, divisor) = match is_binary(settings) {
            true => ("GiB", f64::from(1 << 30)),
            false => ("GB", 1e9),
        };
        let show = |bytes: u64| format!("{:.1}", bytes as f64 / divisor);
        let limit = settings.max_size;
        let whole = (limit > 0).then(|| (show(limit), bytes as f64 / limit as f64));
        self.0.push((
            format!("  Cache size ({unit}):"),
            Cell::Figure(show(bytes), whole),
        ));
    }
}

pub fn of_cache(inventory: &Inventory, settings: &Settings, verbosity: usize, out: &mut Output) {
    let counters = Counters::of_cache(inventory, settings);
    let (hits, misses) = (counters.hits(), counters.get(MISS));
    let mut table = Table::default();
    if verbosity > 0 {
        table.places(&counters, settings, verbosity);
    }
    table.calls(&counters, verbosity);
    if verbosity > 0 && hits + misses > 0 {
        let (direct, preprocessed) = (counters.get(DIRECT_HIT), counters.get(PREPROCESSED_HIT));
        table.text("Successful lookups", "");
        table.share(
            "  Direct",
            direct,
            direct + counters.get("direct_cache_miss"),
        );
        table.share("  Preprocessed", preprocessed, preprocessed + misses);
    }
    table.text("Local storage", "");
    table.fullness(inventory.cache_size, settings);
    if verbosity > 0 {
        table.share("  Files", inventory.files as u64, settings.max_files as u64);
    }
    if verbosity > 0 || hits + misses > 0 {
        table.share("  Hits", counters.get("local_storage_hit"), hits + misses);
        table.share(
            "  Misses",
            counters.get("local_storage_miss"),
            hits + misses,
        );
    }
    if verbosity > 0 {
        table.count("  Reads", hits + misses);
        table.count("  Writes", counters.get("local_storage_write"));
    }
    if verbosity > 1 || inventory.remote != RemoteCounts::default() {
        table.remote(&inventory.remote, verbosity);
    }
    table.print(out);
}

pub fn of_log(counters: &Counters, verbosity: usize, out: &mut Output) {
    let mut table = Table::default();
    table.calls(counters, verbosity);
    table.print(out);
}

pub fn of_compression(stored: u64, plain: u64, out: &mut Output) {
    let ratio = plain.max(1) as f64 / stored.max(1) as f64;
    let saved = 100.0 - 100.0 / ratio;
    let mut table = Table::default();
    table.text("Total data", size(stored, true));
    table.text("  Original size", size(plain, true));
    table.text(
        "  Compression ratio",
        format!("{ratio:.3} x ({saved:.1}% space savings)"),
    );
    table.print(out);
}
