//! Everything that a build can observe of one compile.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use recut_object::Verdict;

use super::project::Project;
use crate::caches::{Cache, Recut};
use crate::{files, process};

#[derive(Clone, PartialEq)]
pub struct Outcome {
    status: Option<i32>,
    stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub depfile: Option<Vec<u8>>,
    pub object: Option<Vec<u8>>,
}

impl Outcome {
    pub fn of_compile(project: &Project, index: usize, recut: Option<&Recut>) -> Result<Self> {
        let unit = &project.units[index];
        let (mut command, arguments) = match recut {
            Some(recut) => (recut.command(), &unit.command[..]),
            None => (Command::new(&unit.command[0]), &unit.command[1..]),
        };
        command.args(arguments).current_dir(&unit.folder);
        Self::of_command(&mut command, project.outputs(index))
    }

    pub fn of_command(
        command: &mut Command,
        (object, depfile): (PathBuf, PathBuf),
    ) -> Result<Self> {
        let output = process::capture(command)?;
        Ok(Self {
            status: output.status.code(),
            stdout: output.stdout,
            stderr: output.stderr,
            depfile: files::take(&depfile)?,
            object: files::take(&object)?,
        })
    }

    pub fn succeeded(&self) -> bool {
        self.status == Some(0)
    }

    pub fn compare_with(&self, plain: &Self) -> Verdict {
        let differences = [
            (self.status != plain.status, "the exit status"),
            (self.stderr != plain.stderr, "stderr"),
            (self.stdout != plain.stdout, "stdout"),
            (self.depfile != plain.depfile, "the depfile"),
            (
                self.object.is_some() != plain.object.is_some(),
                "whether there is an object",
            ),
        ];
        match (
            differences.iter().find(|(differs, _)| *differs),
            &plain.object,
            &self.object,
        ) {
            (Some((_, what)), ..) => Verdict::Different(format!("{what} differs")),
            (None, Some(expected), Some(actual)) => recut_object::compare(expected, actual),
            _ => Verdict::Identical,
        }
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join("status"), format!("{:?}\n", self.status))?;
        files::write(&folder.join("stdout"), &self.stdout)?;
        files::write(&folder.join("stderr"), &self.stderr)?;
        for (name, contents) in [("unit.d", &self.depfile), ("unit.o", &self.object)] {
            if let Some(contents) = contents {
                files::write(&folder.join(name), contents)?;
            }
        }
        Ok(())
    }
}
