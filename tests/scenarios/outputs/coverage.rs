//! Restored files, read by the tools that they are for.

use recut_tests::{CLANG, GCC, Toolchain};

use super::cmake::Project;

const MAIN: &str = "int main() {
  int sum = 0;
  for (int i = 0; i < 7; i++)
    sum += i;
  return sum;
}
";

#[test]
fn with_gcc() {
    counts_lines_after_a_hit(GCC, "gcov");
}

#[test]
fn with_clang() {
    counts_lines_after_a_hit(CLANG, "llvm-cov-19 gcov");
}

fn counts_lines_after_a_hit(toolchain: Toolchain, gcov: &str) {
    let options = format!(
        "-DCMAKE_CXX_COMPILER={} '-DCMAKE_CXX_FLAGS=--coverage -g -gsplit-dwarf'",
        toolchain.cxx
    );
    let files = [("main.cc", MAIN)];
    let project = Project::new(&options, "add_executable(program main.cc)", &files);
    project.build(0, 1);
    project.sandbox.shell("rm build/CMakeFiles/program.dir/*");
    project.build(1, 0);
    assert_eq!(project.run(), 21);

    let stem = "build/CMakeFiles/program.dir/main.cc";
    let report = project.sandbox.shell(&format!("{gcov} -t {stem}.gcda"));
    assert!(report.contains("7:    4:    sum += i;"), "{report}");
    let names = project
        .sandbox
        .shell(&format!("readelf -wN -wi {stem}.dwo"));
    assert!(names.contains(": sum"), "{names}");
}
