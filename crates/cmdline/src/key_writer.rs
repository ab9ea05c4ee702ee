//! Hashes the pieces of a command into a cache key.

use blake3::{Hash, Hasher};

/// Hashes lists of byte strings so that no two sequences of lists collide.
#[derive(Clone)]
pub(crate) struct KeyWriter(Hasher);

impl KeyWriter {
    pub fn new(purpose: &str) -> Self {
        let mut writer = Self(Hasher::new());
        writer.list(["recut key 1", purpose]);
        writer
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        for item in items {
            let item = item.as_ref();
            self.0
                .update(&(item.len() as u64).to_le_bytes())
                .update(item);
        }
        self.0.update(&u64::MAX.to_le_bytes());
        self
    }

    pub fn finish(&self) -> Hash {
        self.0.finalize()
    }
}
