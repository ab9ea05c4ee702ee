//! How a request ends: its outputs are delivered or verified, or the launcher is let go.

use std::io;

use recut_cmdline::Bypass;
use recut_protocol::{Outcome, Outputs, Report, Step};
use recut_settings::Mode;

use super::{Halt, Request};
use crate::verify;

impl Request<'_> {
    /// Returns whether the launcher wrote the outputs. It says nothing if it did, and exits.
    pub(super) fn deliver(&mut self, outputs: &Outputs, outcome: Outcome) -> Result<bool, Halt> {
        if self.errand().is_some() {
            self.send_counted(outcome, &Step::Bypass(outcome))?;
            return Ok(true);
        }
        self.tally.set(Some(outcome));
        self.record_decision();
        self.after_count(self.link.deliver(outputs, outcome))?;
        Ok(!matches!(self.link.receive(), Ok(Report::NotDelivered)))
    }

    /// Stores and delivers outputs that the user's command did not make. A cache that cannot be
    /// written to still answers, so a failure to `store` changes nothing.
    pub(super) fn reuse(
        &mut self,
        outputs: &Outputs,
        outcome: Outcome,
        store: impl FnOnce(&Self) -> Result<(), Bypass>,
        withdraw: impl FnOnce(),
    ) -> Result<(), Halt> {
        if self.options.verify {
            let mode = match outcome {
                Outcome::Spliced => Mode::Splice,
                _ => Mode::Code,
            };
            if self.verify(outputs, mode, outcome, withdraw)? {
                let _ = store(self);
            }
            return self.finish();
        }
        let _ = store(self);
        if !self.deliver(outputs, outcome)? {
            self.because("its outputs could not be written");
            self.compile(Outcome::Compiled, None, Vec::new())?;
            return self.finish();
        }
        self.daemon.cache.trim();
        Ok(())
    }

    /// Has the compiler's result delivered in place of `candidate`. Returns whether they agree.
    pub(super) fn verify(
        &mut self,
        candidate: &Outputs,
        mode: Mode,
        outcome: Outcome,
        withdraw: impl FnOnce(),
    ) -> Result<bool, Halt> {
        let mut compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
        if self.side_files.has_listing {
            verify::overlook_listing(&mut compiled.ending, candidate);
        }
        let mode = Some(mode).filter(|_| !self.side_files.is_incomparable);
        let Some(difference) = verify::difference(&compiled.ending, candidate, mode) else {
            self.tally.set(Some(outcome));
            return Ok(true);
        };
        let warning = format!(
            "VERIFY MISMATCH for {}: {difference}. The cached result has been dropped.",
            self.call.invocation.source
        );
        tracing::error!("{warning}");
        withdraw();
        self.key.inspect(|key| self.daemon.remotes.distrust(key));
        self.daemon
            .counters
            .update(|stats| stats.verify_mismatches += 1);
        self.because(format!(
            "verifying the cached result showed that {difference}"
        ));
        self.warning = Some(warning);
        Ok(false)
    }

    /// Ends a request for which the compiler has run.
    pub(super) fn finish(&mut self) -> Result<(), Halt> {
        self.record_decision();
        let sent = self.link.send(&Step::Finish {
            warning: self.warning.take(),
            outcome: self.tally.outcome().unwrap_or(Outcome::Compiled),
        });
        self.daemon.index.flush();
        self.daemon.cache.trim();
        Ok(sent?)
    }

    /// Sends a step after which the launcher may exit.
    pub(super) fn send_counted(&mut self, outcome: Outcome, step: &Step) -> io::Result<()> {
        self.tally.set(Some(outcome));
        if !matches!(step, Step::Compile { .. }) {
            self.record_decision();
        }
        self.after_count(self.link.send(step))
    }

    /// A launcher that never gets its step counts itself.
    fn after_count(&mut self, sent: io::Result<()>) -> io::Result<()> {
        if sent.is_err() {
            self.tally.set(None);
        }
        self.daemon.index.flush();
        sent
    }
}
