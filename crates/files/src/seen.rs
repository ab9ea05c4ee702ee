//! What a path leads to.

use std::sync::Arc;
use std::time::SystemTime;

use crate::file::File;

#[derive(Clone, Debug)]
pub enum Seen {
    Absent {
        /// The length of the path up to and including its first missing component.
        missing_length: usize,
        /// When something of that name was last seen to be removed.
        removed: Option<SystemTime>,
    },
    Folder {
        real: Arc<[u8]>,
    },
    File(Arc<File>),
    /// A device, a FIFO, anything in `/proc`, a file that is open for writing, or something that
    /// cannot be looked at.
    Special,
}

/// The result of resolving a path.
pub struct Look {
    pub seen: Seen,
    /// Neither the entry nor the way to it has changed after this moment.
    pub settled: SystemTime,
}
