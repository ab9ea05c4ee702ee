//! The settings, the daemon's program and the daemon itself.

use std::process::{Command, Stdio};

use recut_protocol::Status;
use recut_settings::{Error, Origin, Settings};

use super::findings::Findings;
use crate::commands::daemon::Daemon;
use crate::commands::status;
use crate::commands::wording::{self, shell_word};

pub fn check_settings(findings: &mut Findings) -> Option<Daemon> {
    let settings = Settings::load()
        .inspect_err(|error| note_bad_settings(error, findings))
        .ok()?;
    findings.fine("the settings are valid");
    let undo = |key: &str| {
        let shown = settings.shown.iter().find(|shown| shown.key == key);
        undo(key, shown.map_or(&Origin::Default, |shown| &shown.origin))
    };
    if settings.disable {
        findings.warning("`disable` is on, so nothing is cached", undo("disable"));
    }
    for warning in &settings.warnings {
        findings.warning(warning, "correct or remove that setting");
    }
    if !settings.watch {
        findings.warning(
            "`watch` is off, so every request checks each input with stat",
            undo("watch"),
        );
    }
    let note = |error: &anyhow::Error| {
        let user = recut_system::user_id();
        let remedy = format!("make room in /tmp, and remove /tmp/recut-{user} if it is not yours");
        findings.problem(format!("{error:#}"), remedy);
    };
    Daemon::find(settings).inspect_err(note).ok()
}

fn note_bad_settings(error: &Error, findings: &mut Findings) {
    let remedy = match error {
        Error::BadValue { key, origin, .. } => {
            format!("correct the value, or {}", undo(key, origin))
        }
        Error::UnknownKey { key, origin, .. } => {
            format!("correct the name, or {}", undo(key, origin))
        }
        Error::BadFile { path, .. } => format!("correct or remove {}", shell_word(path)),
        Error::NoCacheFolder => "export RECUT_DIR=/path/to/a/cache".to_owned(),
        _ => "correct the setting".to_owned(),
    };
    findings.problem(format!("nothing is cached: {error}"), remedy);
}

fn undo(key: &str, origin: &Origin) -> String {
    match origin {
        Origin::Variable(name) => format!("unset {name}"),
        Origin::File(path, _) => format!("remove `{key}` from {}", shell_word(path)),
        Origin::Default | Origin::CommandLine => format!("set RECUT_{}", key.to_uppercase()),
    }
}

pub fn check_daemon_program(findings: &mut Findings) {
    let program = std::env::current_exe()
        .unwrap_or_default()
        .with_file_name("recutd");
    let shown = program.display();
    let run = Command::new(&program)
        .arg("--version")
        .stdin(Stdio::null())
        .output();
    let fault = match run {
        Ok(run) if run.status.success() => {
            let printed = String::from_utf8_lossy(&run.stdout);
            match printed.split_whitespace().last() {
                Some(env!("CARGO_PKG_VERSION")) => return findings.fine(format!("{shown} runs")),
                _ => format!("{shown} is of another version: {}", printed.trim()),
            }
        }
        Ok(run) => format!(
            "{shown} fails ({}): {}",
            run.status,
            String::from_utf8_lossy(&run.stderr).trim()
        ),
        Err(error) => format!("{shown} cannot be run: {error}"),
    };
    let remedy = format!(
        "install recutd {} as {}; in a checkout, `scripts/setup && cargo install --path daemon` builds it",
        env!("CARGO_PKG_VERSION"),
        shell_word(&program)
    );
    findings.problem(fault, remedy);
}

pub fn check_daemon(daemon: &Daemon, findings: &mut Findings) -> Option<Status> {
    let status = status::if_running(daemon);
    match &status {
        Ok(Some(status)) => findings.fine(format!(
            "the daemon answers, and compiling ahead is {}",
            wording::ahead(&status.activity)
        )),
        Ok(None) => findings.unchecked(
            "no daemon is running to ask for its index, counters, watches and trees",
            "recut start && recut doctor",
        ),
        Err(error) => findings.problem(
            format!("{error:#}"),
            match daemon.live_process_id() {
                Some(pid) => format!("kill -KILL {pid} && recut start"),
                None => "recut start".to_owned(),
            },
        ),
    }
    status.ok().flatten()
}
