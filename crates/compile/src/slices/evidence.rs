//! What must be shown of a unit's changed code before an old object is reused, and how compiles
//! and trials show it.

use std::fs;
use std::ops::RangeInclusive;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::{Call, Probe};
use recut_protocol::{Ending, TrialPlan, TrialResult};
use recut_slicer::{Trial, Witness};
use recut_system as os;

use super::diagnostics;
use super::messages::Messages;
use super::proofs::{Claim, ProofKey, Proofs, Property};
use crate::outputs::CompileOutputs;

/// Warnings that a unit gets at only the first of its uses. Another unit's compile may be clean
/// because it had that use elsewhere, so it cannot overrule a trial that gives one.
const GIVEN_ONCE: &[&str] = &[
    "-Wundefined-",
    "-Wimplicit-function-declaration",
    "-Wbuiltin-declaration-mismatch",
    "-Wdeprecated-copy",
    "-Wpsabi",
];

/// The witnesses and trials that one slice hit needs.
pub struct Evidence<'a> {
    pub proofs: &'a Proofs,
    pub flags: Hash,
    pub witnesses: Vec<Witness>,
    pub new_trial: Option<Trial>,
    pub old_trial: Option<Trial>,
    /// Diagnostics may name other files than those they are about.
    pub is_renumbered: bool,
}

/// What is still missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    Trials,
    /// A real compile of this unit, which then serves the others too.
    Compile,
    /// The changed code emits something by itself, or its trial could not tell.
    Unprovable,
}

impl<'a> Evidence<'a> {
    fn key_for(&self, property: Property, trial: &Trial) -> ProofKey {
        ProofKey::new(&self.flags, property, trial.key)
    }

    fn witnessed(&self) -> impl Iterator<Item = ProofKey> {
        self.witnesses
            .iter()
            .map(|witness| ProofKey::new(&self.flags, Property::Witnessed, witness.key))
    }

    fn valid(&self) -> Option<ProofKey> {
        self.new_trial
            .as_ref()
            .map(|trial| self.key_for(Property::Valid, trial))
    }

    fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.new_trial.iter().chain(&self.old_trial)
    }

    fn emits_nothing(&self) -> impl Iterator<Item = ProofKey> {
        self.trials()
            .map(|trial| self.key_for(Property::EmitsNothing, trial))
    }

    pub fn claim(&self, launcher: u32, is_worth_waiting_for: impl FnMut(u32) -> bool) -> Claim<'a> {
        let all: Vec<_> = self
            .witnessed()
            .chain(self.valid())
            .chain(self.emits_nothing())
            .collect();
        self.proofs.claim(&all, launcher, is_worth_waiting_for)
    }

    pub fn need(&self) -> Need {
        let outcome = |proof_key| self.proofs.outcome(proof_key);
        if self.emits_nothing().any(|one| outcome(one) == Some(false)) {
            Need::Unprovable
        } else if self.witnessed().any(|one| outcome(one) != Some(true))
            || self.valid().is_some_and(|one| outcome(one) == Some(false))
        {
            Need::Compile
        } else if self
            .emits_nothing()
            .chain(self.valid())
            .any(|one| outcome(one).is_none())
        {
            Need::Trials
        } else {
            Need::Nothing
        }
    }

    /// The trials whose outcome is open. `beside_compile` leaves out what a real compile shows.
    pub fn open_trials(&self, beside_compile: bool) -> Vec<&Trial> {
        let is_open = |proof_key| self.proofs.outcome(proof_key).is_none();
        let wanted = |trial: &&Trial| {
            is_open(self.key_for(Property::EmitsNothing, trial))
                || !beside_compile
                    && self.valid() == Some(self.key_for(Property::Valid, trial))
                    && is_open(self.key_for(Property::Valid, trial))
        };
        let mut trials: Vec<_> = self.trials().filter(wanted).collect();
        trials.dedup_by_key(|trial| trial.key);
        trials
    }

    /// Each plan comes with the key of its trial.
    pub fn learn_from_trials(&self, trials: &[(u128, TrialPlan)], results: &[TrialResult]) {
        for ((key, plan), result) in trials.iter().zip(results) {
            self.learn_from_trial(*key, plan, result);
        }
    }

    fn learn_from_trial(&self, key: u128, plan: &TrialPlan, result: &TrialResult) {
        let TrialResult::Ended { succeeded, stderr } = result else {
            return;
        };
        let trial = self.trials().find(|it| it.key == key);
        let is_clean = *succeeded
            && (!stderr.contains_str(Trial::FILE_NAME)
                || trial.is_some_and(|it| are_about_context(stderr, it)));
        let emitted = fs::read(os::path(&plan.object))
            .ok()
            .and_then(|object| emitted(&object).ok());
        tracing::debug!(?emitted, %stderr, "trial");
        let key_for = |property| ProofKey::new(&self.flags, property, key);
        self.proofs.record(key_for(Property::Valid), is_clean);
        let warns_once = GIVEN_ONCE
            .iter()
            .any(|warning| stderr.contains_str(warning));
        self.proofs.record(
            key_for(Property::EmitsNothing),
            *succeeded && emitted == Some(None) && !warns_once,
        );
    }

    /// A compile has shown that the change alters code that does not use it.
    pub fn refute(&self) {
        self.emits_nothing()
            .for_each(|proof_key| self.proofs.refute(proof_key));
    }

    pub fn learn_from_compile(&self, ending: &Ending<CompileOutputs>) {
        let is_clean = |file: &[u8], lines: &RangeInclusive<u32>| match ending {
            Ending::Succeeded(outputs) if self.is_renumbered => diagnostics::are_empty(outputs),
            Ending::Succeeded(outputs) => !diagnostics::name_lines(outputs, file, lines),
            _ => false,
        };
        if !matches!(ending, Ending::Succeeded(_) | Ending::Failed) {
            return;
        }
        for (witness, proof_key) in self.witnesses.iter().zip(self.witnessed()) {
            self.proofs
                .record(proof_key, is_clean(&witness.file, &witness.lines));
        }
        if let Some(trial) = &self.new_trial {
            self.proofs.record(
                self.key_for(Property::Valid, trial),
                trial
                    .files
                    .iter()
                    .all(|file| is_clean(file, &(0..=u32::MAX))),
            );
        }
    }
}

/// Whether a trial's warnings are all about unchanged code as it is written. The old text had those
/// too, and they say nothing of the change.
fn are_about_context(stderr: &[u8], trial: &Trial) -> bool {
    const CAUSED_BY_A_USE: [&str; 6] = [
        "instantiat",
        "required ",
        "requested here",
        "defined",
        "never",
        "hidden",
    ];
    let is_changed = |line| trial.changed_lines.iter().any(|it| it.contains(&line));
    let are_elsewhere =
        |messages: Messages| !messages.locations().iter().any(|it| is_changed(it.1));
    !CAUSED_BY_A_USE
        .iter()
        .chain(GIVEN_ONCE)
        .any(|it| stderr.contains_str(it))
        && Messages::read(stderr).is_some_and(are_elsewhere)
}

/// The first thing in a trial's object that a program could notice.
fn emitted(object: &[u8]) -> Result<Option<String>, recut_object::Error> {
    let emission = recut_object::emission(object)?;
    let reference = recut_object::symbols(object)?
        .into_iter()
        .find(|symbol| !symbol.defined);
    Ok(emission
        .exports
        .or(emission.code)
        .or(reference.map(|symbol| symbol.name.escape_ascii().to_string())))
}

/// Writes the trial's text to `stem` plus a suffix, and says how to compile it.
pub fn plan(trial: &Trial, stem: &[u8], call: &Call, probe: &Probe) -> std::io::Result<TrialPlan> {
    let [source, object] =
        [".i", ".o"].map(|suffix| BString::from([stem, suffix.as_bytes()].concat()));
    fs::write(os::path(&source), trial.text())?;
    Ok(TrialPlan {
        args: call.invocation.trial_args(probe, &source, &object),
        object,
    })
}
