use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::depfile::Target;
use crate::flag::{classify, look_up, may_name_file};
use crate::msvc::{ESCAPE, POSIX_QUOTING};
use crate::tables::{ASSEMBLER, BACKEND_INCLUDES, CLANG_BACKEND, DRIVER, listed};
use crate::{Bypass, Family, Flag, Probe, Role, side_files};

/// As an output, it is neither written nor read.
pub const NOWHERE: &str = "/dev/null";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    C,
    Cxx,
    /// Assembly that goes through the preprocessor.
    Assembly,
    Cuda,
}

impl Language {
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"c" | b"c-header" => Some(Self::C),
            b"c++" | b"c++-header" | b"c++-module" => Some(Self::Cxx),
            b"cuda" => Some(Self::Cuda),
            b"assembler-with-cpp" => Some(Self::Assembly),
            _ => None,
        }
    }

    pub(crate) fn of_extension(extension: &[u8]) -> Option<Self> {
        match extension {
            b".c" | b".h" => Some(Self::C),
            b".hh" | b".hpp" | b".hxx" | b".cppm" | b".ccm" | b".cxxm" => Some(Self::Cxx),
            b".cc" | b".cp" | b".cpp" | b".cxx" | b".c++" | b".C" | b".CPP" => Some(Self::Cxx),
            b".cu" => Some(Self::Cuda),
            b".S" | b".sx" => Some(Self::Assembly),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DepfileRequest {
    pub path: BString,
    /// `-MD` rather than `-MMD`.
    pub system_headers: bool,
    /// `-MP`.
    pub phony_targets: bool,
    explicit_targets: Vec<Target>,
    /// Asked for with `-Wp,`, which hides the output's name from GCC's preprocessor.
    forwarded: bool,
    /// Its target is within the same `-Wp,`, which Clang reads in another way.
    pub(crate) is_for_gcc_alone: bool,
}

/// A command that compiles one source to one object and is fully understood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub source: BString,
    pub output: BString,
    pub depfile: Option<DepfileRequest>,
    /// All other flags, in order. `-c` is left out unless the call would do without it.
    pub flags: Vec<Flag>,
    pub is_msvc_style: bool,
}

impl Invocation {
    /// Reads the arguments that follow the compiler's name, with response files expanded.
    pub fn parse(args: &[BString]) -> Result<Self, Bypass> {
        let mut all = classify(args, DRIVER);
        let precompiles = precompiles(&all);
        let has = |word: &str| all.iter().any(|flag| flag.word == word);
        let (checks_only, stops_at_assembly) = (has("-fsyntax-only"), has("-S"));
        let other_ends = [precompiles.is_some(), checks_only, stops_at_assembly];
        match other_ends.into_iter().filter(|&is_asked| is_asked).count() {
            0 if has("-c") => {}
            1 => {}
            _ => return Err(Bypass::NotCompiling),
        }
        // Its comments quote the command and any file.
        if stops_at_assembly && has("-fverbose-asm") {
            return Err(Bypass::UnsupportedFlag);
        }
        let mut is_backend_value = false;
        for flag in &mut all {
            let is_forwarded = flag.role == Role::ToBackend && flag.name().starts_with(b"-Xclang");
            if is_forwarded && is_backend_value {
                (flag.role, is_backend_value) = (Role::NoSlices, false);
                continue;
            }
            is_backend_value |= is_forwarded && listed(BACKEND_INCLUDES, flag.value());
            flag.role = settle_role(flag)?;
        }
        let source = only_source(&all)?;
        let names = |role| all.iter().any(|flag| flag.role == role);
        match precompiles {
            // The families have different names for it.
            Some(kind) if !names(Role::Output) => return Err(kind),
            _ if checks_only && names(Role::Output) => return Err(Bypass::NotCompiling),
            _ => {}
        }
        let is_verbatim = verbatim_language(&all, &source).is_some();
        let needs_no_c = other_ends.contains(&true);
        // Drivers may warn of these, so they stay in the keys.
        for flag in &mut all {
            if is_verbatim && flag.role.is_for_depfile() || needs_no_c && flag.word == "-c" {
                flag.role = Role::NoSlices;
            }
        }
        let is_named = all.iter().any(|flag| flag.role == Role::Output);
        let mut invocation = Self::assemble(all, source)?;
        if !is_named && (checks_only || stops_at_assembly) {
            // The depfile is still that of the object.
            let name = invocation.output.clone();
            let targets = invocation.depfile.as_mut().filter(|it| !it.forwarded);
            let targets = targets.map(|it| &mut it.explicit_targets);
            if let Some(targets) = targets.filter(|it| it.is_empty()) {
                targets.push(Target { name, quoted: true });
            }
            invocation.output = match checks_only {
                true if invocation.depfile.is_some() => return Err(Bypass::UnsupportedDepfile),
                true => NOWHERE.into(),
                false => with_extension(&invocation.output, ".s"),
            };
        }
        invocation.with_ordinary_outputs()
    }

    /// Takes the outputs out of flags whose roles are settled.
    pub(crate) fn assemble(mut all: Vec<Flag>, source: BString) -> Result<Self, Bypass> {
        let output = match all
            .iter()
            .filter(|flag| flag.role == Role::Output)
            .collect::<Vec<_>>()[..]
        {
            [] => default_output(&source),
            [flag] => flag.value().into(),
            _ => return Err(Bypass::UnsupportedFlag),
        };
        let depfile = depfile_request(&all, &output)?;
        all.retain(|flag| {
            let is_taken = matches!(flag.role, Role::Operand | Role::CompileOnly | Role::Output);
            !is_taken && !flag.role.is_for_depfile()
        });
        let invocation = Self {
            source,
            output,
            depfile,
            flags: all,
            is_msvc_style: false,
        };
        invocation.with_ordinary_outputs()
    }

    pub(crate) fn with_ordinary_outputs(self) -> Result<Self, Bypass> {
        let is_special = |path: &BString| {
            path.is_empty() || path == "-" || *path == self.source && path != NOWHERE
        };
        let clashes = |it: &DepfileRequest| is_special(&it.path) || it.path == self.output;
        match is_special(&self.output) || self.depfile.as_ref().is_some_and(clashes) {
            true => Err(Bypass::SpecialOutput),
            false => Ok(self),
        }
    }

    pub fn has(&self, word: &str) -> bool {
        self.flags.iter().any(|flag| flag.word == word)
    }

    pub(crate) fn stops_before_object(&self) -> bool {
        self.has("-S") || self.has("-fsyntax-only")
    }

    /// The source's language, if it goes through no preprocessor.
    pub fn verbatim_language(&self) -> Option<Language> {
        verbatim_language(&self.flags, &self.source).filter(|_| !self.is_msvc_style)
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

    /// Flags whose whole effect shows in the preprocessor's output.
    pub fn preprocessor_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags
            .iter()
            .filter(|flag| flag.role.is_preprocessor_only())
    }

    /// The other flags, except those that choose colours.
    pub fn compiler_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags
            .iter()
            .filter(|flag| !flag.role.is_preprocessor_only() && flag.role != Role::Colour)
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &[u8]> {
        self.flags
            .iter()
            .filter(move |flag| flag.role == role)
            .map(Flag::value)
    }

    /// The targets that this call's depfile names; none if it has no depfile.
    pub fn depfile_targets(&self, family: Family) -> Vec<Target> {
        let Some(depfile) = &self.depfile else {
            return Vec::new();
        };
        if !depfile.explicit_targets.is_empty() {
            return depfile.explicit_targets.clone();
        }
        let name = match family {
            Family::Gcc if depfile.forwarded => default_output(&self.source),
            _ => self.output.clone(),
        };
        vec![Target { name, quoted: true }]
    }

    /// Arguments that write this call's depfile, if it has one, to `path`.
    pub(crate) fn depfile_args(&self, family: Family, path: &[u8]) -> Vec<BString> {
        let Some(request) = &self.depfile else {
            return Vec::new();
        };
        let kind = if request.system_headers {
            "-MD"
        } else {
            "-MMD"
        };
        let mut args = vec![kind.into()];
        args.extend(request.phony_targets.then(|| "-MP".into()));
        args.extend(["-MF".into(), path.into()]);
        for target in self.depfile_targets(family) {
            let flag = if target.quoted { "-MQ" } else { "-MT" };
            args.extend([flag.into(), target.name]);
        }
        for arg in args.iter_mut().filter(|_| self.is_msvc_style) {
            *arg = [ESCAPE, arg].concat().into();
        }
        args
    }

    /// Arguments that make this call's outputs under other names.
    pub fn diverted_args(&self, family: Family, object: &[u8], depfile: &[u8]) -> Vec<BString> {
        let mut args: Vec<BString> = self.flags.iter().flat_map(Flag::words).cloned().collect();
        args.extend(self.depfile_args(family, depfile));
        self.compile_args(args, object)
    }

    /// Arguments that compile the preprocessed `source` as this call would compile its own.
    pub fn trial_args(&self, probe: &Probe, source: &[u8], object: &[u8]) -> Vec<BString> {
        let language = match probe.language {
            Language::Cxx => "c++-cpp-output",
            _ => "cpp-output",
        };
        let mut args: Vec<BString> = self
            .compiler_flags()
            .flat_map(Flag::words)
            .cloned()
            .collect();
        if probe.family == Family::Clang {
            args.push("-Qunused-arguments".into());
        }
        args.extend(["-g0", "-Wno-error", "-x", language, "-c"].map(Into::into));
        args.extend([source.into(), "-o".into(), object.into()]);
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
}

fn verbatim_language(flags: &[Flag], source: &[u8]) -> Option<Language> {
    let named = flags.iter().rfind(|it| it.role == Role::SourceLanguage);
    let named = named.map(Flag::value).filter(|name| *name != b"none");
    match named.unwrap_or(extension(source)) {
        b"assembler" | b".s" => Some(Language::Assembly),
        b"cpp-output" | b".i" => Some(Language::C),
        b"c++-cpp-output" | b".ii" => Some(Language::Cxx),
        _ => None,
    }
}

/// For a call that makes a precompiled header or module and no object, the name of its kind.
fn precompiles(flags: &[Flag]) -> Option<Bypass> {
    let last = |role| {
        flags
            .iter()
            .rfind(|flag| flag.role == role)
            .map(Flag::value)
    };
    let is_header = match last(Role::SourceLanguage) {
        None | Some(b"none") => last(Role::Operand)
            .is_some_and(|source| listed(&[".h", ".hh", ".hpp", ".hxx"], extension(source))),
        Some(language) => language.ends_with(b"-header"),
    };
    match flags.iter().any(|flag| flag.word == "--precompile") {
        true => Some(Bypass::Modules),
        false => is_header.then_some(Bypass::PrecompiledHeader),
    }
}

/// Looks inside flags that carry others, and judges those that no table knows.
pub(crate) fn settle_role(flag: &Flag) -> Result<Role, Bypass> {
    match flag.role {
        Role::Refused(reason) => Err(reason),
        Role::ToPreprocessor => forwarded_to_preprocessor(flag),
        Role::ToAssembler => forwarded_to_assembler(flag.value()),
        Role::ToBackend => forwarded_to_backend(flag),
        Role::Unknown if may_name_file(&flag.word) => Err(Bypass::FileNamedByFlag),
        Role::Unknown if !matches!(flag.word[1], b'f' | b'm' | b'g') => {
            Err(Bypass::UnsupportedFlag)
        }
        role => Ok(role),
    }
}

fn forwarded_to_preprocessor(flag: &Flag) -> Result<Role, Bypass> {
    let is_macro = |part: &&[u8]| part.len() > 2 && listed(&["-D*", "-U*"], part);
    match flag.value().split_str(",").collect::<Vec<_>>()[..] {
        [b"-MD" | b"-MMD", _] | [b"-MD" | b"-MMD", _, b"-MT" | b"-MQ", _]
            if flag.next_word.is_none() =>
        {
            Ok(Role::Dependencies)
        }
        [b"-P"] => Ok(Role::NoSlices),
        ref parts if parts.iter().all(is_macro) => Ok(Role::Preprocessor),
        [first, ..] if first.starts_with(b"-M") => Err(Bypass::UnsupportedDepfile),
        _ => Err(Bypass::UnsupportedFlag),
    }
}

fn forwarded_to_assembler(options: &[u8]) -> Result<Role, Bypass> {
    let mut role = Role::Plain;
    let mut options = options.split_str(",");
    while let Some(option) = options.next() {
        if side_files::is_listing(option) {
            role = Role::NoSlices;
        } else if !listed(ASSEMBLER, option) {
            let writes = listed(&["-a*", "--MD*", "-MD*"], option);
            return Err(if writes {
                Bypass::SideOutput
            } else {
                Bypass::UnsupportedFlag
            });
        }
        if matches!(option, b"--defsym" | b"-I" | b"--debug-prefix-map") {
            options.next();
        }
        if listed(
            &["-g*", "--g*", "--compress*", "-L", "--keep-locals"],
            option,
        ) {
            role = Role::NoSlices;
        }
    }
    Ok(role)
}

fn forwarded_to_backend(flag: &Flag) -> Result<Role, Bypass> {
    const SIDE_EFFECTS: [&str; 9] = [
        "file", "list", "path", "dump", "print", "stats", "time-", "remark", "view",
    ];
    let option = flag.value();
    if flag.name().starts_with(b"-Xclang") {
        if option == b"-emit-pch" || listed(BACKEND_INCLUDES, option) {
            return Ok(Role::NoSlices);
        }
        if let Role::Refused(reason) = look_up(option, CLANG_BACKEND).role {
            return Err(reason);
        }
        if !listed(&["-f*", "-m*", "-W*", "-O*", "-disable-*", "-no-*"], option) {
            return Err(Bypass::UnsupportedFlag);
        }
    }
    if may_name_file(option) || SIDE_EFFECTS.iter().any(|hint| option.contains_str(hint)) {
        return Err(Bypass::FileNamedByFlag);
    }
    Ok(Role::NoSlices)
}

fn only_source(flags: &[Flag]) -> Result<BString, Bypass> {
    let mut operands = flags
        .iter()
        .enumerate()
        .filter(|(_, flag)| flag.role == Role::Operand);
    let (position, source) = operands.next().ok_or(Bypass::NoSource)?;
    if operands.next().is_some() {
        return Err(Bypass::SeveralSources);
    }
    if source.word == "-" {
        return Err(Bypass::StandardInput);
    }
    let language = match flags
        .iter()
        .rposition(|flag| flag.role == Role::SourceLanguage)
    {
        Some(late) if late > position => return Err(Bypass::UnsupportedFlag),
        Some(at) if flags[at].value() != b"none" => Language::named(flags[at].value()),
        _ => Language::of_extension(extension(&source.word)),
    };
    language
        .or(verbatim_language(flags, &source.word))
        .map(|_| source.word.clone())
        .ok_or(Bypass::UnsupportedLanguage)
}

pub(crate) fn depfile_request(
    flags: &[Flag],
    output: &[u8],
) -> Result<Option<DepfileRequest>, Bypass> {
    let with = |role| flags.iter().filter(move |flag| flag.role == role);
    let (phony, kinds): (Vec<_>, Vec<_>) =
        with(Role::Dependencies).partition(|flag| flag.word == "-MP");
    let named_path = with(Role::DepfilePath).next_back().map(Flag::value);
    let mut explicit_targets: Vec<_> = with(Role::DepfileTarget)
        .map(|flag| Target {
            name: flag.value().into(),
            quoted: flag.name() == b"-MQ",
        })
        .collect();
    let Some(kind) = kinds.first() else {
        let stray = named_path.is_some() || !phony.is_empty() || !explicit_targets.is_empty();
        return if stray {
            Err(Bypass::UnsupportedDepfile)
        } else {
            Ok(None)
        };
    };
    // The families disagree on which of two requests wins.
    let (forwarded, direct): (Vec<_>, Vec<_>) = kinds
        .iter()
        .map(|flag| split_request(flag))
        .partition(|(_, path)| path.is_some());
    let kind = split_request(kind).0;
    let forwarded_path = forwarded.first().and_then(|(_, path)| *path);
    if direct.iter().any(|other| other.0 != kind)
        || forwarded.iter().any(|it| *it != (kind, forwarded_path))
        || (forwarded_path.is_some() && named_path.is_some())
    {
        return Err(Bypass::UnsupportedDepfile);
    }
    let with_target = forwarded_path.and_then(|rest| rest.split_once_str(","));
    if let Some((_, target)) = with_target {
        let (flag, name) = target.split_at("-MT,".len());
        let is_alone = kinds.len() == 1 && explicit_targets.is_empty();
        if !is_alone || with_target.is_some_and(|(path, _)| path == NOWHERE.as_bytes()) {
            return Err(Bypass::UnsupportedDepfile);
        }
        explicit_targets.push(Target {
            name: name.into(),
            quoted: flag == b"-MQ,",
        });
    }
    let forwarded_path = with_target.map(|(path, _)| path).or(forwarded_path);
    let path = match forwarded_path.or(named_path) {
        Some(path) if path == NOWHERE.as_bytes() => return Ok(None),
        Some(path) => path.into(),
        None => with_extension(output, ".d"),
    };
    Ok(Some(DepfileRequest {
        path,
        system_headers: kind == b"-MD",
        phony_targets: !phony.is_empty(),
        explicit_targets,
        forwarded: direct.is_empty(),
        is_for_gcc_alone: with_target.is_some(),
    }))
}

/// `-MD` or `-MMD`, and what follows it within `-Wp,`.
fn split_request(flag: &Flag) -> (&[u8], Option<&[u8]>) {
    match flag.value().split_once_str(",") {
        Some((kind, path)) => (kind, Some(path)),
        None => (flag.name(), None),
    }
}

pub(crate) fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_once_str("/").map_or(path, |(_, name)| name)
}

pub(crate) fn extension(path: &[u8]) -> &[u8] {
    let name = file_name(path);
    name.rfind_byte(b'.').map_or(&[], |dot| &name[dot..])
}

pub(crate) fn with_extension(path: &[u8], new: &str) -> BString {
    [&path[..path.len() - extension(path).len()], new.as_bytes()]
        .concat()
        .into()
}

fn default_output(source: &[u8]) -> BString {
    with_extension(file_name(source), ".o")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    fn parse(line: &str) -> Result<Invocation, Bypass> {
        Invocation::parse(&words(line))
    }

    #[test]
    fn each_refusal_has_its_reason() {
        use Bypass::*;
        for (line, reason) in [
            ("a.c", NotCompiling),
            ("-c -E a.c", NotCompiling),
            ("-c", NoSource),
            ("-c a.c b.c", SeveralSources),
            ("-c -x c -", StandardInput),
            ("-c a.f90", UnsupportedLanguage),
            ("-c a.c -x c++", UnsupportedFlag),
            ("-c a.h", PrecompiledHeader),
            ("-c a.c -Xclang -chain-include -Xclang p", PrecompiledHeader),
            ("-c a.c -o -", SpecialOutput),
            ("-c a.c -MD -MF -", SpecialOutput),
            ("-c a.c -MF a.d", UnsupportedDepfile),
            ("-c a.c -MD -MMD", UnsupportedDepfile),
            ("-c a.c -Wa,-aglh=a.lst", SideOutput),
            ("-c a.c -Wa,@options", UnsupportedFlag),
            ("-c a.c -fnew-thing=dir/x", FileNamedByFlag),
            ("-c a.c -mllvm -stats", FileNamedByFlag),
            ("-c a.c --write-dependencies", UnsupportedFlag),
            ("-c a.c -Xclang -coverage-version=408*", Coverage),
            ("-c a.c -fthinlto-index=i", LinkTimeOptimization),
        ] {
            assert_eq!(parse(line), Err(reason), "{line}");
        }
    }

    #[test]
    fn flags_split_by_whom_they_steer() {
        let call = parse("-c -DA -O2 -I inc -Wp,-DB -fnew-thing -fdiagnostics-color a.c").unwrap();
        let spell = |flags: Vec<&Flag>| {
            flags
                .into_iter()
                .flat_map(Flag::words)
                .cloned()
                .collect::<Vec<_>>()
        };
        assert_eq!(
            spell(call.preprocessor_flags().collect()),
            words("-DA -I inc -Wp,-DB")
        );
        assert_eq!(
            spell(call.compiler_flags().collect()),
            words("-O2 -fnew-thing")
        );
    }

    #[test]
    fn default_names_follow_the_output() {
        for (line, output, depfile, gcc_target) in [
            ("-c src/a.b.c -MD", "a.b.o", "a.b.d", "a.b.o"),
            ("-c a.c -MMD -o x.y/out", "x.y/out", "x.y/out.d", "x.y/out"),
            ("-c a.c -MD -MF one -MF two -MT t", "a.o", "two", "t"),
            ("-c src/a.c -Wp,-MD,deps -o b.o", "b.o", "deps", "a.o"),
        ] {
            let call = parse(line).unwrap();
            assert_eq!(call.output, output);
            assert_eq!(call.depfile.as_ref().unwrap().path, depfile);
            assert_eq!(call.depfile_targets(Family::Gcc)[0].name, gcc_target);
        }
    }
}
