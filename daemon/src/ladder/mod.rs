//! One compile request, from the first rung to the one that answers it.

mod compile;
mod prepared;
mod slice;

use std::sync::Arc;
use std::time::Instant;
use std::{fs, io};

use bstr::BString;
use recut_cmdline::{Bypass, Call};
use recut_protocol::{Decision, Options, Outcome, Outputs, Report, Step};
use recut_settings::Mode;
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::direct::Unit;
use crate::files::{Seen, View, join};
use crate::link::Link;
use crate::slices::Subject;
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
        began: Instant::now(),
        decision: Decision::default(),
        warning: None,
        is_edited: false,
        obstacle: None,
        has_tried_includes: false,
    };
    let ended = match request.answer() {
        Ok(()) => Ok(()),
        Err(Halt::Bypass(reason)) => {
            request.count_bypass(reason);
            request.send_counted(Outcome::Bypassed(reason), &Step::Bypass)
        }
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
    began: Instant,
    decision: Decision,
    /// For the launcher to print at the end.
    warning: Option<String>,
    /// The source is all that changed since the last compile.
    is_edited: bool,
    /// Why prepared work did not help. It continues the decision's sentence.
    obstacle: Option<String>,
    has_tried_includes: bool,
}

impl Request<'_> {
    fn answer(&mut self) -> Result<(), Halt> {
        let daemon = self.daemon;
        let view = daemon.view(&self.options);
        let source = join(&self.call.folder, &self.call.invocation.source);
        self.decision.source = match view.look(&source).seen {
            Seen::File(file) => file.real.clone(),
            _ => source.clone(),
        };
        let toolchain = self.toolchain(&view)?;
        let unit = Unit::new(self.call, &toolchain);
        let subject = Subject {
            cache: &daemon.cache,
            call: self.call,
            toolchain: &toolchain,
            unit: &unit,
        };

        if let Some(hit) = daemon
            .direct
            .look_up(&daemon.cache, &view, &unit, self.options.mode)
        {
            self.because("its inputs are as they were at an earlier build");
            if self.options.verify {
                let withdraw = || {
                    daemon.direct.withdraw(&daemon.cache, &unit, &hit.result);
                    subject.forget();
                };
                if self.verify(&hit.outputs, hit.mode, Outcome::Direct, withdraw)? {
                    daemon.direct.record_use(&daemon.cache, &unit, &hit.result);
                }
                return self.finish();
            }
            if self.deliver(hit.outputs, Outcome::Direct)? {
                daemon.direct.record_use(&daemon.cache, &unit, &hit.result);
                return Ok(());
            }
        }
        if self.options.mode == Mode::Splice && self.splice(&view, &subject)? {
            return Ok(());
        }
        self.is_edited = self.options.prepare
            && self.options.mode != Mode::Exact
            && daemon
                .direct
                .has_only_new(&daemon.cache, &view, &unit, &source);
        inputs::prescan(&view, &daemon.facts, self.call, &toolchain.probe)?;
        if self.has_new_code(&view, &subject) {
            self.because("its source was edited");
            if self.compile_on_includes(&subject)? {
                return Ok(());
            }
        }
        let command_change = daemon
            .decisions
            .command_change(self.call, toolchain.digest, unit.key);
        let slices_off = match &toolchain.probe.slice_traits.off {
            _ if self.options.mode == Mode::Exact => Some("in exact mode".to_owned()),
            flag => flag.as_ref().map(|flag| format!("with {flag}")),
        };
        if let Some(history) = slices_off.is_none().then(|| subject.history()).flatten() {
            return self.slice(&subject, &history);
        }
        let input_change = || {
            Some(format!(
                "{} changed",
                daemon.direct.changed_input(&daemon.cache, &view, &unit)?
            ))
        };
        self.because(
            command_change
                .or_else(input_change)
                .unwrap_or("no stored result answers it".into()),
        );
        self.decision.detail =
            slices_off.map_or(String::new(), |why| format!("; slices are off {why}"));
        self.compile_and_store(&subject)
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

    /// Stores and delivers outputs that the user's command did not make. A cache that cannot be
    /// written to still answers, so a failure to `store` changes nothing.
    fn reuse(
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
        if !self.deliver(outputs.clone(), outcome)? {
            self.because("its outputs could not be written");
            self.compile(Outcome::Compiled, None, Vec::new())?;
            return self.finish();
        }
        self.daemon.cache.trim();
        Ok(())
    }

    /// Has the compiler's result delivered in place of `candidate`. Returns whether they agree.
    fn verify(
        &mut self,
        candidate: &Outputs,
        mode: Mode,
        outcome: Outcome,
        withdraw: impl FnOnce(),
    ) -> Result<bool, Halt> {
        let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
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
        self.daemon
            .counters
            .update(|stats| stats.verify_mismatches += 1);
        self.because(format!(
            "verifying the cached result showed that {difference}"
        ));
        self.warning = Some(warning);
        Ok(false)
    }

    fn because(&mut self, cause: impl Into<String>) {
        self.decision.cause = cause.into();
        self.decision.detail.clear();
    }

    fn count_bypass(&mut self, reason: Bypass) {
        self.because(format!("of `{}`", reason.name()));
        self.tally.set(Some(Outcome::Bypassed(reason)));
    }

    fn record_decision(&mut self) {
        let outcome = self.tally.outcome();
        self.decision.checking = outcome == Some(Outcome::Checking);
        self.decision.precompiled = outcome == Some(Outcome::Precompiled);
        let is_compiled = matches!(outcome, Some(Outcome::Compiled | Outcome::Precompiled));
        if let Some(obstacle) = self.obstacle.take().filter(|_| is_compiled) {
            self.decision.detail += &format!("; {obstacle}");
        }
        if outcome != Some(Outcome::Spliced) {
            self.decision.functions.clear();
        }
        self.decision.duration = self.began.elapsed();
        self.decision.rung = match outcome {
            Some(Outcome::Direct) => "direct",
            Some(Outcome::Slice) => "slice",
            Some(Outcome::Spliced) => "spliced",
            Some(Outcome::Compiled | Outcome::Precompiled | Outcome::Checking) => "compiled",
            Some(Outcome::Bypassed(_)) | None => "bypassed",
        }
        .into();
        self.daemon.decisions.record(self.call, &self.decision);
    }

    /// Ends a request for which the compiler has run.
    fn finish(&mut self) -> Result<(), Halt> {
        self.record_decision();
        let sent = self.link.send(&Step::Finish {
            warning: self.warning.take(),
        });
        self.daemon.cache.trim();
        Ok(sent?)
    }

    /// Sends a step after which the launcher may exit. One that never gets it counts itself.
    fn send_counted(&mut self, outcome: Outcome, step: &Step) -> io::Result<()> {
        self.tally.set(Some(outcome));
        if !matches!(step, Step::Compile { .. }) {
            self.record_decision();
        }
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
