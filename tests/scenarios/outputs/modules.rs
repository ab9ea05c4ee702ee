//! C++20 modules, as CMake builds them with Clang.

use recut_tests::CLANG;

use super::cmake::Project;

const TARGETS: &str = "set(CMAKE_CXX_STANDARD 20)
add_library(parts inner.cc)
target_sources(parts PUBLIC FILE_SET CXX_MODULES FILES base.cppm inner.cppm outer.cppm)
add_executable(program main.cc)
target_link_libraries(program parts)";
const FILES: &[(&str, &str)] = &[
    ("value.h", "#define VALUE 1\n"),
    (
        "base.cppm",
        "module;\n#include \"value.h\"\nexport module inner:base;\n\
         export constexpr int base() { return VALUE; }\n",
    ),
    (
        "inner.cppm",
        "export module inner;\nexport import :base;\nexport int tens();\n",
    ),
    (
        "inner.cc",
        "module inner;\nint tens() { return base() * 10; }\n",
    ),
    (
        "outer.cppm",
        "export module outer;\nimport inner;\n\
         export inline int outer() { return tens() + base(); }\n",
    ),
    ("main.cc", "import outer;\nint main() { return outer(); }\n"),
];

#[test]
fn a_change_reaches_indirect_importers() {
    let options = format!("-DCMAKE_CXX_COMPILER={} -DCMAKE_CXX_FLAGS=-g", CLANG.cxx);
    let project = Project::new(&options, TARGETS, FILES);
    let sandbox = &project.sandbox;
    project.build(0, 5);
    project.configure();
    project.build(5, 0);
    assert_eq!(project.run(), 11);

    sandbox.write("source/value.h", "#define VALUE 2\n");
    project.build(0, 5);
    assert_eq!(project.run(), 22);
    sandbox.write("source/value.h", FILES[0].1);
    project.build(5, 0);

    // The restored interfaces serve a real compile.
    sandbox.write("source/main.cc", FILES[5].1.replace("();", "() + 1;"));
    project.build(0, 1);
    assert_eq!(project.run(), 12);
}

#[test]
fn each_checkout_keeps_its_own() {
    let options = format!("-DCMAKE_CXX_COMPILER={}", CLANG.cxx);
    let mut project = Project::new(&options, TARGETS, FILES);
    for checkout in ["one", "two"] {
        project.move_to_checkout(checkout);
        project.build(0, 5);
    }
    // The second one's interfaces need nothing of the first.
    project.sandbox.shell("rm -r ../one");
    project.clean();
    project.build(5, 0);
    project
        .sandbox
        .write("source/main.cc", FILES[5].1.replace("();", "() + 1;"));
    project.build(0, 1);
    assert_eq!(project.run(), 12);
}
