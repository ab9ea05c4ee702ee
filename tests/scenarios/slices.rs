//! The slice rung under a parallel build, a debugger and `recut why`.

use recut_tests::{Sandbox, process};

const HEADER: &str = "struct Tensor {
  int value;
  int div(int by) const { return value / by; }
};
inline int true_divide(Tensor t) { return t.div(2); }
";

fn project(units: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tensor.h", HEADER);
    sandbox.write(
        "user.cc",
        "#include \"tensor.h\"\nint halve(Tensor t) { return true_divide(t); }\n",
    );
    for n in 0..units {
        let source =
            format!("#include \"tensor.h\"\nint unit{n}(Tensor t) {{ return t.value + {n}; }}\n");
        sandbox.write(format!("unit{n}.cc"), source);
    }
    sandbox
}

fn edit(sandbox: &Sandbox, from: &str, to: &str) {
    sandbox.write("tensor.h", HEADER.replace(from, to));
}

/// Returns how many succeeded.
fn compile_at_once(sandbox: &Sandbox, units: usize) -> usize {
    sandbox.ask(&["stats", "--zero"]);
    let start = |n| process::start(sandbox.recut().args(["g++", "-c", &format!("unit{n}.cc")]));
    let running: Vec<_> = (0..units).map(start).collect();
    running
        .into_iter()
        .map(process::finish)
        .filter(|output| output.status.success())
        .count()
}

#[test]
fn units_that_ask_together_wait_for_one_check() {
    let sandbox = project(32);
    assert_eq!(compile_at_once(&sandbox, 32), 32);
    edit(&sandbox, "value / by", "value / by + 1");
    assert_eq!(compile_at_once(&sandbox, 32), 32);
    let stats = sandbox.stats();
    assert_eq!((stats.counter("compiled"), stats.counter("slice")), (1, 31));

    edit(&sandbox, "value / by", "value / typo");
    assert_eq!(compile_at_once(&sandbox, 32), 0);
}

/// Puts `next.h` in the header's place between a unit's preprocessor and its compile.
const LATE_EDITOR: &str = r#"case " $* " in
*" -E "*) ;;
*".cc "*) [ ! -e next.h ] || mv next.h tensor.h ;;
esac
exec g++ "$@""#;

#[test]
fn a_compile_that_read_a_later_header_proves_nothing_of_the_earlier() {
    // No trial sees how code is indented.
    let misleading = "\n  if (t.value)\n    t.value++;\n    t.value--;\n  return t.div(2);";
    for (first, flawed, message) in [
        ("unit0.cc", "return typo;", "was not declared"),
        ("unit0.cc", misleading, "misleading-indentation"),
        ("user.cc", misleading, "misleading-indentation"),
    ] {
        for watch in ["1", "0"] {
            let mut sandbox = project(2);
            sandbox.set("RECUT_WATCH", watch);
            recut_tests::stand_in(&sandbox.path("compiler"), "g++", LATE_EDITOR);
            let arguments = |unit| ["./compiler", "-Wall", "-c", unit];
            for unit in [first, "unit1.cc"] {
                sandbox.ask(&arguments(unit));
            }
            assert_eq!(sandbox.stats().counter("compiled"), 2);
            edit(&sandbox, "return t.div(2);", flawed);
            sandbox.write("next.h", HEADER);
            sandbox.ask(&arguments(first));
            assert_eq!(sandbox.read("tensor.h"), HEADER.as_bytes());

            edit(&sandbox, "return t.div(2);", flawed);
            let output = process::run(sandbox.recut().args(arguments("unit1.cc")));
            let printed = process::text(&output.stderr);
            assert!(printed.contains(message), "after {first}: {printed:?}");
        }
    }
}

#[test]
fn why_names_the_declaration_and_how_it_is_used() {
    let sandbox = project(1);
    let build = || sandbox.shell("recut g++ -c user.cc && recut g++ -c unit0.cc");
    let why = |file| sandbox.ask(&["why", file]);
    build();
    assert!(why("user.cc").ends_with("compiled because it had not been compiled before\n"));
    edit(&sandbox, "value / by", "value % by");
    build();
    let cause = "`Tensor::div` changed (tensor.h:3)";
    let expected = format!("compiled because {cause}, used through `true_divide` by `halve`\n");
    assert!(why("user.cc").ends_with(&expected), "{}", why("user.cc"));
    assert!(
        why("unit0.cc")
            .contains("(slice hit) because tensor.h changed only in what it does not use")
    );

    sandbox.ask(&["stop"]);
    let summary = sandbox.ask(&["why"]);
    assert!(
        summary.starts_with("The last build compiled 1 of 2 units."),
        "{summary}"
    );
    assert!(summary.ends_with(&format!("1  {cause}\n")), "{summary}");
}

#[test]
fn why_names_the_flag_or_compiler_that_differed() {
    let sandbox = project(0);
    for (command, reason) in [
        ("g++ -O1", "it had not been compiled before"),
        ("g++ -O2", "its flags changed from -O1 to -O2"),
        ("clang++-19 -O2", "the compiler is now /usr/bin/clang++-19"),
    ] {
        let answer = sandbox.shell(&format!(
            "recut /usr/bin/{command} -c user.cc && recut why user.cc"
        ));
        assert!(answer.contains(reason), "{answer}");
    }
    for (file, complaint) in [
        ("tensor.h", "no compile of tensor.h"),
        ("absent.cc", "cannot find absent.cc"),
    ] {
        let output = process::run(sandbox.recut().args(["why", file]));
        assert!(!output.status.success() && process::text(&output.stderr).contains(complaint));
    }
}

#[test]
fn gdb_stops_on_the_moved_line() {
    let source = "int twice(int n) {\n  int doubled = 2 * n;\n  return doubled;\n}\nint main(void) { return twice(21) - 42; }\n";
    for compiler in ["gcc", "clang-19"] {
        for version in ["-gdwarf-4", "-gdwarf-5"] {
            let sandbox = Sandbox::new();
            let build =
                format!("recut {compiler} {version} -c main.c && {compiler} main.o -o main");
            sandbox.write("main.c", source);
            sandbox.shell(&build);
            sandbox.write("main.c", format!("/* Doubles.\n * Really. */\n{source}"));
            sandbox.shell(&build);
            assert_eq!(sandbox.stats().counter("slice"), 1);
            sandbox.shell("llvm-dwarfdump-19 --verify main.o");
            let session = sandbox
                .shell("gdb -nx -batch -ex 'break main.c:5' -ex run -ex 'info locals' ./main");
            assert!(
                session.contains("5\t  return doubled;\ndoubled = 42"),
                "{session}"
            );
        }
    }
}

#[test]
fn an_unused_macro_value_reaches_no_stored_file() {
    let sandbox = project(0);
    let secret = "k9Qz7hunter2Xw";
    for _ in 0..2 {
        sandbox.shell(&format!(
            "echo >>tensor.h && recut g++ -DTOKEN={secret} -c user.cc"
        ));
    }
    assert_eq!(sandbox.stats().counter("slice"), 1);
    // A zstd body starts after the 47 bytes of a stored file's header.
    let read_all = "find \"$RECUT_DIR\" -type f | while read -r file; do cat \"$file\"; \
        tail -c +48 \"$file\" | zstd -dc 2>/dev/null || true; done | tr -cd '[:print:]'";
    let stored = sandbox.shell(read_all);
    assert!(stored.contains("#define TOKEN 0x") && !stored.contains(secret));
}
