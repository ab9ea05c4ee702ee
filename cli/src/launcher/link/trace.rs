//! Sorting the calls of a link into what it looked up, what it wrote, and its temporary files.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, LinkCall, LinkKind, LinkProgram, check_linker_options};
use recut_protocol::{Accesses, Lookup, Uses, WrittenFile};

use super::overlay::Redirections;
use super::special::is_harmless_special;
use crate::launcher::response_file;
use crate::os::{self, FileCall, Operation, Ruling};

/// Paths are absolute. As keys of type `PathBuf` they compare without `.` and doubled slashes.
pub struct Trace<'a> {
    call: &'a LinkCall,
    main: PathBuf,
    redirections: Option<Redirections>,
    looked_up: BTreeMap<BString, (bool, Uses)>,
    read: HashSet<PathBuf>,
    changed: BTreeMap<PathBuf, Change>,
    /// lld and mold open the old output just before they replace it, so that its blocks are freed
    /// only when they exit.
    is_removing_main: bool,
    /// Threads whose last call was to start a program.
    starting: HashSet<u32>,
    refusal: Option<Bypass>,
    /// Such a program may leave a server running.
    pub has_unknown_program: bool,
}

struct Change {
    name: BString,
    existed: bool,
    /// Written in place, it would keep that mode whatever the link wants.
    was_executable: bool,
    /// Nothing is left of what it held before the link.
    is_replaced: bool,
}

impl<'a> Trace<'a> {
    pub fn new(call: &'a LinkCall, redirections: Option<Redirections>) -> Self {
        Self {
            call,
            main: os::path(&call.folder).join(os::path(&call.output)),
            redirections,
            looked_up: BTreeMap::new(),
            read: HashSet::new(),
            changed: BTreeMap::new(),
            is_removing_main: false,
            starting: HashSet::new(),
            refusal: None,
            has_unknown_program: false,
        }
    }

    fn refuse(&mut self, reason: Bypass) {
        self.refusal.get_or_insert(reason);
    }

    fn locate(&self, path: &Path) -> PathBuf {
        self.redirections
            .as_ref()
            .map_or(path.into(), |it| it.locate(path))
    }

    pub fn see(&mut self, call: &FileCall) -> Ruling {
        if call.operation == Operation::Run {
            self.starting.insert(call.thread);
        } else if self.starting.remove(&call.thread) && self.call.kind == LinkKind::Binary {
            self.refusal = self.refusal.or(self.check_arguments(call.thread).err());
        }
        let folder = os::path(&self.call.folder);
        let paths: Vec<_> = call.paths.iter().map(|path| folder.join(path)).collect();
        match paths
            .first()
            .and_then(|path| is_harmless_special(path, call.operation))
        {
            Some(true) => return Ruling::Allow,
            Some(false) => self.refuse(Bypass::SpecialInput),
            None => self.note(call, &paths),
        }
        let ruling = self
            .redirections
            .as_mut()
            .map_or(Ruling::Allow, |it| it.rule(call, &paths));
        if matches!(ruling, Ruling::Deny) {
            self.refuse(Bypass::SideOutput);
        }
        ruling
    }

    /// A driver adds options from its specs, configuration files and variables.
    fn check_arguments(&self, thread: u32) -> Result<(), Bypass> {
        let args = os::program_arguments(thread).ok_or(Bypass::Untraceable)?;
        let folder = os::path(&self.call.folder);
        let read = |name: &[u8]| {
            response_file::read(os::bytes(&self.locate(&folder.join(os::path(name)))))
        };
        let args: Vec<_> = args.split_str("\0").map(BString::from).collect();
        check_linker_options(&args, &read)
    }

    fn note(&mut self, call: &FileCall, paths: &[PathBuf]) {
        use Operation::*;
        let is_look = matches!(call.operation, Look | LookForProgram);
        if !is_look
            && std::mem::take(&mut self.is_removing_main)
            && !(matches!(call.operation, Remove | Rename) && paths.last() == Some(&self.main))
        {
            self.read.insert(self.main.clone());
        }
        let program = || os::program_name(call.thread).unwrap_or_default();
        match call.operation {
            // make enters the folder that it is in.
            Enter if paths[0] == os::path(&self.call.folder) => {}
            Enter | Other => self.refuse(Bypass::SideOutput),
            Load => {}
            // It searches the working folder for makefiles and for ways to remake them.
            List if LinkProgram::named(program().as_bytes()) == Some(LinkProgram::Make) => {}
            Read if paths[0] == self.main
                && ["lld", "mold"].iter().any(|it| program().contains(it)) =>
            {
                self.is_removing_main = true
            }
            Look | LookForProgram | Read | List | Run => {
                self.note_lookup(&paths[0], call.operation)
            }
            Create | Modify | Append | Remove | Rename => {
                for (at, (path, name)) in paths.iter().zip(&call.paths).enumerate() {
                    // The old output may be moved aside, but any other file lives on.
                    let is_kept = matches!(call.operation, Modify | Append)
                        || call.operation == Rename && at == 0 && *path != self.main;
                    self.note_change(path, name, is_kept, call.operation);
                }
            }
        }
    }

    fn note_lookup(&mut self, path: &Path, operation: Operation) {
        let spelled = os::bytes(path).as_bstr();
        if !self.looked_up.contains_key(spelled) {
            let was_found = self.locate(path).exists();
            self.looked_up
                .insert(spelled.into(), (was_found, Uses::default()));
        }
        let Some((was_found, uses)) = self.looked_up.get_mut(spelled) else {
            return;
        };
        uses.is_read |= operation == Operation::Read;
        uses.is_listed |= operation == Operation::List;
        uses.is_run |= operation == Operation::Run;
        uses.is_tried_as_program |= matches!(operation, Operation::Run | Operation::LookForProgram);
        match operation {
            Operation::Read => drop(self.read.insert(path.into())),
            Operation::Run if *was_found => {
                let mut start = [0; 2];
                let _ = fs::File::open(path)
                    .and_then(|mut it| std::io::Read::read_exact(&mut it, &mut start));
                self.has_unknown_program |=
                    start == *b"#!" || LinkProgram::named(spelled).is_none();
            }
            _ => {}
        }
    }

    /// `is_kept` says that the call builds on what the file holds.
    fn note_change(&mut self, path: &Path, name: &Path, is_kept: bool, operation: Operation) {
        // What an archive held before is part of the key.
        let is_archive = self.call.kind != LinkKind::Binary && path == self.main;
        if !self.changed.contains_key(path) {
            if self.read.contains(path) && !is_archive {
                self.refuse(Bypass::SpecialOutput);
            }
            let old = self.locate(path).symlink_metadata().ok();
            let existed = old.is_some();
            let change = Change {
                name: os::bytes(name).into(),
                existed,
                was_executable: old.is_some_and(|it| os::has_execute_bit(&it)),
                // A log would be there at the next link.
                is_replaced: is_archive || !existed && operation != Operation::Append,
            };
            self.changed.insert(path.into(), change);
        }
        if let Some(change) = self.changed.get_mut(path) {
            change.is_replaced |= !is_kept;
            change.was_executable &= !matches!(operation, Operation::Remove | Operation::Rename);
            if !change.is_replaced {
                self.refuse(Bypass::SideOutput);
            } else if change.was_executable {
                self.refuse(Bypass::SpecialOutput);
            }
        }
    }

    pub fn finish(mut self) -> Accesses {
        let written = self.written().unwrap_or_else(|reason| {
            self.refuse(reason);
            Vec::new()
        });
        let (folder, temporary_folder) = (os::path(&self.call.folder), env::temp_dir());
        let names = self
            .call
            .response_files
            .iter()
            .map(|(name, _)| folder.join(os::path(name)));
        let in_key: HashSet<_> = names.chain([self.main.clone()]).collect();
        let gone = self.changed.keys().filter(|it| !self.locate(it).exists());
        let gone: Vec<_> = gone.filter(|it| **it != self.main).collect();
        let is_temporary = |path: &Path, lookup: &Lookup| match lookup.was_found {
            true if temporary_folder.starts_with(path) => !lookup.uses.is_listed,
            // `ar` also names its temporary file by the real path.
            true => gone.iter().any(|it| {
                it.file_name() == path.file_name() && os::resolve(it) == os::resolve(path)
            }),
            // GCC looks for `ccXYZ.dwo` beside its `ccXYZ.o`.
            false => {
                let is_beside = |it: &&PathBuf| {
                    it.parent() == path.parent() && it.file_prefix() == path.file_prefix()
                };
                lookup.path.ends_with(b".dwo") && gone.iter().any(is_beside)
            }
        };
        let is_input = |lookup: &Lookup| {
            let path = os::path(&lookup.path);
            !is_temporary(path, lookup)
                && !in_key.contains(path)
                && !self.changed.contains_key(path)
        };
        let lookup = |(path, &(was_found, uses)): (&BString, _)| Lookup {
            path: path.clone(),
            was_found,
            uses,
        };
        let looked_up: Vec<_> = self.looked_up.iter().map(lookup).filter(is_input).collect();
        if self.has_searched_for_output(&looked_up) {
            self.refuse(Bypass::SpecialOutput);
        }
        Accesses {
            looked_up,
            written,
            refusal: self.refusal,
        }
    }

    /// A look at the output is not an input, so the link must not have searched for a library of
    /// that name. It has if it went on to another folder or extension, unasked by any argument.
    fn has_searched_for_output(&self, lookups: &[Lookup]) -> bool {
        let is_library = |path: &Path| path.extension().is_some_and(|it| it == "so" || it == "a");
        let is_alike = |path: &&Path| match is_library(&self.main) {
            true => is_library(path) && path.file_stem() == self.main.file_stem(),
            false => path.file_name() == self.main.file_name() && !path.is_dir(),
        };
        let real = |name: &[u8]| os::resolve(&os::path(&self.call.folder).join(os::path(name)));
        let is_named = |path: &Path| {
            let name = os::bytes(path.file_name().unwrap_or_default());
            let is_it = |arg: &BString| arg.ends_with(name) && real(arg) == os::resolve(path);
            self.call.args().iter().any(is_it)
        };
        let files = lookups.iter().filter(|it| !it.uses.is_tried_as_program);
        let mut alike = files.map(|it| os::path(&it.path)).filter(is_alike);
        self.call.kind == LinkKind::Binary && alike.any(|path| !is_named(path))
    }

    /// The main output comes last.
    fn written(&self) -> Result<Vec<WrittenFile>, Bypass> {
        let describe = |name: &BString, path: &Path| {
            let path = self.locate(path);
            let found = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
            Some(WrittenFile {
                name: name.clone(),
                path: os::bytes(&path).into(),
                version: (found.len(), found.modified().ok()?),
            })
        };
        let (args, mut written) = (self.call.args(), Vec::new());
        for (path, change) in self.changed.iter().filter(|(path, _)| **path != self.main) {
            if change.existed || self.locate(path).symlink_metadata().is_ok() {
                // Any other file may be a linker's own state, or have a random name.
                let is_asked_for = args.iter().any(|arg| arg.contains_str(&change.name));
                let file = describe(&change.name, path).filter(|_| is_asked_for);
                written.push(file.ok_or(Bypass::SideOutput)?);
            }
        }
        match self.changed.contains_key(&self.main) {
            true => written
                .push(describe(&self.call.output, &self.main).ok_or(Bypass::OutputUnreadable)?),
            // `llvm-ranlib` leaves an archive alone if it has an index.
            false if self.call.kind == LinkKind::Index => {}
            false => return Err(Bypass::OutputUnreadable),
        }
        Ok(written)
    }
}
