//! A scratch folder, and the tools that run in it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use recut_object::{Error, FileMove, Paths, Verdict, compare, move_lines};
use tempfile::TempDir;

pub const C_COMPILERS: [&str; 2] = ["gcc", "clang-19"];
pub const CXX_COMPILERS: [&str; 2] = ["g++", "clang++-19"];

pub struct Project {
    _folder: TempDir,
    pub root: PathBuf,
}

impl Project {
    pub fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
        }
    }

    pub fn with_fixtures() -> Self {
        let project = Self::empty();
        for entry in
            fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")).unwrap()
        {
            let entry = entry.unwrap();
            fs::copy(entry.path(), project.root.join(entry.file_name())).unwrap();
        }
        project
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    pub fn try_run(&self, words: &[&str]) -> Output {
        let output = Command::new(words[0])
            .args(&words[1..])
            .current_dir(&self.root)
            .output();
        output.unwrap_or_else(|error| panic!("the tests need {}: {error}", words[0]))
    }

    /// Runs a command whose words hold no spaces, and returns what it printed.
    pub fn run(&self, command: &str) -> String {
        let output = self.try_run(&command.split_whitespace().collect::<Vec<_>>());
        assert!(
            output.status.success(),
            "{command}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn compile(&self, command: &str) -> Vec<u8> {
        self.run(&format!("{command} -c -o out.o"));
        fs::read(self.root.join("out.o")).unwrap()
    }

    pub fn compile_text(&self, compiler_and_flags: &str, text: &str) -> Vec<u8> {
        let name = if compiler_and_flags.contains("++") {
            "unit.cc"
        } else {
            "unit.c"
        };
        self.write(name, text);
        self.compile(&format!("{compiler_and_flags} -w {name}"))
    }

    pub fn move_lines(&self, object: &[u8], moves: &[FileMove]) -> Result<Vec<u8>, Error> {
        let paths = Paths {
            cwd: self.root.as_os_str().as_bytes(),
            prefix_maps: &[],
        };
        move_lines(object, &paths, moves)
    }
}

#[track_caller]
pub fn assert_same_program(plain: &[u8], candidate: &[u8], case: &str) {
    if let Verdict::Different(reason) = compare(plain, candidate) {
        panic!("{case}: {reason}");
    }
}

#[track_caller]
pub fn assert_different(plain: &[u8], candidate: &[u8], case: &str) -> String {
    match compare(plain, candidate) {
        Verdict::Different(reason) => reason,
        verdict => panic!("{case}: {verdict:?}"),
    }
}
