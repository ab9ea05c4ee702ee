//! `status`, `wait`, `watch`, `unwatch` and the savings in `stats`.

use recut_tests::{Rung, Sandbox, process};
use serde_json::json;

use super::tmux::Tmux;
use super::{assert_mentions, install_brake, status_json};
use crate::project::{self, COMPILE};

const GIT: &str = "git -c user.name=test -c user.email=test@example.com";

fn working_ahead() -> Sandbox {
    let mut sandbox = project::new();
    sandbox.set("RECUT_AHEAD", "1");
    sandbox
}

#[test]
fn status_follows_a_pull_from_pending_to_ready() {
    let mut sandbox = working_ahead();
    let brake = install_brake(&mut sandbox);
    sandbox.shell(&format!(
        "git init -q; git add .; {GIT} commit -qm one; git clone -q . ../upstream"
    ));
    sandbox.write("../upstream/include/value.h", "#define VALUE 2\n");
    sandbox.shell(&format!("{GIT} -C ../upstream commit -qam two"));
    sandbox.ask(&COMPILE);
    sandbox.ask(&["wait"]);

    brake.lock().unwrap();
    let commit = sandbox.shell("git pull -q ../upstream; git rev-parse --short=7 HEAD");
    process::wait_until("the pull has settled", || {
        status_json(&sandbox)["trees"][0]["pending"] == 1
    });
    let status = status_json(&sandbox);
    assert_eq!(status["ahead"]["left"], 1, "{status}");
    assert!(status["ahead"]["seconds_left"].is_f64());
    assert_mentions(&sandbox.ask(&["status"]), &["0 ready, 1 pending", "1 left"]);

    brake.unlock().unwrap();
    sandbox.ask(&["wait"]);
    let (status, root) = (status_json(&sandbox), sandbox.work());
    let tree = &status["trees"][0];
    assert_eq!(status["ahead"]["state"], "on");
    assert_eq!((&tree["root"], &tree["ready"]), (&json!(root), &json!(1)));
    assert_eq!(tree["last_pull"]["action"], "pull");
    let (root, pull) = (root.to_str().unwrap(), format!("pull to {}", commit.trim()));
    let parts = [root, &pull, "1 ready, 0 pending", "nothing left to do"];
    assert_mentions(&sandbox.ask(&["status"]), &parts);
}

#[test]
fn status_says_why_nothing_is_done_ahead_with_or_without_a_daemon() {
    let mut sandbox = Sandbox::new();
    sandbox.unset("RECUT_AHEAD");
    sandbox.set("CI", "true");
    for (command, code) in [("stop", 1), ("start", 0)] {
        sandbox.ask(&[command]);
        let output = process::run(sandbox.recut().arg("status"));
        assert_eq!(output.status.code(), Some(code));
        assert_mentions(&process::text(&output.stdout), &["off because this is CI"]);
        let status = status_json(&sandbox);
        assert_eq!(status["running"], code == 0);
        assert_eq!(status["ahead"]["state"], "off");
        assert_mentions(status["ahead"]["reason"].as_str().unwrap(), &["CI"]);
    }
}

#[test]
fn status_tells_the_callers_objection_from_the_daemons_state() {
    let mut sandbox = working_ahead();
    sandbox.ask(&COMPILE);
    sandbox.set("RECUT_AHEAD", "0");
    let parts = ["off because", "RECUT_AHEAD", "other callers: "];
    assert_mentions(&sandbox.ask(&["status"]), &parts);
    assert_eq!(status_json(&sandbox)["ahead"]["state"], "off");
}

#[test]
fn wait_draws_a_bar_on_a_terminal_only_and_erases_it() {
    let mut sandbox = working_ahead();
    let brake = install_brake(&mut sandbox);
    sandbox.ask(&COMPILE);
    brake.lock().unwrap();
    project::set_value(&sandbox, 2);
    let piped = process::start(sandbox.recut().arg("wait"));
    let terminal = Tmux::run(&sandbox, "recut wait");
    terminal.wait_for(&["] 0 done, 1 left"]);
    brake.unlock().unwrap();
    assert_eq!(terminal.wait_for(&["ended"]).trim(), "ended 0");
    let piped = process::finish(piped);
    assert!(piped.status.success());
    assert_eq!((piped.stdout, piped.stderr), (vec![], vec![]));
}

#[test]
fn wait_starts_a_daemon_only_to_catch_up() {
    let mut sandbox = working_ahead();
    sandbox.ask(&["wait"]);
    assert!(sandbox.daemon().is_none(), "nothing had been learned");
    sandbox.ask(&COMPILE);
    sandbox.ask(&["stop"]);
    project::set_value(&sandbox, 2);

    sandbox.set("RECUT_AHEAD", "0");
    sandbox.ask(&["wait"]);
    assert!(sandbox.daemon().is_none(), "work ahead is off");
    sandbox.set("RECUT_AHEAD", "1");
    sandbox.ask(&["wait"]);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn wait_and_status_say_why_units_are_held() {
    let sandbox = working_ahead();
    sandbox.shell(&format!("git init -q; git add .; {GIT} commit -qm one"));
    sandbox.ask(&COMPILE);
    project::set_value(&sandbox, 2);
    sandbox.shell(&format!(
        "{GIT} commit -qam two; {GIT} rebase -q --exec false HEAD^ || true"
    ));
    project::set_value(&sandbox, 3);
    let waited = process::run(sandbox.recut().arg("wait"));
    assert!(waited.status.success());
    assert_mentions(
        &process::text(&waited.stderr),
        &["until the rebase is over"],
    );
    assert_mentions(&sandbox.ask(&["status"]), &["until the rebase is over"]);
}

#[test]
fn a_database_is_watched_and_can_be_forgotten_when_it_is_gone() {
    let sandbox = working_ahead();
    for (folder, fault) in [
        ("nowhere", "cannot find nowhere"),
        (".", "compile_commands"),
    ] {
        let output = process::run(sandbox.recut().args(["watch", folder]));
        assert_eq!(output.status.code(), Some(1));
        assert_mentions(&process::text(&output.stderr), &[fault]);
    }

    let entry = json!({"directory": sandbox.work(), "file": "unit.c", "arguments": COMPILE});
    let database = sandbox.path("build/compile_commands.json");
    sandbox.write(&database, json!([entry]).to_string());
    assert_mentions(&sandbox.ask(&["watch"]), &[database.to_str().unwrap()]);
    sandbox.ask(&["wait"]);
    let databases = &status_json(&sandbox)["trees"][0]["databases"];
    assert_eq!(*databases, json!([database]));
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);

    sandbox.shell("rm -r build");
    assert_mentions(&sandbox.ask(&["unwatch", "build"]), &["1 database"]);
    assert_mentions(&sandbox.ask(&["unwatch", "build"]), &["Nothing"]);
}

#[test]
fn saved_time_goes_to_the_rung_that_saved_it() {
    let mut sandbox = project::new();
    let brake = install_brake(&mut sandbox);
    // The compile is held for longer than a hit takes, however busy the machine is.
    brake.lock().unwrap();
    let compile = process::start(sandbox.recut().args(COMPILE));
    process::wait_until("the daemon has aged", || {
        status_json(&sandbox)["uptime_seconds"].as_u64() >= Some(2)
    });
    brake.unlock().unwrap();
    process::finish(compile);
    let savers = |sandbox: &Sandbox| {
        let stats = sandbox.stats().0;
        let saved = stats["seconds_saved"].as_object().unwrap().iter();
        let savers = saved.filter(|(_, seconds)| seconds.as_f64().unwrap() > 0.0);
        savers.map(|(rung, _)| rung.clone()).collect::<Vec<_>>()
    };
    assert_eq!(savers(&sandbox), [""; 0]);
    sandbox.ask(&COMPILE);
    assert_eq!(savers(&sandbox), ["direct"]);
    sandbox.write("include/value.h", "#define VALUE 1\n/* One. */\n");
    sandbox.ask(&COMPILE);
    assert_eq!(savers(&sandbox), ["direct", "slice"]);

    sandbox.set("RECUT_AHEAD", "1");
    sandbox.ask(&COMPILE);
    sandbox.write("include/value.h", "#define VALUE 1\n/* Still one. */\n");
    sandbox.ask(&["wait"]);
    sandbox.ask(&COMPILE);
    assert_eq!(savers(&sandbox), ["ahead", "direct", "slice"]);

    let table = sandbox.ask(&["stats", "--zero"]);
    let is_zero = |label| {
        let line = table.lines().find(|line| line.contains(label));
        line.unwrap().ends_with(" 0 ms")
    };
    let labels = ["time saved", "by direct hits", "by splicing"];
    assert_eq!(labels.map(is_zero), [false, false, true]);
    assert_eq!(savers(&sandbox), [""; 0]);
}
