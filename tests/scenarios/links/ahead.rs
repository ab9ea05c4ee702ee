//! After a save and a pause, the build only copies.

use recut_tests::Sandbox;

const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.21)
project(sample C)
add_library(inner STATIC inner.c)
set_target_properties(inner PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(outer SHARED outer.c)
set_target_properties(outer PROPERTIES VERSION 1.2)
target_link_libraries(outer inner)
add_subdirectory(app)
";

/// The recipe of the manual.
const LAUNCHERS: &str = "-DCMAKE_C_COMPILER_LAUNCHER=recut -DCMAKE_C_LINKER_LAUNCHER=recut \
    -DCMAKE_C_ARCHIVE_CREATE='recut <CMAKE_AR> qc <TARGET> <LINK_FLAGS> <OBJECTS>' \
    -DCMAKE_C_ARCHIVE_FINISH='recut <CMAKE_RANLIB> <TARGET>'";

/// Likewise.
const IPO_ARCHIVES: &str = r#"foreach(step CREATE FINISH)
  string(PREPEND CMAKE_C_ARCHIVE_${step}_IPO "recut ")
endforeach()
"#;

fn built(configure: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_AHEAD", "1");
    sandbox.write("CMakeLists.txt", CMAKE_LISTS);
    sandbox.write("ipo.cmake", IPO_ARCHIVES);
    sandbox.write(
        "app/CMakeLists.txt",
        "add_executable(app ../app.c)\ntarget_link_libraries(app outer)\n",
    );
    sandbox.write(
        "outer.c",
        "int inner(void);\nint outer(void) { return inner(); }\n",
    );
    sandbox.write(
        "app.c",
        "#include <stdio.h>\nint outer(void);\nint main(void) { printf(\"%d\", outer()); }\n",
    );
    save(&sandbox, 1);
    sandbox.shell(&format!(
        "cmake -Bbuild {LAUNCHERS} {configure}; cmake --build build"
    ));
    sandbox
}

fn save(sandbox: &Sandbox, value: u32) {
    sandbox.write(
        "inner.c",
        format!("int inner(void) {{ return {value}; }}\n"),
    );
}

/// The link hits and misses of a build after `recut wait`, which has left the build folder alone.
#[track_caller]
fn build_after_wait(sandbox: &Sandbox, value: u32) -> [u64; 2] {
    let listing = "find build -printf '%p %T@ %s\\n'";
    let before = sandbox.shell(listing);
    save(sandbox, value);
    sandbox.shell("recut wait; recut stats --zero");
    assert_eq!(sandbox.shell(listing), before);
    let printed = sandbox.shell("cmake --build build >/dev/null; build/app/app");
    assert_eq!(printed, value.to_string());
    let stats = sandbox.stats();
    assert_eq!(
        (stats.counter("direct"), stats.requests()),
        (1, 1),
        "{}",
        stats.0
    );

    let sums = "cksum build/libinner.a build/libouter.so build/app/app";
    let cached = sandbox.shell(sums);
    let plain = "rm build/libinner.a; RECUT_DISABLE=1 cmake --build build >/dev/null";
    assert_eq!(sandbox.shell(&format!("{plain}; {sums}")), cached);
    ["link_hits", "link_misses"].map(|name| stats.counter(name))
}

#[test]
fn archives_libraries_and_programs_are_linked_ahead() {
    for configure in [
        "-GNinja",
        "-DCMAKE_C_FLAGS=-fuse-ld=gold",
        "-GNinja -DCMAKE_C_FLAGS=-fuse-ld=mold",
        "-GNinja -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON -DCMAKE_PROJECT_INCLUDE=$PWD/ipo.cmake",
        "-GNinja -DCMAKE_C_COMPILER=clang-19 -DCMAKE_C_FLAGS=-flto=thin -DCMAKE_LINKER=ld.lld-19 \
         -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -DCMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld",
    ] {
        assert_eq!(
            build_after_wait(&built(configure), 2),
            [4, 0],
            "{configure}"
        );
    }
}

#[test]
fn links_are_remembered_across_a_restart() {
    let sandbox = built("-GNinja");
    sandbox.ask(&["stop"]);
    assert_eq!(build_after_wait(&sandbox, 2), [4, 0]);
}

#[test]
fn a_linker_that_the_user_has_not_run_is_not_run_ahead() {
    for before in ["rm tools/ld", "chmod -x tools/ld"] {
        let sandbox = built("-GNinja -DCMAKE_EXE_LINKER_FLAGS=-B../tools");
        let log = sandbox.root().join("runs");
        let script = format!("echo >>{}; exec ld.bfd \"$@\"", log.display());
        sandbox.script("tools/ld", &script);
        sandbox.shell(&format!("{before}; rm build/app/app; ninja -C build"));
        sandbox.script("tools/ld", &script);
        save(&sandbox, 2);
        sandbox.ask(&["wait"]);
        assert!(!log.exists(), "{before}");
        sandbox.shell("recut stats --zero; ninja -C build");
        assert!(log.exists());
        assert_eq!(sandbox.stats().counter("link_hits"), 3);
    }
}

#[test]
fn a_response_file_that_ninja_has_removed_is_remembered() {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_AHEAD", "1");
    sandbox.write(
        "build.ninja",
        "rule cc\n command = recut gcc -c $in -o $out\n\
         rule link\n command = recut gcc @$out.rsp -Wl,-Map=$out.map -o $out\n \
         rspfile = $out.rsp\n rspfile_content = $in\n\
         build main.o: cc main.c\nbuild app: link main.o\n",
    );
    sandbox.shell("echo 'int main(void) { return 1; }' >main.c; ninja");
    sandbox.shell("echo 'int main(void) { return 0; }' >main.c; recut wait; ninja; ./app");
    assert_eq!(sandbox.stats().counter("link_hits"), 1);
    sandbox.shell("mkdir cached; mv app app.map cached; RECUT_DISABLE=1 ninja");
    sandbox.shell("cmp app cached/app; cmp app.map cached/app.map");
}
