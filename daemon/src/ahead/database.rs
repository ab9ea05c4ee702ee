//! A `compile_commands.json` that the user has named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, ensure};
use blake3::Hash;
use bstr::{BString, ByteSlice};
use parking_lot::Mutex;
use recut_cmdline::Invocation;
use recut_settings::Mode;
use recut_store::Kind;
use serde::{Deserialize, Serialize};

use super::approval::Approval;
use super::recipe::Recipe;
use super::records::Record;
use super::units::{Known, State, Unit, Units};
use crate::files::{View, Vouch, join};
use crate::os;

pub const FILE_NAME: &str = "compile_commands.json";
const LAUNCHERS: [&str; 3] = ["recut", "ccache", "sccache"];
const NEW_COMPILER: &str = "use a compiler that it did not name when `recut watch` was run";

/// The user's request.
#[derive(Serialize, Deserialize)]
pub struct Named {
    pub path: BString,
    pub variables: Vec<(String, BString)>,
    pub mode: Mode,
    pub prepare: bool,
    /// Those that it named then.
    pub compilers: Vec<Approval>,
}

impl Record for Named {
    const KIND: Kind = Kind {
        name: "databases",
        version: 2,
    };
}

pub struct Database {
    pub named: Named,
    vouch: Option<Vouch>,
    pub units: usize,
    /// What was wrong at the last reading.
    pub remarks: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// The databases of a folder, or else of the folders up to two levels below it.
pub fn find(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let mut level = vec![path.to_owned()];
    for _ in 0..3 {
        let files = level.iter().map(|folder| folder.join(FILE_NAME));
        let found: BTreeSet<_> = files.flat_map(fs::canonicalize).collect();
        if !found.is_empty() {
            return found.into_iter().collect();
        }
        let entries = level.iter().flat_map(fs::read_dir).flatten().flatten();
        let folders = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        level = folders.map(|folder| folder.path()).collect();
    }
    Vec::new()
}

impl Database {
    pub fn new(named: Named) -> Self {
        Self {
            named,
            vouch: None,
            units: 0,
            remarks: Vec::new(),
        }
    }

    /// Accepts the compilers that the file names now.
    pub fn trust(&mut self) -> anyhow::Result<()> {
        for entry in self.entries()? {
            if let Ok((recipe, invocation)) = self.interpret(&entry)
                && self.approval(&recipe, &invocation).is_none()
            {
                let approval = Approval::of(&recipe.program, &invocation);
                self.named.compilers.push(approval);
            }
        }
        Ok(())
    }

    /// Reads the file if it has changed. One that is unreadable leaves the units as they are.
    pub fn follow(&mut self, view: &View, units: &Mutex<Units>) {
        if self.vouch.as_ref().is_some_and(|it| view.still_holds(it)) {
            return;
        }
        self.vouch = Some(view.follow([self.named.path.as_slice()]));
        let entries = match self.entries() {
            Ok(entries) => entries,
            Err(error) => return self.remarks = vec![format!("{error:#}")],
        };
        let (mut named, mut skipped) = (BTreeSet::new(), BTreeMap::<String, usize>::new());
        for entry in &entries {
            match self.adopt(entry, units) {
                Ok(id) => drop(named.insert(*id.as_bytes())),
                Err(why) => *skipped.entry(why).or_default() += 1,
            }
        }
        let path = Some(&self.named.path);
        units.lock().forget_if(|id, known| {
            known.database.as_ref() == path && !named.contains(id.as_bytes())
        });
        self.units = named.len();
        let remark = |(why, count)| {
            format!(
                "{count} of the commands in {} are left out: they {why}",
                self.named.path
            )
        };
        self.remarks = skipped.into_iter().map(remark).collect();
    }

    fn approval(&self, recipe: &Recipe, invocation: &Invocation) -> Option<Approval> {
        let covers = |it: &&Approval| it.covers(&recipe.program, invocation);
        self.named.compilers.iter().find(covers).copied()
    }

    /// A build's own call says more than the file does, and stands for as long as they agree.
    /// Returns the unit's id, or fails as [`Self::interpret`] does.
    fn adopt(&self, entry: &Entry, units: &Mutex<Units>) -> Result<Hash, String> {
        let (mut recipe, invocation) = self.interpret(entry)?;
        let approval = self.approval(&recipe, &invocation).ok_or(NEW_COMPILER)?;
        let (id, database) = (recipe.id(), Some(self.named.path.clone()));
        let copy = |unit: &Unit| (unit.known.clone(), unit.may_be_stored);
        let old = units.lock().all.get(&id).map(copy);
        if let Some((old, may_be_stored)) = old {
            let has_same_flags = parse(&old.recipe).is_ok_and(|it| it.flags == invocation.flags);
            if has_same_flags && old.approval.covers(&recipe.program, &invocation) {
                let known = Known { database, ..old };
                units.lock().put(id, known, may_be_stored);
                return Ok(id);
            }
            recipe = Recipe {
                program: recipe.program,
                program_name: recipe.program_name,
                args: recipe.args,
                ..Recipe::clone(&old.recipe)
            };
        }
        let known = Known {
            recipe: Arc::new(recipe),
            approval,
            keys: None,
            database,
            asked_for: SystemTime::now(),
        };
        let mut units = units.lock();
        units.put(id, known, !invocation.may_hold_secret([]));
        units.set_state(&id, State::Stale);
        Ok(id)
    }

    fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        let path = os::path(&self.named.path);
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

    /// Fails with the end of a sentence about such commands.
    fn interpret(&self, entry: &Entry) -> Result<(Recipe, Invocation), String> {
        let home = os::path(crate::files::parent(&self.named.path));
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
        let mut recipe = Recipe {
            program: program.ok_or("name a compiler that is missing")?,
            program_name: name.into(),
            args: words.map(Into::into).collect(),
            variables: self.named.variables.clone(),
            folder: os::bytes(&folder).into(),
            logical_folder: recut_ninja::normalise(os::bytes(&logical_folder)),
            columns: [None; 2],
            source: BString::default(),
            output: BString::default(),
            mode: self.named.mode,
            prepare: self.named.prepare,
        };
        let invocation = parse(&recipe)?;
        (recipe.source, recipe.output) = (invocation.source.clone(), invocation.output.clone());
        // CMake leaves out of the file the depfile flags with which it runs the compiler.
        if invocation.depfile.is_none() && invocation.output.contains_str("CMakeFiles/") {
            let depfile = [&recipe.output, &b".d"[..]].concat().into();
            let flags = [
                "-MD".into(),
                "-MT".into(),
                recipe.output.clone(),
                "-MF".into(),
                depfile,
            ];
            recipe.args.extend(flags);
        }
        Ok((recipe, invocation))
    }

    fn find_program(&self, name: &str, folder: &Path) -> Option<BString> {
        let search_path = self.named.variables.iter().find(|(name, _)| name == "PATH");
        let folders: Vec<_> = match search_path {
            _ if name.contains('/') => vec![PathBuf::new()],
            Some((_, list)) => env::split_paths(os::path(list)).collect(),
            None => vec!["/bin".into(), "/usr/bin".into()],
        };
        // A link that stands for a compiler would only call the daemon again.
        let is_compiler = |path: &PathBuf| {
            let real = fs::canonicalize(path).unwrap_or_default();
            real.is_file() && !LAUNCHERS.iter().any(|launcher| real.ends_with(launcher))
        };
        let mut candidates = folders.iter().map(|it| folder.join(it).join(name));
        candidates.find(is_compiler).map(|it| os::bytes(&it).into())
    }
}

fn parse(recipe: &Recipe) -> Result<Invocation, String> {
    let read = |name: &[u8]| {
        let path = join(&recipe.folder, name);
        os::path(&path)
            .is_file()
            .then(|| fs::read(os::path(&path)).ok())?
    };
    Invocation::read(&recipe.program, &recipe.args, &read)
        .map_err(|reason| format!("cannot be cached (`{}`)", reason.name()))
}
