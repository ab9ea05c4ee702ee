//! recut's statistics under ccache's names.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use recut_protocol::Inventory;
use recut_settings::Settings;

use crate::commands::output::Output;

pub const DIRECT_HIT: &str = "direct_cache_hit";
pub const PREPROCESSED_HIT: &str = "preprocessed_cache_hit";
pub const MISS: &str = "cache_miss";
/// ccache caches no links, so hits count here too.
pub const LINK: &str = "called_for_link";
/// For a call that ccache would not count at all.
pub const UNCOUNTED: &str = "uncounted";

/// Each with its label.
pub const UNCACHEABLE: [(&str, &str); 21] = [
    ("autoconf_test", "Autoconf compile/link"),
    ("bad_compiler_arguments", "Bad compiler arguments"),
    (LINK, "Called for linking"),
    ("called_for_preprocessing", "Called for preprocessing"),
    ("disabled", "Ccache disabled"),
    ("compile_failed", "Compilation failed"),
    (
        "compiler_produced_no_output",
        "Compiler output file missing",
    ),
    (
        "compiler_produced_empty_output",
        "Compiler produced empty output",
    ),
    ("compiler_produced_stdout", "Compiler produced stdout"),
    ("could_not_use_modules", "Could not use modules"),
    (
        "could_not_use_precompiled_header",
        "Could not use precompiled header",
    ),
    ("recache", "Forced recache"),
    ("multiple_source_files", "Multiple source files"),
    ("no_input_file", "No input file"),
    ("output_to_stdout", "Output to stdout"),
    ("preprocessor_error", "Preprocessing failed"),
    ("unsupported_code_directive", "Unsupported code directive"),
    ("unsupported_compiler_option", "Unsupported compiler option"),
    (
        "unsupported_environment_variable",
        "Unsupported environment variable",
    ),
    ("unsupported_source_encoding", "Unsupported source encoding"),
    ("unsupported_source_language", "Unsupported source language"),
];

pub const ERRORS: [(&str, &str); 8] = [
    ("compiler_check_failed", "Compiler check failed"),
    ("could_not_find_compiler", "Could not find compiler"),
    ("bad_input_file", "Could not read or parse input file"),
    ("bad_output_file", "Could not write to output file"),
    ("error_hashing_extra_file", "Error hashing extra file"),
    (
        "modified_input_file",
        "Input file modified during compilation",
    ),
    ("internal_error", "Internal error"),
    ("missing_cache_file", "Missing cache file"),
];

/// ccache's counter for a rung, or for a reason to bypass.
pub fn counter_for(own: &str) -> &'static str {
    match own {
        "direct" => DIRECT_HIT,
        "slice" => PREPROCESSED_HIT,
        "spliced" | "compiled" => MISS,
        "disabled" => "disabled",
        "no_source" | "standard_input" => "no_input_file",
        "several_sources" => "multiple_source_files",
        "unsupported_language" => "unsupported_source_language",
        "unsupported_environment" => "unsupported_environment_variable",
        "response_file" | "command_too_long" => "bad_compiler_arguments",
        "special_output" | "output_too_large" => "bad_output_file",
        "special_input" | "text_too_large" | "text_too_intricate" => "bad_input_file",
        "precompiled_header" => "could_not_use_precompiled_header",
        "modules" => "could_not_use_modules",
        "unknown_compiler" => "compiler_check_failed",
        "extra_file" => "error_hashing_extra_file",
        "input_changed" => "modified_input_file",
        "preprocessor_failed" => "preprocessor_error",
        "output_unreadable" => "compiler_produced_no_output",
        "empty_output" => "compiler_produced_empty_output",
        "daemon_unavailable" | "store_failed" => "internal_error",
        "time_macro"
        | "assembler_include"
        | "embed"
        | "pragma_dependency"
        | "pragma_target"
        | "pragma_once_twins"
        | "unbounded_has_include" => "unsupported_code_directive",
        _ => "unsupported_compiler_option",
    }
}

pub struct Counters(BTreeMap<&'static str, u64>);

impl Counters {
    /// Only those that tell how calls ended, all zero.
    pub fn of_calls() -> Self {
        let problems = UNCACHEABLE.iter().chain(&ERRORS).map(|(name, _)| *name);
        let names = problems.chain([DIRECT_HIT, PREPROCESSED_HIT, MISS]);
        Self(names.map(|name| (name, 0)).collect())
    }

    pub fn of_cache(inventory: &Inventory, settings: &Settings) -> Self {
        let Inventory {
            stats,
            links,
            details,
            remote,
            ..
        } = inventory;
        let mut counters = Self::of_calls();
        // With its direct mode off, ccache has only one kind of hit.
        let renamed = details.direct_all_the_same.min(stats.direct);
        counters.add(DIRECT_HIT, stats.direct - renamed);
        counters.add(PREPROCESSED_HIT, stats.slice + renamed);
        counters.add(MISS, stats.spliced + stats.compiled);
        counters.add(LINK, links.hits + links.misses);
        for (reason, &count) in &stats.bypass_reasons {
            counters.add(counter_for(reason), count);
        }
        for ((own, finer), &count) in &details.refinements {
            let coarse = counters.0.entry(counter_for(own)).or_default();
            let moved = count.min(*coarse);
            *coarse -= moved;
            counters.add(finer, moved);
        }

        let (hits, misses) = (counters.hits(), counters.get(MISS));
        let lookups = stats.slice + renamed + stats.spliced + stats.compiled;
        let writes = (misses + counters.get("recache")).saturating_sub(details.read_only);
        let (hits, local_misses) = (hits.saturating_sub(remote.hits), misses + remote.hits);
        counters.0.extend([
            (
                "direct_cache_miss",
                lookups.saturating_sub(details.indirect),
            ),
            ("preprocessed_cache_miss", misses),
            ("local_storage_hit", hits),
            ("local_storage_miss", local_misses),
            ("local_storage_read_hit", hits),
            ("local_storage_read_miss", local_misses),
            ("local_storage_write", writes),
            ("remote_storage_hit", remote.hits),
            ("remote_storage_miss", remote.misses),
            ("remote_storage_read_hit", remote.reads),
            ("remote_storage_read_miss", remote.read_misses),
            ("remote_storage_write", remote.writes),
            ("remote_storage_error", remote.errors()),
            ("remote_storage_timeout", remote.timeouts),
            // Scripts look for this counter, but recut has nothing that corresponds to it.
            ("cleanups_performed", 0),
            ("cache_size_kibibyte", inventory.cache_size.div_ceil(1024)),
            ("max_cache_size_kibibyte", settings.max_size / 1024),
            ("files_in_cache", inventory.files as u64),
            ("max_files_in_cache", settings.max_files as u64),
            (
                "stats_updated_timestamp",
                timestamp(details.updated.or(details.zeroed)),
            ),
            ("stats_zeroed_timestamp", timestamp(details.zeroed)),
        ]);
        counters
    }

    /// Passes over a name that is not a counter's.
    pub fn add(&mut self, name: &str, count: u64) {
        if let Some(counter) = self.0.get_mut(name) {
            *counter += count;
        }
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn hits(&self) -> u64 {
        self.get(DIRECT_HIT) + self.get(PREPROCESSED_HIT)
    }

    pub fn print(&self, is_json: bool, out: &mut Output) -> anyhow::Result<()> {
        if is_json {
            out.json(&serde_json::to_value(&self.0)?);
        } else {
            for (name, count) in &self.0 {
                out.document(&format!("{name}\t{count}\n"));
            }
        }
        Ok(())
    }
}

pub fn timestamp(time: Option<SystemTime>) -> u64 {
    let since = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_secs())
}
