//! One executable with the shared libraries that it loads.

use std::process::{Command, Stdio};
use std::sync::Arc;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, ReadRef};
use parking_lot::Mutex;
use recut_cmdline::Call;
use recut_files::{File, Input, Seen, Snapshot, View, join};
use recut_store::codec;
use recut_system as os;
use rustc_hash::FxHashMap;

use super::forwarder;

const LOADER_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];
/// Only smaller programs are searched for the mark of GCC's driver, which saves reading `cc1plus`.
const LARGEST_GCC_DRIVER: u64 = 16 << 20;
const MOST_PROGRAMS: usize = 1024;

pub struct Program {
    pub file: Arc<File>,
    pub inputs: Vec<Input>,
    /// The digests of the executable and its libraries.
    pub contents: Vec<Hash>,
    pub is_elf: bool,
    pub is_script: bool,
    pub is_gcc_driver: bool,
    /// The program that a script hands its arguments to, if it does nothing else.
    pub forwards_to: Option<BString>,
}

struct CachedProgram {
    program: Arc<Program>,
    snapshot: Snapshot,
}

#[derive(Default)]
pub struct Programs(Mutex<FxHashMap<Hash, Arc<CachedProgram>>>);

impl Programs {
    /// `None` if there is no readable file at the absolute `path`.
    pub fn at(&self, view: &View, call: &Call, path: &[u8]) -> Option<Arc<Program>> {
        let variables = LOADER_VARIABLES.map(|name| call.environment.get(name));
        let folder = variables
            .iter()
            .any(Option::is_some)
            .then_some(&call.folder);
        let key = codec::digest(&(path, variables, folder));
        let cached = self.0.lock().get(&key).cloned();
        if let Some(cached) = cached.filter(|cached| view.still_holds(&cached.snapshot)) {
            return Some(Arc::clone(&cached.program));
        }
        let program = Arc::new(Program::examine(view, call, path)?);
        let snapshot = view.snapshot(&program.inputs).ok()?;
        let mut all = self.0.lock();
        if all.len() >= MOST_PROGRAMS {
            all.clear();
        }
        all.insert(
            key,
            Arc::new(CachedProgram {
                program: Arc::clone(&program),
                snapshot,
            }),
        );
        Some(program)
    }
}

impl Program {
    fn examine(view: &View, call: &Call, path: &[u8]) -> Option<Self> {
        let Seen::File(file) = view.look(path).seen else {
            return None;
        };
        let data = ReadCache::new(os::open_without_blocking(os::path(&file.real)).ok()?);
        let loader = loader::<FileHeader64<Endianness>>(&data)
            .or_else(|| loader::<FileHeader32<Endianness>>(&data));
        let contents = match file.stamp.size < LARGEST_GCC_DRIVER {
            true => view.read(&file)?,
            false => Vec::new(),
        };
        let is_elf = data.read_bytes_at(0, 4) == Ok(b"\x7fELF");
        let mut program = Self {
            file,
            inputs: Vec::new(),
            contents: Vec::new(),
            is_elf,
            is_script: data.read_bytes_at(0, 2) == Ok(b"#!"),
            is_gcc_driver: is_elf && contents.contains_str("COLLECT_GCC_OPTIONS"),
            forwards_to: forwarder::target(&contents),
        };
        let digest = program.depend_on(view, path)?;
        program.contents.push(digest);
        let Some(loader) = loader else {
            return Some(program);
        };

        // These decide which libraries are loaded, but their own contents are no part of the tool.
        program.depend_on(view, b"/etc/ld.so.cache");
        program.depend_on(view, b"/etc/ld.so.preload");
        for library in libraries(&loader, &program.file.real, call)? {
            let name = library.rsplit_str("/").next()?;
            for folder in call.environment.folders("LD_LIBRARY_PATH") {
                program.depend_on(view, &join(&join(&call.folder, folder), name));
            }
            let digest = program.depend_on(view, &join(&call.folder, &library))?;
            program.contents.push(digest);
        }
        Some(program)
    }

    /// Makes whatever is at `path` an input. Returns its digest if it is a readable file.
    fn depend_on(&mut self, view: &View, path: &[u8]) -> Option<Hash> {
        let seen = view.look(path).seen;
        if let Seen::File(file) = &seen
            && let Some(digest) = view.digest(file)
        {
            self.inputs.push(Input::contents(path, file, digest));
            return Some(digest);
        }
        self.inputs.extend(Input::presence(path, &seen));
        None
    }
}

fn loader<'a, Header: FileHeader>(data: impl ReadRef<'a>) -> Option<BString> {
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    segments
        .iter()
        .find_map(|segment| segment.interpreter(endian, data).ok()?)
        .map(Into::into)
}

/// Asks the program's own loader, which lists the libraries without running the program.
fn libraries(loader: &[u8], program: &[u8], call: &Call) -> Option<Vec<BString>> {
    let mut command = Command::new(os::path(loader));
    command
        .arg("--list")
        .arg(os::path(program))
        .env_clear()
        .current_dir(os::path(&call.folder));
    for name in LOADER_VARIABLES {
        command.envs(
            call.environment
                .get(name)
                .map(|value| (name, os::path(value))),
        );
    }
    let output = command.stdin(Stdio::null()).output().ok()?;
    // One that was killed has not listed them all.
    let listing = output.status.code().and(Some(output.stdout))?;
    let paths = listing.lines().filter_map(|line| {
        let (names, _) = line.trim_ascii().rsplit_once_str(" (0x")?;
        let path = names.split_once_str(" => ").map_or(names, |(_, path)| path);
        path.contains(&b'/').then(|| path.into())
    });
    Some(paths.collect())
}
