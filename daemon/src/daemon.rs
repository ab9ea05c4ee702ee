use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use parking_lot::Mutex;
use recut_protocol::{Options, RuntimeDir};
use tempfile::TempDir;

use crate::ahead::Ahead;
use crate::cache::Cache;
use crate::costs::Costs;
use crate::decisions::Decisions;
use crate::direct::DirectRung;
use crate::files::{Files, View};
use crate::index::Index;
use crate::inputs::FactsCache;
use crate::prepared::Prepared;
use crate::remote::Remotes;
use crate::slices::SliceRung;
use crate::tally::Counters;
use crate::toolchain::Toolchains;
use crate::traffic::Traffic;

/// What is known about paths is never dropped piecemeal: past this many, the daemon restarts.
const MOST_PATHS: usize = 1_000_000;
const WATCHER_RETRY: Duration = Duration::from_secs(60);

/// All that requests share.
pub struct Daemon {
    pub runtime: RuntimeDir,
    pub index: Arc<Index>,
    pub cache: Cache,
    pub counters: Counters,
    pub facts: FactsCache,
    pub toolchains: Toolchains,
    pub direct: DirectRung,
    pub slices: SliceRung,
    pub prepared: Prepared,
    pub ahead: Ahead,
    pub remotes: Remotes,
    pub traffic: Traffic,
    pub costs: Costs,
    pub decisions: Decisions,
    pub watched_files: Files,
    pub started: Instant,
    /// Held while an edited unit is compiled here in spite of a `prefix_command`.
    pub local_edit: Mutex<()>,
    /// For requests that have turned the watcher off.
    polled_files: Files,
    cache_folder: PathBuf,
    idle_timeout: Mutex<Duration>,
    last_watcher_try: Mutex<Option<Instant>>,
}

impl Daemon {
    /// Cannot fail: each part that is unusable is done without.
    pub fn open(cache_folder: &Path, runtime: &RuntimeDir) -> Self {
        let _ = fs::remove_dir_all(runtime.scratch());
        let index = Arc::new(Index::open(cache_folder, runtime.path()));
        let watched_files = Files::watched(Arc::clone(&index), &new_marker_folder(runtime));
        Self {
            runtime: runtime.clone(),
            cache: Cache::open(cache_folder, Arc::clone(&index)),
            counters: Counters::open(Arc::clone(&index), runtime.clone()),
            facts: FactsCache::new(Arc::clone(&index)),
            toolchains: Toolchains::default(),
            direct: DirectRung::default(),
            slices: SliceRung::new(Arc::clone(&index)),
            prepared: Prepared::new(cache_folder, runtime),
            decisions: Decisions::new(Arc::clone(&index)),
            ahead: Ahead::new(cache_folder, &watched_files),
            remotes: Remotes::new(Arc::clone(&index)),
            traffic: Traffic::default(),
            costs: Costs::new(Arc::clone(&index)),
            watched_files,
            polled_files: Files::polled(Arc::clone(&index)),
            started: Instant::now(),
            local_edit: Mutex::default(),
            cache_folder: cache_folder.into(),
            idle_timeout: Mutex::default(),
            last_watcher_try: Mutex::default(),
            index,
        }
    }

    /// Limits that concern the whole daemon are those of its latest caller.
    pub fn adopt(&self, options: &Options, with_cache_limits: bool) {
        *self.idle_timeout.lock() = options.idle_timeout;
        if with_cache_limits {
            self.cache.set_limits(options.max_size, options.max_files);
        }
    }

    pub fn files(&self, options: &Options) -> &Files {
        match options.watch {
            true => &self.watched_files,
            false => &self.polled_files,
        }
    }

    /// The file system, with every change made before this call.
    pub fn view(&self, options: &Options) -> View<'_> {
        self.files(options).view()
    }

    /// A folder for temporary files, which is removed when it is dropped.
    pub fn scratch_folder(&self) -> io::Result<TempDir> {
        let parent = self.runtime.scratch();
        let _ = fs::create_dir(&parent);
        TempDir::with_prefix_in("r", parent)
    }

    /// Leaves no background process.
    pub fn close(&self) {
        self.ahead.close();
        self.prepared.close();
        self.index.flush();
    }

    pub fn is_busy(&self) -> bool {
        self.prepared.is_busy() || self.ahead.is_busy() || self.remotes.is_busy()
    }

    fn could_have_watcher_now(&self) -> bool {
        let mut last_try = self.last_watcher_try.lock();
        if self.watched_files.has_watcher()
            || last_try.is_some_and(|it| it.elapsed() < WATCHER_RETRY)
        {
            return false;
        }
        *last_try = Some(Instant::now());
        Files::watched(Arc::default(), &new_marker_folder(&self.runtime)).has_watcher()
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
        } else if self.watched_files.len() + self.polled_files.len() > MOST_PATHS {
            Some("too many paths in memory")
        } else {
            (!self.cache_folder.exists()).then_some("the cache folder is gone")
        }
    }
}

/// A predecessor may still be running. Its markers would end this daemon's waits for events early.
fn new_marker_folder(runtime: &RuntimeDir) -> PathBuf {
    const PREFIX: &str = "marker";
    for entry in fs::read_dir(runtime.path()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let unique = RandomState::new().hash_one(std::process::id());
    runtime.path().join(format!("{PREFIX}-{unique:x}"))
}
