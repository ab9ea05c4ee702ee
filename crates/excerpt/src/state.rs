//! The preprocessor's state, as far as its output shows it.

use blake3::Hash;
use bstr::ByteSlice;
use memchr::memmem;
use recut_syntax::Marker;
use recut_syntax::scan::{line_end, word_end, words};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Definition<'a> {
    /// What follows `#define`, or a whole `#undef`.
    pub text: &'a [u8],
    /// It was defined in a system header, so warnings about its expansion are suppressed.
    pub is_system: bool,
}

pub struct State<'a> {
    output: &'a [u8],
    at: usize,
    is_system: bool,
    /// A pragma has turned on a warning that Clang gives only for the first use of a word.
    pub warns_once: bool,
    pub macros: FxHashMap<&'a [u8], Definition<'a>>,
    /// The diagnostic pragmas, which decide what the preprocessor warns of.
    diagnostics: Pragmas,
    /// The same for GCC, which ignores Clang's, and whose `pop` does not restore a warning's level.
    gcc_diagnostics: Pragmas,
    levels: Pragmas,
    /// The `target` and `optimize` pragmas, for which GCC defines macros.
    options: Pragmas,
}

#[derive(Default)]
struct Pragmas {
    current: [u8; 32],
    saved: Vec<[u8; 32]>,
}

impl Pragmas {
    fn apply(&mut self, verb: &[u8], line: &[u8]) {
        if verb.starts_with(b"push") {
            self.saved.push(self.current);
        } else if let Some(saved) = self.saved.pop_if(|_| verb.starts_with(b"pop")) {
            self.current = saved;
        } else {
            self.current = blake3::keyed_hash(&self.current, line).into();
        }
    }

    /// A header may pop what its includer pushed.
    fn all(&self) -> Hash {
        blake3::keyed_hash(&self.current, self.saved.as_flattened())
    }
}

impl<'a> State<'a> {
    pub fn at_start(output: &'a [u8]) -> Self {
        Self {
            output,
            at: 0,
            is_system: false,
            warns_once: false,
            macros: FxHashMap::default(),
            diagnostics: Pragmas::default(),
            gcc_diagnostics: Pragmas::default(),
            levels: Pragmas::default(),
            options: Pragmas::default(),
        }
    }

    /// `end` is the start of a line.
    pub fn advance_to(&mut self, end: usize) {
        let from = self.at.saturating_sub(1);
        for newline in memmem::find_iter(&self.output[from..end.max(from)], "\n#") {
            let start = from + newline + 1;
            self.obey(&self.output[start..line_end(self.output, start)]);
        }
        self.at = self.at.max(end);
    }

    fn obey(&mut self, line: &'a [u8]) {
        if let Some(marker) = Marker::parse(line) {
            self.is_system = marker.system;
        } else if let Some(text) = line.strip_prefix(b"#define ") {
            let is_system = self.is_system;
            self.macros
                .insert(&text[..word_end(text, 0)], Definition { text, is_system });
        } else if let Some(name) = line.strip_prefix(b"#undef ") {
            let (name, is_system) = (name.trim_ascii(), false);
            // It may have been built in, and then no definition was printed.
            if name.starts_with(b"__") || name == b"_Pragma" {
                self.macros.insert(
                    name,
                    Definition {
                        text: line,
                        is_system,
                    },
                );
            } else {
                self.macros.remove(name);
            }
        } else if let Some(verb) = diagnostic_verb(line) {
            self.warns_once |= verb != b"ignored" && line.contains_str("-compat");
            self.diagnostics.apply(verb, line);
            if words(line).nth(1) == Some(b"GCC") {
                self.gcc_diagnostics.apply(verb, line);
            }
            if matches!(verb, b"warning" | b"error") {
                self.levels.apply(verb, line);
            }
        } else if let Some(verb) = option_verb(line) {
            self.options.apply(verb, line);
        }
    }

    pub fn pragmas(&self) -> [Hash; 4] {
        [
            &self.diagnostics,
            &self.gcc_diagnostics,
            &self.levels,
            &self.options,
        ]
        .map(Pragmas::all)
    }
}

/// Whether the line is one of the pragmas that are part of the state.
pub fn is_lasting_pragma(line: &[u8]) -> bool {
    diagnostic_verb(line).or(option_verb(line)).is_some()
}

fn diagnostic_verb(line: &[u8]) -> Option<&[u8]> {
    match words(line).take(4).collect::<Vec<_>>()[..] {
        [b"pragma", _, b"diagnostic", verb] => Some(verb),
        _ => None,
    }
}

fn option_verb(line: &[u8]) -> Option<&[u8]> {
    match words(line).take(3).collect::<Vec<_>>()[..] {
        [b"pragma", b"GCC", verb] => Some(verb)
            .filter(|it| it.ends_with(b"_options") || matches!(*it, b"target" | b"optimize")),
        _ => None,
    }
}
