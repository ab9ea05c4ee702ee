//! `ar` and `ranlib`.

use super::{Answer, bypass, counted, link, project, warm};

#[test]
fn an_archive_hits_until_a_member_changes() {
    let sandbox = project();
    for start in [
        "ar qc",
        "ar rcs",
        "ar -r -c --thin",
        "gcc-ar rc",
        "llvm-ar-19 qcs",
    ] {
        sandbox.shell("cp 1.o member.o");
        let line = format!("{start} lib.a main.o member.o");
        warm(&sandbox, &line);
        sandbox.shell("cp 2.o member.o");
        assert_eq!(link(&sandbox, &line), Answer::Miss, "{start}");
    }
}

#[test]
fn what_an_archive_held_before_is_an_input() {
    let sandbox = project();
    for line in ["ar q lib.a main.o", "ar r lib.a 1.o", "ranlib lib.a"] {
        for (members, expected) in [
            ("1.o", Answer::Miss),
            ("2.o 3.o", Answer::Miss),
            ("1.o", Answer::Hit),
        ] {
            sandbox.shell(&format!("rm -f lib.a; ar rcS lib.a {members}"));
            assert_eq!(link(&sandbox, line), expected, "{line} on {members}");
        }
    }
}

#[test]
fn an_archive_with_times_is_not_stored() {
    let sandbox = project();
    assert_eq!(link(&sandbox, "ar rcUS lib.a 1.o"), bypass("unrepeatable"));
    // Adding to it leaves the headers of the other members as they are.
    sandbox.shell("ar rcU dated.a 1.o");
    let add = || _ = sandbox.shell("recut ar qD dated.a 2.o");
    assert_eq!(counted(&sandbox, add), bypass("unrepeatable"));
}

#[test]
fn times_decide_only_for_an_archive_that_exists() {
    let sandbox = project();
    warm(&sandbox, "ar cru new.a 1.o");
    sandbox.shell("ar rc old.a 1.o");
    assert_eq!(link(&sandbox, "ar ru old.a 2.o"), bypass("unrepeatable"));
    // The comparison also requires that a hit leaves the file alone.
    warm(&sandbox, "llvm-ranlib-19 old.a");
}

#[test]
fn a_thin_archive_hits_in_a_folder_behind_a_link() {
    let sandbox = project();
    sandbox.shell("mkdir real; ln -s real linked");
    for expected in [Answer::Miss, Answer::Hit] {
        let run = || _ = sandbox.shell("rm -f real/lib.a; recut ar rcT linked/lib.a 1.o");
        assert_eq!(counted(&sandbox, run), expected);
    }
}
