//! What waits to be uploaded. An upload names local files, and holds none of their bytes.

use std::collections::VecDeque;

use blake3::Hash;
use bstr::BString;
use parking_lot::{Condvar, Mutex};
use recut_remote::Failure;
use recut_store::Kind;

use super::batches::Batches;
use crate::manifest::Entry;
use crate::shared::SharedKind;

pub enum Upload {
    Unit(Box<UnitUpload>),
    /// An intermediate result, which may hold source text.
    File(&'static SharedKind, Hash),
}

/// A plain compile's result. The keys are the same here and on the server.
pub struct UnitUpload {
    pub manifests: Kind,
    pub key: Hash,
    pub slice_key: Hash,
    pub entry: Entry,
    pub folder: BString,
}

#[derive(Default)]
pub struct Uploads {
    pub queue: Mutex<Queue>,
    pub changed: Condvar,
    /// Locked while batches are uploaded, so that an older version never overwrites a newer one.
    pub batches: Mutex<Batches>,
}

#[derive(Default)]
pub struct Queue {
    /// Each with its attempts so far.
    pub waiting: VecDeque<(Upload, u8)>,
    pub running: usize,
    pub workers: usize,
    /// Why the last one failed, if it did.
    pub last_failure: Option<Failure>,
}
