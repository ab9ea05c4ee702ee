//! Work that does not fit in the daemon's memory is refused, and the daemon goes on.

use recut_tests::{Rung, Sandbox};

use crate::project::{self, COMPILE};

/// Only the daemon is limited, so that the compiler has room.
fn limited(flag: &str, kibibytes: u32) -> Sandbox {
    let sandbox = project::new();
    sandbox.shell(&format!("ulimit {flag} {kibibytes}; recut start"));
    sandbox
}

#[test]
fn a_unit_too_large_to_slice_is_stored_for_direct_hits() {
    for (flag, kibibytes) in [("-v", 600_000), ("-d", 300_000)] {
        let sandbox = limited(flag, kibibytes);
        let daemon = sandbox.daemon_id();
        let line = format!("int {}(void);\n", "f".repeat(1000));
        sandbox.write("large.c", line.repeat(10_000));
        let command = ["gcc", "-c", "large.c"];
        assert_eq!(sandbox.compile(&command), Rung::Compiled);
        let why = sandbox.ask(&["why", "large.c"]);
        assert!(why.contains("slicing it would not fit"), "{why}");
        assert_eq!(sandbox.compile(&command), Rung::Direct);

        assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
        sandbox.shell("echo '/* A comment. */' >>include/value.h");
        assert_eq!(sandbox.compile(&COMPILE), Rung::Slice);
        assert_eq!(sandbox.daemon_id(), daemon);
    }
}

#[test]
fn a_source_or_an_object_too_large_to_hold_is_left_to_the_compiler() {
    let sandbox = limited("-d", 200_000);
    let daemon = sandbox.daemon_id();
    sandbox.write("long.c", format!("/*{}*/\n", " ".repeat(20 << 20)));
    sandbox.write("wide.c", "char table[60 << 20] = {1};\n");
    sandbox.shell("for unit in long wide; do recut gcc -c $unit.c; rm $unit.o; done");
    let stats = sandbox.stats();
    assert_eq!(stats.0["bypass_reasons"]["memory_limit"], 2, "{}", stats.0);
    let why = sandbox.ask(&["why", "wide.c"]);
    assert!(why.contains("`memory_limit`"), "{why}");
    assert_eq!(sandbox.daemon_id(), daemon);
}

#[test]
fn short_declarations_count_for_more_than_their_length() {
    let sandbox = limited("-d", 300_000);
    sandbox.write("dense.c", format!("{}\n", ";".repeat(100)).repeat(10_000));
    assert_eq!(sandbox.compile(&["gcc", "-c", "dense.c"]), Rung::Compiled);
    let why = sandbox.ask(&["why", "dense.c"]);
    assert!(why.contains("slicing it would not fit"), "{why}");
}

#[test]
fn a_result_too_large_to_hold_is_streamed() {
    let mut sandbox = project::new();
    let remote = sandbox.root().join("remote");
    sandbox.set(
        "RECUT_REMOTE_STORAGE",
        format!("file:{}|data-timeout=1m", remote.display()),
    );
    sandbox.write("wide.c", "char table[60 << 20] = {1};\n");
    sandbox.shell("recut gcc -c wide.c; recut stop; ulimit -d 180000; recut start");
    let daemon = sandbox.daemon_id();
    let build = "rm wide.o; recut gcc -c wide.c; cmp first.o wide.o";
    // The second hit is the remote's.
    sandbox.shell(&format!("cp wide.o first.o; {build}; recut clear; {build}"));
    let stats = sandbox.stats();
    assert_eq!(stats.count(Rung::Direct), 2, "{}", stats.0);
    // Without a place for its chunks, the remote's result is a miss.
    let blocked = r#"rm -r "$RECUT_DIR"/store/chunks-v1; touch "$RECUT_DIR"/store/chunks-v1"#;
    sandbox.shell(&format!("{blocked}; {build}"));
    assert_eq!(sandbox.stats().0["bypass_reasons"]["memory_limit"], 1);
    assert_eq!(sandbox.daemon_id(), daemon);
}

#[test]
fn the_limit_of_a_control_group_counts() {
    let mut sandbox = project::new();
    // A full group, as either version of cgroups shows one.
    sandbox.isolate(
        "mount -t tmpfs groups /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory
         echo 100000000 | tee memory.max memory.current memory/memory.limit_in_bytes \
             >memory/memory.usage_in_bytes",
    );
    sandbox.write("long.c", format!("/*{}*/\n", " ".repeat(1 << 20)));
    sandbox.ask(&["gcc", "-c", "long.c"]);
    assert_eq!(sandbox.stats().0["bypass_reasons"]["memory_limit"], 1);
}

#[test]
fn a_crowd_of_ordinary_units_is_cached_under_a_limit() {
    let sandbox = limited("-v", 600_000);
    let build = "for n in $(seq 48); do recut gcc -DN=$n -c unit.c -o $n.o & done; wait";
    sandbox.shell(&format!("{build}; {build}"));
    let stats = sandbox.stats();
    assert_eq!((stats.count(Rung::Direct), stats.requests()), (48, 96));
}
