//! Requests other than compiles.

use std::io;
use std::time::SystemTime;

use recut_engine::Connection;
use recut_protocol::{Answer, Command, Inventory, Options, Status, Totals};
use recut_records::Records;
use recut_records::remote::Retry;
use recut_store::Amount;
use recut_system as os;

use crate::daemon::Daemon;
use crate::exit::exit;

pub fn answer(
    daemon: &Daemon,
    connection: &Connection,
    command: Command,
    options: &Options,
) -> io::Result<()> {
    let (records, files) = (&daemon.engine.records, &daemon.engine.watched_files);
    if let Command::Stats { .. } | Command::Inventory { .. } | Command::Stop = command {
        // A CI job often ends with one of these commands, so finish the uploads before its machine
        // is gone.
        records
            .remotes
            .flush(Retry::Sparingly, || connection.check_still_connected())?;
    }
    if let Command::Stop
    | Command::Wait
    | Command::Clear
    | Command::Evict { .. }
    | Command::Stats { .. } = command
    {
        daemon.copies.wait(None, || connection.keep_alive());
    }
    let answer = match command {
        Command::Stats { zero } => stats(records, zero),
        Command::Counters => stats(records, false),
        Command::Inventory { count_files } => Answer::Inventory(Box::new(Inventory {
            stats: records.counters.read(false),
            links: records.counters.links.read(false),
            details: records.counters.details(records.cache.take_write_time()),
            remote: records.remotes.counts.update(|counts| *counts),
            cache_size: records.cache.size(),
            files: if count_files {
                records.cache.count_files()
            } else {
                0
            },
        })),
        Command::Compression => {
            let (stored, plain) = records.cache.compression();
            Answer::Compression { stored, plain }
        }
        Command::Evict { unused_for } => {
            let cutoff = unused_for.and_then(|age| SystemTime::now().checked_sub(age));
            let Amount { bytes, files } = records.cache.clean_up(cutoff);
            Answer::Evicted { bytes, files }
        }
        Command::Start | Command::Status => Answer::Status(Box::new(Status {
            is_out_of_watches: files.is_out_of_watches(),
            has_watcher: files.has_watcher(),
            activity: daemon.ahead.describe(),
            remotes: records.remotes.describe(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime: daemon.started.elapsed(),
            cache_size: records.cache.size(),
            units: records.manifests.remembered_units(),
            watched_paths: files.watches(),
            index: daemon
                .database
                .folder()
                .map(|folder| os::bytes(&folder).into()),
        })),
        Command::Activity => Answer::Activity(daemon.ahead.describe()),
        Command::Builds { most } => Answer::Builds(records.decisions.recent_builds(most)),
        Command::Watch { path, environment } => {
            match daemon.ahead.watch(&path, &environment, options) {
                Ok(lines) => Answer::Lines(lines),
                Err(error) => Answer::Failed(format!("{error:#}")),
            }
        }
        Command::Unwatch { path } => Answer::Lines(vec![daemon.ahead.unwatch(&path)]),
        Command::Wait => {
            files.view();
            let mut notices = daemon.ahead.wait(|progress| {
                connection.send(&Answer::Progress(progress))?;
                connection.check_still_connected()
            })?;
            daemon
                .compilers
                .prepared
                .wait(|| connection.check_still_connected())?;
            notices.extend(
                records
                    .remotes
                    .flush(Retry::Always, || connection.check_still_connected())?,
            );
            records.cache.trim();
            Answer::Waited { notices }
        }
        Command::Clear => {
            let left = daemon.ahead.pause_during(|| {
                records.manifests.forget_latest();
                daemon.compilers.prepared.clear(&records.cache);
                records.cache.clear()
            });
            match left {
                0 => Answer::Done,
                left => Answer::Failed(format!("{left} bytes could not be removed")),
            }
        }
        Command::Why { source } => {
            Answer::Decision(records.decisions.last_for(&source).map(Box::new))
        }
        Command::Stop => {
            daemon.close();
            let _ = connection.send(&Answer::Done);
            exit(&daemon.engine.runtime, "asked to stop");
        }
    };
    records.index.flush();
    connection.send(&answer)
}

fn stats(records: &Records, zero: bool) -> Answer {
    if zero {
        records.cache.take_write_time();
    }
    Answer::Stats(Box::new(Totals {
        stats: records.counters.read(zero),
        savings: records.counters.savings.read(zero),
        links: records.counters.links.read(zero),
        overheads: records.counters.overheads.read(zero),
        remote: records.remotes.counts.update(|counts| match zero {
            true => std::mem::take(counts),
            false => *counts,
        }),
        cache_size: records.cache.size(),
    }))
}
