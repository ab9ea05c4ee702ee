//! The files that flags make a compile read or write, besides its text, object and depfile.

use bstr::{BString, ByteSlice};

use crate::environment::MODULE_MAPPER;
use crate::module_mapper::{self, MappedModule};
use crate::path::{extension, file_name, with_extension};
use crate::tables::listed;
use crate::{Bypass, Call, Family, Flag, Invocation, Language, Probe, Role};

/// Flags of the compiler proper that write a file named like the object, with this extension.
#[rustfmt::skip]
const EXTENSIONS: &[(&str, &[&str])] = &[
    (".gcno", &["-ftest-coverage", "-coverage-notes-file*"]),
    (".dwo", &["-gsplit-dwarf", "-split-dwarf-file"]),
    (".su", &["-fstack-usage", "-stack-usage-file"]),
    (".ci", &["-fcallgraph-info*"]),
    (".ddi", &["-fdeps-format=*"]),
];
/// GCC's flags that put the path of the counts, and a stamp from the clock, into the object.
const COUNTING: &[&str] = &[
    "-fprofile-arcs",
    "-fprofile-generate*",
    "-fcondition-coverage",
    "-fpath-coverage",
];
const READING_COUNTS: &[&str] = &["-fprofile-use*", "-fbranch-probabilities"];
const FOLDER_OF_COUNTS: &[&str] = &["-fprofile-dir=", "-fprofile-use=", "-fprofile-generate="];
/// Older ones have other names for the counts.
const OLDEST_GCC_WITH_COUNTS: u32 = 11;
/// Older ones follow paths inside a module to modules that no flag names.
const OLDEST_CLANG_WITH_MODULES: u32 = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precompiled {
    Header,
    /// It holds the mtimes of its files, and is rejected if they change.
    DatedHeader,
    Module,
}

impl Precompiled {
    pub(crate) fn made_by(backend: &[Flag]) -> Option<Self> {
        let has = |patterns| has(backend, patterns);
        if has(&["-emit-pch"]) && !has(&["-fno-pch-timestamp"]) {
            Some(Self::DatedHeader)
        } else if has(&["-emit-pch", "--output-pch*"]) {
            Some(Self::Header)
        } else {
            has(&["-emit-module-interface", "-fmodule-output=*"]).then_some(Self::Module)
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SideFiles {
    /// Files that the compile may write.
    pub outputs: Vec<BString>,
    /// A file that it removes.
    pub removed: Option<BString>,
    /// Files without which it fails.
    pub inputs: Vec<BString>,
    /// Files that it reads if they are there.
    pub optional_inputs: Vec<BString>,
    /// The precompiled headers that flags name.
    pub headers: Vec<BString>,
    /// The interfaces of modules that it may import.
    pub modules: Vec<BString>,
    /// The file that tells GCC where modules are, and what it lists.
    pub mapper: Option<(BString, Vec<MappedModule>)>,
    /// A folder that must not exist, as GCC would take header units from it.
    pub absent: Option<BString>,
    /// The output that later compiles read.
    pub makes: Option<(Precompiled, BString)>,
    /// Two compiles give objects that differ in ways that cannot be traced.
    pub is_incomparable: bool,
    /// The assembler prints a listing, which quotes sources and names a temporary file.
    pub has_listing: bool,
    /// An output quotes lines of the files that `#line` names.
    pub quotes_sources: bool,
    /// If the assembler cannot write this file, it only warns.
    pub listing: Option<BString>,
}

impl SideFiles {
    /// `read` gives the contents of a file that a flag names.
    pub fn of(
        call: &Call,
        probe: &Probe,
        read: impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Self, Bypass> {
        let invocation = &call.invocation;
        if probe.family != Family::Gcc && invocation.has_gccs_default_name {
            return Err(Bypass::PrecompiledHeader);
        }
        let depfile = invocation.depfile.as_ref();
        if probe.family != Family::Gcc && depfile.is_some_and(|it| it.is_for_gcc_alone) {
            return Err(Bypass::UnsupportedDepfile);
        }
        let derives_names = !probe.side_extensions.is_empty() || probe.makes.is_none();
        if probe.names_output && derives_names && !has_ordinary_extension(&invocation.output) {
            return Err(Bypass::SideOutput);
        }
        let named = invocation.values(Role::NamedOutput).map(Into::into);
        let implied = probe.side_extensions.iter();
        let implied = implied.map(|extension| with_extension(&invocation.output, extension));
        let inputs = probe.backend_values(Role::NamedInput).map(Into::into);
        let mut files = Self {
            outputs: named.chain(implied).collect(),
            inputs: inputs.collect(),
            ..Self::default()
        };
        if probe.family == Family::Gcc {
            files.add_gcc_profiles(call, probe)?;
        }
        files.add_precompiled(&call.invocation, probe)?;
        files.add_gcc_modules(call, probe, read)?;
        files.add_listings(&call.invocation, probe)?;
        files.quotes_sources = files.has_listing || invocation.has("-fverbose-asm");
        files.outputs.retain(|path| *path != invocation.output);
        let is_special = |path: &BString| path.is_empty() || path == "-";
        match files.outputs.iter().chain(&files.inputs).any(is_special) {
            true => Err(Bypass::SpecialOutput),
            false => Ok(files),
        }
    }

    pub fn all_inputs(&self) -> impl Iterator<Item = &BString> {
        let lists = [
            &self.inputs,
            &self.optional_inputs,
            &self.headers,
            &self.modules,
        ];
        lists.into_iter().flatten()
    }

    pub fn makes_header(&self) -> bool {
        matches!(self.makes, Some((kind, _)) if kind != Precompiled::Module)
    }

    pub fn mapped_modules(&self) -> &[MappedModule] {
        self.mapper.as_ref().map_or(&[], |(_, modules)| modules)
    }

    fn add_gcc_modules(
        &mut self,
        call: &Call,
        probe: &Probe,
        read: impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<(), Bypass> {
        let mapper = last_value(&call.invocation.flags, &["-fmodule-mapper="]);
        if !probe.has_gcc_modules() {
            return mapper.map_or(Ok(()), |_| Err(Bypass::Modules));
        }
        match mapper {
            _ if self.makes.is_some() || call.invocation.verbatim_language().is_some() => {
                return Err(Bypass::Modules);
            }
            Some(path) => {
                let text = module_mapper::is_file(path).then(|| read(path)).flatten();
                let modules = module_mapper::parse(&text.ok_or(Bypass::Modules)?)?;
                self.outputs
                    .extend(modules.iter().map(|it| it.path.clone()));
                self.inputs.push(path.into());
                self.mapper = Some((path.into(), modules));
            }
            None if call.environment.get(MODULE_MAPPER).is_some() => return Err(Bypass::Modules),
            None => self.absent = Some("gcm.cache".into()),
        }
        Ok(())
    }

    fn add_listings(&mut self, invocation: &Invocation, probe: &Probe) -> Result<(), Bypass> {
        self.has_listing = !probe.listings.is_empty();
        // A listing quotes source files. Only in this case are those all known from the
        // preprocessor's output.
        let quotes_inputs = matches!(probe.language, Language::C | Language::Cxx)
            && invocation.verbatim_language().is_none()
            && probe.slice_traits.debug_prefix_maps.is_empty();
        if self.has_listing && !quotes_inputs {
            return Err(Bypass::SideOutput);
        }
        let named = probe
            .listings
            .iter()
            .filter_map(|it| it.split_once_str("="));
        let paths: Vec<BString> = named.map(|(_, path)| path.into()).collect();
        self.listing = paths.last().cloned();
        self.outputs.extend(paths);
        Ok(())
    }

    fn add_precompiled(&mut self, invocation: &Invocation, probe: &Probe) -> Result<(), Bypass> {
        let headers = probe.backend_values(Role::PrecompiledInput);
        self.headers = headers.map(Into::into).collect();
        for mapping in invocation.values(Role::ModuleInput) {
            // Without a name it is a header unit, whose macros `-E` may not see.
            let (_, path) = mapping.split_once_str("=").ok_or(Bypass::Modules)?;
            self.modules.push(path.into());
        }
        let has_modules = !self.modules.is_empty() || probe.makes == Some(Precompiled::Module);
        if has_modules && probe.major_version < OLDEST_CLANG_WITH_MODULES {
            return Err(Bypass::Modules);
        }
        let Some(kind) = probe.makes else {
            return Ok(());
        };
        let is_the_output = kind != Precompiled::Module || invocation.has("--precompile");
        let path = match is_the_output {
            true => &invocation.output,
            // Otherwise the object names a temporary file.
            false => last_value(&invocation.flags, &["-fmodule-output="]).ok_or(Bypass::Modules)?,
        };
        // Without `-c`, drivers name further files in other ways.
        if is_the_output && !probe.side_extensions.is_empty() && !invocation.has("-c") {
            return Err(Bypass::SideOutput);
        }
        self.makes = Some((kind, path.into()));
        self.is_incomparable |= probe.family == Family::Gcc;
        Ok(())
    }

    fn add_gcc_profiles(&mut self, call: &Call, probe: &Probe) -> Result<(), Bypass> {
        let flags = &probe.backend_flags;
        let has = |patterns| has(flags, patterns);
        let notes = last_value(flags, &["-fprofile-note="]);
        self.outputs.extend(notes.map(Into::into));
        let samples = last_value(flags, &["-fauto-profile="]);
        let samples = samples.or(has(&["-fauto-profile"]).then_some(b"fbdata.afdo"));
        self.inputs.extend(samples.map(Into::into));

        let is_seeded = has(&["-frandom-seed=*"]);
        self.is_incomparable = !is_seeded && has(COUNTING) && has(&["-flto*"]);
        let reads_counts = has(READING_COUNTS);
        // With `-frandom-seed` there is no timestamp by which to recognise a stale `.gcda` file, so
        // GCC removes that file.
        let removes_counts = is_seeded && has(&["-ftest-coverage"]);
        let is_overruled = has(&["-fno-random-seed", "-fno-test-coverage"]) || samples.is_some();
        let is_old = probe.major_version < OLDEST_GCC_WITH_COUNTS;
        match (reads_counts, removes_counts) {
            (false, false) => {}
            (true, false) if !is_old => self.optional_inputs.push(counts_path(call, flags)),
            (false, true) if !is_old && !is_overruled => {
                self.removed = Some(counts_path(call, flags));
            }
            (true, _) => return Err(Bypass::ProfileData),
            (false, _) => return Err(Bypass::Coverage),
        }
        Ok(())
    }
}

/// The extensions of the files that may be written beside the object. `flags` are those of all
/// programs that run.
pub(crate) fn extensions(flags: &[Flag]) -> Vec<&'static str> {
    let is_written = |(extension, patterns): &&(&str, &[&str])| {
        has(flags, patterns)
            || *extension == ".dwo" && has(flags, &["-split-dwarf-output", "--extract-dwo"])
    };
    EXTENSIONS
        .iter()
        .filter(is_written)
        .map(|it| it.0)
        .collect()
}

/// Whether the path of the profile data (`.gcda`) is derived from the object's name.
pub(crate) fn names_counts(flags: &[Flag], family: Family) -> bool {
    match family {
        Family::Gcc => has(flags, COUNTING) || has(flags, READING_COUNTS),
        _ => has(flags, &["-coverage-data-file*"]),
    }
}

/// Whether the names that the driver derived all come from `stem`, that of the probe's object.
pub(crate) fn follow_object(flags: &[Flag], stem: &[u8]) -> bool {
    let part = |name| last_value(flags, &[name]).unwrap_or_default();
    let base = match part("-auxbase-strip") {
        b"" => [part("-dumpdir"), part("-dumpbase")].concat(),
        base => base.to_vec(),
    };
    let derived = flags.iter().filter(|flag| flag.role == Role::AfterOutput);
    let mut names = derived.map(Flag::value).chain([base.as_slice()]);
    names.all(|name| name.is_empty() || name.contains_str(stem))
}

fn has(flags: &[Flag], patterns: &[&str]) -> bool {
    flags.iter().any(|flag| listed(patterns, &flag.word))
}

fn last_value<'a>(flags: &'a [Flag], names: &[&str]) -> Option<&'a [u8]> {
    let flag = flags.iter().rfind(|flag| listed(names, flag.name()))?;
    Some(flag.value())
}

/// Compilers and their versions disagree on the stem of any other name.
fn has_ordinary_extension(path: &[u8]) -> bool {
    let extension = extension(path);
    (2..=5).contains(&extension.len()) && file_name(path).len() > extension.len()
}

/// Where GCC keeps the `.gcda` file of this call's object.
fn counts_path(call: &Call, flags: &[Flag]) -> BString {
    let name = with_extension(&call.invocation.output, ".gcda");
    let Some(folder) = last_value(flags, FOLDER_OF_COUNTS) else {
        return name;
    };
    if name.starts_with(b"/") {
        return [folder, b"/", &name].concat().into();
    }
    let absolute = [&call.logical_folder, &b"/"[..], &name].concat();
    let within = last_value(flags, &["-fprofile-prefix-path="])
        .and_then(|prefix| absolute.strip_prefix(prefix))
        .map_or(&absolute[..], |rest| rest.trim_start_with(|c| c == '/'));
    let components = within.split_str("/");
    let components = components.map(|it| if it == b".." { b"^" } else { it });
    [folder, b"/", &bstr::join("#", components)].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::tests::call;
    use crate::probe::tests::gcc_probe;
    use crate::words;

    fn files(flags: &str, output: &str) -> Result<SideFiles, Bypass> {
        SideFiles::of(
            &call(&format!("-c a.c -o {output}")),
            &gcc_probe(flags)?,
            |_| None,
        )
    }

    #[test]
    fn outputs_are_named_like_the_object() {
        let found = files("-ftest-coverage -fstack-usage", "x.y/b.c.o").unwrap();
        assert_eq!(found.outputs, words("x.y/b.c.gcno x.y/b.c.su"));
        assert_eq!(files("-fstack-usage", "x/.o"), Err(Bypass::SideOutput));
        assert_eq!(files("-O2", "x/.o"), Ok(SideFiles::default()));
    }

    #[test]
    fn counts_are_found_as_gcc_finds_them() {
        for (flags, output, path) in [
            ("-fprofile-use", "x/b.o", "x/b.gcda"),
            ("-fprofile-use=p", "../x/b.o", "p/#src#^#x#b.gcda"),
            ("-fprofile-use=p -fprofile-dir=q", "/b.o", "q//b.gcda"),
            (
                "-fprofile-use=p -fprofile-prefix-path=/src",
                "x/b.o",
                "p/x#b.gcda",
            ),
        ] {
            assert_eq!(files(flags, output).unwrap().optional_inputs, [path]);
        }
    }
}
