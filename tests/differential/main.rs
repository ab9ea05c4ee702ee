//! Turns each file under `fixtures/` into tests. `README.md` describes the format.

mod fixture;
mod player;
mod variant;

use std::path::{Path, PathBuf};
use std::{fs, thread};

use libtest_mimic::{Arguments, Trial};
use recut_tests::TOOLCHAINS;

use fixture::Fixture;
use variant::Variant;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let trials = entries(&root)
        .iter()
        .flat_map(|group| entries(group))
        .flat_map(|path| trials(&root, &path))
        .collect();
    let mut arguments = Arguments::from_args();
    // A test also waits: for the disk, for a tick of the clock, for its daemon to start and stop.
    let processors = thread::available_parallelism().map_or(1, usize::from);
    arguments.test_threads.get_or_insert(processors + 2);
    libtest_mimic::run(&arguments, trials).exit();
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn trials(root: &Path, path: &Path) -> Vec<Trial> {
    let name = path.strip_prefix(root).unwrap().with_extension("");
    let name = name.to_str().unwrap();
    let fixture = match Fixture::parse(&fs::read_to_string(path).unwrap()) {
        Ok(fixture) => fixture,
        Err(error) => return vec![Trial::test(name, move || Err(format!("{error:#}").into()))],
    };
    let mut trials = Vec::new();
    for toolchain in TOOLCHAINS.into_iter().filter(|&t| fixture.runs_with(t)) {
        for variant in Variant::all_for(name, &fixture, toolchain) {
            let fixture = fixture.clone();
            let test = format!("{name}::{}{}", toolchain.name, variant.suffix());
            let is_ignored = variant.is_slow(&fixture, toolchain);
            let play = move || Ok(player::play(&fixture, toolchain, variant)?);
            trials.push(Trial::test(test, play).with_ignored_flag(is_ignored));
        }
    }
    trials
}
