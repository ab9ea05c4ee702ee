//! Recent patches that have only code from headers, for other units to take.

use std::collections::VecDeque;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;

const MOST_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Patch {
    /// `None` if the compile failed.
    pub object: Option<BString>,
    pub stderr: BString,
}

#[derive(Default)]
pub struct SharedPatches(Mutex<VecDeque<(Hash, Patch)>>);

impl SharedPatches {
    pub fn get(&self, key: &Hash) -> Option<Patch> {
        let all = self.0.lock();
        all.iter().find(|it| it.0 == *key).map(|it| it.1.clone())
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    pub fn add(&self, key: Hash, patch: Patch) {
        let (mut all, mut bytes) = (self.0.lock(), 0);
        all.push_front((key, patch));
        all.retain(|(_, patch)| {
            bytes += patch.stderr.len() + patch.object.as_ref().map_or(0, |it| it.len());
            bytes <= MOST_BYTES
        });
    }
}
