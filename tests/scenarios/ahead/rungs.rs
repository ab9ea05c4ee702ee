//! A job climbs the same ladder as a build, and leaves all that the build's request needs.

use recut_tests::{Rung, Sandbox, TOOLCHAINS, Tolerance, process};

use super::project::assert_says;

fn source(edit: u32) -> String {
    format!(
        "#include <stdio.h>\n#include \"unit.h\"\n\
        int edited(void) {{ return USED + {edit}; }}\n\
        int other(void) {{ return puts(\"text\"); }}\n"
    )
}

fn sandbox(call: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_AHEAD", "1");
    sandbox.set("RECUT_PREPARE", "1");
    sandbox.set("RECUT_PREPARE_ABOVE", "0");
    sandbox.write("unit.h", "#define USED 1\n");
    sandbox.write("unit.c", source(0));
    assert_eq!(sandbox.compile(call), Rung::Compiled);
    sandbox
}

/// Returns how the result was made.
#[track_caller]
fn expect_ready(sandbox: &Sandbox, call: &[&str], tolerance: &Tolerance) -> String {
    sandbox.ask(&["wait"]);
    let before = sandbox.stats();
    sandbox.compare(call, tolerance, process::run).unwrap();
    assert_eq!(sandbox.stats().rung_since(&before).unwrap(), Rung::Direct);
    sandbox.ask(&["why", "unit.c"])
}

#[test]
fn warnings_debug_info_and_the_depfile_are_the_compilers() {
    for toolchain in TOOLCHAINS {
        let call = [
            toolchain.cc,
            "-g",
            "-MMD",
            "-MP",
            "-c",
            "unit.c",
            "-o",
            "my unit.o",
        ];
        let sandbox = sandbox(&call);
        sandbox.write("unit.h", "#define USED 1\nint unused(void);\n");
        let equivalent = Tolerance {
            equivalent: true,
            ..Tolerance::default()
        };
        expect_ready(&sandbox, &call, &equivalent);
        sandbox.write("unit.h", "#include \"more.h\"\n#warning Mind the gap\n");
        sandbox.write("more.h", "#define USED 2\n");
        expect_ready(&sandbox, &call, &Tolerance::default());
    }
}

#[test]
fn a_unit_that_is_saved_again_and_again_is_spliced_ahead() {
    let call = ["gcc", "-MD", "-c", "unit.c", "-o", "unit.o"];
    let mut sandbox = sandbox(&call);
    sandbox.set("RECUT_MODE", "splice");
    sandbox.compile(&call);
    let spliced = Tolerance {
        spliced: true,
        ..Tolerance::default()
    };
    sandbox.write("unit.c", source(1));
    assert_says(expect_ready(&sandbox, &call, &spliced), "compiled ahead");
    sandbox.write("unit.c", source(2));
    assert_says(expect_ready(&sandbox, &call, &spliced), "spliced ahead");

    sandbox.set("RECUT_MODE", "exact");
    assert_eq!(sandbox.compile(&call), Rung::Compiled);
}
