//! A probe runs the driver with `-###`, which prints the commands that it would run. That shows
//! which compiler it is, whatever its name, and which flags are in effect.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};

use crate::digests::installation_root;
use crate::flag::{classify, may_name_file};
use crate::key_writer::KeyWriter;
use crate::path::{file_name, with_extension};
use crate::response::split_quoted;
use crate::tables::{CLANG_BACKEND, GCC_BACKEND, Table, listed};
use crate::{
    Bypass, Call, Digests, Family, Flag, Invocation, Language, NOWHERE, Precompiled, Role,
    SliceTraits, clang_cuda, listing, side_files,
};

impl Family {
    pub(crate) fn backend_tables(self) -> &'static [Table] {
        match self {
            Self::Gcc => GCC_BACKEND,
            Self::Clang => CLANG_BACKEND,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub family: Family,
    pub major_version: u32,
    pub language: Language,
    pub digests: Digests,
    /// Where the compiler is installed, unless it is the system's.
    pub root: Option<BString>,
    /// The programs that would run, the compiler proper first.
    pub programs: Vec<BString>,
    /// The flags of the compiler proper.
    pub backend_flags: Vec<Flag>,
    pub slice_traits: SliceTraits,
    /// The devices that Clang compiles CUDA for.
    pub architectures: Vec<BString>,
    pub(crate) records_command: bool,
    /// The object's name is in a result, or says where other files are.
    pub(crate) names_output: bool,
    pub(crate) makes: Option<Precompiled>,
    pub(crate) side_extensions: Vec<&'static str>,
    /// The assembler's options that ask for one.
    pub(crate) listings: Vec<BString>,
    /// There is exactly one assembler listing, and no other output mentions it. The digests then
    /// leave out its file's name.
    pub(crate) has_lone_listing: bool,
    pub(crate) colour_flags: Vec<BString>,
    notes: Vec<BString>,
}

impl Probe {
    /// Reads the standard error of a successful run with [`crate::Invocation::probe_args`].
    pub fn parse(call: &Call, output: &[u8]) -> Result<Self, Bypass> {
        let (commands, notes): (Vec<_>, Vec<_>) =
            output.lines().partition(|line| line.starts_with(b" "));
        let (family, major_version, version_line) = notes
            .iter()
            .find_map(|line| version(line))
            .ok_or(Bypass::UnknownCompiler)?;
        let mut commands = split_commands(commands)?;
        let architectures = clang_cuda::take_architectures(call, &mut commands)?;
        let (backend, later) = commands.split_first().ok_or(Bypass::UnknownCompiler)?;
        let tables = family.backend_tables();
        let backend_flags = classify(&backend[1..], tables);
        let invocation = &call.invocation;
        let verbatim = invocation.verbatim_language();
        audit_backend(&backend_flags, invocation, later.is_empty())?;
        let assembles_only = verbatim == Some(Language::Assembly);
        let later = if assembles_only { &commands } else { later };
        let listings = audit_later_commands(later, family, invocation)?;
        let language = match verbatim {
            // A configuration file's `-x` would have it preprocessed after all.
            Some(said) if language(family, &backend[0], &backend_flags).is_err() => said,
            Some(said) if backend_flags.iter().any(|it| it.word == "-fpreprocessed") => said,
            Some(_) => return Err(Bypass::UnsupportedLanguage),
            None => language(family, &backend[0], &backend_flags)?,
        };
        // Assembly is then only preprocessed, to standard output unless a file is named.
        if language == Language::Assembly && invocation.stops_before_object() {
            return Err(Bypass::NotCompiling);
        }
        if verbatim.is_some()
            && backend_flags
                .iter()
                .any(|it| it.role == Role::ForcedInclude)
        {
            return Err(Bypass::UnsupportedFlag);
        }

        let all_flags: Vec<_> = commands
            .iter()
            .flat_map(|command| classify(&command[1..], tables))
            .collect();
        let object = all_flags
            .iter()
            .rfind(|flag| listed(&["-o", "--output-pch*"], flag.name()));
        let stem = with_extension(object.map_or(NOWHERE.as_bytes(), Flag::value), "");
        let side_extensions = side_files::extensions(&all_flags);
        let makes = Precompiled::made_by(&backend_flags);
        let names_output = makes.is_some()
            || !side_extensions.is_empty()
            || side_files::names_counts(&backend_flags, family);
        if names_output && !side_files::follow_object(&all_flags, &stem) {
            return Err(Bypass::SideOutput);
        }
        // LTO keeps the assembler's options in the object.
        let is_lto = backend_flags.iter().any(|it| it.word.starts_with(b"-flto"));
        let is_value = |pair: &[BString]| {
            listed(&["--defsym", "-I", "--debug-prefix-map"], &pair[0])
                && listings.contains(&pair[1])
        };
        let has_lone_listing = listings.len() == 1
            && !is_lto
            && !commands.iter().flat_map(|it| it.windows(2)).any(is_value);
        let without_names = |word: &BString| match names_output {
            false if has_lone_listing && *word == listings[0] => listing::unnamed(word).to_vec(),
            true => word.replace(&stem, ""),
            false => word.to_vec(),
        };

        let root = installation_root(&backend[0]);
        let place = (call, family, root.as_ref());
        let digests = Digests::of(place, version_line, &commands, without_names);
        let with = |role| backend_flags.iter().filter(move |flag| flag.role == role);
        let mut slice_traits = SliceTraits::of(
            invocation,
            &backend_flags,
            (family, major_version),
            language,
        );
        let names_objc = |flag: &Flag| flag.value().starts_with(b"objective-c");
        let is_objc =
            backend[0].contains_str("/cc1obj") || with(Role::SourceLanguage).any(names_objc);
        let other_cause = is_objc.then(|| "Objective-C".into());
        slice_traits.off = other_cause
            .or(slice_traits.off)
            .or(listings.first().cloned());
        slice_traits.sees_all_text |= !listings.is_empty();
        Ok(Self {
            family,
            major_version,
            language,
            digests,
            root,
            programs: commands.iter().map(|command| command[0].clone()).collect(),
            slice_traits,
            listings,
            has_lone_listing,
            // Clang names a CUDA unit by a hash of its arguments.
            records_command: with(Role::RecordsCommand).next().is_some()
                || language == Language::Cuda,
            architectures,
            names_output,
            side_extensions,
            makes,
            colour_flags: with(Role::Colour).map(|flag| flag.word.clone()).collect(),
            notes: notes.into_iter().map(Into::into).collect(),
            backend_flags,
        })
    }

    /// Makes the probe of a host compiler stand for nvcc.
    pub fn become_cuda(&mut self) {
        self.language = Language::Cuda;
        self.slice_traits.off = Some("CUDA".into());
    }

    /// The rest of each line that starts with `label`, such as `COLLECT_GCC=`.
    pub fn notes<'a>(&'a self, label: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.notes
            .iter()
            .filter_map(move |line| line.strip_prefix(label.as_bytes()))
    }

    /// A digest of the options that may decide what a precompiled header's declarations mean.
    pub fn language_options(&self) -> blake3::Hash {
        const KEPT: &[&str] = &["-f*", "-m*", "-O*", "-g*", "-std=*", "-ansi", "-target-*"];
        const LEFT_OUT: &[&str] = &[
            "-fpch-*",
            "-fno-pch-*",
            "-fdeps-*",
            "-fmodule-mapper=*",
            "-main-file-name",
        ];
        let is_kept = |flag: &&Flag| {
            listed(KEPT, &flag.word) && !listed(LEFT_OUT, &flag.word) && flag.role != Role::Colour
        };
        // Of a repeated option, the last one counts.
        let mut seen = HashSet::new();
        let kept = self.backend_flags.iter().rev().filter(is_kept);
        let kept = kept.filter(|it| seen.insert((&it.word, &it.next_word)));
        let mut digest = KeyWriter::new("language options");
        digest.list(kept.flat_map(Flag::words).collect::<Vec<_>>());
        digest.finish()
    }

    pub fn backend_values(&self, role: Role) -> impl Iterator<Item = &[u8]> {
        self.backend_flags
            .iter()
            .filter(move |flag| flag.role == role)
            .map(Flag::value)
    }

    pub fn has_gcc_modules(&self) -> bool {
        let is_on = |it: &Flag| listed(&["-fmodules", "-fmodules-ts"], &it.word);
        self.family == Family::Gcc && self.backend_flags.iter().any(is_on)
    }

    /// Whether includes are looked for by MSVC's rules.
    pub fn has_microsoft_lookups(&self) -> bool {
        let is_microsoft = |it: &Flag| listed(&["-fms-compatibility", "-fms-extensions"], &it.word);
        self.family == Family::Clang && self.backend_flags.iter().any(is_microsoft)
    }

    /// The specs and configuration files that the driver read.
    pub fn configuration_files(&self) -> impl Iterator<Item = &[u8]> {
        self.notes("Reading specs from ")
            .chain(self.notes("Configuration file: "))
    }

    /// Whether the driver read a specs or configuration file.
    pub fn is_configured(&self) -> bool {
        self.configuration_files().next().is_some()
    }

    /// Whether `SOURCE_DATE_EPOCH`, if set, fixes `__DATE__` and `__TIME__`.
    pub fn honours_source_date_epoch(&self) -> bool {
        match self.family {
            Family::Gcc => self.major_version >= 7,
            Family::Clang => self
                .backend_flags
                .iter()
                .any(|flag| flag.word == "-source-date-epoch"),
        }
    }
}

fn version(line: &[u8]) -> Option<(Family, u32, &[u8])> {
    let (family, rest) = match line.strip_prefix(b"gcc version ") {
        Some(rest) => (Family::Gcc, rest),
        None => (Family::Clang, line.split_once_str("clang version ")?.1),
    };
    let major = rest.split(|byte| !byte.is_ascii_digit()).next()?;
    Some((family, major.to_str().ok()?.parse().ok()?, line))
}

fn split_commands(lines: Vec<&[u8]>) -> Result<Vec<Vec<BString>>, Bypass> {
    let mut commands: Vec<Vec<BString>> = lines
        .into_iter()
        .filter(|line| line.trim_ascii() != b"(in-process)" && !line.trim_ascii().is_empty())
        .map(|line| split_quoted(line).ok_or(Bypass::UnknownCompiler))
        .collect::<Result<_, _>>()?;
    // For the assembler it takes no value, and the tables would give it the next word.
    for word in commands.iter_mut().flatten().filter(|word| **word == "-L") {
        *word = "--keep-locals".into();
    }
    Ok(commands)
}

/// Judges what runs after the compiler proper. Returns the options that ask for a listing.
fn audit_later_commands(
    commands: &[Vec<BString>],
    family: Family,
    invocation: &Invocation,
) -> Result<Vec<BString>, Bypass> {
    let mut listings = Vec::new();
    for command in commands {
        if command.get(1).is_some_and(|word| word == "-cc1") {
            let flags = classify(&command[1..], family.backend_tables());
            audit_backend(&flags, invocation, false)?;
            continue;
        }
        for word in command {
            if family == Family::Gcc && listing::is_listing(word) {
                listings.push(word.clone());
            } else if listed(&["-a*", "--MD*", "@*"], word) {
                return Err(Bypass::SideOutput);
            }
        }
    }
    Ok(listings)
}

/// Refuses what would have been refused had it not been hidden in a specs or configuration file.
fn audit_backend(flags: &[Flag], invocation: &Invocation, is_last: bool) -> Result<(), Bypass> {
    let is_unasked = |flag: &Flag, word| flag.word == word && !invocation.has(word);
    flags.iter().try_for_each(|flag| match flag.role {
        _ if flag.word == "-emit-llvm" && invocation.has("-emit-llvm") => Ok(()),
        // Without a folder, it is searched for.
        Role::Plugin if !flag.value().contains(&b'/') => Err(Bypass::Plugin),
        // A specs file has added it.
        Role::ForModules => Err(Bypass::Modules),
        _ if flag.word == "-fpreprocessed" && invocation.verbatim_language().is_some() => Ok(()),
        _ if is_unasked(flag, "-fsyntax-only") || is_last && is_unasked(flag, "-S") => {
            Err(Bypass::NotCompiling)
        }
        Role::Refused(reason) => Err(reason),
        Role::NamedOutput => Err(Bypass::SideOutput),
        Role::ModuleInput => Err(Bypass::Modules),
        Role::Unknown if may_name_file(&flag.word) => Err(Bypass::FileNamedByFlag),
        Role::Operand if flag.word.starts_with(b"@") => Err(Bypass::ResponseFile),
        _ => Ok(()),
    })
}

fn language(family: Family, program: &[u8], flags: &[Flag]) -> Result<Language, Bypass> {
    let has = |word: &str| flags.iter().any(|flag| flag.word == word);
    match family {
        Family::Gcc if has("-lang-asm") => Ok(Language::Assembly),
        Family::Gcc if listed(&["cc1", "cc1obj"], file_name(program)) => Ok(Language::C),
        Family::Gcc if listed(&["cc1plus", "cc1objplus"], file_name(program)) => Ok(Language::Cxx),
        Family::Clang if has("-cc1") => flags
            .iter()
            .rfind(|flag| flag.role == Role::SourceLanguage)
            .and_then(|flag| Language::named(flag.value()))
            .ok_or(Bypass::UnsupportedLanguage),
        _ => Err(Bypass::UnknownCompiler),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::keys::tests::call;

    fn gcc_output(source: &str, temporary: &str, flags: &str) -> String {
        format!(
            "Using built-in specs.\nCOLLECT_GCC=cc\ngcc version 12.2.0 (Debian)\n \
             /lib/cc1 -quiet {source} -dumpbase probe.c \"-march=x86-64\" {flags} -o {temporary}\n \
             as --64 -o probe.o {temporary}\n"
        )
    }

    pub fn gcc_probe(backend_flags: &str) -> Result<Probe, Bypass> {
        Probe::parse(
            &call("-c a.c"),
            gcc_output("a.c", "/tmp/1.s", backend_flags).as_bytes(),
        )
    }

    #[test]
    fn names_of_one_call_do_not_reach_the_digest() {
        let first = gcc_probe("").unwrap();
        let second = Probe::parse(
            &call("-c b.c"),
            gcc_output("b.c", "/tmp/2.s", "").as_bytes(),
        )
        .unwrap();
        assert_eq!(first.digests.exact, second.digests.exact);
        assert_ne!(
            first.digests.exact,
            gcc_probe("-D HIDDEN").unwrap().digests.exact
        );
        assert_eq!(
            (first.family, first.major_version, first.language),
            (Family::Gcc, 12, Language::C)
        );
        assert_eq!(first.programs, ["/lib/cc1", "as"]);
    }

    #[test]
    fn an_option_of_the_assembler_does_not_swallow_the_output() {
        let digest = |object| {
            let output = gcc_output("a.c", "/tmp/1.s", "").replace("-o probe.o", object);
            Probe::parse(&call("-c a.c"), output.as_bytes())
                .unwrap()
                .digests
                .exact
        };
        assert_eq!(digest("-L -o 1/probe.o"), digest("-L -o 2/probe.o"));
        assert_ne!(digest("-L -o 1/probe.o"), digest("-o 1/probe.o"));
    }

    #[test]
    fn flags_hidden_in_a_specs_file_are_judged() {
        assert_eq!(gcc_probe("-fplugin=p").unwrap_err(), Bypass::Plugin);
        assert_eq!(
            gcc_probe("-MD a.d").unwrap_err(),
            Bypass::UnsupportedDepfile
        );
        assert!(
            gcc_probe("-fsanitize=cfi")
                .unwrap()
                .slice_traits
                .off
                .is_some()
        );
    }

    #[test]
    fn clang_names_its_language() {
        let output = b"Debian clang version 19.1.7\n (in-process)\n \"/bin/clang\" \"-cc1\" \
            \"-debug-info-kind=constructor\" \"-o\" \"p.o\" \"-x\" \"c++\" \"a.c\"\n";
        let probe = Probe::parse(&call("-c a.c"), output).unwrap();
        assert_eq!(
            (probe.family, probe.language),
            (Family::Clang, Language::Cxx)
        );
        assert!(probe.slice_traits.debug_info);
    }

    #[test]
    fn other_programs_are_unknown() {
        assert_eq!(
            Probe::parse(&call("-c a.c"), b"tcc 0.9\n").unwrap_err(),
            Bypass::UnknownCompiler
        );
    }
}
