//! Past a limit the compiler answers, the reason is named, and the daemon goes on.

use recut_tests::{Rung, Sandbox};

use crate::project::{self, COMPILE};

#[track_caller]
fn assert_bypassed(sandbox: &Sandbox, reason: &str, times: u64) {
    let stats = sandbox.stats();
    assert_eq!(stats.0["bypass_reasons"][reason], times, "{}", stats.0);
}

#[test]
fn a_command_past_a_limit_is_left_to_the_compiler() {
    let sandbox = project::new();
    // The compilers themselves would take seconds.
    sandbox.script("cc", "echo \"$@\"");
    sandbox.write("many", "-w ".repeat(100_000));
    sandbox.write("large", " ".repeat(17 << 20));
    sandbox.write("wide", "@empty ".repeat(1024));
    sandbox.write("empty", "");
    sandbox.write("deep", "@deep");
    for file in ["@many", "@large", "@wide", "@deep"] {
        let said = sandbox.ask(&["./cc", "-c", "unit.c", file]);
        assert_eq!(said.trim(), format!("-c unit.c {file}"));
    }
    assert_bypassed(&sandbox, "command_too_long", 3);
    assert_bypassed(&sandbox, "response_file", 1);
}

/// A compiler that stretches files of the names that match `pattern`. They take no room.
fn stretching(pattern: &str, size: &str) -> Sandbox {
    let sandbox = project::new();
    let stretch = format!("case $word in {pattern}) truncate -c -s {size} \"$word\";; esac");
    recut_tests::stand_in(
        &sandbox.path("cc"),
        "gcc",
        &format!("gcc \"$@\" || exit\nfor word; do {stretch}; done"),
    );
    sandbox
}

#[test]
fn huge_files_are_delivered_but_not_read() {
    for (pattern, size, reason) in [
        ("unit.o", "2G", "output_too_large"),
        ("unit.d", "65M", "output_too_large"),
        ("*/unit.i", "1025M", "text_too_large"),
    ] {
        let sandbox = stretching(pattern, size);
        sandbox.ask(&[
            "./cc", "-MD", "-MF", "unit.d", "-c", "unit.c", "-o", "unit.o",
        ]);
        assert_bypassed(&sandbox, reason, 1);
        assert!(sandbox.path("unit.o").exists());
    }
}

#[test]
fn a_source_that_would_take_quadratic_time_to_scan_is_bypassed() {
    let sandbox = project::cached();
    let (daemon, source) = (sandbox.daemon_id(), sandbox.read("unit.c"));
    let lookalikes = format!("// */ #if {}", "a(<".repeat(20_000));
    sandbox.write("unit.c", [&source, lookalikes.as_bytes()].concat());
    assert_eq!(sandbox.compile(&COMPILE), Rung::Bypassed);
    assert_bypassed(&sandbox, "text_too_intricate", 1);
    sandbox.write("unit.c", source);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    assert_eq!(sandbox.daemon_id(), daemon);
}

#[test]
fn a_text_past_the_slicers_limits_is_compiled_and_stored() {
    let nested = |depth| {
        format!(
            "enum {{ E = {}1{} }};",
            "(".repeat(depth),
            ")".repeat(depth)
        )
    };
    let one_line = |count| (0..count).map(|n| format!("int f{n}(void); ")).collect();
    for (header, reason) in [
        (nested(1023), None),
        (nested(1024), Some("nested more than 1024 deep")),
        (one_line(100), None),
        (one_line(5000), Some("too intricate")),
    ] {
        let sandbox = project::new();
        let compile_with = |comment: &str| {
            let text = format!("#define VALUE 1\n// {comment}\n{header}\n");
            sandbox.write("include/value.h", text);
            sandbox.compile(&COMPILE)
        };
        assert_eq!(compile_with("old"), Rung::Compiled);
        let Some(reason) = reason else {
            assert_eq!(compile_with("new\n// and longer"), Rung::Slice);
            continue;
        };
        assert_eq!(compile_with("new\n// and longer"), Rung::Compiled);
        let why = sandbox.ask(&["why", "unit.c"]);
        assert!(why.contains(reason), "{why}");
        assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    }
}
