//! The command lines of GCC and Clang.

use bstr::BString;

use crate::flag::classify;
use crate::forwarded::final_role;
use crate::language::verbatim_language;
use crate::path::{extension, with_extension};
use crate::tables::{BACKEND_INCLUDES, DRIVER, listed};
use crate::{Bypass, Flag, Invocation, Language, NOWHERE, Role};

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
        // `-fverbose-asm` copies the command line, and lines of any file, into comments in the
        // output.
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
            flag.role = final_role(flag)?;
        }
        let source = only_source(&all)?;
        let names = |role| all.iter().any(|flag| flag.role == role);
        match precompiles {
            // GCC and Clang have different default names for a precompiled output.
            Some(kind) if !names(Role::Output) => return Err(kind),
            _ if checks_only && names(Role::Output) => return Err(Bypass::NotCompiling),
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
        let is_named = all.iter().any(|flag| flag.role == Role::Output);
        let mut invocation = Self::assemble(all, source)?;
        if !is_named && (checks_only || stops_at_assembly) {
            // The depfile is still that of the object.
            if let Some(depfile) = &mut invocation.depfile {
                depfile.keep_target(&invocation.output);
            }
            invocation.output = match checks_only {
                true if invocation.depfile.is_some() => return Err(Bypass::UnsupportedDepfile),
                true => NOWHERE.into(),
                false => with_extension(&invocation.output, ".s"),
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
