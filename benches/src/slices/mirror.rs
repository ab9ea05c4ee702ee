//! Copies of all files that a unit reads, so that even system headers can be edited.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::caches::{Cache, Recut};
use crate::mutate::outcome::Outcome;
use crate::mutate::project::Unit as Entry;
use crate::{files, process};

const SEARCH_FLAGS: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
const INCLUDE_FLAGS: [&str; 2] = ["-include", "-imacros"];

pub struct Mirror {
    /// Holds the copies, and the outputs.
    pub scratch: PathBuf,
    pub folder: PathBuf,
    pub source: PathBuf,
    /// Another source with the same headers. It is compiled first after an edit, so that it is
    /// the one which checks the new text, and the source can be a slice hit.
    pub twin: PathBuf,
    pub is_clang: bool,
    /// The compiler, and the flags that apply to preprocessed text too.
    compiler: Vec<String>,
    preprocessor_flags: Vec<String>,
    original_folders: Vec<PathBuf>,
}

impl Mirror {
    /// The inner error has the compiler's messages, if the unit cannot be preprocessed.
    pub fn of(entry: &Entry, scratch: &Path) -> Result<Result<Self, Vec<u8>>> {
        let mut command = Command::new(&entry.command[0]);
        command.args(&entry.command[1..]).args(["-E", "-v", "-w"]);
        let output = process::capture(command.current_dir(&entry.folder).env("LC_ALL", "C"))?;
        if !output.status.success() {
            return Ok(Err(output.stderr));
        }
        let log = String::from_utf8_lossy(&output.stderr);
        let root = scratch.join("root");
        let copy_of = |path: &Path| below(&root, &entry.folder.join(path));

        let pieces = recut_syntax::split(&output.stdout).context("no line markers from -E")?;
        let pieces = pieces.iter().filter(|piece| !piece.is_pseudo_file());
        let paths: BTreeSet<_> = pieces.map(|piece| &piece.path).collect();
        for path in paths {
            let path = entry.folder.join(OsStr::from_bytes(path));
            copy(&path, &copy_of(&path)?)?;
        }
        let source = copy_of(&entry.source)?;
        let name = source.file_name().unwrap_or_default().display();
        let mut mirror = Self {
            scratch: scratch.into(),
            folder: copy_of(&entry.folder)?,
            twin: source.with_file_name(format!("twin_of_{name}")),
            source: source.clone(),
            is_clang: log.contains("clang version"),
            compiler: vec![entry.command[0].clone()],
            preprocessor_flags: vec!["-nostdinc".into()],
            original_folders: Vec::new(),
        };
        fs::create_dir_all(&mirror.folder)?;

        let mut named = Vec::new();
        let mut words = entry.command[1..].iter().cloned();
        while let Some(word) = words.next() {
            if let Some(flag) = SEARCH_FLAGS.into_iter().find(|it| word.starts_with(it)) {
                let joined = Some(word[flag.len()..].to_owned()).filter(|it| !it.is_empty());
                named.push((flag, joined.or_else(|| words.next()).unwrap_or_default()));
            } else if INCLUDE_FLAGS.contains(&word.as_str()) {
                let mut file = words.next().unwrap_or_default();
                if Path::new(&file).is_absolute() {
                    file = copy_of(file.as_ref())?.display().to_string();
                }
                mirror.preprocessor_flags.extend([word, file]);
            } else if word != "-c" && !is_same_file(&entry.folder.join(&word), &entry.source) {
                mirror.compiler.push(word);
            }
        }
        let folders = search_path(&log, &named, &entry.folder);
        for (flag, folder) in &folders {
            let copy = copy_of(folder)?;
            fs::create_dir_all(&copy)?;
            (mirror.preprocessor_flags).extend([(*flag).into(), copy.display().to_string()]);
        }
        mirror.original_folders = folders.into_iter().map(|(_, folder)| folder).collect();
        Ok(Ok(mirror))
    }

    /// For a unit that needs a file which it does not read, as with `#pragma once` in two files
    /// that have the same text.
    pub fn search_originals_last(&mut self) {
        for folder in self.original_folders.drain(..) {
            (self.preprocessor_flags).extend(["-idirafter".into(), folder.display().to_string()]);
        }
    }

    /// The copy that a line marker names. `None` for a file that is not a copy.
    pub fn editable(&self, marker: &[u8]) -> Option<PathBuf> {
        let path = self.folder.join(OsStr::from_bytes(marker));
        let root = self.scratch.canonicalize().ok()?.join("root");
        path.canonicalize().ok().filter(|it| it.starts_with(root))
    }

    pub fn outputs(&self) -> (PathBuf, PathBuf) {
        (self.scratch.join("unit.o"), self.scratch.join("unit.d"))
    }

    pub fn command_line(&self, source: &Path) -> Vec<String> {
        let (object, depfile) = self.outputs();
        let [source, object, depfile] =
            [source, &object, &depfile].map(|it| it.display().to_string());
        let rest = ["-c", &source, "-MD", "-MF", &depfile, "-o", &object].map(String::from);
        [&self.compiler[..], &self.preprocessor_flags, &rest].concat()
    }

    pub fn compile(&self, source: &Path, recut: Option<&Recut>) -> Result<Outcome> {
        let line = self.command_line(source);
        let mut command = recut.map_or_else(|| Command::new(&line[0]), Cache::command);
        command.args(&line[usize::from(recut.is_none())..]);
        Outcome::of_command(command.current_dir(&self.folder), self.outputs())
    }

    pub fn preprocess(&self) -> Result<Vec<u8>> {
        let mut command = self.compiler();
        command.args(&self.preprocessor_flags).args(["-E", "-dD"]);
        let output = process::capture(command.arg(&self.source))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "cannot preprocess:\n{messages}");
        Ok(output.stdout)
    }

    pub fn compiler(&self) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(&self.compiler[1..]).current_dir(&self.folder);
        command
    }
}

/// The folders that `-v` lists, each with the flag that gives it the same standing.
fn search_path(log: &str, named: &[(&str, String)], base: &Path) -> Vec<(&'static str, PathBuf)> {
    let mut folders = Vec::new();
    let mut flag = None;
    for line in log.lines() {
        match (line, flag) {
            ("#include \"...\" search starts here:", _) => flag = Some("-iquote"),
            ("#include <...> search starts here:", _) => flag = Some("-I"),
            ("End of search list.", _) => break,
            (_, Some(current)) => {
                let folder = base.join(line.trim_start());
                let has = |wanted| {
                    let mut named = named.iter().filter(|(flag, _)| *flag == wanted);
                    named.any(|(_, path)| is_same_file(&base.join(path), &folder))
                };
                // All that follow a system folder are system folders.
                let is_system = current == "-I" && (!has("-I") || has("-isystem"));
                let current = if is_system { "-isystem" } else { current };
                flag = Some(current);
                folders.push((current, folder));
            }
            _ => {}
        }
    }
    folders
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

/// The same path with `root` for `/`. A `..` stays, and the folders before it are made later.
fn below(root: &Path, path: &Path) -> Result<PathBuf> {
    let (mut copy, mut depth) = (root.to_owned(), 0);
    for part in path.components() {
        depth += match part {
            Component::Normal(_) => 1,
            Component::ParentDir => -1,
            _ => continue,
        };
        ensure!(depth >= 0, "{} leads above the root", path.display());
        copy.push(part);
    }
    Ok(copy)
}

/// GCC's `#pragma once` looks at the time of a file, so that is copied too.
fn copy(from: &Path, to: &Path) -> Result<()> {
    files::write(to, files::read(from)?)?;
    Ok(File::open(to)?.set_modified(fs::metadata(from)?.modified()?)?)
}
