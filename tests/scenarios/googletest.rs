//! A real CMake project: cold, after a clean, after an unused addition, and with a typo in it.

use std::time::Duration;

use recut_tests::process::{self, text};
use recut_tests::{CLANG, GCC, Rung, Sandbox, Stats, Toolchain, binaries};

const SOURCES: &str = "/usr/src/googletest";
const HEADER: &str = "source/googletest/include/gtest/gtest.h";
const ADDITION: &str = "inline int RecutSpareFunction() { return 42; }\n";
const UNITS: u64 = 18;

#[test]
#[ignore = "takes minutes"]
fn with_gcc() {
    builds_as_without_recut(GCC);
}

#[test]
#[ignore = "takes minutes"]
fn with_clang() {
    builds_as_without_recut(CLANG);
}

fn builds_as_without_recut(toolchain: Toolchain) {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -r {SOURCES} source"));
    let launcher = binaries().join("recut").display().to_string();
    let cached = Build::configure(&sandbox, toolchain, "cached", &launcher);
    let plain = Build::configure(&sandbox, toolchain, "plain", "");

    let (stats, cold) = cached.run();
    // Two targets compile sample1.cc with the same flags.
    let answered = [Rung::Compiled, Rung::Direct].map(|rung| stats.count(rung));
    assert_eq!(answered, [UNITS - 1, 1], "{}", stats.0);

    sandbox.shell("ninja -C cached clean");
    let (stats, warm) = cached.run();
    assert_eq!(stats.count(Rung::Direct), UNITS, "{}", stats.0);

    let original = text(&sandbox.read(HEADER));
    let (guarded, end) = original.split_at(original.rfind("#endif").unwrap());
    sandbox.write(HEADER, [guarded, ADDITION, end].concat());
    let (stats, edited) = cached.run();

    // The addition changes no object, so one plain build is the reference for all three.
    let (_, reference) = plain.run();
    for (build, objects) in [("cold", cold), ("warm", warm), ("edited", edited)] {
        for ((name, object), expected) in cached.objects.iter().zip(objects).zip(&reference) {
            assert!(object == *expected, "{name} differs in the {build} build");
        }
    }

    let typo = ADDITION.replace("return", "retrun");
    sandbox.write(HEADER, [guarded, &typo, end].concat());
    // The second of these shares its flags with the first, whose failure must not count as a check.
    for unit in ["sample1_unittest.cc.o", "sample2_unittest.cc.o"] {
        let failure = cached.failure(unit).replace(&format!("{launcher} "), "");
        assert_eq!(failure, plain.failure(unit));
    }

    let answered = [Rung::Compiled, Rung::Slice].map(|rung| stats.count(rung));
    assert_eq!(answered, [4, 10], "{}", stats.0);
}

struct Build<'a> {
    sandbox: &'a Sandbox,
    folder: &'a str,
    objects: Vec<String>,
}

impl<'a> Build<'a> {
    fn configure(
        sandbox: &'a Sandbox,
        toolchain: Toolchain,
        folder: &'a str,
        launcher: &str,
    ) -> Self {
        let Toolchain { cc, cxx, .. } = toolchain;
        sandbox.shell(&format!(
            "cmake -S source -B {folder} -G Ninja -Dgtest_build_samples=ON -DCMAKE_C_COMPILER={cc} \
             -DCMAKE_CXX_COMPILER={cxx} '-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}'"
        ));
        let targets = sandbox.shell(&format!("ninja -C {folder} -t targets all"));
        let targets = targets.lines().filter_map(|line| line.split(':').next());
        let objects = targets.filter(|name| name.ends_with(".o"));
        let mut objects: Vec<_> = objects.map(str::to_owned).collect();
        objects.sort();
        assert_eq!(objects.len() as u64, UNITS);
        Build {
            sandbox,
            folder,
            objects,
        }
    }

    fn ninja(&self) -> std::process::Command {
        let mut ninja = self.sandbox.command("ninja");
        ninja.current_dir(self.sandbox.path(self.folder));
        ninja
    }

    /// Builds every object, one at a time, so that each unit finds the checks of those before it.
    fn run(&self) -> (Stats, Vec<Vec<u8>>) {
        self.sandbox.ask(&["stats", "--zero"]);
        let ninja = process::start(self.ninja().arg("-j1").args(&self.objects));
        let output = process::finish_within(ninja, Duration::from_secs(1800));
        assert!(output.status.success(), "{}", text(&output.stdout));
        let read = |name| self.sandbox.read(format!("{}/{name}", self.folder));
        (
            self.sandbox.stats(),
            self.objects.iter().map(read).collect(),
        )
    }

    /// What Ninja prints when it cannot build the object.
    fn failure(&self, unit: &str) -> String {
        let object = self.objects.iter().find(|name| name.ends_with(unit));
        let output = process::run(self.ninja().arg(object.unwrap()));
        let printed = text(&output.stdout);
        assert!(
            !output.status.success() && printed.contains("retrun"),
            "{printed}"
        );
        printed
    }
}
