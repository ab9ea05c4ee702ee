//! What a `prefix_command` is given, whatever it is.

use recut_tests::{Rung, Sandbox, process};

use crate::project::{self, COMPILE};

/// `../prefix` notes its first two arguments, and runs the second.
fn with_noting_prefix() -> (Sandbox, String) {
    let sandbox = project::new();
    let root = sandbox.root().display();
    let script = format!("echo $1 $2 >>{root}/notes; shift; exec \"$@\"");
    sandbox.script("../prefix", &script);
    let words = format!("{root}/prefix  word");
    (sandbox, words)
}

fn take_notes(sandbox: &Sandbox) -> String {
    sandbox.shell("touch ../notes; cat ../notes; rm ../notes")
}

#[test]
fn it_runs_once_for_a_miss_or_a_bypass() {
    let (mut sandbox, words) = with_noting_prefix();
    sandbox.set("CCACHE_PREFIX", words);
    project::warm(&sandbox);
    assert_eq!(take_notes(&sandbox), "word gcc\n");
    assert_eq!(sandbox.compile(&["gcc", "-E", "unit.c"]), Rung::Bypassed);
    assert_eq!(take_notes(&sandbox), "word gcc\n");
}

#[test]
fn a_link_to_recut_behind_it_stands_aside() {
    let (sandbox, words) = with_noting_prefix();
    sandbox.write("../ccache.conf", format!("prefix_command = {words}\n"));
    sandbox.shell(
        "recut shims ../shims; ln -s ccache ../shims/gcc
         CCACHE_CONFIGPATH=$PWD/../ccache.conf PATH=$PWD/../shims:$PATH ccache gcc -c unit.c",
    );
    assert_eq!(take_notes(&sandbox).lines().count(), 1);
    assert_eq!(sandbox.stats().requests(), 1);
}

#[test]
fn a_missing_one_is_named_and_done_without() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_PREFIX_COMMAND", "no-such-prefix");
    let output = process::run(sandbox.recut().args(COMPILE));
    let said = process::text(&output.stderr);
    assert!(
        said.contains("no-such-prefix, the `prefix_command`"),
        "{said}"
    );
    assert!(output.status.success() && sandbox.path("unit.o").exists());
}

#[test]
fn a_missing_or_empty_object_is_not_stored() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_PREFIX_COMMAND", "../prefix");
    for (script, reason) in [(":", "output_unreadable"), (": >unit.o", "empty_output")] {
        sandbox.script("../prefix", script);
        sandbox.ask(&["gcc", "-c", "unit.c"]);
        assert_eq!(sandbox.stats().0["bypass_reasons"][reason], 1);
    }
    sandbox.script("../prefix", "exec \"$@\"");
    assert_eq!(sandbox.compile(&["gcc", "-c", "unit.c"]), Rung::Compiled);
}
