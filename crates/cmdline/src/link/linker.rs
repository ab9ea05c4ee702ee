//! The command lines of linkers, and of compiler drivers that only link.

use bstr::{BString, ByteSlice};

use super::{LinkCommand, LinkKind};
use crate::flag::classify;
use crate::path::{extension, file_name};
use crate::tables::{DRIVER, listed};
use crate::{Bypass, Flag, Role, expand_response_files};

/// The extensions, in lower case, of all that GCC or Clang would compile before linking.
#[rustfmt::skip]
const SOURCES: &[&str] = &[
    ".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hp", ".hpp", ".hxx", ".h++", ".tcc",
    ".i", ".ii", ".iih", ".iim", ".m", ".mm", ".mi", ".mii", ".s", ".sx", ".asm", ".cppm", ".ccm",
    ".cxxm", ".c++m", ".ixx", ".pcm", ".pch", ".gch", ".ast", ".ll", ".bc", ".cu", ".cui", ".hip",
    ".hipi", ".cl", ".cli", ".clcpp", ".hlsl", ".ifs", ".f", ".for", ".ftn", ".fpp", ".f77", ".f90",
    ".f95", ".f03", ".f08", ".d", ".di", ".dd", ".go", ".rs", ".mod", ".ads", ".adb",
];

/// Options of linkers, without their dashes.
#[rustfmt::skip]
const REFUSED: [(Bypass, &[&str]); 2] = [
    // Random bytes, or times and memory in the messages.
    (Bypass::Unrepeatable, &["shuffle-sections*", "randomize-section-padding*",
        "stats*", "perf", "time", "time=*", "time-trace*", "time-passes", "fmem-report*",
        "ftime-report*"]),
    // State that outlasts the link, or files that are written after it has ended.
    (Bypass::SideOutput, &["incremental*", "thinlto-cache-dir*", "cache-dir=*", "flto-incremental*",
        "separate-debug-file*", "repro*"]),
];

/// Libraries that a driver adds by itself.
const IMPLIED: [&str; 7] = ["c", "m", "stdc++", "c++", "gcc", "gcc_s", "pthread"];

/// Standard output and standard error, which a stored link would not see as they are.
const STREAMS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/fd/1", "/fd/2"];

/// Fails if a link in which some program is given these arguments cannot be cached.
pub fn check_linker_options(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<(), Bypass> {
    check_options(&expand_response_files(args, read)?)
}

fn check_options(args: &[BString]) -> Result<(), Bypass> {
    let refusal = |option: &BString| {
        let name = option.trim_start_with(|it| it == '-');
        let name = name.strip_prefix(b"plugin-opt=").unwrap_or(name);
        match name.ends_with(b"=uuid") {
            // GNU ld takes any unambiguous start of `--build-id`.
            true => Some(Bypass::Unrepeatable),
            false => REFUSED.iter().find(|it| listed(it.1, name)).map(|it| it.0),
        }
    };
    let mut options = args.iter().filter(|arg| arg.starts_with(b"-"));
    options.find_map(refusal).map_or(Ok(()), Err)
}

/// The arguments, with those for the linker taken out of `-Wl,` and of their own response files.
pub fn flatten(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<BString>, Bypass> {
    let mut words = Vec::new();
    for arg in args.iter().filter(|arg| *arg != "-Xlinker") {
        match arg.strip_prefix(b"-Wl,") {
            Some(list) => words.extend(list.split_str(",").map(BString::from)),
            None => words.push(arg.strip_prefix(b"--for-linker=").unwrap_or(arg).into()),
        }
    }
    expand_response_files(&words, read)
}

pub fn parse_driver(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<LinkCommand, Bypass> {
    let flags = classify(args, DRIVER);
    let does_more_than_link = |flag: &Flag| match flag.role {
        Role::CompileOnly | Role::Refused(Bypass::NotCompiling) => true,
        Role::SourceLanguage => flag.value() != b"none",
        Role::Operand => {
            flag.word == "-" || listed(SOURCES, &extension(&flag.word).to_ascii_lowercase())
        }
        _ => listed(
            &["-S", "-fsyntax-only", "--precompile", "--language*"],
            &flag.word,
        ),
    };
    let output = flags.iter().rfind(|flag| flag.role == Role::Output);
    let is_input = |flag: &Flag| {
        let is_for_linker = flag.word.starts_with(b"-Wl,") || flag.word == "-Xlinker";
        flag.role == Role::Operand || flag.name() == b"-l" || is_for_linker && output.is_some()
    };
    if flags.iter().any(does_more_than_link) || !flags.iter().any(is_input) {
        return Err(Bypass::NotCompiling);
    }
    if flags
        .iter()
        .any(|it| it.role == Role::Refused(Bypass::SideOutput))
    {
        return Err(Bypass::SideOutput);
    }
    command(&flatten(args, read)?, output.map_or(b"a.out", Flag::value))
}

pub fn parse_linker(args: &[BString]) -> Result<LinkCommand, Bypass> {
    let separate = args
        .windows(2)
        .rfind(|pair| pair[0] == "-o" || pair[0] == "--output");
    let joined = || {
        args.iter()
            .rev()
            .find_map(|arg| arg.strip_prefix(b"--output="))
    };
    let output = separate.map(|pair| pair[1].as_slice()).or_else(joined);
    command(args, output.ok_or(Bypass::NotCompiling)?)
}

fn command(args: &[BString], output: &[u8]) -> Result<LinkCommand, Bypass> {
    check_options(args)?;
    let is_stream = |arg: &BString| STREAMS.iter().any(|it| arg.ends_with_str(it));
    if output == b"-" || args.iter().any(is_stream) || may_be_input(args, output) {
        return Err(Bypass::SpecialOutput);
    }
    Ok(LinkCommand {
        kind: LinkKind::Binary,
        output: output.into(),
        compares_times: false,
    })
}

/// A linker looks at its output before it replaces it, so that look is not taken for an input. That
/// would be wrong if it also searched for a library of that name.
fn may_be_input(args: &[BString], output: &[u8]) -> bool {
    let name = file_name(output);
    let stem = name.strip_suffix(b".so").or(name.strip_suffix(b".a"));
    let library = stem.and_then(|stem| stem.strip_prefix(b"lib"));
    let words: Vec<_> = args.iter().map(|arg| arg.as_slice()).collect();
    let separate = words
        .windows(2)
        .filter(|pair| pair[0] == b"-l")
        .map(|pair| pair[1]);
    let joined = words
        .iter()
        .filter_map(|it| it.strip_prefix(b"--library=").or(it.strip_prefix(b"-l")));
    let mut searched = separate.chain(joined).chain(IMPLIED.map(str::as_bytes));
    searched.any(|it| Some(it) == library || it.strip_prefix(b":") == Some(name))
}
