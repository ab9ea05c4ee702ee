//! The links and archives that builds have asked for.

use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use parking_lot::Mutex;
use recut_cmdline::{LinkCall, LinkKind};
use recut_store::{Kind, codec};
use recut_system as os;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::records::{Record, Records};
use crate::units::{DAY, LONGEST_DISUSE};

const MOST_LINKS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub struct SavedLink {
    pub call: LinkCall,
    /// Its manifest lists what the link read.
    pub key: Hash,
    /// To within a day.
    pub asked_for: SystemTime,
}

impl Record for SavedLink {
    const KIND: Kind = Kind {
        name: "links",
        version: 1,
    };
}

#[derive(Default)]
pub struct SavedLinks(Mutex<FxHashMap<Hash, Arc<SavedLink>>>);

fn id(call: &LinkCall) -> Hash {
    codec::digest(&(&call.folder, &call.output, call.kind == LinkKind::Index))
}

impl SavedLinks {
    /// Reads the records that are still of use, and removes the others.
    pub fn load(&self, records: &Records) {
        for (id, link) in records.all::<SavedLink>() {
            let is_old = link
                .asked_for
                .elapsed()
                .is_ok_and(|age| age > LONGEST_DISUSE);
            if is_old || !os::path(&link.call.folder).is_dir() {
                records.remove::<SavedLink>(&id);
            } else {
                self.0.lock().entry(id).or_insert(link.into());
            }
        }
    }

    pub fn put(&self, records: &Records, call: &LinkCall, key: Hash, may_be_stored: bool) {
        let (id, asked_for, mut all) = (id(call), SystemTime::now(), self.0.lock());
        let is_same = |old: &Arc<SavedLink>| {
            old.call == *call && old.key == key && asked_for < old.asked_for + DAY
        };
        if all.get(&id).map_or(all.len() >= MOST_LINKS, is_same) {
            return;
        }
        let call = call.clone();
        let link = SavedLink {
            call,
            key,
            asked_for,
        };
        if !may_be_stored || !records.put(&id, &link) {
            records.remove::<SavedLink>(&id);
        }
        all.insert(id, link.into());
    }

    pub fn forget(&self, records: &Records, call: &LinkCall) {
        if self.0.lock().remove(&id(call)).is_some() {
            records.remove::<SavedLink>(&id(call));
        }
    }

    pub fn forget_if(&self, records: &Records, is_unwanted: impl Fn(&LinkCall) -> bool) {
        for (id, _) in self.0.lock().extract_if(|_, link| is_unwanted(&link.call)) {
            records.remove::<SavedLink>(&id);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn all(&self) -> Vec<Arc<SavedLink>> {
        self.0.lock().values().cloned().collect()
    }
}
