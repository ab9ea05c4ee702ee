//! The user's own command that brings a tree's generated files up to date after a pull.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use recut_protocol::ENTERED_VARIABLE;

use super::recipe::Recipe;
use crate::traffic::Errand;

pub struct Generator<'a> {
    /// Each with the folder to run it in.
    pub commands: &'a [(PathBuf, String)],
    /// Of one of the tree's units, for its variables.
    pub recipe: &'a Recipe,
    pub home: Option<&'a OsStr>,
    pub log: &'a Path,
}

impl Generator<'_> {
    /// Fails with a remark for the user.
    pub fn run(&self, errand: &Errand) -> Result<(), String> {
        for (folder, line) in self.commands {
            let folder_name = folder.display();
            match self.run_one(folder, line, errand) {
                Ok(true) => {}
                Ok(false) => {
                    let log = self.log.display();
                    return Err(format!(
                        "The generator of {folder_name} failed; its output is in {log}"
                    ));
                }
                Err(error) => {
                    return Err(format!(
                        "The generator of {folder_name} could not be run: {error}"
                    ));
                }
            }
        }
        Ok(())
    }

    fn run_one(&self, folder: &Path, line: &str, errand: &Errand) -> io::Result<bool> {
        let log = File::create(self.log)?;
        let mut command = self.recipe.command("/bin/sh".as_ref());
        command
            .args(["-c", line])
            .current_dir(folder)
            .envs(self.home.map(|home| ("HOME", home)))
            // A launcher in it has none of the user's settings, and must not speak for them.
            .env(ENTERED_VARIABLE, "generator")
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        errand.spawn(command, None)?;
        Ok(errand.reap())
    }
}
