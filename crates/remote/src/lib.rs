//! Named values on a server or in a shared folder, through Apache OpenDAL.
//!
//! Every call blocks, for a bounded time, and reads a bounded number of bytes. What the bytes mean
//! and whether they are intact is the caller's business.

mod backend;
mod clouds;
mod engine;
mod failure;
mod folder;
mod health;
mod pieces;
mod redis;
mod web;

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use recut_settings::Remote;

use backend::Backend;
use engine::{Engine, Progress};
pub use failure::Failure;
use health::Health;
pub use health::Suspension;

/// An upload shows no progress until it is complete, so it gets this many times the timeout.
const TIMEOUTS_PER_WRITE: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Needed,
    /// A prefetch. Many of these at once may be what makes them fail, so only a timeout counts
    /// against the server.
    Prefetch,
}

pub struct Server {
    backend: Arc<Backend>,
    engine: Engine,
    health: Arc<Health>,
    timeout: Duration,
}

impl Server {
    /// Connects when it is first used.
    pub fn new(setting: &Remote) -> Self {
        let (progress, timeout) = (Progress::default(), setting.timeout());
        Self {
            backend: Arc::new(Backend::new(setting, progress.clone())),
            engine: Engine::new(progress),
            health: Arc::new(Health::new(timeout)),
            timeout,
        }
    }

    /// `None` if there is no value of that name.
    pub fn get(
        &self,
        name: &Hash,
        limit: usize,
        purpose: Purpose,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let began = Instant::now();
        let read = self.read(name, limit);
        match &read {
            Ok(value) if purpose == Purpose::Needed => {
                self.health.note_answer(began.elapsed(), value.is_some());
            }
            Ok(_) | Err(Failure::Damaged | Failure::Suspended) => {}
            Err(failure) if purpose == Purpose::Needed || failure.is_timeout() => {
                self.health.suspend(failure);
            }
            Err(_) => {}
        }
        read
    }

    fn read(&self, name: &Hash, limit: usize) -> Result<Option<Vec<u8>>, Failure> {
        let (backend, name) = (Arc::clone(&self.backend), *name);
        let Some(head) = self.run(self.timeout, async move { backend.read(&name).await })? else {
            return Ok(None);
        };
        let (mut value, rest) = pieces::Rest::after(head, limit).ok_or(Failure::Damaged)?;
        for names in rest.names().chunks(pieces::AT_ONCE) {
            let (backend, names) = (Arc::clone(&self.backend), names.to_vec());
            let read = async move {
                futures::future::try_join_all(names.iter().map(|name| backend.read(name))).await
            };
            for piece in self.run(self.timeout, read)? {
                match piece {
                    Some(piece) => value.extend(piece),
                    None => return Ok(None),
                }
            }
        }
        match rest.completes(&value) {
            true => Ok(Some(value)),
            false => Err(Failure::Damaged),
        }
    }

    /// A server that refuses writes may still be worth reading, so only a timeout sets it aside.
    pub fn put(&self, name: &Hash, value: &[u8]) -> Result<(), Failure> {
        let written = pieces::split(name, value).try_for_each(|(name, piece)| {
            let backend = Arc::clone(&self.backend);
            let write = async move { backend.write(&name, piece).await };
            self.run(self.timeout * TIMEOUTS_PER_WRITE, write)
        });
        written.inspect_err(|failure| {
            if failure.is_timeout() || matches!(failure, Failure::Unreachable(_)) {
                self.health.suspend(failure);
            }
        })
    }

    fn run<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        if self.is_suspended() {
            return Err(Failure::Suspended);
        }
        let is_cancelled = || self.health.suspension().is_some();
        self.engine.run(timeout, is_cancelled, work)
    }

    /// Whether the server is out of use after a failure. If its pause is over, this also starts a
    /// retry in the background.
    pub fn is_suspended(&self) -> bool {
        if self.health.claim_retry() {
            let (health, timeout) = (Arc::clone(&self.health), self.timeout);
            let ping = Arc::clone(&self.backend).ping();
            self.engine.start(async move {
                let answer = tokio::time::timeout(timeout, ping).await;
                health.note_retry(answer.unwrap_or(Err(Failure::Silent(timeout))));
            });
        }
        self.health.suspension().is_some()
    }

    /// Tries a suspended server, for one timeout at most.
    pub fn retry_now(&self) {
        if self.health.suspension().is_some() {
            let ping = Arc::clone(&self.backend).ping();
            let answer = self.engine.run(self.timeout, || false, ping);
            self.health.note_retry(answer);
        }
    }

    pub fn suspension(&self) -> Option<Suspension> {
        self.health.suspension()
    }
}

#[cfg(test)]
mod tests;
