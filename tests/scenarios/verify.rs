//! `RECUT_VERIFY=1` compiles as well and compares.

use recut_tests::process;

use crate::gate;
use crate::project::{self, COMPILE};

#[test]
fn a_true_hit_is_compiled_too_and_passes_silently() {
    let mut sandbox = project::new();
    gate::wrap_assembler(&mut sandbox, "echo ran >>../runs");
    project::warm(&sandbox);
    sandbox.set("RECUT_VERIFY", "1");
    sandbox.write("../runs", "");
    sandbox.compile(&COMPILE);
    assert_eq!(sandbox.read("../runs"), b"ran\nran\n", "once each way");
    assert_eq!(sandbox.stats().counter("verify_mismatches"), 0);
}

#[test]
fn a_wrong_hit_is_reported_and_the_compilers_object_delivered() {
    let mut sandbox = project::new();
    // An input that no cache could know of.
    gate::wrap_assembler(&mut sandbox, "set -- \"$@\" ../hidden.s");
    sandbox.write("../hidden.s", ".data\n.globl hidden\nhidden: .long 1\n");
    project::warm(&sandbox);
    sandbox.write("../hidden.s", ".data\n.globl hidden\nhidden: .long 2\n");

    sandbox.set("RECUT_VERIFY", "1");
    let output = process::run(sandbox.recut().args(COMPILE));
    let report = process::text(&output.stderr);
    assert!(output.status.success());
    assert!(
        report.contains("recut") && report.contains("unit."),
        "{report}"
    );
    assert_eq!(sandbox.stats().counter("verify_mismatches"), 1);
    let delivered = sandbox.read("unit.o");
    process::succeed(sandbox.command("gcc").args(&COMPILE[1..]));
    assert!(delivered == sandbox.read("unit.o"));

    // The wrong entry is not served again.
    sandbox.unset("RECUT_VERIFY");
    sandbox.compile_uncounted(&COMPILE);
}
