//! A tool and a launcher that start no process.
//!
//! The tool's "command" reads `input` and writes `output`. Its rungs are those that a test lists.

use std::cell::RefCell;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use blake3::Hash;
use bstr::BString;
use recut_engine::{
    Answer, Caller, Command, Connection, Engine, Keep, NewResult, Reason, Reply, Request, Run,
    Rung, Runner, Stop, Survey, Tool,
};
use recut_files::{Input, Seen, View, join};
use recut_protocol::{
    Bypass, Cause, Compiled, Decision, Delivery, Dialect, Ending, FileMode, Options, Outcome,
    OutputFile, OutputName, Outputs, Report, RuntimeDir, SideRuns, Stats, Step, Tried, UserCommand,
    Written, frame,
};
use recut_records::remote::Chain;
use recut_records::{Contents, ResultDetails};
use recut_settings::{MemoryLimit, Mode};
use recut_store::index::Index;
use recut_system::{self as os, Stream};
use tempfile::TempDir;

pub struct Scripted<'a> {
    runner: &'a Runner<'a>,
    rungs: fn() -> Rungs,
    /// The names of the rungs that were tried.
    pub tried: &'a RefCell<Vec<&'static str>>,
}

pub type Rungs = Vec<for<'a> fn(&'a Scripted<'_>, &'a View<'a>) -> Result<Reply<'a>, Stop>>;

impl Tool for Scripted<'_> {
    fn key(&self) -> Hash {
        blake3::hash(b"the only unit")
    }

    fn lookups(&self) -> Vec<Rung<Self>> {
        vec![Rung(look_up)]
    }

    fn survey(&mut self, view: &View) -> Result<Survey, Bypass> {
        Ok(Survey {
            likely_inputs: view.follow([self.input().as_slice()]),
            changed_files: Vec::new(),
            reason: Cause::NeverCompiled.into(),
            bypass: None,
        })
    }

    fn rungs(&self) -> Vec<Rung<Self>> {
        (self.rungs)().into_iter().map(|rung| Rung(rung)).collect()
    }

    fn command(&self) -> Result<Command<'_>, Bypass> {
        let plan = UserCommand::default();
        Ok(Command { plan, lock: None })
    }

    fn difference(
        &self,
        plain: Ending<Outputs<Contents>>,
        answer: &Outputs<Contents>,
        _: Mode,
    ) -> Result<Option<String>, Bypass> {
        let load = |it: Outputs<Contents>| it.try_map(|it| it.load(&self.runner.records().cache));
        let Ending::Succeeded(plain) = plain else {
            return Ok(Some("the command fails".into()));
        };
        Ok((load(plain)? != load(answer.clone())?).then(|| "the output is different".into()))
    }
}

impl Scripted<'_> {
    fn input(&self) -> BString {
        join(self.runner.request.folder, self.runner.request.source)
    }

    fn new_result<'a>(&self, mode: Mode) -> NewResult<'a> {
        let (view, path) = (self.runner.view(), self.input());
        let Seen::File(file) = view.look(&path).seen else {
            panic!("the input is missing");
        };
        let inputs = vec![Input::contents(&path, &file, view.digest(&file).unwrap())];
        NewResult {
            snapshot: view.snapshot(&inputs).unwrap(),
            inputs,
            mode,
            scope: None,
            details: ResultDetails::default(),
            on_stored: Box::new(|_, _| None),
        }
    }

    /// An answer of these bytes that claims `code` mode.
    pub fn derive<'a>(&self, bytes: &str) -> Answer<'a> {
        Answer {
            outcome: Outcome::Slice,
            reason: Cause::SourceEdited.into(),
            outputs: program(Contents::InMemory(bytes.into())),
            mode: Mode::Code,
            keep: Keep::New(Box::new(self.new_result(Mode::Code))),
            is_remote: false,
            on_verdict: Box::new(|_| ()),
        }
    }
}

fn program<Contents>(contents: Contents) -> Outputs<Contents> {
    let file = OutputFile {
        name: OutputName::Main,
        mode: FileMode::Executable,
        contents: Some(contents),
    };
    Outputs {
        files: vec![file],
        stdout: "".into(),
        stderr: "".into(),
    }
}

fn look_up<'a>(tool: &'a Scripted, view: &'a View) -> Result<Reply<'a>, Stop> {
    let (manifests, mode) = (
        &tool.runner.records().manifests,
        tool.runner.request.options.mode,
    );
    let found = manifests.find(view, &tool.key(), |entry| entry.satisfies(mode), Some);
    Ok(found.map_or(Reply::PASS, |(entry, stored)| {
        Reply::from(Answer {
            outcome: Outcome::Direct,
            reason: Cause::SameInputs.into(),
            outputs: stored.into_parts().0,
            mode: entry.mode,
            keep: Keep::Listed(entry),
            is_remote: false,
            on_verdict: Box::new(|_| ()),
        })
    }))
}

pub fn run_command<'a>(tool: &'a Scripted, _: &'a View) -> Result<Reply<'a>, Stop> {
    tool.tried.borrow_mut().push("command");
    Ok(Reply::Run(Run {
        outcome: Outcome::Compiled,
        reason: Reason::NONE,
        beside: SideRuns::default(),
        on_end: Box::new(|ended, _| match ended.ending {
            Ending::Succeeded(outputs) => Ok(Some((outputs, tool.new_result(Mode::Exact)))),
            _ => Ok(None),
        }),
    }))
}

/// What a launcher was asked to do.
#[derive(Debug, PartialEq, Eq)]
pub enum Did {
    RunCommand,
    /// A main output with this mode, length and digest.
    Receive(FileMode, u64, Hash),
    LoseDaemon,
    BecomeCommand,
    Warn,
}

impl Did {
    pub fn receive(bytes: &str) -> Self {
        Self::Receive(
            FileMode::Executable,
            bytes.len() as u64,
            blake3::hash(bytes.as_bytes()),
        )
    }
}

/// One request, and how its launcher behaves.
pub struct Call {
    pub rungs: fn() -> Rungs,
    pub options: Options,
    /// What the command writes. `None` makes it fail.
    pub writes: Option<Written>,
    pub can_write_outputs: bool,
    /// Is called while the command runs.
    pub meanwhile: Box<dyn Fn() + Sync>,
}

impl Call {
    pub fn writing(bytes: &str) -> Self {
        Self {
            rungs: || vec![run_command],
            options: Options {
                mode: Mode::Code,
                max_size: 0,
                verify: false,
                idle_timeout: Duration::ZERO,
                watch: true,
                prepare: false,
                functions_above: Duration::ZERO,
                prepare_above: Duration::ZERO,
                prepare_size: 0,
                memory_limit: MemoryLimit::Off,
                hash_dir: true,
                read_only: false,
                recache: false,
                direct: true,
                stats: true,
                max_files: 0,
                sets_limits: false,
                is_in_foreign_cache_dir: false,
                is_default_dir: false,
                umask: None,
                prefix: None,
            },
            writes: Some(Written::Inline(bytes.into())),
            can_write_outputs: true,
            meanwhile: Box::new(|| ()),
        }
    }

    fn follow_steps(&self, stream: &Stream) -> Vec<Did> {
        let mut did = Vec::new();
        loop {
            let report = match frame::read(stream).unwrap().unwrap() {
                Step::Compile(..) => {
                    did.push(Did::RunCommand);
                    (self.meanwhile)();
                    Report::Compiled(Box::new(self.ending()))
                }
                Step::Deliver(outputs, _) => {
                    did.push(receive(&outputs.files[0], stream));
                    match self.can_write_outputs {
                        true => return did,
                        false => Report::NotDelivered,
                    }
                }
                Step::Finish { warning, .. } => {
                    did.extend(warning.map(|_| Did::Warn));
                    return did;
                }
                Step::Bypass(_) => return vec![Did::BecomeCommand],
                other => panic!("no rung asks for {other:?}"),
            };
            frame::write(stream, &report).unwrap();
        }
    }

    fn ending(&self) -> Compiled {
        Compiled {
            is_same_day: true,
            started: SystemTime::now(),
            duration: Duration::from_secs(60),
            peak_memory: 1,
            ending: (self.writes.clone())
                .map_or(Ending::Failed, |it| Ending::Succeeded(program(it))),
            tried: Tried::default(),
        }
    }
}

fn receive(file: &OutputFile<Delivery>, stream: &Stream) -> Did {
    let Some(Delivery::Streamed(length)) = file.contents else {
        panic!("no rung stores a file whole");
    };
    let mut digest = blake3::Hasher::new();
    digest.update_reader(stream.take(length)).unwrap();
    match digest.count() == length {
        true => Did::Receive(file.mode, length, digest.finalize()),
        false => Did::LoseDaemon,
    }
}

/// An engine with a cache and a working folder of its own.
pub struct Project {
    pub engine: Engine,
    folder: TempDir,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache");
        let runtime = RuntimeDir::for_cache(&cache).unwrap();
        let engine = Engine::open(&cache, &runtime, Index::default());
        let project = Self { engine, folder };
        project.write_input("first");
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write_input(&self, text: &str) {
        fs::write(self.path("input"), text).unwrap();
    }

    /// Returns what the launcher did, and which of the listed rungs were tried.
    pub fn request(&self, call: &Call) -> (Vec<Did>, Vec<&'static str>) {
        let (own_end, far_end) = Stream::pair().unwrap();
        let tried = RefCell::default();
        let did = thread::scope(|scope| {
            let launcher = scope.spawn(move || call.follow_steps(&far_end));
            // An error is a lost launcher, which shows in what that did.
            let _ = self.answer(call, Connection::new(own_end).unwrap(), &tried);
            launcher.join().unwrap()
        });
        (did, tried.into_inner())
    }

    fn answer(
        &self,
        call: &Call,
        connection: Connection,
        tried: &RefCell<Vec<&'static str>>,
    ) -> io::Result<Option<Outcome>> {
        let folder = os::bytes(&self.folder.path().canonicalize()?).into();
        let request = Request {
            folder: &folder,
            source: &"input".into(),
            output: &"output".into(),
            dialect: Some(Dialect::of(b"tool", b"input")),
            options: call.options,
            caller: Caller::Build {
                remotes: Chain::default(),
                marker: None,
                tool: None,
            },
        };
        let (runner, rungs) = (&Runner::new(&self.engine, &connection, request), call.rungs);
        recut_engine::answer(runner, &|_| None, |_| {
            Ok(Scripted {
                runner,
                rungs,
                tried,
            })
        })
    }

    pub fn stats(&self) -> Stats {
        self.engine.records.counters.read(false)
    }

    pub fn decision(&self) -> Decision {
        let decisions = &self.engine.records.decisions;
        decisions.last_for(os::bytes(&self.path("input"))).unwrap()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.engine.runtime.path());
    }
}
