//! What a file's text may make the preprocessor look for, in any configuration.

use std::sync::{Arc, OnceLock};

use blake3::Hash;
use bstr::{BString, ByteSlice};
use parking_lot::RwLock;
use recut_cmdline::Bypass;
use recut_files::{File, View};
use recut_store::index::{Index, Keyspace};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::directives::{
    HeaderName, Operand, directives, normalize, rest_of_line, split_word, word_uses,
};
use crate::has_builtin::Argument;
use crate::has_include::is_builtin_test;

pub const FACTS: Keyspace = Keyspace {
    name: "facts",
    version: 1,
};
const MOST_IN_MEMORY: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lookup {
    pub name: HeaderName,
    /// It may go on past the first match, like `#include_next`.
    pub is_next: bool,
    /// It only asks whether the file exists.
    pub is_test: bool,
}

/// What a scan of one file's directives has found, whichever conditions are true.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    pub lookups: Vec<Lookup>,
    /// The first word of each `#include MACRO`.
    pub computed_includes: Vec<BString>,
    /// Macros that are defined as what could be a header's name.
    pub name_macros: Vec<(BString, HeaderName)>,
    /// Calls in conditions, other than `__has_include` of a plain name.
    pub calls: Vec<(BString, Operand)>,
    /// A macro's body mentions `__has_include`.
    pub wraps_has_include: bool,
    pub has_pragma_once: bool,
    pub has_import: bool,
    /// A pragma makes using some name an error or a warning, and `-E` does not show it.
    pub restricts_names: bool,
    /// Why a unit that reads this file cannot be cached.
    pub refusal: Option<Bypass>,
    /// What it may ask `__has_builtin`, once that has been looked for.
    #[serde(skip)]
    pub builtin_arguments: OnceLock<Vec<Argument>>,
}

impl Facts {
    pub fn scan(text: &[u8]) -> Self {
        recut_budget::within(text.len(), || Self::scan_unbounded(text)).unwrap_or_else(|_| Self {
            refusal: Some(Bypass::TextTooIntricate),
            ..Self::default()
        })
    }

    fn scan_unbounded(text: &[u8]) -> Self {
        let text = normalize(text);
        let mut facts = Self::default();
        for (name, rest) in directives(&text) {
            match name {
                b"include" | b"include_next" | b"import" => facts.note_include(name, rest),
                b"if" | b"elif" => facts.note_condition(&rest_of_line(rest)),
                b"define" => facts.note_definition(&rest_of_line(rest)),
                b"pragma" => facts.note_pragma(&rest_of_line(rest)),
                b"embed" => facts.refusal = Some(Bypass::Embed),
                _ => {}
            }
        }
        for operator in text.find_iter("_Pragma") {
            facts.note_pragma(&rest_of_line(&text[operator + "_Pragma".len()..]));
        }
        let mut seen = FxHashSet::default();
        facts.calls.retain(|call| seen.insert(call.clone()));
        facts
    }

    fn note_include(&mut self, directive: &[u8], rest: &[u8]) {
        self.has_import |= directive == b"import";
        match (HeaderName::parse(rest), split_word(rest).0) {
            (Some((name, _)), _) => {
                self.lookups.push(Lookup {
                    name,
                    is_next: directive == b"include_next",
                    is_test: false,
                });
            }
            (None, b"") => {}
            (None, word) => self.computed_includes.push(word.into()),
        }
    }

    fn note_condition(&mut self, line: &[u8]) {
        for (word, operand) in word_uses(line) {
            match operand {
                _ if word == b"__has_embed" => self.refusal = Some(Bypass::Embed),
                Some(Operand::Header(name)) if is_builtin_test(word) => {
                    self.lookups.push(Lookup {
                        name,
                        is_next: word.ends_with(b"next"),
                        is_test: true,
                    });
                }
                None if !is_builtin_test(word) => {}
                _ => self
                    .calls
                    .push((word.into(), operand.unwrap_or(Operand::Other))),
            }
        }
    }

    fn note_definition(&mut self, line: &[u8]) {
        let (name, body) = split_word(line);
        self.wraps_has_include |= body.contains_str("__has_include");
        if body.contains_str("__has_embed") {
            self.refusal = Some(Bypass::Embed);
        }
        if let (Operand::Header(header), b"") = Operand::parse(body) {
            self.name_macros.push((name.into(), header));
        }
    }

    fn note_pragma(&mut self, line: &[u8]) {
        let words: Vec<_> = word_uses(line).into_iter().map(|(word, _)| word).collect();
        match words[..] {
            [b"once", ..] => self.has_pragma_once = true,
            [
                b"GCC" | b"clang",
                b"poison" | b"deprecated" | b"final" | b"restrict_expansion",
                ..,
            ] => self.restricts_names = true,
            [b"GCC" | b"clang", b"dependency", ..] => self.refusal = Some(Bypass::PragmaDependency),
            _ => {}
        }
    }
}

/// Facts by the digest of the text, so that each text is scanned once.
pub struct FactsCache {
    by_digest: RwLock<FxHashMap<Hash, Arc<Facts>>>,
    index: Arc<Index>,
}

impl FactsCache {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            by_digest: RwLock::default(),
            index,
        }
    }

    /// The index still has them.
    pub fn clear(&self) {
        *self.by_digest.write() = FxHashMap::default();
    }

    /// `None` if the file is unreadable or no longer as it was seen.
    pub fn of(&self, view: &View, file: &File) -> Option<Arc<Facts>> {
        let digest = view.digest(file)?;
        if let Some(facts) = self.by_digest.read().get(&digest) {
            return Some(Arc::clone(facts));
        }
        let facts = Arc::new(self.index.get(FACTS, digest.as_bytes()).or_else(|| {
            let facts = Facts::scan(&view.read(file)?);
            self.index.put(FACTS, digest.as_bytes(), &facts);
            Some(facts)
        })?);
        let mut by_digest = self.by_digest.write();
        if by_digest.len() >= MOST_IN_MEMORY {
            by_digest.clear();
        }
        by_digest.insert(digest, Arc::clone(&facts));
        Some(facts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<BString> {
        Facts::scan(text.as_bytes())
            .lookups
            .into_iter()
            .map(|lookup| lookup.name.text)
            .collect()
    }

    #[test]
    fn includes_are_found_however_they_are_spelled() {
        for text in [
            "\u{feff}#include <a.h>",
            "x\r  #  include\"a.h\"\r",
            "/* one\n two */ # /* three */ include /* four\n */ <a.h>",
            "#inc\\\nlude <a\\ \r\n.h>",
            "%:include_next <a.h>",
            "#if 0\n#import \"a.h\"\n#endif",
            "#if defined(__has_include) && /* why\n */ __has_include ( <a.h> ) // <b.h>",
        ] {
            assert_eq!(names(text), ["a.h"], "{text}");
        }
        assert!(names("puts(\"#include <a.h>\"); // #include <b.h>").is_empty());
    }

    #[test]
    fn indirection_is_noted() {
        let facts = Facts::scan(
            b"#define N <n.h>\n#include N\n#define HAS(x) __has_include(x)\n#if HAS(N)",
        );
        assert_eq!(facts.computed_includes, ["N"]);
        assert_eq!(facts.name_macros[0].1.text, "n.h");
        assert_eq!(facts.calls, [("HAS".into(), Operand::Word("N".into()))]);
        assert!(facts.wraps_has_include);
    }

    #[test]
    fn hidden_reads_are_refused() {
        let refusal = |text: &str| Facts::scan(text.as_bytes()).refusal;
        assert_eq!(refusal("#embed \"data\""), Some(Bypass::Embed));
        assert_eq!(
            refusal("#pragma GCC dependency \"x\""),
            Some(Bypass::PragmaDependency)
        );
        assert_eq!(
            refusal("_Pragma(\"GCC dependency \\\"x\\\"\")"),
            Some(Bypass::PragmaDependency)
        );
        assert_eq!(refusal("#ifdef __has_embed\n#pragma once"), None);
    }

    #[test]
    fn no_prefix_of_a_text_panics() {
        let text =
            b"#if A(\"\\\"\") /* x */ '\"' \\\n#define B(x) <\n# include \"\n_Pragma(\"once\")";
        let found = (0..=text.len()).filter(|&end| Facts::scan(&text[..end]).has_pragma_once);
        assert_eq!(found.count(), 3);
    }

    #[test]
    fn a_text_that_takes_quadratic_time_is_refused() {
        for text in [
            "#if /*\n".repeat(20_000),
            format!("#if {}", "a(<".repeat(20_000)),
        ] {
            assert_eq!(
                Facts::scan(text.as_bytes()).refusal,
                Some(Bypass::TextTooIntricate)
            );
        }
    }
}
