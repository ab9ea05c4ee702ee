//! For each kind of build that gains nothing, `recut doctor` names the cause, and its remedy brings
//! hits.

use recut_tests::{Rung, Sandbox};

use super::assert_mentions;
use super::diagnosis::{Diagnosis, assert_healthy};
use crate::project;

/// The rung that answers a build of `unit.c`.
#[track_caller]
fn build(sandbox: &Sandbox, flags: &str) -> Rung {
    let before = sandbox.stats();
    sandbox.shell(&format!("recut gcc {flags} -c \"$PWD/unit.c\" -o unit.o"));
    sandbox.stats().rung_since(&before).unwrap()
}

#[test]
fn a_flag_that_has_every_call_bypassed_is_a_problem() {
    let sandbox = project::new();
    sandbox.shell("recut gcc -O1 -save-temps=obj -c unit.c");
    let diagnosis = Diagnosis::of(&sandbox);
    assert_mentions(
        diagnosis.problem("not cached with -save-temps="),
        &["without -save-temps="],
    );
    assert_eq!(
        [build(&sandbox, "-O1"), build(&sandbox, "-O1")],
        [Rung::Compiled, Rung::Direct]
    );
    assert_healthy(&sandbox);
}

#[test]
fn a_macro_of_the_time_and_compiling_with_linking_are_problems() {
    let mut sandbox = project::new();
    sandbox.write(
        "unit.c",
        "const char *built = __TIME__;\nint main(void) {}\n",
    );
    sandbox.shell("recut gcc unit.c -o program");
    assert_mentions(
        Diagnosis::of(&sandbox).problem("not_compiling"),
        &["with -c"],
    );
    assert_eq!(build(&sandbox, ""), Rung::Bypassed);
    assert_mentions(
        Diagnosis::of(&sandbox).problem("__TIME__"),
        &["SOURCE_DATE_EPOCH"],
    );
    sandbox.set("SOURCE_DATE_EPOCH", "1");
    assert_eq!(
        [build(&sandbox, ""), build(&sandbox, "")],
        [Rung::Compiled, Rung::Direct]
    );
    assert_healthy(&sandbox);
}

#[test]
fn slices_that_are_off_for_all_units_are_a_problem() {
    let mut sandbox = project::new();
    assert_eq!(
        [build(&sandbox, "-g3"), build(&sandbox, "-g3")],
        [Rung::Compiled, Rung::Direct]
    );
    assert_mentions(
        Diagnosis::of(&sandbox).problem("slices are off with -g3"),
        &["without -g3"],
    );
    sandbox.set("RECUT_MODE", "exact");
    build(&sandbox, "-g");
    assert_mentions(
        Diagnosis::of(&sandbox).warning("exact mode"),
        &["RECUT_MODE=code"],
    );
    sandbox.set("RECUT_MODE", "code");
    sandbox.shell("echo 'extern int unused;' >>include/value.h");
    build(&sandbox, "-g");
    sandbox.shell("echo '/* A comment. */' >>include/value.h");
    assert_eq!(build(&sandbox, "-g"), Rung::Slice);
    assert_healthy(&sandbox);
}

#[test]
fn a_flag_that_changes_with_every_build_is_found() {
    let sandbox = project::new();
    for seed in 1..=3 {
        assert_healthy(&sandbox);
        build(&sandbox, &format!("-frandom-seed={seed}"));
    }
    Diagnosis::of(&sandbox).problem("another value of -frandom-seed=");
    assert_eq!(build(&sandbox, "-frandom-seed=3"), Rung::Direct);
    assert_healthy(&sandbox);
}

#[test]
fn the_remedy_makes_worktrees_share_results() {
    let mut sandbox = project::new();
    sandbox.shell("for tree in a b; do mkdir $tree; cp -r unit.c include $tree; done");
    let build_both = |sandbox: &mut Sandbox| {
        ["a", "b"].map(|tree| {
            sandbox.enter(tree);
            build(sandbox, "-g")
        })
    };
    assert_eq!(build_both(&mut sandbox), [Rung::Compiled; 2]);
    let diagnosis = Diagnosis::of(&sandbox);
    sandbox.shell(
        diagnosis
            .warning("as their paths differ")
            .split(';')
            .next()
            .unwrap(),
    );
    assert_eq!(build_both(&mut sandbox), [Rung::Compiled, Rung::Direct]);
    assert!(!Diagnosis::of(&sandbox).text.contains("paths differ"));
}

#[test]
fn the_costliest_comes_first() {
    let sandbox = project::new();
    let statements = "x = x * 3 + *p;".repeat(5_000);
    for (unit, functions) in [("quick", 1), ("slow", 4)] {
        let function = |n| format!("int f{n}(int x, int *p) {{ {statements} return x; }}\n");
        sandbox.write(
            format!("{unit}.c"),
            (0..functions).map(function).collect::<String>(),
        );
    }
    sandbox.shell("recut gcc -g3 -c quick.c; recut gcc -save-temps -c slow.c");
    let text = Diagnosis::of(&sandbox).text;
    assert!(
        text.find("-save-temps").unwrap() < text.find("-g3").unwrap(),
        "{text}"
    );
}

#[test]
fn a_slow_linker_and_links_without_recut_are_found() {
    let sandbox = project::new();
    sandbox.write("main.c", "int main(void) {}\n");
    let ninja = |link: &str| {
        let rules = format!(
            "rule cc\n command = recut gcc -c $in -o $out\nrule link\n command = {link} $in -o $out\n\
             build main.o: cc main.c\nbuild program: link main.o\n"
        );
        sandbox.write("build.ninja", rules);
        sandbox.shell("rm -f main.o; ninja");
    };
    ninja("sleep 0.2; gcc");
    assert_mentions(
        Diagnosis::of(&sandbox).warning("did not go through recut"),
        &["LINKER_LAUNCHER"],
    );
    ninja("recut gcc");
    assert!(
        !Diagnosis::of(&sandbox)
            .text
            .contains("did not go through recut")
    );
    assert_mentions(
        Diagnosis::of(&sandbox).warning("a faster linker"),
        &["-fuse-ld=mold"],
    );
    ninja("recut gcc -fuse-ld=mold");
    assert!(!Diagnosis::of(&sandbox).text.contains("a faster linker"));
}
