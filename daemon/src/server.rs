//! The socket, and the life of the process. Each connection gets a thread for its blocking work.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use recut_engine::{Caller, Connection, Summary, build_tool_of};
use recut_protocol::frame::HEARTBEAT_PERIOD;
use recut_protocol::{Options, Request, RuntimeDir};
use recut_system::{self as os, Listener, Process, Stamp, connect};
use tokio::time::{MissedTickBehavior, interval};

use crate::daemon::Daemon;
use crate::exit::exit;
use crate::sharing::Sharing;
use crate::{bypassed, commands, service};

/// Waking up for this is all that an idle daemon costs.
const HOUSEKEEPING_PERIOD: Duration = Duration::from_secs(1);
/// How long a daemon that is exiting may keep its successor waiting.
const HANDOVER: Duration = Duration::from_secs(1);
const MOST_CONNECTIONS: usize = 4096;
const FEWEST_DESCRIPTORS: usize = 48;

/// How the daemon was started: by hand, by a launcher, or by a service manager.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    Foreground,
    Detached,
    Service,
}

pub fn run(cache_folder: PathBuf, runtime: RuntimeDir, run_mode: RunMode) -> anyhow::Result<()> {
    let lock = match run_mode {
        RunMode::Service => Some(service::wait_for_lock(&runtime)?),
        _ => acquire_lock(&runtime)?,
    };
    let Some(mut lock) = lock else {
        return Ok(());
    };
    // Exit if descriptors are too few. A hard limit cannot be raised later, and the next launcher
    // may start a daemon with a higher one.
    let spare = (0..FEWEST_DESCRIPTORS).map(|_| lock.try_clone());
    drop(
        spare
            .collect::<io::Result<Vec<_>>>()
            .context("too few descriptors: see `ulimit -Hn`")?,
    );
    let _ = fs::remove_file(runtime.socket());
    let _ = fs::remove_file(runtime.unresponsive_mark());
    let listener = Listener::bind(runtime.socket()).context("cannot listen")?;
    listener.set_nonblocking(true)?;
    match run_mode {
        RunMode::Foreground => {}
        RunMode::Detached => os::detach()?,
        RunMode::Service => service::send_first_request(),
    }
    // Only for messages, so a full disk need not stop the daemon.
    let _ = lock
        .set_len(0)
        .and_then(|()| writeln!(lock, "{}", std::process::id()));
    tracing::info!(pid = std::process::id(), cache = %cache_folder.display(), "started");

    let server = Arc::new(Server {
        cache_folder,
        runtime,
        run_mode,
        sharing: Sharing::default(),
        daemon: OnceLock::new(),
    });
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_CONNECTIONS.min(recut_memory::most_threads()))
        .build()?
        .block_on(server.listen(listener))
}

/// The lock that makes this the only daemon, or `None` if another is serving.
fn acquire_lock(runtime: &RuntimeDir) -> anyhow::Result<Option<File>> {
    let lock = File::options()
        .append(true)
        .create(true)
        .open(runtime.daemon_lock())?;
    let began = Instant::now();
    while lock.try_lock().is_err() {
        if connect(&runtime.socket(), HANDOVER).is_ok() {
            return Ok(None);
        }
        if began.elapsed() > HANDOVER {
            bail!(
                "another daemon holds {} but does not listen",
                runtime.daemon_lock().display()
            );
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(Some(lock))
}

struct Server {
    cache_folder: PathBuf,
    runtime: RuntimeDir,
    run_mode: RunMode,
    sharing: Sharing,
    /// Opened by a connection's thread, so that heartbeats cover a slow start.
    daemon: OnceLock<Daemon>,
}

impl Server {
    async fn listen(self: Arc<Self>, listener: Listener) -> anyhow::Result<()> {
        let socket_identity = || Stamp::at(&self.runtime.socket()).map(|socket| socket.identity());
        let own_socket = socket_identity();
        let listener = tokio::net::UnixListener::from_std(listener)?;
        let (mut heartbeat, mut housekeeping) =
            (interval(HEARTBEAT_PERIOD), interval(HOUSEKEEPING_PERIOD));
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        housekeeping.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut connections: Vec<Weak<Connection>> = Vec::new();
        let mut last_busy = Instant::now();
        loop {
            tokio::select! {
                biased;
                _ = heartbeat.tick(), if !connections.is_empty() => {
                    connections.retain(|connection| connection.upgrade().inspect(|connection| connection.send_heartbeat()).is_some());
                    last_busy = Instant::now();
                }
                accepted = listener.accept() => {
                    match accepted.and_then(|(stream, _)| Connection::new(stream.into_std()?)) {
                        Ok(connection) => connections.push(self.serve_in_background(connection)),
                        Err(error) => {
                            tracing::warn!("connection refused: {error}");
                            tokio::time::sleep(Duration::from_millis(10)).await;
                        }
                    }
                }
                _ = housekeeping.tick(), if connections.is_empty() => {
                    if socket_identity() != own_socket {
                        tracing::info!("exiting: the socket was removed");
                        self.daemon.get().inspect(|daemon| daemon.close());
                        os::exit_now();
                    }
                    self.daemon.get().inspect(|daemon| daemon.release_memory_when_idle());
                    if let Some(why) = self.reason_to_exit(last_busy.elapsed()) {
                        self.daemon.get().inspect(|daemon| daemon.close());
                        exit(&self.runtime, why);
                    }
                }
            }
        }
    }

    fn reason_to_exit(&self, idle: Duration) -> Option<&'static str> {
        match self.daemon.get() {
            Some(daemon) => daemon.reason_to_exit(idle, self.run_mode != RunMode::Service),
            None => (idle > Duration::from_secs(60)).then_some("never used"),
        }
    }

    fn serve_in_background(self: &Arc<Self>, connection: Connection) -> Weak<Connection> {
        let (server, connection) = (Arc::clone(self), Arc::new(connection));
        let weak = Arc::downgrade(&connection);
        tokio::task::spawn_blocking(move || {
            if let Err(error) = server.serve(&connection) {
                tracing::debug!("connection lost: {error}");
            }
            // A launcher that finds the stream cut short runs the command by itself.
            let launcher = connection.peer;
            drop(connection);
            server
                .daemon
                .get()
                .inspect(|it| bypassed::time(&it.engine.records, launcher));
        });
        weak
    }

    fn serve(&self, connection: &Connection) -> io::Result<()> {
        // Start these now, while the launcher is still parsing its command.
        let running = self.daemon.get();
        let marker = running.and_then(|it| it.engine.watched_files.send_marker());
        let build_tool = build_tool_of(connection.peer);
        let (request, options, ahead_settings, remotes) =
            connection.receive::<(Request, Options, _, _)>()?;
        let mut is_first = false;
        let daemon = self.daemon.get_or_init(|| {
            is_first = true;
            self.sharing.apply_options(&self.cache_folder, &options);
            Daemon::start(&self.cache_folder, &self.runtime, &options)
        });
        if options.is_in_foreign_cache_dir && daemon.database.is_deleted() {
            // Scripts reset ccache by deleting its folder, so drop all state. The caller starts
            // another daemon.
            daemon.close();
            exit(&self.runtime, "the cache folder was removed");
        }
        let is_followed = is_first || request.brings_settings();
        if is_followed {
            self.sharing.apply_options(&self.cache_folder, &options);
            daemon.apply_options(&options, options.sets_limits || request.reads_all_limits());
        }
        // Count the request before work ahead is switched on, so that a daemon which a build has
        // just started begins no background job.
        let (tool, is_build) = (
            build_tool.as_ref().map(Process::identity),
            !matches!(request, Request::Command(_)),
        );
        let _in_build = is_build.then(|| daemon.engine.builds.enter(build_tool));
        let remotes = daemon.engine.records.remotes.for_caller(&request, remotes);
        let wants_work_ahead = is_followed
            && daemon
                .ahead
                .follow_settings(&request, ahead_settings, options);
        let caller = Caller::Build {
            remotes,
            marker,
            tool,
        };
        match request {
            Request::Compile {
                call,
                may_be_stored,
            } => {
                let learn = |summary: Summary| {
                    if wants_work_ahead {
                        return daemon.ahead.learn_from_build(
                            &call,
                            &options,
                            may_be_stored,
                            summary,
                        );
                    }
                    daemon.ahead.forget_command(&call);
                    None
                };
                let shared = (daemon.engine, daemon.compilers);
                recut_compile::answer(shared, connection, &call, options, caller, &learn).map(drop)
            }
            Request::Link {
                call,
                may_be_stored,
            } => {
                let learn = |summary: Summary| {
                    let stored = summary.unit.filter(|it| it.is_stored && wants_work_ahead);
                    daemon
                        .ahead
                        .learn_link(&call, stored.map(|it| it.key), may_be_stored);
                    None
                };
                let shared = (daemon.engine, daemon.copies);
                recut_link::answer(shared, connection, (&call, None), options, caller, &learn)
                    .map(drop)
            }
            Request::Bypassed(call) => {
                bypassed::record(&daemon.engine.records, connection, tool, *call)
            }
            Request::Command(command) => commands::answer(daemon, connection, command, &options),
        }
    }
}
