//! Programs in front of the compiler. `fixtures/toolchain` has what they do to outputs.

use std::os::unix::process::ExitStatusExt;

use recut_tests::{Rung, process};

use crate::project;

#[test]
fn mpicc_hits() {
    let sandbox = project::new();
    sandbox.write("rank.c", "#include <mpi.h>\nint version = MPI_VERSION;\n");
    for rung in [Rung::Compiled, Rung::Direct] {
        assert_eq!(sandbox.compile(&["mpicc.mpich", "-c", "rank.c"]), rung);
    }
}

#[test]
fn a_wrapper_runs_once_for_each_request() {
    let sandbox = project::new();
    sandbox.script("cc", "echo \"$*\" >>runs; gcc \"$@\"");
    sandbox.shell("recut ./cc -c unit.c; recut ./cc -c unit.c");
    assert_eq!(sandbox.read("runs"), b"-c unit.c\n-c unit.c\n");
    let stats = sandbox.stats();
    assert_eq!((stats.count(Rung::Direct), stats.requests()), (1, 2));
}

#[test]
fn a_wrapper_whose_compiler_is_out_of_reach_is_left_alone() {
    let sandbox = project::new();
    sandbox.script("copying", "echo object >unit.o");
    sandbox.script("contained", "exec unshare --map-root-user gcc \"$@\"");
    sandbox.script("tracing", "exec strace -f -o /dev/null gcc \"$@\"");
    sandbox.script("optimising", "exec gcc -O1 \"$@\"");
    sandbox.ask(&["start"]);
    for command in [
        "recut ./copying",
        "recut ./contained",
        "recut ./tracing",
        "strace -f -o /dev/null recut ./optimising",
    ] {
        sandbox.shell(&format!("{command} -c unit.c; rm unit.o"));
    }
    let stats = sandbox.stats();
    assert_eq!(stats.0["bypass_reasons"]["wrapper"], 4, "{}", stats.0);
    assert_eq!(stats.requests(), 4);
}

#[test]
fn signals_pass_between_the_build_and_a_wrapper() {
    let sandbox = project::new();
    let run = || process::run(sandbox.recut().args(["./cc", "-c", "unit.c"])).status;
    sandbox.script("cc", "gcc \"$@\"; kill -USR1 $$");
    assert_eq!(run().signal(), Some(libc::SIGUSR1));
    sandbox.script("cc", "trap 'exit 7' TERM; kill $PPID; while :; do :; done");
    assert_eq!(run().code(), Some(7));
}

#[test]
fn a_script_in_the_assemblers_place_is_cached_only_if_it_just_forwards() {
    let sandbox = project::new();
    let command = ["gcc", "-Bprefix/", "-c", "unit.c"];
    sandbox.script("prefix/as", "exec /usr/bin/as \"$@\"");
    assert_eq!(sandbox.compile(&command), Rung::Compiled);
    assert_eq!(sandbox.compile(&command), Rung::Direct);
    sandbox.script("prefix/as", "exec /usr/bin/as $MORE \"$@\"");
    assert_eq!(sandbox.compile(&command), Rung::Bypassed);
    assert_eq!(sandbox.stats().0["bypass_reasons"]["wrapped_tool"], 1);
}

#[test]
fn a_wrapper_that_drops_variables_may_call_recut_again() {
    let sandbox = project::new();
    sandbox.script("cc", "unset RECUT_ENTERED; exec recut gcc \"$@\"");
    sandbox.shell("for run in 1 2; do timeout 20 recut ./cc -c unit.c || exit; done");
    assert_eq!(sandbox.stats().count(Rung::Direct), 1);
}

#[test]
fn leak_sanitizer_works_behind_a_wrapper() {
    let sandbox = project::new();
    sandbox.write("check.c", "int main(void) { return 0; }\n");
    sandbox.script(
        "cc",
        "./check && LD_PRELOAD=$(gcc -print-file-name=libasan.so) ./bare && gcc \"$@\"",
    );
    sandbox.shell("gcc -fsanitize=address check.c -o check && gcc check.c -o bare");
    sandbox.shell("recut ./cc -c unit.c && recut ./cc -c unit.c");
    assert_eq!(sandbox.stats().count(Rung::Direct), 1);
}

#[test]
fn a_compiler_with_its_own_c_library_is_left_alone() {
    let sandbox = project::new();
    sandbox.write("driver.c", "int main(void) { return 0; }\n");
    sandbox.write("toolchain/libc.so.6", "Not one that recut can load.\n");
    sandbox.script("cc", "LD_LIBRARY_PATH=toolchain exec toolchain/gcc \"$@\"");
    sandbox.shell("gcc -static driver.c -o toolchain/gcc; recut ./cc -c unit.c");
    assert_eq!(sandbox.stats().0["bypass_reasons"]["wrapper"], 1);
}
