//! The files that the next build is expected to write, for links that run ahead of it.
//!
//! Such a link is shown these in place of the old ones in the build folder, and its result lists
//! them as inputs. So a forecast that turns out wrong costs a miss, and nothing else.

use std::path::{Path, PathBuf};
use std::{fs, io};

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, LinkCall};
use recut_files::{Expectation, Input, View, join};
use recut_protocol::{Lookup, OutputName, Overlay};
use recut_records::{Cache, Contents, Records, StoredResult};
use recut_store::codec;
use recut_system as os;
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use crate::conditions::Conditions;
use crate::key::key;

pub struct Forecast {
    /// By real path.
    files: FxHashMap<BString, Expected>,
    folder: TempDir,
}

struct Expected {
    digest: Hash,
    /// Of its file in the folder.
    name: Hash,
    /// The stored result whose main output it is. Thousands of objects would not fit in memory.
    result: Hash,
}

fn real(path: &[u8]) -> Option<BString> {
    os::resolve(os::path(path)).map(|real| os::bytes(&real).into())
}

fn main_output(cache: &Cache, result: &Hash) -> Option<Contents> {
    let (outputs, _) = StoredResult::get(cache, result)?.into_parts();
    outputs
        .files
        .into_iter()
        .find(|it| it.name == OutputName::Main)?
        .contents
}

impl Forecast {
    /// The files are written to a folder in `parent` when a link needs them.
    pub fn new(parent: &Path) -> io::Result<Self> {
        Ok(Self {
            files: FxHashMap::default(),
            folder: TempDir::new_in(parent)?,
        })
    }

    /// Expects the main output of a stored result at the real `path`. Returns its digest.
    pub fn expect(&mut self, cache: &Cache, path: &BString, result: Hash) -> Option<Hash> {
        let digest = main_output(cache, &result)?.digest(cache)?;
        let name = codec::digest(&(path, digest));
        self.files.insert(
            path.clone(),
            Expected {
                digest,
                name,
                result,
            },
        );
        Some(digest)
    }

    pub fn forget(&mut self, path: &BString) {
        self.files.remove(path);
    }

    pub fn digest(&self, path: &BString) -> Option<Hash> {
        self.files.get(path).map(|file| file.digest)
    }

    /// The stored result that will answer the call.
    pub fn result_for(&self, records: &Records, view: &View, call: &LinkCall) -> Option<Hash> {
        let will_hold = |input: &Input| match (
            input.real_path().and_then(|it| self.digest(it)),
            &input.expected,
        ) {
            (Some(expected), Expectation::Contents { digest, .. }) => expected == *digest,
            (Some(_), _) => true,
            (None, _) => view.finds(input),
        };
        let wanted = |entry: &_| Conditions::are_met(entry, &records.cache, view, call);
        records
            .manifests
            .find_expected(&key(call, view).ok()?, wanted, will_hold)
    }

    pub(crate) fn input_for(&self, lookup: &Lookup) -> Option<Result<Input, Bypass>> {
        let real = real(&lookup.path)?;
        let digest = self.digest(&real)?;
        if !lookup.was_found {
            // It was not written, so the link has missed what the build's will find.
            return Some(Err(Bypass::InputChanged));
        }
        let real = (real != lookup.path).then_some(real);
        Some(Ok(Input {
            path: lookup.path.clone(),
            expected: match lookup.uses.is_read {
                true => Expectation::Contents { real, digest },
                false => Expectation::Exists { real },
            },
        }))
    }

    /// What to show a call that read `inputs` last time. Its outputs go to `folder`. A file that
    /// it has not read before cannot be opened, which leaves the link to the build.
    pub fn overlay(
        &self,
        cache: &Cache,
        call: &LinkCall,
        inputs: &[Input],
        folder: &Path,
    ) -> io::Result<Overlay> {
        let text = |path: &Path| BString::from(os::bytes(path));
        let resolve = |name| real(&join(&call.folder, name)).ok_or(io::ErrorKind::NotFound);
        for path in inputs.iter().filter_map(Input::real_path) {
            self.write(cache, path).transpose()?;
        }
        let (output, place) = (resolve(&call.output)?, folder.join("output"));
        if let Some(earlier) = call.earlier {
            let source = self.write(cache, &output).transpose()?;
            fs::copy(source.as_deref().unwrap_or(os::path(&output)), &place)?;
            if blake3::Hasher::new()
                .update_reader(fs::File::open(&place)?)?
                .finalize()
                != earlier
            {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        let others = self.files.iter().filter(|(path, _)| **path != output);
        let mut stand_ins: Vec<_> = others
            .map(|(path, file)| (path.clone(), text(&self.place(file))))
            .collect();
        for (at, (name, contents)) in call.response_files.iter().enumerate() {
            let place = folder.join(format!("arguments-{at}"));
            fs::write(&place, contents)?;
            stand_ins.push((resolve(name)?, text(&place)));
        }
        // A pull may have brought any other program or plugin, and the user has never run it.
        let read = inputs
            .iter()
            .filter(|it| it.is_read())
            .filter_map(Input::real_path);
        let approved = read
            .filter(|it| !self.files.contains_key(*it))
            .cloned()
            .collect();
        Ok(Overlay {
            approved,
            inputs: stand_ins,
            output: (output, text(&place)),
            folder: text(folder),
        })
    }

    /// Each has a file of its own, as linkers tell files apart by their inodes.
    fn place(&self, file: &Expected) -> PathBuf {
        self.folder.path().join(file.name.to_hex().as_str())
    }

    /// `None` if nothing is expected at that path.
    fn write(&self, cache: &Cache, path: &BString) -> Option<io::Result<PathBuf>> {
        let file = self.files.get(path)?;
        let place = self.place(file);
        let write = || {
            let contents = main_output(cache, &file.result).ok_or(io::ErrorKind::NotFound)?;
            contents
                .write_to(cache, &place)
                .inspect_err(|_| drop(fs::remove_file(&place)))
        };
        Some(if place.exists() { Ok(()) } else { write() }.map(|()| place))
    }
}
