//! Commands that compile an edited copy of a source as if it were the source.

use blake3::Hash;
use bstr::{BString, ByteSlice};

use crate::environment::Effect;
use crate::key_writer::KeyWriter;
use crate::preprocess::without_errors;
use crate::tables::listed;
use crate::{Call, Family, Flag, Language, PreprocessPlan, Probe, Role};

/// What is compiled on the precompiled includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// All the rest of the source, to the plain compiler's object.
    Whole,
    /// Parts of it, to be merged.
    Parts,
}

const PART_FLAGS: &[&str] = &[
    "-ffunction-sections",
    "-fdata-sections",
    "-fdiagnostics-color=never",
    "-fmessage-length=0",
    "-fdiagnostics-show-option",
];
/// A part sees neither all uses of a local variable, nor all classes derived from a local one.
/// Equal strings in two parts must end up as one.
const GCC_PART_FLAGS: &[&str] = &[
    "-fno-ipa-reference-addressable",
    "-fno-ipa-icf",
    "-fmerge-constants",
    "-fno-diagnostics-show-caret",
    "-fdiagnostics-format=text",
    "-fdiagnostics-urls=never",
];
const CLANG_PART_FLAGS: &[&str] = &[
    "-fno-caret-diagnostics",
    "-fdiagnostics-format=clang",
    "-fshow-source-location",
    "-funique-section-names",
    "-Wno-pragma-clang-attribute",
];

/// Builds the arguments for compiling, preprocessing and precompiling a copy of a call's source.
pub struct CopyCommands<'a> {
    pub call: &'a Call,
    pub probe: &'a Probe,
    pub purpose: Purpose,
    /// Goes before a relative path, to make it absolute in a way that can be undone.
    root: BString,
    /// What debug info and `__FILE__` call the source.
    mapped: [BString; 2],
}

impl<'a> CopyCommands<'a> {
    /// Fails with the reason why a copy cannot stand in.
    pub fn new(call: &'a Call, probe: &'a Probe, purpose: Purpose) -> Result<Self, String> {
        let source = &call.invocation.source;
        let is_obstacle = |flag: &&Flag| {
            flag.role == Role::ForcedInclude
                || flag.word == "-fcanon-prefix-map"
                || listed(&["-Wunused-macros", "-Werror=unused-macros"], &flag.word)
        };
        let obstacle = probe
            .backend_flags
            .iter()
            .find(is_obstacle)
            .map(|flag| &flag.word);
        let traits = &probe.slice_traits;
        let unusual = traits.off.as_ref().or(traits.rules_out_copies.as_ref());
        if let Some(flag) = unusual.or(obstacle) {
            return Err(format!("of {flag}"));
        }
        let root = match source.starts_with(b"/") {
            true => BString::default(),
            false => [&call.folder, &b"/./././"[..]].concat().into(),
        };
        let mapped =
            ["-fdebug-prefix-map=", "-fmacro-prefix-map="].map(|name| mapped(call, probe, name));
        let [Some(debug_name), Some(macro_name)] = mapped else {
            return Err("of its prefix maps".into());
        };
        if [source, &root, &debug_name, &macro_name]
            .iter()
            .any(|it| it.find_byteset(b";=\"\\\n").is_some())
        {
            return Err("of a character in its path".into());
        }
        Ok(Self {
            call,
            probe,
            purpose,
            root,
            mapped: [debug_name, macro_name],
        })
    }

    pub fn is_clang(&self) -> bool {
        self.probe.family == Family::Clang
    }

    /// The source's folder, as the compiler puts it before the names of files in there.
    fn folder(&self) -> &[u8] {
        let source = &self.call.invocation.source;
        match source.rfind_byte(b'/') {
            None if self.is_clang() => b"./",
            slash => &source[..slash.map_or(0, |at| at + 1)],
        }
    }

    /// The path by which a copy includes `name` from the source's folder.
    pub fn beside_source(&self, name: &[u8]) -> Vec<u8> {
        [&self.root, self.folder(), name].concat()
    }

    /// Clang takes other contents under the source's own name. GCC has to read a copy.
    pub fn reads_copy(&self) -> bool {
        !self.is_clang()
    }

    /// The prefix that was added to relative paths. If it appears in an object, a path there
    /// differs from what the plain compiler would write.
    pub fn added_path_prefix(&self) -> Option<&[u8]> {
        (!self.root.is_empty()).then_some(&self.root)
    }

    /// Equal for calls that can share precompiled includes, given the same directives.
    pub fn key(&self, toolchain: &Hash) -> Hash {
        let call = self.call;
        KeyWriter::new("includes")
            .list([call.flags_key(toolchain).as_bytes()])
            .list([&call.folder, &call.logical_folder, self.folder()])
            .list([[self.purpose as u8, self.probe.language as u8]])
            .list(call.invocation.preprocessor_flags().flat_map(Flag::words))
            .list(call.environment.with_effect(Effect::IncludePath))
            .finish()
    }

    fn flags(&self, with_forced_includes: bool) -> Vec<BString> {
        let is_kept = |flag: &&Flag| match flag.role {
            Role::SourceLanguage => false,
            Role::ForcedInclude => with_forced_includes,
            _ => flag.word != "-P",
        };
        let words = self
            .call
            .invocation
            .flags
            .iter()
            .filter(is_kept)
            .flat_map(Flag::words);
        let mut args: Vec<BString> = match self.purpose {
            Purpose::Whole => words.cloned().collect(),
            Purpose::Parts => words.filter_map(without_errors).collect(),
        };
        let mut add = |flags: &[&str]| args.extend(flags.iter().map(|&flag| flag.into()));
        if self.purpose == Purpose::Parts {
            add(PART_FLAGS);
            add(if self.is_clang() {
                CLANG_PART_FLAGS
            } else {
                GCC_PART_FLAGS
            });
            if !self.is_clang() && self.probe.language == Language::Cxx {
                add(&["-fno-devirtualize"]);
            }
        }
        if let Some(root) = self.added_path_prefix() {
            args.push([b"-fdebug-prefix-map=", root, b"="].concat().into());
            args.push([b"-fmacro-prefix-map=", root, b"="].concat().into());
            let is_reproducible = self
                .probe
                .backend_flags
                .iter()
                .any(|it| it.word == "-ffile-reproducible");
            if self.is_clang() && !is_reproducible {
                // A prefix map implies the opposite, which drops `./` from `__FILE__`.
                args.push("-fno-file-reproducible".into());
            }
        }
        args
    }

    fn language(&self, suffix: &str) -> [BString; 2] {
        let name = if self.probe.language == Language::Cxx {
            "c++"
        } else {
            "c"
        };
        ["-x".into(), format!("{name}{suffix}").into()]
    }

    /// Where the compiler looks for the precompiled form of `header`.
    pub fn precompiled_path(&self, header: &[u8]) -> BString {
        [header, if self.is_clang() { b".pch" } else { b".gch" }]
            .concat()
            .into()
    }

    pub fn precompile_args(&self, header: &[u8]) -> Vec<BString> {
        let mut args = self.flags(true);
        if self.is_clang() {
            args.extend(["-Xclang", "-fno-pch-timestamp"].map(Into::into));
            // Instantiating templates in the header can change the object's bytes, though not its
            // behaviour.
            args.extend(
                (self.purpose == Purpose::Parts).then(|| "-fpch-instantiate-templates".into()),
            );
        }
        args.extend(self.language("-header"));
        args.extend([
            "-c".into(),
            header.into(),
            "-o".into(),
            self.precompiled_path(header),
        ]);
        args
    }

    /// `dump` is `-dD` or `-dM`.
    pub fn expand_header_args(&self, header: &[u8], dump: &str, output: &[u8]) -> Vec<BString> {
        let mut args = self.flags(true);
        args.extend(self.language(""));
        args.extend(["-w", "-E", dump].map(Into::into));
        args.extend([header, b"-o", output].map(Into::into));
        args
    }

    /// With a file of the preamble's macros, `copy` lacks the preamble.
    pub fn expand_args(&self, copy: &[u8], macros: Option<&[u8]>, output: &[u8]) -> Vec<BString> {
        let plan = PreprocessPlan::new(self.call, self.probe, output.into());
        let mut args: Vec<BString> = plan.time_markers(&self.call.invocation).collect();
        args.extend(self.flags(macros.is_none()));
        args.extend(["-E", "-Wno-builtin-macro-redefined"].map(Into::into));
        match macros {
            Some(path) => args.extend([b"-include", path].map(Into::into)),
            None => args.push("-dD".into()),
        }
        self.with_input(args, copy, output)
    }

    /// `copy` has the source's file name, and lacks the directives in `header`.
    pub fn compile_args(&self, copy: &[u8], header: &[u8], object: &[u8]) -> Vec<BString> {
        let mut args = self.flags(false);
        args.extend(match self.is_clang() {
            true => ["-include-pch".into(), self.precompiled_path(header)],
            false => ["-include".into(), header.into()],
        });
        args.extend(["-Winvalid-pch", "-c"].map(Into::into));
        self.with_input(args, copy, object)
    }

    fn with_input(&self, mut args: Vec<BString>, copy: &[u8], output: &[u8]) -> Vec<BString> {
        let source = &self.call.invocation.source;
        args.extend(self.language(""));
        if self.reads_copy() {
            let [debug_name, macro_name] = &self.mapped;
            args.push(
                [b"-fdebug-prefix-map=", copy, b"=", debug_name]
                    .concat()
                    .into(),
            );
            args.push(
                [b"-fmacro-prefix-map=", copy, b"=", macro_name]
                    .concat()
                    .into(),
            );
            args.push(copy.into());
        } else {
            let remap = [source, &b";"[..], copy].concat();
            args.extend(
                [
                    &b"-Qunused-arguments"[..],
                    b"-Xclang",
                    b"-remap-file",
                    b"-Xclang",
                    &remap,
                    source,
                ]
                .map(Into::into),
            );
        }
        args.extend([b"-o", output].map(Into::into));
        args
    }
}

/// The source's name under the user's maps. `None` if they disagree, or if one takes relative
/// paths, which the copy does not have.
fn mapped(call: &Call, probe: &Probe, name: &str) -> Option<BString> {
    let source = &call.invocation.source;
    let is_map = |flag: &&Flag| listed(&[name, "-ffile-prefix-map="], flag.name());
    let mut result = None;
    for flag in probe.backend_flags.iter().filter(is_map) {
        let (from, to) = flag.value().split_once_str("=")?;
        if !from.starts_with(b"/") {
            return None;
        }
        if let Some(rest) = source.strip_prefix(from) {
            let new = BString::from([to, rest].concat());
            if result.replace(new.clone()).is_some_and(|old| old != new) {
                return None;
            }
        }
    }
    Some(result.unwrap_or_else(|| source.clone()))
}
