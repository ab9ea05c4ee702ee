//! A small CMake project that builds one program through recut.

use recut_tests::{Rung, Sandbox, binaries, process, tool};

pub struct Project {
    pub sandbox: Sandbox,
    options: String,
}

impl Project {
    /// `targets` is the rest of `CMakeLists.txt`.
    pub fn new(options: &str, targets: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new();
        let head = "cmake_minimum_required(VERSION 3.28)\nproject(example CXX)\n";
        sandbox.write("source/CMakeLists.txt", [head, targets].concat());
        for (name, text) in files {
            sandbox.write(format!("source/{name}"), text);
        }
        let options = options.to_owned();
        let project = Self { sandbox, options };
        project.configure();
        project
    }

    /// Starts from an empty build folder.
    pub fn configure(&self) {
        self.sandbox.shell(&format!(
            "rm -rf build; '{}' -S source -B build -G Ninja -DCMAKE_CXX_COMPILER_WORKS=ON \
             '-DCMAKE_CXX_COMPILER_LAUNCHER={}' {}",
            tool("cmake").display(),
            binaries().join("recut").display(),
            self.options,
        ));
    }

    /// Goes on in a copy of the sources, under the same `base_dir`.
    pub fn move_to_checkout(&mut self, name: &str) {
        let folder = self.sandbox.work().join(name).display().to_string();
        self.sandbox
            .shell(&format!("mkdir -p {folder}; cp -a source {folder}"));
        self.sandbox.set("RECUT_BASE_DIR", self.sandbox.work());
        self.sandbox.enter(name);
        self.configure();
    }

    /// Builds, and requires so many direct hits and compiles, and nothing else.
    #[track_caller]
    pub fn build(&self, direct: u64, compiled: u64) {
        self.sandbox.ask(&["stats", "--zero"]);
        self.sandbox.shell("ninja -C build -j2 >&2");
        let stats = self.sandbox.stats();
        let counts = [Rung::Direct, Rung::Compiled].map(|rung| stats.count(rung));
        assert_eq!(counts, [direct, compiled], "{}", stats.0);
        assert_eq!(stats.requests(), direct + compiled, "{}", stats.0);
        let again = self.sandbox.shell("ninja -C build -n");
        assert!(again.contains("no work to do"), "{again}");
    }

    pub fn clean(&self) {
        self.sandbox.shell("ninja -C build clean");
    }

    /// The program's exit code.
    pub fn run(&self) -> i32 {
        let mut program = self.sandbox.command(self.sandbox.path("build/program"));
        process::run(&mut program).status.code().unwrap()
    }
}
