//! Spliced and patched objects under linkers and a debugger, and the background work that prepares
//! and audits them.

use std::fs;

use recut_tests::{Sandbox, TOOLCHAINS, process};

const LIBRARY: &str = "#include <stdexcept>
inline int shared(int value) {
  return value + 1;
}
namespace {
int calls;
int inner(int value) {
  static int depth;
  int doubled = shared(value) * 2;
  ++calls, ++depth;
  return doubled;
}
}
int edited(int value) {
  int local = inner(value) + 100;
  return local + shared(0);
}
int unedited(int value) {
  int kept = edited(value) + shared(1);
  if (kept < 0) throw std::range_error(\"negative\");
  return kept + calls;
}
";
const MAIN: &str = "#include <stdexcept>
#include <stdio.h>
int unedited(int);
int main() {
  printf(\"%d \", unedited(20));
  try { unedited(-999); } catch (const std::exception &error) { puts(error.what()); }
}
";

fn splicing() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_MODE", "splice");
    sandbox.set("RECUT_PREPARE", "1");
    sandbox.set("RECUT_PREPARE_ABOVE", "0");
    sandbox
}

/// Leaves `library.o` spliced, after an edit that moves `unedited` down by two lines.
fn spliced_library(compiler: &str, flags: &str) -> Sandbox {
    let sandbox = splicing();
    sandbox.write("main.cc", MAIN);
    for edit in ["+ 100;", "+ 200;", "+ 300;\n  local += 1;\n  local -= 1;"] {
        sandbox.write("library.cc", LIBRARY.replace("+ 100;", edit));
        sandbox.shell(&format!(
            "recut {compiler} {flags} -c library.cc && recut wait"
        ));
    }
    assert_eq!(
        sandbox.stats().counter("spliced"),
        1,
        "{}",
        sandbox.ask(&["why", "library.cc"])
    );
    sandbox
}

fn by_function() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_FUNCTIONS_ABOVE", "0");
    sandbox
}

/// The same, with `edited` compiled by function in the default mode, by a daemon that is new.
fn patched_library(compiler: &str, flags: &str) -> Sandbox {
    let sandbox = by_function();
    sandbox.write("main.cc", MAIN);
    for edit in ["+ 100;", "+ 300;\n  local += 1;\n  local -= 1;"] {
        sandbox.write("library.cc", LIBRARY.replace("+ 100;", edit));
        sandbox.shell(&format!(
            "recut {compiler} {flags} -c library.cc && recut stop"
        ));
    }
    sandbox.ask(&["start"]);
    let why = sandbox.ask(&["why", "library.cc"]);
    assert!(why.contains("compiled `edited`, which was edited"), "{why}");
    assert!(!why.contains("unedited"), "{why}");
    sandbox
}

#[test]
fn a_function_of_a_header_is_compiled_once_for_the_units_that_declare_the_same_for_it() {
    for toolchain in TOOLCHAINS {
        let (sandbox, cxx) = (by_function(), toolchain.cxx);
        let header =
            "#pragma once\nlong pick(long);\ninline int shared() {\n  return pick(1) + 10;\n}\n";
        sandbox.write("shared.h", header);
        let units = [
            ("one", "static int own = 1;", "own"),
            (
                "two",
                "#include <errno.h>\nnamespace other { int idle; }",
                "2",
            ),
            ("three", "long pick(int);", "3"),
        ];
        for (name, before, value) in units {
            let text = format!(
                "{before}\n#include \"shared.h\"\nint {name}() {{ return shared() + {value}; }}\n"
            );
            sandbox.write(format!("{name}.cc"), text);
        }
        let compile = |name: &str| {
            sandbox.shell(&format!("RECUT_VERIFY=1 recut {cxx} -g -c {name}.cc"));
            let why = sandbox.ask(&["why", "--json", &format!("{name}.cc")]);
            let why: serde_json::Value = serde_json::from_str(&why).unwrap();
            why["trials"].as_u64().unwrap()
        };
        assert_eq!(units.map(|it| compile(it.0)), [0; 3]);
        sandbox.write("shared.h", header.replace("10", "20"));
        assert_eq!(units.map(|it| compile(it.0)), [1, 0, 1], "{cxx}");
        assert_eq!(sandbox.stats().counter("spliced"), 3);
        assert_eq!(sandbox.stats().counter("verify_mismatches"), 0);

        let main = "long pick(long) { return 0; }\nint one(), two();\nint main() { return two() + one(); }\n";
        sandbox.write("main.cc", main);
        let session = sandbox.shell(&format!(
            "{cxx} main.cc two.o one.o -o main && \
             gdb -nx -batch -ex 'break shared.h:4' -ex run -ex backtrace -ex delete -ex continue ./main 2>&1"
        ));
        for expected in [
            "shared () at ",
            "two () at two.cc:4",
            "exited with code 053",
        ] {
            assert!(session.contains(expected), "{session}");
        }
    }
}

type Build = fn(&str, &str) -> Sandbox;

#[test]
fn spliced_objects_link_with_each_linker_in_both_kinds_of_library() {
    link_everywhere(spliced_library, "-O2 -g -fPIC");
}

#[test]
fn patched_objects_link_with_each_linker_in_both_kinds_of_library() {
    link_everywhere(patched_library, "-O0 -g -fPIC");
}

fn link_everywhere(build: Build, flags: &str) {
    for toolchain in TOOLCHAINS {
        let cxx = toolchain.cxx;
        let sandbox = build(cxx, flags);
        sandbox.shell(&format!("{cxx} -c main.cc && ar rc libstatic.a library.o"));
        sandbox.shell("mkdir tools && ln -s \"$(command -v ld.lld-19)\" tools/ld.lld");
        for linker in ["-fuse-ld=bfd", "-Btools -fuse-ld=lld", "-fuse-ld=mold"] {
            let link = format!("{cxx} {linker} -Wl,--fatal-warnings,--gc-sections");
            let printed = sandbox.shell(&format!(
                "{link} main.o libstatic.a -o static && ./static && \
                 {link} -shared -Wl,-z,defs library.o -o libshared.so && \
                 {link} main.o ./libshared.so -o shared && ./shared"
            ));
            assert_eq!(printed, "346 negative\n".repeat(2), "{cxx} {linker}");
        }
    }
}

#[test]
fn a_debugger_finds_each_line_of_a_spliced_object_once_with_its_callers_and_locals() {
    debug(spliced_library);
}

#[test]
fn a_debugger_finds_each_line_of_a_patched_object_once_with_its_callers_and_locals() {
    debug(patched_library);
}

fn debug(build: Build) {
    for toolchain in TOOLCHAINS {
        let (bfd, lld) = ("-fuse-ld=bfd", "-Btools -fuse-ld=lld");
        for (version, linkers) in [(4, &[bfd][..]), (5, &[bfd, lld])] {
            let cxx = toolchain.cxx;
            let sandbox = build(cxx, &format!("-O0 -gdwarf-{version}"));
            sandbox.shell("mkdir tools && ln -s \"$(command -v ld.lld-19)\" tools/ld.lld");
            sandbox.shell(&format!(
                "llvm-dwarfdump-19 --verify library.o && {cxx} -c main.cc"
            ));
            for linker in linkers {
                sandbox.shell(&format!("{cxx} {linker} main.o library.o -o main"));
                let session = sandbox.shell(
                    "gdb -nx -batch -ex 'break library.cc:3' -ex 'break edited' -ex 'delete 1 2' -ex 'break library.cc:11' \
                     -ex 'break library.cc:18' -ex 'break library.cc:23' -ex run -ex backtrace \
                     -ex 'print doubled' -ex 'print calls' -ex continue -ex 'print local' \
                     -ex continue -ex 'print kept' ./main 2>&1",
                );
                let expected = [
                    "file library.cc, line 3.",
                    "file library.cc, line 15.",
                    "file library.cc, line 11.",
                    "file library.cc, line 18.",
                    "file library.cc, line 23.",
                    "inner (value=20) at library.cc:11",
                    "in edited (value=20) at library.cc:15",
                    "in unedited (value=20) at library.cc:21",
                    "$1 = 42\n$2 = 1\n",
                    "$3 = 342",
                    "23\t  return kept + calls;\n$4 = 345",
                ];
                for text in expected {
                    assert!(
                        session.contains(text),
                        "{cxx} {version} {linker}: no {text:?} in\n{session}"
                    );
                }
            }
        }
    }
}

#[test]
fn background_compilers_are_idle_see_no_secret_and_end_with_the_daemon() {
    let mut sandbox = splicing();
    sandbox.set("SECRET", "hunter2");
    let record = sandbox.root().join("background");
    recut_tests::stand_in(
        &sandbox.path("compiler"),
        "gcc",
        &format!(
            "case $* in *c-header*) echo \"$$ $(nice) ${{SECRET-unset}}\" >'{0}.new'; mv '{0}.new' '{0}'; sleep 600 ;; esac\nexec gcc \"$@\"",
            record.display()
        ),
    );
    for value in [1, 2] {
        sandbox.write(
            "unit.c",
            format!("#include <stddef.h>\nint one(void) {{ return {value}; }}\n"),
        );
        sandbox.shell("recut ./compiler -c unit.c");
    }
    process::wait_until("a background compile", || record.exists());
    let recorded = fs::read_to_string(record).unwrap();
    let (id, rest) = recorded.split_once(' ').unwrap();
    assert_eq!(rest, "19 unset\n");

    sandbox.ask(&["stop"]);
    process::wait_for_exit(id.parse().unwrap());
    assert_eq!(
        fs::read_dir(sandbox.cache().join("prepared"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn verifying_finds_a_spliced_object_with_other_exports() {
    let mut sandbox = splicing();
    // Once the marker exists, only the user's own command has one more definition.
    recut_tests::stand_in(
        &sandbox.path("compiler"),
        "gcc",
        "case $* in '-c unit.c') [ -e marker ] && set -- \"$@\" -DMORE ;; esac\nexec gcc \"$@\"",
    );
    for value in [1, 2, 3] {
        let rest = "int two(void) { return 2; }\n#ifdef MORE\nint more;\n#endif\n";
        sandbox.write(
            "unit.c",
            format!("int one(void) {{ return {value}; }}\n{rest}"),
        );
        if value == 3 {
            sandbox.write("marker", "");
            sandbox.set("RECUT_VERIFY", "1");
        }
        let said = sandbox.shell("recut ./compiler -c unit.c 2>&1 && recut wait");
        assert_eq!(
            said.contains("exported symbols differ in more"),
            value == 3,
            "{said}"
        );
    }
    assert_eq!(sandbox.stats().counter("verify_mismatches"), 1);
    assert!(sandbox.shell("nm unit.o").contains("more"));
}

/// The edit's whole compile differs from its patched object, because the stand-in changes a macro
/// for the whole source only.
fn with_a_wrong_patch(sandbox: &Sandbox) {
    recut_tests::stand_in(
        &sandbox.path("compiler"),
        "gcc",
        "case $* in *-E*) ;; *unit.c*) [ -e marker ] && set -- \"$@\" -DTWO=3 ;; esac\nexec gcc \"$@\"",
    );
    let rest = "#ifndef TWO\n#define TWO 2\n#endif\nint two(void) { return TWO; }\n";
    sandbox.write("unit.c", format!("int one(void) {{ return 1; }}\n{rest}"));
    sandbox.shell(
        "recut ./compiler -c unit.c && touch marker && sed -i 's/return 1/return 5/' unit.c",
    );
}

#[test]
fn verifying_finds_a_patched_object_with_another_function() {
    let sandbox = by_function();
    with_a_wrong_patch(&sandbox);
    let said = sandbox.shell("RECUT_VERIFY=1 recut ./compiler -c unit.c 2>&1");
    assert!(said.contains("function two at"), "{said}");
    assert_eq!(sandbox.stats().counter("verify_mismatches"), 1);
}

#[test]
fn an_audit_withdraws_a_wrong_patch_and_stops_further_ones() {
    let mut sandbox = by_function();
    with_a_wrong_patch(&sandbox);
    sandbox.set("RECUT_PREPARE", "1");
    let counts = |sandbox: &Sandbox, script: &str| {
        sandbox.shell(&format!(
            "{script} && recut ./compiler -c unit.c && recut wait"
        ));
        ["spliced", "compiled", "verify_mismatches"].map(|name| sandbox.stats().counter(name))
    };
    assert_eq!(counts(&sandbox, "true"), [1, 1, 1]);
    sandbox.set("RECUT_PREPARE", "0");
    assert_eq!(counts(&sandbox, "recut stop"), [1, 2, 1]);
    assert_eq!(
        counts(&sandbox, "sed -i 's/return 5/return 6/' unit.c"),
        [1, 3, 1]
    );
}

#[test]
fn a_unit_gets_a_fresh_base_after_a_patch_that_gained_nothing() {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_FUNCTIONS_ABOVE", "1ms");
    let slow_patches =
        "case $* in *cpp-output*) [ -e slow ] && rm slow && sleep 5 ;; esac\nexec gcc \"$@\"";
    recut_tests::stand_in(&sandbox.path("compiler"), "gcc", slow_patches);
    sandbox.write("slow", "");
    let others = "int two(int n) { return n * n; }\nint three(int n) { return n * n * n; }\n";
    let counts = |value: u8| {
        sandbox.write(
            "unit.c",
            format!("int one(void) {{ return {value}; }}\n{others}"),
        );
        sandbox.shell("recut ./compiler -c unit.c");
        ["compiled", "spliced"].map(|name| sandbox.stats().counter(name))
    };
    assert_eq!([1, 2, 3, 4].map(counts), [[1, 0], [1, 1], [2, 1], [2, 2]]);
}
