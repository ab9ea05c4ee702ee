use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, io};

use bstr::BString;
use recut_cmdline::{Bypass, Invocation, PROBE_HIDDEN_VARIABLES};
use recut_protocol::ENTERED_VARIABLE;

use super::child::{Capture, Child};
use super::response_file;
use crate::os::{self, SignalTrap};

const DEEPEST_NESTING: usize = 8;

/// The user's command.
pub struct Compiler<'a> {
    pub program: PathBuf,
    /// The first argument, by which a driver finds its parts and names itself.
    pub name: OsString,
    pub args: &'a [OsString],
    /// The `prefix_command`.
    pub prefix: Vec<String>,
    /// Behind a wrapper, the process id of the launcher that the user started.
    pub first_launcher: Option<u32>,
    entered_before: String,
}

impl<'a> Compiler<'a> {
    /// Finds `name` as a shell would, but passes over recut itself and the scripts that led here.
    /// `folders` take the place of `PATH`.
    pub fn find(name: &OsStr, args: &'a [OsString], folders: Option<&OsStr>) -> Option<Self> {
        let entered_before = env::var(ENTERED_VARIABLE).unwrap_or_default();
        if entered_before.split_whitespace().count() >= DEEPEST_NESTING {
            return None;
        }
        let own = os::own_identity();
        let is_recut = |path: &Path| own.is_some() && os::identity(path) == own;
        if os::names_folder(name) && !is_recut(name.as_ref()) {
            return Some(Self {
                program: name.into(),
                name: name.into(),
                args,
                prefix: Vec::new(),
                first_launcher: None,
                entered_before,
            });
        }
        let base_name = Path::new(name).file_name()?;
        let search_path = folders.map(OsString::from).or_else(|| env::var_os("PATH"));
        let search_path = search_path.unwrap_or_else(|| "/bin:/usr/bin".into());
        let is_entered = |path: &Path| {
            entered_before
                .split_whitespace()
                .any(|entered| entered == token(path))
        };
        let (passed_over, program) = os::programs_on_path(base_name, &search_path)
            .enumerate()
            .find(|(_, path)| !is_recut(path) && !is_entered(path))?;
        // A driver that is started by its bare name searches `PATH` for itself to find its parts,
        // and would find the entry that was skipped here.
        let name = if passed_over == 0 && folders.is_none() {
            base_name.into()
        } else {
            program.clone().into()
        };
        Some(Self {
            program,
            name,
            args,
            prefix: Vec::new(),
            first_launcher: None,
            entered_before,
        })
    }

    /// The program that an earlier launcher found.
    pub fn at(program: PathBuf, name: OsString, args: &'a [OsString]) -> Self {
        Self {
            program,
            name,
            args,
            prefix: Vec::new(),
            first_launcher: None,
            entered_before: env::var(ENTERED_VARIABLE).unwrap_or_default(),
        }
    }

    pub fn typed_args(&self) -> Vec<BString> {
        self.args.iter().map(|arg| os::bytes(arg).into()).collect()
    }

    /// The command as it would be read now, before any `base_dir`.
    pub fn invocation(&self) -> Result<Invocation, Bypass> {
        Invocation::read(
            os::bytes(&self.program),
            &self.typed_args(),
            &response_file::read,
        )
    }

    /// The compiler, without arguments.
    pub fn command(&self) -> Command {
        let mut command = self.helper(&self.program);
        os::set_first_argument(&mut command, &self.name);
        command
    }

    /// The compiler behind the prefix, if there is one. It goes by the name that the user would
    /// give it, which another host may have in another folder.
    pub fn prefixed_command(&self) -> Option<Command> {
        let (program, words) = self.prefix.split_first()?;
        let mut command = self.helper(program.as_ref());
        command.args(words).arg(&self.name);
        Some(command)
    }

    /// A command that is marked as running inside this launcher. If it leads to recut again, that
    /// launcher runs the plain compiler.
    pub fn helper(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        let entered = format!("{} {}", self.entered_before, token(&self.program));
        command.env(ENTERED_VARIABLE, entered);
        command
    }

    /// The compiler, for a run of recut's own whose messages can be parsed.
    pub fn quiet_command(&self, args: &[BString]) -> Command {
        let mut command = self.command();
        command
            .args(args.iter().map(|arg| os::path(arg)))
            .env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// Becomes the plain compiler, behind any prefix. Returns only if that cannot be run.
    pub fn exec_uncached(&self) -> ExitCode {
        if let Some(mut command) = self.prefixed_command() {
            let error = os::exec(command.args(self.args));
            os::complain(format_args!(
                "cannot run {}, the `prefix_command`: {error}; compiling without it",
                self.prefix[0]
            ));
        }
        let error = os::exec(self.command().args(self.args));
        os::complain(format_args!(
            "cannot run {}: {error}",
            self.program.display()
        ));
        ExitCode::from(if error.kind() == ErrorKind::NotFound {
            127
        } else {
            126
        })
    }

    /// The driver's standard error, if it succeeds.
    pub fn probe(&self, args: &[BString]) -> Option<BString> {
        let (reader, writer) = io::pipe().ok()?;
        let mut command = self.quiet_command(args);
        command.stderr(writer);
        for name in PROBE_HIDDEN_VARIABLES {
            command.env_remove(name);
        }
        let mut captures = [Capture::closed(), Capture::silent(os::pipe_file(reader))];
        let trap = SignalTrap::set();
        let status = Child::spawn(command)
            .ok()?
            .finish_or_die(&trap, &mut captures, None)?;
        let [_, stderr] = captures;
        status.success().then_some(stderr.bytes)
    }
}

/// Whether an outer launcher is already handling this compile.
pub fn is_nested() -> bool {
    env::var(ENTERED_VARIABLE).is_ok_and(|entered| !entered.is_empty())
}

fn token(program: &Path) -> String {
    let (device, inode) = os::identity(program).unwrap_or_default();
    format!("{device}:{inode}")
}
