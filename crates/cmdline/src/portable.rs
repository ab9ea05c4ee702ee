//! When a call means the same in another working folder, and its keys without that folder.

use blake3::Hash;
use bstr::{BString, ByteSlice};

use crate::digests::without_root;
use crate::environment::HASH_DIR_OFF;
use crate::prefix_maps::{Maps, prefix_map};
use crate::tables::listed;
use crate::{Call, Digests, Family, Flag, Language, Probe, Role};

/// With these, the folder may reach an output in a form that no search of its bytes would find.
#[rustfmt::skip]
const TIED_TO_FOLDER: &[&str] = &[
    "-fembed-bitcode*", "--coverage", "-coverage*", "-ftest-coverage", "-fcoverage-mapping",
    "-fprofile-a*", "-fprofile-g*", "-fprofile-instr-g*", "-fprofile-instrument=*",
    "-fprofile-instrument-path=*", "-fcs-profile*", "-fcondition-coverage", "-fpath-coverage",
    "-fmemory-profile*", "-fmodule-*", "-include-pch", "-emit-pch", "-fcanon-prefix-map",
    "-fdiagnostics-absolute-paths", "-fdiagnostics-format=*",
];
/// GCC's intermediate code has the folder in compressed form. In a folder of profiles, the file's
/// name is made of it.
const TIED_UNDER_GCC: &[&str] = &["-flto*", "-fprofile-use=*", "-fprofile-dir=*"];
/// Bazel claims this as the working folder, so that debug info is the same in every sandbox.
const ANY_FOLDER: &str = "/proc/self/cwd";

/// A call whose result may serve other checkouts, and be served by them.
pub struct Portable {
    pub unit_key: Hash,
    pub slice_key: Hash,
    /// Like the slice key, and equal for a copy of the toolchain in another place.
    pub movable_key: Hash,
    /// The folders of the checkout that the call's maps replace. The keys leave them out, so
    /// no file may be read under one by its absolute path.
    pub mapped: Vec<BString>,
    /// The user accepts another checkout's folder in debug info.
    pub tolerates_folder: bool,
    /// It spells a system header by its real path if that is shorter, as GCC does.
    pub respells_system_headers: bool,
    /// Flags or variables name a system folder by a relative path.
    pub has_relative_system_folder: bool,
}

impl Call {
    pub fn portable(&self, toolchain: &Digests, probe: &Probe) -> Option<Portable> {
        self.portable_with(toolchain, probe, Maps::UnderBase)
    }

    /// With the keys of version 1 of the portable manifests.
    pub fn old_portable(&self, toolchain: &Digests, probe: &Probe) -> Option<Portable> {
        self.portable_with(toolchain, probe, Maps::OfFolder)
    }

    /// Whether the compiler is told of a working folder that is the same everywhere.
    pub fn hides_folder(&self) -> bool {
        self.logical_folder == ANY_FOLDER
    }

    fn portable_with(&self, toolchain: &Digests, probe: &Probe, maps: Maps) -> Option<Portable> {
        let flags = || self.invocation.flags.iter().chain(&probe.backend_flags);
        let is_tied = |flag: &Flag| {
            let is_listed = |patterns| flag.words().any(|word| listed(patterns, word));
            is_listed(TIED_TO_FOLDER) && flag.role != Role::ForModules
                || probe.family == Family::Gcc && is_listed(TIED_UNDER_GCC)
                || flag.role == Role::Plugin
        };
        // An assembler writes the folder into line tables that the source asks for.
        if self.is_recorded_in_object(probe)
            || probe.makes.is_some()
            || !probe.listings.is_empty()
            || self.invocation.verbatim_language() == Some(Language::Assembly)
            || flags().any(is_tied)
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
            mapped.extend(self.place_of(old, maps).map(|_| old.into()));
            if self.logical_folder.starts_with(old) {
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
                && !self.hides_folder()
                && !probe.backend_flags.iter().any(names_other_folder);
        if records_folder && self.environment.get(HASH_DIR_OFF).is_none() {
            return None;
        }

        let mut general = self.clone();
        (general.folder, general.logical_folder) = Default::default();
        if self.hides_folder() && probe.slice_traits.debug_info {
            general.logical_folder = ANY_FOLDER.into();
        }
        for flag in &mut general.invocation.flags {
            flag.word = self.without_folder(&flag.word, b"", maps).into();
        }
        let digest = match maps {
            Maps::OfFolder => &toolchain.old_portable,
            Maps::UnderBase => &toolchain.portable,
        };
        let (unit_key, slice_key) = (
            general.unit_key(digest, probe),
            general.slice_key(digest, probe),
        );
        for flag in &mut general.invocation.flags {
            let words = std::iter::once(&mut flag.word).chain(&mut flag.next_word);
            words.for_each(|word| *word = without_root(word, probe.root.as_ref()).into());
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
            unit_key,
            slice_key,
            movable_key: general.slice_key(&toolchain.movable, probe),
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
        let probe = gcc_probe(flags).unwrap();
        let portable = call.portable(&probe.digests.map(|_| blake3::hash(b"")), &probe);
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
