//! `recut shims`, and calls that come by way of its links.

use recut_tests::find_program;

use super::{Shimmed, assert_mentions};

#[test]
fn links_may_be_made_again_and_replace_nothing_else() {
    let shimmed = Shimmed::new();
    shimmed.sh("ln -sf /moved/recut ../shims/ccache; recut shims ../shims; ccache --version");
    shimmed.sh("mkdir other; echo mine >other/sccache; ln -s /usr/bin/ccache other/gcc");
    assert_mentions(
        &shimmed.complaint("recut shims other", 1),
        &["other/sccache"],
    );
    let with_gcc = "recut shims other --only ccache --compilers gcc";
    assert_mentions(&shimmed.complaint(with_gcc, 1), &["other/gcc"]);
    assert_eq!(
        shimmed.sh("ls other; cat other/sccache"),
        "gcc\nsccache\nmine\n"
    );
    assert_mentions(
        &shimmed.complaint("recut shims new --compilers ../cc", 1),
        &["../cc"],
    );
    assert!(!shimmed.path("new").exists());
}

#[test]
fn a_link_under_a_compilers_name_reads_ccaches_files() {
    let shimmed = Shimmed::as_guest();
    let links = shimmed.sh("recut shims ../shims --compilers");
    assert_mentions(&links, &["shims/gcc -> ccache", "shims/c++ -> ccache"]);
    shimmed.sh("ccache -o cache_dir=$ROOT/theirs; gcc -c unit.c; ccache gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (1, 1));
    let gcc = find_program("gcc");
    shimmed.sh(&format!(
        "{} -c unit.c -o plain.o; cmp plain.o unit.o",
        gcc.display()
    ));
}

#[test]
fn a_chain_of_launchers_is_one_request() {
    let shimmed = Shimmed::new();
    for chain in [
        "ccache ccache",
        "recut ccache",
        "sccache $ROOT/shims/ccache recut",
    ] {
        shimmed.sh(&format!("{chain} gcc -c unit.c"));
        shimmed.assert_plain_object();
    }
    assert_eq!(shimmed.stats().requests(), 3);
    assert_eq!(shimmed.take_counts(), (2, 1));
}

#[test]
fn rustc_and_other_tools_pass_through() {
    let shimmed = Shimmed::new();
    // The sandbox's home holds no toolchain for rustup to choose.
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let rustc = if rustc.exists() {
        rustc
    } else {
        find_program("rustc")
    };
    shimmed.write("lib.rs", "fn unused() {}\npub fn one() -> u8 { 1 }\n");
    shimmed.write(
        "arguments",
        "--crate-type=lib\n--emit=obj,dep-info\nlib.rs\n",
    );
    for call in [
        format!("{} -vV", rustc.display()),
        format!(
            "{} @arguments && cat lib.o lib.d && rm lib.o lib.d",
            rustc.display()
        ),
        format!("{} - --print=crate-name <lib.rs", rustc.display()),
        "sh -c 'cat; cat <&3; echo \"$0\" >&2; exit 7' a=b <lib.rs 3<unit.c".to_owned(),
        "wc -c unit.c".to_owned(),
    ] {
        let plain = shimmed.attempt(&call);
        assert!(!plain.stdout.is_empty(), "{call}: {plain:?}");
        for launcher in ["sccache", "ccache", "recut"] {
            let launched = shimmed.attempt(&format!("{launcher} {call}"));
            assert_eq!(launched, plain, "{launcher} {call}");
        }
    }
    assert_eq!(shimmed.stats().counter("bypassed"), 15);
}

#[test]
fn rustc_goes_to_the_real_sccache() {
    let shimmed = Shimmed::new();
    shimmed.sh(
        "mkdir real; printf '#!/bin/sh\\necho real \"$@\"' >real/sccache; chmod +x real/sccache",
    );
    let after_shim =
        |call| shimmed.sh(&format!("PATH=$ROOT/shims:$PWD/real:$PATH; sccache {call}"));
    assert_eq!(
        after_shim("/opt/bin/rustc -vV"),
        "real /opt/bin/rustc -vV\n"
    );
    assert_eq!(after_shim("gcc -c unit.c"), "");
    assert_eq!(shimmed.take_counts(), (0, 1));
}

#[test]
fn another_tools_folder_is_left_alone() {
    let shimmed = Shimmed::as_guest();
    let theirs = "a/b/entryR 0/stats store/things-v1/00/old tmp/x.tmp";
    shimmed.sh(&format!(
        "for file in {theirs}; do
             install -D /dev/null ../theirs/$file; truncate -s 1M ../theirs/$file
             touch -t 200001010000 ../theirs/$file
         done"
    ));
    let listing = "cd ../theirs; find . -path ./recut -prune -o -type f -printf '%p %s %T@\n'";
    let before = shimmed.sh(listing);
    shimmed.sh("export CCACHE_DIR=$ROOT/theirs; ccache gcc -c unit.c; recut gcc -c unit.c");
    shimmed.sh("SCCACHE_DIR=$ROOT/theirs sccache gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (2, 1));
    assert!(shimmed.stats().counter("cache_size") < 1 << 20);
    shimmed.sh("CCACHE_MAXSIZE=1k ccache -d ../theirs -c --evict-older-than 1s -C");
    assert_eq!(shimmed.stats().counter("cache_size"), 0);
    assert_eq!(shimmed.sh(listing), before);
}

#[test]
fn recut_takes_both_tools_flags() {
    let shimmed = Shimmed::new();
    shimmed.sh("recut --start-server; recut gcc -c unit.c; recut gcc -c unit.c");
    assert_eq!(
        shimmed.json("recut --print-stats --format json")["direct_cache_hit"],
        1
    );
    let report = shimmed.json("recut --show-stats --stats-format json");
    assert_eq!(report["stats"]["compile_requests"], 2);
    shimmed.sh("recut -z -M 3 -o mode=exact");
    assert_eq!(shimmed.stats().requests(), 0);
    assert_eq!(
        shimmed.read(shimmed.config()),
        b"max_size = \"3Gi\"\nmode = \"exact\"\n"
    );
    assert!(shimmed.sh("recut --version").starts_with("recut "));
}
