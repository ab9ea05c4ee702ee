//! MSVC-style command lines, as `clang-cl` reads them.

pub(crate) mod response;
mod table;

use bstr::{BString, ByteSlice};

use crate::depfile_request::depfile_request;
use crate::flag::{Match, classify, classify_by, look_up};
use crate::forwarded::final_role;
use crate::path::{extension, file_name, with_extension};
use crate::tables::{DRIVER, listed};
use crate::{Bypass, Flag, Invocation, Language, Role};
use table::{FROM_CLANG, MSVC};

/// Leads recut's own commands, so that a response file for them is written one way for all.
pub const POSIX_QUOTING: &str = "--rsp-quoting=posix";
/// Goes before a flag in Clang's usual spelling.
pub(crate) const ESCAPE: &[u8] = b"/clang:";

/// The driver goes by its own name, unless a flag overrules that.
pub(crate) fn is_msvc_style(program: &[u8], typed_args: &[BString]) -> bool {
    let mut modes = typed_args.iter();
    match modes.rfind(|arg| arg.starts_with(b"--driver-mode=")) {
        Some(mode) => mode == "--driver-mode=cl",
        None => is_microsofts(program) || file_name(program).contains_str("clang-cl"),
    }
}

pub(crate) fn is_microsofts(program: &[u8]) -> bool {
    let name = file_name(program);
    name.eq_ignore_ascii_case(b"cl") || name.eq_ignore_ascii_case(b"cl.exe")
}

impl Invocation {
    pub(crate) fn parse_msvc(args: &[BString]) -> Result<Self, Bypass> {
        let end = args.iter().position(|arg| arg == "--");
        let (options, files) = args.split_at(end.unwrap_or(args.len()));
        let all = classify_by(options, look_up_msvc);
        if !all.iter().any(|flag| flag.role == Role::CompileOnly) {
            return Err(Bypass::NotCompiling);
        }
        let mut sources: Vec<BString> = files.iter().skip(1).cloned().collect();
        let (mut flags, mut outputs, mut escaped) = (Vec::new(), Vec::new(), Vec::new());
        for flag in all {
            match (flag.role, flag.name().get(1..).unwrap_or_default()) {
                (Role::CompileOnly, _) => {}
                (Role::Operand, _) => sources.push(flag.word),
                (Role::Output, _) => outputs.push(flag),
                (Role::SourceLanguage, name @ (b"Tc" | b"Tp")) => {
                    sources.push(flag.value().into());
                    let for_all = [b"/", &name.to_ascii_uppercase()[..]].concat();
                    flags.push(Flag::new(Role::SourceLanguage, &for_all, None));
                }
                (Role::ToBackend, b"clang:") => escaped.push(flag.value().into()),
                _ => flags.push(settled(flag)?),
            }
        }
        let source = only_source(sources, &flags)?;
        let output = match &outputs[..] {
            [] => object_name(b"", &source),
            [flag] => object_name(flag.value(), &source),
            _ => return Err(Bypass::UnsupportedFlag),
        };
        let (for_depfile, others): (Vec<_>, Vec<_>) = classify(&escaped, DRIVER)
            .into_iter()
            .partition(|flag| flag.role.is_for_depfile());
        for flag in others {
            flags.extend(unescaped(&flag)?);
        }
        let depfile = depfile_request(&for_depfile, &output)?;
        let names = |role| for_depfile.iter().any(|flag| flag.role == role);
        // The defaults do not follow `/Fo`.
        if depfile.is_some() && !(names(Role::DepfilePath) && names(Role::DepfileTarget)) {
            return Err(Bypass::UnsupportedDepfile);
        }
        let invocation = Self {
            source,
            output,
            depfile,
            flags,
            is_msvc_style: true,
            has_gccs_default_name: false,
        };
        invocation.with_ordinary_outputs()
    }
}

fn look_up_msvc(word: &[u8]) -> Match {
    let Some(name) = word.strip_prefix(b"/") else {
        return look_up(word, &[MSVC, FROM_CLANG]);
    };
    let mut found = look_up(&[b"-", name].concat(), &[MSVC]);
    if found.role == Role::Unknown {
        found.role = Role::Operand;
    }
    found
}

/// A flag that is not MSVC's is judged as Clang's.
fn settled(mut flag: Flag) -> Result<Flag, Bypass> {
    if flag.role == Role::Unknown && listed(&["-f*", "-m*", "-g*"], &flag.word) {
        let as_clangs = classify(std::slice::from_ref(&flag.word), DRIVER);
        flag = as_clangs.into_iter().next().unwrap_or(flag);
    }
    flag.role = final_role(&flag)?;
    match flag.role {
        Role::ModuleInput | Role::NamedOutput => Err(Bypass::Modules),
        _ => Ok(flag),
    }
}

/// A flag that came through `/clang:`, as it was typed. The probe shows what it does.
fn unescaped(flag: &Flag) -> Result<Vec<Flag>, Bypass> {
    let role = final_role(flag)?;
    let is_understood = matches!(
        role,
        Role::Plain | Role::NoSlices | Role::Unknown | Role::Colour | Role::Volatile
    );
    if !is_understood || listed(&["-P", "-S", "-fsyntax-only", "--precompile"], &flag.word) {
        return Err(Bypass::UnsupportedFlag);
    }
    let escape = |word: &BString| Flag::new(role, &[ESCAPE, word].concat(), None);
    Ok(flag.words().map(escape).collect())
}

fn only_source(mut sources: Vec<BString>, flags: &[Flag]) -> Result<BString, Bypass> {
    let source = sources.pop().ok_or(Bypass::NoSource)?;
    let languages = flags.iter().filter(|it| it.role == Role::SourceLanguage);
    let is_ordinary = || {
        let language = Language::of_extension(extension(&source));
        matches!(language, Some(Language::C | Language::Cxx))
            && !listed(&[".h*", ".cppm", ".ccm", ".cxxm"], extension(&source))
    };
    match languages.count() {
        _ if !sources.is_empty() => Err(Bypass::SeveralSources),
        _ if source == "-" => Err(Bypass::StandardInput),
        0 if !is_ordinary() => Err(Bypass::UnsupportedLanguage),
        0 | 1 => Ok(source),
        _ => Err(Bypass::UnsupportedFlag),
    }
}

fn object_name(value: &[u8], source: &[u8]) -> BString {
    match file_name(value) {
        b"" => with_extension(&[value, file_name(source)].concat(), ".obj"),
        name if !name.contains(&b'.') => [value, b".obj"].concat().into(),
        _ => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    fn read(program: &str, line: &str) -> Result<Invocation, Bypass> {
        Invocation::read(program.as_bytes(), &words(line), &|_| None)
    }

    #[test]
    fn sources_and_objects_are_found() {
        for (line, source, object) in [
            ("/c src/a.c", "src/a.c", "a.obj"),
            ("-c -MD -Fox.y/b /tmp/a.cc", "/tmp/a.cc", "x.y/b.obj"),
            ("/c /Foout/ -- /Users/a.c", "/Users/a.c", "out/a.obj"),
            ("/c /Fo: b.o /Tp a.txt", "a.txt", "b.o"),
        ] {
            let call = read("/bin/clang-cl-19", line).unwrap();
            assert_eq!((call.source, call.output), (source.into(), object.into()));
        }
    }

    #[test]
    fn each_refusal_has_its_reason() {
        use Bypass::*;
        for (program, line, reason) in [
            ("clang-cl", "a.c", NotCompiling),
            ("clang-cl", "/c /Users/a.c", NoSource),
            ("clang-cl", "/c /unknown a.c", SeveralSources),
            ("clang-cl", "/c -unknown a.c", UnsupportedFlag),
            ("clang-cl", "/c -Zi a.c", ProgramDatabase),
            ("clang-cl", "/c /Yuall.h a.c", PrecompiledHeader),
            ("clang-cl", "/c /FAs a.c", SideOutput),
            ("clang-cl", "/c -ftime-trace a.c", SideOutput),
            ("clang-cl", "/c /clang:-save-temps a.c", SideOutput),
            ("clang-cl", "/c /clang:-MD a.c", UnsupportedDepfile),
            ("clang", "--driver-mode=cl /c /ZI a.c", ProgramDatabase),
            ("CL.EXE", "/c /Zi a.c", ProgramDatabase),
            ("cl.exe", "/c /Z7 a.c", UnknownCompiler),
        ] {
            assert_eq!(read(program, line), Err(reason), "{line}");
        }
    }
}
