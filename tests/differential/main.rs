//! Turns each file under `fixtures/` into tests. `README.md` describes the format.

mod fixture;
mod player;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use recut_tests::TOOLCHAINS;

use fixture::Fixture;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    let trials = entries(&root)
        .iter()
        .flat_map(|group| entries(group))
        .flat_map(|path| trials(&root, &path))
        .collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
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
    // How a change is noticed makes no difference to what a slice makes of it.
    let watching: &[bool] =
        if name.starts_with("slice/") || !fixture.changes_files_between_compiles() {
            &[true]
        } else {
            &[true, false]
        };
    let mut trials = Vec::new();
    for toolchain in TOOLCHAINS.into_iter().filter(|&t| fixture.runs_with(t)) {
        for &watch in watching {
            let suffix = if watch { "" } else { "-unwatched" };
            let fixture = fixture.clone();
            trials.push(Trial::test(
                format!("{name}::{}{suffix}", toolchain.name),
                move || Ok(player::play(&fixture, toolchain, watch)?),
            ));
        }
    }
    trials
}
