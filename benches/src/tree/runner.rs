//! Compiling units under each tool, several at once.
//!
//! The tools take turns on each unit, and the one that goes first rotates. So all meet the same
//! load from the other jobs, and each reads cold files as often.

use std::fs;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use recut_object::Verdict;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use super::unit::{Run, Unit};
use crate::caches::{Cache, Ccache, Decision, Programs, Recut};
use crate::files;
use crate::footprint::Footprint;
use crate::markdown::duration;

pub struct Runner {
    ccache: Ccache,
    recut: Recut,
    jobs: usize,
    folder: TempDir,
    objects: AtomicUsize,
    /// A signal ends the run with an error, so that an edit is still undone.
    is_interrupted: Arc<AtomicBool>,
}

/// One unit under all three tools.
#[derive(Clone)]
pub struct UnitResult {
    pub unit: Unit,
    pub plain: Kept,
    pub ccache: Checked,
    pub recut: Checked,
}

#[derive(Clone)]
pub struct Kept {
    pub run: Run,
    object: PathBuf,
}

/// A cache's run, and how its object compares with the plain compiler's.
#[derive(Clone)]
pub struct Checked {
    pub run: Run,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Stage {
    pub results: Vec<UnitResult>,
    /// What `recut why` says of each result.
    pub decisions: Vec<Option<Decision>>,
    /// The units that the plain compiler rejects, with its messages.
    pub rejected: Vec<(Unit, String)>,
    pub ccache_hits: u64,
    pub recut_hits: u64,
    /// Until its background work was done.
    pub daemon_cpu: f64,
}

enum Outcome {
    Compiled(Box<UnitResult>),
    Rejected(Unit, String),
}

impl Runner {
    pub fn new(programs: &Programs, jobs: usize) -> Result<Self> {
        let is_interrupted = Arc::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
        }
        let recut = programs.recut()?;
        recut.configure("")?;
        Ok(Self {
            ccache: programs.ccache()?,
            recut,
            jobs,
            folder: files::scratch()?,
            objects: AtomicUsize::new(0),
            is_interrupted,
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// recut's, and ccache's.
    pub fn footprints(&self) -> Result<(Footprint, Footprint)> {
        Ok((
            Footprint::of_recut(&self.recut)?,
            Footprint::of_folder(&self.ccache.folder()),
        ))
    }

    pub fn run_all(&self, units: &[Unit]) -> Result<Stage> {
        self.stage(units.len(), |at| self.take_turns(&units[at], None, at))
    }

    /// For units whose inputs are as they were: the plain compiler need not run again.
    pub fn run_caches(&self, earlier: &[UnitResult]) -> Result<Stage> {
        self.stage(earlier.len(), |at| {
            self.take_turns(&earlier[at].unit, Some(earlier[at].plain.clone()), at)
        })
    }

    fn stage(&self, count: usize, job: impl Fn(usize) -> Result<Outcome> + Sync) -> Result<Stage> {
        let (ccache_hits, recut_hits) = (self.ccache.hits()?, self.recut.hits()?);
        let daemon_cpu = self.recut.daemon_cpu()?;
        let outcomes = in_parallel(self.jobs, count, job)?;
        self.recut.wait()?;
        let mut stage = Stage {
            daemon_cpu: self.recut.daemon_cpu()? - daemon_cpu,
            ccache_hits: self.ccache.hits()? - ccache_hits,
            recut_hits: self.recut.hits()? - recut_hits,
            ..Stage::default()
        };
        for outcome in outcomes {
            match outcome {
                Outcome::Compiled(result) => {
                    stage
                        .decisions
                        .push(self.recut.why(&result.unit.source).ok());
                    stage.results.push(*result);
                }
                Outcome::Rejected(unit, messages) => stage.rejected.push((unit, messages)),
            }
        }
        Ok(stage)
    }

    fn take_turns(&self, unit: &Unit, plain: Option<Kept>, first: usize) -> Result<Outcome> {
        let tools: [Option<&dyn Cache>; 3] = [None, Some(&self.ccache), Some(&self.recut)];
        let mut kept = [plain, None, None];
        let mut order: Vec<_> = (0..tools.len()).filter(|&at| kept[at].is_none()).collect();
        let first = first % order.len();
        order.rotate_left(first);
        for at in order {
            let turn = self.take_turn(unit, tools[at])?;
            if tools[at].is_none() && !turn.run.succeeded {
                let messages = String::from_utf8_lossy(&turn.run.messages).into_owned();
                return Ok(Outcome::Rejected(unit.clone(), messages));
            }
            kept[at] = Some(turn);
        }
        let [plain, ccache, recut] = kept.map(|turn| turn.expect("each tool had its turn"));
        let times = [&plain, &ccache, &recut].map(|turn| duration(turn.run.wall));
        eprintln!("{}: {}", unit.source.display(), times.join(", "));
        let expected = files::read(&plain.object)?;
        let check = |turn: Kept| -> Result<Checked> {
            let verdict = match files::take(&turn.object)? {
                Some(object) if turn.run.succeeded => recut_object::compare(&expected, &object),
                _ => Verdict::Different("the compile failed".into()),
            };
            let run = turn.run;
            Ok(Checked { run, verdict })
        };
        Ok(Outcome::Compiled(Box::new(UnitResult {
            unit: unit.clone(),
            ccache: check(ccache)?,
            recut: check(recut)?,
            plain,
        })))
    }

    fn take_turn(&self, unit: &Unit, cache: Option<&dyn Cache>) -> Result<Kept> {
        let run = unit.compile(cache)?;
        ensure!(!self.is_interrupted.load(Ordering::Relaxed), "interrupted");
        let number = self.objects.fetch_add(1, Ordering::Relaxed);
        let object = self.folder().join(format!("kept-{number}.o"));
        files::if_present(fs::rename(unit.object(), &object))?;
        Ok(Kept { run, object })
    }
}

impl Stage {
    pub fn append(&mut self, more: Self) {
        self.results.extend(more.results);
        self.decisions.extend(more.decisions);
        self.rejected.extend(more.rejected);
        self.ccache_hits += more.ccache_hits;
        self.recut_hits += more.recut_hits;
        self.daemon_cpu += more.daemon_cpu;
    }
}

/// The results of `job(0)` to `job(count - 1)`, in order. No job starts after one has failed.
fn in_parallel<T: Send>(
    threads: usize,
    count: usize,
    job: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let at = next.fetch_add(1, Ordering::Relaxed);
            if at >= count {
                return done;
            }
            let result = job(at).inspect_err(|_| next.store(count, Ordering::Relaxed));
            done.push((at, result));
        }
    };
    let mut done: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let ended = workers.into_iter().map(|worker| worker.join());
        ended
            .flat_map(|done| done.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
