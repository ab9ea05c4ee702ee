//! What a command's flags mean for slices.

use bstr::{BString, ByteSlice};

use crate::features::{
    FOLLOWED_BY_SLICES, OPTIMISING, PATCH_UNSAFE, SEE_ALL_TEXT, SLICE_SAFE_DEBUG,
    SLICE_SAFE_FEATURES, SLICE_SAFE_SANITIZERS, SLICE_UNSAFE_WARNINGS,
};
use crate::tables::listed;
use crate::{Family, Flag, Invocation, Language, Role};

/// Older ones keep the positions of global variables among constant data.
const OLDEST_CLANG_WITH_MOVABLE_SANITIZERS: u32 = 15;

/// A `-fdebug-prefix-map` or `-ffile-prefix-map`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrefixMap {
    pub from: BString,
    pub to: BString,
}

/// What the flags mean for reusing an object after unused code has changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SliceTraits {
    /// The flag, or the language, that rules such reuse out.
    pub off: Option<BString>,
    /// A flag that slices allow for, but precompiled includes and parts do not.
    pub rules_out_copies: Option<BString>,
    pub debug_info: bool,
    /// Source positions are in the program's data, for a sanitizer's reports.
    pub sanitizes: bool,
    /// AddressSanitizer guards each variable and string.
    pub has_redzones: bool,
    /// Macros, comments or skipped code may show in an output.
    pub sees_all_text: bool,
    pub openmp: bool,
    /// GCC may guess the targets of virtual calls.
    pub devirtualises: bool,
    /// Unused constants may be reported even in headers.
    pub warns_unused_constants: bool,
    /// The code of one function may depend on the bodies of others in any way.
    pub optimises: bool,
    pub can_be_patched: bool,
    pub has_exceptions: bool,
    /// In the order in which the compiler proper gets them.
    pub debug_prefix_maps: Vec<PrefixMap>,
}

impl SliceTraits {
    /// `backend` holds the flags of the compiler proper, which include any that a wrapper adds.
    pub(crate) fn of(
        invocation: &Invocation,
        backend: &[Flag],
        (family, major_version): (Family, u32),
        language: Language,
    ) -> Self {
        let mut traits = Self {
            has_exceptions: language == Language::Cxx && family == Family::Gcc,
            ..Self::default()
        };
        for flag in backend {
            traits.note(flag, family);
        }
        let has = |patterns| backend.iter().any(|it| listed(patterns, &it.word));
        // Positions cannot be moved inside bitcode.
        let has_plain_bitcode = has(&["-emit-llvm-bc"]) && !traits.debug_info && !traits.sanitizes;
        let moves_sanitizers = (family == Family::Gcc
            || major_version >= OLDEST_CLANG_WITH_MOVABLE_SANITIZERS)
            && !has(&["-fmacro-prefix-map=*", "-mcmodel=large"]);
        let is_followed = |flag: &Flag| match flag.word.strip_prefix(b"-fsanitize=") {
            Some(kinds) => {
                let mut kinds = kinds.split_str(",");
                moves_sanitizers && kinds.all(|it| listed(SLICE_SAFE_SANITIZERS, it))
            }
            None if listed(&["-flto*", "-emit-llvm-bc"], &flag.word) => has_plain_bitcode,
            None => flag.role == Role::BackendInclude || listed(FOLLOWED_BY_SLICES, &flag.word),
        };
        let unusual = invocation.compiler_flags().chain(backend);
        let (followed, others): (Vec<_>, Vec<_>) = unusual
            .filter(|flag| is_unusual(flag))
            .partition(|flag| is_followed(flag));
        traits.rules_out_copies = followed.first().map(|flag| flag.word.clone());
        traits.off = match language {
            Language::Assembly => Some("assembly".into()),
            Language::Cuda => Some("CUDA".into()),
            _ if invocation.is_msvc_style => Some("clang-cl".into()),
            _ if invocation.verbatim_language().is_some() => Some("preprocessed input".into()),
            _ => others.first().map(|flag| flag.word.clone()),
        };
        traits.sees_all_text = has(SEE_ALL_TEXT);
        let mut words = backend.iter().map(|flag| flag.word.as_slice());
        let level = words.clone().rfind(|word| word.starts_with(b"-O"));
        traits.optimises = level.is_some_and(|it| it != b"-O0")
            || words.clone().any(|word| listed(OPTIMISING, word));
        let has_obstacle = words.any(|word| listed(PATCH_UNSAFE, word));
        traits.can_be_patched = !(has_obstacle || traits.sanitizes && traits.optimises);
        traits
    }

    fn note(&mut self, flag: &Flag, family: Family) {
        let word = flag.word.as_slice();
        if listed(&["-g0", "-ggdb0"], word) {
            self.debug_info = false;
        } else if listed(
            &["-g", "-g1", "-g2", "-g3", "-ggdb*", "-gdwarf", "-gdwarf-*"],
            word,
        ) {
            self.debug_info |= family == Family::Gcc;
        } else if word.starts_with(b"-debug-info-kind=") {
            self.debug_info = true;
        } else if word.starts_with(b"-O") && !listed(&["-O", "-O0", "-O1", "-Og"], word)
            || word.starts_with(b"-fdevirtualize")
        {
            self.devirtualises = family == Family::Gcc;
        } else if listed(&["-fexceptions", "-fno-exceptions"], word) {
            self.has_exceptions = word == b"-fexceptions";
        } else if word.starts_with(b"-fsanitize=") {
            self.sanitizes = true;
            self.has_redzones |= word.contains_str("address");
        } else if word.starts_with(b"-fopenmp") {
            self.openmp = true;
        } else if let Some(warning) = enabled_warning(word) {
            self.warns_unused_constants |= listed(
                &["unused-const-variable", "unused-const-variable=2"],
                warning,
            );
        } else if listed(&["-fdebug-prefix-map=", "-ffile-prefix-map="], flag.name()) {
            let halves = match family {
                Family::Gcc => flag.value().rsplit_once_str("="),
                Family::Clang => flag.value().split_once_str("="),
            };
            let map = halves.map(|(from, to)| PrefixMap {
                from: from.into(),
                to: to.into(),
            });
            self.debug_prefix_maps.extend(map);
        }
    }
}

fn enabled_warning(word: &[u8]) -> Option<&[u8]> {
    word.strip_prefix(b"-Werror=")
        .or_else(|| word.strip_prefix(b"-W"))
}

/// Whether a flag may make the outputs depend on more than the code that the unit uses.
fn is_unusual(flag: &Flag) -> bool {
    let unlisted =
        |patterns, name: &[u8]| !listed(patterns, name.strip_prefix(b"no-").unwrap_or(name));
    match (flag.role, flag.word.as_slice()) {
        (Role::NoSlices | Role::RecordsCommand, _) => true,
        (Role::NamedInput | Role::NamedOutput | Role::AfterOutput, _) => true,
        (Role::PrecompiledInput | Role::ModuleInput | Role::BackendInclude | Role::Plugin, _) => {
            true
        }
        (Role::Output, word) => word.starts_with(b"--output-pch"),
        (Role::Unknown, [b'-', b'f', name @ ..]) => unlisted(SLICE_SAFE_FEATURES, name),
        (Role::Unknown, [b'-', b'g', name @ ..]) => unlisted(SLICE_SAFE_DEBUG, name),
        (_, word) => enabled_warning(word).is_some_and(|name| listed(SLICE_UNSAFE_WARNINGS, name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::tests::gcc_probe;

    fn traits(flags: &str) -> SliceTraits {
        gcc_probe(flags).unwrap().slice_traits
    }

    #[test]
    fn ordinary_flags_leave_slices_on() {
        let flags = "-O3 -g -fPIC -fno-math-errno -fvisibility-inlines-hidden -Wall -mavx2 \
            -fstack-protector-strong -Wno-documentation -std=gnu++17 -faligned-new -fno-lto";
        assert_eq!(traits(flags).off, None);
    }

    #[test]
    fn the_flag_that_turns_slices_off_is_named() {
        for flag in [
            "-g3",
            "-flto",
            "-fsanitize=address,cfi",
            "-fkeep-inline-functions",
            "-fnew-thing",
            "-Werror=documentation",
        ] {
            assert_eq!(traits(&format!("-O2 {flag}")).off, Some(flag.into()));
        }
    }

    #[test]
    fn the_last_debug_level_wins() {
        assert!(!traits("-g -g0").debug_info);
        assert!(traits("-g0 -gdwarf-4").debug_info);
    }

    #[test]
    fn details_are_collected() {
        let found = traits("-fopenmp -Wunused-const-variable -ffile-prefix-map=/a=/b");
        assert!(found.openmp && found.warns_unused_constants);
        assert_eq!(
            found.debug_prefix_maps,
            [PrefixMap {
                from: "/a".into(),
                to: "/b".into()
            }]
        );
        assert!(!traits("-Wunused-const-variable=1").warns_unused_constants);
    }
}
