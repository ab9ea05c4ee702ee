//! The commands in a `compile_commands.json`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use bstr::{BString, ByteSlice};
use recut_cmdline::Invocation;
use recut_files::{join, parent};
use recut_settings::Mode;
use recut_store::Kind;
use recut_system as os;
use serde::{Deserialize, Serialize};

use crate::approval::Approval;
use crate::records::Record;
use crate::saved_command::SavedCommand;

const LAUNCHERS: [&str; 3] = ["recut", "ccache", "sccache"];

/// What `recut watch` was given.
#[derive(Serialize, Deserialize)]
pub struct WatchedDatabase {
    pub path: BString,
    pub variables: Vec<(String, BString)>,
    pub mode: Mode,
    pub prepare: bool,
    /// The compilers that the file named when `recut watch` was run.
    pub compilers: Vec<Approval>,
}

impl Record for WatchedDatabase {
    const KIND: Kind = Kind {
        name: "databases",
        version: 2,
    };
}

#[derive(Deserialize)]
pub struct Entry {
    directory: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

impl WatchedDatabase {
    pub fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let path = os::path(&self.path);
        let read = || {
            ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
            let text = fs::read(path)?;
            // serde's own message would quote a value, which may hold a secret.
            serde_json::from_slice(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)).map_err(
                |error| {
                    let what = match error.is_data() {
                        true => "it is not a list of commands with a `directory` each",
                        false => "it is not valid JSON",
                    };
                    anyhow::anyhow!("{what} (line {}, column {})", error.line(), error.column())
                },
            )
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Turns an entry into a command. An error completes the sentence "These commands …".
    pub fn interpret(&self, entry: &Entry) -> Result<(SavedCommand, Invocation), String> {
        let home = os::path(parent(&self.path));
        let logical_folder = home.join(&entry.directory);
        let folder = fs::canonicalize(&logical_folder).or(Err("name a folder that is missing"))?;
        let words = entry.arguments.clone();
        let words = words.or_else(|| shlex::split(entry.command.as_ref()?));
        let is_launcher = |word: &String| LAUNCHERS.iter().any(|it| Path::new(word).ends_with(it));
        let mut words = words
            .unwrap_or_default()
            .into_iter()
            .skip_while(is_launcher);
        let name = words.next().ok_or("are empty or badly quoted")?;
        let program = self.find_program(&name, &folder);
        let mut command = SavedCommand {
            program: program.ok_or("name a compiler that is missing")?,
            program_name: name.into(),
            args: words.map(Into::into).collect(),
            variables: self.variables.clone(),
            folder: os::bytes(&folder).into(),
            logical_folder: recut_ninja::normalise(os::bytes(&logical_folder)),
            columns: [None; 2],
            source: BString::default(),
            output: BString::default(),
            mode: self.mode,
            prepare: self.prepare,
        };
        let invocation = parse(&command)?;
        (command.source, command.output) = (invocation.source.clone(), invocation.output.clone());
        // CMake leaves out of the file the depfile flags with which it runs the compiler.
        if invocation.depfile.is_none() && invocation.output.contains_str("CMakeFiles/") {
            let depfile = [&command.output, &b".d"[..]].concat().into();
            let flags = [
                "-MD".into(),
                "-MT".into(),
                command.output.clone(),
                "-MF".into(),
                depfile,
            ];
            command.args.extend(flags);
        }
        Ok((command, invocation))
    }

    fn find_program(&self, name: &str, folder: &Path) -> Option<BString> {
        let search_path = self.variables.iter().find(|(name, _)| name == "PATH");
        let folders: Vec<_> = match search_path {
            _ if name.contains('/') => vec![PathBuf::new()],
            Some((_, list)) => env::split_paths(os::path(list)).collect(),
            None => vec!["/bin".into(), "/usr/bin".into()],
        };
        // A shim such as `gcc -> recut` would only call the daemon again.
        let is_compiler = |path: &PathBuf| {
            let real = fs::canonicalize(path).unwrap_or_default();
            real.is_file() && !LAUNCHERS.iter().any(|launcher| real.ends_with(launcher))
        };
        let mut candidates = folders.iter().map(|it| folder.join(it).join(name));
        candidates.find(is_compiler).map(|it| os::bytes(&it).into())
    }
}

pub fn parse(command: &SavedCommand) -> Result<Invocation, String> {
    let read = |name: &[u8]| {
        let path = join(&command.folder, name);
        os::path(&path)
            .is_file()
            .then(|| fs::read(os::path(&path)).ok())?
    };
    Invocation::read(&command.program, &command.args, &read)
        .map_err(|reason| format!("cannot be cached (`{}`)", reason.name()))
}
