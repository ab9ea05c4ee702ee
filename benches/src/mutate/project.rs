//! A private copy of a project, with the commands that compile it in one configuration.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::TempDir;

use crate::files;
use crate::toolchain::{self, Toolchain};

/// What to copy and how to compile it.
pub struct Configuration {
    pub label: String,
    pub original: PathBuf,
    pub units: Vec<Unit>,
}

#[derive(Clone)]
pub struct Unit {
    pub folder: PathBuf,
    pub source: PathBuf,
    /// The compiler, its flags and the source, without any option that names an output.
    pub command: Vec<String>,
}

pub struct Project {
    root: TempDir,
    pub units: Vec<Unit>,
}

impl Unit {
    pub fn from_source(folder: &Path, source: &Path, toolchain: &Toolchain) -> Self {
        let mut unit = Self {
            folder: folder.into(),
            source: folder.join(source),
            command: vec![String::new(), "-c".into(), source.display().to_string()],
        };
        unit.use_toolchain(toolchain);
        unit
    }

    pub fn from_database(path: &Path) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Entry {
            directory: PathBuf,
            file: PathBuf,
            arguments: Option<Vec<String>>,
            #[serde(default)]
            command: String,
        }
        let entries: Vec<Entry> = serde_json::from_slice(&files::read(path)?)
            .with_context(|| format!("{} is not a compilation database", path.display()))?;
        let to_unit = |entry: Entry| {
            let words = entry
                .arguments
                .map_or_else(|| toolchain::split_flags(&entry.command), Ok)?;
            ensure!(!words.is_empty(), "{} has no command", entry.file.display());
            Ok(Self {
                source: entry.directory.join(entry.file),
                folder: entry.directory,
                command: without_outputs(words),
            })
        };
        entries
            .into_iter()
            .filter(|entry| files::is_source(&entry.file))
            .map(to_unit)
            .collect()
    }

    pub fn use_toolchain(&mut self, toolchain: &Toolchain) {
        let driver = if files::is_cxx(&self.source) {
            &toolchain.cxx
        } else {
            &toolchain.c
        };
        self.command[0].clone_from(driver);
    }
}

fn without_outputs(words: Vec<String>) -> Vec<String> {
    const WITH_VALUE: [&str; 4] = ["-o", "-MF", "-MT", "-MQ"];
    let mut kept = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if WITH_VALUE.contains(&word.as_str()) {
            words.next();
        } else if !["-o", "-M", "-Wp,-M"]
            .iter()
            .any(|option| word.starts_with(option))
        {
            kept.push(word);
        }
    }
    kept
}

impl Project {
    pub fn copy(configuration: &Configuration) -> Result<Self> {
        let mut project = Self {
            root: files::scratch()?,
            units: Vec::new(),
        };
        let tree = project.tree();
        files::copy_tree(&configuration.original, &tree)?;
        let (from, to) = (
            configuration.original.to_string_lossy(),
            tree.to_string_lossy(),
        );
        let moved = |path: &Path| {
            path.strip_prefix(&configuration.original)
                .map_or(path.into(), |inner| tree.join(inner))
        };
        for unit in &configuration.units {
            let mut command = unit.command.clone();
            command[1..]
                .iter_mut()
                .for_each(|word| *word = word.replace(&*from, &to));
            let (object, depfile) = project.outputs(project.units.len());
            command.extend(["-MD".into(), "-MF".into(), depfile.display().to_string()]);
            command.extend(["-o".into(), object.display().to_string()]);
            project.units.push(Unit {
                folder: moved(&unit.folder),
                source: moved(&unit.source),
                command,
            });
        }
        Ok(project)
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn tree(&self) -> PathBuf {
        self.root().join("tree")
    }

    /// The object and the depfile.
    pub fn outputs(&self, unit: usize) -> (PathBuf, PathBuf) {
        (
            self.root().join(format!("{unit}.o")),
            self.root().join(format!("{unit}.d")),
        )
    }

    /// The project's own headers among those that a unit's depfile lists, relative to the tree.
    pub fn headers_in(&self, unit: usize, depfile: &[u8]) -> Result<Vec<PathBuf>> {
        let (tree, folder) = (self.tree().canonicalize()?, &self.units[unit].folder);
        let rule = String::from_utf8_lossy(depfile)
            .replace("\\\n", " ")
            .replace("\\ ", "\0");
        let paths = rule
            .split_whitespace()
            .filter_map(|word| folder.join(word.replace('\0', " ")).canonicalize().ok());
        let headers = paths.filter(|path| !files::is_source(path));
        Ok(headers
            .filter_map(|path| Some(path.strip_prefix(&tree).ok()?.to_owned()))
            .collect())
    }
}
