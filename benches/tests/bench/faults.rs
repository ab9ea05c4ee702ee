use std::fs;
use std::os::unix::fs::symlink;

use crate::{Run, bench, bench_with, faulty_recut};

const KINDS: usize = 17;

#[test]
fn every_kind_of_fault_is_survived() {
    let folder = tempfile::tempdir().unwrap();
    let faults = format!("--faults={KINDS}");
    let arguments = ["faults", &faults, "--requests=0", "--per-round=6"];
    let run = bench(folder.path(), &arguments);
    run.passes();
    let is_struck_once = |line: &&str| line.contains('-') && line.ends_with("| 1      |");
    let kinds = run.text.lines().filter(is_struck_once).count();
    assert_eq!(kinds, KINDS, "{}", run.text);
    for label in ["Logged as direct", "Logged as slice", "Logged as compiled"] {
        assert_ne!(run.row(label)[1], "0", "{}", run.text);
    }
}

/// The campaign, with a recut that runs `fault` after each successful compile.
fn against(fault: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let recut = folder.path().join("recut");
    let fault = format!("for word; do case $word in /*.o) out=${{word%.o}};; esac; done; {fault}");
    fs::rename(faulty_recut(folder.path(), &fault), &recut).unwrap();
    symlink("/bin/true", folder.path().join("recutd")).unwrap();
    let arguments = [
        "faults",
        "--faults=1",
        "--requests=0",
        "--only=flip-store",
        "--other-version=.",
    ];
    bench_with(&recut, folder.path(), &arguments)
}

#[test]
fn a_stale_object_is_noticed() {
    let fault =
        "case $out in *probe*) ;; *) old=${out%-*}.old; cp -n $out.o $old; cp $old $out.o;; esac";
    against(fault).fails().says("wrong output");
}

#[test]
fn another_message_or_depfile_is_noticed() {
    against("echo note >&2").fails().says("wrong output");
    against("echo >>$out.d").fails().says("the depfile is");
}

#[test]
fn hits_that_do_not_resume_are_noticed() {
    let fault = "rm -rf \"$RECUT_DIR/store\" 2>/dev/null; true";
    against(fault).fails().says("hits do not resume");
}

#[test]
fn a_stray_process_is_noticed() {
    let fault = "sleep 1000 >/dev/null 2>&1 & true";
    against(fault).fails().says("stray processes");
}
