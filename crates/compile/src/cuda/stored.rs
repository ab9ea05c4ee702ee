//! The stored results of nvcc's steps.

use std::cell::RefCell;
use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::Call;
use recut_cuda::{
    Step, Tool, device_lines, device_slice, is_independent_of_lines, keeps_device_lines,
};
use recut_files::join;
use recut_protocol::{Options, ScriptResult};
use recut_records::remote::{Chain, Upload};
use recut_records::{Cache, SharedKind, rules};
use recut_settings::Mode;
use recut_store::{Kind, codec};
use recut_system as os;
use serde::{Deserialize, Serialize};

/// By the digest of the tools, the command and the contents of its inputs, and also of the version
/// of the rules if it was completed from a device slice.
pub const STEPS: Kind = Kind {
    name: "cuda-steps",
    version: 1,
};
/// PTX, by the digest of the tools, the command and the device slice. An empty entry under the
/// digest of only the tools and the command says that some PTX exists, so a lookup is worthwhile.
pub const DEVICE_CODE: Kind = Kind {
    name: "device-code",
    version: 1,
};
/// The lines that a command's latest device slices came from, by the digest of the tools and the
/// command.
pub const DEVICE_LINES: Kind = Kind {
    name: "device-lines",
    version: 1,
};
const MOST_DEVICE_TEXTS: usize = 4;
static SHARED_STEPS: SharedKind = shared(&[STEPS]);
static SHARED_DEVICE_CODE: SharedKind = shared(&[DEVICE_CODE]);
const LOWERED_TEXT: &str = "--gen_device_file_name";

/// These files are keyed by their inputs, so a download cannot be checked against its key.
const fn shared(layouts: &'static [Kind]) -> SharedKind {
    SharedKind {
        layouts,
        limit: 256 << 20,
        matches_key: |_, _| true,
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredStep {
    /// One for each output. `None` for those that nothing reads.
    files: Vec<Option<BString>>,
    stdout: BString,
    stderr: BString,
    /// Only set if it printed something.
    presentation: Option<Hash>,
    mode: Mode,
}

pub struct StoredSteps<'a> {
    pub cache: &'a Cache,
    pub call: &'a Call,
    pub remotes: Chain,
    pub trusts_remotes: bool,
    pub options: Options,
    pub tools: Hash,
    pub presentation: Hash,
    /// The entries that this request read or wrote, to remove if its result proves wrong.
    pub used: RefCell<Vec<(Kind, Hash)>>,
}

fn read(path: &BString) -> Option<Vec<u8>> {
    fs::read(os::path(path)).ok()
}

/// Whether temporary names in the outputs can be replaced. The assembler's output is binary, and a
/// name of another length would break it.
fn is_text(step: &Step) -> bool {
    step.tool != Tool::Assembler
}

fn preprocessed(step: &Step) -> Option<&BString> {
    step.inputs.iter().find(|path| path.ends_with(b".ii"))
}

impl StoredSteps<'_> {
    fn command_key(&self, step: &Step) -> Hash {
        let words: Vec<_> = step.words[1..]
            .iter()
            .map(|word| step.generalise(word))
            .collect();
        let folders =
            (step.records_folder()).then_some([&self.call.folder, &self.call.logical_folder]);
        codec::digest(&(self.tools, step.tool as u8, words, folders))
    }

    /// The key from which those of a command's device slices are derived.
    fn device_key(&self, step: &Step) -> Hash {
        rules::key(&self.command_key(step))
    }

    /// `ptxas` puts the size and mtime of each file that its input names into the line table.
    fn stamps_of_sources(&self, ptx: &[u8]) -> Option<Vec<Option<(u64, Duration)>>> {
        let stamp = |line: &[u8]| {
            let name = line.split_once_str("\"")?.1.rsplit_once_str("\"")?.0;
            (!name.contains(&b'\\')).then_some(())?;
            let Ok(found) = fs::metadata(os::path(&join(&self.call.folder, name))) else {
                return Some(None);
            };
            let mtime = found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some(Some((found.len(), mtime)))
        };
        let names_file = |line: &&[u8]| line.trim_ascii_start().starts_with(b".file");
        ptx.lines().filter(names_file).map(stamp).collect()
    }

    /// `None` for a step that is always run.
    pub fn key(&self, step: &Step) -> Option<Hash> {
        step.tool.is_cached().then_some(())?;
        let digests = step.inputs.iter().map(|path| {
            let text = read(path)?;
            let stamps = match step.tool {
                Tool::Assembler => self.stamps_of_sources(&text)?,
                _ => Vec::new(),
            };
            Some((blake3::hash(&text), stamps))
        });
        Some(codec::digest(&(
            self.command_key(step),
            digests.collect::<Option<Vec<_>>>()?,
        )))
    }

    /// Writes the step's outputs. Also returns the mode that they satisfy.
    pub fn restore(&self, step: &Step, key: &Hash) -> Option<(ScriptResult, Mode)> {
        // Older versions stored derived steps under the plain key. Those are ignored.
        let plain = self.get(&SHARED_STEPS, key);
        let plain = plain.filter(|it: &StoredStep| it.mode == Mode::Exact);
        let stored = plain.or_else(|| {
            let key = rules::key(key);
            // Derived steps are never uploaded, so no remote is asked.
            let is_here = self.cache.touch(STEPS, &key);
            is_here.then(|| self.get(&SHARED_STEPS, &key))?
        })?;
        let is_fitting = stored.mode.satisfies(self.options.mode)
            && stored
                .presentation
                .is_none_or(|own| own == self.presentation)
            && stored.files.len() == step.outputs.len();
        for (path, contents) in step.outputs.iter().zip(is_fitting.then_some(stored.files)?) {
            match contents {
                Some(text) if is_text(step) => {
                    fs::write(os::path(path), step.particularise(&text)).ok()?
                }
                Some(bytes) => fs::write(os::path(path), bytes).ok()?,
                None => {}
            }
        }
        let result = ScriptResult {
            succeeded: true,
            stdout: step.particularise(&stored.stdout),
            stderr: step.particularise(&stored.stderr),
        };
        Some((result, stored.mode))
    }

    pub fn store(&self, step: &Step, key: &Hash, result: &ScriptResult, mode: Mode) {
        let file = |path| match read(path) {
            _ if Some(path) == step.value(LOWERED_TEXT) => Some(None),
            Some(text) if is_text(step) => Some(Some(step.generalise(&text))),
            bytes => Some(Some(bytes?.into())),
        };
        if let Some(files) = step.outputs.iter().map(file).collect() {
            let stored = StoredStep {
                files,
                stdout: step.generalise(&result.stdout),
                stderr: step.generalise(&result.stderr),
                presentation: (!result.is_silent()).then_some(self.presentation),
                mode,
            };
            let key = match mode {
                Mode::Exact => *key,
                _ => rules::key(key),
            };
            self.put(&SHARED_STEPS, &key, &stored, mode);
        }
    }

    /// Whether this command has run before, on a text that may have had the same device slice.
    pub fn has_device_code(&self, step: &Step) -> bool {
        let key = self.device_key(step);
        let is_kept = |earlier: Vec<_>| {
            let text = preprocessed(step).and_then(read);
            text.is_some_and(|text| keeps_device_lines(&text, &earlier))
        };
        self.has(&SHARED_DEVICE_CODE, &key)
            && self.cache.get(DEVICE_LINES, &key).is_none_or(is_kept)
    }

    fn note_device_lines(&self, step: &Step, lines: Vec<u64>) {
        let key = self.device_key(step);
        let mut latest: Vec<Vec<u64>> = self.cache.get(DEVICE_LINES, &key).unwrap_or_default();
        latest.truncate(MOST_DEVICE_TEXTS - 1);
        latest.insert(0, lines);
        if !self.options.read_only {
            let _ = self.cache.put(DEVICE_LINES, &key, &latest);
        }
    }

    /// The key of the step's device slice, with the preprocessed text. The front end must have run.
    fn slice_key(&self, step: &Step) -> Option<(Hash, Vec<u8>)> {
        let text = read(preprocessed(step)?)?;
        let slice = device_slice(&text, &read(step.value(LOWERED_TEXT)?)?)?;
        let module = read(step.value("--module_id_file_name")?)?;
        Some((codec::digest(&(self.device_key(step), slice, module)), text))
    }

    /// Completes a run of the front end with stored PTX.
    pub fn restore_device_code(&self, step: &Step) -> Option<()> {
        let (key, text) = self.slice_key(step)?;
        let ptx: BString = self.get(&SHARED_DEVICE_CODE, &key)?;
        is_independent_of_lines(&text, &ptx).then_some(())?;
        fs::write(os::path(step.value("-o")?), ptx).ok()
    }

    /// Stores the PTX under its device slice. Unless the run `is_replaceable`, this only makes the
    /// next compile try the front end.
    pub fn store_device_code(&self, step: &Step, is_replaceable: bool) -> Option<()> {
        let ptx = BString::from(read(step.value("-o")?)?);
        let (key, text) = self.slice_key(step)?;
        is_independent_of_lines(&text, &ptx).then_some(())?;
        self.put(
            &SHARED_DEVICE_CODE,
            &self.device_key(step),
            &(),
            Mode::Exact,
        );
        let lines = match is_replaceable {
            true => device_lines(&text, &read(step.value(LOWERED_TEXT)?)?),
            false => Vec::new(),
        };
        self.note_device_lines(step, lines);
        is_replaceable.then(|| self.put(&SHARED_DEVICE_CODE, &key, &ptx, Mode::Exact))
    }

    /// Removes every entry that went into a result that proved wrong.
    pub fn withdraw(&self) {
        for (kind, key) in self.used.take() {
            self.cache.remove(kind, &key);
        }
    }

    /// Whether it is in the local cache, if need be by fetching it.
    fn has(&self, shared: &SharedKind, key: &Hash) -> bool {
        !self.options.recache
            && (self.cache.touch(shared.kind(), key)
                || self.trusts_remotes && self.remotes.fetch(shared, key))
    }

    fn get<T: serde::de::DeserializeOwned>(&self, shared: &SharedKind, key: &Hash) -> Option<T> {
        let kind = shared.kind();
        let value = self.has(shared, key).then(|| self.cache.get(kind, key))??;
        self.used.borrow_mut().push((kind, *key));
        Some(value)
    }

    fn put(&self, shared: &'static SharedKind, key: &Hash, value: &impl Serialize, mode: Mode) {
        let kind = shared.kind();
        if !self.options.read_only && self.cache.put(kind, key, value).is_ok() {
            self.used.borrow_mut().push((kind, *key));
            if mode == Mode::Exact {
                self.remotes.upload(|| Upload::File(shared, *key));
            }
        }
    }
}
