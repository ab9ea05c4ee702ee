//! One compile request, from the first rung to the one that answers it.

use std::sync::Arc;
use std::{fs, io};

use bstr::BString;
use recut_cmdline::{Bypass, Call, PreprocessPlan};
use recut_protocol::{Compiled, Ending, Options, Outcome, Outputs, Report, Step};
use recut_settings::Mode;
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::direct::{Hit, Unit};
use crate::files::View;
use crate::link::Link;
use crate::tally::Tally;
use crate::toolchain::Toolchain;
use crate::{inputs, os, verify};

pub fn climb(daemon: &Daemon, link: &Link, call: &Call, options: Options) -> io::Result<()> {
    let mut request = Request {
        daemon,
        link,
        call,
        options,
        tally: daemon.counters.tally(),
        scratch: None,
    };
    let ended = match request.answer() {
        Ok(()) => Ok(()),
        Err(Halt::Bypass(reason)) => request.send_counted(Outcome::Bypassed(reason), &Step::Bypass),
        Err(Halt::Lost(error)) => Err(error),
    };
    tracing::debug!(source = %call.invocation.source, outcome = ?request.tally.outcome());
    ended
}

/// Why a request leaves the ladder before a compiler has run.
enum Halt {
    Bypass(Bypass),
    /// The launcher is gone, or broke the protocol.
    Lost(io::Error),
}

impl From<Bypass> for Halt {
    fn from(reason: Bypass) -> Self {
        Self::Bypass(reason)
    }
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

fn out_of_turn() -> Halt {
    Halt::Lost(io::Error::new(
        io::ErrorKind::InvalidData,
        "a report out of turn",
    ))
}

struct Request<'a> {
    daemon: &'a Daemon,
    link: &'a Link,
    call: &'a Call,
    options: Options,
    tally: Tally<'a>,
    /// Removed with the request, however the launcher ends.
    scratch: Option<TempDir>,
}

impl Request<'_> {
    fn answer(&mut self) -> Result<(), Halt> {
        let daemon = self.daemon;
        let view = daemon.view(&self.options);
        let toolchain = self.toolchain(&view)?;
        let unit = Unit::new(self.call, &toolchain);

        if let Some(hit) = daemon
            .direct
            .look_up(&daemon.cache, &view, &unit, self.options.mode)
        {
            if self.options.verify {
                return self.verify(&unit, hit, Outcome::Direct);
            }
            if self.deliver(hit.outputs, Outcome::Direct)? {
                daemon.direct.record_use(&daemon.cache, &unit, &hit.result);
                return Ok(());
            }
        }
        inputs::prescan(&view, &daemon.facts, self.call, &toolchain.probe)?;
        self.compile_and_store(&toolchain, &unit)
    }

    fn toolchain(&mut self, view: &View) -> Result<Arc<Toolchain>, Halt> {
        if let Some(known) = self.daemon.toolchains.known(view, self.call) {
            return Ok(known);
        }
        let args = self
            .call
            .invocation
            .probe_args(&self.scratch_file("probe.o")?);
        self.link.send(&Step::Probe { args })?;
        let Report::Probed(output) = self.link.receive()? else {
            return Err(out_of_turn());
        };
        let output = output.ok_or(Bypass::UnknownCompiler)?;
        Ok(self.daemon.toolchains.learn(view, self.call, &output)?)
    }

    /// Returns whether the launcher wrote the outputs. It says nothing if it did, and exits.
    fn deliver(&mut self, outputs: Outputs, outcome: Outcome) -> Result<bool, Halt> {
        self.send_counted(outcome, &Step::Deliver(outputs))?;
        Ok(!matches!(self.link.receive(), Ok(Report::NotDelivered)))
    }

    /// Has the compiler's result delivered in place of `hit`, and compares the two.
    fn verify(&mut self, unit: &Unit, hit: Hit, outcome: Outcome) -> Result<(), Halt> {
        let daemon = self.daemon;
        let compiled = self.compile(None)?;
        let Some(difference) = verify::difference(&compiled.ending, &hit.outputs) else {
            daemon.direct.record_use(&daemon.cache, unit, &hit.result);
            self.tally.set(Some(outcome));
            return self.finish(None);
        };
        let warning = format!(
            "VERIFY MISMATCH for {}: {difference}. The cached result has been dropped.",
            self.call.invocation.source
        );
        tracing::error!("{warning}");
        daemon.direct.withdraw(&daemon.cache, unit, &hit.result);
        daemon.counters.update(|stats| stats.verify_mismatches += 1);
        self.finish(Some(warning))
    }

    fn compile_and_store(&mut self, toolchain: &Toolchain, unit: &Unit) -> Result<(), Halt> {
        let plan = PreprocessPlan::new(self.call, &toolchain.probe, self.scratch_file("unit.i")?);
        let compiled = self.compile(Some(plan.clone()))?;
        if let Err(reason) = self.store(toolchain, unit, &plan, compiled) {
            self.tally.set(Some(Outcome::Bypassed(reason)));
        }
        let finished = self.finish(None);
        self.daemon.cache.trim();
        finished
    }

    fn compile(&mut self, preprocess: Option<PreprocessPlan>) -> Result<Compiled, Halt> {
        self.send_counted(Outcome::Compiled, &Step::Compile { preprocess })?;
        match self.link.receive()? {
            Report::Compiled(compiled) => Ok(*compiled),
            _ => Err(out_of_turn()),
        }
    }

    fn store(
        &self,
        toolchain: &Toolchain,
        unit: &Unit,
        plan: &PreprocessPlan,
        compiled: Compiled,
    ) -> Result<(), Bypass> {
        let daemon = self.daemon;
        let outputs = match compiled.ending {
            Ending::Succeeded(outputs) => outputs,
            Ending::Failed | Ending::Disturbed => return Ok(()),
            Ending::OutputUnreadable => return Err(Bypass::OutputUnreadable),
        };
        let preprocessed = compiled.preprocessed.ok_or(Bypass::PreprocessorFailed)?;
        let text = fs::read(os::path(&plan.output)).map_err(|_| Bypass::PreprocessorFailed)?;
        let run = inputs::Run {
            call: self.call,
            toolchain,
            text: &text,
            search_path: &preprocessed.search_path,
            started: compiled.started,
            has_diagnostics: !outputs.stderr.is_empty(),
        };
        let recorded = inputs::record(&daemon.view(&self.options), &daemon.facts, &run)?;
        tracing::debug!(files = recorded.entered.len(), inputs = recorded.inputs.len(), took = ?compiled.duration);
        daemon
            .direct
            .store(&daemon.cache, unit, recorded, outputs, Mode::Exact)
            .map_err(|error| {
                tracing::warn!("cannot store a result: {error}");
                Bypass::StoreFailed
            })?;
        Ok(())
    }

    fn finish(&self, warning: Option<String>) -> Result<(), Halt> {
        Ok(self.link.send(&Step::Finish { warning })?)
    }

    /// Sends a step after which the launcher may exit. One that never gets it counts itself.
    fn send_counted(&mut self, outcome: Outcome, step: &Step) -> io::Result<()> {
        self.tally.set(Some(outcome));
        self.link.send(step).inspect_err(|_| self.tally.set(None))
    }

    fn scratch_file(&mut self, name: &str) -> Result<BString, Bypass> {
        let folder = match &self.scratch {
            Some(folder) => folder,
            None => {
                let parent = self.daemon.runtime.scratch();
                let _ = fs::create_dir(&parent);
                self.scratch
                    .insert(TempDir::with_prefix_in("r", parent).map_err(|_| Bypass::StoreFailed)?)
            }
        };
        Ok(os::bytes(&folder.path().join(name)).into())
    }
}
