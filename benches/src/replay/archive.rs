//! The folder of one replay: the tree that is built, the objects of every pass, and saved passes.
//!
//! Debug info holds absolute paths, so every pass builds at the same path, one at a time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Tool;
use super::history::History;
use super::pass::{Pass, Recipe};
use crate::files::{self, Folder};

pub struct Archive {
    folder: Folder,
    _lock: File,
}

impl Archive {
    pub fn open(kept: Option<&Path>, history: &History, recipe: &Recipe) -> Result<Self> {
        let folder = Folder::kept_or_scratch(kept)?;
        let shown = folder.path.display();
        let identity_file = folder.path.join("replay.json");
        let identity = json!({
            "folder": folder.path,
            "base": history.base,
            "commits": history.commits,
            "recipe": recipe,
        });
        if identity_file.exists() {
            let saved: Value = serde_json::from_slice(&files::read(&identity_file)?)?;
            ensure!(
                saved == identity,
                "{shown} was recorded for other commits or commands, or has been moved"
            );
        } else {
            let is_empty = fs::read_dir(&folder.path)?.next().is_none();
            ensure!(is_empty, "{shown} is neither empty nor a saved replay");
            files::write(&identity_file, format!("{identity:#}"))?;
        }
        let lock = File::open(identity_file)?;
        if lock.try_lock().is_err() {
            eprintln!("waiting for another replay to finish with {shown}");
            lock.lock()?;
        }
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn tree(&self) -> PathBuf {
        self.folder.path.join("tree")
    }

    pub fn launcher(&self) -> PathBuf {
        self.folder.path.join("launcher")
    }

    pub fn compile_log(&self) -> PathBuf {
        self.folder.path.join("compiles.jsonl")
    }

    /// Returns the digest under which the object is kept.
    pub fn keep_object(&self, path: &Path) -> Result<String> {
        let object = files::read(path)?;
        let digest = blake3::hash(&object).to_string();
        files::write(&self.object_file(&digest), object)?;
        Ok(digest)
    }

    pub fn object(&self, digest: &str) -> Result<Vec<u8>> {
        files::read(&self.object_file(digest))
    }

    pub fn save(&self, tool: Tool, pass: &Pass) -> Result<()> {
        let unfinished = self.pass_file(tool).with_extension("partial");
        files::write(&unfinished, serde_json::to_vec(pass)?)?;
        Ok(fs::rename(unfinished, self.pass_file(tool))?)
    }

    pub fn load(&self, tool: Tool) -> Result<Option<Pass>> {
        let Some(json) = files::if_present(fs::read(self.pass_file(tool)))? else {
            return Ok(None);
        };
        Ok(Some(Pass {
            saved: true,
            ..serde_json::from_slice(&json)?
        }))
    }

    fn pass_file(&self, tool: Tool) -> PathBuf {
        self.folder.path.join(format!("{tool}.json"))
    }

    fn object_file(&self, digest: &str) -> PathBuf {
        self.folder.path.join("objects").join(digest)
    }
}
