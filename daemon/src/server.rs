//! The socket, and the life of the process. Each connection gets a thread for its blocking work.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use recut_protocol::frame::HEARTBEAT_PERIOD;
use recut_protocol::{Options, Request, RuntimeDir};
use recut_system::{Listener, connect};
use tokio::time::{MissedTickBehavior, interval};

use crate::daemon::Daemon;
use crate::ladder::Caller;
use crate::link::Link;
use crate::os::{self, Stamp};
use crate::sharing::Sharing;
use crate::{ahead, commands, ladder, memory_limit, prepared, service};

/// Waking up for this is all that an idle daemon costs.
const HOUSEKEEPING_PERIOD: Duration = Duration::from_secs(1);
/// How long a daemon that is exiting may keep its successor waiting.
const HANDOVER: Duration = Duration::from_secs(1);
const MOST_CONNECTIONS: usize = 4096;
const FEWEST_DESCRIPTORS: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Foreground,
    Detached,
    Service,
}

pub fn run(cache_folder: PathBuf, runtime: RuntimeDir, life: Life) -> anyhow::Result<()> {
    let lock = match life {
        Life::Service => Some(service::wait_for_turn(&runtime)?),
        _ => take_over(&runtime)?,
    };
    let Some(mut lock) = lock else {
        return Ok(());
    };
    // A hard limit would last for life. The next launcher may have a higher one.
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
    match life {
        Life::Foreground => {}
        Life::Detached => os::detach()?,
        Life::Service => service::call_first(),
    }
    // Only for messages, so a full disk need not stop the daemon.
    let _ = lock
        .set_len(0)
        .and_then(|()| writeln!(lock, "{}", std::process::id()));
    tracing::info!(pid = std::process::id(), cache = %cache_folder.display(), "started");

    let server = Arc::new(Server {
        cache_folder,
        runtime,
        life,
        sharing: Sharing::default(),
        daemon: OnceLock::new(),
    });
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MOST_CONNECTIONS.min(memory_limit::most_threads()))
        .build()?
        .block_on(server.listen(listener))
}

/// The lock that makes this the only daemon, or `None` if another is serving.
fn take_over(runtime: &RuntimeDir) -> anyhow::Result<Option<File>> {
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

/// Ends the process. All state is already in files, and launchers finish on their own.
pub fn shut_down(runtime: &RuntimeDir, why: &str) -> ! {
    tracing::info!("exiting: {why}");
    let _ = fs::remove_file(runtime.socket());
    os::exit_now()
}

struct Server {
    cache_folder: PathBuf,
    runtime: RuntimeDir,
    life: Life,
    sharing: Sharing,
    /// Opened by a connection's thread, so that heartbeats cover a slow start.
    daemon: OnceLock<&'static Daemon>,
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
        let mut links: Vec<Weak<Link>> = Vec::new();
        let mut last_busy = Instant::now();
        loop {
            tokio::select! {
                biased;
                _ = heartbeat.tick(), if !links.is_empty() => {
                    links.retain(|link| link.upgrade().inspect(|link| link.beat()).is_some());
                    last_busy = Instant::now();
                }
                accepted = listener.accept() => {
                    match accepted.and_then(|(stream, _)| Link::new(stream.into_std()?)) {
                        Ok(link) => links.push(self.serve_in_background(link)),
                        Err(error) => {
                            tracing::warn!("connection refused: {error}");
                            tokio::time::sleep(Duration::from_millis(10)).await;
                        }
                    }
                }
                _ = housekeeping.tick(), if links.is_empty() => {
                    if socket_identity() != own_socket {
                        tracing::info!("exiting: the socket was removed");
                        self.daemon.get().inspect(|daemon| daemon.close());
                        os::exit_now();
                    }
                    if let Some(why) = self.reason_to_exit(last_busy.elapsed()) {
                        self.daemon.get().inspect(|daemon| daemon.close());
                        shut_down(&self.runtime, why);
                    }
                }
            }
        }
    }

    fn reason_to_exit(&self, idle: Duration) -> Option<&'static str> {
        match self.daemon.get() {
            Some(daemon) => daemon.reason_to_exit(idle, self.life != Life::Service),
            None => (idle > Duration::from_secs(60)).then_some("never used"),
        }
    }

    fn serve_in_background(self: &Arc<Self>, link: Link) -> Weak<Link> {
        let (server, link) = (Arc::clone(self), Arc::new(link));
        let weak = Arc::downgrade(&link);
        tokio::task::spawn_blocking(move || {
            if let Err(error) = server.serve(&link) {
                tracing::debug!("connection lost: {error}");
            }
        });
        weak
    }

    fn serve(&self, link: &Link) -> io::Result<()> {
        // The launcher is still describing its call.
        let running = self.daemon.get();
        let marker = running.and_then(|it| it.watched_files.send_marker());
        let trace = running.and_then(|it| it.traffic.builds.trace(link.peer));
        let (request, options, wishes, remotes) = link.receive::<(Request, Options, _, _)>()?;
        let mut is_first = false;
        let daemon = *self.daemon.get_or_init(|| {
            is_first = true;
            self.sharing.adopt(&self.cache_folder, &options);
            let daemon = Box::leak(Box::new(Daemon::open(&self.cache_folder, &self.runtime)));
            daemon.adopt(&options, true);
            prepared::start_worker(daemon);
            ahead::start_scheduler(daemon);
            daemon
        });
        if options.is_guest && daemon.index.is_deleted() {
            // Scripts for ccache start afresh in this way. The caller starts another daemon.
            daemon.close();
            shut_down(&self.runtime, "the cache folder was removed");
        }
        let is_followed = is_first || request.brings_settings();
        if is_followed {
            self.sharing.adopt(&self.cache_folder, &options);
            daemon.adopt(&options, options.sets_limits || request.reads_all_limits());
        }
        // First, so that a daemon which a build has started sets no job going.
        let builds = &daemon.traffic.builds;
        let is_build = matches!(request, Request::Compile { .. });
        let _presence = is_build.then(|| builds.enter(trace.or_else(|| builds.trace(link.peer))));
        let remotes = daemon.remotes.hear(daemon, &request, remotes);
        let files = &daemon.watched_files;
        let is_learned = is_followed && daemon.ahead.hear(&request, wishes, options, files);
        match request {
            Request::Compile {
                call,
                may_be_stored,
            } => {
                let caller = Caller::Build {
                    is_learned,
                    may_be_stored,
                    remotes: &remotes,
                    marker,
                };
                ladder::climb(daemon, link, &call, options, caller).map(drop)
            }
            Request::Command(command) => commands::answer(daemon, link, command, &options),
        }
    }
}
