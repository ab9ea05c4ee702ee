//! The commands that recut derives from a call: to probe, to try a text, and to compile elsewhere.

use bstr::BString;

use crate::tables::listed;
use crate::{Family, Flag, Invocation, Language, NOWHERE, POSIX_QUOTING, Probe, Role};

impl Invocation {
    /// Arguments that make this call's outputs under other names.
    pub fn redirected_args(&self, family: Family, object: &[u8], depfile: &[u8]) -> Vec<BString> {
        let mut args: Vec<BString> = self.flags.iter().flat_map(Flag::words).cloned().collect();
        args.extend(self.depfile_args(family, depfile));
        self.compile_args(args, object)
    }

    /// Arguments that compile the preprocessed `source` as this call would compile its own.
    pub fn trial_args(&self, probe: &Probe, source: &[u8], object: &[u8]) -> Vec<BString> {
        // An optimiser drops an initialiser whose effects nothing in the trial can see. `-O0` would
        // change the front end's warnings too, so Clang is told to run no pass, and GCC to put a
        // call that it cannot drop into every function.
        let unoptimised: &[&str] = match (probe.language, probe.family) {
            (Language::Cxx, Family::Clang) => &["-Xclang", "-disable-llvm-passes"],
            (Language::Cxx, Family::Gcc) => &["-finstrument-functions"],
            _ => &[],
        };
        let own = ["-g0", "-Wno-error", "-fdiagnostics-show-option"];
        // A sanitizer adds an initialiser to any unit, and bitcode does not show what is emitted.
        let plain: &[&str] = match probe.slice_traits.rules_out_copies {
            Some(_) => &["-fno-sanitize=all", "-fno-lto"],
            None => &[],
        };
        self.preprocessed_args(probe, &[unoptimised, &own, plain].concat(), source, object)
    }

    /// Arguments that compile the preprocessed `source` to functions that can replace some of this
    /// call's object. Each function and variable gets a section of its own, and strings get exact
    /// bounds.
    pub fn patch_args(&self, probe: &Probe, source: &[u8], object: &[u8]) -> Vec<BString> {
        let own: &[&str] = match probe.family {
            Family::Gcc => &["-fmerge-constants"],
            Family::Clang => &["-funique-section-names"],
        };
        let sections = ["-ffunction-sections", "-fdata-sections"];
        // The patch shows neither every use of an internal variable nor every derived class, and
        // its calls may reach the base's version of a function.
        let isolating: &[&str] = match probe.family {
            _ if !probe.slice_traits.optimises => &[],
            Family::Clang => &["-fkeep-persistent-storage-variables"],
            Family::Gcc => &[
                "-fno-ipa-reference-addressable",
                "-fno-ipa-ra",
                "-fno-ipa-stack-alignment",
                "-fno-ipa-icf",
                "-fno-devirtualize",
            ],
        };
        // Variables and strings stay the base's, which registers them.
        let unguarded: &[&str] = match probe.family {
            _ if !probe.slice_traits.has_redzones => &[],
            Family::Gcc => &["--param", "asan-globals=0"],
            Family::Clang => &["-mllvm", "-asan-globals=0"],
        };
        self.preprocessed_args(
            probe,
            &[own, &sections, isolating, unguarded].concat(),
            source,
            object,
        )
    }

    fn preprocessed_args(
        &self,
        probe: &Probe,
        extra: &[&str],
        source: &[u8],
        object: &[u8],
    ) -> Vec<BString> {
        let language = match probe.language {
            Language::Cxx => "c++-cpp-output",
            _ => "cpp-output",
        };
        // The text has what was included, and the object is to be one plain file.
        let is_needed = |flag: &&Flag| {
            !matches!(flag.role, Role::BackendInclude | Role::PrecompiledInput)
                && !listed(&["-fpch-preprocess", "-fdeps-*"], &flag.word)
        };
        let mut args: Vec<BString> = self
            .compiler_flags()
            .filter(is_needed)
            .flat_map(Flag::words)
            .cloned()
            .collect();
        if probe.family == Family::Clang {
            args.push("-Qunused-arguments".into());
        }
        if probe.side_extensions.contains(&".dwo") {
            args.extend(["-gno-split-dwarf", "-ggnu-pubnames"].map(Into::into));
        }
        args.extend(extra.iter().map(|&flag| flag.into()));
        args.extend(["-x", language, "-c"].map(Into::into));
        args.extend([source.into(), "-o".into(), object.into()]);
        args
    }

    /// Arguments for a quick run that loads this call's precompiled header as its compile would.
    /// GCC preprocesses the rest to `output`, with the compile's own depfile. Clang checks an empty
    /// source.
    pub fn header_check_args(&self, probe: &Probe, output: &[u8], depfile: &[u8]) -> Vec<BString> {
        let mut args: Vec<BString> = self.flags.iter().flat_map(Flag::words).cloned().collect();
        match (probe.family, probe.language) {
            (Family::Gcc, _) => {
                args.extend(self.depfile_args(probe.family, depfile));
                args.extend(["-E", "-fpch-preprocess"].map(Into::into));
                args.extend([self.source.clone(), "-o".into(), output.into()]);
            }
            (Family::Clang, language) => {
                let name = if language == Language::Cxx {
                    "c++"
                } else {
                    "c"
                };
                let check = ["-Qunused-arguments", "-fsyntax-only", "-x", name, NOWHERE];
                args.extend(check.map(Into::into));
            }
        }
        args
    }

    /// The flags that many units have in common, about which the driver is asked.
    pub(crate) fn probed_flags(&self) -> impl Iterator<Item = &Flag> {
        let is_probed =
            |flag: &&Flag| !flag.role.is_preprocessor_only() && !flag.role.is_unprobed();
        self.flags.iter().filter(is_probed)
    }

    /// Arguments that make the driver print what it would run, and run nothing.
    pub fn probe_args(&self, output: &[u8]) -> Vec<BString> {
        let mut args: Vec<BString> = self.probed_flags().flat_map(Flag::words).cloned().collect();
        args.push("-###".into());
        self.compile_args(args, output)
    }

    /// `flags`, followed by the words that compile the source to `object`.
    fn compile_args(&self, mut flags: Vec<BString>, object: &[u8]) -> Vec<BString> {
        let source = self.source.clone();
        if self.is_msvc_style {
            flags.insert(0, POSIX_QUOTING.into());
            let object = [b"/Fo", object].concat().into();
            flags.extend(["/c".into(), object, "--".into(), source]);
        } else {
            flags.extend((!self.stops_before_object()).then(|| "-c".into()));
            flags.extend([source, "-o".into(), object.into()]);
        }
        flags
    }
}
