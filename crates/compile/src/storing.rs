//! Describing a new result to the engine, and writing the records that lead to it from other
//! checkouts, later texts and remotes.

use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, NOWHERE};
use recut_engine::{Answer, Deferred, Keep, NewResult, Reason, Verdict};
use recut_files::{Input, View};
use recut_inputs::{Entered, Recorded};
use recut_protocol::{Compiled, Ending, Outcome, Outputs};
use recut_records::remote::{Chain, UnitUpload, Upload};
use recut_records::{Contents, Entry, MANIFESTS, PORTABLE_MANIFESTS, portable, scope, scope_on};
use recut_settings::Mode;

use crate::checkouts::are_relocatable;
use crate::compile::Compile;
use crate::cuda::source_times;
use crate::current_unit::CurrentUnit;
use crate::day::day_of_compile;
use crate::outputs::{CompileOutputs, load_ending};
use crate::preparing;
use crate::preprocess::{self, CompileFacts};
use crate::preprocessed::PreprocessorOutput;
use crate::same_text;
use crate::slices::{CurrentSources, Provenance, Slices, Text, history};

/// A text of this size is listed at once, in a few milliseconds, so that the next request finds it.
const QUICK_TEXT: usize = 128 << 10;

pub type ToStore<'a> = (Outputs<Contents>, NewResult<'a>);

/// How a result was made.
pub struct Production {
    pub mode: Mode,
    /// It rests on a compile through the unit's `prefix_command`.
    pub is_prefixed: bool,
    /// Its object is that of one compile, so a later text can be compared with this one.
    pub is_whole: bool,
    /// The only day on which it holds.
    pub day: Option<String>,
    /// The remotes that it may be uploaded to.
    pub remotes: Chain,
}

impl Production {
    pub fn here(compile: &Compile, mode: Mode) -> Self {
        Self {
            mode,
            is_prefixed: false,
            is_whole: true,
            day: None,
            remotes: compile.runner.remotes(),
        }
    }
}

/// The user's command has ended, and its outputs are in memory.
pub struct EndedCompile {
    pub ending: Ending<CompileOutputs>,
    duration: Duration,
    is_same_day: bool,
    is_prefixed: bool,
}

impl EndedCompile {
    pub fn load(
        compile: &Compile,
        ended: Compiled<Contents>,
        is_prefixed: bool,
    ) -> Result<Self, Bypass> {
        Ok(Self {
            ending: load_ending(ended.ending, compile.unit.cache)?,
            duration: ended.duration,
            is_same_day: ended.is_same_day,
            is_prefixed,
        })
    }

    /// `output` is the preprocessor's for the same inputs. So are those of any `device_passes`.
    pub fn into_result<'a>(
        self,
        compile: &'a Compile,
        output: Result<PreprocessorOutput, Bypass>,
        device_passes: Vec<Result<PreprocessorOutput, Bypass>>,
    ) -> Result<Option<ToStore<'a>>, Bypass> {
        let outputs = match self.ending {
            Ending::Succeeded(outputs) => outputs,
            Ending::Failed | Ending::Disturbed => return Ok(None),
            Ending::OutputUnreadable => return Err(Bypass::OutputUnreadable),
            Ending::OutputTooLarge => return Err(Bypass::OutputTooLarge),
        };
        if outputs.object.is_empty() && compile.unit.call.invocation.output != NOWHERE {
            return Err(Bypass::EmptyOutput);
        }
        let (output, is_single_pass) = (output?, device_passes.is_empty());
        let day = (self.is_same_day && !self.is_prefixed && is_single_pass)
            .then(|| day_of_compile(compile, &output.text))
            .flatten();
        let facts = CompileFacts {
            has_diagnostics: !outputs.stderr.is_empty(),
            has_known_day: day.is_some(),
        };
        let view = compile.runner.view();
        let mut recorded = preprocess::record(compile, &view, &output, facts)?;
        for pass in device_passes {
            recorded =
                recorded.joined(preprocess::record(compile, &view, &pass?, facts)?, &view)?;
        }
        if is_single_pass && !self.is_prefixed {
            preparing::submit(compile, &view, &output, &recorded, &outputs, self.duration);
        }
        let production = Production {
            is_prefixed: self.is_prefixed,
            day,
            ..Production::here(compile, Mode::Exact)
        };
        let result = new_result(compile, output, recorded, &outputs, production)?;
        Ok(Some((outputs.into_list(), result)))
    }
}

/// Outputs that were derived for the `current` unit, with its depfile, and their description for
/// storing.
pub fn derived<'a>(
    compile: &'a Compile,
    current: CurrentUnit,
    outputs: CompileOutputs,
    production: Production,
) -> Derived<'a> {
    let outputs = CompileOutputs {
        depfile: current.depfile,
        ..outputs
    };
    let (output, recorded, mode) = (current.output, current.recorded, production.mode);
    Derived {
        result: new_result(compile, output, recorded, &outputs, production),
        outputs,
        mode,
    }
}

/// Outputs that the user's command did not make.
pub struct Derived<'a> {
    pub outputs: CompileOutputs,
    pub mode: Mode,
    pub result: Result<NewResult<'a>, Bypass>,
}

/// `withdraw` is called if verifying shows the outputs to be wrong.
pub fn answer<'a>(
    outcome: Outcome,
    reason: Reason,
    Derived {
        outputs,
        mode,
        result,
    }: Derived<'a>,
    withdraw: impl FnOnce() + 'a,
) -> Answer<'a> {
    Answer {
        outcome,
        reason,
        outputs: outputs.into_list(),
        mode,
        keep: result.map_or(Keep::Nothing, |result| Keep::New(Box::new(result))),
        is_remote: false,
        on_verdict: Box::new(|verdict| {
            if verdict == Verdict::Wrong {
                withdraw();
            }
        }),
    }
}

/// Which requests the outputs may answer.
pub fn scope_of(
    compile: &Compile,
    outputs: &CompileOutputs,
    production: &Production,
) -> Option<Hash> {
    let has_messages = !outputs.stdout.is_empty() || !outputs.stderr.is_empty();
    let presentation = has_messages.then_some(compile.unit.presentation);
    match &production.day {
        Some(day) => scope_on(day, presentation),
        None => scope(
            presentation,
            compile.unit.prefix.filter(|_| production.is_prefixed),
        ),
    }
}

/// Describes new outputs for storing, with the baseline, portable manifest and upload that follow.
pub fn new_result<'a>(
    compile: &'a Compile,
    output: PreprocessorOutput,
    recorded: Recorded,
    outputs: &CompileOutputs,
    production: Production,
) -> Result<NewResult<'a>, Bypass> {
    let unit = &compile.unit;
    let is_all_text = recorded.precompiled_files.reads.is_empty();
    // A text that expands `__DATE__` has a marker in place of the date, so it cannot be a baseline.
    // Nor is it shared, as it expires at midnight.
    let is_dated = recorded.is_dated;
    let is_relocatable = || {
        unit.portable()
            .is_some_and(|it| are_relocatable(outputs, unit.call, &it))
    };
    let portable_inputs = (recorded.portable_inputs)
        .filter(|_| is_all_text && production.is_whole && is_relocatable());
    let timed_object =
        (unit.toolchain.records_source_times()).then(|| blake3::hash(&outputs.object));
    let can_be_compared = production.is_whole
        && !recorded.reads_header_with_other_options
        && output.text.len() <= recut_slicer::LARGEST_TEXT;
    let can_be_sliced = can_be_compared && unit.slices_off().is_none();
    let is_plain = production.mode == Mode::Exact && !production.is_prefixed && is_all_text;
    let kind_of_text = (can_be_compared && is_plain)
        .then(|| same_text::Kind::of(unit, outputs, &output.text))
        .flatten();
    let (mode, scope, messages) = (
        production.mode,
        scope_of(compile, outputs, &production),
        outputs.messages(),
    );
    let text = NewText {
        output,
        entered: recorded.entered,
        precompiled: recorded.precompiled_members,
        messages,
    };
    let on_stored = move |entry: Entry, inputs: &[Input]| {
        timed_object.inspect(|object| source_times::note(unit.cache, &unit.key, object, inputs));
        if is_dated {
            return None;
        }
        let is_portable = portable_inputs
            .zip(unit.portable())
            .is_some_and(|(inputs, keys)| {
                portable::publish(unit.cache, &keys, &inputs, entry).is_ok()
            });
        let is_worth_cutting =
            can_be_sliced && text.store(compile, entry, inputs, is_portable, &production);
        if mode == Mode::Exact && !production.is_prefixed {
            production
                .remotes
                .upload(|| upload(compile, entry, is_portable));
        }
        let same_text =
            kind_of_text.map(|kind| (kind, same_text::other_inputs(unit, &text.entered, inputs)));
        let is_quick = text.output.text.len() < QUICK_TEXT;
        let has_work = is_worth_cutting || same_text.is_some();
        let work = has_work.then(|| -> Deferred {
            Box::new(move || text.finish(compile, entry, same_text, is_worth_cutting))
        });
        match work {
            Some(work) if is_quick => {
                work();
                None
            }
            later => later,
        }
    };
    Ok(NewResult {
        inputs: recorded.inputs,
        snapshot: recorded.snapshot,
        mode,
        scope,
        details: outputs.details(unit, recorded.precompiled_files)?,
        on_stored: Box::new(on_stored),
    })
}

/// A text that later texts of the unit are to be compared with.
struct NewText {
    output: PreprocessorOutput,
    entered: Vec<Entered>,
    precompiled: Vec<BString>,
    messages: CompileOutputs,
}

impl NewText {
    fn text<'a>(&'a self, view: &'a View, redacted: &'a [u8]) -> Text<'a> {
        Text {
            preprocessed: redacted,
            diagnostics: &self.output.run.diagnostics,
            sources: CurrentSources::new(view, &self.entered),
            precompiled: &self.precompiled,
        }
    }

    /// Stores it as a baseline. Returns whether to cut it into declarations now, so that the first
    /// hit on a large text need not.
    fn store(
        &self,
        compile: &Compile,
        entry: Entry,
        inputs: &[Input],
        is_portable: bool,
        production: &Production,
    ) -> bool {
        let (unit, view) = (&compile.unit, compile.runner.view());
        let Some(_reservation) = compile.reserve_for_slicing(&self.output.text, &self.entered)
        else {
            return false;
        };
        let redacted = self.output.redacted();
        let text = self.text(&view, &redacted);
        let prefix = unit.prefix.filter(|_| production.is_prefixed);
        match history::add(
            unit,
            &text,
            &self.messages,
            entry.result,
            is_portable,
            prefix,
        ) {
            Ok(baseline) if text.diagnostics.is_empty() => {
                Provenance::new(&baseline, inputs, self.output.run.search_path.clone())
                    .save(&compile.runner.records().index, &unit.key);
            }
            Ok(_) => {}
            Err(error) => tracing::warn!("cannot store a baseline: {error}"),
        }
        production.mode == Mode::Exact
            && compile.has_slices()
            && Slices::is_worth_keeping(&redacted)
    }

    /// The work that can wait until the build has its answer.
    fn finish(
        self,
        compile: &Compile,
        entry: Entry,
        same_text: Option<(same_text::Kind, Hash)>,
        is_worth_cutting: bool,
    ) {
        let Some(_reservation) = compile.reserve_for_slicing(&self.output.text, &self.entered)
        else {
            return;
        };
        let (unit, view) = (&compile.unit, compile.runner.view());
        if let Some((kind, other_inputs)) = same_text {
            let text = same_text::Text::new(
                unit,
                (&self.output.text, &self.output.run.diagnostics),
                &self.entered,
                other_inputs,
            );
            text.publish(&view, kind, entry.result);
        }
        if is_worth_cutting {
            let redacted = self.output.redacted();
            compile
                .compilers
                .slices
                .cut(unit, &self.text(&view, &redacted));
        }
    }
}

fn upload(compile: &Compile, entry: Entry, is_portable: bool) -> Upload {
    let unit = &compile.unit;
    let (manifests, key, slice_key) = match unit.portable().filter(|_| is_portable) {
        Some(portable) => (PORTABLE_MANIFESTS, portable.unit_key, portable.slice_key),
        None => (MANIFESTS, unit.key, unit.slice_key()),
    };
    Upload::Unit(Box::new(UnitUpload {
        manifests,
        key,
        slice_key,
        entry,
        folder: unit.call.folder.clone(),
    }))
}
