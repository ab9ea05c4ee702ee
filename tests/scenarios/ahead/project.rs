//! A clone of a CMake project, built with Ninja, whose units all use `value.h`.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::{fs, mem};

use recut_tests::{Sandbox, binaries, find_program, process};
use serde_json::Value;

use super::spy::Spy;

pub const UNITS: [&str; 3] = ["a", "b", "c"];

pub const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.16)
project(sample C)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sample OBJECT ${sources})
";

pub struct Project {
    pub sandbox: Sandbox,
    pub spy: Spy,
    log: OnceCell<PathBuf>,
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

pub fn value(value: u32) -> String {
    format!("#define VALUE {value}\n")
}

impl Project {
    /// The project's files, in the folder `upstream`, which commands then run in.
    pub fn draft(units: &[&str]) -> Project {
        let mut sandbox = Sandbox::new();
        sandbox.set("RECUT_AHEAD", "1");
        sandbox.set("RECUT_LOG", "debug");
        let spy = Spy::install(&mut sandbox);
        let git_settings = "[user]\nname = Test\nemail = test@example.com\n\
            [init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n\
            [maintenance]\nauto = false\n";
        sandbox.write(sandbox.root().join("home/.gitconfig"), git_settings);
        sandbox.enter("upstream");
        sandbox.write("CMakeLists.txt", CMAKE_LISTS);
        sandbox.write(".gitignore", "build\n");
        sandbox.write("value.h", value(1));
        let project = Project {
            sandbox,
            spy,
            log: OnceCell::new(),
        };
        units.iter().for_each(|unit| project.add_unit(unit));
        project
    }

    pub fn add_unit(&self, unit: &str) {
        let text = format!("#include \"value.h\"\nint {unit} = VALUE;\n");
        self.write(format!("{unit}.c"), text);
    }

    /// Commands run in the clone from now on.
    pub fn clone_draft(&mut self) {
        self.shell("git init -q; git add .; git commit -qm First");
        self.shell("git clone -q --recurse-submodules . ../clone");
        self.enter("clone");
    }

    pub fn configure(&self) {
        let (gcc, recut) = (find_program("gcc"), binaries().join("recut"));
        self.shell(&format!(
            "cmake -GNinja -Bbuild -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
            -DCMAKE_C_COMPILER={} -DCMAKE_C_COMPILER_LAUNCHER={}",
            gcc.display(),
            recut.display()
        ));
    }

    pub fn clone_and_build(mut self) -> Project {
        self.clone_draft();
        self.configure();
        self.build();
        self.spy.forget();
        self
    }

    pub fn built() -> Project {
        Project::draft(&UNITS).clone_and_build()
    }

    pub fn commit_upstream(&self, path: &str, text: &str) {
        self.write(Path::new("../upstream").join(path), text);
        self.shell("cd ../upstream; git add .; git commit -qm Change");
    }

    pub fn pull(&self, path: &str, text: &str) {
        self.commit_upstream(path, text);
        self.shell("git pull -q");
    }

    /// Returns the remarks of `recut wait`.
    #[track_caller]
    pub fn wait(&self) -> String {
        let output = process::run(self.recut().arg("wait"));
        let remarks = process::text(&output.stderr);
        assert!(output.status.success(), "{remarks}");
        remarks
    }

    pub fn start_build(&self) -> Child {
        process::start(self.command("ninja").args(["-C", "build", "-j16"]))
    }

    #[track_caller]
    pub fn finish_build(&self, ninja: Child) {
        let output = process::finish(ninja);
        assert!(output.status.success(), "{}", process::text(&output.stdout));
        self.check_objects();
    }

    #[track_caller]
    pub fn build(&self) {
        self.finish_build(self.start_build());
    }

    /// After `recut wait`, Ninja asks for this many objects and no compiler starts in any role.
    #[track_caller]
    pub fn expect_done_ahead(&self, objects: u64) {
        assert_eq!(self.wait(), "");
        let before = self.stats();
        self.spy.forget();
        self.build();
        let (starts, after) = (self.spy.starts(), self.stats());
        assert!(starts.is_empty(), "{starts:?}\n{}", self.log());
        assert_eq!(after.counter("direct") - before.counter("direct"), objects);
        assert_eq!(after.requests() - before.requests(), objects);
    }

    /// After `recut wait`, no compiler has started. The build compiles these itself.
    #[track_caller]
    pub fn expect_left_to_build(&self, units: &[&str]) {
        self.wait();
        let starts = self.spy.starts();
        assert!(starts.is_empty(), "{starts:?}");
        self.build();
        assert_eq!(sorted(self.spy.compiled()), units);
        self.spy.forget();
    }

    /// Every object is the plain compiler's, byte for byte.
    #[track_caller]
    fn check_objects(&self) {
        let commands: Vec<Value> =
            serde_json::from_slice(&self.read("build/compile_commands.json")).unwrap();
        assert!(!commands.is_empty());
        let plain = self.root().join("plain.o");
        for entry in commands {
            let mut words: Vec<_> = entry["command"].as_str().unwrap().split(' ').collect();
            let at = words.iter().position(|word| *word == "-o").unwrap() + 1;
            let object = mem::replace(&mut words[at], plain.to_str().unwrap());
            let mut shell = self.command("sh");
            shell
                .current_dir(self.path("build"))
                .env_remove("LD_PRELOAD");
            process::succeed(shell.args(["-c", &words.join(" ")]));
            let built = self.read(Path::new("build").join(object));
            assert!(built == self.read(&plain), "{object} is wrong");
        }
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ask(&["status", "--json"])).unwrap()
    }

    /// What `recut status` says about the only tree.
    #[track_caller]
    pub fn tree(&self) -> Value {
        let trees = self.status()["trees"].take();
        assert_eq!(trees.as_array().unwrap().len(), 1, "{trees}");
        trees[0].clone()
    }

    pub fn log(&self) -> String {
        // A daemon in a namespace has a runtime folder of its own.
        let find = || self.status()["log"].as_str().unwrap().into();
        fs::read_to_string(self.log.get_or_init(find)).unwrap()
    }

    /// Waits until this many requests have entered a stage.
    #[track_caller]
    pub fn await_stage(&self, stage: &str, count: usize) {
        let line = format!("stage={stage}");
        process::wait_until(&line, || self.log().matches(&line).count() >= count);
    }

    /// Takes away the right to raise a process's priority, which only root has.
    pub fn drop_privileges(&mut self) {
        self.isolate("");
    }
}

pub fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

#[track_caller]
pub fn assert_says(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "no `{expected}` in:\n{text}");
}
