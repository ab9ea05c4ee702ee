//! What the rest of a source has to know about its preamble.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use recut_syntax::scan::words;
use recut_syntax::{Item, Language};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::fields::Fields;
use crate::macros::{AllMacros, Macros, split_name};
use crate::paths::{self, Paths};
use crate::source::Directive;
use crate::{Options, Refusal, Source, pragmas, refuse, saved_macros};

/// Appended to a text, it makes the preprocessor's output end with the number of earlier uses.
pub const COUNTER_PROBE: &[u8] = b"\n\n__COUNTER__\n";

/// What [`Headers::saved_macro_probe`] defines each macro as.
const UNSAVED: &str = " recut_unsaved\n";

/// Clang saves these itself, before any file is read.
const SAVED_BY_CLANG: [&[u8]; 2] = [b"__GCC_CONSTRUCTIVE_SIZE", b"__GCC_DESTRUCTIVE_SIZE"];

/// Each takes two lines of the macro file.
const MOST_COUNTS: u64 = 1 << 20;

pub struct Headers {
    /// The length and digest of the preamble's code.
    pub code: (usize, u128),
    /// Gives the rest the macros that the preamble leaves. None is from the command line.
    pub macro_file: Vec<u8>,
    pub(crate) macros: Macros,
    /// Those that are defined at the end, or that a file has defined, undefined or may have saved.
    macro_names: BTreeSet<BString>,
    pub paths: Paths,
    pub(crate) counter: u64,
    called: FxHashSet<u64>,
    tags: FxHashSet<u64>,
    externs: FxHashSet<u64>,
    /// The words of declarations with `static`.
    statics: FxHashSet<u64>,
    pub(crate) fields: Fields,
    pub(crate) constructs_when_instantiated: bool,
    /// A function that they declare runs before or after `main`.
    pub(crate) orders_functions: bool,
    pub(crate) reads_positions: bool,
}

impl Headers {
    /// Takes the preamble and [`COUNTER_PROBE`] as `-E -dD` prints them, and as `-E -dM` does.
    pub fn new(printed: &[u8], final_macros: &[u8], options: Options) -> Result<Self, Refusal> {
        let (printed, counter) = split_counter(printed)?;
        let all_pragmas = printed
            .lines()
            .filter_map(|line| line.trim_ascii_start().strip_prefix(b"#pragma"));
        if let Some(pragma) = pragmas::first_lasting(all_pragmas, false) {
            let pragma = pragma.trim_ascii().as_bstr();
            return refuse(format!("its headers leave `#pragma {pragma}` in force"));
        }
        let (items, _) = match options.language {
            Language::Cxx => recut_syntax::items(printed, options.language, 0)
                .or_else(|error| refuse(error.to_string()))?,
            Language::C => Default::default(),
        };
        let is_standard = |item: &Item| {
            item.scopes
                .iter()
                .any(|it| it.starts_with(b"namespace std ") || it.starts_with(b"namespace __"))
        };
        let own = || items.iter().filter(|item| !is_standard(item));
        let mut headers = Self {
            code: code_digest(printed, usize::MAX),
            macro_file: Vec::new(),
            macros: Macros::default(),
            macro_names: BTreeSet::new(),
            paths: Paths::of(printed, options),
            counter,
            called: FxHashSet::default(),
            tags: FxHashSet::default(),
            externs: FxHashSet::default(),
            statics: FxHashSet::default(),
            fields: Fields::of(own().filter(|_| options.clang)),
            constructs_when_instantiated: own().any(|item| item.constructs_when_instantiated),
            orders_functions: false,
            reads_positions: reads_positions(printed, options),
        };
        let mut definitions = FxHashMap::default();
        for line in final_macros.lines_with_terminator() {
            if let Some(operands) = line.strip_prefix(b"#define") {
                headers.macros.define(operands);
                definitions.insert(split_name(operands).0, line);
            }
        }
        let (mut in_file, mut is_static) = (false, false);
        let mut touched = FxHashSet::default();
        for line in printed.lines() {
            if line.starts_with(b"# ") {
                in_file = !line.contains_str(" \"<");
            } else if let Some(operands) = line
                .strip_prefix(b"#define")
                .or(line.strip_prefix(b"#undef"))
            {
                let name = split_name(operands).0;
                if in_file && touched.insert(name) {
                    let definition = definitions.get(name).copied().unwrap_or_default();
                    headers
                        .macro_file
                        .extend([b"#undef ", name, b"\n", definition].concat());
                }
            } else {
                is_static |= line.contains_str("static");
                headers.note_words(line, is_static);
                is_static &= !line.trim_ascii_end().ends_with(b";");
            }
        }
        headers
            .macro_file
            .extend(b"#if __COUNTER__\n#endif\n".repeat(counter as usize));
        touched.extend(definitions.into_keys());
        touched.retain(|name| !SAVED_BY_CLANG.contains(name));
        headers.macro_names = touched.into_iter().map(BString::from).collect();
        Ok(headers)
    }

    /// Adds to the [probe](Self::saved_macro_probe) what a file may save without ever defining it.
    pub fn note_saved_macros(&mut self, file: &[u8]) -> Result<(), Refusal> {
        let names = saved_macros::named_in(file)?.into_iter();
        let own = names.filter(|name| !SAVED_BY_CLANG.contains(&name.as_slice()));
        self.macro_names.extend(own);
        Ok(())
    }

    /// Appended to the preamble, it shows whether `push_macro` has left a macro saved: it redefines
    /// each one, and tries to restore it.
    pub fn saved_macro_probe(&self) -> Vec<u8> {
        let probe = |name: &BString| {
            let definition = [
                b"#undef ",
                &name[..],
                b"\n#define ",
                name,
                UNSAVED.as_bytes(),
            ];
            [
                &definition.concat()[..],
                b"#pragma pop_macro(\"",
                name,
                b"\")\n",
            ]
            .concat()
        };
        bstr::concat(self.macro_names.iter().map(probe))
    }

    /// Takes what `-E -dM` prints for that probe. Clang's precompiled headers forget saved macros.
    pub fn check_none_saved(&self, final_macros: &[u8]) -> Result<(), Refusal> {
        match final_macros.find_iter(UNSAVED).count() == self.macro_names.len() {
            true => Ok(()),
            false => refuse("its headers leave `#pragma push_macro` in force"),
        }
    }

    /// Fails if the preamble may mean something else by itself, or after its lines have moved.
    pub fn check_lines(&self, source: &Source, preamble: usize) -> Result<(), Refusal> {
        let own = source.macros_after(0);
        let macros = AllMacros([&self.macros, &own]);
        let tests_line = |it: &Directive| {
            matches!(it.name, b"if" | b"elif")
                && macros.lead_to(it.operands, &|word| word == b"__LINE__")
        };
        match source.directives[..preamble].iter().any(tests_line) {
            true => refuse("a condition among its includes depends on its line"),
            false => Ok(()),
        }
    }

    fn note_words(&mut self, line: &[u8], is_static: bool) {
        let is_extern = line.contains_str("extern");
        let has_attribute = line.contains_str("__attribute") || line.contains_str("[[");
        let (mut is_in_tag_head, mut after_previous) = (false, b' ');
        for (word, next) in words_and_followers(line) {
            let key = xxh3_64(word);
            // What follows may be on the next line.
            self.called
                .extend(matches!(next, b'(' | b'<' | b'\n').then_some(key));
            self.statics.extend(is_static.then_some(key));
            self.externs.extend(is_extern.then_some(key));
            self.orders_functions |= has_attribute
                && matches!(after_previous, b'(' | b':' | b',')
                && matches!(word.trim_with(|c| c == '_'), b"constructor" | b"destructor");
            after_previous = next;
            self.tags
                .extend((is_in_tag_head || line.starts_with(word)).then_some(key));
            is_in_tag_head = matches!(word, b"class" | b"struct" | b"union" | b"enum")
                || is_in_tag_head && !matches!(next, b';' | b'{' | b',' | b'>' | b':');
        }
    }

    /// Whether a call in the headers may find a later function of this name.
    pub(crate) fn may_call(&self, name: &[u8]) -> bool {
        matches!(name, b"begin" | b"end" | b"get") || self.called.contains(&xxh3_64(name))
    }

    pub(crate) fn may_define_static(&self, name: &[u8]) -> bool {
        self.statics.contains(&xxh3_64(name))
    }

    pub(crate) fn may_declare_extern(&self, name: &[u8]) -> bool {
        self.externs.contains(&xxh3_64(name))
    }

    /// Fails if a condition after the preamble may look for a file from the source's folder.
    pub fn check_movable(&self, source: &Source, preamble: usize) -> Result<(), Refusal> {
        let (own, mut later) = (
            source.macros_after(preamble),
            source.directives[preamble..].iter(),
        );
        let is_test = |word: &[u8]| word.starts_with(b"__has_include");
        let macros = AllMacros([&self.macros, &own]);
        let tests_file = |it: &&Directive| {
            matches!(it.name, b"if" | b"elif")
                && macros.lead_to(it.operands, &is_test)
                && !(it.operands.contains(&b'<') && it.operands.contains_str("__has_include"))
        };
        match later.find(tests_file) {
            Some(_) => refuse("a condition looks for a file in a way that a copy cannot repeat"),
            None => Ok(()),
        }
    }

    pub(crate) fn may_declare_tag(&self, name: &[u8]) -> bool {
        self.tags.contains(&xxh3_64(name))
    }
}

/// Each word with the next visible byte, or a line break at the end.
pub(crate) fn words_and_followers(text: &[u8]) -> impl Iterator<Item = (&[u8], u8)> {
    words(text).map(move |word| {
        let end = word.as_ptr().addr() - text.as_ptr().addr() + word.len();
        (
            word,
            *text[end..].trim_ascii_start().first().unwrap_or(&b'\n'),
        )
    })
}

pub(crate) fn reads_positions(printed: &[u8], options: Options) -> bool {
    let builtins = [
        "__builtin_LINE",
        "__builtin_COLUMN",
        "__builtin_source_location",
    ];
    builtins.iter().any(|name| printed.contains_str(name))
        || options.clang && paths::computes_with_type_names(printed)
}

/// The output before [`COUNTER_PROBE`], and the counter's value there.
pub(crate) fn split_counter(printed: &[u8]) -> Result<(&[u8], u64), Refusal> {
    let last = printed.trim_ascii_end().rsplit_once_str("\n");
    let parsed = last.and_then(|(_, last)| last.trim_ascii().to_str().ok()?.parse().ok());
    match (last, parsed) {
        (_, Some(counter)) if counter > MOST_COUNTS => refuse("it uses `__COUNTER__` too often"),
        (Some((before, _)), Some(counter)) => Ok((&printed[..before.len() + 1], counter)),
        _ => refuse("the preprocessor's output ends unexpectedly"),
    }
}

/// The length and digest of the first `most` visible bytes of the files' code and macros.
fn code_digest(printed: &[u8], most: usize) -> (usize, u128) {
    let mut hasher = Xxh3Default::new();
    let (mut length, mut visible) = (0, Vec::new());
    let mut in_file = true;
    for line in printed.lines() {
        if line.starts_with(b"# ") {
            in_file = !line.contains_str(" \"<");
            continue;
        } else if !in_file {
            continue;
        }
        visible.clear();
        visible.extend(
            line.iter()
                .filter(|byte| !byte.is_ascii_whitespace())
                .take(most - length),
        );
        hasher.update(&visible);
        length += visible.len();
    }
    (length, hasher.digest128())
}

pub fn code_length(printed: &[u8]) -> usize {
    code_digest(printed, usize::MAX).0
}

/// Whether a unit's preprocessed text starts as the preamble's does by itself.
pub fn starts_with_code(printed: &[u8], headers: &Headers) -> bool {
    code_digest(printed, headers.code.0) == headers.code
}
