//! The commands, and what a wrong setting is told.

use recut_tests::process::{self, text};
use recut_tests::{Rung, Sandbox};

use crate::project::{self, COMPILE};

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "no `{part}` in:\n{message}");
    }
}

#[test]
fn help_names_every_command() {
    let sandbox = Sandbox::new();
    let commands = [
        "stats", "why", "wait", "start", "stop", "status", "clear", "config",
    ];
    assert_mentions(&sandbox.ask(&["--help"]), &commands);
    assert_mentions(&sandbox.ask(&["stats", "--help"]), &["--json", "--zero"]);
    assert_mentions(&sandbox.ask(&["--version"]), &[env!("CARGO_PKG_VERSION")]);
    assert!(sandbox.daemon().is_none());
}

#[test]
fn a_wrong_option_is_an_error() {
    let output = process::run(Sandbox::new().recut().args(["stats", "--jsno"]));
    assert!(!output.status.success());
    assert_mentions(&text(&output.stderr), &["--jsno"]);
}

#[test]
fn start_status_and_stop_may_be_repeated() {
    let sandbox = Sandbox::new();
    sandbox.ask(&["start"]);
    let daemon = sandbox.daemon_id();
    sandbox.ask(&["start"]);
    assert_mentions(&sandbox.ask(&["status"]), &[&daemon.to_string()]);
    sandbox.ask(&["stop"]);
    assert!(sandbox.daemon().is_none());
    sandbox.ask(&["stop"]);
    process::run(sandbox.recut().arg("status"));
    assert!(sandbox.daemon().is_none(), "status started a daemon");
}

#[test]
fn stats_outlive_the_daemon_until_they_are_zeroed() {
    let sandbox = project::cached();
    sandbox.ask(&["gcc", "-E", "unit.c"]);
    sandbox.ask(&["stop"]);
    let stats = sandbox.stats();
    let names = [
        "direct", "slice", "spliced", "compiled", "bypassed", "ahead",
    ];
    assert_eq!(names.map(|name| stats.counter(name)), [1, 0, 0, 1, 1, 0]);
    assert_eq!(stats.0["bypass_reasons"]["not_compiling"], 1);
    let table = sandbox.ask(&["stats"]).to_lowercase();
    assert_mentions(&table, &["direct", "compiled", "bypassed"]);

    sandbox.ask(&["stats", "--zero"]);
    assert_eq!(sandbox.stats().requests(), 0);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn clear_empties_the_cache_with_or_without_a_daemon() {
    let sandbox = project::cached();
    sandbox.ask(&["clear"]);
    project::warm(&sandbox);
    sandbox.ask(&["stop"]);
    sandbox.ask(&["clear"]);
    project::warm(&sandbox);
}

#[test]
fn wait_returns_after_an_edit() {
    let sandbox = project::cached();
    project::set_value(&sandbox, 2);
    sandbox.ask(&["wait"]);
    project::warm(&sandbox);
}

#[test]
fn config_shows_each_value_and_its_origin() {
    let mut sandbox = Sandbox::new();
    sandbox.write(sandbox.config(), "mode = 'code'\nmax_size = '7Gi'\n");
    sandbox.set("RECUT_MODE", "exact");
    let shown = sandbox.ask(&["config"]);
    let line = |key| shown.lines().find(|line| line.starts_with(key)).unwrap();
    assert_mentions(line("mode"), &["exact", "RECUT_MODE"]);
    assert_mentions(line("max_size"), &["7Gi", "config.toml"]);
    assert_mentions(line("verify"), &["false", "default"]);
}

#[test]
fn settings_are_those_of_each_caller() {
    let mut sandbox = project::cached();
    sandbox.set("RECUT_DISABLE", "1");
    sandbox.compile_uncounted(&COMPILE);
    sandbox.unset("RECUT_DISABLE");
    assert_eq!(sandbox.stats().count(Rung::Direct), 1);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

/// Commands fail with the message. A compile shows it and goes on, since recut fails no build.
#[track_caller]
fn assert_reported(sandbox: &Sandbox, parts: &[&str]) {
    let config = process::run(sandbox.recut().arg("config"));
    assert!(!config.status.success());
    assert_mentions(&text(&config.stderr), parts);
    let compile = process::run(sandbox.recut().args(COMPILE));
    assert!(compile.status.success());
    assert_mentions(&text(&compile.stderr), parts);
    sandbox.shell("gcc -c unit.c -o plain.o; cmp plain.o unit.o; rm unit.o");
}

#[test]
fn a_wrong_variable_is_named_with_its_key_and_value() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_MAX_SIZE", "plenty");
    assert_reported(&sandbox, &["max_size", "plenty", "RECUT_MAX_SIZE"]);
}

#[test]
fn a_wrong_file_is_named_with_its_key_and_value() {
    let sandbox = project::new();
    for (file, key, value) in [
        ("mode = 'quick'", "mode", "quick"),
        ("max_sise = '5G'", "max_sise", "5G"),
        ("mode = exact", "mode", "exact"),
    ] {
        sandbox.write(sandbox.config(), file);
        assert_reported(&sandbox, &[key, value, "config.toml"]);
    }
}
