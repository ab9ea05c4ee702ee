//! When a call means the same in another working folder, and its keys without that folder.

use blake3::Hash;
use bstr::{BString, ByteSlice};

use crate::environment::HASH_DIR_OFF;
use crate::tables::listed;
use crate::{Call, Family, Flag, Language, Probe, Role};

/// With these, the folder may reach an output in a form that no search of its bytes would find.
#[rustfmt::skip]
const TIED_TO_FOLDER: &[&str] = &[
    "-flto*", "-fembed-bitcode*", "--coverage", "-coverage*", "-ftest-coverage", "-fcoverage-mapping",
    "-fprofile-a*", "-fprofile-g*", "-fprofile-i*", "-fprofile-s*", "-fprofile-u*", "-fcs-profile*",
    "-fauto-profile*", "-fbranch-probabilities", "-fmemory-profile*", "-gsplit-dwarf*",
    "-split-dwarf*", "-fmodule*", "-include-pch", "-emit-pch", "-fcanon-prefix-map",
    "-fdiagnostics-absolute-paths", "-fdiagnostics-format=*",
];

/// A call whose result may serve other checkouts, and be served by them.
pub struct Portable {
    pub unit_key: Hash,
    pub slice_key: Hash,
    /// Prefixes of the working folder that the call's maps replace. The keys leave them out, so
    /// no file may be read under one by its absolute path.
    pub mapped: Vec<BString>,
    /// The user accepts another checkout's folder in debug info.
    pub tolerates_folder: bool,
    /// It spells a system header by its real path if that is shorter, as GCC does.
    pub respells_system_headers: bool,
    /// Flags or variables name a system folder by a relative path.
    pub has_relative_system_folder: bool,
}

/// The `OLD=NEW` of a prefix map, which the assembler takes in a word of its own.
fn prefix_map<'a>(word: &'a [u8], previous: &[u8]) -> Option<&'a [u8]> {
    let joined = || {
        word.starts_with(b"-f")
            .then(|| word.split_once_str("-prefix-map="))?
    };
    match previous {
        b"--debug-prefix-map" => Some(word),
        _ => joined().map(|(_, map)| map),
    }
}

/// A word that maps a prefix of `folder`, with what remains of the folder in place of that prefix.
fn without_folder(word: &[u8], previous: &[u8], folder: &[u8]) -> BString {
    let generalised = prefix_map(word, previous).and_then(|map| {
        let (old, new) = map.split_once_str("=")?;
        let (flag, rest) = (word.strip_suffix(map)?, folder.strip_prefix(old)?);
        Some([flag, b"\0", rest, b"\0", new].concat())
    });
    generalised.unwrap_or_else(|| word.to_vec()).into()
}

pub(crate) fn without_folder_in(command: &[Vec<u8>], folder: &[u8]) -> Vec<BString> {
    let previous = std::iter::once(&b""[..]).chain(command.iter().map(Vec::as_slice));
    let pairs = command.iter().zip(previous);
    pairs
        .map(|(word, previous)| without_folder(word, previous, folder))
        .collect()
}

impl Call {
    /// `toolchain` is the digest that [`Probe::portable_digest`] went into.
    pub fn portable(&self, toolchain: &Hash, probe: &Probe) -> Option<Portable> {
        let flags = || self.invocation.flags.iter().chain(&probe.backend_flags);
        // An assembler writes the folder into line tables that the source asks for.
        if self.names_output(probe)
            || !probe.listings.is_empty()
            || self.invocation.verbatim_language() == Some(Language::Assembly)
            || flags()
                .flat_map(Flag::words)
                .any(|word| listed(TIED_TO_FOLDER, word))
        {
            return None;
        }
        let (mut mapped, mut hides_folder) = (Vec::<BString>::new(), false);
        let mut replacements = Vec::new();
        for flag in flags() {
            let Some(map) = prefix_map(&flag.word, b"") else {
                continue;
            };
            // The families split at different `=`, and an empty prefix is that of relative paths too.
            let [old @ [_, ..], new] = map.split_str("=").collect::<Vec<_>>()[..] else {
                return None;
            };
            replacements.extend((new != old).then_some(new));
            if self.logical_folder.starts_with(old) {
                mapped.push(old.into());
                hides_folder |= listed(&["-fdebug-*", "-ffile-*"], &flag.word);
            }
        }
        // The assembler maps the compiler's names again.
        let is_mapped = |new: &&[u8]| mapped.iter().any(|old| new.starts_with(old));
        if replacements.iter().any(is_mapped) {
            return None;
        }
        let is_assembler_debug = |flag: &Flag| {
            flag.role == Role::NoSlices && listed(&["-Wa,*", "-Xassembler"], &flag.word)
        };
        let names_other_folder = |flag: &Flag| {
            flag.name() == b"-fdebug-compilation-dir=" && flag.value() != self.logical_folder
        };
        // nvcc puts a hash of the source's path into names.
        let records_folder = probe.language == Language::Cuda
            || flags().any(is_assembler_debug)
            || probe.slice_traits.debug_info
                && !hides_folder
                && !probe.backend_flags.iter().any(names_other_folder);
        if records_folder && self.environment.get(HASH_DIR_OFF).is_none() {
            return None;
        }

        let mut general = self.clone();
        (general.folder, general.logical_folder) = Default::default();
        for flag in &mut general.invocation.flags {
            flag.word = without_folder(&flag.word, b"", &self.logical_folder);
        }
        let is_relative_system_folder = |flag: &Flag| {
            listed(&["-is*", "-id*", "-ip*", "-iw*", "--sysroot*"], &flag.word)
                && !flag.value().starts_with(b"/")
        };
        let has_relative_system_folder = flags().any(is_relative_system_folder)
            || self
                .environment
                .include_folders()
                .any(|it| !it.starts_with(b"/"));
        Some(Portable {
            unit_key: general.unit_key(toolchain, probe),
            slice_key: general.slice_key(toolchain),
            mapped,
            tolerates_folder: records_folder,
            respells_system_headers: probe.family == Family::Gcc,
            has_relative_system_folder,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::tests::call;
    use crate::probe::tests::gcc_probe;

    fn key(folder: &str, flags: &str) -> Option<Hash> {
        let mut call = call(&format!("-c a.c {flags}"));
        (call.folder, call.logical_folder) = (folder.into(), folder.into());
        let portable = call.portable(&blake3::hash(b""), &gcc_probe(flags).unwrap());
        portable.map(|it| it.unit_key)
    }

    #[test]
    fn a_map_counts_by_what_it_makes_of_the_folder() {
        let mapped = |folder, map| key(folder, &format!("-g -fdebug-prefix-map={map}")).unwrap();
        assert_eq!(mapped("/a/b", "/a=/x"), mapped("/c/d/b", "/c/d=/x"));
        assert_ne!(mapped("/a/b", "/a=/x"), mapped("/c/d", "/c=/x"));
        assert_ne!(mapped("/a/b", "/a=/x"), mapped("/c/b", "/c=/y"));
    }

    #[test]
    fn debug_info_ties_a_call_to_its_folder() {
        assert_eq!(key("/a", "-O2").unwrap(), key("/b", "-O2").unwrap());
        for flags in [
            "-g",
            "-g -fmacro-prefix-map=/a=.",
            "-g -fdebug-prefix-map=/b=.",
            "-g -fdebug-prefix-map==x",
        ] {
            assert_eq!(key("/a", flags), None, "{flags}");
        }
    }
}
