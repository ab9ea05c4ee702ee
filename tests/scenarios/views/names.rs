//! No name drives the terminal, whichever command prints it.

use recut_tests::{Sandbox, process};
use serde_json::json;

use super::{HOSTILE, HOSTILE_SHOWN, assert_mentions, status_json};

#[test]
fn every_command_spells_control_codes_out() {
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_DIR", sandbox.root().join(HOSTILE));
    let (source, header) = (format!("{HOSTILE}.c"), format!("{HOSTILE}.h"));
    sandbox.enter(HOSTILE);
    sandbox.write(
        &source,
        format!("#include \"{header}\"\nint value = VALUE;\n"),
    );
    sandbox.write(
        "build.ninja",
        "rule cc\n  command = gcc\nbuild a.o: cc a.c\n",
    );
    let compile = ["gcc", "-c", &source, "-o", "unit.o"];
    let entry = json!({"directory": sandbox.path(""), "file": source, "arguments": compile});
    sandbox.write("compile_commands.json", json!([entry]).to_string());
    for value in [1, 2] {
        sandbox.write(&header, format!("#define VALUE {value}\n"));
        sandbox.ask(&compile);
    }
    sandbox.set("RECUT_AHEAD", "1");

    let printed = |arguments: &[&str]| {
        let output = process::run(sandbox.recut().args(arguments));
        let text = process::text(&[output.stdout, output.stderr].concat());
        let is_active = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
        assert!(!text.contains(is_active), "{arguments:?}: {text:?}");
        text
    };
    for arguments in [
        &["watch"][..],
        &["status"],
        &["start"],
        &["why"],
        &["why", &source],
        &["doctor"],
        &["config"],
        &["report", "-o", HOSTILE],
        // These name it in an error.
        &["why", &header],
        &["watch", &format!("no{HOSTILE}")],
        &["doctor", &source],
        &["report", "-o", &format!("no/{HOSTILE}")],
        &["stats", HOSTILE],
    ] {
        let text = printed(arguments);
        assert_mentions(&text, &[HOSTILE_SHOWN.split_once('\\').unwrap().0]);
    }
    for arguments in [&["status"][..], &["why"], &["why", &source]] {
        let text = printed(&[arguments, &["--json"]].concat());
        assert_mentions(&text, &[r"\u001b[2J\u009b\u202e"]);
    }
    assert_eq!(status_json(&sandbox)["cache"], json!(sandbox.cache()));
    assert_mentions(&printed(&["unwatch", "."]), &[HOSTILE_SHOWN]);
}
