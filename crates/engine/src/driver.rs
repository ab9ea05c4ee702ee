//! Drives a request: looks for a stored result, waits for a duplicate request, and tries the other
//! rungs.

use std::io;

use recut_files::View;
use recut_memory::Work;
use recut_protocol::{Bypass, Cause, Compiled, Outcome, Outputs, Report, SideRuns, Step};
use recut_records::{Contents, Entry, StoredResult};

use crate::accounting::Accounting;
use crate::request::{Caller, Observer};
use crate::runner::Runner;
use crate::tool::{Answer, Deferred, Keep, NewResult, Reply, Run, Rung, Stop, Tool, Verdict};

/// Returns how the request was counted. `identify` is called again after a wait for another
/// request, since anything may have changed meanwhile.
pub fn answer<T: Tool>(
    runner: &Runner,
    observer: Observer,
    identify: impl Fn(&View) -> Result<T, Stop>,
) -> io::Result<Option<Outcome>> {
    let mut accounting = Accounting::new(runner, observer);
    let is_ahead = runner.request.background().is_some();
    let ended = match try_all_rungs(runner, &mut accounting, identify) {
        Ok(()) => Ok(()),
        Err(Stop::Bypass(Bypass::Wrapper)) if !is_ahead => runner.connection.send(&Step::Trace),
        Err(Stop::Bypass(reason)) => {
            let outcome = accounting.count_bypass(reason);
            accounting.record(|_| ());
            accounting.undo_unless(runner.connection.send(&Step::Bypass(outcome)))
        }
        Err(Stop::ReportTooLarge) => {
            accounting.count_bypass(Bypass::MemoryLimit);
            accounting.record(|_| ());
            finish(runner, &accounting, None).or(Ok(()))
        }
        Err(Stop::Lost(error)) => Err(error),
    };
    if is_ahead {
        accounting.count_background_time();
    }
    let outcome = accounting.outcome();
    tracing::debug!(source = %runner.request.source, ?outcome, is_ahead);
    ended.map(|()| outcome)
}

fn try_all_rungs<T: Tool>(
    runner: &Runner,
    accounting: &mut Accounting,
    identify: impl Fn(&View) -> Result<T, Stop>,
) -> Result<(), Stop> {
    let mut marker = match runner.request.caller {
        Caller::Build { marker, .. } => marker,
        Caller::Ahead { .. } => None,
    };
    let (mut tool, view) = loop {
        let view = runner.files().view_from(marker.take());
        let source = accounting.find_source(&view);
        let tool = identify(&view)?;
        accounting.key = Some(tool.key());
        if Driver::new(&tool, runner, accounting).try_rungs(tool.lookups(), &view)? {
            return Ok(());
        }
        if !runner.wait_for_duplicate(&view, source, tool.key())? {
            break (tool, view);
        }
    };
    let survey = tool.survey(&view)?;
    runner.set_likely_inputs(survey.likely_inputs);
    if let Some(reason) = survey.bypass {
        return Err(reason.into());
    }
    accounting.changed_files = survey.changed_files;
    accounting.explain(match accounting.was_undelivered {
        true => Cause::OutputsNotWritten.into(),
        false => survey.reason,
    });
    let is_answered = Driver::new(&tool, runner, accounting).try_rungs(tool.rungs(), &view)?;
    assert!(is_answered, "the last rung of a tool must not pass");
    Ok(())
}

/// Tells a launcher that has run the user's command to exit.
fn finish(runner: &Runner, accounting: &Accounting, warning: Option<String>) -> io::Result<()> {
    let outcome = accounting.outcome().unwrap_or(Outcome::Compiled);
    let sent = runner.connection.send(&Step::Finish { warning, outcome });
    runner.records().index.flush();
    runner.records().cache.trim();
    sent
}

struct Driver<'a, 'r, T> {
    tool: &'a T,
    runner: &'a Runner<'a>,
    accounting: &'a mut Accounting<'r>,
    deferred: Option<Deferred<'a>>,
}

impl<'a, 'r, T: Tool> Driver<'a, 'r, T> {
    fn new(tool: &'a T, runner: &'a Runner<'a>, accounting: &'a mut Accounting<'r>) -> Self {
        Self {
            tool,
            runner,
            accounting,
            deferred: None,
        }
    }

    /// Returns whether one of them has ended the request.
    fn try_rungs(mut self, rungs: Vec<Rung<T>>, view: &'a View<'a>) -> Result<bool, Stop> {
        for Rung(rung) in rungs {
            match rung(self.tool, view)? {
                Reply::Pass(reason) => {
                    self.accounting.explain(reason);
                    continue;
                }
                Reply::Answer(answer) if self.runner.request.options.verify => {
                    self.verify(*answer)?;
                }
                Reply::Answer(answer) => {
                    if !self.deliver(*answer)? {
                        return Ok(false);
                    }
                }
                Reply::Run(run) => self.run(run)?,
            }
            self.runner.unregister();
            self.deferred.into_iter().for_each(|work| work());
            return Ok(true);
        }
        Ok(false)
    }

    fn run(&mut self, run: Run<'a>) -> Result<(), Stop> {
        self.accounting.explain(run.reason);
        let (ended, is_prefixed) = self.run_command(run.outcome, run.beside)?;
        let stored = (run.on_end)(ended, is_prefixed).and_then(|new| match new {
            Some((outputs, result)) => self.store(&outputs, result),
            None => Ok(()),
        });
        if let Err(reason) = stored {
            self.accounting.count_bypass(reason);
        }
        self.finish(None)
    }

    /// Counts the request first, since its launcher can finish without the daemon from here on.
    fn run_command(
        &mut self,
        outcome: Outcome,
        beside: SideRuns,
    ) -> Result<(Compiled<Contents>, bool), Stop> {
        let (runner, command) = (self.runner, self.tool.command()?);
        let is_prefixed = command.plan.is_prefixed;
        let _admission = match is_prefixed {
            true => runner.admit_elsewhere(),
            false => runner.admit()?,
        };
        self.accounting.count(outcome);
        let sent = runner.connection.send(&Step::Compile(command.plan, beside));
        self.accounting.undo_unless(sent)?;
        Ok((runner.receive_ending(is_prefixed)?, is_prefixed))
    }

    /// Returns `false` if the launcher could not write a stored result. The request then goes on
    /// as a miss.
    fn deliver(&mut self, answer: Answer<'a>) -> Result<bool, Stop> {
        let (connection, records) = (self.runner.connection, self.runner.records());
        self.accounting.explain(answer.reason);
        self.accounting.is_remote_hit = answer.is_remote;
        let has_grown = !matches!(answer.keep, Keep::Listed(_));
        let used = self.keep(&answer.outputs, answer.keep);
        self.accounting.count(answer.outcome);
        self.record();
        if self.runner.request.background().is_some() {
            let sent = connection.send(&Step::Bypass(answer.outcome));
            self.accounting.undo_unless(sent)?;
        } else {
            let sent = connection.deliver(&answer.outputs, answer.outcome, &records.cache);
            if sent.as_ref().is_err_and(Contents::is_damage) {
                used.inspect(|it| records.manifests.withdraw(&self.tool.key(), &it.result));
                self.accounting.is_stored = false;
                self.accounting.count_bypass(Bypass::DaemonUnavailable);
                self.record();
            }
            self.accounting.undo_unless(sent)?;
            // A launcher that has written the outputs says nothing, and exits.
            if matches!(connection.receive(), Ok(Report::NotDelivered)) {
                self.accounting.count_undelivered();
                if used.is_some() {
                    (self.accounting.is_stored, self.accounting.is_remote_hit) = (false, false);
                    return Ok(false);
                }
                self.accounting.explain(Cause::OutputsNotWritten.into());
                self.run_command(Outcome::Compiled, SideRuns::default())?;
                return self.finish(None).map(|()| true);
            }
        }
        self.record_use(used);
        if has_grown {
            records.cache.trim();
        }
        Ok(true)
    }

    /// Runs the user's command in place of delivering the answer, and keeps that only if they agree.
    fn verify(&mut self, answer: Answer<'a>) -> Result<(), Stop> {
        self.accounting.explain(answer.reason);
        self.accounting.is_remote_hit = answer.is_remote;
        let (plain, _) = self.run_command(Outcome::Compiled, SideRuns::default())?;
        let difference = match self
            .tool
            .difference(plain.ending, &answer.outputs, answer.mode)
        {
            Ok(difference) => difference,
            Err(reason) => {
                self.accounting.count_bypass(reason);
                return self.finish(None);
            }
        };
        let Some(difference) = difference else {
            self.accounting.count(answer.outcome);
            let used = self.keep(&answer.outputs, answer.keep);
            self.record_use(used);
            (answer.on_verdict)(Verdict::Confirmed);
            return self.finish(None);
        };
        let (records, key) = (self.runner.records(), self.tool.key());
        if let Keep::Listed(entry) | Keep::Found(entry, ..) = answer.keep {
            records.manifests.withdraw(&key, &entry.result);
        }
        (answer.on_verdict)(Verdict::Wrong);
        records.remotes.distrust(&key);
        records.counters.update(|it| it.verify_mismatches += 1);
        let warning = format!(
            "VERIFY MISMATCH for {}: {difference}. The cached result has been dropped.",
            self.runner.request.source
        );
        tracing::error!("{warning}");
        self.accounting
            .explain(Cause::VerifyMismatch(difference).into());
        self.finish(Some(warning))
    }

    /// Stores or lists an answer. Returns its entry if it was stored before. Failures are ignored,
    /// because a cache that cannot be written to can still answer.
    fn keep(&mut self, outputs: &Outputs<Contents>, keep: Keep<'a>) -> Option<Entry> {
        let (manifests, key) = (&self.runner.records().manifests, self.tool.key());
        let entry = match keep {
            Keep::Nothing => return None,
            Keep::New(result) => {
                let _ = self.store(outputs, *result);
                return None;
            }
            Keep::Listed(entry) => entry,
            Keep::Found(entry, inputs, snapshot) => {
                manifests.remember(&key, entry, snapshot);
                if !self.runner.request.options.read_only {
                    let _ = manifests.add(&key, &inputs, entry);
                }
                entry
            }
        };
        self.accounting.is_stored = true;
        Some(entry)
    }

    fn store(&mut self, outputs: &Outputs<Contents>, new: NewResult<'a>) -> Result<(), Bypass> {
        if self.runner.request.options.read_only {
            return Ok(());
        }
        let (records, key) = (self.runner.records(), self.tool.key());
        let reservation =
            recut_memory::reserve(Work::Storing, StoredResult::bytes_to_store(outputs))?;
        let stored = StoredResult::put(&records.cache, outputs, new.details).and_then(|result| {
            let entry = Entry::new(result, new.mode, new.scope);
            let listed = records.manifests.add(&key, &new.inputs, entry);
            listed.map(|()| entry)
        });
        drop(reservation);
        let entry = stored.map_err(|error| {
            tracing::warn!("cannot store a result: {error}");
            Bypass::StoreFailed
        })?;
        records.manifests.remember(&key, entry, new.snapshot);
        self.accounting.is_stored = true;
        self.deferred = (new.on_stored)(entry, &new.inputs);
        Ok(())
    }

    fn record_use(&self, entry: Option<Entry>) {
        let manifests = &self.runner.records().manifests;
        entry.inspect(|entry| manifests.record_use(&self.tool.key(), &entry.result));
    }

    fn record(&mut self) {
        self.accounting
            .record(|decision| self.tool.complete(decision));
    }

    fn finish(&mut self, warning: Option<String>) -> Result<(), Stop> {
        self.record();
        Ok(finish(self.runner, self.accounting, warning)?)
    }
}
