//! The cache holds copies of sources, which nobody else can read unless its user shares it.

use recut_tests::Sandbox;

use crate::project;

const PRIVATE: &str = "600 700";
const FOR_GROUP: &str = "660 770";

/// The permissions that occur at and below a path, without the set-group-ID bit.
fn modes(sandbox: &Sandbox, path: &str) -> String {
    let found = sandbox.shell(&format!(
        "find {path} -printf '%03m\\n' | grep -o '...$' | sort -u"
    ));
    found.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn compile_after(sandbox: &Sandbox, setup: &str) {
    sandbox.shell(&format!(
        "umask 022; {setup}; recut gcc -c unit.c; recut stop"
    ));
}

#[test]
fn a_named_folder_is_shared_only_with_those_who_may_write_in_it() {
    for (setup, expected) in [
        ("true", PRIVATE),
        ("umask 002", PRIVATE),
        ("mkdir $RECUT_DIR", PRIVATE),
        ("mkdir -m 1777 $RECUT_DIR", PRIVATE),
        ("mkdir -m 2775 $RECUT_DIR", FOR_GROUP),
        ("chmod 2770 ..", FOR_GROUP),
        ("export CCACHE_UMASK=022", "644 755"),
        ("echo 'umask = \"027\"' >$RECUT_CONFIG", "640 750"),
    ] {
        let sandbox = project::new();
        compile_after(&sandbox, setup);
        assert_eq!(modes(&sandbox, "$RECUT_DIR/store"), expected, "{setup}");
        assert_eq!(
            modes(&sandbox, "$RECUT_DIR/index-v1/$(id -u) -prune"),
            "700"
        );
    }
}

#[test]
fn a_cache_that_was_left_open_is_closed() {
    for (variable, named, closed) in [
        ("RECUT_DIR", "named", "named/store"),
        ("CCACHE_DIR", "theirs", "theirs/recut"),
        ("SCCACHE_DIR", "theirs", "theirs/recut"),
        ("XDG_CACHE_HOME", "usual", "usual/recut"),
    ] {
        let mut sandbox = project::new();
        sandbox.unset("RECUT_DIR");
        sandbox.set(variable, sandbox.path(named));
        compile_after(&sandbox, "true");
        // In the default place, not even a umask of 002 has shared it.
        let rights = if named == "usual" { "g+rwX" } else { "g+rX" };
        sandbox.shell(&format!("chmod -R {rights},o+rX {named}; recut stats"));
        assert_eq!(modes(&sandbox, &format!("{closed} -prune")), "700");
        assert_ne!(modes(&sandbox, &format!("{named} -prune")), "700");
        // For the sandbox to find its daemon.
        let folder = closed.trim_end_matches("/store");
        sandbox.set("RECUT_DIR", sandbox.path(folder));
    }
}

#[test]
fn a_remote_folder_is_shared_by_its_own_rights_and_not_the_caches() {
    for (setup, attribute, expected) in [
        ("true", "", PRIVATE),
        ("mkdir remote; export RECUT_UMASK=002", "", PRIVATE),
        ("mkdir -m 2775 remote", "|prefix=a/b", FOR_GROUP),
        ("true", "|umask=022", "644 755"),
    ] {
        let mut sandbox = project::new();
        let folder = sandbox.path("remote");
        let url = format!("file:{}|data-timeout=1m{attribute}", folder.display());
        sandbox.set("RECUT_REMOTE_STORAGE", url);
        compile_after(&sandbox, setup);
        assert_eq!(modes(&sandbox, "remote/*"), expected, "{setup}");
    }
}
