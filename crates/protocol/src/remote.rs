//! What the daemon says about remote storage. None of it holds a credential.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The index stores this layout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteCounts {
    /// Direct and slice hits that came from a remote.
    pub hits: u64,
    /// Compiles of callers that have one.
    pub misses: u64,
    /// Entries read. One hit reads several.
    pub reads: u64,
    pub read_misses: u64,
    /// Also entries that were damaged.
    pub read_errors: u64,
    pub timeouts: u64,
    /// Results uploaded.
    pub writes: u64,
    pub write_errors: u64,
}

impl RemoteCounts {
    pub fn errors(&self) -> u64 {
        self.read_errors + self.write_errors
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteStatus {
    pub url: String,
    pub is_read_only: bool,
    /// Set while the remote is out of use after a failure: why, to follow "because", and the time
    /// until the next try.
    pub suspension: Option<(String, Duration)>,
    /// Uploads that are waiting or running.
    pub uploads: usize,
    /// Why the last upload failed, to follow "because".
    pub last_failure: Option<String>,
}
