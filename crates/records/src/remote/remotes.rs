//! Which servers each request has.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_protocol::{Command, RemoteStatus, Request};
use recut_store::index::{Index, Keyspace};
use rustc_hash::FxHashMap;

use super::counts::Counts;
use super::parallel::in_parallel;
use super::storage::Remote;
use super::upload_queue::Upload;
use crate::cache::Cache;
use crate::shared::SharedKind;

/// Units for which a stored result has failed verification. A server would offer it again.
pub const DISTRUSTED: Keyspace = Keyspace {
    name: "distrusted",
    version: 1,
};
/// Each change of credentials counts as a new remote.
const MOST_REMOTES: usize = 16;
const MOST_FOLDERS: usize = 10_000;
/// A script may ask for statistics several times in a row, and is to lose one timeout for all.
const RECENT_FAILURE: Duration = Duration::from_secs(5);

/// A request's remotes, in the order in which they are asked.
#[derive(Clone, Default)]
pub struct Chain {
    remotes: Vec<Arc<Remote>>,
    is_read_only: bool,
}

impl Chain {
    /// The remotes that are not suspended after a failure.
    pub fn available(&self) -> impl Iterator<Item = &Arc<Remote>> {
        self.remotes.iter().filter(|it| !it.server.is_suspended())
    }

    /// Leaves only this one, if any.
    pub fn narrow_to(&mut self, kept: Option<&Arc<Remote>>) {
        let is_kept = |it: &Arc<Remote>| kept.is_some_and(|kept| Arc::ptr_eq(it, kept));
        self.remotes.retain(is_kept);
    }

    pub fn is_empty(&self) -> bool {
        self.remotes.is_empty()
    }

    /// Returns whether the file is now in the local cache.
    pub fn fetch(&self, shared: &SharedKind, key: &Hash) -> bool {
        self.available().any(|it| it.fetch(shared, key).is_some())
    }

    /// Never waits.
    pub fn upload(&self, upload: impl Fn() -> Upload) {
        let is_writable = |it: &&Arc<Remote>| !self.is_read_only && !it.setting.is_read_only();
        for remote in self.remotes.iter().filter(is_writable) {
            match upload() {
                Upload::File(..) if !remote.setting.has_slices() => {}
                upload => remote.enqueue(upload),
            }
        }
    }
}

/// When a flush retries a suspended server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Always,
    /// Only if uploads are waiting, and it has not just failed.
    Sparingly,
}

pub struct Remotes {
    state: Mutex<State>,
    pub counts: Arc<Counts>,
    cache: Arc<Cache>,
    index: Arc<Index>,
}

#[derive(Default)]
struct State {
    /// The one that was used last comes last.
    recent: Vec<Arc<Remote>>,
    /// Given to `sccache --start-server`.
    of_sccache_server: Chain,
    /// Of the last build in each working folder.
    by_folder: FxHashMap<BString, Chain>,
    /// Those of the last caller that had any. Nothing is uploaded through this chain.
    latest: Chain,
}

impl State {
    fn remote(&mut self, remotes: &Remotes, setting: recut_settings::Remote) -> Arc<Remote> {
        let remote = match self.recent.iter().position(|it| it.setting == setting) {
            Some(at) => self.recent.remove(at),
            None => Arc::new(Remote::new(
                setting,
                Arc::clone(&remotes.cache),
                Arc::clone(&remotes.counts),
            )),
        };
        if self.recent.len() >= MOST_REMOTES {
            let oldest = self.recent.remove(0);
            oldest.drop_uploads();
            let is_other = |it: &Arc<Remote>| !Arc::ptr_eq(it, &oldest);
            (self.by_folder.values_mut()).for_each(|chain| chain.remotes.retain(is_other));
        }
        self.recent.push(Arc::clone(&remote));
        remote
    }
}

impl Remotes {
    pub fn new(cache: Arc<Cache>, index: Arc<Index>) -> Self {
        Self {
            state: Mutex::default(),
            counts: Arc::new(Counts::open(Arc::clone(&index))),
            cache,
            index,
        }
    }

    /// The remotes that a caller's settings name. Connects to nothing.
    pub fn for_caller(&self, request: &Request, settings: recut_settings::Remotes) -> Chain {
        let mut state = self.state.lock();
        let remotes = settings.list.into_iter().map(|it| state.remote(self, it));
        let mut chain = Chain {
            remotes: remotes.collect(),
            is_read_only: false,
        };
        if settings.is_sccache && matches!(request, Request::Command(Command::Start)) {
            state.of_sccache_server = chain.clone();
        } else if settings.is_sccache && chain.is_empty() {
            chain = state.of_sccache_server.clone();
        }
        if request.brings_settings() && !chain.is_empty() {
            state.latest.remotes = chain.remotes.clone();
        }
        if let Request::Compile { call, .. } = request {
            if state.by_folder.len() >= MOST_FOLDERS {
                state.by_folder.clear();
            }
            state.by_folder.insert(call.folder.clone(), chain.clone());
        }
        chain
    }

    /// For work ahead. One project's code must not reach another's server, so nothing is uploaded
    /// from a folder until a build has run there.
    pub fn of_folder(&self, folder: &BString) -> Chain {
        let state = self.state.lock();
        let guess = || Chain {
            is_read_only: true,
            ..state.latest.clone()
        };
        state.by_folder.get(folder).cloned().unwrap_or_else(guess)
    }

    fn all(&self) -> Vec<Arc<Remote>> {
        self.state.lock().recent.clone()
    }

    /// Returns when all that can be uploaded has been, with notices about the rest.
    pub fn flush(
        &self,
        retry: Retry,
        mut keep_waiting: impl FnMut() -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        let remotes = self.all();
        let is_retried = |remote: &&Arc<Remote>| {
            remote.server.suspension().is_some_and(|suspension| {
                retry == Retry::Always
                    || remote.uploads_left() > 0 && suspension.since.elapsed() > RECENT_FAILURE
            })
        };
        let retried: Vec<_> = remotes.iter().filter(is_retried).collect();
        in_parallel(&retried, MOST_REMOTES, |it| it.server.retry_now());
        let mut notices = Vec::new();
        for remote in remotes {
            remote.flush_uploads(&mut keep_waiting)?;
            if retry == Retry::Always {
                remote.finish_prefetching(&mut keep_waiting)?;
            }
            let RemoteStatus { url, uploads, .. } = remote.status();
            let suspension = remote.server.suspension().filter(|_| uploads > 0);
            notices.extend(suspension.map(|suspension| {
                let why = suspension.failure;
                format!("Uploads are left ({uploads}): {url} is set aside because {why}")
            }));
        }
        Ok(notices)
    }

    pub fn is_busy(&self) -> bool {
        let is_busy = |it: &Arc<Remote>| it.uploads_left() > 0 && it.server.suspension().is_none();
        self.all().iter().any(is_busy)
    }

    pub fn describe(&self) -> Vec<RemoteStatus> {
        self.all().iter().map(|remote| remote.status()).collect()
    }

    pub fn distrust(&self, unit: &Hash) {
        self.index.put(DISTRUSTED, unit.as_bytes(), &true);
    }

    pub fn trusts(&self, unit: &Hash) -> bool {
        self.index.get(DISTRUSTED, unit.as_bytes()) != Some(true)
    }
}
