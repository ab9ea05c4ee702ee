//! Requests other than compiles.

use std::io;
use std::time::SystemTime;

use recut_protocol::{Answer, Command, Inventory, Options, Status};
use recut_store::Amount;

use crate::daemon::Daemon;
use crate::link::Link;
use crate::remote::Retry;
use crate::{os, server};

pub fn answer(
    daemon: &'static Daemon,
    link: &Link,
    command: Command,
    options: &Options,
) -> io::Result<()> {
    if let Command::Stats { .. } | Command::Inventory { .. } | Command::Stop = command {
        // One of these is the last that a CI job does before its machine is gone.
        (daemon.remotes).flush(Retry::Sparingly, || link.go_on_waiting())?;
    }
    let answer = match command {
        Command::Stats { zero } => stats(daemon, zero),
        Command::Counters => stats(daemon, false),
        Command::Inventory { count_files } => Answer::Inventory(Box::new(Inventory {
            stats: daemon.counters.read(false),
            details: daemon.counters.details(daemon.cache.take_write_time()),
            remote: daemon.remotes.count(|counts| *counts),
            cache_size: daemon.cache.size(),
            files: if count_files {
                daemon.cache.count_files()
            } else {
                0
            },
        })),
        Command::Compression => {
            let (stored, plain) = daemon.cache.compression();
            Answer::Compression { stored, plain }
        }
        Command::Evict { unused_for } => {
            let cutoff = unused_for.and_then(|age| SystemTime::now().checked_sub(age));
            let Amount { bytes, files } = daemon.cache.clean_up(cutoff);
            Answer::Evicted { bytes, files }
        }
        Command::Start | Command::Status => Answer::Status(Box::new(Status {
            is_out_of_watches: daemon.watched_files.is_out_of_watches(),
            has_watcher: daemon.watched_files.has_watcher(),
            activity: daemon.ahead.describe(daemon),
            remotes: daemon.remotes.describe(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime: daemon.started.elapsed(),
            cache_size: daemon.cache.size(),
            units: daemon.direct.len(),
            watched_paths: daemon.watched_files.watches(),
            index: daemon
                .index
                .folder()
                .map(|folder| os::bytes(&folder).into()),
        })),
        Command::Activity => Answer::Activity(daemon.ahead.describe(daemon)),
        Command::Build => Answer::Build(daemon.decisions.timeline()),
        Command::Watch { path, environment } => {
            match daemon.ahead.watch(daemon, &path, &environment, options) {
                Ok(said) => Answer::Said(said),
                Err(error) => Answer::Failed(format!("{error:#}")),
            }
        }
        Command::Unwatch { path } => Answer::Said(vec![daemon.ahead.unwatch(daemon, &path)]),
        Command::Wait => {
            daemon.watched_files.view();
            let mut remarks = daemon.ahead.wait(daemon, |progress| {
                link.send(&Answer::Progress(progress))?;
                link.go_on_waiting()
            })?;
            daemon.prepared.wait(|| link.go_on_waiting())?;
            remarks.extend((daemon.remotes).flush(Retry::Always, || link.go_on_waiting())?);
            daemon.cache.trim();
            Answer::Waited { remarks }
        }
        Command::Clear => {
            let left = daemon.ahead.rest_during(daemon, || {
                daemon.direct.forget_all();
                daemon.prepared.clear(&daemon.cache);
                daemon.cache.clear()
            });
            match left {
                0 => Answer::Done,
                left => Answer::Failed(format!("{left} bytes could not be removed")),
            }
        }
        Command::Why {
            source: Some(source),
        } => Answer::Decisions(daemon.decisions.last_for(&source).into_iter().collect()),
        Command::Why { source: None } => Answer::Decisions(daemon.decisions.last_build()),
        Command::Stop => {
            daemon.close();
            let _ = link.send(&Answer::Done);
            server::shut_down(&daemon.runtime, "asked to stop");
        }
    };
    daemon.index.flush();
    link.send(&answer)
}

fn stats(daemon: &Daemon, zero: bool) -> Answer {
    let stats = daemon.counters.read(zero);
    let savings = daemon.counters.update_savings(|savings| match zero {
        true => std::mem::take(savings),
        false => *savings,
    });
    if zero {
        daemon.cache.take_write_time();
    }
    Answer::Stats {
        stats,
        savings,
        remote: daemon.remotes.count(|counts| match zero {
            true => std::mem::take(counts),
            false => *counts,
        }),
        cache_size: daemon.cache.size(),
    }
}
