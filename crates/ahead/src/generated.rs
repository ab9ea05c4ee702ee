//! Which generated files Ninja would make again. This only saves work: a unit that is compiled
//! with an outdated header is stored under that header's contents.

use std::fs;
use std::sync::Arc;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use parking_lot::Mutex;
use recut_files::{Expectation, Input, join};
use recut_ninja::{Graph, discovered_inputs, log_entries, normalise};
use recut_system::{self as os, Stamp};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::saved_command::SavedCommand;

const MOST_FOLDERS: usize = 8;
const LONGEST_CHAIN: usize = 200;
/// A unit that was never compiled has no known inputs, so it waits for the generated files with
/// these endings.
const TEXT_ENDINGS: [&str; 12] = [
    ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".def", ".c", ".cc", ".cpp", ".cxx",
];

/// Ninja's build graphs for the most recently used build folders.
#[derive(Default)]
pub struct Generated {
    /// The most recently used comes last.
    folders: Mutex<Vec<Arc<BuildFolder>>>,
    /// By build folder: when the user's generator last started, if it then succeeded.
    runs: Mutex<FxHashMap<BString, SystemTime>>,
}

pub struct BuildFolder {
    path: BString,
    stamp: Stamp,
    graph: Graph,
    freshness: Mutex<Freshness>,
}

/// What is known about the age of generated files. The maps are keyed by the index of a Ninja edge.
#[derive(Default)]
struct Freshness {
    round: u64,
    generator_run: Option<SystemTime>,
    /// The stamp of Ninja's log when the next two fields were read.
    log: Option<Stamp>,
    logged: FxHashMap<usize, SystemTime>,
    discovered: FxHashMap<usize, Vec<BString>>,
    ages: FxHashMap<usize, Age>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    Missing,
    Modified(SystemTime),
    /// It has to be generated again, so it counts as newer than any file.
    Stale,
}

impl Generated {
    /// `None` unless Ninja builds there.
    pub fn build_folder(&self, path: &[u8]) -> Option<Arc<BuildFolder>> {
        let stamp = Stamp::at(os::path(&join(path, recut_ninja::MANIFEST.as_bytes())))?;
        let mut folders = self.folders.lock();
        let cached = folders.iter().position(|folder| folder.path == path);
        let cached = cached.map(|at| folders.remove(at));
        let folder = cached.filter(|it| it.stamp == stamp).unwrap_or_else(|| {
            Arc::new(BuildFolder {
                path: path.into(),
                stamp,
                graph: Graph::parse(&|name| read(path, name)),
                freshness: Mutex::default(),
            })
        });
        if folders.len() == MOST_FOLDERS {
            folders.remove(0);
        }
        folders.push(Arc::clone(&folder));
        folder.freshness.lock().generator_run = self.runs.lock().get(path.as_bstr()).copied();
        Some(folder)
    }

    /// A generator that is not run through Ninja leaves no trace in its log.
    pub fn note_run(&self, build_folder: &[u8], started: SystemTime) {
        self.runs.lock().insert(build_folder.into(), started);
    }
}

fn read(folder: &[u8], name: &[u8]) -> Option<Vec<u8>> {
    let path = join(folder, name);
    os::path(&path)
        .is_file()
        .then(|| fs::read(os::path(&path)).ok())?
}

impl BuildFolder {
    /// The path of Ninja's log, which changes when a generator runs even if its outputs do not.
    pub fn log(&self) -> BString {
        join(&self.path, &self.graph.log_path(recut_ninja::LOG))
    }

    /// A generated file that the unit needs and that is out of date. Files are looked at once in
    /// each `round`.
    pub fn stale_input(
        &self,
        command: &SavedCommand,
        inputs: &[Input],
        round: u64,
    ) -> Option<BString> {
        let is_read = |input: &&Input| matches!(input.expected, Expectation::Contents { .. });
        let read = inputs.iter().filter(is_read).map(|it| normalise(&it.path));
        let mut needed: Vec<_> = read.collect();
        if inputs.is_empty() {
            needed = self.prerequisites(&normalise(&command.output));
        }
        let mut freshness = self.freshness.lock();
        needed.into_iter().find_map(|path| {
            let folders = [&self.path, &command.logical_folder].into_iter();
            let relative =
                folders.filter_map(|it| path.strip_prefix(it.as_slice())?.strip_prefix(b"/"));
            let mut spellings = relative.chain([path.as_slice()]);
            let name = spellings.find(|name| self.graph.producer(name).is_some())?;
            self.refresh(&mut freshness, round);
            let is_stale = !matches!(self.age(&mut freshness, name, 0), Age::Modified(_));
            is_stale.then(|| join(&self.path, name))
        })
    }

    /// The generated texts that Ninja makes before this object.
    fn prerequisites(&self, object: &[u8]) -> Vec<BString> {
        let mut pending = Vec::from_iter(self.graph.producer(object));
        let (mut seen, mut texts) = (FxHashSet::default(), Vec::new());
        while let Some(at) = pending.pop() {
            let edge = &self.graph.edges[at];
            for path in edge.inputs.iter().chain(&edge.order_only) {
                match self.graph.producer(path) {
                    Some(at) if self.graph.edges[at].is_phony() => {
                        pending.extend(seen.insert(at).then_some(at));
                    }
                    Some(_) if TEXT_ENDINGS.iter().any(|end| path.ends_with_str(end)) => {
                        texts.push(path.clone());
                    }
                    _ => {}
                }
            }
        }
        texts
    }

    fn refresh(&self, freshness: &mut Freshness, round: u64) {
        if freshness.round >= round {
            return;
        }
        freshness.round = round;
        freshness.ages.clear();
        let log = Stamp::at(os::path(&self.log()));
        if std::mem::replace(&mut freshness.log, log) == log {
            return;
        }
        let text = |name| read(&self.path, &self.graph.log_path(name)).unwrap_or_default();
        let producer = |output| self.graph.producer(output);
        let [log, deps] = [recut_ninja::LOG, recut_ninja::DEPS_LOG].map(text);
        let entries = log_entries(&log).filter_map(|it| Some((producer(it.output)?, it.stamp)));
        freshness.logged = entries.collect();
        // Most of the deps log is about objects, which matter only if a generator is itself
        // compiled.
        let discovered = discovered_inputs(&deps, |output| !output.ends_with(b".o")).into_iter();
        freshness.discovered = discovered
            .filter_map(|(output, inputs)| {
                Some((
                    producer(output)?,
                    inputs.into_iter().map(Into::into).collect(),
                ))
            })
            .collect();
    }

    /// Unlike Ninja, this takes no notice of missing inputs and of other missing outputs. They
    /// mark commands that always run, which would hold their users back for ever.
    fn age(&self, freshness: &mut Freshness, path: &[u8], depth: usize) -> Age {
        let Some(at) = self.graph.producer(path).filter(|_| depth < LONGEST_CHAIN) else {
            return self.modified(path);
        };
        let edge = &self.graph.edges[at];
        if !freshness.ages.contains_key(&at) {
            // Ends a cycle.
            freshness.ages.insert(at, Age::Missing);
            let discovered = freshness.discovered.get(&at).cloned().unwrap_or_default();
            let inputs = edge.inputs.iter().chain(&discovered);
            let newest = inputs
                .map(|input| self.age(freshness, input, depth + 1))
                .max();
            let newest = newest.unwrap_or(Age::Missing);
            let made = edge.outputs.iter().map(|output| self.modified(output));
            let run = freshness
                .logged
                .get(&at)
                .copied()
                .max(freshness.generator_run);
            let age = match made.chain(run.map(Age::Modified)).max() {
                _ if edge.is_phony() => newest,
                made if made < Some(newest) => Age::Stale,
                _ => Age::Missing,
            };
            freshness.ages.insert(at, age);
        }
        freshness.ages[&at].max(self.modified(path))
    }

    fn modified(&self, path: &[u8]) -> Age {
        let found = fs::metadata(os::path(&join(&self.path, path)));
        found
            .and_then(|it| it.modified())
            .map_or(Age::Missing, Age::Modified)
    }
}
