//! Compiles through distcc. The reference is `distcc COMPILER`, without recut.

use std::process::{Child, Command};

use recut_tests::{Rung, Sandbox, TOOLCHAINS, Tolerance, process};

use super::distccd::Distccd;
use crate::project::{self, COMPILE};

/// A comment silences GCC's `-Wimplicit-fallthrough`, and does not reach the server.
const FALLS_THROUGH: &str = "int step(int a) {\n switch (a) {\n case 0: a++;\n /* fall through */\n case 1: a++;\n }\n return a;\n}\n";
/// The server cannot see the indentation that GCC warns of.
const MISLEADS: &str =
    "static inline int unused(int a) {\n  if (a)\n    a++;\n    a++;\n  return a;\n}\n";

/// Compares with `distcc CALL`. Returns the rung, the jobs that recut sent, and the warnings.
#[track_caller]
fn compile(sandbox: &Sandbox, server: &Distccd, call: &[&str]) -> (Rung, usize, String) {
    let run = |command: &mut Command| match command.get_program() == call[0] {
        true => process::run(sandbox.command("distcc").args(call)),
        false => process::run(command),
    };
    let tolerance = Tolerance {
        equivalent: true,
        ..Tolerance::default()
    };
    let (before, jobs) = (sandbox.stats(), server.jobs());
    let output = sandbox.compare(call, &tolerance, run).unwrap().output;
    assert!(output.status.success());
    let rung = sandbox.stats().rung_since(&before).unwrap();
    (
        rung,
        server.jobs() - jobs - 1,
        process::text(&output.stderr),
    )
}

#[test]
fn only_misses_are_sent() {
    for toolchain in TOOLCHAINS {
        let mut sandbox = Sandbox::new();
        let server = Distccd::start(&mut sandbox);
        let used = "#define ONE 1\nstatic inline int next(int a) {\n  return a  +  ONE;\n}\n";
        sandbox.write("next.h", used);
        for unit in ["a", "b"] {
            let text = format!("#include \"next.h\"\nint {unit}(void) {{ return next(1); }}\n");
            sandbox.write(format!("{unit}.c"), text);
        }
        let build = |unit| {
            let (rung, sent, _) =
                compile(&sandbox, &server, &[toolchain.cc, "-g", "-MD", "-c", unit]);
            (rung, sent)
        };
        assert_eq!(["a.c", "b.c"].map(build), [(Rung::Compiled, 1); 2]);
        assert_eq!(build("a.c"), (Rung::Direct, 0));
        // One unit checks the new code. The other's debug lines are moved.
        sandbox.write(
            "next.h",
            format!("static inline int other(void) {{ return 2; }}\n{used}"),
        );
        assert_eq!(
            ["a.c", "b.c"].map(build),
            [(Rung::Compiled, 1), (Rung::Slice, 0)]
        );
        assert_eq!(build("b.c"), (Rung::Direct, 0));
    }
}

#[test]
fn a_servers_result_answers_no_plain_call() {
    let mut sandbox = Sandbox::new();
    let server = Distccd::start(&mut sandbox);
    sandbox.write("unit.c", FALLS_THROUGH);
    let call = ["gcc", "-Wextra", "-c", "unit.c"];
    for rung in [Rung::Compiled, Rung::Direct] {
        let (answered, _, warnings) = compile(&sandbox, &server, &call);
        assert_eq!(answered, rung);
        assert!(warnings.contains("-Wimplicit-fallthrough"), "{warnings}");
    }
    sandbox.set("RECUT_VERIFY", "1");
    assert_eq!(sandbox.compile(&call), Rung::Compiled);
    sandbox.unset("RECUT_VERIFY");
    sandbox.unset("RECUT_PREFIX_COMMAND");
    assert_eq!(sandbox.compile(&call), Rung::Direct);
    assert_eq!(sandbox.stats().counter("verify_mismatches"), 0);
}

#[test]
fn a_servers_silence_proves_nothing_to_a_plain_call() {
    let mut sandbox = Sandbox::new();
    let server = Distccd::start(&mut sandbox);
    sandbox.write("shared.h", "int declared(void);\n");
    let [a, b] = ["a.c", "b.c"].map(|unit| {
        sandbox.write(unit, "#include \"shared.h\"\nint value;\n");
        ["gcc", "-Wall", "-c", unit]
    });
    sandbox.unset("RECUT_PREFIX_COMMAND");
    assert_eq!(
        [a, b].map(|call| sandbox.compile(&call)),
        [Rung::Compiled; 2]
    );

    sandbox.set("RECUT_PREFIX_COMMAND", "distcc");
    assert_eq!(compile(&sandbox, &server, &a).0, Rung::Direct);
    sandbox.write("shared.h", format!("int declared(void);\n{MISLEADS}"));
    assert_eq!(
        compile(&sandbox, &server, &a),
        (Rung::Compiled, 1, String::new())
    );
    assert_eq!(
        compile(&sandbox, &server, &b),
        (Rung::Slice, 0, String::new())
    );

    sandbox.unset("RECUT_PREFIX_COMMAND");
    for call in [b, a] {
        let (_, plain) = sandbox.compile_with(&call, process::run);
        assert!(process::text(&plain.output.stderr).contains("-Wmisleading-indentation"));
    }
}

/// Requires the plain compiler's result, and that no hit repeats what distcc had to say.
fn falls_back(sandbox: &Sandbox, launcher: Child) {
    let output = process::finish(launcher);
    let said = process::text(&output.stderr);
    assert!(
        output.status.success() && said.contains("locally"),
        "{said}"
    );
    sandbox.shell("mv unit.o first.o; rm unit.d");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    assert_eq!(sandbox.read("first.o"), sandbox.read("unit.o"));
}

fn start(sandbox: &Sandbox) -> Child {
    // distcc would leave a host that has failed alone for a minute.
    sandbox.shell("rm -rf ~/.distcc");
    process::start(sandbox.recut().args(COMPILE))
}

#[test]
fn the_server_may_be_killed() {
    let mut sandbox = project::new();
    let server = Distccd::start(&mut sandbox);
    let held = server.hold();
    let launcher = start(&sandbox);
    process::wait_until("the job arrives", || server.jobs() == 1);
    server.signal(libc::SIGKILL);
    drop(held);
    falls_back(&sandbox, launcher);
    project::set_value(&sandbox, 2);
    falls_back(&sandbox, start(&sandbox));
}

#[test]
fn the_server_may_be_frozen() {
    let mut sandbox = project::new();
    let server = Distccd::start(&mut sandbox);
    server.signal(libc::SIGSTOP);
    sandbox.set("DISTCC_IO_TIMEOUT", "1");
    falls_back(&sandbox, start(&sandbox));
}

#[test]
fn the_server_may_answer_with_errors() {
    let mut sandbox = project::new();
    let server = Distccd::start(&mut sandbox);
    server.break_compilers();
    falls_back(&sandbox, start(&sandbox));
    assert_eq!(server.jobs(), 1);

    // Without the fallback, the failure is the build's, and is not kept.
    project::set_value(&sandbox, 2);
    sandbox.set("DISTCC_FALLBACK", "0");
    assert!(!process::finish(start(&sandbox)).status.success());
    sandbox.unset("DISTCC_FALLBACK");
    falls_back(&sandbox, start(&sandbox));
}

#[test]
fn what_is_sent_needs_no_room_in_memory() {
    let mut sandbox = Sandbox::new();
    let server = Distccd::start(&mut sandbox);
    sandbox.set("RECUT_MEMORY_LIMIT", "1");
    let held = server.hold();
    let launchers = ["a.c", "b.c", "c.c"].map(|unit| {
        sandbox.write(unit, "int value;\n");
        process::start(sandbox.recut().args(["gcc", "-c", unit]))
    });
    process::wait_until("all jobs are under way", || server.jobs() == 3);
    drop(held);
    assert!(
        launchers
            .map(process::finish)
            .iter()
            .all(|it| it.status.success())
    );
}

#[test]
fn work_ahead_stays_here() {
    let mut sandbox = project::new();
    let server = Distccd::start(&mut sandbox);
    sandbox.set("RECUT_AHEAD", "1");
    assert_eq!(compile(&sandbox, &server, &COMPILE).1, 1);
    project::set_value(&sandbox, 2);
    sandbox.ask(&["wait"]);
    assert_eq!((sandbox.stats().counter("ahead"), server.jobs()), (1, 2));
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn an_edited_unit_is_prepared_and_compiled_here() {
    let mut sandbox = project::new();
    let server = Distccd::start(&mut sandbox);
    sandbox.set("RECUT_PREPARE", "1");
    sandbox.set("RECUT_PREPARE_ABOVE", "0");
    for edit in 0..3 {
        sandbox.shell(&format!("echo 'int more{edit} = 1;' >>unit.c"));
        assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
        sandbox.ask(&["wait"]);
    }
    assert_eq!(
        (sandbox.stats().counter("precompiled"), server.jobs()),
        (1, 1)
    );
}
