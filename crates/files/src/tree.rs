//! Directory entries by real path, and a log of the spelled paths that their changes affect.
//!
//! This does no I/O. A walk that meets an entry which it does not know returns a [`PendingLookup`];
//! the caller looks, without the lock, and hands the answer to [`Tree::learn`].

use std::hash::BuildHasher;
use std::mem;
use std::sync::Arc;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use recut_system::{FileSystem, Stamp};
use roaring::RoaringBitmap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::file::File;
use crate::notifier::Notifier;
use crate::paths::join;
use crate::seen::{Look, Seen};

type NodeId = usize;
type PathId = u32;

const ROOT: NodeId = 0;
const MOST_LINKS: u32 = 40;
const LONGEST_LOG: usize = 1 << 20;
const MOST_REMOVALS: usize = 1 << 16;

pub(crate) enum Entry {
    Absent,
    Folder {
        real: Arc<[u8]>,
        stamp: Box<Stamp>,
        file_system: FileSystem,
    },
    File(Arc<File>),
    Link(Arc<[u8]>),
    Special,
}

impl Entry {
    fn identity(&self) -> Option<(u64, u64)> {
        match self {
            Self::Folder { stamp, .. } => Some(stamp.identity()),
            Self::File(file) => Some(file.stamp.identity()),
            _ => None,
        }
    }

    fn is_confirmed_by(&self, new: &Self) -> bool {
        match (self, new) {
            (Self::Absent, Self::Absent) | (Self::Special, Self::Special) => true,
            (Self::Folder { stamp: old, .. }, Self::Folder { stamp: new, .. }) => {
                old.identity() == new.identity() && old.mode == new.mode
            }
            (Self::File(old), Self::File(new)) => old.stamp == new.stamp && !old.is_racy,
            (Self::Link(old), Self::Link(new)) => old == new,
            _ => false,
        }
    }
}

/// What was found at a directory entry, and when.
pub(crate) struct Observation {
    pub entry: Entry,
    /// Any change to the entry raises an event, and so does any change in it if it is a folder.
    pub is_watched: bool,
    /// The entry is known to have changed, whatever its stamp says.
    pub was_rewritten: bool,
    pub observed: SystemTime,
    pub settled: SystemTime,
}

/// An entry that has to be looked at on disk before a walk can go on.
pub(crate) struct PendingLookup {
    node: NodeId,
    epoch: u32,
    pub real: BString,
    /// `None` for the root.
    pub parent: Option<Parent>,
    /// The entry is known, but raises no events.
    pub is_recheck: bool,
    /// The file that was there at the last look.
    pub file: Option<Arc<File>>,
    pub was_special: bool,
    /// When the last event on the entry arrived.
    pub last_event: Option<SystemTime>,
}

#[derive(Clone, Copy)]
pub(crate) struct Parent {
    pub device: u64,
    pub file_system: FileSystem,
    pub is_watched: bool,
}

/// A node is known only while its parent is.
#[derive(Default)]
struct Node {
    parent: NodeId,
    children: FxHashMap<Box<[u8]>, NodeId>,
    observation: Option<Observation>,
    /// The round in which the entry was last looked at.
    checked: u64,
    /// Counts invalidations, so that an observation is dropped if an event arrived while it was
    /// made.
    epoch: u32,
    last_event: Option<SystemTime>,
    /// Paths that end here, follow a link here or leave by `..`. Those that only pass through
    /// are reached by way of the children.
    dependents: RoaringBitmap,
}

/// The state of one walk.
struct Walk {
    round: u64,
    path: Option<PathId>,
    settled: SystemTime,
    is_watched: bool,
    links: u32,
}

/// Where a walk ended: on `node`, after `length` bytes of the path.
struct WalkEnd {
    node: NodeId,
    length: usize,
    obstacle: Option<Obstacle>,
}

enum Obstacle {
    Missing { removed: Option<SystemTime> },
    Special,
}

pub(crate) struct Tree {
    nodes: Vec<Node>,
    by_identity: FxHashMap<(u64, u64), NodeId>,
    path_ids: FxHashMap<Arc<[u8]>, PathId>,
    paths: Vec<Arc<[u8]>>,
    unwatched_paths: RoaringBitmap,
    log: Vec<PathId>,
    log_start: u64,
    /// Notified when the log grows.
    pub notifier: Arc<Notifier>,
    /// When names, by hash, last left watched folders. Complete since `removals_since`.
    removals: FxHashMap<u64, SystemTime>,
    removals_since: SystemTime,
}

impl Tree {
    pub fn new() -> Self {
        Self {
            nodes: vec![Node::default()],
            by_identity: FxHashMap::default(),
            path_ids: FxHashMap::default(),
            paths: Vec::new(),
            unwatched_paths: RoaringBitmap::new(),
            log: Vec::new(),
            log_start: 0,
            notifier: Arc::default(),
            removals: FxHashMap::default(),
            removals_since: SystemTime::UNIX_EPOCH,
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn watches(&self) -> usize {
        self.by_identity.len()
    }

    pub fn position(&self) -> u64 {
        self.log_start + self.log.len() as u64
    }

    pub fn is_unchanged_since(&self, position: u64, paths: &RoaringBitmap) -> bool {
        let from = position.checked_sub(self.log_start);
        from.is_some_and(|from| {
            !self.log[from as usize..]
                .iter()
                .any(|&path| paths.contains(path))
        })
    }

    /// `None` if the log no longer reaches back that far.
    pub fn changed_since(&self, position: u64) -> Option<RoaringBitmap> {
        let from = position.checked_sub(self.log_start)?;
        Some(self.log[from as usize..].iter().collect())
    }

    pub fn names_of(&self, paths: &RoaringBitmap) -> Vec<Arc<[u8]>> {
        let name = |path| Arc::clone(&self.paths[path as usize]);
        paths.iter().map(name).collect()
    }

    pub fn unwatched(&self) -> &RoaringBitmap {
        &self.unwatched_paths
    }

    /// Resolves an absolute path as the kernel would. With `tracked`, adds the path to that set
    /// and logs it when its resolution may have changed.
    pub fn walk(
        &mut self,
        path: &[u8],
        round: u64,
        tracked: Option<&mut RoaringBitmap>,
    ) -> Result<Look, PendingLookup> {
        let id = tracked.map(|tracked| {
            let id = self.intern(path);
            tracked.insert(id);
            id
        });
        let mut walk = Walk {
            round,
            path: id,
            settled: SystemTime::UNIX_EPOCH,
            is_watched: true,
            links: 0,
        };
        self.visit(ROOT, b"", &mut walk)?;
        let end = self.follow(ROOT, path, &mut walk)?;
        self.depend(end.node, &walk);
        match id {
            Some(id) if walk.is_watched => self.unwatched_paths.remove(id),
            Some(id) => self.unwatched_paths.insert(id),
            None => false,
        };
        let seen = match (end.obstacle, self.entry(end.node)) {
            (Some(Obstacle::Missing { removed }), _) => Seen::Absent {
                missing_length: end.length,
                removed,
            },
            (None, Some(Entry::Folder { real, .. })) => Seen::Folder {
                real: Arc::clone(real),
            },
            (None, Some(Entry::File(file))) => Seen::File(Arc::clone(file)),
            _ => Seen::Special,
        };
        Ok(Look {
            seen,
            settled: walk.settled,
        })
    }

    fn follow(
        &mut self,
        mut node: NodeId,
        path: &[u8],
        walk: &mut Walk,
    ) -> Result<WalkEnd, PendingLookup> {
        let mut length = 0;
        for name in path.split(|&byte| byte == b'/') {
            let name_end = length + name.len();
            length = name_end + 1;
            let stop = |node, obstacle| {
                Ok(WalkEnd {
                    node,
                    length: name_end,
                    obstacle: Some(obstacle),
                })
            };
            match (self.entry(node), name) {
                (Some(Entry::File(_)), _) => {
                    return stop(node, Obstacle::Missing { removed: None });
                }
                (Some(Entry::Folder { .. }), b"" | b".") => {}
                (Some(Entry::Folder { .. }), b"..") => {
                    self.depend(node, walk);
                    node = self.nodes[node].parent;
                }
                (Some(Entry::Folder { .. }), _) => {
                    let end = self.enter(node, name, walk)?;
                    node = end.node;
                    if let Some(obstacle) = end.obstacle {
                        return stop(node, obstacle);
                    }
                }
                _ => return stop(node, Obstacle::Special),
            }
        }
        Ok(WalkEnd {
            node,
            length: path.len(),
            obstacle: None,
        })
    }

    /// Goes from a folder to its entry `name`, and on to the target if that is a link.
    fn enter(
        &mut self,
        folder: NodeId,
        name: &[u8],
        walk: &mut Walk,
    ) -> Result<WalkEnd, PendingLookup> {
        let node = self.child(folder, name);
        self.visit(node, name, walk)?;
        let obstacle = match self.entry(node) {
            Some(Entry::Absent) => Some(Obstacle::Missing {
                removed: self.removed(folder, name),
            }),
            Some(Entry::Link(target)) if walk.links < MOST_LINKS => {
                let target = Arc::clone(target);
                walk.links += 1;
                self.depend(node, walk);
                return self.follow(
                    if target.starts_with(b"/") {
                        ROOT
                    } else {
                        folder
                    },
                    &target,
                    walk,
                );
            }
            _ => None,
        };
        Ok(WalkEnd {
            node,
            length: name.len(),
            obstacle,
        })
    }

    fn visit(&self, id: NodeId, name: &[u8], walk: &mut Walk) -> Result<(), PendingLookup> {
        let node = &self.nodes[id];
        if let Some(observation) = node
            .observation
            .as_ref()
            .filter(|observation| observation.is_watched || node.checked >= walk.round)
        {
            walk.is_watched &= observation.is_watched;
            walk.settled = walk.settled.max(observation.settled);
            return Ok(());
        }
        let (real, parent) = match &self.nodes[node.parent].observation {
            Some(Observation {
                entry:
                    Entry::Folder {
                        real,
                        stamp,
                        file_system,
                    },
                is_watched,
                ..
            }) if id != ROOT => {
                let parent = Parent {
                    device: stamp.device,
                    file_system: *file_system,
                    is_watched: *is_watched,
                };
                (join(real, name), Some(parent))
            }
            _ => ("/".into(), None),
        };
        Err(PendingLookup {
            node: id,
            epoch: node.epoch,
            real,
            parent,
            is_recheck: node.observation.is_some(),
            file: match self.entry(id) {
                Some(Entry::File(file)) => Some(Arc::clone(file)),
                _ => None,
            },
            was_special: matches!(self.entry(id), Some(Entry::Special)),
            last_event: node.last_event,
        })
    }

    /// Stores an observation begun in `round`. Returns false if the entry changed meanwhile.
    pub fn learn(&mut self, lookup: &PendingLookup, mut new: Observation, round: u64) -> bool {
        let id = lookup.node;
        let node = &mut self.nodes[id];
        if node.epoch != lookup.epoch {
            return false;
        }
        match &node.observation {
            // Another request has looked meanwhile, and no earlier than this one.
            Some(old) if old.is_watched || node.checked >= round => return true,
            Some(old) if !new.was_rewritten && old.entry.is_confirmed_by(&new.entry) => {
                node.checked = round;
                return true;
            }
            Some(_) => self.invalidate(id),
            None => {}
        }
        if let Some(identity) = new.entry.identity().filter(|_| new.is_watched) {
            // One inode has one watch, which serves the first of its names.
            new.is_watched = *self.by_identity.entry(identity).or_insert(id) == id;
        }
        let folder = self.nodes[id].parent;
        if let (Entry::Absent, true, Some(parent)) =
            (&new.entry, new.is_watched, &self.nodes[folder].observation)
        {
            let name = lookup.real.rsplit_str("/").next().unwrap_or_default();
            let last_possible_removal = self.removed(folder, name).unwrap_or(self.removals_since);
            new.settled = new.settled.min(parent.observed.max(last_possible_removal));
        }
        let node = &mut self.nodes[id];
        (node.observation, node.checked) = (Some(new), round);
        true
    }

    /// Applies a file-system event for a real path.
    pub fn note_change(&mut self, real: &[u8], may_be_removal: bool) {
        let mut names = real
            .split(|&byte| byte == b'/')
            .filter(|name| !name.is_empty());
        let Some(name) = names.next_back() else {
            return self.invalidate(ROOT);
        };
        let folder = names.try_fold(ROOT, |node, name| {
            self.nodes[node].children.get(name).copied()
        });
        let Some(folder) = folder else { return };
        if may_be_removal {
            if self.removals.len() >= MOST_REMOVALS {
                self.removals.clear();
                self.removals_since = SystemTime::now();
            }
            self.removals
                .insert(FxBuildHasher.hash_one((folder, name)), SystemTime::now());
        }
        if let Some(&node) = self.nodes[folder].children.get(name) {
            self.nodes[node].last_event = Some(SystemTime::now());
            self.invalidate(node);
        }
    }

    /// Forgets all observations, for when events may have been lost.
    pub fn invalidate_all(&mut self) {
        self.invalidate(ROOT);
    }

    fn invalidate(&mut self, top: NodeId) {
        if self.log.len() > LONGEST_LOG {
            self.log_start += mem::take(&mut self.log).len() as u64;
        }
        let (mut pending, logged) = (vec![top], self.log.len());
        while let Some(id) = pending.pop() {
            let node = &mut self.nodes[id];
            node.epoch = node.epoch.wrapping_add(1);
            let Some(observation) = node.observation.take() else {
                continue;
            };
            self.log.extend(mem::take(&mut node.dependents));
            pending.extend(node.children.values());
            if let Some(identity) = observation
                .entry
                .identity()
                .filter(|_| observation.is_watched)
            {
                self.by_identity.remove(&identity);
            }
        }
        if self.log.len() > logged {
            self.notifier.notify();
        }
    }

    fn entry(&self, node: NodeId) -> Option<&Entry> {
        self.nodes[node]
            .observation
            .as_ref()
            .map(|observation| &observation.entry)
    }

    fn removed(&self, folder: NodeId, name: &[u8]) -> Option<SystemTime> {
        self.removals
            .get(&FxBuildHasher.hash_one((folder, name)))
            .copied()
    }

    fn depend(&mut self, node: NodeId, walk: &Walk) {
        self.nodes[node].dependents.extend(walk.path);
    }

    fn child(&mut self, parent: NodeId, name: &[u8]) -> NodeId {
        if let Some(&child) = self.nodes[parent].children.get(name) {
            return child;
        }
        let child = self.nodes.len();
        self.nodes.push(Node {
            parent,
            ..Node::default()
        });
        self.nodes[parent].children.insert(name.into(), child);
        child
    }

    fn intern(&mut self, path: &[u8]) -> PathId {
        if let Some(&id) = self.path_ids.get(path) {
            return id;
        }
        let (id, path) = (self.paths.len() as PathId, Arc::<[u8]>::from(path));
        self.paths.push(Arc::clone(&path));
        self.path_ids.insert(path, id);
        id
    }
}
