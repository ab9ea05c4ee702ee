//! The files that a link has written: checking that they can be reused, and comparing them.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, SeekFrom};
use std::time::SystemTime;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, LinkCall, LinkKind};
use recut_files::join;
use recut_object::differ_only_in_nondeterminism;
use recut_protocol::{Delivery, FileMode, OutputFile, OutputName, Outputs, WrittenFile};
use recut_records::{Cache, Contents};
use recut_store::{codec, whole};
use recut_system::{self as os, FileSystem, Stamp};

/// Parts of the names of LTO's temporary objects, which differ from run to run.
const TEMPORARY_NAMES: [&str; 4] = [".ltrans", ".lto.o", ".debug.temp.o", "lto-llvm-"];

/// An output that is held open until it has been copied.
pub struct OpenOutput {
    file: File,
    stamp: Stamp,
    /// The latest moment at which it can have been changed.
    settled: SystemTime,
    /// Its digest is not known until it has been read, which no build should wait for.
    key: Hash,
    pub described: OutputFile<Contents>,
}

impl OpenOutput {
    pub fn open(call: &LinkCall, written: &WrittenFile) -> Result<Self, Bypass> {
        let is_main = written.name == call.output;
        let open = || {
            let mut file = os::open_without_blocking(os::path(&written.path))?;
            let has_time = is_main && holds_time(&mut file, call.kind)?;
            file.rewind()?;
            io::Result::Ok((file.metadata()?, file, has_time))
        };
        let (metadata, file, has_time) = open().or(Err(Bypass::OutputUnreadable))?;
        if Some(written.version) != metadata.modified().ok().map(|it| (metadata.len(), it)) {
            return Err(Bypass::OutputUnreadable);
        }
        let stamp = Stamp::of(&metadata);
        let random = [(); 2].map(|()| RandomState::new().hash_one(SystemTime::now()));
        let (length, key) = (written.version.0, codec::digest(&(random, &written.path)));
        let described = OutputFile {
            name: match is_main {
                true => OutputName::Main,
                false => OutputName::Path(written.name.clone()),
            },
            mode: match os::has_execute_bit(&metadata) {
                true => FileMode::Executable,
                false => FileMode::Regular,
            },
            contents: Some(Contents::Whole { length, key }),
        };
        let output = Self {
            file,
            stamp,
            settled: stamp.changed_by(FileSystem::at(os::path(&written.path))),
            key,
            described,
        };
        (!has_time).then_some(output).ok_or(Bypass::Unrepeatable)
    }

    pub fn length(&self) -> u64 {
        self.stamp.size
    }

    /// Returns when any further change would show in its stamp, or `false` if that takes too long.
    pub fn settle(&self) -> bool {
        let is_past = self.settled <= SystemTime::now();
        is_past
            .then(|| os::wait_for_later_timestamps(self.settled))
            .is_some()
    }

    /// Fails with the kind `Interrupted` if it has been changed, moved or removed since the link.
    pub fn store(&self, cache: &Cache) -> io::Result<()> {
        let is_unchanged = || (self.file.metadata()).is_ok_and(|it| Stamp::of(&it) == self.stamp);
        cache.put_whole(&self.key, &self.file, is_unchanged)
    }
}

/// Whether it is a Windows program, which holds the time of its link, or an archive with the times,
/// owners or modes of its members. Some distributions' `ar` writes those unless it is given `D`.
fn holds_time(file: &mut File, kind: LinkKind) -> io::Result<bool> {
    let mut magic = Vec::new();
    file.take(8).read_to_end(&mut magic)?;
    if kind == LinkKind::Binary {
        return Ok(magic.starts_with(b"MZ"));
    }
    let mut header = [0; 60];
    while file.read_exact(&mut header).is_ok() {
        let field = |from: usize, to: usize| header[from..to].trim_ascii();
        let is_blank = |field: &[u8]| field.is_empty() || field == b"0";
        if ![field(16, 28), field(28, 34), field(34, 40)]
            .map(is_blank)
            .iter()
            .all(|&it| it)
        {
            return Ok(true);
        }
        let size = field(48, 58)
            .to_str()
            .ok()
            .and_then(|it| it.parse::<i64>().ok());
        let size = size
            .filter(|&size| size >= 0)
            .ok_or(io::ErrorKind::InvalidData)?;
        // A thin archive holds only its index and its table of names.
        if magic != b"!<thin>\n" || [&b"/"[..], b"//", b"/SYM64/"].contains(&field(0, 16)) {
            file.seek(SeekFrom::Current(size + size % 2))?;
        }
    }
    Ok(false)
}

/// Whether the text names a temporary file, such as the driver's `ccXXXXXX`.
fn varies(text: &[u8]) -> bool {
    let is_drivers = |at: usize| {
        let name = text[at + 3..].iter();
        name.take_while(|it| it.is_ascii_alphanumeric()).count() == 6
    };
    TEMPORARY_NAMES.iter().any(|it| text.contains_str(it)) || text.find_iter("/cc").any(is_drivers)
}

/// How a stored result differs from the files that the plain command has just left.
pub fn difference(
    call: &LinkCall,
    cache: &Cache,
    plain: &Outputs<Contents>,
    stored: &Outputs<Contents>,
) -> Option<String> {
    let differs = |plain: &BString, stored: &BString| plain != stored && !varies(plain);
    if differs(&plain.stdout, &stored.stdout) || differs(&plain.stderr, &stored.stderr) {
        return Some("its messages differ".into());
    }
    stored.files.iter().find_map(|output| {
        let name = match &output.name {
            OutputName::Path(name) => name,
            _ => &call.output,
        };
        let path = join(&call.folder, name);
        let mut hasher = blake3::Hasher::new();
        let read =
            File::open(os::path(&path)).and_then(|file| hasher.update_reader(file).map(drop));
        let is_same = read.is_ok() && output.contents.as_ref()?.digest(cache)? == hasher.finalize();
        let may_differ = || {
            let plain = || std::fs::read(os::path(&path)).ok();
            if *name != call.output {
                return Some(varies(&plain()?));
            }
            // Only a relocatable object keeps the random names of LTO's sections.
            call.args().iter().find(|arg| *arg == "-r")?;
            let Delivery::Copied { path, key } = output.contents.as_ref()?.delivery(cache) else {
                return None;
            };
            let mut stored = Vec::new();
            whole::copy(os::path(&path), &key, &mut stored).ok()?;
            Some(differ_only_in_nondeterminism(&plain()?, &stored))
        };
        (!is_same && may_differ() != Some(true)).then(|| format!("{name} has other bytes"))
    })
}
