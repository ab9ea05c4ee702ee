//! The engine by itself, with a scripted tool.

mod scripted;

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use recut_engine::{Reply, Stop};
use recut_files::View;
use recut_protocol::{Bypass, Cause, FileMode, Note, Outcome, Stage, Stats, Written};
use recut_records::CHUNKS;
use recut_settings::Mode;
use recut_store::Store;

use scripted::Did::{self, BecomeCommand, LoseDaemon, RunCommand, Warn};
use scripted::{Call, Project, Scripted, run_command};

fn pass<'a>(tool: &'a Scripted, _: &'a View) -> Result<Reply<'a>, Stop> {
    tool.tried.borrow_mut().push("pass");
    Ok(Reply::Pass(Note::NotSpliced("of the script".into()).into()))
}

fn derive<'a>(tool: &'a Scripted, _: &'a View) -> Result<Reply<'a>, Stop> {
    tool.tried.borrow_mut().push("derive");
    Ok(tool.derive("derived").into())
}

fn bypass<'a>(_: &'a Scripted, _: &'a View) -> Result<Reply<'a>, Stop> {
    Err(Bypass::SpecialInput.into())
}

fn counts(stats: &Stats) -> [u64; 4] {
    [stats.direct, stats.slice, stats.compiled, stats.bypassed]
}

#[test]
fn a_result_answers_for_as_long_as_its_inputs_are_the_same() {
    let project = Project::new();
    assert_eq!(project.request(&Call::writing("one")).0, [RunCommand]);
    assert_eq!(
        project.request(&Call::writing("-")),
        (vec![Did::receive("one")], vec![])
    );
    project.write_input("second");
    assert_eq!(project.request(&Call::writing("two")).0, [RunCommand]);
    project.write_input("first");
    assert_eq!(
        project.request(&Call::writing("-")).0,
        [Did::receive("one")]
    );
    assert_eq!(counts(&project.stats()), [2, 0, 2, 0]);
}

#[test]
fn the_first_rung_that_answers_ends_the_request() {
    let (project, mut call) = (Project::new(), Call::writing("plain"));
    call.rungs = || vec![pass as _, derive as _, run_command as _];
    assert_eq!(
        project.request(&call),
        (vec![Did::receive("derived")], vec!["pass", "derive"])
    );
    let decision = project.decision();
    assert_eq!(
        (decision.outcome, decision.cause, decision.notes),
        (Outcome::Slice, Cause::SourceEdited, vec![])
    );
    assert_eq!(
        project.request(&call),
        (vec![Did::receive("derived")], vec![])
    );
    assert_eq!(counts(&project.stats()), [1, 1, 0, 0]);
}

#[test]
fn a_derived_result_does_not_answer_a_stricter_mode() {
    let (project, mut call) = (Project::new(), Call::writing("plain"));
    call.rungs = || vec![derive];
    project.request(&call);
    call.rungs = || vec![pass as _, run_command as _];
    call.options.mode = Mode::Exact;
    assert_eq!(
        project.request(&call),
        (vec![RunCommand], vec!["pass", "command"])
    );
    let decision = project.decision();
    assert_eq!(decision.cause, Cause::NeverCompiled);
    assert_eq!(decision.notes, [Note::NotSpliced("of the script".into())]);
}

#[test]
fn verifying_keeps_a_right_answer_and_withdraws_a_wrong_one() {
    let project = Project::new();
    let verify = |bytes| {
        let mut call = Call::writing(bytes);
        call.options.verify = true;
        call.rungs = || vec![derive];
        project.request(&call)
    };
    assert_eq!(verify("other"), (vec![RunCommand, Warn], vec!["derive"]));
    assert_eq!(verify("derived"), (vec![RunCommand], vec!["derive"]));
    assert_eq!(verify("other"), (vec![RunCommand, Warn], vec![]));
    assert_eq!(project.request(&Call::writing("other")).0, [RunCommand]);
    let stats = project.stats();
    assert_eq!((counts(&stats), stats.verify_mismatches), ([0, 1, 3, 0], 2));
}

#[test]
fn outputs_that_cannot_be_written_are_left_to_the_command() {
    let (project, mut call) = (Project::new(), Call::writing("one"));
    project.request(&call);
    call.can_write_outputs = false;
    assert_eq!(project.request(&call).0, [Did::receive("one"), RunCommand]);
    project.write_input("second");
    call.rungs = || vec![derive];
    assert_eq!(
        project.request(&call).0,
        [Did::receive("derived"), RunCommand]
    );
    assert_eq!(project.decision().cause, Cause::OutputsNotWritten);
    assert_eq!(counts(&project.stats()), [0, 0, 3, 0]);
}

#[test]
fn nothing_is_stored_after_a_failure_or_a_bypass_or_when_read_only() {
    let project = Project::new();
    let [mut failing, mut bypassed, mut read_only] = ["-"; 3].map(Call::writing);
    failing.writes = None;
    bypassed.rungs = || vec![bypass as _, run_command as _];
    read_only.options.read_only = true;
    assert_eq!(project.request(&failing).0, [RunCommand]);
    assert_eq!(project.request(&bypassed), (vec![BecomeCommand], vec![]));
    assert_eq!(
        project.decision().cause,
        Cause::Bypass(Bypass::SpecialInput)
    );
    assert_eq!(project.request(&read_only).0, [RunCommand]);
    assert_eq!(project.engine.records.cache.size(), 0);
    assert_eq!(counts(&project.stats()), [0, 0, 2, 1]);
}

#[test]
fn a_request_waits_for_its_twin_and_takes_its_result() {
    let project = Arc::new(Project::new());
    let has_stage = |project: &Project, stage| {
        let running = project.engine.active.running();
        running.iter().any(|it| it.stage == stage)
    };
    let wait_for = move |project: &Project, stage| {
        while !has_stage(project, stage) {
            thread::sleep(Duration::from_millis(1));
        }
    };
    let (mut first, shared) = (Call::writing("one"), Arc::clone(&project));
    first.meanwhile = Box::new(move || wait_for(&shared, Stage::Joined));
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(project.request(&first).0, [RunCommand]));
        wait_for(&project, Stage::Compiling);
        assert_eq!(
            project.request(&Call::writing("-")).0,
            [Did::receive("one")]
        );
    });
}

/// A call whose command leaves a file of `length` zeroes, and the delivery of that file.
fn writing_zeroes(project: &Project, length: u64) -> (Call, Did) {
    let file = File::create(project.path("output")).unwrap();
    file.set_len(length).unwrap();
    let mut hasher = blake3::Hasher::new();
    hasher
        .update_reader(File::open(project.path("output")).unwrap())
        .unwrap();
    let (mut call, digest) = (Call::writing(""), hasher.finalize());
    call.writes = Some(Written::OnDisk {
        path: recut_system::bytes(&project.path("output")).into(),
        length,
        digest,
    });
    (call, Did::Receive(FileMode::Executable, length, digest))
}

#[test]
fn an_output_of_gigabytes_passes_through_little_memory() {
    let project = Project::new();
    let (call, delivery) = writing_zeroes(&project, (2 << 30) + 5);
    assert_eq!(project.request(&call).0, [RunCommand]);
    assert_eq!(project.request(&call).0, [delivery]);
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next();
    let peak_kib: u64 = peak.unwrap().parse().unwrap();
    assert!(peak_kib < 200 << 10, "{peak_kib} KiB");
}

#[test]
fn a_large_output_that_changes_while_it_is_stored_is_not_kept() {
    let project = Project::new();
    let (call, _) = writing_zeroes(&project, 9 << 20);
    let file = File::options().write(true).open(project.path("output"));
    file.unwrap().write_all(b"other").unwrap();
    assert_eq!(project.request(&call).0, [RunCommand]);
    assert_eq!(
        project.decision().outcome,
        Outcome::Bypassed(Bypass::StoreFailed)
    );
    assert_eq!(project.request(&call).0, [RunCommand]);
}

#[test]
fn a_result_with_a_damaged_or_missing_chunk_is_not_delivered() {
    let project = Project::new();
    let (call, delivery) = writing_zeroes(&project, 9 << 20);
    project.request(&call);
    let chunk = Store::new(&project.path("cache")).list(CHUNKS)[0]
        .0
        .to_hex();
    let path = format!("cache/store/chunks-v1/{}/{}", &chunk[..2], &chunk[2..]);
    fs::write(project.path(&path), "damaged").unwrap();
    // The launcher then runs the command and counts itself. The damaged file is gone by then.
    assert_eq!(project.request(&call).0, [LoseDaemon]);
    assert_eq!(
        project.decision().cause,
        Cause::Bypass(Bypass::DaemonUnavailable)
    );
    assert_eq!(project.request(&call).0, [RunCommand]);
    assert_eq!(project.request(&call).0, [delivery]);
    assert_eq!(counts(&project.stats()), [1, 0, 2, 0]);
}

#[test]
fn an_answer_that_cannot_be_compared_is_not_confirmed() {
    let project = Project::new();
    let (mut call, _) = writing_zeroes(&project, 9 << 20);
    call.options.verify = true;
    call.rungs = || vec![derive];
    fs::remove_file(project.path("output")).unwrap();
    assert_eq!(project.request(&call).0, [RunCommand]);
    assert_eq!(counts(&project.stats()), [0, 0, 0, 1]);
    assert_eq!(project.engine.records.cache.size(), 0);
}
