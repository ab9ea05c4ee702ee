//! Whatever a link read or looked for is an input.

use recut_tests::tool_in;

use super::{Answer, LINKERS, bypass, counted, link, project, warm};

#[test]
fn a_changed_library_and_one_earlier_on_the_path_miss() {
    let sandbox = project();
    for linker in LINKERS {
        sandbox.shell("rm -rf early late; mkdir early late; ar rc late/libv.a 1.o");
        let line = format!("{linker} main.o -Learly -Lmissing -Llate -lv -o program");
        warm(&sandbox, &line);
        sandbox.shell("rm late/libv.a; ar rc late/libv.a 2.o");
        assert_eq!(link(&sandbox, &line), Answer::Miss, "{linker}");
        sandbox.shell("gcc -shared 3.o -o late/libv.so");
        assert_eq!(link(&sandbox, &line), Answer::Miss, "{linker}");
        sandbox.shell("mkdir missing; ar rc missing/libv.a 3.o");
        assert_eq!(link(&sandbox, &line), Answer::Miss, "{linker}");
        sandbox.shell("rm -r missing late/*; ar rc late/libv.a 1.o");
        assert_eq!(link(&sandbox, &line), Answer::Hit, "{linker}");
    }
}

#[test]
fn scripts_and_the_members_of_thin_archives_are_inputs() {
    let sandbox = project();
    for linker in LINKERS {
        sandbox.shell(
            "cp 1.o member.o; rm -f thin.a; ar rcT thin.a member.o
             echo 'INPUT(main.o thin.a)' >inputs.ld; echo '{ global: main; local: *; };' >symbols",
        );
        let line = format!("{linker} -shared inputs.ld -Wl,--version-script=symbols -o lib.so");
        warm(&sandbox, &line);
        for edit in [
            "cp 2.o member.o",
            "echo '{ global: value; local: *; };' >symbols",
            "echo 'INPUT(main.o 3.o)' >inputs.ld",
        ] {
            sandbox.shell(edit);
            assert_eq!(link(&sandbox, &line), Answer::Miss, "{linker}: {edit}");
        }
    }
}

#[test]
fn a_library_that_another_needs_is_an_input() {
    let sandbox = project();
    sandbox.write(
        "outer.c",
        "int value(void);\nint main(void) { return value(); }\n",
    );
    sandbox.shell(
        "mkdir lib; gcc -shared 1.o -o lib/libv.so; gcc -shared main.o -Llib -lv -o libouter.so",
    );
    let line = "gcc libouter.so -Wl,-rpath-link,lib -o program";
    warm(&sandbox, line);
    sandbox.shell("gcc -shared -x c /dev/null -o lib/libv.so");
    // It fails now.
    assert_eq!(link(&sandbox, line), Answer::Miss);
}

#[test]
fn the_linker_and_the_start_files_are_inputs() {
    let sandbox = project();
    sandbox.shell("mkdir tools");
    let line = "gcc -Btools main.o 1.o -o program";
    warm(&sandbox, line);
    for edit in [
        "cp \"$(command -v ld.gold)\" tools/ld; chmod -x tools/ld",
        "chmod +x tools/ld",
        "cp \"$(command -v ld.bfd)\" tools/ld",
        "objcopy --add-symbol added=1 \"$(gcc -print-file-name=crtn.o)\" tools/crtn.o",
    ] {
        sandbox.shell(edit);
        warm(&sandbox, line);
    }
    sandbox.shell("rm tools/ld");
    sandbox.script("tools/ld", "exec ld.bfd $EXTRA \"$@\"");
    assert_eq!(link(&sandbox, line), bypass("wrapped_tool"));
}

#[test]
fn variables_and_response_files_are_in_the_key() {
    let mut sandbox = project();
    let line = "gcc @arguments -o program";
    sandbox.write("arguments", "main.o\r\n1.o\r\n");
    warm(&sandbox, line);
    sandbox.write("arguments", "main.o 2.o");
    warm(&sandbox, line);
    sandbox.set("LD_RUN_PATH", "/opt/lib");
    warm(&sandbox, line);
    sandbox.set("UNRELATED", "1");
    assert_eq!(link(&sandbox, line), Answer::Hit);
    sandbox.write("linker-arguments", "--build-id=uuid\n");
    let random = || _ = sandbox.shell("recut gcc main.o 1.o -Wl,@linker-arguments");
    assert_eq!(counted(&sandbox, random), bypass("unrepeatable"));
}

#[test]
fn link_time_optimisation_hits_until_an_object_changes() {
    let sandbox = project();
    for driver in [
        "gcc -flto=2 -flto-partition=max",
        "gcc -flto -fuse-ld=gold",
        "gcc -flto -fuse-ld=mold",
        "clang-19 -flto=thin -fuse-ld=lld",
        "clang-19 -flto",
    ] {
        let compile = |source| {
            sandbox.shell(&format!(
                "{driver} -w -O2 -c main.c; {driver} -w -O2 -c {source} -o v.o"
            ))
        };
        compile("1.c");
        let line = format!("{driver} -O2 main.o v.o -o program");
        warm(&sandbox, &line);
        compile("2.c");
        assert_eq!(link(&sandbox, &line), Answer::Miss, "{driver}");
    }
}

#[test]
fn newer_toolchains_wrappers_and_linkers_by_themselves_hit() {
    let sandbox = project();
    let [gcc, clang] = [("gcc-16", "g++"), ("clang-22", "clang++")].map(|it| tool_in(it.0, it.1));
    for start in [
        gcc.to_str().unwrap(),
        clang.to_str().unwrap(),
        "mpicc",
        "ld -r",
        "ld.lld-19 -r",
    ] {
        warm(&sandbox, &format!("{start} main.o 1.o -o linked"));
    }
}

#[test]
fn the_linkers_own_response_files_count_as_arguments() {
    let sandbox = project();
    sandbox.shell("echo @inner >outer; echo 1.o -Map=map >inner");
    warm(&sandbox, "gcc -Wl,main.o,@outer -o program");
    sandbox.shell("echo 1.o -L. -lx >inner; gcc -shared 2.o -o libx.so");
    assert_eq!(
        link(
            &sandbox,
            "clang-19 -fuse-ld=lld -shared -Wl,@outer -o libx.so"
        ),
        bypass("special_output")
    );
}

#[test]
fn why_blames_what_changed_since_the_last_hit() {
    let sandbox = project();
    let why = |edit: &str| {
        sandbox.shell(&format!(
            "{edit}; recut gcc main.o -La -Lb -lv -o program || true; recut why program"
        ))
    };
    why("mkdir a b; ar rc b/libv.a 1.o");
    assert!(why("ar rc a/libv.a 2.o").contains("a/libv.a is new"));
    assert!(why("rm a/libv.a").contains("reused"));
    assert!(why("cp 3.o main.o").contains("main.o changed"));
}

#[test]
fn a_missing_file_with_the_outputs_stem_is_an_input() {
    let mut sandbox = project();
    sandbox.set("TMPDIR", sandbox.work());
    sandbox.shell("mkdir later; echo 'INPUT(1.o)' >later/out.ld");
    let line = "ld.lld-19 -r main.o -Llater -T out.ld -o out.o";
    warm(&sandbox, line);
    sandbox.write("out.ld", "INPUT(2.o)");
    assert_eq!(link(&sandbox, line), Answer::Miss);
}

#[test]
fn a_language_a_toolkit_or_a_missing_temporary_folder_is_no_hit() {
    let mut sandbox = project();
    let line = "clang-19 main.o 1.o -Wl,-Map=map";
    warm(&sandbox, line);
    for name in ["LANGUAGE", "ROCM_PATH", "HIP_PATH"] {
        sandbox.set(name, "fr");
        assert_eq!(link(&sandbox, line), Answer::Miss, "{name}");
    }
    let run = || _ = sandbox.shell(&format!("TMPDIR=/missing recut {line}"));
    assert_eq!(counted(&sandbox, run), bypass("unsupported_environment"));
}
