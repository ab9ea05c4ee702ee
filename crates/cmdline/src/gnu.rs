//! The command lines of GCC and Clang.

use bstr::BString;

use crate::flag::classify;
use crate::forwarded::settle_roles;
use crate::language::verbatim_language;
use crate::path::{extension, with_extension};
use crate::tables::{DRIVER, listed};
use crate::{Bypass, Flag, Invocation, Language, NOWHERE, Role};

impl Invocation {
    /// Reads the arguments that follow the compiler's name, with response files expanded.
    pub fn parse(args: &[BString]) -> Result<Self, Bypass> {
        let mut all = classify(args, DRIVER);
        let precompiles = precompiles(&all);
        let has = |word: &str| all.iter().any(|flag| flag.word == word);
        let (checks_only, stops_at_assembly) = (has("-fsyntax-only"), has("-S"));
        let is_scan = has("-E") && all.iter().any(|it| it.name() == b"-fdeps-file=");
        let other_ends = [
            precompiles.is_some(),
            checks_only,
            stops_at_assembly,
            is_scan,
        ];
        match other_ends.into_iter().filter(|&is_asked| is_asked).count() {
            0 if has("-c") => {}
            1 => {}
            _ => return Err(Bypass::NotCompiling),
        }
        let emits_llvm = has("-emit-llvm");
        for flag in &mut all {
            match flag.word.as_slice() {
                b"-E" if is_scan => flag.role = Role::NoSlices,
                // Its comments quote the command, and lines of the sources.
                b"-fverbose-asm" if stops_at_assembly => flag.role = Role::RecordsCommand,
                _ => {}
            }
        }
        settle_roles(&mut all)?;
        let source = only_source(&all)?;
        let names = |role| all.iter().any(|flag| flag.role == role);
        let (is_named, has_depfile) = (names(Role::Output), names(Role::Dependencies));
        match precompiles {
            Some(kind) if !is_named && (kind == Bypass::Modules || has_depfile) => {
                return Err(kind);
            }
            _ if checks_only && is_named || is_scan && !is_named => {
                return Err(Bypass::NotCompiling);
            }
            // These have other default targets than a compile.
            _ if (is_scan || emits_llvm && !is_named)
                && has_depfile
                && !names(Role::DepfileTarget) =>
            {
                return Err(Bypass::UnsupportedDepfile);
            }
            _ => {}
        }
        let is_verbatim = verbatim_language(&all, &source).is_some();
        let needs_no_c = other_ends.contains(&true);
        // These flags have no effect here, but drivers may warn that they are unused, so they stay
        // in the keys.
        for flag in &mut all {
            if is_verbatim && flag.role.is_for_depfile() || needs_no_c && flag.word == "-c" {
                flag.role = Role::NoSlices;
            }
        }
        let mut invocation = Self::assemble(all, source)?;
        if !is_named && (needs_no_c || emits_llvm) {
            // The depfile is still that of the object.
            if let Some(depfile) = &mut invocation.depfile {
                depfile.keep_target(&invocation.output);
            }
            invocation.has_gccs_default_name = precompiles.is_some();
            invocation.output = match (stops_at_assembly, emits_llvm) {
                _ if checks_only && invocation.depfile.is_some() => {
                    return Err(Bypass::UnsupportedDepfile);
                }
                _ if checks_only => NOWHERE.into(),
                _ if precompiles.is_some() => [&invocation.source, &b".gch"[..]].concat().into(),
                (true, true) => with_extension(&invocation.output, ".ll"),
                (true, false) => with_extension(&invocation.output, ".s"),
                (false, _) => with_extension(&invocation.output, ".bc"),
            };
        }
        invocation.with_ordinary_outputs()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Family, words};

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
            ("-c a.h -MD", PrecompiledHeader),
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
