//! `recut doctor`: what stands between a build and the cache, and what to do about it.

mod build_files;
mod build_folders;
mod cache;
mod checkouts;
mod costs;
mod file_systems;
mod findings;
mod history;
mod installation;
mod linking;
#[cfg(target_os = "linux")]
mod watches;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::output::Output;
use findings::Findings;

/// Changes nothing, and starts no daemon.
pub fn examine(folder: &Path, out: &mut Output) -> anyhow::Result<ExitCode> {
    let real =
        fs::canonicalize(folder).with_context(|| format!("cannot find {}", folder.display()))?;
    ensure!(real.is_dir(), "{} is not a folder", folder.display());
    let findings = &mut Findings::new(out);

    let daemon = installation::check_settings(findings);
    installation::check_daemon_program(findings);
    let status = daemon
        .as_ref()
        .and_then(|daemon| installation::check_daemon(daemon, findings));
    if let Some(daemon) = &daemon {
        cache::check(daemon, status.as_ref(), findings);
    }
    #[cfg(target_os = "linux")]
    watches::check(status.as_ref(), findings);
    file_systems::check_trees(&real, status.as_ref(), findings);
    build_folders::check(&real, findings);
    if let Some(daemon) = &daemon {
        match status.and_then(|_| daemon.builds(usize::MAX).ok()) {
            Some(builds) => costs::check(&builds, &daemon.settings, findings),
            None => findings.unchecked(
                "only a running daemon knows the recent builds",
                "recut start",
            ),
        }
    }
    Ok(findings.conclude())
}
