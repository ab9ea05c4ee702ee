//! Whether a program can tell that its headers were precompiled, by their paths.
//!
//! Clang stores an absolute path without `.` or doubled slashes for each precompiled file.
//! `__FILE__` is expanded before that. But `__builtin_FILE`, `std::source_location` and type names
//! such as `(lambda at inc/a.h:3:9)` are spelled when a use is compiled, from the stored path.

use bstr::{BString, ByteSlice};
use recut_object::program_holds;
use recut_syntax::Marker;
use recut_syntax::scan::{is_word_byte, line_end};

use crate::source::{skip_space, token_end};
use crate::{Options, Refusal, refuse};

const PATH_BUILTINS: [&str; 2] = ["__builtin_FILE", "__builtin_source_location"];
const TYPE_NAME_BUILTINS: [&str; 5] = [
    "__PRETTY_FUNCTION__",
    "__FUNCSIG__",
    "__builtin_FUNCSIG",
    "__builtin_FUNCTION",
    "__builtin_dump_struct",
];
/// These name a type only in a conversion function: `operator (lambda at inc/a.h:3:9)`.
const FUNCTION_NAMES: [&[u8]; 3] = [b"__func__", b"__FUNCTION__", b"L__FUNCTION__"];
/// In tokens. A longer one is taken to read its name.
const LONGEST_CONVERSION: usize = 4096;
/// How Clang starts the names of unnamed types.
const UNNAMED_TYPES: [&str; 5] = [
    "(lambda at ",
    "(unnamed ",
    "(anonymous class at ",
    "(anonymous struct at ",
    "(anonymous union at ",
];

#[derive(Default)]
pub struct Paths {
    /// The names, without folders, of the headers whose stored path is another than the plain one.
    respelled: Vec<BString>,
    are_read: bool,
}

impl Paths {
    /// `printed` is the preamble's preprocessed text.
    pub(crate) fn of(printed: &[u8], options: Options) -> Self {
        if !options.clang {
            return Self::default();
        }
        let markers = printed.lines().filter_map(Marker::parse);
        let paths = markers
            .map(|marker| marker.path())
            .filter(|path| is_respelled(path));
        let mut respelled: Vec<BString> = paths
            .filter_map(|path| Some(path.rsplit_str("/").next()?.into()))
            .collect();
        respelled.sort_unstable();
        respelled.dedup();
        Self {
            are_read: !respelled.is_empty() && reads_paths(printed, options),
            respelled,
        }
    }

    /// Fails if the program may compute with a stored path, which need leave no trace in the
    /// object. `printed` has the text after the preamble.
    pub(crate) fn check(&self, printed: &[u8], options: Options) -> Result<(), Refusal> {
        match self.respelled.first() {
            Some(name) if self.are_read || reads_paths(printed, options) => refuse(format!(
                "its code can read the path of {name}, which Clang would spell differently"
            )),
            _ => Ok(()),
        }
    }

    /// Fails if a string in the program, such as an assertion's, names a type by a stored path.
    pub fn check_object(&self, object: &[u8]) -> Result<(), Refusal> {
        if self.respelled.is_empty() || !spells_positions(object) {
            return Ok(());
        }
        let is_held =
            |name: &&BString| program_holds(object, &[&name[..], b":"].concat()) != Ok(false);
        match self.respelled.iter().find(is_held) {
            Some(name) => refuse(format!("Clang spells the path of {name} differently")),
            None => Ok(()),
        }
    }
}

fn is_respelled(path: &[u8]) -> bool {
    let is_file = !matches!(path, b"<built-in>" | b"<command line>");
    is_file && (!path.starts_with(b"/") || path.contains_str("/./") || path.contains_str("//"))
}

fn reads_paths(printed: &[u8], options: Options) -> bool {
    // OpenMP's runtime is then told where each region is.
    options.openmp && options.debug_info
        || PATH_BUILTINS.iter().any(|name| printed.contains_str(name))
        || computes_with_type_names(printed)
}

/// An assertion does not: it hands the name to the library, so the object holds it as it is.
pub(crate) fn computes_with_type_names(printed: &[u8]) -> bool {
    let is_computed = |at: usize| {
        let line = printed[..at].rsplit_str("\n").next().unwrap_or_default();
        !line.starts_with(b"#define ") && !ends_in_assertion(line)
    };
    let mut uses = TYPE_NAME_BUILTINS
        .iter()
        .flat_map(|name| printed.find_iter(name));
    uses.any(is_computed) || has_conversion_that_reads_its_name(printed)
}

fn has_conversion_that_reads_its_name(printed: &[u8]) -> bool {
    let reads_name = |at: usize| {
        let before = &printed[..at];
        let is_in_directive = || {
            let line = before.rsplit_str("\n").next();
            line.is_some_and(|line| line.starts_with(b"#"))
        };
        !before.last().is_some_and(|&byte| is_word_byte(byte))
            && may_convert_to_class(tokens(&printed[at..]))
            && !is_in_directive()
            && reads_function_name(tokens(&printed[at..]))
    };
    FUNCTION_NAMES.iter().any(|name| printed.contains_str(name))
        && printed.find_iter("operator").any(reads_name)
}

fn may_convert_to_class<'a>(mut tokens: impl Iterator<Item = &'a [u8]>) -> bool {
    match [(); 3].map(|()| tokens.next().unwrap_or_default()) {
        [_, b"new" | b"delete" | b"co_await", _] | [_, b"bool" | b"int", b"("] => false,
        [b"operator", [first, ..], _] => is_word_byte(*first) || *first == b':',
        _ => false,
    }
}

/// Takes the tokens from a function's name on, and stops at the end of its declaration.
fn reads_function_name<'a>(tokens: impl Iterator<Item = &'a [u8]>) -> bool {
    let (mut depth, mut follows_block) = (0, false);
    for (count, token) in tokens.enumerate() {
        match token {
            _ if count == LONGEST_CONVERSION || FUNCTION_NAMES.contains(&token) => return true,
            b";" | b")" | b"]" | b"}" if depth == 0 => return false,
            b"(" | b"[" | b"{" => depth += 1,
            b")" | b"]" | b"}" => depth -= 1,
            // The block was a requirement, or has handlers.
            b"and" | b"or" | b"try" | b"catch" => {}
            _ if follows_block && is_word_byte(token[0]) => return false,
            _ => {}
        }
        follows_block = depth == 0 && token == b"}";
    }
    false
}

/// Of preprocessed text, without its directives. Each punctuation byte is one.
fn tokens(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = skip_space(printed, end).unwrap_or(end);
            match printed.get(start)? {
                b'\n' => end = start + 1,
                b'#' => end = line_end(printed, start),
                _ => {
                    end = token_end(printed, start).unwrap_or(start + 1);
                    return Some(&printed[start..end]);
                }
            }
        }
    })
}

/// Whether the next argument follows the line number in a call like `__assert_fail`.
fn ends_in_assertion(line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    let line = line.strip_suffix(b"__extension__").unwrap_or(line);
    let Some((_, arguments)) = line.rsplit_once_str("assert_fail") else {
        return false;
    };
    let after_file = arguments.rsplit_str("\"").next().unwrap_or_default();
    let is_filler = |byte: &u8| byte.is_ascii_digit() || b", ".contains(byte);
    after_file.iter().all(is_filler)
}

/// Whether the program has positions in strings that Clang made.
pub fn spells_positions(object: &[u8]) -> bool {
    let is_held = |start: &&str| program_holds(object, start.as_bytes()) != Ok(false);
    UNNAMED_TYPES.iter().any(is_held)
}
