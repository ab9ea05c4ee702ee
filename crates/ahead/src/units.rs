//! The units that builds have asked for or a database has named, and how ready each is.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use bstr::BString;
use recut_engine::DoneAhead;
use recut_files::Snapshot;
use recut_store::Kind;
use recut_system as os;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::approval::Approval;
use crate::build_folders::BuildFolders;
use crate::records::{Record, Records};
use crate::saved_command::SavedCommand;

const MOST_UNITS: usize = 100_000;
pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// A unit that no build has asked for in this time is forgotten at the next start.
pub const LONGEST_DISUSE: Duration = Duration::from_secs(14 * DAY.as_secs());

/// What is remembered about a unit across restarts.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedUnit {
    #[serde(rename = "recipe")]
    pub command: Arc<SavedCommand>,
    pub approval: Approval,
    /// `None` until a request has computed them.
    pub keys: Option<Keys>,
    /// The compilation database that names it.
    pub database: Option<BString>,
    /// When a build last asked for it, to within a day.
    pub asked_for: SystemTime,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Keys {
    pub manifest: Hash,
    /// Shared by the units for which one run of the driver identifies the toolchain.
    pub probe: Hash,
}

impl Record for SavedUnit {
    const KIND: Kind = Kind {
        name: "units",
        version: 2,
    };
}

/// A state with a snapshot lasts until one of its paths changes.
pub enum State {
    Ready(Arc<Snapshot>),
    /// Loaded from disk at startup, and not yet checked.
    Remembered,
    Stale,
    Running,
    /// This generated input is out of date.
    Held(Arc<Snapshot>, BString),
    /// Nothing could be stored for these inputs, for example because the unit does not compile.
    LeftToBuild(Arc<Snapshot>),
}

impl State {
    pub fn snapshot(&self) -> Option<&Arc<Snapshot>> {
        match self {
            Self::Ready(snapshot) | Self::Held(snapshot, _) | Self::LeftToBuild(snapshot) => {
                Some(snapshot)
            }
            Self::Remembered | Self::Stale | Self::Running => None,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Remembered | Self::Stale)
    }
}

/// The unit with the greatest priority is compiled first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority {
    /// The number of the save that made the unit stale, so the latest goes first. Zero for any
    /// other change.
    pub save: u64,
    pub is_source_saved: bool,
}

pub struct Unit {
    pub saved: SavedUnit,
    /// No argument looks like a secret, so the command may be written to disk.
    pub may_be_stored: bool,
    pub state: State,
    pub priority: Priority,
    pub compile_time: Option<Duration>,
    /// The root of its tree, once the scheduler has looked.
    pub tree: Option<Arc<[u8]>>,
    pub done_ahead: Option<Box<DoneAhead>>,
    pub build_folder: Arc<[u8]>,
    /// The object in the build folder is known to be its current result.
    pub is_built: bool,
}

impl Unit {
    /// Whether it waits for a job. `recut watch` keeps a folder in use.
    pub fn is_due(&self, folders: &BuildFolders) -> bool {
        self.state.is_waiting()
            && (self.saved.database.is_some() || !folders.is_long_unused(&self.build_folder))
    }
}

pub struct Units {
    pub all: FxHashMap<Hash, Unit>,
    pub folders: BuildFolders,
    /// Those that the scheduler has to find a tree for.
    pub without_tree: Vec<Hash>,
    /// How far the scheduler has read the change log.
    pub scanned: u64,
    /// A unit got a snapshot from before `scanned`, and may have missed changes.
    pub needs_scan: bool,
    /// The probe keys of the requests that this daemon has seen.
    pub probed: FxHashSet<Hash>,
    records: Arc<Records>,
}

impl Units {
    pub fn new(records: Arc<Records>) -> Self {
        Self {
            all: FxHashMap::default(),
            folders: BuildFolders::default(),
            without_tree: Vec::new(),
            scanned: 0,
            needs_scan: false,
            probed: FxHashSet::default(),
            records,
        }
    }

    /// The records that are still of use. The others are removed.
    pub fn load_saved(records: &Records) -> Vec<(Hash, SavedUnit)> {
        let mut loaded = Vec::new();
        for (id, saved) in records.all::<SavedUnit>() {
            let is_old = saved
                .asked_for
                .elapsed()
                .is_ok_and(|age| age > LONGEST_DISUSE);
            if is_old && saved.database.is_none() || !os::path(&saved.command.folder).is_dir() {
                records.remove::<SavedUnit>(&id);
            } else {
                loaded.push((id, saved));
            }
        }
        loaded
    }

    /// Does nothing for a unit that is there already.
    pub fn add(&mut self, id: Hash, saved: SavedUnit, state: State) {
        if self.all.len() < MOST_UNITS && !self.all.contains_key(&id) {
            let unit = Unit {
                build_folder: self
                    .folders
                    .note_use(&saved.command.folder, saved.asked_for),
                is_built: false,
                saved,
                may_be_stored: true,
                state,
                priority: Priority::default(),
                compile_time: None,
                tree: None,
                done_ahead: None,
            };
            self.all.insert(id, unit);
            self.without_tree.push(id);
        }
    }

    /// Adds or changes a unit, and its record.
    pub fn put(
        &mut self,
        id: Hash,
        mut saved: SavedUnit,
        may_be_stored: bool,
    ) -> Option<&mut Unit> {
        let old = self
            .all
            .get(&id)
            .map(|unit| (&unit.saved, unit.may_be_stored));
        if let Some((old, _)) = old
            && saved.asked_for < old.asked_for + DAY
        {
            saved.asked_for = old.asked_for;
        }
        if old != Some((&saved, may_be_stored)) {
            self.add(id, saved.clone(), State::Stale);
            let unit = self.all.get_mut(&id)?;
            if !may_be_stored || !self.records.put(&id, &saved) {
                self.records.remove::<SavedUnit>(&id);
            }
            (unit.saved, unit.may_be_stored) = (saved, may_be_stored);
        }
        self.all.get_mut(&id)
    }

    pub fn set_state(&mut self, id: &Hash, state: State) {
        self.needs_scan |= state
            .snapshot()
            .is_some_and(|it| it.position() < self.scanned);
        if let Some(unit) = self.all.get_mut(id) {
            if state.snapshot().is_some() {
                unit.priority = Priority::default();
            }
            unit.state = state;
        }
    }

    pub fn forget(&mut self, id: &Hash) {
        if self.all.remove(id).is_some() {
            self.records.remove::<SavedUnit>(id);
        }
    }

    /// Returns how many were forgotten.
    pub fn forget_if(&mut self, is_unwanted: impl Fn(&Hash, &SavedUnit) -> bool) -> usize {
        let unwanted = self.all.extract_if(|id, unit| is_unwanted(id, &unit.saved));
        unwanted
            .map(|(id, _)| self.records.remove::<SavedUnit>(&id))
            .count()
    }
}
