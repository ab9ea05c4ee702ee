//! Git changes the tree, and the build finds its objects ready.

use std::fmt::Write;
use std::fs;

use recut_tests::{process, tool};

use super::project::{Project, UNITS, assert_says, value};

#[test]
fn after_a_pull_no_compiler_starts() {
    let project = Project::built();
    project.pull("value.h", &value(2));
    project.expect_done_ahead(3);
    assert_eq!(project.stats().counter("ahead"), 3);
    assert_says(project.ask(&["why", "a.c"]), "compiled ahead");

    let tree = project.tree();
    assert_eq!(tree["root"], project.work().join("clone").to_str().unwrap());
    assert_eq!(tree["last_pull"]["action"], "pull");
    let head = project.shell("git rev-parse HEAD");
    assert_eq!(tree["last_pull"]["commit"], head[..10]);
    assert_eq!([&tree["ready"], &tree["pending"]], [3, 0]);
}

#[test]
fn work_starts_without_a_call_to_recut() {
    let project = Project::built();
    project.pull("value.h", &value(2));
    project.spy.await_compile(1);
    project.expect_done_ahead(3);
}

#[test]
fn after_switching_branches_and_back_no_compiler_starts() {
    let project = Project::built();
    project.shell("cd ../upstream; git switch -qc other");
    project.commit_upstream("value.h", &value(2));
    project.shell("git fetch -q; git switch -q other");
    project.expect_done_ahead(3);
    project.shell("git switch -q main");
    project.wait();
    assert!(project.spy.starts().is_empty());
    project.expect_done_ahead(3);
}

#[test]
fn a_new_daemon_catches_up() {
    let project = Project::built();
    project.ask(&["stop"]);
    project.pull("value.h", &value(2));
    project.expect_done_ahead(3);

    // These objects are stored, but the new daemon has yet to meet the compiler.
    project.kill_daemon();
    project.shell("git reset -q --hard HEAD~");
    project.expect_done_ahead(3);
}

#[test]
fn a_worktree_is_a_tree_of_its_own() {
    let mut project = Project::draft(&UNITS);
    project.clone_draft();
    project.shell("git worktree add -q --track -b side ../side origin/main");
    project.enter("side");
    project.configure();
    project.build();
    project.pull("value.h", &value(2));
    project.expect_done_ahead(3);
    let tree = project.tree();
    assert_eq!(tree["root"], project.work().join("side").to_str().unwrap());
    assert_eq!(tree["last_pull"]["action"], "pull");
}

#[test]
fn a_submodule_update_is_followed() {
    let project = Project::draft(&UNITS);
    project.write("../library/value.h", value(1));
    project.write("value.h", "#include \"library/value.h\"\n");
    project.shell("cd ../library; git init -q; git add .; git commit -qm First");
    project.shell("git init -q; git submodule add -q \"$PWD/../library\" library");
    let project = project.clone_and_build();
    project.write("../library/value.h", value(2));
    project.shell(
        "git -C ../library commit -qam Second; git -C ../upstream/library pull -q
        git -C ../upstream commit -qam Update; git pull -q; git submodule update -q",
    );
    project.expect_done_ahead(3);
}

#[test]
fn a_stash_is_followed() {
    let project = Project::built();
    project.ask(&["stop"]);
    project.shell("echo '#define VALUE 2' >value.h; git commit -qam Second");
    project.write("value.h", value(3));
    project.build();
    project.shell("git stash -q");
    project.expect_done_ahead(3);
    project.shell("git stash pop -q");
    project.expect_done_ahead(3);
}

#[test]
fn nothing_is_compiled_in_the_middle_of_a_rebase() {
    let project = Project::built();
    project.commit_upstream("notes", "theirs\n");
    project.commit_upstream("value.h", &value(2));
    project.write("notes", "ours\n");
    project.shell("git add notes; git commit -qm Ours; ! git pull -q --rebase");
    assert_says(project.wait(), "until the rebase is over");
    assert!(project.spy.starts().is_empty());
    assert_eq!(project.tree()["held"], 3);

    project.shell("git rebase --skip");
    project.expect_done_ahead(3);
}

#[test]
fn a_checkout_that_overflows_the_event_queue_yields_no_stale_object() {
    let project = Project::built();
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let files = 20_000.max(limit.trim().parse::<usize>().unwrap() / 2);
    // They are beside `value.h`, and git writes them before it.
    let header = value(2);
    let mut commit = format!(
        "blob\nmark :1\ndata 0\n\nblob\nmark :2\ndata {}\n{header}\n\
        commit refs/heads/many\ncommitter Test <test@example.com> 0 +0000\ndata 0\n\
        from refs/heads/main\nM 644 :2 value.h\n",
        header.len()
    );
    for number in 0..files {
        writeln!(commit, "M 644 :1 file{number}").unwrap();
    }
    let mut import = project.command("git");
    let imported = process::run_with_input(import.arg("fast-import"), commit.as_bytes());
    assert!(imported.status.success());

    let switch_unheard = |branch| {
        let _frozen = project.freeze_daemon();
        project.shell(&format!("git switch -q {branch}"));
    };
    switch_unheard("many");
    project.expect_done_ahead(3);
    assert_says(project.log(), "events were lost");

    // This time the build comes at once.
    switch_unheard("main");
    project.build();
    project.pull("value.h", &value(3));
    project.expect_done_ahead(3);
}

#[test]
fn a_repository_with_reftables_is_followed_too() {
    let mut project = Project::draft(&UNITS);
    let git = tool("git");
    let git = git.display();
    project.shell(&format!("git init -q; git add .; git commit -qm First; {git} clone -q --ref-format=reftable . ../clone"));
    project.enter("clone");
    project.configure();
    project.build();
    project.spy.forget();

    project.commit_upstream("value.h", &value(2));
    project.shell(&format!("{git} pull -q"));
    project.expect_done_ahead(3);
    let head = project.shell(&format!("{git} rev-parse HEAD"));
    assert_eq!(project.tree()["last_pull"]["commit"], head[..10]);

    project.write("../upstream/notes", "theirs\n");
    project.commit_upstream("value.h", &value(3));
    project.write("notes", "ours\n");
    project.shell(&format!(
        "{git} add notes; {git} commit -qm Ours; {git} fetch -q; ! {git} cherry-pick origin/main"
    ));
    assert_says(project.wait(), "until the cherry-pick is over");
    project.shell(&format!("{git} add notes; {git} commit -qm Both"));
    project.expect_done_ahead(3);
}
