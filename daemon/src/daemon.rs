//! The parts of a running daemon, and when it should exit.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_ahead::Ahead;
use recut_compile::Compilers;
use recut_engine::Engine;
use recut_link::Copies;
use recut_protocol::{Options, RuntimeDir};
use recut_store::index::Index;
use recut_system as os;

use crate::index::RocksIndex;

/// The file cache cannot drop single paths, so past this many the daemon restarts.
const MOST_PATHS: usize = 1_000_000;
const WATCHER_RETRY: Duration = Duration::from_secs(60);
/// Memory is given back after this long without work, which a build's pauses seldom last.
const IDLE_BEFORE_RELEASE: Duration = Duration::from_secs(5);

/// Its parts last as long as the process, so that background threads can borrow them.
pub struct Daemon {
    pub engine: &'static Engine,
    pub compilers: &'static Compilers,
    pub copies: &'static Copies,
    pub ahead: &'static Ahead,
    pub database: Arc<RocksIndex>,
    pub started: Instant,
    cache_folder: PathBuf,
    idle_timeout: Mutex<Duration>,
    last_watcher_try: Mutex<Option<Instant>>,
    /// The end of the last work after which memory was released.
    released_after: Mutex<Option<Instant>>,
}

impl Daemon {
    /// Never fails: the daemon works without any part that is unusable, such as the index.
    pub fn start(cache_folder: &Path, runtime: &RuntimeDir, options: &Options) -> Self {
        let database = Arc::new(RocksIndex::open(cache_folder, runtime.path()));
        let index = Index::new(database.clone());
        let engine = &*Box::leak(Box::new(Engine::open(cache_folder, runtime, index)));
        let compilers = &*Box::leak(Box::new(Compilers::new(engine, cache_folder)));
        let copies = &*Box::leak(Box::default());
        let daemon = Self {
            engine,
            compilers,
            copies,
            ahead: Box::leak(Box::new(Ahead::new(
                engine,
                (compilers, copies),
                cache_folder,
            ))),
            released_after: Mutex::default(),
            database,
            started: Instant::now(),
            cache_folder: cache_folder.into(),
            idle_timeout: Mutex::default(),
            last_watcher_try: Mutex::default(),
        };
        daemon.apply_options(options, true);
        compilers.start_preparing(engine);
        daemon.ahead.start_scheduler();
        daemon
    }

    /// Limits that concern the whole daemon are those of its latest caller.
    pub fn apply_options(&self, options: &Options, with_cache_limits: bool) {
        *self.idle_timeout.lock() = options.idle_timeout;
        if with_cache_limits {
            let cache = &self.engine.records.cache;
            cache.set_limits(options.max_size, options.max_files);
        }
    }

    /// Stops all background processes and flushes the index.
    pub fn close(&self) {
        self.ahead.close();
        self.compilers.prepared.close();
        self.engine.records.index.flush();
    }

    fn is_busy(&self) -> bool {
        self.compilers.prepared.is_busy()
            || self.ahead.is_busy()
            || self.engine.records.remotes.is_busy()
    }

    /// What makes comparisons quick takes hundreds of megabytes, and little time to work out again.
    pub fn release_memory_when_idle(&self) {
        let last_work = self.engine.active.last_ended();
        let is_idle = last_work.is_some_and(|it| it.elapsed() >= IDLE_BEFORE_RELEASE);
        let mut released_after = self.released_after.lock();
        if is_idle && *released_after != last_work && !self.is_busy() {
            *released_after = last_work;
            self.compilers.release_memory();
            os::release_free_memory();
        }
    }

    fn could_have_watcher_now(&self) -> bool {
        let mut last_try = self.last_watcher_try.lock();
        if self.engine.watched_files.has_watcher()
            || last_try.is_some_and(|it| it.elapsed() < WATCHER_RETRY)
        {
            return false;
        }
        *last_try = Some(Instant::now());
        self.engine.could_start_watcher()
    }

    pub fn reason_to_exit(&self, idle: Duration, may_idle_out: bool) -> Option<&'static str> {
        let timeout = *self.idle_timeout.lock();
        if self.is_busy() {
            None
        } else if may_idle_out && !timeout.is_zero() && idle >= timeout {
            Some("idle")
        } else if idle >= Duration::from_secs(1) && self.could_have_watcher_now() {
            Some("a new daemon can have the watcher that this one lacks")
        } else if idle < Duration::from_secs(60) {
            None
        } else if self.engine.known_paths() > MOST_PATHS {
            Some("too many paths in memory")
        } else {
            (!self.cache_folder.exists()).then_some("the cache folder is gone")
        }
    }
}
