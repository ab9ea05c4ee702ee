//! Requests other than compiles.

use std::io;

use recut_protocol::{Answer, Command, Status};

use crate::daemon::Daemon;
use crate::link::Link;
use crate::{os, server};

pub fn answer(daemon: &Daemon, link: &Link, command: Command) -> io::Result<()> {
    let answer = match command {
        Command::Stats { zero } => Answer::Stats {
            stats: daemon.counters.read(zero),
            savings: Default::default(),
            cache_size: daemon.cache.size(),
        },
        Command::Status => Answer::Status(Box::new(Status {
            is_out_of_watches: daemon.watched_files.is_out_of_watches(),
            has_watcher: daemon.watched_files.has_watcher(),
            activity: Default::default(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime: daemon.started.elapsed(),
            cache_size: daemon.cache.size(),
            units: daemon.direct.len(),
            watched_paths: daemon.watched_files.watches(),
            index: daemon.index.folder().map(|folder| os::bytes(folder).into()),
        })),
        Command::Activity | Command::Build | Command::Watch { .. } | Command::Unwatch { .. } => {
            Answer::Failed("this daemon does no work ahead".into())
        }
        Command::Wait => {
            daemon.watched_files.view();
            daemon.prepared.wait(|| link.keep_alive());
            daemon.cache.trim();
            Answer::Waited {
                remarks: Vec::new(),
            }
        }
        Command::Clear => {
            daemon.direct.forget_all();
            daemon.prepared.clear(&daemon.cache);
            match daemon.cache.clear() {
                0 => Answer::Done,
                left => Answer::Failed(format!("{left} bytes could not be removed")),
            }
        }
        Command::Why {
            source: Some(source),
        } => Answer::Decisions(daemon.decisions.last_for(&source).into_iter().collect()),
        Command::Why { source: None } => Answer::Decisions(daemon.decisions.last_build()),
        Command::Stop => {
            daemon.prepared.close();
            let _ = link.send(&Answer::Done);
            server::shut_down(&daemon.runtime, "asked to stop");
        }
    };
    link.send(&answer)
}
