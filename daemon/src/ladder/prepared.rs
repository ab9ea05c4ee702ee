//! The rungs that build on background work: splicing, and compiling on precompiled includes.

use std::sync::Arc;
use std::time::Duration;

use recut_cmdline::{Bypass, Purpose};
use recut_protocol::{Outcome, Outputs, Report, Step, TrialPlan, TrialResult};
use recut_settings::Mode;
use recut_splice::{Refusal, Source};

use super::compile::Printed;
use super::{Halt, Request};
use crate::files::{Input, Seen, View, join};
use crate::inputs::Recorded;
use crate::link::Link;
use crate::prepared::{Job, Parts, Ran, Runner, Spliced, Workshop, refuse};
use crate::slices::Subject;

const MOST_NAMED: usize = 3;

/// The launcher runs what a build waits for. If it is lost, the next step notices.
impl Runner for Link {
    fn run(&self, plans: &[TrialPlan]) -> Vec<Option<Ran>> {
        let report = self
            .send(&Step::Try(plans.to_vec()))
            .and_then(|()| self.receive());
        let Ok(Report::Tried(results)) = report else {
            return Vec::new();
        };
        let ran = |result| match result {
            TrialResult::Ended { succeeded, stderr } => Some(Ran {
                succeeded,
                stderr,
                cost: None,
            }),
            TrialResult::Unfinished => None,
        };
        results.into_iter().map(ran).collect()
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
            && plain_time >= self.options.prepare_above
            && outputs.stdout.is_empty()
            && !headers
                .iter()
                .any(|header| header.file.real == source.file.real);
        let Some(text) = is_worthwhile.then(|| view.read(&source.file)).flatten() else {
            return;
        };
        let path = join(&self.call.folder, &self.call.invocation.source);
        let other_inputs = recorded.inputs.iter().filter(|input| input.path != path);
        self.daemon.prepared.submit(Job {
            call: self.call.clone(),
            toolchain: Arc::clone(subject.toolchain),
            options: self.options,
            unit: subject.unit.key,
            presentation: subject.unit.presentation,
            source: text,
            printed: printed.text.clone(),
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

    /// The outputs but for the depfile, and how long the plain compile takes.
    pub(super) fn compile_on_includes(
        &mut self,
        view: &View,
        subject: &Subject,
        recorded: &Recorded,
    ) -> Option<(Outputs, Duration)> {
        let prepared = &self.daemon.prepared;
        let proof = prepared
            .whole(&subject.unit.key)
            .filter(|_| self.options.prepare)?;
        let compiled = proof.and_then(|proof| {
            let text = view.read(&recorded.entered[0].file);
            let text = text.ok_or_else(|| Refusal("it is being changed".into()))?;
            let source = Source::new(&text)?;
            let workshop = self.workshop(view, subject, &source, Purpose::Whole)?;
            let outputs = proof.compile(&workshop, subject.unit.presentation)?;
            match view.renewed().still_holds(&recorded.vouch) {
                true => Ok((outputs, proof.plain_time)),
                false => refuse("an input changed meanwhile"),
            }
        });
        let explain = |why: &Refusal| {
            self.obstacle
                .get_or_insert(format!("precompiled includes were not used because {why}"));
        };
        compiled.inspect_err(explain).ok()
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

        let mut inputs = parts.inputs().to_vec();
        inputs.insert(inputs.partition_point(|it| it.path < source.path), source);
        daemon.prepared.update_parts(&key, parts, &daemon.cache);
        let store = |_: &Self| {
            let vouch = view.vouch_for(&inputs).or(Err(Bypass::InputChanged))?;
            let (cache, unit) = (subject.cache, subject.unit);
            let stored =
                daemon
                    .direct
                    .store(cache, unit, &inputs, vouch, outputs.clone(), Mode::Splice);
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
        let path = join(&self.call.folder, &self.call.invocation.source);
        let read = || {
            let Seen::File(file) = view.look(&path).seen else {
                return None;
            };
            let is_plain = self.daemon.facts.of(view, &file)?.refusal.is_none();
            let text = view.read(&file).filter(|_| is_plain)?;
            Some((Input::contents(&path, &file, blake3::hash(&text)), text))
        };
        let Some((input, text)) = read() else {
            return refuse("its source cannot be read, or embeds a file");
        };
        let source = Source::new(&text)?;
        let workshop = self.workshop(view, subject, &source, Purpose::Parts)?;
        Ok((parts.splice(&workshop, subject.unit)?, input))
    }

    fn workshop<'w>(
        &mut self,
        view: &'w View,
        subject: &'w Subject,
        source: &'w Source,
        purpose: Purpose,
    ) -> Result<Workshop<'w>, Refusal>
    where
        Self: 'w,
    {
        let Ok(folder) = self.scratch_file("copies") else {
            return refuse("there is no room for temporary files");
        };
        Workshop::new(
            self.call,
            subject.toolchain,
            purpose,
            view,
            source,
            folder,
            self.link,
        )
    }
}
