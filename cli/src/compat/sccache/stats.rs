//! recut's statistics under sccache's names. The field names are those of its JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use recut_protocol::{Details, Inventory, Score};
use recut_settings::Settings;
use serde::Serialize;

use super::VERSION;

type Counts = BTreeMap<String, u64>;

#[derive(Clone, Copy)]
pub enum Grouping {
    Language,
    Compiler,
}

#[derive(Serialize)]
pub struct Report {
    pub stats: Stats,
    pub cache_location: String,
    pub cache_size: u64,
    pub max_cache_size: Option<u64>,
    pub use_preprocessor_cache_mode: bool,
    pub version: &'static str,
    pub basedirs: Vec<String>,
    effective_cache_mode: &'static str,
}

#[derive(Default, Serialize)]
pub struct Stats {
    pub compile_requests: u64,
    pub requests_unsupported_compiler: u64,
    pub requests_not_compile: u64,
    pub requests_not_cacheable: u64,
    pub requests_executed: u64,
    pub cache_errors: Split,
    pub cache_hits: Split,
    pub cache_misses: Split,
    pub cache_timeouts: u64,
    pub cache_read_errors: u64,
    pub non_cacheable_compilations: u64,
    pub forced_recaches: u64,
    pub cache_write_errors: u64,
    pub cache_writes: u64,
    pub cache_write_duration: Duration,
    pub cache_read_hit_duration: Duration,
    pub compilations: u64,
    pub compiler_write_duration: Duration,
    pub compile_fails: u64,
    pub not_cached: Counts,
    dist_compiles: Counts,
    pub dist_errors: u64,
    multi_level: Option<()>,
}

#[derive(Default, Serialize)]
pub struct Split {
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

    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    pub fn by(&self, grouping: Grouping) -> &Counts {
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
            links,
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
            compile_requests: hits + compiles + stats.bypassed + links.hits + links.misses,
            requests_unsupported_compiler: take("unknown_compiler"),
            requests_not_compile: take("not_compiling") + links.hits + links.misses,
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
}
