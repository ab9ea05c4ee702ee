//! The two settings under which a result is not that of the command as typed.

use recut_tests::{Rung, Sandbox, TOOLCHAINS, process};

fn checkouts() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("one/include/value.h", "#define VALUE 1\n");
    let source = "#include <value.h>\nconst char *file = __FILE__;\nint value = VALUE;\n";
    sandbox.write("one/unit.c", source);
    sandbox.shell("mkdir one/build deep; cp -r one deep/two");
    sandbox
}

fn rung(sandbox: &Sandbox, line: &str) -> Rung {
    let before = sandbox.stats();
    process::succeed(sandbox.recut().args(line.split(' ')));
    sandbox.stats().rung_since(&before).unwrap()
}

#[test]
fn base_dir_gives_the_result_of_the_relative_command() {
    for toolchain in TOOLCHAINS {
        let mut sandbox = checkouts();
        sandbox.set("RECUT_BASE_DIR", sandbox.work());
        for (checkout, expected) in [("one", Rung::Compiled), ("deep/two", Rung::Direct)] {
            sandbox.enter(format!("{checkout}/build"));
            let root = sandbox.work().join(checkout).display().to_string();
            sandbox.write("flags", format!("-I{root}//build/../include"));
            let compiler = format!("{} -g -ffile-prefix-map={root}=/src -MD", toolchain.cc);
            let line = format!("{compiler} @flags -c {root}/unit.c -o {root}/build/unit.o");
            assert_eq!(rung(&sandbox, &line), expected);
            sandbox.shell(&format!(
                "mv unit.o cached.o; mv unit.d cached.d
                 {compiler} -ffile-prefix-map=../=/src/ -I..//build/../include -c ../unit.c -o {root}/build/unit.o
                 cmp unit.o cached.o; cmp unit.d cached.d"
            ));
        }
    }
}

#[test]
fn hash_dir_off_accepts_another_folder_in_debug_info_and_leaves_others_exact() {
    let mut sandbox = checkouts();
    let line = "gcc -g -Iinclude -c unit.c";
    sandbox.set("RECUT_HASH_DIR", "0");
    sandbox.enter("one");
    assert_eq!(rung(&sandbox, line), Rung::Compiled);
    sandbox.enter("deep/two");
    assert_eq!(rung(&sandbox, line), Rung::Direct);
    sandbox.shell("cmp unit.o ../../one/unit.o");
    sandbox.unset("RECUT_HASH_DIR");
    let words: Vec<_> = line.split(' ').collect();
    assert_eq!(sandbox.compile(&words), Rung::Compiled);
}

#[test]
fn a_second_cmake_checkout_compiles_nothing() {
    let mut sandbox = checkouts();
    sandbox.set("RECUT_BASE_DIR", sandbox.work());
    for (checkout, expected) in [("one", Rung::Compiled), ("deep/two", Rung::Direct)] {
        sandbox.enter(checkout);
        sandbox.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(p unit.c)\n\
             target_include_directories(p PRIVATE include ${PROJECT_BINARY_DIR})\n\
             target_compile_options(p PRIVATE -g -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)\n",
        );
        sandbox.shell("cmake -G Ninja -B build -DCMAKE_C_COMPILER_LAUNCHER=recut");
        let before = sandbox.stats();
        sandbox.shell("ninja -C build");
        assert_eq!(sandbox.stats().rung_since(&before).unwrap(), expected);
        sandbox.shell("ninja -C build | grep 'no work'");
        sandbox.shell("touch include/value.h; ninja -C build | grep Building");
    }
}
