//! Damaged objects give errors, not panics.

use recut_object::{Verdict, compare, emission, merge, symbols};

use crate::project::Project;
use crate::shift::{self, Random};

const ROUNDS: u64 = 300;

#[test]
fn corrupted_objects() {
    let commands = [
        "gcc -O2 -gdwarf-4 totals.c",
        "clang-19 -O2 -g totals.c",
        "g++ -O2 -g shapes.cc",
        "clang++-19 -O0 -g shapes.cc",
    ];
    for command in commands {
        let project = Project::with_fixtures();
        let object = project.compile(command);
        let moves = ["totals.c", "totals.h", "shapes.cc", "shapes.h"]
            .map(|name| shift::insert(&project, name, 2, 300));
        let (mut moved, mut different) = (0, 0);
        for seed in 0..ROUNDS {
            let damaged = corrupt(&object, &mut Random(seed));
            let _ = (
                symbols(&damaged),
                emission(&damaged),
                merge(&[&damaged], &|_| false),
                compare(&damaged, &object),
            );
            moved += u64::from(project.move_lines(&damaged, &moves).is_ok());
            different += u64::from(matches!(compare(&object, &damaged), Verdict::Different(_)));
        }
        // Otherwise the damage was all caught at the door, or all harmless.
        assert!(0 < moved && moved < ROUNDS, "{command}: {moved} moved");
        assert!(
            0 < different && different < ROUNDS,
            "{command}: {different} different"
        );
    }
}

fn corrupt(object: &[u8], random: &mut Random) -> Vec<u8> {
    let mut damaged = object.to_vec();
    for _ in 0..=random.below(4) {
        let start = random.below(object.len() - 8);
        let value = [0, 0x7f, 0x80, 0xff, random.below(256) as u8][random.below(5)];
        damaged[start..][..1 << random.below(4)].fill(value);
    }
    damaged
}

#[test]
fn truncated_objects() {
    let project = Project::with_fixtures();
    let object = project.compile("gcc -g totals.c");
    let moves = [shift::insert(&project, "totals.c", 2, 1)];
    for length in 0..object.len() {
        let short = &object[..length];
        assert!(symbols(short).is_err() && emission(short).is_err());
        assert!(project.move_lines(short, &moves).is_err());
        assert!(matches!(compare(short, &object), Verdict::Different(_)));
    }
}
