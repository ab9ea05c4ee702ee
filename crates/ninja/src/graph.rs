//! The `build` statements of a manifest. Commands are of no interest here.

use std::cell::RefCell;

use bstr::{BString, ByteSlice};
use recut_budget::spend;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::normalise;

const DEEPEST_INCLUDE: usize = 16;
/// Variables that double each other must not fill the memory.
const LONGEST_VALUE: usize = 1 << 20;
const STEPS_PER_FILE: usize = 1024;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edge {
    pub rule: BString,
    pub outputs: Vec<BString>,
    /// Explicit and implicit: a change to one makes the outputs stale.
    pub inputs: Vec<BString>,
    /// These only have to be built first.
    pub order_only: Vec<BString>,
}

impl Edge {
    pub fn is_phony(&self) -> bool {
        self.rule == "phony"
    }

    /// Going by the names that CMake, Meson and GN give their rules.
    pub fn is_link(&self) -> bool {
        self.rule.to_ascii_lowercase().contains_str("link") && !self.rule.contains_str("SYMLINK")
    }
}

#[derive(Debug, Default)]
pub struct Graph {
    pub edges: Vec<Edge>,
    producers: FxHashMap<BString, usize>,
    variables: FxHashMap<BString, BString>,
}

impl Graph {
    /// `read` gives the contents of the manifest and of the files that it includes. What cannot
    /// be read or understood is left out.
    pub fn parse(read: &impl Fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        let mut graph = Self::default();
        let seen = RefCell::new(FxHashSet::default());
        // Files may include each other many times over.
        let read = |path: &[u8]| {
            let text = read(path).unwrap_or_default();
            if seen.borrow_mut().insert(normalise(path)) {
                recut_budget::allow(text.len());
            }
            spend(STEPS_PER_FILE + 8 * text.len());
            text
        };
        let manifest = crate::MANIFEST.as_bytes();
        let _ = recut_budget::within(0, || graph.include(manifest, &read, &mut Vec::new()));
        graph
    }

    /// The position in [`Self::edges`] of what builds this normalised path.
    pub fn producer(&self, output: &[u8]) -> Option<usize> {
        self.producers.get(output.as_bstr()).copied()
    }

    /// Where the log of this name is, as seen from the build folder.
    pub fn log_path(&self, name: &str) -> BString {
        match self.variables.get(b"builddir".as_bstr()) {
            Some(folder) if !folder.is_empty() => [folder, &b"/"[..], name.as_bytes()].concat(),
            _ => name.into(),
        }
        .into()
    }

    fn include(&mut self, path: &[u8], read: &impl Fn(&[u8]) -> Vec<u8>, open: &mut Vec<BString>) {
        if open.len() == DEEPEST_INCLUDE || open.iter().any(|outer| outer == path) {
            return;
        }
        open.push(path.into());
        let text = read(path);
        // Indented lines bind variables for commands.
        for line in statements(&text).filter(|line| !line.starts_with(b" ")) {
            match line.split_once_str(" ").unwrap_or_default() {
                (b"build", rest) => self.add_edge(rest),
                (b"include", rest) => self.include(&self.expand(rest.trim_ascii()), read, open),
                (b"subninja", rest) => {
                    spend(
                        self.variables
                            .iter()
                            .map(|(name, value)| 16 + name.len() + value.len())
                            .sum(),
                    );
                    let outer = self.variables.clone();
                    self.include(&self.expand(rest.trim_ascii()), read, open);
                    self.variables = outer;
                }
                _ => {
                    if let Some((name, value)) = line.split_once_str("=") {
                        let value = self.expand(value.trim_ascii_start());
                        self.variables.insert(name.trim_ascii().into(), value);
                    }
                }
            }
        }
        open.pop();
    }

    fn add_edge(&mut self, statement: &[u8]) {
        enum Part {
            Outputs,
            Rule,
            Inputs,
            OrderOnly,
        }
        let (mut edge, mut part) = (Edge::default(), Part::Outputs);
        for word in words(statement) {
            let path = || normalise(&self.expand(word));
            match (word, &part) {
                (b"|@", _) => break,
                (b"|", _) => {}
                (b":", _) => part = Part::Rule,
                (b"||", _) => part = Part::OrderOnly,
                (_, Part::Outputs) => edge.outputs.push(path()),
                (_, Part::Rule) => (edge.rule, part) = (word.into(), Part::Inputs),
                (_, Part::Inputs) => edge.inputs.push(path()),
                (_, Part::OrderOnly) => edge.order_only.push(path()),
            }
        }
        for output in &edge.outputs {
            self.producers.insert(output.clone(), self.edges.len());
        }
        self.edges.push(edge);
    }

    fn expand(&self, mut text: &[u8]) -> BString {
        let mut expanded = BString::default();
        while let Some((plain, escape)) = text.split_once_str("$")
            && expanded.len() < LONGEST_VALUE
        {
            expanded.extend_from_slice(plain);
            let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
            let name;
            (name, text) = match escape {
                [literal @ (b'$' | b' ' | b':'), rest @ ..] => {
                    expanded.push(*literal);
                    (&[][..], rest)
                }
                [b'\r' | b'\n', ..] => (&[][..], escape.trim_ascii_start()),
                [b'{', rest @ ..] => rest.split_once_str("}").unwrap_or_default(),
                _ => escape.split_at(escape.iter().take_while(is_in_name).count()),
            };
            expanded.extend(
                self.variables
                    .get(name.as_bstr())
                    .into_iter()
                    .flat_map(|it| it.iter()),
            );
        }
        expanded.extend_from_slice(text);
        spend(4 * expanded.len());
        expanded
    }
}

/// Lines with their continuations, and without comments.
fn statements(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let is_comment = text.starts_with(b"#");
            let mut length = 0;
            for line in text.lines_with_terminator() {
                length += line.len();
                let ending = without_line_break(line).iter().rev();
                if is_comment || ending.take_while(|&&byte| byte == b'$').count() % 2 == 0 {
                    break;
                }
            }
            let statement;
            (statement, text) = text.split_at(length);
            if !is_comment {
                return (length > 0).then(|| without_line_break(statement));
            }
        }
    })
}

fn without_line_break(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Unexpanded paths and the separators between them.
fn words(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        while let [b' ', rest @ ..] | [b'$', b'\r' | b'\n', rest @ ..] = text {
            text = rest.trim_ascii_start();
        }
        let mut length = 0;
        loop {
            match &text[length..] {
                [b'|', b'|' | b'@', ..] if length == 0 => break length = 2,
                [b'|' | b':', ..] if length == 0 => break length = 1,
                [] | [b' ' | b'|' | b':', ..] => break,
                [b'$', rest @ ..] if rest.starts_with(b"\n") || rest.starts_with(b"\r") => {
                    length = text.len() - rest.trim_ascii_start().len();
                }
                [b'$', _, ..] => length += 2,
                _ => length += 1,
            }
        }
        let word;
        (word, text) = text.split_at(length);
        (length > 0).then_some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str = "\
# A comment does not go on $
top = /b$ uild/
builddir = logs
include rules.ninja
subninja build.ninja
build gen/./a.h | ${top}gen/a.h: CUSTOM_COMMAND ../a$:b.in $\r
    $tool | x/../y$$ || first |@ check
  top = other
build lib.a: CXX_STATIC_LIBRARY_LINKER__lib a$
  .o
";

    fn parse(manifest: &[u8]) -> Graph {
        Graph::parse(&|path| match path {
            b"build.ninja" => Some(manifest.to_vec()),
            b"rules.ninja" => Some(b"tool = gen.py\nrule r\n  tool = no\n".to_vec()),
            _ => None,
        })
    }

    #[test]
    fn paths_are_expanded_and_sorted_by_their_part() {
        let graph = parse(MANIFEST.as_bytes());
        let paths = |paths: &[&str]| paths.iter().map(|&path| path.into()).collect();
        let expected = Edge {
            rule: "CUSTOM_COMMAND".into(),
            outputs: paths(&["gen/a.h", "/b uild/gen/a.h"]),
            inputs: paths(&["../a:b.in", "gen.py", "y$"]),
            order_only: paths(&["first"]),
        };
        assert_eq!(graph.edges[graph.producer(b"gen/a.h").unwrap()], expected);
        let library = &graph.edges[graph.producer(b"lib.a").unwrap()];
        assert!(library.is_link() && !expected.is_link());
        assert_eq!(library.inputs, ["a.o"]);
        assert_eq!(graph.log_path(crate::LOG), "logs/.ninja_log");
    }

    #[test]
    fn a_manifest_may_be_cut_at_any_byte() {
        for end in 0..MANIFEST.len() {
            assert!(parse(&MANIFEST.as_bytes()[..end]).edges.len() <= 2);
        }
    }

    #[test]
    fn files_that_include_each_other_many_times_over_come_to_an_end() {
        let includes: String = (0..16).map(|n| format!("include {n}\n")).collect();
        let text = format!("build a: rule\n{includes}");
        let graph = Graph::parse(&|_| Some(text.clone().into()));
        assert!(graph.producer(b"a").is_some());
    }
}
