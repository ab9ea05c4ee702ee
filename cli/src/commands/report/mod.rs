//! `recut report`: one HTML page on the last build.

mod costs;
pub mod links;
mod page;
mod tables;
mod timeline;

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use recut_protocol::{Decision, Span};

use super::daemon::Daemon;
use super::output::Output;
use super::rung::Rung;

type Request = (Decision, Span);

fn rung((decision, span): &Request) -> Rung {
    span.ahead
        .as_ref()
        .map_or(Rung::of(decision), |_| Rung::Ahead)
}

pub fn write(daemon: &Daemon, file: &Path, out: &mut Output) -> anyhow::Result<()> {
    let mut build = daemon.builds(1)?.pop().unwrap_or_default();
    // Ninja's log has the links, also those that did not go through recut.
    build.retain(|(decision, span)| !decision.is_link && !span.folder.is_empty());
    ensure!(
        !build.is_empty(),
        "no build is on record; run one through recut first, or `recut doctor` if you have"
    );
    let page = page::render(&build, links::of_build(&build))?;
    if file == "-" {
        out.document(&page);
    } else {
        fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
        out.line(format_args!("Wrote {}", file.display()));
    }
    Ok(())
}

/// A compile of `OUTPUT.c` in `/build`, with its times in milliseconds since the epoch.
#[cfg(test)]
fn request(output: &str, began: u64, duration: u64) -> Request {
    use std::time::{Duration, UNIX_EPOCH};
    let decision = Decision {
        source: format!("/src/{output}.c").into(),
        duration: Duration::from_millis(duration),
        ..Decision::default()
    };
    let span = Span::new(
        UNIX_EPOCH + Duration::from_millis(began),
        "/build".into(),
        output.into(),
    );
    (decision, span)
}
