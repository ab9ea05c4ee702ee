//! recut's statistics under sccache's names. The field names are those of its JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use recut_protocol::{Details, Inventory, Score};
use recut_settings::Settings;
use serde::Serialize;

use super::VERSION;
use crate::commands::output::Output;

type Counts = BTreeMap<String, u64>;

#[derive(Clone, Copy)]
pub enum Grouping {
    Language,
    Compiler,
}

#[derive(Serialize)]
pub struct Report {
    stats: Stats,
    cache_location: String,
    cache_size: u64,
    max_cache_size: Option<u64>,
    use_preprocessor_cache_mode: bool,
    version: &'static str,
    basedirs: Vec<String>,
    effective_cache_mode: &'static str,
}

#[derive(Default, Serialize)]
struct Stats {
    compile_requests: u64,
    requests_unsupported_compiler: u64,
    requests_not_compile: u64,
    requests_not_cacheable: u64,
    requests_executed: u64,
    cache_errors: Split,
    cache_hits: Split,
    cache_misses: Split,
    cache_timeouts: u64,
    cache_read_errors: u64,
    non_cacheable_compilations: u64,
    forced_recaches: u64,
    cache_write_errors: u64,
    cache_writes: u64,
    cache_write_duration: Duration,
    cache_read_hit_duration: Duration,
    compilations: u64,
    compiler_write_duration: Duration,
    compile_fails: u64,
    not_cached: Counts,
    dist_compiles: Counts,
    dist_errors: u64,
    multi_level: Option<()>,
}

#[derive(Default, Serialize)]
struct Split {
    counts: Counts,
    adv_counts: Counts,
}

impl Split {
    /// What was counted before `details` were kept is taken for C or C++.
    fn new(total: u64, details: &Details, pick: fn(&Score) -> u64) -> Self {
        let mut split = Self::default();
        let mut left = total;
        for (dialect, score) in &details.dialects {
            let language = match dialect.language.as_str() {
                "cuda" => "CUDA",
                "assembler" => "Assembler",
                _ => "C/C++",
            };
            let count = pick(score).min(left);
            left -= count;
            add(&mut split.counts, language, count);
            let both = format!("{} [{}]", dialect.language, dialect.compiler);
            add(&mut split.adv_counts, &both, count);
        }
        add(&mut split.counts, "C/C++", left);
        split
    }

    fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    fn by(&self, grouping: Grouping) -> &Counts {
        match grouping {
            Grouping::Language => &self.counts,
            Grouping::Compiler => &self.adv_counts,
        }
    }
}

fn add(counts: &mut Counts, name: &str, count: u64) {
    if count > 0 {
        *counts.entry(name.to_owned()).or_default() += count;
    }
}

impl Stats {
    fn new(
        Inventory {
            stats,
            details,
            remote,
            ..
        }: &Inventory,
    ) -> Self {
        let refined = |is_recache: bool| {
            let compiled = details.refinements.iter().filter(|it| it.0.0 == "compiled");
            let chosen = compiled.filter(|it| (it.0.1 == "recache") == is_recache);
            chosen.map(|it| it.1).sum::<u64>()
        };
        let (forced_recaches, compile_fails) = (refined(true), refined(false));
        let mut not_cached = stats.bypass_reasons.clone();
        let mut take = |reason: &str| not_cached.remove(reason).unwrap_or(0);
        let (hits, compiles) = (stats.direct + stats.slice, stats.spliced + stats.compiled);
        let misses = compiles.saturating_sub(compile_fails);
        let cache_write_errors = take("store_failed");
        Self {
            compile_requests: hits + compiles + stats.bypassed,
            requests_unsupported_compiler: take("unknown_compiler"),
            requests_not_compile: take("not_compiling"),
            requests_not_cacheable: not_cached.values().sum(),
            requests_executed: hits + compiles + cache_write_errors,
            cache_hits: Split::new(hits, details, |score| score.hits),
            cache_misses: Split::new(misses, details, |score| score.misses),
            forced_recaches,
            cache_timeouts: remote.timeouts,
            cache_read_errors: remote.read_errors,
            cache_write_errors: cache_write_errors + remote.write_errors,
            cache_writes: misses.saturating_sub(details.read_only),
            cache_write_duration: details.write_time,
            cache_read_hit_duration: details.hit_time,
            compilations: misses + cache_write_errors,
            compiler_write_duration: details.miss_time,
            compile_fails,
            not_cached,
            ..Self::default()
        }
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

impl Report {
    pub fn new(inventory: &Inventory, settings: &Settings) -> Self {
        let local = format!("Local disk: {:?}", settings.named_dir());
        let base_dirs = settings.base_dirs.iter();
        Self {
            stats: Stats::new(inventory),
            cache_location: settings
                .remotes
                .list
                .iter()
                .fold(local, |all, remote| format!("{all}, then {}", remote.url())),
            cache_size: inventory.cache_size,
            max_cache_size: Some(settings.max_size).filter(|&limit| limit > 0),
            use_preprocessor_cache_mode: settings.direct,
            version: VERSION,
            basedirs: base_dirs.map(|it| it.display().to_string()).collect(),
            effective_cache_mode: if settings.read_only {
                "ReadOnly"
            } else {
                "ReadWrite"
            },
        }
    }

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
