//! `recut report`: one HTML page on the last build.

mod costs;
mod links;
mod page;
mod tables;
mod timeline;

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use recut_protocol::{Answer, Command, Decision, Span};

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use super::rung::Rung;

type Request = (Decision, Span);

fn rung((decision, span): &Request) -> Rung {
    span.ahead
        .as_ref()
        .map_or(Rung::of(decision), |_| Rung::Ahead)
}

pub fn write(daemon: &Daemon, file: &Path, out: &mut Output) -> anyhow::Result<()> {
    let Answer::Build(build) = daemon.ask(Command::Build)? else {
        return Err(out_of_turn());
    };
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
    let span = Span {
        began: UNIX_EPOCH + Duration::from_millis(began),
        folder: "/build".into(),
        output: output.into(),
        waited: Duration::ZERO,
        saved: Duration::ZERO,
        peak_memory: 0,
        changed_files: Vec::new(),
        ahead: None,
    };
    (decision, span)
}
