//! sccache's flags, settings and counters.

use serde_json::json;

use super::{Shimmed, assert_mentions, field};

#[test]
fn the_version_is_sccaches_and_names_recut() {
    let shimmed = Shimmed::new();
    let version = shimmed.sh("sccache --version");
    assert!(version.starts_with("sccache 0.19.0\n"), "{version}");
    assert_mentions(&version, &["recut"]);
    assert_mentions(
        &shimmed.complaint("sccache --dist-auth", 2),
        &["unsupported"],
    );
    assert_mentions(
        &shimmed.complaint("sccache --show-stat5", 2),
        &["--show-stat5"],
    );
    assert_mentions(
        &shimmed.complaint("sccache no-such-cc -c unit.c", 2),
        &["no-such-cc"],
    );
}

#[test]
fn requests_count_by_language() {
    let mut shimmed = Shimmed::new();
    shimmed.write("kernel.cu", "int kernel;\n");
    shimmed.write("wrong.cu", "wrong\n");
    shimmed.attempt(
        "for round in 1 2; do sccache gcc -c unit.c; sccache g++ -x c++ -c kernel.cu; done
         sccache g++ -x c++ -c wrong.cu; sccache clang-19 -c unit.c; sccache gcc -c unit.c unit.c",
    );
    shimmed.set("RECUT_STATS", "0");
    shimmed.sh("sccache gcc -c unit.c; sccache gcc -E unit.c");
    let stats = shimmed.json("sccache -s --stats-format json")["stats"].take();
    assert_eq!(stats["compile_requests"], 7);
    assert_eq!(
        stats["cache_hits"]["counts"],
        json!({"C/C++": 1, "CUDA": 1})
    );
    assert_eq!(
        stats["cache_misses"]["counts"],
        json!({"C/C++": 2, "CUDA": 1})
    );
    assert_eq!(stats["compile_fails"], 1);
    assert_eq!(stats["not_cached"], json!({"several_sources": 1}));
    for time in [
        "cache_write_duration",
        "cache_read_hit_duration",
        "compiler_write_duration",
    ] {
        assert_ne!(stats[time], json!({"secs": 0, "nanos": 0}), "{time}");
    }
    let text = shimmed.sh("sccache --show-adv-stats");
    assert_eq!(field(&text, "Cache hits rate (c [gcc])"), "50.00 %");
    assert_eq!(field(&text, "Cache misses (c [clang])"), "1");
    shimmed.sh("sccache --stop-server");
    assert_eq!(field(&shimmed.sh("sccache -s"), "Compile requests "), "0");
}

#[test]
fn variables_reach_the_ladder() {
    let shimmed = Shimmed::new();
    for (variable, counts) in [
        ("SCCACHE_LOCAL_RW_MODE=READ_ONLY", (0, 1)),
        ("", (0, 1)),
        ("", (1, 0)),
        ("SCCACHE_RECACHE=", (0, 1)),
        ("SCCACHE_NO_CACHE=1", (0, 0)),
        ("SCCACHE_C_CUSTOM_CACHE_BUSTER=1", (0, 1)),
    ] {
        shimmed.sh(&format!("{variable} sccache gcc -c unit.c"));
        assert_eq!(shimmed.take_counts(), counts, "{variable}");
    }
    shimmed.sh(
        "cp -r $PWD ../second; export SCCACHE_BASEDIRS=$ROOT/work:$ROOT/second
         for tree in work second; do cd $ROOT/$tree; sccache gcc -O1 -c $PWD/unit.c; done",
    );
    assert_eq!(shimmed.take_counts(), (1, 1));
}

#[test]
fn the_error_log_tells_of_a_lost_daemon() {
    let shimmed = Shimmed::new();
    let alone = "mkdir alone; cp $(command -v recut) alone/sccache";
    shimmed.sh(&format!(
        "{alone}; SCCACHE_ERROR_LOG=errors alone/sccache gcc -c unit.c"
    ));
    assert_mentions(&shimmed.sh("cat errors"), &["without the daemon"]);
    shimmed.assert_plain_object();
}
