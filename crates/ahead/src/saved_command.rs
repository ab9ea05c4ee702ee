//! A command as the user ran or named it, and how to run it again.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Call, Environment};
use recut_files::join;
use recut_protocol::{BACKGROUND_FLAG, Options};
use recut_settings::Mode;
use recut_store::codec;
use recut_system::{self as os, Stream, pseudo_terminal};
use serde::{Deserialize, Serialize};

/// Holds the raw arguments and not their parsed form, so that the stored format outlives changes to
/// the parser.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedCommand {
    pub program: BString,
    pub program_name: BString,
    pub args: Vec<BString>,
    /// Only those that compilers read.
    pub variables: Vec<(String, BString)>,
    pub folder: BString,
    pub logical_folder: BString,
    /// The widths of the terminals on standard error and input, by which warnings are laid out.
    pub columns: [Option<u16>; 2],
    /// As the arguments name them.
    pub source: BString,
    pub output: BString,
    pub mode: Mode,
    pub prepare: bool,
}

pub fn variables_of(environment: &Environment) -> Vec<(String, BString)> {
    let owned = |(name, value): (&str, &[u8])| (name.to_owned(), value.into());
    environment.variables().map(owned).collect()
}

/// Identifies a unit by its folder, source and output, so a command with new flags replaces the old
/// one.
pub fn unit_id(folder: &BString, source: &BString, output: &BString) -> Hash {
    codec::digest(&(folder, source, output))
}

impl SavedCommand {
    pub fn of(call: &Call, options: &Options) -> Self {
        Self {
            program: call.program.clone(),
            program_name: call.program_name.clone(),
            args: call.typed_args.clone(),
            variables: variables_of(&call.environment),
            folder: call.folder.clone(),
            logical_folder: call.logical_folder.clone(),
            columns: call
                .terminal
                .map_or([None; 2], |it| [Some(it.columns), it.input_columns]),
            source: call.invocation.source.clone(),
            output: call.invocation.output.clone(),
            mode: options.mode,
            prepare: options.prepare,
        }
    }

    pub fn id(&self) -> Hash {
        unit_id(&self.folder, &self.source, &self.output)
    }

    pub fn source_path(&self) -> BString {
        join(&self.folder, &self.source)
    }

    /// A process that runs `program` with this command's variables and folder.
    pub fn process_for(&self, program: &Path) -> Command {
        let variables = self.variables.iter();
        let mut command = Command::new(program);
        command
            .current_dir(os::path(&self.folder))
            .env_clear()
            .envs(variables.map(|(name, value)| (name, os::path(value))));
        command
    }

    /// A background launcher for this command. Its terminals last as long as the files returned.
    pub fn launcher(
        &self,
        recut: &Path,
        connection: Stream,
        temporary_folder: &Path,
    ) -> io::Result<(Command, Vec<File>)> {
        let mut terminals = Vec::new();
        let [stderr, stdin] = self.columns.map(|columns| -> io::Result<Stdio> {
            let Some(columns) = columns else {
                return Ok(Stdio::null());
            };
            let (far_end, terminal) = pseudo_terminal(0, columns)?;
            terminals.push(far_end);
            Ok(terminal.into())
        });
        let words = [&self.program, &self.program_name].into_iter();
        let mut command = self.process_for(recut);
        command
            .arg(BACKGROUND_FLAG)
            .args(words.chain(&self.args).map(|word| os::path(word)))
            .env("PWD", os::path(&self.logical_folder))
            .env("TMPDIR", temporary_folder)
            .stdin(stdin?)
            .stdout(os::socket_as_output(connection))
            .stderr(stderr?);
        Ok((command, terminals))
    }
}
