//! The rungs that build on background work: splicing, and compiling on precompiled includes.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use recut_cmdline::{Bypass, PreprocessPlan, Purpose};
use recut_protocol::{Outcome, Outputs, Preprocessed, TrialPlan, TrialResult};
use recut_settings::Mode;
use recut_splice::{Refusal, Source};

use super::preprocess::{Printed, Reading};
use super::{Caller, Halt, Request};
use crate::files::{Input, Seen, View, join};
use crate::inputs::{Entered, Recorded};
use crate::link::Link;
use crate::memory_limit::{self, Work};
use crate::prepared::{Job, Parts, Ran, Runner, Spliced, Workshop, refuse};
use crate::slices::{History, Subject};

const MOST_NAMED: usize = 3;

/// Runs what a build waits for. If the launcher is lost, the next step notices.
struct Launcher<'a> {
    link: &'a Link,
    /// To run beside the first compile.
    preprocess: Cell<Option<PreprocessPlan>>,
    preprocessed: Cell<Option<Preprocessed>>,
}

impl<'a> Launcher<'a> {
    fn new(link: &'a Link, preprocess: Option<PreprocessPlan>) -> Self {
        Self {
            link,
            preprocess: preprocess.into(),
            preprocessed: Cell::default(),
        }
    }
}

impl Runner for Launcher<'_> {
    fn run(&self, plans: &[TrialPlan]) -> Vec<Option<Ran>> {
        let Ok(tried) = self.link.try_runs(self.preprocess.take(), plans.to_vec()) else {
            return Vec::new();
        };
        self.preprocessed.set(tried.preprocessed);
        let ran = |result| match result {
            TrialResult::Ended { succeeded, stderr } => Some(Ran {
                succeeded,
                stderr,
                cost: None,
            }),
            TrialResult::Unfinished => None,
        };
        tried.trials.into_iter().map(ran).collect()
    }
}

impl Request<'_> {
    /// Hands a unit that is being edited to the background.
    pub(super) fn prepare(
        &self,
        view: &View,
        subject: &Subject,
        printed: &Printed,
        recorded: &Recorded,
        outputs: &Outputs,
        plain_time: Duration,
    ) {
        let [source, headers @ ..] = &recorded.entered[..] else {
            return;
        };
        let is_worthwhile = self.is_edited
            && !self.is_prefixed
            && !recorded.is_dated
            && recorded.can_be_precompiled(&printed.text, &subject.toolchain.probe)
            && plain_time >= self.options.prepare_above
            && outputs.stdout.is_empty()
            && recorded.lineage.readings.is_empty()
            && !headers
                .iter()
                .any(|header| header.file.real == source.file.real);
        let room = || self.room_to_slice(&printed.text, &recorded.entered);
        let is_worthwhile = is_worthwhile && room().is_some();
        let Some(text) = is_worthwhile.then(|| view.read(&source.file)).flatten() else {
            return;
        };
        let path = join(&self.call.folder, &self.call.invocation.source);
        let other_inputs = recorded.inputs.iter().filter(|input| input.path != path);
        let excerpts = &self.daemon.slices.excerpts;
        let restricts_names = headers.iter().any(Entered::restricts_names)
            || self.options.mode == Mode::Splice
                && excerpts.may_restrict_names(subject, view, &recorded.entered, &printed.text);
        self.daemon.prepared.submit(Job {
            call: self.call.clone(),
            toolchain: Arc::clone(subject.toolchain),
            options: self.options,
            unit: subject.unit.key,
            presentation: subject.unit.presentation,
            source: text,
            printed: printed.text.clone(),
            preprocessor_stderr: printed.run.diagnostics.clone(),
            restricts_names,
            inputs: other_inputs.cloned().collect(),
            object: outputs.object.clone(),
            stderr: outputs.stderr.clone(),
            depfile: outputs
                .depfile
                .clone()
                .map(|text| subject.unit.wrap_depfile(text)),
            plain_time,
        });
    }

    /// The source as an input, and its text.
    fn read_source(&self, view: &View) -> Result<(Input, Vec<u8>), Refusal> {
        let path = join(&self.call.folder, &self.call.invocation.source);
        let read = || {
            let Seen::File(file) = view.look(&path).seen else {
                return None;
            };
            let _room = memory_limit::reserve(Work::Scanning, file.stamp.size).ok()?;
            let is_plain = self.daemon.facts.of(view, &file)?.refusal.is_none();
            let text = view.read(&file).filter(|_| is_plain)?;
            drop(self.room_to_slice(&text, &[])?);
            Some((Input::contents(&path, &file, blake3::hash(&text)), text))
        };
        read().map_or_else(
            || refuse("its source cannot be read, is too large, or embeds a file"),
            Ok,
        )
    }

    /// Whether a prepared unit's tokens were edited. The slice rung would then only delay its
    /// compile: even code that it does not use has to be checked.
    pub(super) fn has_new_code(&self, view: &View, subject: &Subject) -> bool {
        let proof = self
            .daemon
            .prepared
            .whole(&subject.unit.key)
            .and_then(Result::ok);
        proof.filter(|_| self.is_edited).is_some_and(|proof| {
            let text = self
                .read_source(view)
                .map(|(_, text)| text)
                .unwrap_or_default();
            Source::new(&text).is_ok_and(|source| !proof.was_last_for(&source))
        })
    }

    /// The same for a job whose unit is not prepared: its user is about to build.
    pub(super) fn is_saved_with_new_code(&self, view: &View, history: &History) -> bool {
        let tokens = |text: &[u8]| Some(Source::new(text).ok()?.token_digest());
        let differs = || {
            let (input, text) = self.read_source(view).ok()?;
            let is_only_change = self.changed_files == [input.path];
            let old = is_only_change.then(|| history.last_source(&self.daemon.cache))??;
            Some(tokens(&old)? != tokens(&text)?)
        };
        matches!(self.caller, Caller::Ahead(job) if job.is_edited) && differs() == Some(true)
    }

    /// Returns whether the request is answered.
    pub(super) fn compile_on_includes(&mut self, subject: &Subject) -> Result<bool, Halt> {
        let (daemon, key) = (self.daemon, subject.unit.key);
        let is_wanted =
            self.options.prepare && !std::mem::replace(&mut self.has_tried_includes, true);
        let Some(proof) = daemon.prepared.whole(&key).filter(|_| is_wanted) else {
            return Ok(false);
        };
        let plan = self.plan_with_depfile(subject)?;
        let launcher = Launcher::new(self.link, Some(plan.clone()));
        let admission = if proof.is_ok() { self.admit()? } else { None };
        let view = daemon.view(&self.options);
        let compiled = proof.and_then(|proof| {
            let (input, text) = self.read_source(&view)?;
            let source = Source::new(&text)?;
            let workshop = self.workshop(&view, subject, &source, Purpose::Whole, &launcher)?;
            let outputs = proof.compile(&workshop, subject.unit.presentation)?;
            let known = self.read_with_depfile(
                &view.renewed(),
                subject,
                &plan,
                launcher.preprocessed.take(),
            );
            match known {
                Ok(known)
                    if !(known.recorded)
                        .can_be_precompiled(&known.printed.text, &subject.toolchain.probe) =>
                {
                    refuse("they would change what the preprocessor reads")
                }
                Ok(known) if known.recorded.inputs.contains(&input) => {
                    let Printed { text, run, .. } = &known.printed;
                    proof.check_doubts(&workshop, text, &run.diagnostics)?;
                    Ok((outputs, known, proof.plain_time))
                }
                Ok(_) => refuse("its source changed meanwhile"),
                Err(reason) => refuse(format!("of `{}`", reason.name())),
            }
        });
        drop(admission);
        let (outputs, reading, plain_time) = match compiled {
            Ok(compiled) => compiled,
            Err(why) => {
                self.obstacle
                    .get_or_insert(format!("precompiled includes were not used because {why}"));
                return Ok(false);
            }
        };
        let Reading {
            printed,
            recorded,
            depfile,
        } = reading;
        let outputs = Outputs { depfile, ..outputs };
        if self.options.mode == Mode::Splice {
            self.prepare(&view, subject, &printed, &recorded, &outputs, plain_time);
        }
        let store = |request: &Self| {
            request.store(&view, subject, &printed, recorded, &outputs, Mode::Code)
        };
        let withdraw = || daemon.prepared.forget(&key, &daemon.cache);
        self.reuse(&outputs, Outcome::Precompiled, store, withdraw)
            .map(|()| true)
    }

    /// Returns whether the request is answered.
    pub(super) fn splice(&mut self, view: &View, subject: &Subject) -> Result<bool, Halt> {
        let (daemon, key) = (self.daemon, subject.unit.key);
        let parts = match daemon.prepared.parts(&key) {
            _ if !self.options.prepare => refuse("the `prepare` setting is off"),
            Some(parts) => parts,
            None => refuse(
                "its parts are not ready; they are made after an edit, if it compiles slowly",
            ),
        };
        let spliced = parts.and_then(|parts| self.try_splice(view, subject, &parts));
        let (spliced, source) = match spliced {
            Ok(spliced) => spliced,
            Err(why) => {
                self.obstacle = Some(format!("it was not spliced because {why}"));
                return Ok(false);
            }
        };
        let Spliced {
            outputs,
            parts,
            compiled,
        } = spliced;
        let named = compiled
            .iter()
            .filter(|it| !it.is_bystander)
            .map(|it| format!("`{}`", it.name));
        let named: Vec<_> = named.collect();
        self.because(match named.len() {
            0 => "no function's code changed".to_owned(),
            1..=MOST_NAMED => format!("the edit concerns only {}", named.join(", ")),
            count => format!("the edit concerns only {count} functions"),
        });
        self.decision.functions = compiled
            .into_iter()
            .map(|it| (it.name, it.reason))
            .collect();

        self.changed_files = vec![source.path.clone()];
        let mut inputs = parts.inputs().to_vec();
        inputs.insert(inputs.partition_point(|it| it.path < source.path), source);
        daemon.prepared.update_parts(&key, parts, &daemon.cache);
        let store = |request: &Self| {
            let vouch = view.vouch_for(&inputs).or(Err(Bypass::InputChanged))?;
            let (cache, unit) = (subject.cache, subject.unit);
            let stored =
                daemon
                    .direct
                    .store(cache, unit, &inputs, vouch, outputs.clone(), Mode::Splice);
            request.is_stored.set(stored.is_ok());
            stored.map(drop).or(Err(Bypass::StoreFailed))
        };
        let withdraw = || daemon.prepared.forget(&key, &daemon.cache);
        self.reuse(&outputs, Outcome::Spliced, store, withdraw)?;
        Ok(true)
    }

    /// Also returns the source as an input.
    fn try_splice(
        &mut self,
        view: &View,
        subject: &Subject,
        parts: &Parts,
    ) -> Result<(Spliced, Input), Refusal> {
        let (input, text) = self.read_source(view)?;
        let (source, launcher) = (Source::new(&text)?, Launcher::new(self.link, None));
        let workshop = self.workshop(view, subject, &source, Purpose::Parts, &launcher)?;
        Ok((parts.splice(&workshop, subject.unit)?, input))
    }

    fn workshop<'w>(
        &mut self,
        view: &'w View,
        subject: &'w Subject,
        source: &'w Source,
        purpose: Purpose,
        launcher: &'w Launcher,
    ) -> Result<Workshop<'w>, Refusal>
    where
        Self: 'w,
    {
        let Ok(folder) = self.scratch_file(&format!("{purpose:?}")) else {
            return refuse("there is no room for temporary files");
        };
        Workshop::new(
            self.call,
            subject.toolchain,
            purpose,
            view,
            source,
            folder,
            launcher,
        )
    }
}
