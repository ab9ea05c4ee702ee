//! Compiling edited copies of one source, in the background or for a launcher that waits.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::time::Duration;
use std::{fs, thread};

use bstr::{BString, ByteSlice};
use md5::{Digest, Md5};
use recut_cmdline::{Call, CopyCommands, Language, Purpose};
use recut_files::{Seen, View, join};
use recut_inputs::Toolchain;
use recut_protocol::TrialPlan;
use recut_splice::{Options, Refusal, Source};
use recut_system as os;

use super::includes::Includes;
use super::refusal::refuse;

/// A launcher holds one of the build's job slots, so it takes only a few processors.
const MOST_AT_ONCE: usize = 4;

/// Starts the compiler: through the launcher if a build waits, or else at idle priority.
pub trait CopyRunner {
    /// Runs them at once. A result is `None`, or missing, if its run did not come to an end.
    fn run(&self, plans: &[TrialPlan]) -> Vec<Option<Ran>>;
}

pub struct Ran {
    pub succeeded: bool,
    pub stderr: BString,
    /// Processor time, where that is known.
    pub cost: Option<Duration>,
}

/// The output file and messages of a successful compile of a copy.
pub struct CopyOutput {
    pub bytes: Vec<u8>,
    /// With the copy's path replaced by the source's.
    pub stderr: BString,
    pub cost: Option<Duration>,
}

/// Compiles edited copies of a source so that the outputs look as if they came from the source.
pub struct CopyCompiler<'a> {
    pub copy_commands: CopyCommands<'a>,
    pub toolchain: &'a Toolchain,
    pub view: &'a View<'a>,
    pub source: &'a Source<'a>,
    folder: BString,
    runner: &'a dyn CopyRunner,
    copies: Cell<usize>,
}

pub fn processors() -> usize {
    thread::available_parallelism()
        .map_or(1, NonZeroUsize::get)
        .min(MOST_AT_ONCE)
}

impl<'a> CopyCompiler<'a> {
    pub fn new(
        call: &'a Call,
        toolchain: &'a Toolchain,
        purpose: Purpose,
        view: &'a View,
        source: &'a Source,
        folder: BString,
        runner: &'a dyn CopyRunner,
    ) -> Result<Self, Refusal> {
        let copy_commands = CopyCommands::new(call, &toolchain.probe, purpose).map_err(Refusal)?;
        if copy_commands.reads_copy() {
            source.check_movable()?;
        }
        Ok(Self {
            copy_commands,
            toolchain,
            view,
            source,
            folder,
            runner,
            copies: Cell::new(0),
        })
    }

    pub fn options(&self) -> Options {
        let (copy_commands, traits) = (&self.copy_commands, &self.copy_commands.probe.slice_traits);
        Options {
            language: match copy_commands.probe.language {
                Language::Cxx => recut_slicer::Language::Cxx,
                _ => recut_slicer::Language::C,
            },
            clang: copy_commands.is_clang(),
            optimises: traits.optimises,
            openmp: traits.openmp,
            debug_info: traits.debug_info,
        }
    }

    pub fn source_name(&self) -> &[u8] {
        &self.copy_commands.call.invocation.source
    }

    /// The path of the header `name` if it is in the source's folder, where a file in another
    /// folder would not find it.
    pub fn beside_source(&self, name: &[u8]) -> Option<Vec<u8>> {
        let path = self.copy_commands.beside_source(name);
        let is_there = || matches!(self.view.look(&path).seen, Seen::File(_));
        (!name.starts_with(b"/") && is_there()).then_some(path)
    }

    /// The path that a copy of the source must use for `#include "name"`, if that has to change.
    pub fn redirect(&self, name: &[u8]) -> Option<Vec<u8>> {
        self.beside_source(name)
            .filter(|_| self.copy_commands.reads_copy())
    }

    /// Writes a file with the source's name, in a folder of its own.
    pub fn copy(&self, text: &[u8]) -> Result<BString, Refusal> {
        let number = self.copies.replace(self.copies.get() + 1);
        let folder = join(&self.folder, format!("{number:04}").as_bytes());
        let name = self
            .source_name()
            .rsplit_str("/")
            .next()
            .unwrap_or_default();
        let path = join(&folder, name);
        // Not `create_dir_all`, which would recreate a deleted runtime folder without making it
        // private.
        let _ = fs::create_dir(os::path(&self.folder));
        fs::create_dir(os::path(&folder))
            .or_else(|error| os::path(&folder).is_dir().then_some(()).ok_or(error))
            .and_then(|()| fs::write(os::path(&path), text))
            .or_else(|error| refuse(format!("a temporary file cannot be written: {error}")))?;
        Ok(path)
    }

    /// Fails unless all succeed.
    pub fn run(&self, plans: &[TrialPlan]) -> Result<Vec<Ran>, Refusal> {
        let mut all = Vec::new();
        for batch in plans.chunks(processors()) {
            let mut results = self.runner.run(batch).into_iter();
            for _ in batch {
                match results.next().flatten() {
                    Some(ran) if ran.succeeded => all.push(ran),
                    // The message may quote a macro from the command line, so it is not passed on.
                    Some(_) => return refuse("the compiler rejects the edited copy"),
                    None => return refuse("the compiler was interrupted"),
                }
            }
        }
        Ok(all)
    }

    /// Runs the compiler on a copy with each text. `args` is given the copy and the output.
    pub fn make(
        &self,
        texts: &[Vec<u8>],
        args: impl Fn(&[u8], &[u8]) -> Vec<BString>,
    ) -> Result<Vec<CopyOutput>, Refusal> {
        let copies: Vec<_> = texts
            .iter()
            .map(|text| self.copy(text))
            .collect::<Result<_, _>>()?;
        let plan = |copy: &BString| {
            let object = BString::from([copy, &b".out"[..]].concat());
            TrialPlan {
                args: args(copy, &object),
                object,
            }
        };
        let plans: Vec<_> = copies.iter().map(plan).collect();
        let collect = |((ran, plan), copy): ((Ran, &TrialPlan), &BString)| {
            let stderr = ran.stderr.replace(copy, self.source_name());
            let added_path_prefix = self.copy_commands.added_path_prefix();
            Ok(CopyOutput {
                bytes: fs::read(os::path(&plan.object)).or_else(refuse)?,
                stderr: added_path_prefix
                    .map(|root| stderr.replace(root, ""))
                    .unwrap_or(stderr)
                    .into(),
                cost: ran.cost,
            })
        };
        self.run(&plans)?
            .into_iter()
            .zip(&plans)
            .zip(&copies)
            .map(collect)
            .collect()
    }

    /// Compiles each text, and fails if an object shows that it came from a copy.
    pub fn compile(
        &self,
        texts: &[Vec<u8>],
        includes: &Includes,
    ) -> Result<Vec<CopyOutput>, Refusal> {
        let args = |copy: &[u8], object: &[u8]| {
            self.copy_commands
                .compile_args(copy, &includes.header, object)
        };
        let mut objects = self.make(texts, args)?;
        includes.check_files()?;
        let own_paths = [&self.folder[..], &includes.header]
            .into_iter()
            .chain(self.copy_commands.added_path_prefix());
        for (object, text) in objects.iter_mut().zip(texts) {
            if own_paths
                .clone()
                .any(|path| object.bytes.contains_str(path))
            {
                return refuse("the path of a temporary file ends up in the object");
            }
            includes.headers.paths.check_object(&object.bytes)?;
            if self.has_checksums() {
                replace_checksum(&mut object.bytes, Md5::digest(text).into(), self.checksum());
            }
        }
        Ok(objects)
    }

    pub fn has_checksums(&self) -> bool {
        self.copy_commands.is_clang() && self.copy_commands.probe.slice_traits.debug_info
    }

    /// The MD5 of the source, as debug info records it.
    pub fn checksum(&self) -> [u8; 16] {
        Md5::digest(self.source.text).into()
    }
}

pub fn replace_checksum(object: &mut [u8], old: [u8; 16], new: [u8; 16]) {
    let places: Vec<_> = memchr::memmem::find_iter(object, &old).collect();
    for at in places {
        object[at..at + new.len()].copy_from_slice(&new);
    }
}
