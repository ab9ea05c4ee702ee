//! Finds `__has_builtin` queries whose answer under `-E` may differ from that in a compile.
//!
//! A compiler parses as it preprocesses, and what it has parsed can add or hide a builtin:
//!
//! - In C, GCC adds the builtins of an instruction set at a `target` pragma or attribute, and hides
//!   a builtin once its name is declared. In C++ it reads all text first, so this holds only for
//!   what a precompiled header has declared.
//! - In C++, Clang gives up a trait such as `__is_pointer` once a class takes its name.

use bstr::{BString, ByteSlice};
use memchr::memmem;
use recut_budget::spend;
use recut_cmdline::{Bypass, Family, Language, Probe};
use rustc_hash::FxHashSet;

use crate::directives::{is_word_byte, normalize, split_word, words};
use crate::preprocessed::{definitions, outside_definitions, reachable_words};

const QUERY_OPERATORS: [&str; 2] = ["__has_builtin", "__is_identifier"];
/// What follows `__builtin_` in the names of builtins that belong to an instruction set.
#[rustfmt::skip]
const TARGETS: &[&str] = &[
    "ia32_", "aarch64_", "arm_", "neon_", "mve_", "sve_", "altivec_", "vsx_", "vec_", "mma_",
    "crypto_", "ppc_", "s390_", "riscv_", "loongarch_", "lsx_", "lasx_", "mips_", "msa_",
];

/// Nearly all macros that ask have one of these in their names.
const USUAL_NAMES: [&str; 4] = ["_builtin", "_BUILTIN", "_is_identifier", "_has_keyword"];
const LONGEST_TYPE: usize = 1024;

/// A macro that is called, and a word among its arguments.
pub type Argument = (BString, BString);

/// The names that a unit may pass to `__has_builtin` or `__is_identifier`.
#[derive(Default)]
pub struct BuiltinQueries {
    names: FxHashSet<BString>,
    /// Some name is put together with `##`, and could be any.
    has_pasted_name: bool,
}

/// The macros that pass an argument on to such a query, like `#define HAS(x) __has_builtin(x)`, and
/// the names that macro bodies query themselves.
pub struct QueryMacros {
    macros: FxHashSet<BString>,
    pasting: FxHashSet<BString>,
    in_bodies: Vec<Argument>,
}

fn has_usual_name(text: &[u8]) -> bool {
    USUAL_NAMES.iter().any(|part| text.contains_str(part))
}

/// The [`arguments`] of macros with a usual name. They depend on the source alone.
pub fn usual_arguments(source: &[u8]) -> Option<Vec<Argument>> {
    match has_usual_name(&normalize(source)) {
        true => arguments(source, has_usual_name),
        false => Some(Vec::new()),
    }
}

/// The arguments of calls to `wanted` macros in a source, outside comments, strings and `#define`.
pub fn arguments(source: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Option<Vec<Argument>> {
    let find = || {
        calls(
            &without_comments_and_definitions(&normalize(source)),
            wanted,
        )
    };
    recut_budget::within(source.len(), find).ok()
}

fn without_comments_and_definitions(mut text: &[u8]) -> Vec<u8> {
    let mut code = Vec::with_capacity(text.len());
    while let Some(at) = text.find_byteset(b"/\"'#") {
        code.extend_from_slice(&text[..at]);
        let rest = &text[at..];
        let line = || rest.find_byte(b'\n').unwrap_or(rest.len());
        let length = match rest {
            [b'/', b'*', inside @ ..] => inside.find("*/").map_or(rest.len(), |end| end + 4),
            [b'/', b'/', ..] => line(),
            [b'\'', b'"', b'\'', ..] => 3,
            [b'\'', b'\\', b'"', b'\'', ..] => 4,
            [b'"', ..] => string_length(rest),
            [b'#', name @ ..] if split_word(name.trim_ascii_start()).0 == b"define" => {
                // A comment that starts on this line may go on after it.
                let end = line();
                let comment = rest[..end].rfind("/*");
                comment
                    .filter(|&at| !rest[at..end].contains(&b'"'))
                    .unwrap_or(end)
            }
            _ => 1,
        };
        code.push(b' ');
        text = &rest[length..];
    }
    code.extend_from_slice(text);
    code
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match text.get(at) {
            None | Some(b'\n') => return at.min(text.len()),
            Some(b'"') => return at + 1,
            Some(b'\\') => at += 2,
            Some(_) => at += 1,
        }
    }
}

fn calls(code: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Vec<Argument> {
    let mut found = Vec::new();
    for open in memchr::memchr_iter(b'(', code) {
        let callee = last_word(code[..open].trim_ascii_end());
        if wanted(callee) {
            let mut depth = 0;
            let closes = |&byte: &u8| {
                depth += i32::from(byte == b'(') - i32::from(byte == b')');
                depth == 0
            };
            let length = code[open..]
                .iter()
                .position(closes)
                .unwrap_or(code.len() - open);
            spend(length);
            let inside = words(&code[open..open + length]);
            found.extend(inside.map(|word| (callee.into(), word.into())));
        }
    }
    found
}

fn last_word(text: &[u8]) -> &[u8] {
    let length = text
        .iter()
        .rev()
        .take_while(|&&byte| is_word_byte(byte))
        .count();
    &text[text.len() - length..]
}

impl QueryMacros {
    /// From the output of `-E -dD`.
    pub fn of(text: &[u8]) -> Option<Self> {
        recut_budget::within(text.len(), || Self::find(text)).ok()
    }

    fn find(text: &[u8]) -> Self {
        let mut pending: Vec<BString> = QUERY_OPERATORS.map(Into::into).into();
        let mut query_macros = Self {
            macros: pending.iter().cloned().collect(),
            pasting: FxHashSet::default(),
            in_bodies: Vec::new(),
        };
        let all: Vec<_> = definitions(text).map(split_word).collect();
        while let Some(query_macro) = pending.pop() {
            let finder = memmem::Finder::new(&query_macro);
            spend(all.len() * 16);
            for &(name, rest) in all.iter().filter(|(_, rest)| finder.find(rest).is_some()) {
                let halves = rest
                    .strip_prefix(b"(")
                    .and_then(|it| it.split_once_str(")"));
                let (parameters, body) = halves.unwrap_or((b"", rest));
                let is_parameter =
                    |word: &[u8]| word == b"__VA_ARGS__" || words(parameters).any(|it| it == word);
                let (forwarded, fixed): (Vec<_>, Vec<_>) =
                    calls(body, |callee| callee == query_macro)
                        .into_iter()
                        .partition(|(_, word)| is_parameter(word));
                query_macros.in_bodies.extend(fixed);
                if forwarded.is_empty() && body.trim_ascii() != query_macro {
                    continue;
                }
                let is_pasting =
                    body.contains_str("##") || query_macros.pasting.contains(&query_macro);
                let has_begun_pasting = is_pasting && query_macros.pasting.insert(name.into());
                if query_macros.macros.insert(name.into()) || has_begun_pasting {
                    pending.push(name.into());
                }
            }
        }
        query_macros
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.macros.contains(name.as_bstr())
    }

    pub fn are_all_usual(&self) -> bool {
        self.macros.iter().all(|name| has_usual_name(name))
    }

    /// `in_files` are the [`arguments`] of all files that were read.
    pub fn builtin_queries<'a>(
        &'a self,
        text: &[u8],
        in_files: impl Iterator<Item = &'a Argument>,
    ) -> BuiltinQueries {
        let all = in_files.chain(&self.in_bodies);
        let asked: Vec<_> = all.filter(|(callee, _)| self.contains(callee)).collect();
        let names = reachable_words(text, asked.iter().map(|(_, word)| word.as_slice()));
        BuiltinQueries {
            has_pasted_name: asked
                .iter()
                .any(|(callee, _)| self.pasting.contains(callee))
                || names.contains(&b"##"[..]),
            names: names.into_iter().map(Into::into).collect(),
        }
    }
}

impl BuiltinQueries {
    /// Fails if a compile may get other answers than the run that printed `text`.
    pub fn check(&self, text: &[u8], probe: &Probe) -> Result<(), Bypass> {
        let mut names = self.names.iter();
        let may_differ = match (probe.family, probe.language) {
            (_, Language::Assembly) | (Family::Clang, Language::C) => false,
            (Family::Gcc, Language::C) => {
                self.has_pasted_name
                    || names.any(|name| is_target_builtin(name) || may_be_declared(text, name))
            }
            (Family::Gcc, _) => false,
            (Family::Clang, _) => {
                reclaimed_traits(text).any(|name| self.has_pasted_name || self.has(name))
            }
        };
        match may_differ {
            true => Err(Bypass::PragmaTarget),
            false => Ok(()),
        }
    }

    /// Whether GCC may answer differently once some of `text` is precompiled.
    pub fn depend_on_parsing(&self, text: &[u8]) -> bool {
        let is_reserved = |name: &[u8]| name.starts_with(b"__");
        let mut builtins = self
            .names
            .iter()
            .filter(|name| name.starts_with(b"__builtin_"));
        self.has_pasted_name
            || self.names.iter().any(|name| !is_reserved(name))
            || builtins.any(|name| is_target_builtin(name) || may_be_declared(text, name))
    }

    fn has(&self, name: &[u8]) -> bool {
        self.names.contains(name.as_bstr())
    }
}

fn is_target_builtin(name: &[u8]) -> bool {
    let rest = name.strip_prefix(b"__builtin_").unwrap_or_default();
    TARGETS.iter().any(|target| rest.starts_with_str(target))
}

/// Whether `text` may declare `name`. Any mention of a library function may be a declaration. A
/// `__builtin_` name is mostly just called, so it counts only after a type.
fn may_be_declared(text: &[u8], name: &[u8]) -> bool {
    let mut prefixes = ["__builtin_", "__sync_", "__atomic_"].into_iter();
    let is_compilers_own = prefixes.any(|prefix| name.starts_with_str(prefix));
    outside_definitions(text, name).any(|at| {
        let (before, after) = (
            &text[at.saturating_sub(LONGEST_TYPE)..at],
            &text[at + name.len()..],
        );
        let is_word =
            last_word(before).is_empty() && !after.first().is_some_and(|&it| is_word_byte(it));
        is_word && (!is_compilers_own || follows_type(before, after))
    })
}

/// Whether a name stands where a declaration has it, as in `; static void *name(`.
fn follows_type(before: &[u8], after: &[u8]) -> bool {
    const STARTS_EXPRESSION: [&[u8]; 9] = [
        b"return",
        b"else",
        b"do",
        b"case",
        b"sizeof",
        b"__extension__",
        b"throw",
        b"co_return",
        b"co_yield",
    ];
    if after.trim_ascii_start().starts_with(b")") {
        return true;
    }
    let is_type_byte =
        |byte: &u8| is_word_byte(*byte) || *byte == b'*' || byte.is_ascii_whitespace();
    let mut run = Vec::new();
    let mut opener = b';';
    for line in before
        .rsplit_str("\n")
        .filter(|line| !line.starts_with(b"#"))
    {
        let start = line.iter().rposition(|byte| !is_type_byte(byte));
        run.splice(0..0, words(&line[start.map_or(0, |at| at + 1)..]));
        if let Some(start) = start {
            opener = line[start];
            break;
        }
    }
    // An attribute ends in a parenthesis, and so does the cast in `(long) x * name(`.
    let may_start_declaration = b";{}]".contains(&opener)
        || opener == b')' && (run.len() > 1 || !before.trim_ascii_end().ends_with(b"*"));
    may_start_declaration
        && !run.is_empty()
        && !run.iter().any(|word| STARTS_EXPRESSION.contains(word))
}

/// The names of traits that a library has given to a class or a flag of its own.
fn reclaimed_traits(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let declared = move |keyword: &'static str| {
        outside_definitions(text, keyword).filter_map(move |at| {
            let mut rest = text[at + keyword.len()..].trim_ascii_start();
            while rest.starts_with(b"#") {
                rest = rest.split_once_str("\n")?.1.trim_ascii_start();
            }
            let (name, rest) = split_word(rest);
            (name.starts_with(b"__") && !rest.trim_ascii_start().starts_with(b"(")).then_some(name)
        })
    };
    // libstdc++ asks for these, which only GCC has, and has classes of the same names.
    let is_gcc_only = |name: &[u8]| name.ends_with(b"_invocable");
    let all = ["struct", "bool"].into_iter().flat_map(declared);
    all.filter(move |name| !is_gcc_only(name))
}
