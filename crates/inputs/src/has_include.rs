//! The headers that macros may name to `__has_include` and `#include`.

use bstr::{BString, ByteSlice};
use recut_budget::spend;
use recut_cmdline::Bypass;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::directives::{HeaderName, Operand, is_word_byte, split_word, word_uses};

const BUILTIN_TESTS: [&[u8]; 4] = [
    b"__has_include",
    b"__has_include_next",
    b"__has_include__",
    b"__has_include_next__",
];
/// They stand for a file's name, and have no definition.
const FILE_MACROS: [&[u8]; 3] = [b"__FILE__", b"__FILE_NAME__", b"__BASE_FILE__"];
const DEEPEST_ALIAS: usize = 16;
const UNBOUNDED: Bypass = Bypass::UnboundedHasInclude;

pub fn is_builtin_test(word: &[u8]) -> bool {
    BUILTIN_TESTS.contains(&word)
}

struct Definition<'a> {
    /// `None` for an object-like macro.
    parameters: Option<&'a [u8]>,
    body: &'a [u8],
}

struct Search<'a> {
    definitions: FxHashMap<&'a [u8], Vec<Definition<'a>>>,
    names: FxHashSet<HeaderName>,
}

/// Every name that may reach `__has_include`, given the text after each `#define` that took effect
/// and the calls in all conditions.
pub fn indirect_names<'a>(
    definitions: impl Iterator<Item = &'a [u8]>,
    calls: impl Iterator<Item = &'a (BString, Operand)>,
) -> Result<FxHashSet<HeaderName>, Bypass> {
    recut_budget::within(0, || search(definitions, calls)).unwrap_or(Err(UNBOUNDED))
}

/// Every name that `macros` may stand for. `None` if one is put together from pieces.
pub fn included_names<'a>(
    definitions: impl Iterator<Item = &'a [u8]>,
    macros: impl Iterator<Item = &'a BString>,
) -> Option<Vec<HeaderName>> {
    let find = || {
        let search = Search::new(definitions);
        let names = macros.map(|name| search.names_in(&Operand::Word(name.clone()), 0).ok());
        names.collect::<Option<Vec<_>>>()
    };
    Some(recut_budget::within(0, find).ok()??.concat())
}

fn search<'a>(
    definitions: impl Iterator<Item = &'a [u8]>,
    calls: impl Iterator<Item = &'a (BString, Operand)>,
) -> Result<FxHashSet<HeaderName>, Bypass> {
    let mut search = Search::new(definitions);
    let tests = FxHashSet::from_iter(search.find_tests()?);
    for (_, operand) in calls.filter(|(callee, _)| tests.contains(&callee.as_slice())) {
        let names = search.names_in(operand, 0)?;
        search.names.extend(names);
    }
    Ok(search.names)
}

impl<'a> Search<'a> {
    fn new(definitions: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for line in definitions {
            recut_budget::allow(line.len());
            let (name, rest) = split_word(line);
            let (parameters, body) = match rest
                .strip_prefix(b"(")
                .and_then(|rest| rest.split_once_str(")"))
            {
                Some((parameters, body)) => (Some(parameters), body),
                None => (None, rest),
            };
            by_name.entry(name).or_default().push(Definition {
                parameters,
                body: body.trim_ascii(),
            });
        }
        Self {
            definitions: by_name,
            names: FxHashSet::default(),
        }
    }

    /// The builtins and the macros that hand their argument to one. Notes the names that macro
    /// bodies ask about themselves.
    fn find_tests(&mut self) -> Result<Vec<&'a [u8]>, Bypass> {
        let mut tests = BUILTIN_TESTS.to_vec();
        let mut next = 0;
        while let Some(&test) = tests.get(next) {
            next += 1;
            let finder = memchr::memmem::Finder::new(test);
            let all = self
                .definitions
                .iter()
                .flat_map(|(name, all)| all.iter().map(move |one| (*name, one)))
                .inspect(|(_, definition)| spend(16 + definition.body.len() / 8));
            for (name, definition) in
                all.filter(|(_, definition)| finder.find(definition.body).is_some())
            {
                for (_, operand) in word_uses(definition.body)
                    .into_iter()
                    .filter(|(word, _)| *word == test)
                {
                    if !definition.forwards_to(test, operand.as_ref())? {
                        let names = self.names_in(&operand.ok_or(UNBOUNDED)?, 0)?;
                        self.names.extend(names);
                    } else if !tests.contains(&name) {
                        tests.push(name);
                    }
                }
            }
        }
        Ok(tests)
    }

    fn names_in(&self, operand: &Operand, depth: usize) -> Result<Vec<HeaderName>, Bypass> {
        // Aliases with several definitions each can take exponential time.
        spend(256);
        match operand {
            // Passed through a macro, the words between angle brackets are expanded too.
            Operand::Header(name) if !name.is_quoted && self.has_macro_in(&name.text) => {
                Err(UNBOUNDED)
            }
            Operand::Header(name) => Ok(vec![name.clone()]),
            Operand::Word(word) if FILE_MACROS.contains(&word.as_slice()) => Err(UNBOUNDED),
            Operand::Word(word) if depth < DEEPEST_ALIAS => {
                let mut names = Vec::new();
                for definition in self.definitions.get(word.as_slice()).into_iter().flatten() {
                    let (None, (operand, b"")) =
                        (definition.parameters, Operand::parse(definition.body))
                    else {
                        return Err(UNBOUNDED);
                    };
                    names.extend(self.names_in(&operand, depth + 1)?);
                }
                Ok(names)
            }
            _ => Err(UNBOUNDED),
        }
    }

    fn has_macro_in(&self, text: &[u8]) -> bool {
        text.split(|&byte| !is_word_byte(byte)).any(|word| {
            let mut definitions = self.definitions.get(word).into_iter().flatten();
            definitions.any(|definition| definition.parameters.is_none() && definition.body != word)
        })
    }
}

impl Definition<'_> {
    /// Whether this use of `test` makes the macro a test too. Fails if it does anything with a
    /// parameter other than handing over the only one.
    fn forwards_to(&self, test: &[u8], operand: Option<&Operand>) -> Result<bool, Bypass> {
        let Some(parameters) = self.parameters.map(<[u8]>::trim_ascii) else {
            return Ok(self.body == test);
        };
        let parameters = parameters.replace("...", "__VA_ARGS__");
        let is_parameter = |word: &[u8]| {
            parameters
                .split_str(",")
                .any(|parameter| parameter.trim_ascii() == word)
        };
        match operand {
            Some(Operand::Word(word)) if *word == parameters => Ok(true),
            Some(Operand::Word(word)) if is_parameter(word) => Err(UNBOUNDED),
            Some(Operand::Header(name))
                if name
                    .text
                    .split(|&byte| !is_word_byte(byte))
                    .any(is_parameter) =>
            {
                Err(UNBOUNDED)
            }
            _ => Ok(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::Facts;

    fn names(definitions: &[&str], condition: &str) -> Result<Vec<BString>, Bypass> {
        let facts = Facts::scan(format!("#if {condition}").as_bytes());
        let names = indirect_names(
            definitions.iter().map(|line| line.as_bytes()),
            facts.calls.iter(),
        )?;
        Ok(names.into_iter().map(|name| name.text).collect())
    }

    #[test]
    fn names_are_followed_through_macros() {
        for (definitions, condition) in [
            (
                &["HAS(x) __has_include(x)"][..],
                "HAS(<a.h>) && OTHER(<b.h>)",
            ),
            (
                &["HAS(...) __has_include(__VA_ARGS__)", "OUTER(y) (HAS(y))"],
                "OUTER(\"a.h\")",
            ),
            (
                &["HAS __has_include", "NAME ALIAS", "ALIAS <a.h>"],
                "HAS(NAME)",
            ),
            (&["NAME \"a.h\""], "__has_include(NAME)"),
            (&["HAS_A __has_include(<a.h>)"], "HAS_A"),
        ] {
            assert_eq!(
                names(definitions, condition).unwrap(),
                ["a.h"],
                "{condition}"
            );
        }
    }

    #[test]
    fn names_that_macros_build_are_unbounded() {
        for (definitions, condition) in [
            (&["STR(x) #x"][..], "__has_include(STR(a.h))"),
            (&["HAS(x) __has_include(#x)"], "HAS(a.h)"),
            (&["HAS(x) __has_include(<x.h>)"], "HAS(a)"),
            (&["HAS(x,y) __has_include(y)"], "HAS(1,<a.h>)"),
            (&["HAS(x) __has_include(x)", "linux 1"], "HAS(<linux/a.h>)"),
            (&["CALL(f,x) f(x)"], "CALL(__has_include, <a.h>)"),
            (&["A B", "B A"], "__has_include(A)"),
        ] {
            assert_eq!(
                names(definitions, condition),
                Err(UNBOUNDED),
                "{definitions:?}"
            );
        }
    }

    #[test]
    fn a_huge_tree_of_aliases_is_unbounded() {
        let alias = |n| format!("A{} A{}", n / 9, n / 9 + 1);
        let definitions: Vec<_> = (0..9 * 14).map(alias).collect();
        let definitions: Vec<_> = definitions.iter().map(String::as_str).collect();
        assert_eq!(names(&definitions, "__has_include(A0)"), Err(UNBOUNDED));
    }
}
