//! The statistics as sccache lays them out for people.

use std::collections::BTreeMap;
use std::time::Duration;

use super::stats::{Grouping, Report, Split};
use crate::commands::output::Output;

impl Report {
    pub fn print(&self, grouping: Grouping, out: &mut Output) {
        let counters = self.counters(grouping);
        let width = counters.0.iter().map(|row| row.0.len()).max().unwrap_or(0);
        counters.print(width, out);
        if !self.stats.not_cached.is_empty() {
            let mut reasons = Rows::default();
            for (reason, &count) in &self.stats.not_cached {
                reasons.count(reason, count);
            }
            out.document("\nNon-cacheable reasons:\n");
            reasons.print(width, out);
            out.line("");
        }
        let bases = match &self.basedirs[..] {
            [] => "(none)".to_owned(),
            listed => listed.join(", "),
        };
        let is_direct = if self.use_preprocessor_cache_mode {
            "yes"
        } else {
            "no"
        };
        for (label, text) in [
            ("Cache location", self.cache_location.as_str()),
            ("Base directories", &bases),
            ("Use direct/preprocessor mode?", is_direct),
            ("Version (client)", self.version),
        ] {
            out.line(format_args!("{label:width$} {text}"));
        }
        let mut sizes = Rows::default();
        sizes.size("Cache size", self.cache_size);
        if let Some(limit) = self.max_cache_size {
            sizes.size("Max cache size", limit);
        }
        sizes.print(width, out);
    }

    fn counters(&self, grouping: Grouping) -> Rows {
        let stats = &self.stats;
        let mut rows = Rows::default();
        rows.count("Compile requests", stats.compile_requests);
        rows.count("Compile requests executed", stats.requests_executed);
        rows.split("Cache hits", &stats.cache_hits, grouping);
        rows.split("Cache misses", &stats.cache_misses, grouping);
        rows.rates(&stats.cache_hits, &stats.cache_misses, grouping);
        rows.count("Cache timeouts", stats.cache_timeouts);
        rows.count("Cache read errors", stats.cache_read_errors);
        rows.count("Forced recaches", stats.forced_recaches);
        rows.count("Cache write errors", stats.cache_write_errors);
        rows.split("Cache errors", &stats.cache_errors, grouping);
        rows.count("Compilations", stats.compilations);
        rows.count("Compilation failures", stats.compile_fails);
        rows.count(
            "Non-cacheable compilations",
            stats.non_cacheable_compilations,
        );
        rows.count("Non-cacheable calls", stats.requests_not_cacheable);
        rows.count("Non-compilation calls", stats.requests_not_compile);
        rows.count(
            "Unsupported compiler calls",
            stats.requests_unsupported_compiler,
        );
        let hits = stats.cache_hits.total();
        rows.average(
            "Average cache write",
            stats.cache_write_duration,
            stats.cache_writes,
        );
        rows.average(
            "Average compiler",
            stats.compiler_write_duration,
            stats.compilations,
        );
        rows.average(
            "Average cache read hit",
            stats.cache_read_hit_duration,
            hits,
        );
        rows.count("Failed distributed compilations", stats.dist_errors);
        rows
    }
}

/// A label, a number and its unit.
#[derive(Default)]
struct Rows(Vec<(String, String, &'static str)>);

impl Rows {
    fn count(&mut self, label: &str, count: u64) {
        self.0.push((label.to_owned(), count.to_string(), ""));
    }

    fn split(&mut self, label: &str, split: &Split, grouping: Grouping) {
        self.count(label, split.total());
        for (group, &count) in split.by(grouping) {
            self.count(&format!("{label} ({group})"), count);
        }
    }

    fn rate(&mut self, label: String, hits: u64, misses: u64) {
        self.0.push(match hits + misses {
            0 => (label, "-".to_owned(), ""),
            all => (
                label,
                format!("{:.2}", 100.0 * hits as f64 / all as f64),
                "%",
            ),
        });
    }

    fn rates(&mut self, hits: &Split, misses: &Split, grouping: Grouping) {
        self.rate("Cache hits rate".to_owned(), hits.total(), misses.total());
        let mut groups: BTreeMap<_, [u64; 2]> = BTreeMap::new();
        for (side, split) in [hits, misses].into_iter().enumerate() {
            for (group, &count) in split.by(grouping) {
                groups.entry(group).or_default()[side] = count;
            }
        }
        for (group, [hits, misses]) in groups {
            self.rate(format!("Cache hits rate ({group})"), hits, misses);
        }
    }

    fn average(&mut self, label: &str, time: Duration, count: u64) {
        let seconds = if count > 0 {
            time.as_secs_f64() / count as f64
        } else {
            0.0
        };
        self.0
            .push((label.to_owned(), format!("{seconds:.3}"), "s"));
    }

    fn size(&mut self, label: &str, bytes: u64) {
        let power = (bytes.max(1).ilog2() / 10).min(4);
        let number = bytes as f64 / (1_u64 << (10 * power)) as f64;
        let unit = ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize];
        self.0
            .push((label.to_owned(), format!("{number:.0}"), unit));
    }

    fn print(&self, labels: usize, out: &mut Output) {
        for (label, number, unit) in &self.0 {
            out.line(format!("{label:labels$} {number:>8} {unit}").trim_end());
        }
    }
}
