//! Has the launcher run those of nvcc's steps that no stored result answers.

use std::time::SystemTime;
use std::{fs, io};

use blake3::Hash;
use bstr::BString;
use recut_cuda::{Plan, Step, Tool};
use recut_engine::Runner;
use recut_memory::{Reservation, Work};
use recut_protocol::{Script, ScriptResult, Scripts};
use recut_records::{MANIFESTS, Manifest};
use recut_settings::Mode;
use recut_system as os;

use super::stored::StoredSteps;
use crate::outputs::stored_object;

/// What `nvcc --fdevice-syntax-only` adds.
const FRONT_END_ONLY: &[u8] = b" --device-syntax-only";

/// How many GPU architectures were reused, and how many compiled.
#[derive(Clone, Copy, Default)]
pub struct Architectures {
    pub reused: usize,
    pub compiled: usize,
    /// Some were reused for a text that differs outside the device code.
    pub is_sliced: bool,
}

pub struct Pipeline<'a> {
    runner: &'a Runner<'a>,
    plan: &'a Plan,
    stored: &'a StoredSteps<'a>,
    threads: usize,
    /// By step.
    results: Vec<Option<ScriptResult>>,
    pub architectures: Architectures,
    /// No step began before this.
    pub started: Option<SystemTime>,
    pub peak_memory: u64,
    /// One of nvcc's own tools has run, other than the bundler.
    has_compiled: bool,
    pub has_reused_host: bool,
    /// Under which the host's object is found.
    pub host_key: Option<Hash>,
}

/// A step that has to run, with its position and key.
type Due = (usize, Option<Hash>);

impl<'a> Pipeline<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        plan: &'a Plan,
        stored: &'a StoredSteps<'a>,
        threads: usize,
    ) -> Self {
        Self {
            runner,
            plan,
            stored,
            threads,
            results: plan.steps.iter().map(|_| None).collect(),
            architectures: Architectures::default(),
            started: None,
            peak_memory: 0,
            has_compiled: false,
            has_reused_host: false,
            host_key: None,
        }
    }

    /// Does the steps of one level, with `others` beside them. Returns the results of those, or
    /// `None` if a step has failed.
    pub fn run_level(
        &mut self,
        level: usize,
        others: Vec<Script>,
    ) -> io::Result<Option<Vec<ScriptResult>>> {
        let plan = self.plan;
        let mut due = Vec::new();
        for (at, step) in plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, it)| it.level == level)
        {
            self.runner.keep_alive();
            let reservation = reserve_for(&step.inputs);
            let key = reservation.as_ref().and_then(|_| self.stored.key(step));
            match key.and_then(|key| self.stored.restore(step, &key)) {
                Some((result, mode)) => self.note_reused(at, result, mode),
                None => due.push((at, key)),
            }
        }
        self.has_compiled |= due.iter().any(|&(at, _)| plan.steps[at].tool.is_cached());
        let front_ends = self.reuse_device_code(&mut due)?;
        let steps = due.iter().map(|&(at, _)| self.script(&plan.steps[at], b""));
        let at_once = self.threads * if others.is_empty() { 1 } else { 2 };
        let expected = due.len() + others.len();
        let mut results = self.run(steps.chain(others).collect(), at_once)?;
        if results.len() < expected || results[..due.len()].iter().any(|it| !it.succeeded) {
            return Ok(None);
        }
        let others = results.split_off(due.len());
        for ((at, key), result) in due.into_iter().zip(results) {
            let step = &plan.steps[at];
            self.runner.keep_alive();
            let reservation = reserve_for(step.inputs.iter().chain(&step.outputs));
            let key = key.filter(|_| reservation.is_some());
            key.inspect(|key| self.stored.store(step, key, &result, Mode::Exact));
            self.architectures.compiled += usize::from(step.tool == Tool::Device);
            // A reuse runs only the front end, and would lose any message from the back end.
            let is_back_end_silent = result.is_silent() || front_ends.contains(&result);
            if reservation.is_some() && self.may_slice(step) {
                self.stored.store_device_code(step, is_back_end_silent);
            }
            self.results[at] = Some(result);
        }
        Ok(Some(others))
    }

    pub fn has_reused_all(&self) -> bool {
        let options = self.stored.options;
        !self.has_compiled && options.mode != Mode::Exact && !options.recache
    }

    pub fn run_alone(&mut self, script: Script) -> io::Result<ScriptResult> {
        self.run(vec![script], 1)?
            .pop()
            .ok_or(io::ErrorKind::Interrupted.into())
    }

    pub fn host_inputs(&self) -> &[BString] {
        &self.plan.host().inputs
    }

    /// Only then is its object reused, as its warnings would quote the sources.
    pub fn was_host_silent(&self) -> bool {
        let result = self.results.last().and_then(Option::as_ref);
        self.plan.has_device_code() && result.is_none_or(ScriptResult::is_silent)
    }

    /// Writes the object that is stored under `key` to `path`, in place of the host's compile.
    pub fn reuse_host_object(&mut self, key: &Hash, path: &[u8]) -> bool {
        let cache = self.stored.cache;
        let manifest: Option<Manifest> = cache.get(MANIFESTS, key);
        let stored = manifest.and_then(|it| stored_object(cache, &it.states.first()?.entry.result));
        self.has_reused_host =
            stored.is_some_and(|it| fs::write(os::path(path), it.object).is_ok());
        self.has_reused_host
    }

    /// Takes out of `due` the architectures whose device code is unchanged. Returns the front end's
    /// results for the others.
    fn reuse_device_code(&mut self, due: &mut Vec<Due>) -> io::Result<Vec<ScriptResult>> {
        let steps = &self.plan.steps;
        let may_be_unchanged = |&(at, _): &Due| {
            let step = &steps[at];
            self.may_slice(step)
                && reserve_for(&step.inputs)
                    .is_some_and(|_reservation| self.stored.has_device_code(step))
        };
        let candidates: Vec<_> = due.iter().copied().filter(may_be_unchanged).collect();
        let mut refused = Vec::new();
        for batch in candidates.chunks(self.threads) {
            let scripts = batch
                .iter()
                .map(|&(at, _)| self.script(&steps[at], FRONT_END_ONLY));
            for (&(at, key), result) in batch.iter().zip(self.run(scripts.collect(), self.threads)?)
            {
                if result.succeeded && self.stored.restore_device_code(&steps[at]).is_some() {
                    key.inspect(|key| self.stored.store(&steps[at], key, &result, Mode::Code));
                    self.note_reused(at, result, Mode::Code);
                    due.retain(|&(other, _)| other != at);
                } else {
                    refused.push(result);
                }
            }
            // An edit that reaches one architecture mostly reaches all.
            if !refused.is_empty() {
                break;
            }
        }
        Ok(refused)
    }

    fn may_slice(&self, step: &Step) -> bool {
        step.tool == Tool::Device
            && self.stored.options.mode != Mode::Exact
            && self.plan.has_device_slices()
    }

    fn note_reused(&mut self, at: usize, result: ScriptResult, mode: Mode) {
        self.architectures.reused += usize::from(self.plan.steps[at].tool == Tool::Device);
        self.architectures.is_sliced |= mode != Mode::Exact;
        self.results[at] = Some(result);
    }

    fn script(&self, step: &Step, ending: &[u8]) -> Script {
        Script {
            line: [&step.line, ending].concat().into(),
            is_driver: false,
            may_use_terminal: !self.plan.is_threaded,
        }
    }

    fn run(&mut self, scripts: Vec<Script>, at_once: usize) -> io::Result<Vec<ScriptResult>> {
        if scripts.is_empty() {
            return Ok(Vec::new());
        }
        let variables = self.plan.variables.clone();
        let ran = self.runner.run_scripts(Scripts {
            variables,
            scripts,
            at_once,
        })?;
        self.started.get_or_insert(ran.started);
        self.peak_memory = ran.peak_memory;
        Ok(ran.results)
    }

    /// All that nvcc would have printed.
    pub fn printed(&self) -> ScriptResult {
        let mut all = ScriptResult {
            succeeded: true,
            stdout: Default::default(),
            stderr: self.plan.messages.clone(),
        };
        for result in self.results.iter().flatten() {
            all.stdout.extend_from_slice(&result.stdout);
            all.stderr.extend_from_slice(&result.stderr);
        }
        all
    }
}

/// A step whose files do not fit in memory is run, and not stored.
fn reserve_for<'p>(files: impl IntoIterator<Item = &'p BString>) -> Option<Reservation> {
    let length = |path: &BString| fs::metadata(os::path(path)).map_or(0, |file| file.len());
    recut_memory::reserve(Work::Scanning, files.into_iter().map(length).sum()).ok()
}
