//! The rungs of a compile in their order, and the rest that the engine asks of a tool.

use std::io;

use blake3::Hash;
use recut_cmdline::{Bypass, Call, NOWHERE};
use recut_engine::{
    Caller, Command, Connection, Engine, Observer, Request, Rung, Runner, Survey, Tool,
};
use recut_files::View;
use recut_protocol::{
    Decision, Dialect, Ending, Note, Options, Outcome, Outputs, Redirection, UserCommand,
};
use recut_records::Contents;
use recut_settings::Mode;

use crate::compile::Compile;
use crate::compilers::Compilers;
use crate::identify::identify;
use crate::outputs::{CompileOutputs, load_ending};
use crate::rungs::{
    excerpt, functions, includes, lookups, nvcc, old_format, same_text, slice, splice, user_command,
};
use crate::{survey, verify};

/// Has the engine answer a compile. Returns how it was counted.
pub fn answer(
    (engine, compilers): (&Engine, &Compilers),
    connection: &Connection,
    call: &Call,
    options: Options,
    caller: Caller,
    observer: Observer,
) -> io::Result<Option<Outcome>> {
    let request = Request {
        folder: &call.folder,
        source: &call.invocation.source,
        output: &call.invocation.output,
        dialect: Some(Dialect::of(&call.program_name, &call.invocation.source)),
        options: Options {
            prepare: options.prepare && !options.read_only,
            ..options
        },
        caller,
    };
    let runner = Runner::new(engine, connection, request);
    recut_engine::answer(&runner, observer, |view| {
        identify(compilers, &runner, call, view)
    })
}

impl Tool for Compile<'_> {
    fn key(&self) -> Hash {
        self.unit.key
    }

    fn lookups(&self) -> Vec<Rung<Self>> {
        let (options, invocation) = (self.options(), &self.unit.call.invocation);
        let prefers_slices = !options.direct && self.has_slices() && invocation.output != NOWHERE;
        // A call with `-o /dev/null` can use a stored result, but leaves no object to store.
        let discards_object = invocation.output == NOWHERE && !invocation.has("-fsyntax-only");
        let mut rungs = Vec::new();
        if !(options.recache || prefers_slices || discards_object && options.verify) {
            rungs = vec![
                Rung(lookups::own_manifest),
                Rung(lookups::other_colours),
                Rung(lookups::other_checkouts),
                Rung(lookups::remotes),
            ];
        }
        if discards_object {
            rungs.push(Rung(|_, _| Err(Bypass::SpecialOutput.into())));
        }
        rungs
    }

    fn survey(&mut self, view: &View) -> Result<Survey, Bypass> {
        let survey = survey::survey(self, view)?;
        self.changed_files.clone_from(&survey.changed_files);
        Ok(survey)
    }

    fn rungs(&self) -> Vec<Rung<Self>> {
        match (self.unit.toolchain.nvcc.is_some(), self.options().recache) {
            (false, false) => vec![
                Rung(splice::splice),
                Rung(old_format::confirm),
                Rung(includes::after_edit),
                Rung(excerpt::compare),
                Rung(slice::compare),
                Rung(functions::compile),
                Rung(includes::after_used_change),
                Rung(same_text::compare),
                Rung(user_command::run),
            ],
            (false, true) => vec![Rung(user_command::run)],
            (true, false) => vec![
                Rung(old_format::confirm),
                Rung(nvcc::run_steps),
                Rung(nvcc::run_driver),
            ],
            (true, true) => vec![Rung(nvcc::run_steps), Rung(nvcc::run_driver)],
        }
    }

    /// Hosts behind a `prefix_command` compile preprocessed text, with a compiler that no key
    /// covers. Their warnings and debug info differ, so their results, baselines and proofs serve
    /// only callers with the same prefix. A plain result serves those too, as distcc may compile
    /// locally at any time.
    fn command(&self) -> Result<Command<'_>, Bypass> {
        let (unit, is_ahead) = (&self.unit, self.runner.request.background().is_some());
        // Nobody has asked for work ahead, so it must not use a cluster's time.
        let may_leave_host = unit.prefix.is_some()
            && !is_ahead
            && !unit.call.is_nvcc()
            && unit.side_files.makes.is_none();
        // An edited unit is compiled here, so that what is prepared for it can be proved against a
        // plain compile. One at a time: after a pull, hundreds of sources look edited.
        let cost = self.runner.cost();
        let is_slow = cost.is_none_or(|it| it.time >= self.options().prepare_above);
        let wants_local_compile = may_leave_host && is_slow && self.is_edited();
        let lock = wants_local_compile
            .then(|| self.compilers.local_edit.try_lock())
            .flatten();
        let plan = UserCommand {
            redirection: is_ahead.then(|| redirection(self)).transpose()?,
            side_outputs: unit.side_files.outputs.clone(),
            removed: unit.side_files.removed.clone(),
            is_prefixed: may_leave_host && lock.is_none(),
        };
        Ok(Command { plan, lock })
    }

    fn difference(
        &self,
        plain: Ending<Outputs<Contents>>,
        answer: &Outputs<Contents>,
        mode: Mode,
    ) -> Result<Option<String>, Bypass> {
        let (cache, side_files) = (self.unit.cache, &self.unit.side_files);
        let mut plain = load_ending(plain, cache)?;
        let answer = CompileOutputs::load(answer.clone(), cache)?;
        if side_files.has_listing {
            verify::ignore_listing(&mut plain, &answer);
        }
        Ok(verify::difference(
            &plain,
            &answer,
            Some(mode).filter(|_| !side_files.is_incomparable),
        ))
    }

    fn complete(&self, decision: &mut Decision) {
        let cost = self.findings.slicing.get();
        decision.preprocessed_bytes = cost.preprocessed_bytes;
        decision.slicer_time = cost.slicer_time;
        decision.trials = cost.trials;
        decision.slices_off = self.unit.slices_off().filter(|_| !self.unit.call.is_nvcc());
        if cost.lacks_memory && matches!(decision.outcome, Outcome::Compiled | Outcome::Precompiled)
        {
            decision.notes.push(Note::NoMemoryToSlice);
        }
    }
}

/// The user's command, with its outputs in the scratch folder.
fn redirection(compile: &Compile) -> Result<Redirection, Bypass> {
    let (runner, invocation) = (compile.runner, &compile.unit.call.invocation);
    let (object, depfile) = (
        runner.scratch_file("ahead.o")?,
        runner.scratch_file("ahead.d")?,
    );
    Ok(Redirection {
        args: invocation.redirected_args(compile.unit.probe().family, &object, &depfile),
        object,
        depfile: invocation.depfile.is_some().then_some(depfile),
    })
}
