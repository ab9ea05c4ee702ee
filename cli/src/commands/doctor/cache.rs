//! The health of the cache: its folder, its index, and the failures that were counted.

use std::path::Path;

use recut_cmdline::Bypass;
use recut_protocol::{Command, Stats, Status};
use recut_settings::format_size;

use super::file_systems::{self, MOVE_CACHE};
use super::findings::Findings;
use crate::commands::daemon::Daemon;
use crate::commands::stats::totals;
use crate::commands::wording::{count, shell_word};
use crate::os;

/// With less room than this, large objects already fail to be stored.
const NEARLY_FULL: u64 = 64 << 20;

pub fn check(daemon: &Daemon, status: Option<&Status>, findings: &mut Findings) {
    let cache = &daemon.settings.dir;
    // The daemon makes the folder if it is missing.
    let existing = cache.ancestors().find(|it| it.exists()).unwrap_or(cache);
    check_writable(cache, existing, findings);
    let used = status.map(|status| status.cache_size);
    if let Ok(free) = os::free_space(existing) {
        check_room(free, used, daemon.settings.max_size, findings);
    }
    file_systems::check_cache(existing, findings);
    if let Some(status) = status {
        check_index(daemon, status, findings);
        let answer = daemon.ask_if_running(Command::Counters);
        if let Ok(Some(Ok(counters))) = answer.map(|it| it.map(totals)) {
            check_failures(daemon, &counters.stats, findings);
        }
    }
}

fn check_writable(cache: &Path, existing: &Path, findings: &mut Findings) {
    let shown = cache.display();
    if !existing.is_dir() {
        let fault = format!(
            "the cache {shown} cannot be made: {} is a file",
            existing.display()
        );
        return findings.problem(fault, format!("move that file away, or {MOVE_CACHE}"));
    }
    let store = cache.join("store");
    let folders = [existing, &store]
        .into_iter()
        .filter(|folder| folder.exists());
    let mut faults = folders.filter_map(|folder| Some((folder, os::check_writable(folder).err()?)));
    let Some((folder, error)) = faults.next() else {
        return findings.fine(format!("the cache {shown} is writable"));
    };
    let word = shell_word(cache);
    let remedy = match error.kind() {
        std::io::ErrorKind::PermissionDenied if existing == cache => {
            format!("sudo chown -R \"$USER\" {word} && chmod -R u+rwX {word}")
        }
        _ => MOVE_CACHE.to_owned(),
    };
    findings.problem(
        format!("no result can be stored in {}: {error}", folder.display()),
        remedy,
    );
}

fn check_room(free: u64, used: Option<u64>, limit: u64, findings: &mut Findings) {
    let fact = format!("the cache's disk has {} free", format_size(free));
    let reachable = free + used.unwrap_or(0);
    let lower_limit = format!(
        "set `max_size` (RECUT_MAX_SIZE) to {}Mi",
        (reachable >> 21).max(1)
    );
    if free < NEARLY_FULL {
        findings.problem(
            fact,
            format!("free some space, or {lower_limit} and run `recut clear`"),
        );
    } else if limit == 0 {
        findings.warning(format!("{fact}, and the cache has no limit"), lower_limit);
    } else if reachable < limit {
        let growth = format_size(limit - used.unwrap_or(0));
        findings.warning(
            format!("{fact}, and the cache may grow by up to {growth}"),
            lower_limit,
        );
    } else {
        findings.fine(format!(
            "{fact}, enough for its limit of {}",
            format_size(limit)
        ));
    }
}

fn check_index(daemon: &Daemon, status: &Status, findings: &mut Findings) {
    let log = shell_word(&daemon.runtime.log());
    let remedy =
        format!("`grep index {log}` gives the cause; mend it or {MOVE_CACHE}, then `recut stop`");
    match &status.index {
        None => findings.problem(
            "the daemon has no index, so it keeps no statistics or proofs",
            remedy,
        ),
        Some(index) if os::path(index).starts_with(daemon.runtime.path()) => findings.warning(
            format!("the index is in {index}, and may not outlast a reboot"),
            remedy,
        ),
        Some(index) => findings.fine(format!("the index is in {index}")),
    }
}

fn check_failures(daemon: &Daemon, stats: &Stats, findings: &mut Findings) {
    let bypasses = |reason: Bypass| {
        stats
            .bypass_reasons
            .get(reason.name())
            .copied()
            .unwrap_or(0)
    };
    let runtime = &daemon.runtime;
    let failures = [
        (
            stats.verify_mismatches,
            "got a hit that `verify` or an audit found wrong",
            "rebuild with RECUT_MODE=exact, and report the VERIFY MISMATCH in the daemon's log"
                .to_owned(),
        ),
        (
            bypasses(Bypass::StoreFailed),
            "could not store a result (store_failed)",
            format!(
                "make room in the cache and in {}, and make both writable",
                shell_word(runtime.path())
            ),
        ),
        (
            bypasses(Bypass::DaemonUnavailable),
            "found no daemon that answered (daemon_unavailable)",
            format!("look for the cause in {}", shell_word(&runtime.log())),
        ),
    ];
    if failures.iter().all(|failure| failure.0 == 0) {
        findings.fine("no wrong hit, failed store or silent daemon has been counted");
    }
    for (times, fault, remedy) in failures.into_iter().filter(|failure| failure.0 > 0) {
        findings.problem(
            format!("{} {fault}", count(times as usize, "request")),
            format!("{remedy}; then `recut stats --zero`"),
        );
    }
}
