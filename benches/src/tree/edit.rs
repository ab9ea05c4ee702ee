//! Patching a tree, and putting it back.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{files, process};

/// ccache stores nothing from a file that was written just before the compile.
const SETTLING_TIME: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub name: String,
    patch: PathBuf,
    regenerate: Option<String>,
    /// The ends of the paths of sources that are compiled whether or not they were drawn.
    #[serde(default)]
    pub units: Vec<PathBuf>,
}

/// Undoes its edit when it is dropped.
pub struct Applied<'a> {
    edit: Option<&'a Edit>,
    tree: &'a Path,
}

impl Edit {
    /// Fails if a patch does not fit the tree, before any time is spent on compiling.
    pub fn read_list(list: &Path, tree: &Path) -> Result<Vec<Self>> {
        let mut edits: Vec<Self> = serde_json::from_slice(&files::read(list)?)
            .with_context(|| format!("{} is not a list of edits", list.display()))?;
        for edit in &mut edits {
            edit.patch = path::absolute(list)?.with_file_name("").join(&edit.patch);
            edit.git_apply(tree, &["--check"])?;
        }
        Ok(edits)
    }

    pub fn apply<'a>(&'a self, tree: &'a Path) -> Result<Applied<'a>> {
        self.git_apply(tree, &[])?;
        let edit = Some(self);
        let applied = Applied { edit, tree };
        self.regenerate(tree).map(|()| applied)
    }

    fn git_apply(&self, tree: &Path, flags: &[&str]) -> Result<()> {
        let tree = tree.canonicalize()?;
        let mut git = Command::new("git");
        git.arg("apply").args(flags).arg(&self.patch);
        // Inside a larger repository, git would skip the patch's files without a word.
        git.env("GIT_CEILING_DIRECTORIES", tree.parent().unwrap_or(&tree));
        process::run(git.current_dir(&tree)).map(drop)
    }

    fn regenerate(&self, tree: &Path) -> Result<()> {
        if let Some(command) = &self.regenerate {
            process::run(Command::new("sh").args(["-c", command]).current_dir(tree))?;
        }
        thread::sleep(SETTLING_TIME);
        Ok(())
    }
}

impl Applied<'_> {
    pub fn undo(mut self) -> Result<()> {
        self.undo_once()
    }

    fn undo_once(&mut self) -> Result<()> {
        let Some(edit) = self.edit.take() else {
            return Ok(());
        };
        edit.git_apply(self.tree, &["--reverse"])
            .and_then(|()| edit.regenerate(self.tree))
            .with_context(|| format!("`{}` is not fully undone", edit.name))
    }
}

impl Drop for Applied<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.undo_once() {
            eprintln!("error: {error:#}");
        }
    }
}
