//! `recut status` and `recut start`: the daemon, and its work ahead of the build.

use std::fmt::Display;
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use recut_protocol::{Activity, Answer, Command, Pull, RemoteStatus, Status, TreeStatus};
use serde_json::{Value, json};

use super::daemon::{Daemon, out_of_turn};
use super::output::Output;
use super::stats::fullness;
use super::wording;

pub fn start(daemon: &Daemon, out: &mut Output) -> anyhow::Result<()> {
    let status = from_answer(daemon.ask(Command::Start)?)?;
    running(daemon, &status, out);
    Ok(())
}

pub fn show(daemon: &Daemon, json: bool, out: &mut Output) -> anyhow::Result<ExitCode> {
    let status = if_running(daemon)?;
    match &status {
        _ if json => out.json(&object(daemon, status.as_ref())),
        Some(status) => running(daemon, status, out),
        None => absent(daemon, out),
    }
    Ok(status.map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS))
}

pub fn if_running(daemon: &Daemon) -> anyhow::Result<Option<Status>> {
    let answer = daemon.ask_if_running(Command::Status)?;
    answer.map(from_answer).transpose()
}

fn from_answer(answer: Answer) -> anyhow::Result<Status> {
    match answer {
        Answer::Status(status) => Ok(*status),
        _ => Err(out_of_turn()),
    }
}

/// The state of compiling ahead as far as the settings show it, for when no daemon runs.
fn activity_by_settings(daemon: &Daemon) -> Activity {
    Activity {
        off: daemon.settings.ahead.off_reason.clone(),
        paused: Some("the daemon is not running".to_owned()),
        ..Activity::default()
    }
}

fn row(out: &mut Output, label: &str, value: impl Display) {
    out.line(format_args!("{label:<10}{value}"));
}

fn absent(daemon: &Daemon, out: &mut Output) {
    let cache = daemon.settings.dir.display();
    out.line(format_args!("The daemon is not running for {cache}."));
    row(out, "ahead", wording::ahead(&activity_by_settings(daemon)));
}

fn running(daemon: &Daemon, status: &Status, out: &mut Output) {
    let Daemon { settings, runtime } = daemon;
    let used = fullness(status.cache_size, settings);
    let watching = format!("{} paths for {} units", status.watched_paths, status.units);
    out.line("The daemon is running.");
    row(out, "pid", status.pid);
    row(out, "version", &status.version);
    row(out, "uptime", format!("{} s", status.uptime.as_secs()));
    row(out, "cache", format!("{} ({used})", settings.dir.display()));
    row(out, "index", status.index.clone().unwrap_or("none".into()));
    row(out, "socket", runtime.socket().display());
    row(out, "log", runtime.log().display());
    row(out, "watching", watching);
    for remote in &status.remotes {
        remote_rows(remote, out);
    }

    let activity = &status.activity;
    let state = wording::ahead(activity);
    match (&settings.ahead.off_reason, &activity.off) {
        (Some(why), None) => {
            row(out, "ahead", format!("off because {why}"));
            row(out, "", format!("for the builds of other callers: {state}"));
        }
        _ => row(out, "ahead", state),
    }
    if activity.off.is_none() {
        row(out, "work", wording::progress(activity.progress));
        if activity.trees.is_empty() {
            row(out, "trees", "none yet; a build or `recut watch` adds one");
        }
    }
    for tree in &activity.trees {
        tree_rows(tree, out);
    }
}

fn remote_rows(remote: &RemoteStatus, out: &mut Output) {
    let access = match remote.is_read_only {
        true => "read-only".to_owned(),
        false => format!("uploads left: {}", remote.uploads),
    };
    row(out, "remote", format!("{} ({access})", remote.url));
    if let Some((why, pause)) = &remote.suspension {
        let pause = pause.as_secs();
        row(
            out,
            "",
            format!("set aside because {why}; next try in {pause} s"),
        );
    }
    if let Some(why) = &remote.last_failure {
        row(out, "", format!("the last upload failed because {why}"));
    }
}

fn tree_rows(tree: &TreeStatus, out: &mut Output) {
    out.line("");
    row(out, "tree", &tree.root);
    for database in &tree.databases {
        row(out, "  follows", database);
    }
    if let Some(pull) = &tree.last_pull {
        row(out, "  git", wording::pull(pull));
    }
    let units = format!(
        "{} ready, {} pending, {} held, {} left to the build",
        tree.ready, tree.pending, tree.held, tree.left_to_build
    );
    row(out, "  units", units);
    for notice in &tree.notices {
        row(out, "  note", notice);
    }
}

fn object(daemon: &Daemon, status: Option<&Status>) -> Value {
    let by_settings = activity_by_settings(daemon);
    let activity = status.map_or(&by_settings, |status| &status.activity);
    let off = by_settings.off.as_ref().or(activity.off.as_ref());
    let (state, reason) = match (off, &activity.paused) {
        (Some(why), _) => ("off", Some(why)),
        (None, Some(why)) => ("paused", Some(why)),
        (None, None) => ("on", None),
    };
    json!({
        "running": status.is_some(),
        "pid": status.map(|it| it.pid),
        "version": status.map(|it| &it.version),
        "uptime_seconds": status.map(|it| it.uptime.as_secs()),
        "cache": daemon.settings.dir.to_string_lossy(),
        "cache_size": status.map(|it| it.cache_size),
        "max_size": daemon.settings.max_size,
        "index": status.and_then(|it| it.index.as_ref()).map(ToString::to_string),
        "socket": daemon.runtime.socket().to_string_lossy(),
        "log": daemon.runtime.log().to_string_lossy(),
        "watched_paths": status.map(|it| it.watched_paths),
        "units": status.map(|it| it.units),
        "ahead": {
            "state": state,
            "reason": reason,
            "done": activity.progress.done,
            "left": activity.progress.left,
            "seconds_left": activity.progress.time_left.as_secs_f64(),
        },
        "remotes": status.iter().flat_map(|it| &it.remotes).map(remote_object).collect::<Value>(),
        "trees": activity.trees.iter().map(tree_object).collect::<Value>(),
    })
}

fn remote_object(remote: &RemoteStatus) -> Value {
    json!({
        "url": remote.url,
        "read_only": remote.is_read_only,
        "set_aside": remote.suspension.as_ref().map(|it| &it.0),
        "retry_in_seconds": remote.suspension.as_ref().map(|it| it.1.as_secs_f64()),
        "uploads_left": remote.uploads,
        "upload_error": remote.last_failure,
    })
}

fn tree_object(tree: &TreeStatus) -> Value {
    let pull = |pull: &Pull| {
        let time = pull.when.duration_since(UNIX_EPOCH).unwrap_or_default();
        json!({"action": pull.action, "commit": pull.commit, "time": time.as_secs()})
    };
    json!({
        "root": tree.root.to_string(),
        "databases": tree.databases.iter().map(ToString::to_string).collect::<Value>(),
        "last_pull": tree.last_pull.as_ref().map(pull),
        "ready": tree.ready,
        "pending": tree.pending,
        "held": tree.held,
        "left_to_build": tree.left_to_build,
        "remarks": tree.notices,
    })
}
