//! `log_file`, `stats_log` and `debug`. Arguments stay out of them, as they may hold secrets.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use recut_protocol::{Answer, Command, Decision, Outcome, Request, RuntimeDir};
use recut_settings::Settings;

use super::counters::{
    Counters, DIRECT_HIT, LINK, PREPROCESSED_HIT, UNCOUNTED, counter_for, timestamp,
};
use super::{OWN_VERSION, config};
use crate::client::{Client, IfAbsent};
use crate::commands::output::printable;
use crate::launcher::Compiler;
use crate::os;

/// Adds a request to the logs that the settings ask for. A log that cannot be written is left out.
pub fn record(
    outcome: Outcome,
    finer: Option<&str>,
    compiler: &Compiler,
    settings: &Settings,
    runtime: &RuntimeDir,
) {
    let ccache = &settings.ccache;
    let log_file = ccache
        .path("log_file")
        .filter(|_| ccache.value("log_file") != "syslog");
    let (stats_log, is_debugging) = (ccache.path("stats_log"), ccache.is_on("debug"));
    if (log_file.is_none() && stats_log.is_none() && !is_debugging) || finer == Some(UNCOUNTED) {
        return;
    }
    let (source, object) = files(compiler);
    let own = match outcome {
        Outcome::Bypassed(reason) => reason.name(),
        other => other.rung(),
    };
    let counter = match finer.unwrap_or(counter_for(own)) {
        DIRECT_HIT if !settings.direct => PREPROCESSED_HIT,
        counter => counter,
    };
    if let Some(path) = stats_log {
        os::append(
            &path,
            &format!("# {}\n{counter}\n", printable(source.display())),
        );
    }
    let reason = match outcome {
        _ if log_file.is_none() && !is_debugging => return,
        Outcome::Bypassed(_) => format!("of `{own}`"),
        _ if counter == LINK => "it is a link".into(),
        _ => decision(&source, settings, runtime).map_or("the daemon was lost".into(), |it| {
            crate::causes::reason(&it)
        }),
    };
    let lines = [
        format!("=== recut {OWN_VERSION} ==="),
        format!("Compiler: {}", compiler.program.display()),
        format!("Source file: {}", source.display()),
        format!("Object file: {}", object.display()),
        format!("Because {reason}"),
        format!("Result: {counter}"),
    ];
    let now = timestamp(Some(SystemTime::now()));
    let stamp = format!("[{} {}]", os::local_time(now, c"%FT%T"), std::process::id());
    let stamped = |line: &String| format!("{stamp} {}\n", printable(line));
    if let Some(path) = log_file {
        os::append(&path, &lines.iter().map(stamped).collect::<String>());
    }
    if is_debugging && let Some(path) = debug_file(&object, now, settings) {
        let shown = config::lines(settings).map(|line| format!("Config: {line}"));
        os::append(
            &path,
            &shown
                .chain(lines)
                .map(|it| stamped(&it))
                .collect::<String>(),
        );
    }
}

/// The source and the object, guessed if the command is not understood.
fn files(compiler: &Compiler) -> (PathBuf, PathBuf) {
    if let Ok(invocation) = compiler.invocation() {
        return (
            os::path(&invocation.source).into(),
            os::path(&invocation.output).into(),
        );
    }
    let named = compiler.args.windows(2).rfind(|pair| pair[0] == "-o");
    let named = named.map(|pair| Path::new(&pair[1]));
    let mut operands = compiler.args.iter().map(Path::new);
    let source = operands.rfind(|path| Some(*path) != named && path.is_file());
    let usual = || Some(Path::new(source?.file_name()?).with_extension("o"));
    let object = named.map(PathBuf::from).or_else(usual);
    (
        source.unwrap_or("".as_ref()).into(),
        object.unwrap_or_default(),
    )
}

fn decision(source: &Path, settings: &Settings, runtime: &RuntimeDir) -> Option<Decision> {
    let source = os::bytes(&source.canonicalize().ok()?).into();
    let request = Request::Command(Command::Why { source });
    match Client::ask(runtime, settings, &request, IfAbsent::Fail)
        .ok()?
        .1
    {
        Answer::Decision(decision) => decision.map(|it| *it),
        _ => None,
    }
}

fn debug_file(object: &Path, now: u64, settings: &Settings) -> Option<PathBuf> {
    let mut path = std::path::absolute(object).ok()?;
    if let Some(folder) = settings.ccache.path("debug_dir") {
        let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        path = folder.join(real.strip_prefix("/").ok()?);
        fs::create_dir_all(path.parent()?).ok()?;
    } else if path.starts_with("/dev") {
        return None;
    }
    let time = os::local_time(now, c"%Y%m%d_%H%M%S");
    Some(path.with_added_extension(format!("{time}_{}.ccache-log", std::process::id())))
}

/// The counters of the `stats_log` file.
pub fn count(settings: &Settings) -> anyhow::Result<Counters> {
    let path = settings
        .ccache
        .path("stats_log")
        .context("`stats_log` is not set")?;
    let text = match fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut counters = Counters::of_calls();
    for line in String::from_utf8_lossy(&text).lines() {
        counters.add(line.trim(), 1);
    }
    Ok(counters)
}
