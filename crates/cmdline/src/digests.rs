//! What the driver would run, without the names of the source and the outputs.

use blake3::Hash;
use bstr::{BString, ByteSlice};

use crate::flag::classify;
use crate::key_writer::KeyWriter;
use crate::prefix_maps::{Maps, without_folders_in};
use crate::{Call, Family, Flag, Role};

/// One toolchain under one set of flags, for keys that leave out more and more.
#[derive(Clone, Copy, Debug)]
pub struct Digests {
    pub exact: Hash,
    /// Without `SOURCE_DATE_EPOCH`, whose effect shows in preprocessed text.
    pub timeless: Hash,
    /// Without the checkout's folders that are mapped.
    pub portable: Hash,
    /// The same for version 1 of the portable manifests, whose keys hold maps of other folders than
    /// the working one.
    pub old_portable: Hash,
    /// Without the epoch, those folders and the place of the toolchain.
    pub movable: Hash,
}

impl Digests {
    pub(crate) fn of(
        (call, family, root): (&Call, Family, Option<&BString>),
        version_line: &[u8],
        commands: &[Vec<BString>],
        without_names: impl Fn(&BString) -> Vec<u8>,
    ) -> Self {
        let (mut outputs, mut general) = (Vec::new(), Vec::new());
        for command in commands {
            let flags = classify(&command[1..], family.backend_tables());
            let named = flags.iter().filter(|flag| flag.name() == b"-o");
            outputs.extend(named.map(|flag| flag.value().to_vec()));
            let kept = flags
                .iter()
                .filter(|flag| !is_specific_to_call(flag, call, &outputs));
            let words: Vec<_> = kept.flat_map(Flag::words).map(&without_names).collect();
            general.push((&command[0], words));
        }
        type Words = Vec<Vec<u8>>;
        let digest = |root: Option<&BString>, change: &dyn Fn(&Words) -> Words| {
            let mut digest = KeyWriter::new("probe output");
            digest.list([version_line]);
            for (program, words) in &general {
                let words = change(words);
                digest.list([without_root(program, root)]);
                digest.list(words.iter().map(|it| without_root(it, root)));
            }
            digest.finish()
        };
        let unmapped = |words: &Words, maps| without_folders_in(words, call, maps);
        Self {
            exact: digest(None, &Words::clone),
            timeless: digest(None, &|it| without_epoch(it)),
            portable: digest(None, &|it| unmapped(it, Maps::UnderBase)),
            old_portable: digest(None, &|it| unmapped(it, Maps::OfFolder)),
            movable: digest(root, &|it| unmapped(&without_epoch(it), Maps::UnderBase)),
        }
    }

    pub fn map(self, change: impl Fn(Hash) -> Hash) -> Self {
        Self {
            exact: change(self.exact),
            timeless: change(self.timeless),
            portable: change(self.portable),
            old_portable: change(self.old_portable),
            movable: change(self.movable),
        }
    }
}

/// The folder that holds `bin/PROGRAM`, as the driver spells it before the compiler proper.
pub(crate) fn installation_root(compiler_proper: &[u8]) -> Option<BString> {
    let (root, _) = compiler_proper.rsplit_once_str("/bin/")?;
    (root.starts_with(b"/") && root != b"/usr" && !root.starts_with(b"/usr/lib/"))
        .then(|| root.into())
}

pub fn without_root(word: &[u8], root: Option<&BString>) -> Vec<u8> {
    root.map_or(word.to_vec(), |root| word.replace(root, "\0"))
}

fn without_epoch(words: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let mut words = words.to_vec();
    let mut pairs = words.windows(2);
    let epoch = pairs.position(|it| it[0] == b"-source-date-epoch");
    epoch.inspect(|&at| drop(words.drain(at..at + 2)));
    words
}

/// Whether a flag belongs to this one call rather than to the toolchain and its flags.
fn is_specific_to_call(flag: &Flag, call: &Call, outputs: &[Vec<u8>]) -> bool {
    match flag.role {
        Role::Output | Role::Colour => true,
        Role::RecordsCommand => flag.next_word.is_some(),
        Role::Operand => flag.word == call.invocation.source || outputs.contains(&flag.word),
        _ => flag.name().ends_with(b"-compilation-dir=") && flag.value() == call.logical_folder,
    }
}
