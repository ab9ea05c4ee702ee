//! The two rungs of a link, and the rest that the engine asks of a tool.

use std::cell::Cell;
use std::sync::Arc;
use std::{io, thread};

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Jobserver, LinkCall, LinkKind};
use recut_engine::{
    Answer, Caller, Command, Connection, Deferred, Engine, Keep, NewResult, Observer, Reason,
    Reply, Request, Run, Rung, Runner, Stop, Survey, Tool,
};
use recut_files::{Expectation, Input, Seen, View, join};
use recut_protocol::{
    Cause, Compiled, Decision, Ending, Note, Options, Outcome, Outputs, SideRuns, UserCommand,
};
use recut_records::{Contents, Entry, ResultDetails, StoredResult};
use recut_settings::Mode;
use recut_system as os;

use crate::conditions::Conditions;
use crate::copies::Copies;
use crate::forecast::Forecast;
use crate::inputs::Recorder;
use crate::key::key;
use crate::outputs::{self, OpenOutput};

struct Link<'a> {
    runner: &'a Runner<'a>,
    copies: &'a Copies,
    call: &'a LinkCall,
    /// Set for work ahead.
    forecast: Option<&'a Forecast>,
    key: Hash,
    /// What it is likely to read.
    likely_inputs: Cell<Vec<BString>>,
    linker: Cell<Option<BString>>,
}

/// Has the engine answer a link. Returns how it was counted.
pub fn answer(
    (engine, copies): (&Engine, &Copies),
    connection: &Connection,
    (call, forecast): (&LinkCall, Option<&Forecast>),
    options: Options,
    caller: Caller,
    observer: Observer,
) -> io::Result<Option<Outcome>> {
    let path = join(&call.folder, &call.output);
    let real = os::resolve(os::path(&path)).map_or(path, |real| os::bytes(&real).into());
    // `ranlib` is a step of its own, with its own cost. This is make's name for what it writes.
    let suffix = if call.kind == LinkKind::Index {
        "(__.SYMDEF)"
    } else {
        ""
    };
    let request = Request {
        folder: &call.folder,
        source: &real,
        output: &[&call.output, suffix.as_bytes()].concat().into(),
        dialect: None,
        options,
        caller,
    };
    let runner = Runner::new(engine, connection, request);
    recut_engine::answer(&runner, observer, |view| {
        Ok(Link {
            runner: &runner,
            copies,
            call,
            forecast,
            key: key(call, view)?,
            likely_inputs: Cell::default(),
            linker: Cell::default(),
        })
    })
}

impl Tool for Link<'_> {
    fn key(&self) -> Hash {
        self.key
    }

    /// Work ahead has looked already, with its forecast.
    fn lookups(&self) -> Vec<Rung<Self>> {
        match self.runner.request.options.recache || self.forecast.is_some() {
            true => Vec::new(),
            false => vec![Rung(look_up)],
        }
    }

    /// Following the files before the link starts is what lets a busy build folder pass for
    /// unchanged afterwards.
    fn survey(&mut self, view: &View) -> Result<Survey, Bypass> {
        let last = self.runner.records().manifests.last_inputs(&self.key);
        let (args, output) = (self.call.args(), &self.call.output);
        let absolute = |name: &[u8]| join(&self.call.folder, name);
        let operands = args
            .iter()
            .filter(|arg| !arg.starts_with(b"-") && *arg != output)
            .map(|it| absolute(it));
        // The folders of the outputs, and those to search.
        let names = args
            .iter()
            .filter_map(|arg| arg.strip_prefix(b"-L").or(arg.rsplit_str("=").next()));
        let folders = names.filter_map(|name| Some(absolute(&name[..name.rfind_byte(b'/')?])));
        let read = last
            .iter()
            .filter(|it| it.is_read())
            .map(|it| it.path.clone());
        let paths: Vec<_> = operands.chain(read).collect();
        folders.for_each(|folder| drop(view.look(&folder)));
        let followed = view.follow(paths.iter().map(|path| path.as_slice()));
        self.likely_inputs.set(paths);
        // Reading every object to find all that changed would delay the link.
        let changed = last.into_iter().find(|input| !view.finds(input));
        let cause = match &changed {
            _ if self.runner.request.options.recache => Cause::Recache,
            Some(Input {
                path,
                expected: Expectation::Absent,
            }) => Cause::InputAppeared { path: path.clone() },
            Some(Input { path, .. }) => Cause::InputChanged { path: path.clone() },
            None if self.runner.cost().is_none() => Cause::NeverCompiled,
            None if self.call.earlier.is_some() => Cause::ArchiveChanged,
            None => Cause::NewLink,
        };
        Ok(Survey {
            // The build that asks for this link has just replaced the files that were forecast.
            likely_inputs: if self.forecast.is_some() {
                view.follow([])
            } else {
                followed
            },
            changed_files: changed.into_iter().map(|input| input.path).collect(),
            reason: cause.into(),
            bypass: None,
        })
    }

    fn rungs(&self) -> Vec<Rung<Self>> {
        vec![Rung(run)]
    }

    fn command(&self) -> Result<Command<'_>, Bypass> {
        Ok(Command {
            plan: UserCommand::default(),
            lock: None,
        })
    }

    fn difference(
        &self,
        plain: Ending<Outputs<Contents>>,
        answer: &Outputs<Contents>,
        _: Mode,
    ) -> Result<Option<String>, Bypass> {
        let cache = &self.runner.records().cache;
        match plain {
            Ending::Succeeded(plain) => Ok(outputs::difference(self.call, cache, &plain, answer)),
            Ending::Failed => Ok(Some("the link fails".into())),
            _ => Err(Bypass::InputChanged),
        }
    }

    fn complete(&self, decision: &mut Decision) {
        decision
            .notes
            .extend(self.linker.take().map(Note::LinkedBy));
    }
}

fn look_up<'a>(link: &'a Link, view: &'a View) -> Result<Reply<'a>, Stop> {
    let records = link.runner.records();
    link.copies
        .wait(Some(link.key), || link.runner.keep_alive());
    let wanted = |entry: &Entry| Conditions::are_met(entry, &records.cache, view, link.call);
    let open = |stored: StoredResult| Some(stored.into_parts().0);
    let answer = |(entry, outputs)| Answer {
        outcome: Outcome::Direct,
        reason: Cause::SameInputs.into(),
        outputs,
        mode: Mode::Exact,
        keep: Keep::Listed(entry),
        is_remote: false,
        on_verdict: Box::new(drop),
    };
    let found = records.manifests.find(view, &link.key, wanted, open);
    Ok(found.map_or(Reply::PASS, |found| answer(found).into()))
}

fn run<'a>(link: &'a Link, _: &'a View) -> Result<Reply<'a>, Stop> {
    if link.forecast.is_none() {
        hash_meanwhile(link);
    }
    Ok(Reply::Run(Run {
        outcome: Outcome::Compiled,
        reason: Reason::NONE,
        beside: SideRuns::default(),
        on_end: Box::new(|ended, _| into_result(link, ended)),
    }))
}

/// The digests of the inputs are then known when the link ends.
fn hash_meanwhile(link: &Link) {
    let (files, paths) = (Arc::clone(link.runner.files()), link.likely_inputs.take());
    let hash = move || {
        let view = files.view();
        for path in paths {
            if let Seen::File(file) = view.look(&path).seen {
                view.digest(&file);
            }
        }
    };
    let _ = thread::Builder::new().spawn(hash);
}

fn into_result<'a>(
    link: &'a Link,
    ended: Compiled<Contents>,
) -> Result<Option<(Outputs<Contents>, NewResult<'a>)>, Bypass> {
    let (call, options, cache) = (
        link.call,
        link.runner.request.options,
        &link.runner.records().cache,
    );
    let (Ending::Succeeded(mut outputs), accesses) = (ended.ending, ended.tried.accesses) else {
        return Ok(None);
    };
    if let Some(reason) = accesses.refusal {
        return Err(reason);
    } else if options.read_only {
        return Ok(None);
    }
    let real =
        |name| os::resolve(os::path(&join(&call.folder, name))).map(|it| os::bytes(&it).into());
    let recorder = Recorder {
        call,
        view: &link.runner.view(),
        forecast: link.forecast,
        started: ended.started,
        outputs: accesses
            .written
            .iter()
            .filter_map(|it| real(&it.name))
            .collect(),
    };
    let (mut recorded, snapshot) = recorder.record(&accesses.looked_up)?;
    link.linker.set(recorded.programs.linker());
    let is_silent = outputs.stdout.is_empty() && outputs.stderr.is_empty();
    if !is_silent || call.jobserver == Jobserver::Open && recorded.programs.has_gccs_lto() {
        recorded.conditions.presentation = Some(call.presentation_key());
    }

    let files = accesses
        .written
        .iter()
        .map(|written| OpenOutput::open(call, written));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let bytes = files.iter().map(OpenOutput::length).sum();
    if options.max_size != 0 && bytes > options.max_size / 2 {
        return Err(Bypass::OutputTooLarge);
    }
    outputs.files = files.iter().map(|file| file.described.clone()).collect();
    // `ranlib` is likely to rewrite an archive at once.
    let main = link.runner.request.source;
    let is_later = call.kind == LinkKind::Binary
        && link.forecast.is_none()
        && link.copies.can_wait(main, bytes, ended.duration)
        && files.iter().all(OpenOutput::settle);
    if !is_later {
        let stored = files.iter().try_for_each(|file| file.store(cache));
        stored.or(Err(Bypass::StoreFailed))?;
    }
    let copy_later = move |_, _: &[Input]| {
        let pending = is_later.then(|| link.copies.announce(link.key))?;
        Some(Box::new(move || pending.run(cache, main.clone(), &files)) as Deferred)
    };
    let result = NewResult {
        scope: Some(recorded.conditions.store(cache)?),
        inputs: recorded.inputs,
        snapshot,
        mode: Mode::Exact,
        details: ResultDetails::default(),
        on_stored: Box::new(copy_later),
    };
    Ok(Some((outputs, result)))
}
