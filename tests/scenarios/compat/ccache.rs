//! ccache's flags, settings and counters.

use serde_json::{Value, json};

use super::{Shimmed, assert_mentions, field};

/// The counters of calls that are not zero.
fn outcomes(shimmed: &Shimmed, flag: &str) -> Value {
    let Value::Object(mut counters) = shimmed.json(&format!("{flag} --format json")) else {
        panic!("not an object");
    };
    let others = [
        "local_",
        "stats_",
        "max_",
        "files_",
        "cache_size",
        "direct_cache_miss",
        "preprocessed_cache_miss",
    ];
    counters.retain(|name, count| *count != 0 && !others.iter().any(|it| name.starts_with(it)));
    counters.into()
}

#[test]
fn each_call_counts_as_in_ccache() {
    let mut shimmed = Shimmed::new();
    shimmed.set("CCACHE_STATSLOG", "calls");
    shimmed.write("wrong.c", "wrong\n");
    shimmed.write("shy.c", "// ccache:disable\n");
    shimmed.attempt(
        "ccache gcc -c unit.c; ccache gcc -c unit.c; CCACHE_NODIRECT= ccache gcc -c unit.c
         ccache recache=true gcc -c unit.c; ccache gcc -c wrong.c; ccache gcc -c shy.c
         ccache gcc -E unit.c; ccache gcc -shared unit.o; ccache gcc -c missing.c
         ccache gcc -c unit.c shy.c; ccache gcc -c unit.c -o missing/unit.o
         CCACHE_DISABLE=1 ccache gcc -c unit.c",
    );
    let expected = json!({
        "cache_miss": 1, "direct_cache_hit": 1, "preprocessed_cache_hit": 1, "recache": 1,
        "compile_failed": 1, "disabled": 1, "called_for_preprocessing": 1, "called_for_link": 1,
        "no_input_file": 1, "multiple_source_files": 1, "bad_output_file": 1,
    });
    assert_eq!(outcomes(&shimmed, "ccache --print-stats"), expected);
    assert_eq!(outcomes(&shimmed, "ccache --print-log-stats"), expected);
    assert_mentions(&shimmed.sh("ccache --print-stats"), &["\ncache_miss\t1\n"]);
    for summary in ["ccache -sv", "ccache --show-log-stats -v"].map(|it| shimmed.sh(it)) {
        assert_eq!(field(&summary, "Cacheable calls:"), "3 / 11 (27.27%)");
        assert_eq!(field(&summary, "Called for linking:"), "1 / 7 (14.29%)");
    }
    shimmed.ask(&["stop"]);
    assert_eq!(outcomes(&shimmed, "ccache --print-stats"), expected);
    assert_eq!(field(&shimmed.sh("ccache -sz"), "Hits:"), "2 / 3 (66.67%)");
    assert_eq!(outcomes(&shimmed, "ccache --print-stats"), json!({}));
}

#[test]
fn the_log_counts_each_call_as_the_daemon_did() {
    let mut shimmed = Shimmed::new();
    shimmed.set("CCACHE_STATSLOG", "calls");
    shimmed.write("timed.c", "const char *made = __TIME__;\n");
    // Calls for one source end side by side, some as hits and some as misses.
    shimmed.sh("ccache gcc -c timed.c; ccache gcc -c unit.c
         for n in 1 2 3; do
             ccache gcc -c unit.c -o hit$n.o & ccache gcc -O$n -c unit.c -o miss$n.o &
         done; wait");
    let expected = json!({"cache_miss": 4, "direct_cache_hit": 3, "unsupported_code_directive": 1});
    assert_eq!(outcomes(&shimmed, "ccache --print-stats"), expected);
    assert_eq!(outcomes(&shimmed, "ccache --print-log-stats"), expected);
}

#[test]
fn with_direct_mode_off_every_hit_is_a_preprocessed_one() {
    let mut shimmed = Shimmed::new();
    shimmed.set("CCACHE_STATSLOG", "calls");
    shimmed.sh("for round in 1 2; do CCACHE_NODIRECT=1 ccache gcc -g3 -c unit.c; done");
    let expected = json!({"cache_miss": 1, "preprocessed_cache_hit": 1});
    assert_eq!(outcomes(&shimmed, "ccache --print-stats"), expected);
    assert_eq!(outcomes(&shimmed, "ccache --print-log-stats"), expected);
    assert_eq!(shimmed.take_counts(), (1, 1));
}

#[test]
fn each_source_of_a_setting_wins_over_the_next() {
    let shimmed = Shimmed::new();
    let winner = |variables: &str| shimmed.sh(&format!("{variables} ccache -k namespace"));
    shimmed.write(shimmed.config(), "namespace = 'toml'");
    assert_eq!(winner(""), "toml\n");
    assert_eq!(winner("SCCACHE_C_CUSTOM_CACHE_BUSTER=other"), "other\n");
    for (file, name) in [
        ("../system.conf", "system"),
        ("../home/.config/ccache/ccache.conf", "user"),
        ("../home/.ccache/ccache.conf", "old"),
        ("ccache.conf", "tree"),
    ] {
        shimmed.write(file, format!("namespace = {name}"));
        assert_eq!(winner("SCCACHE_C_CUSTOM_CACHE_BUSTER=other").trim(), name);
    }
    assert_eq!(winner("CCACHE_CONFIGPATH=../system.conf"), "system\n");
    assert_eq!(winner("CCACHE_NAMESPACE=theirs"), "theirs\n");
    assert_eq!(
        winner("CCACHE_NAMESPACE=theirs RECUT_NAMESPACE=own"),
        "own\n"
    );
    assert_eq!(shimmed.sh("recut -k namespace"), "toml\n");
    assert_eq!(
        shimmed.sh("CCACHE_NAMESPACE=theirs recut -k namespace"),
        "theirs\n"
    );
    shimmed.sh("ccache gcc -c unit.c; RECUT_NAMESPACE=own ccache 'namespace = tree' gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (1, 1));
}

#[test]
fn a_switch_that_is_set_to_no_fails_only_under_ccaches_name() {
    let shimmed = Shimmed::new();
    let message = shimmed.complaint("CCACHE_DISABLE=0 ccache gcc -c unit.c", 1);
    assert_mentions(&message, &["CCACHE_DISABLE=0", "CCACHE_NODISABLE=1"]);
    let foreign =
        "CCACHE_DISABLE=0 CCACHE_MAXSIZE=lots SCCACHE_DIRECT=perhaps CCACHE_CC=false recut";
    assert_eq!(
        shimmed.complaint(&format!("{foreign} gcc -c unit.c"), 0),
        ""
    );
    assert_eq!(shimmed.take_counts(), (0, 1));
    assert_mentions(
        &shimmed.sh(&format!("{foreign} config")),
        &["lots", "perhaps"],
    );
}

#[test]
fn a_source_tree_may_not_name_commands_unless_it_is_trusted() {
    let shimmed = Shimmed::new();
    shimmed.script("marking", "touch ran; exec gcc \"$@\"");
    shimmed.write("ccache.conf", "# From upstream\ncompiler = ./marking\n");
    let message = shimmed.complaint("ccache gcc -c unit.c", 0);
    assert_mentions(&message, &["ccache.conf", "line 2", "safe_dirs"]);
    assert!(!shimmed.path("ran").exists());
    shimmed.sh("CCACHE_SAFE_DIRS=\"$ROOT/*\" ccache no-such-cc -c unit.c; test -e ran");
    shimmed.assert_plain_object();
}

#[test]
fn what_is_unsupported_says_so_and_keeps_its_secrets() {
    let shimmed = Shimmed::new();
    let secret = "tcp://user:hunter2@cache.invalid";
    let variables = format!(
        "export CCACHE_RESHARE=1 SCCACHE_MEMCACHED={secret} CCACHE_DEBUG=1 \
         CCACHE_LOGFILE=log RECUT_AHEAD=1 RECUT_LOG=debug;"
    );
    let compiles =
        format!("ccache prefix_command_cpp={secret} gcc -c unit.c; sccache gcc -c unit.c");
    assert_eq!(shimmed.complaint(&format!("{variables} {compiles}"), 0), "");
    for (command, name) in [
        ("ccache -p", "reshare"),
        ("ccache -s", "reshare"),
        ("recut config", "SCCACHE_MEMCACHED"),
        ("sccache --start-server", "SCCACHE_MEMCACHED"),
        ("sccache --stop-server", "SCCACHE_MEMCACHED"),
        (
            "ccache -o prefix_command_cpp=$SCCACHE_MEMCACHED",
            "prefix_command_cpp",
        ),
        ("ccache -o sloppiness=time_macros", "sloppiness"),
    ] {
        let said = shimmed.sh(&format!("{variables} {command} 2>&1"));
        assert_mentions(&said, &[&format!("`{name}` is unsupported")]);
        assert!(!said.contains("hunter2"), "{said}");
    }
    let runtime = shimmed.runtime();
    let search = format!(
        "grep -rl -D skip hunter2 $ROOT {}",
        runtime.path().display()
    );
    assert_eq!(shimmed.attempt(&search).stdout, b"");
    assert_mentions(
        &shimmed.complaint("ccache -C --dry-run", 1),
        &["--dry-run", "unsupported"],
    );
    assert_ne!(shimmed.stats().counter("cache_size"), 0);
}

#[test]
fn what_the_compiler_check_prints_joins_the_key() {
    let shimmed = Shimmed::new();
    let compile =
        "CCACHE_COMPILERCHECK='%compiler% -dumpversion; cat release' ccache gcc -c unit.c";
    shimmed.sh(&format!(
        "echo 1 >release; {compile}; {compile}; echo 2 >release; {compile}"
    ));
    assert_eq!(shimmed.take_counts(), (1, 2));
    shimmed.sh(&format!("rm release unit.o; {compile}"));
    assert_eq!(
        outcomes(&shimmed, "ccache --print-stats"),
        json!({"compiler_check_failed": 1})
    );
    shimmed.assert_plain_object();
}

#[test]
fn diagnostics_get_their_absolute_paths_back() {
    let shimmed = Shimmed::new();
    shimmed.write("include/value.h", "#warning odd\n#define VALUE 1\n");
    let call = "gcc -fdiagnostics-color -c $PWD/unit.c";
    let plain = shimmed.complaint(call, 0);
    let rebased = format!("CCACHE_BASEDIR=$ROOT ccache {call}");
    for _ in 0..2 {
        assert_eq!(
            shimmed.complaint(&format!("CCACHE_ABSSTDERR=1 {rebased}"), 0),
            plain
        );
    }
    assert_ne!(shimmed.complaint(&rebased, 0), plain);
    assert_eq!(shimmed.take_counts(), (2, 1));
}

#[test]
fn removing_the_folder_starts_afresh_with_the_umask() {
    let mut shimmed = Shimmed::as_guest();
    let folder = shimmed.root().join("theirs");
    shimmed.set("CCACHE_DIR", folder);
    shimmed.sh("umask 077; ccache gcc -c unit.c; ccache gcc -c unit.c; rm -r ../theirs unit.o");
    shimmed.sh("umask 077; CCACHE_UMASK=002 ccache gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (0, 1));
    let modes = "find unit.o ../theirs/recut/store -printf '%m\n' | sort -u";
    assert_eq!(shimmed.sh(modes), "600\n664\n775\n");
}

#[test]
fn files_are_evicted_by_age_and_by_number() {
    let shimmed = Shimmed::new();
    let count = || field(&shimmed.sh("ccache -sv"), "Files:");
    shimmed.sh("ccache gcc -c unit.c; find ~/.cache/recut/store -type f | xargs touch -d -40days");
    let old = count();
    // Without the implicit header, whose stored copy it would share with the old unit.
    shimmed.sh("echo 'int new;' >new.c; ccache gcc -nostdinc -c new.c");
    assert_mentions(
        &shimmed.complaint("ccache --evict-older-than 30", 1),
        &["30d"],
    );
    assert_eq!(
        field(
            &shimmed.sh("ccache --evict-older-than 30d"),
            "Removed files:"
        ),
        old
    );
    shimmed.sh("ccache gcc -nostdinc -c new.c; ccache gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (1, 3));
    shimmed.sh("ccache -F 2; ccache gcc -c unit.c -O1; recut wait");
    assert_eq!(count(), "2 / 2 (100.0%)");
}

#[test]
fn a_command_that_only_looks_leaves_the_daemon_its_settings() {
    let shimmed = Shimmed::new();
    shimmed.sh("ccache gcc -c unit.c");
    let daemon = shimmed.daemon_id();
    shimmed.sh(
        "export CCACHE_MAXSIZE=1k CCACHE_MAXFILES=1 CCACHE_UMASK=777 RECUT_IDLE_TIMEOUT=1ms
         ccache -s; ccache -x; sccache -s; recut stats; recut status; recut why; ccache -z",
    );
    // With no limit of its own, `wait` evicts down to the daemon's.
    shimmed.sh("recut wait; ccache gcc -c unit.c; ccache gcc -c unit.c -O1");
    assert_eq!(shimmed.take_counts(), (1, 1));
    assert_eq!(shimmed.daemon_id(), daemon);
    assert_eq!(shimmed.sh("find ~/.cache/recut/store -perm 0"), "");

    shimmed.sh("CCACHE_MAXSIZE=1k recut start; recut wait; ccache gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (0, 1));
}
