//! Lists of units that were uploaded together. Whoever needs one will likely need the others.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use blake3::Hash;
use bstr::BString;
use recut_store::{Kind, codec};
use serde::{Deserialize, Serialize};

use super::record::{LONGEST_PATH, Record};

/// Also bounds what is fetched in vain for a build of one small target.
const MOST_MEMBERS: usize = 128;
/// An upload after this is another build's.
const LONGEST_GAP: Duration = Duration::from_secs(600);

/// Stored under a random key. Only the daemon that began a batch writes it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Batch {
    /// In the order of their build.
    pub members: Vec<Member>,
    pub next: Option<Hash>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The key of the unit's record.
    pub key: Hash,
    /// The uploader's working folder.
    pub folder: BString,
}

impl Record for Batch {
    const KIND: Kind = Kind {
        name: "remote-batches",
        version: 1,
    };

    fn is_valid(&self) -> bool {
        let is_folder = |folder: &[u8]| folder.starts_with(b"/") && folder.len() <= LONGEST_PATH;
        self.members.len() <= MOST_MEMBERS && self.members.iter().all(|it| is_folder(&it.folder))
    }
}

/// This daemon's own batches.
#[derive(Default)]
pub struct Batches {
    open: Option<(Hash, Batch)>,
    last_joined: Option<Instant>,
    has_changed: bool,
    /// Yet to be written.
    closed: Vec<(Hash, Batch)>,
}

impl Batches {
    /// Returns the key of the member's batch.
    pub fn join(&mut self, member: Member) -> Hash {
        let last = self.last_joined.replace(Instant::now());
        let is_same_build = last.is_some_and(|last| last.elapsed() < LONGEST_GAP);
        let fresh = codec::digest(&(RandomState::new().hash_one(()), SystemTime::now()));
        let is_over =
            |(_, batch): &mut (Hash, Batch)| !is_same_build || batch.members.len() >= MOST_MEMBERS;
        if let Some((key, mut batch)) = self.open.take_if(is_over) {
            batch.next = is_same_build.then_some(fresh);
            self.closed.push((key, batch));
        }
        let (key, batch) = self.open.get_or_insert((fresh, Batch::default()));
        if !batch.members.contains(&member) {
            batch.members.push(member);
            self.has_changed = true;
        }
        *key
    }

    pub fn take_unwritten(&mut self, with_open: bool) -> Vec<(Hash, Batch)> {
        let mut unwritten = std::mem::take(&mut self.closed);
        if with_open && std::mem::take(&mut self.has_changed) {
            unwritten.extend(self.open.clone());
        }
        unwritten
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_batch_leads_to_the_next() {
        let mut batches = Batches::default();
        let keys: Vec<_> = (0..=MOST_MEMBERS as u8)
            .map(|number| {
                let (key, folder) = (blake3::hash(&[number]), "/".into());
                batches.join(Member { key, folder })
            })
            .collect();
        let [(key, full)] = &batches.take_unwritten(false)[..] else {
            panic!("one batch is closed");
        };
        assert_eq!((*key, full.next), (keys[0], keys.last().copied()));
        assert!(full.is_valid());
        assert_eq!(batches.take_unwritten(true)[0].1.members.len(), 1);
        assert!(batches.take_unwritten(true).is_empty());
    }
}
