//! Damaged objects give errors, not panics.

use recut_object::patch::{Assumptions, Base, Parsed, Replacement, Resolution};
use recut_object::{Error, Paths, Verdict, compare, emission, merge, symbols};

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

/// Replaces every other exported function.
fn patch(objects: [&[u8]; 2]) -> Result<Vec<u8>, Error> {
    let parsed = [Parsed::new(objects[0])?, Parsed::new(objects[1])?];
    let atoms = [parsed[0].atoms()?, parsed[1].atoms()?];
    let assumptions = Assumptions {
        has_exceptions: true,
        is_gcc: true,
        optimises: false,
    };
    let base = Base::new(&atoms[0], assumptions)?;
    let functions = base
        .definitions()
        .filter(|&it| base.is_function(it) && base.is_exported(it));
    let replacement = Replacement {
        stale: &functions.step_by(2).collect(),
        has_initialisers: false,
        inlines_statics: false,
        stub_marker: b"stub",
        is_changed: &|_| true,
        is_rewritten: &|_| true,
        is_changed_variable: &|_| true,
        is_constant: &|_| false,
        is_instantiated: &|_| false,
    };
    let paths = Paths {
        cwd: b"/",
        prefix_maps: &[],
    };
    let resolution = Resolution::new(&base, &atoms[1], &replacement)?;
    Ok(resolution
        .write((objects[0], None), objects[1], &paths, &[])?
        .object)
}

#[test]
fn corrupted_bases_and_patches() {
    for command in ["gcc -g totals.c", "clang++-19 -g shapes.cc"] {
        let project = Project::with_fixtures();
        let base = project.compile(command);
        let new = project.compile(&format!("{command} -ffunction-sections -fdata-sections"));
        let whole = patch([&base, &new]).unwrap();
        assert_eq!(compare(&base, &whole), Verdict::Equivalent, "{command}");
        let mut patched = 0;
        for seed in 0..ROUNDS / 2 {
            let [bad_base, bad_patch, bad_whole] =
                [&base, &new, &whole].map(|it| corrupt(it, &mut Random(seed)));
            patched += u64::from(patch([&bad_base, &new]).is_ok())
                + u64::from(patch([&base, &bad_patch]).is_ok());
            compare(&base, &bad_whole);
        }
        assert!(
            0 < patched && patched < ROUNDS,
            "{command}: {patched} patched"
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
