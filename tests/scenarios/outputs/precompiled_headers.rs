//! `target_precompile_headers`.

use recut_tests::{CLANG, GCC, Toolchain};

use super::cmake::Project;

const TARGETS: &str = "add_executable(program main.cc other.cc)
target_precompile_headers(program PRIVATE <cstring> value.h)";
const FILES: &[(&str, &str)] = &[
    ("value.h", "#pragma once\nconstexpr int value = 1;\n"),
    ("other.cc", "int other() { return value * 10; }\n"),
    (
        "main.cc",
        "#include \"value.h\"\nint other();\nint main() { return other() + value; }\n",
    ),
];

#[test]
fn with_gcc() {
    builds_again(GCC, 0);
}

#[test]
fn with_clang() {
    builds_again(CLANG, 1);
}

/// `for_mtimes` is the number of compiles that new mtimes alone cost.
fn builds_again(toolchain: Toolchain, for_mtimes: u64) {
    let options = format!(
        "-DCMAKE_CXX_COMPILER={} -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS=-Werror",
        toolchain.cxx
    );
    let project = Project::new(&options, TARGETS, FILES);
    let sandbox = &project.sandbox;
    project.build(0, 3);
    project.clean();
    project.build(3, 0);
    assert_eq!(project.run(), 11);

    // The restored header serves a real compile.
    sandbox.write("source/other.cc", "int other() { return value * 20; }\n");
    project.build(0, 1);
    assert_eq!(project.run(), 21);

    sandbox.write("source/value.h", FILES[0].1.replace('1', "2"));
    project.build(0, 3);
    assert_eq!(project.run(), 42);

    // As in a new checkout.
    sandbox.write("source/value.h", FILES[0].1);
    sandbox.shell("touch -d 2001-01-01 source/*.h");
    project.configure();
    project.build(3 - for_mtimes, for_mtimes);
    assert_eq!(project.run(), 21);
    sandbox.write("source/other.cc", "int other() { return value * 30; }\n");
    project.build(0, 1);
    assert_eq!(project.run(), 31);
}

#[test]
fn each_checkout_keeps_its_own() {
    for toolchain in [GCC, CLANG] {
        let options = format!("-DCMAKE_CXX_COMPILER={}", toolchain.cxx);
        let mut project = Project::new(&options, TARGETS, FILES);
        for checkout in ["one", "two"] {
            project.move_to_checkout(checkout);
            project.build(0, 3);
        }
        // The second one's header needs nothing of the first.
        project.sandbox.shell("rm -r ../one");
        project.clean();
        project.build(3, 0);
        project
            .sandbox
            .write("source/other.cc", "int other() { return value * 20; }\n");
        project.build(0, 1);
        assert_eq!(project.run(), 21);
    }
}
