//! What the generated files of a build folder compile, and whether through recut.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::{env, fs};

use bstr::ByteSlice;
use recut_ninja::Graph;

use crate::os;

#[derive(Default)]
pub struct Compiles {
    /// `C` and `CXX`, as CMake calls them.
    pub languages: BTreeSet<&'static str>,
    /// The words of commands, and of variables that commands may be made of.
    words: HashSet<Vec<u8>>,
}

impl Compiles {
    pub fn in_folder(folder: &Path) -> Self {
        match folder.join(recut_ninja::MANIFEST).is_file() {
            true => Self::of_ninja(folder),
            false => Self::of_cmake_makefiles(folder),
        }
    }

    pub fn use_recut(&self, folder: &Path) -> bool {
        self.words.iter().any(|word| is_recut(word, folder))
    }

    fn of_ninja(folder: &Path) -> Self {
        let compiles = RefCell::new(Self::default());
        let graph = Graph::parse(&|name| {
            let text = read(&folder.join(os::path(name)))?;
            for (name, value) in text.lines().filter_map(|line| line.split_once_str("=")) {
                let is_global = !name.starts_with(b" ") && !name.starts_with(b"#");
                if is_global || matches!(name.trim_ascii(), b"command" | b"LAUNCHER") {
                    compiles.borrow_mut().add_words(value);
                }
            }
            Some(text)
        });
        let steps = graph.edges.iter().filter(|edge| !edge.is_phony());
        let sources = steps.filter_map(|edge| edge.inputs.first());
        Self {
            languages: sources.filter_map(|source| language(source)).collect(),
            ..compiles.into_inner()
        }
    }

    fn of_cmake_makefiles(folder: &Path) -> Self {
        let mut compiles = Self::default();
        let targets = read(&folder.join("CMakeFiles/TargetDirectories.txt")).unwrap_or_default();
        for makefile in targets
            .lines()
            .filter_map(|it| read(&os::path(it).join("build.make")))
        {
            let recipes = makefile.lines().filter(|line| line.starts_with(b"\t"));
            for (command, source) in recipes.filter_map(|line| line.rsplit_once_str(" -c ")) {
                compiles
                    .languages
                    .extend(language(source.trim_end_with(|c| c == '"')));
                compiles.add_words(command);
            }
        }
        compiles
    }

    fn add_words(&mut self, text: &[u8]) {
        let words = text.fields_with(|c| c.is_whitespace() || "\"'{}".contains(c));
        let programs = words.filter(|word| !word.starts_with(b"-"));
        self.words.extend(programs.map(Vec::from));
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

fn language(source: &[u8]) -> Option<&'static str> {
    match source.rsplit_once_str(".")?.1 {
        b"c" => Some("C"),
        b"cc" | b"cpp" | b"cxx" | b"c++" | b"C" => Some("CXX"),
        _ => None,
    }
}

/// By its name, or as a link to it under a compiler's name.
pub fn is_recut(program: &[u8], folder: &Path) -> bool {
    let path = os::path(program);
    let found = if program.contains(&b'/') {
        Some(folder.join(path))
    } else {
        let search_path = env::var_os("PATH").unwrap_or_default();
        os::programs_on_path(path.as_ref(), &search_path).next()
    };
    let real = found.and_then(|found| fs::canonicalize(found).ok());
    program == b"recut" || real.is_some_and(|real| real.ends_with("recut") && real.is_file())
}
