//! One compile request, from the first rung to the one that answers it.

mod checkouts;
mod compile;
mod day;
mod nvcc;
mod passes;
mod prefix;
mod prepared;
mod record;
mod remote;
mod slice;

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Call, Family, NOWHERE, SideFiles};
use recut_protocol::{Decision, Options, Outcome, Outputs, Report, Step};
use recut_settings::Mode;
use tempfile::TempDir;

use crate::ahead::Job;
use crate::costs::Cost;
use crate::daemon::Daemon;
use crate::direct::{self, Unit};
use crate::files::{Expectation, Input, Seen, View, join};
use crate::inputs::Origin;
use crate::link::Link;
use crate::remote::Chain;
use crate::slices::Subject;
use crate::tally::Tally;
use crate::toolchain::Toolchain;
use crate::traffic::{Errand, Listing, Passenger};
use crate::{inputs, os, verify};

#[derive(Clone, Copy)]
pub enum Caller<'a> {
    Build {
        /// The command is kept for work ahead.
        is_learned: bool,
        may_be_stored: bool,
        remotes: &'a Chain,
    },
    /// Nothing is delivered, and the request does not count.
    Ahead(&'a Job),
}

/// Returns how the request was answered.
pub fn climb(
    daemon: &Daemon,
    link: &Link,
    call: &Call,
    options: Options,
    caller: Caller,
) -> io::Result<Option<Outcome>> {
    let invocation = &call.invocation;
    let mut request = Request {
        daemon,
        link,
        call,
        options: Options {
            prepare: options.prepare && !options.read_only,
            ..options
        },
        caller,
        tally: match caller {
            Caller::Build { .. } => daemon.counters.tally_for(call, options),
            Caller::Ahead(_) => Tally::default(),
        },
        remote: remote::Dealings::with(match caller {
            Caller::Build { remotes, .. } => remotes.clone(),
            Caller::Ahead(_) => daemon.remotes.of_folder(&call.folder),
        }),
        cost: daemon
            .costs
            .of(&call.folder, &invocation.source, &invocation.output),
        key: None,
        family: None,
        side_files: SideFiles::default(),
        listing: None,
        is_stored: Cell::new(false),
        changed_files: Vec::new(),
        waited: Duration::ZERO,
        peak_memory: 0,
        scratch: None,
        began: Instant::now(),
        decision: Decision::default(),
        warning: None,
        is_edited: false,
        obstacle: None,
        has_tried_includes: false,
        is_prefixed: false,
        has_same_day: false,
        day: None,
    };
    let ended = match request.answer() {
        Ok(()) => Ok(()),
        Err(Halt::Bypass(reason)) => {
            request.count_bypass(reason);
            request.send_counted(Outcome::Bypassed(reason), &Step::Bypass)
        }
        Err(Halt::Lost(error)) => Err(error),
    };
    let (outcome, is_ahead) = (request.tally.outcome(), request.errand().is_some());
    tracing::debug!(source = %invocation.source, ?outcome, is_ahead);
    ended.map(|()| outcome)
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
    caller: Caller<'a>,
    tally: Tally<'a>,
    remote: remote::Dealings,
    /// That of the unit's last plain compile.
    cost: Option<Cost>,
    /// These three are known with the toolchain.
    key: Option<Hash>,
    family: Option<Family>,
    side_files: SideFiles,
    /// From the first miss on.
    listing: Option<Listing<'a>>,
    is_stored: Cell<bool>,
    /// Since the unit's last stored result.
    changed_files: Vec<BString>,
    /// For memory, and for other requests.
    waited: Duration,
    /// Zero unless the user's command has run.
    peak_memory: u64,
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
    /// What it has to store rests on a compile through the `prefix_command`.
    is_prefixed: bool,
    /// The user's command has ended before the launcher's midnight.
    has_same_day: bool,
    /// That of its compile, if that expanded `__DATE__`.
    day: Option<String>,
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
        let unit = Unit::new(self.call, &toolchain, self.options.prefix);
        (self.key, self.family) = (Some(unit.key), Some(toolchain.probe.family));
        self.side_files = SideFiles::of(self.call, &toolchain.probe)?;
        let has_no_object = self.call.invocation.output == NOWHERE;
        let can_be_diverted = self.side_files.outputs.is_empty()
            && !has_no_object
            && !self.call.names_output(&toolchain.probe);
        if self.errand().is_some() && !can_be_diverted {
            // It would write in the build folder, or be another object under another name.
            return Err(Bypass::SpecialOutput.into());
        }
        let subject = Subject {
            cache: &daemon.cache,
            call: self.call,
            toolchain: &toolchain,
            unit: &unit,
        };

        // It may take the result of the same call with an object, but has none to give.
        let discards_object = has_no_object && !self.call.invocation.has("-fsyntax-only");
        let hit = self.direct_hit(&view, &subject);
        if let Some(hit) = hit.filter(|_| !(discards_object && self.options.verify)) {
            if self.options.verify {
                let withdraw = || {
                    daemon.direct.withdraw(&daemon.cache, &unit, &hit.result);
                    subject.forget();
                };
                if self.verify(&hit.outputs, hit.mode, Outcome::Direct, withdraw)? {
                    daemon.direct.record_use(&daemon.cache, &unit, &hit.result);
                    if let (Some(origin), Some((_, path))) = (&hit.origin, &self.side_files.makes) {
                        // What the compiler left may have other bytes.
                        let path = join(&self.call.folder, path);
                        origin.publish_for_file(&daemon.cache, &view.renewed(), &path);
                    }
                }
                return self.finish();
            }
            if self.deliver(hit.outputs, Outcome::Direct)? {
                daemon.direct.record_use(&daemon.cache, &unit, &hit.result);
                return Ok(());
            }
        }
        if discards_object {
            return Err(Bypass::SpecialOutput.into());
        }
        if self.listing.is_none() && self.join_same_unit(&view, &unit)? {
            return self.answer();
        }
        if self.options.recache {
            self.survey_inputs(&view, &subject)?;
            self.because("the `recache` setting is on");
            return self.compile_and_store(&subject);
        }
        if self.options.mode == Mode::Splice && self.splice(&view, &subject)? {
            return Ok(());
        }
        self.survey_inputs(&view, &subject)?;
        self.is_edited = self.options.prepare
            && self.options.mode != Mode::Exact
            && self.changed_files == [source];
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
        if let Some(history) = slices_off
            .is_none()
            .then(|| self.history(&subject))
            .flatten()
        {
            if self.is_saved_with_new_code(&view, &history) {
                self.because("its source was edited");
                return self.compile_and_store(&subject);
            }
            return self.slice(&subject, &history);
        }
        let input_change = || Some(format!("{} changed", self.changed_files.first()?));
        self.because(
            command_change
                .or_else(input_change)
                .unwrap_or("no stored result answers it".into()),
        );
        self.decision.detail =
            slices_off.map_or(String::new(), |why| format!("; slices are off {why}"));
        self.compile_and_store(&subject)
    }

    fn errand(&self) -> Option<&Arc<Errand>> {
        match self.caller {
            Caller::Build { .. } => None,
            Caller::Ahead(job) => Some(&job.errand),
        }
    }

    /// Returns whether it has waited for another request for this unit.
    fn join_same_unit(&mut self, view: &View, unit: &Unit) -> io::Result<bool> {
        let began = Instant::now();
        let listing = self.daemon.traffic.list(Passenger {
            source: self.decision.source.clone(),
            unit: unit.key,
            mode: self.options.mode,
            launcher: self.link.peer,
            errand: self.errand().cloned(),
            cost: self.cost,
        });
        let has_waited = self.listing.insert(listing).join(view, self.link)?;
        if has_waited {
            self.waited += began.elapsed();
            let (folder, invocation) = (&self.call.folder, &self.call.invocation);
            self.cost = self
                .daemon
                .costs
                .of(folder, &invocation.source, &invocation.output);
        }
        Ok(has_waited)
    }

    /// Finds what has changed, and starts following all that the unit is likely to read.
    fn survey_inputs(&mut self, view: &View, subject: &Subject) -> Result<(), Bypass> {
        let probe = &subject.toolchain.probe;
        let mut scanned = inputs::prescan(view, &self.daemon.facts, self.call, probe)?;
        let side_inputs = self.side_files.all_inputs();
        scanned.extend(side_inputs.map(|path| join(&self.call.folder, path)));
        let last = direct::last_inputs(subject.cache, &subject.unit.key);
        let paths = last.iter().map(|input| &input.path).chain(&scanned);
        let inputs = Arc::new(view.follow(paths.map(|path| path.as_slice())));
        if let Some(errand) = self.errand() {
            *errand.inputs.lock() = Some(Arc::clone(&inputs));
        }
        if let Some(listing) = &self.listing {
            let _ = listing.flight.inputs.set(inputs);
        }
        if self.errand().is_some() && self.awaits_precompiled_file(view, &last) {
            return Err(Bypass::InputChanged);
        }
        let changed = last.into_iter().filter(|input| !view.finds(input));
        self.changed_files = changed.map(|input| input.path).collect();
        Ok(())
    }

    /// Whether the build has yet to bring a header or module that this unit reads up to date.
    fn awaits_precompiled_file(&self, view: &View, last_inputs: &[Input]) -> bool {
        let named = self
            .side_files
            .headers
            .iter()
            .chain(&self.side_files.modules);
        let named = named.map(|name| join(&self.call.folder, name));
        let found = last_inputs.iter().filter(|input| {
            matches!(input.expected, Expectation::Exists { .. })
                && (input.path.ends_with(b".gch") || input.path.ends_with(b".pch"))
        });
        let mut paths = named.chain(found.map(|input| input.path.clone()));
        let origin = |path: BString| Origin::at(&self.daemon.cache, view, &path);
        paths.any(|path| !origin(path).is_some_and(|origin| origin.is_current(view)))
    }

    fn toolchain(&mut self, view: &View) -> Result<Arc<Toolchain>, Halt> {
        if let Some(known) = self.daemon.toolchains.known(view, self.call) {
            return Ok(known);
        }
        if self.call.is_nvcc() {
            return self.nvcc_toolchain(view);
        }
        let object = self.scratch_file("probe.o")?;
        let output = self.probe(self.call.invocation.probe_args(&object))?;
        Ok(self.daemon.toolchains.learn(view, self.call, &output)?)
    }

    /// The driver's standard error.
    fn probe(&self, args: Vec<BString>) -> Result<BString, Halt> {
        self.link.send(&Step::Probe { args })?;
        match self.link.receive()? {
            Report::Probed(output) => Ok(output.ok_or(Bypass::UnknownCompiler)?),
            _ => Err(out_of_turn()),
        }
    }

    /// Returns whether the launcher wrote the outputs. It says nothing if it did, and exits.
    fn deliver(&mut self, outputs: Outputs, outcome: Outcome) -> Result<bool, Halt> {
        if self.errand().is_some() {
            self.send_counted(outcome, &Step::Bypass)?;
            return Ok(true);
        }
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

    fn because(&mut self, cause: impl Into<String>) {
        self.decision.cause = cause.into();
        self.decision.detail.clear();
    }

    fn count_bypass(&mut self, reason: Bypass) {
        self.because(format!("of `{}`", reason.name()));
        self.tally.set(Some(Outcome::Bypassed(reason)));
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
                let folder = self.daemon.scratch_folder();
                self.scratch.insert(folder.or(Err(Bypass::StoreFailed))?)
            }
        };
        Ok(os::bytes(&folder.path().join(name)).into())
    }
}
