//! The three kinds of settings file, as people save them.

use super::{Shimmed, assert_mentions};

const CCACHE_FILE: &str = "../home/.config/ccache/ccache.conf";
const SCCACHE_FILE: &str = "../home/.config/sccache/config";
const OWN_FILE: &str = "../config.toml";

#[test]
fn ccaches_file_is_read_from_any_editor() {
    let shimmed = Shimmed::new();
    let home = shimmed.root().join("home");
    let expected = format!("25.0 GiB\n{}/my cache\n", home.display());
    for file in [
        &b"\xef\xbb\xbfmax_size=25Gi\r\ncache_dir = ~/my cache\r\n"[..],
        b"# caf\xe9\n\n\tmax_size\t=  25 GiB \n  cache_dir = \"${HOME}/my cache\"",
        b"max_size = 1\rfuture_key = $UNSET\rmax_size = 25\rcache_dir = $HOME/my cache/\r",
        b"max_size = 25Gi # Plenty\ncache_dir = ~/my cache\t# Was \"/tmp\" #2\n",
        b"max_size = # Plenty\n 25Gi #\ncache_dir = '~/my cache' # It's mine\n",
        b"max_size =\n  # Plenty\n  25GiB\ncache_dir = ~/my\n cache\n",
    ] {
        shimmed.write(CCACHE_FILE, file);
        assert_eq!(shimmed.sh("ccache -k max_size -k cache_dir"), expected);
    }
}

#[test]
fn a_hash_sign_may_be_part_of_a_value() {
    let shimmed = Shimmed::new();
    for value in ["a#b", "bug #5", "a # b", "a \"b\" # c"] {
        let said = shimmed.sh(&format!(
            "ccache -o 'namespace={value}' -p 2>&1 >/dev/null; ccache -k namespace"
        ));
        assert_eq!(said, format!("{value}\n"));
    }
    shimmed.write(CCACHE_FILE, "\nnamespace = bug #5\n");
    assert_eq!(shimmed.sh("ccache -k namespace"), "bug #5\n");
    assert_mentions(
        &shimmed.complaint("ccache -p", 0),
        &["line 2", "part of the value"],
    );
}

#[test]
fn sccaches_file_is_read_from_any_editor() {
    let shimmed = Shimmed::new();
    for (size, bytes) in [
        ("'10G'", 10_u64 << 30),
        ("1_000", 1000),
        ("\"2 GB\"", 2_000_000_000),
    ] {
        let file = "\u{feff}basedirs = ['~/a', '/b']\r\n [cache.disk]\r\n\tsize=";
        shimmed.write(SCCACHE_FILE, format!("{file}{size} # Plenty\r\n"));
        let report = shimmed.json("sccache -s --stats-format json");
        assert_eq!(report["max_cache_size"], bytes);
        assert_eq!(report["basedirs"][1], "/b");
    }
    let report = shimmed.json("SCCACHE_CACHE_SIZE=1m sccache -s --stats-format json");
    assert_eq!(report["max_cache_size"], 1 << 20);
}

#[test]
fn a_fault_is_named_with_its_file_and_line_and_fails_no_compile() {
    let shimmed = Shimmed::new();
    for (tool, file, text, part) in [
        (
            "ccache",
            CCACHE_FILE,
            &b"\r\nmax_size = 5,5G\r\n"[..],
            "5,5G",
        ),
        (
            "ccache",
            CCACHE_FILE,
            b"\nremote_storage: hunter2",
            "key = value",
        ),
        (
            "ccache",
            CCACHE_FILE,
            b"\nbase_dir = $UNSET/src",
            "$UNSET/src",
        ),
        ("ccache", CCACHE_FILE, b"\nbase_dir = src", "absolute"),
        ("ccache", CCACHE_FILE, b"\xff\xfe\n\0#\0", "UTF-8"),
        (
            "sccache",
            SCCACHE_FILE,
            b"[cache.disk]\nsize = 'lots'",
            "lots",
        ),
        (
            "sccache",
            SCCACHE_FILE,
            b"[cache.redis]\npassword = hunter2",
            "quoted",
        ),
        (
            "recut",
            OWN_FILE,
            b"\r\nmax_size = 10G\r\n",
            "max_size = 10G",
        ),
        ("recut", OWN_FILE, b"\nmode = 'quick'", "quick"),
        ("recut", OWN_FILE, b"\n# caf\xe9", "UTF-8"),
    ] {
        shimmed.write(file, text);
        let name = file.trim_start_matches("../");
        let status = if tool == "sccache" { 2 } else { 1 };
        for message in [
            shimmed.complaint(&format!("{tool} -s"), status),
            shimmed.complaint(&format!("{tool} gcc -c unit.c && rm unit.o"), 0),
        ] {
            assert_mentions(&message, &[name, "line 2", part]);
            assert!(!message.contains("hunter2"), "{message}");
        }
        shimmed.write(file, "");
    }
}

#[test]
fn setting_a_value_changes_nothing_else() {
    let shimmed = Shimmed::new();
    for (tool, file, before, after) in [
        (
            "ccache",
            CCACHE_FILE,
            "\u{feff}# Mine\r\nmax_size =\r\n  # Was 5\r\n  lots\r\nfuture = $X\r\nmax_size=1\r\n\r\numask=2",
            "\u{feff}# Mine\r\nmax_size = 7G\r\n  # Was 5\r\nfuture = $X\r\n\r\numask=2\r\nnamespace = a \"b\"\r\n",
        ),
        (
            "recut",
            OWN_FILE,
            "\u{feff}max_size='lots' # Mine\r\n\r\n[generate]\r\n'/src' = 'make'",
            "\u{feff}namespace = 'a \"b\"'\r\nmax_size=\"7G\" # Mine\r\n\r\n[generate]\r\n'/src' = 'make'",
        ),
    ] {
        shimmed.write("dotfile", before);
        shimmed.sh(&format!(
            "chmod 640 dotfile; mkdir -p $(dirname {file}); ln -sf $PWD/dotfile {file}"
        ));
        for wrong in ["max_size=lots", "no_such_key=1", "max_size"] {
            shimmed.complaint(&format!("{tool} -o {wrong}"), 1);
        }
        assert_eq!(shimmed.sh("cat dotfile"), before);
        shimmed.sh(&format!("{tool} -M 7G -o 'namespace=a \"b\"'"));
        assert_eq!(shimmed.sh("cat dotfile"), after);
        assert_eq!(
            shimmed.sh(&format!("{tool} -k namespace; stat -c %a dotfile")),
            "a \"b\"\n640\n"
        );
        shimmed.sh(&format!("test -L {file}; rm {file}"));
    }
}
