//! googletest with its tests: switching back to a branch, and building after a pause.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::caches::{Cache, Programs};
use crate::markdown::{Targets, duration, ratio};
use crate::timings::median;
use crate::{files, process};

const SOURCES: &str = "/usr/src/googletest";
const LIBRARY: &str = "googletest/src/gtest-filepath.cc";
/// Asserts nothing about the lines of the library.
const PROGRAM: &str = "build/googletest/googletest-filepath-test";
const SWITCHES: usize = 3;

struct Tree(tempfile::TempDir);

impl Tree {
    /// Every step starts through `$LAUNCHER`, so both caches see the same commands.
    fn new(build_type: &str) -> Result<Self> {
        let tree = Self(files::scratch()?);
        let root = tree.0.path();
        files::copy_tree(SOURCES.as_ref(), root)?;
        files::write(&root.join("launch"), "exec $LAUNCHER \"$@\"\n")?;
        let launch = root.join("launch").display().to_string();
        let settings = [
            format!("BUILD_TYPE={build_type}"),
            format!("CXX_COMPILER_LAUNCHER=sh;{launch}"),
            format!("CXX_LINKER_LAUNCHER=sh;{launch}"),
            format!("CXX_ARCHIVE_CREATE=sh {launch} <CMAKE_AR> qc <TARGET> <LINK_FLAGS> <OBJECTS>"),
            format!("CXX_ARCHIVE_FINISH=sh {launch} <CMAKE_RANLIB> <TARGET>"),
        ];
        let mut cmake = Command::new("cmake");
        cmake.args([
            "-GNinja",
            "-Bbuild",
            "-DBUILD_GMOCK=OFF",
            "-Dgtest_build_tests=ON",
        ]);
        process::run(
            cmake
                .args(settings.map(|it| format!("-DCMAKE_{it}")))
                .current_dir(root),
        )?;
        Ok(tree)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Gives a function of the library another body.
    fn switch_to(&self, branch: usize) -> Result<()> {
        let original = files::read_text(&Path::new(SOURCES).join(LIBRARY))?;
        let old = "bool FilePath::IsDirectory() const {";
        ensure!(original.contains(old), "{LIBRARY} has changed");
        let new = format!(
            "{old} if (pathname_.size() == {}) return false;",
            100_000 + branch
        );
        files::write(&self.path(LIBRARY), original.replace(old, &new))
    }

    /// The seconds until a test has run.
    fn build(&self, cache: &dyn Cache) -> Result<f64> {
        let mut ninja = Command::new("ninja");
        cache.select(
            ninja
                .args(["-j2", "-C", "build"])
                .env("LAUNCHER", cache.launcher()),
        );
        let time = process::time(ninja.current_dir(self.0.path()))?;
        Ok(time + process::time(Command::new(self.path(PROGRAM)).current_dir(self.0.path()))?)
    }

    /// The median time of switching between two branches that have both been built.
    fn switch_back(&self, cache: &dyn Cache) -> Result<f64> {
        let build = |branch| self.switch_to(branch % 2).and_then(|()| self.build(cache));
        let times = (0..2 + SWITCHES).map(build).collect::<Result<Vec<_>>>()?;
        Ok(median(times[2..].into()))
    }

    /// The digests of the programs and libraries.
    fn linked(&self) -> Result<BTreeMap<PathBuf, blake3::Hash>> {
        let mut digests = BTreeMap::new();
        for folder in ["build/lib", "build/googletest"] {
            for entry in self.path(folder).read_dir()? {
                let path = entry?.path();
                if path.is_file() && path.extension().is_none_or(|it| it == "a" || it == "so") {
                    digests.insert(path.clone(), blake3::hash(&files::read(&path)?));
                }
            }
        }
        Ok(digests)
    }

    /// Fails unless plain links of the same objects give the same files.
    fn check_links(&self) -> Result<()> {
        let cached = self.linked()?;
        cached.keys().try_for_each(std::fs::remove_file)?;
        process::run(
            Command::new("ninja")
                .args(["-j2", "-C"])
                .arg(self.path("build"))
                .env_remove("LAUNCHER"),
        )?;
        ensure!(cached == self.linked()?, "a linked file is different");
        Ok(())
    }
}

pub fn measure(build_type: &str, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let tree = Tree::new(build_type)?;
    eprintln!("googletest, {build_type}");
    let peer_time = tree.switch_back(&programs.ccache()?)?;
    // The objects of the tests are never rebuilt, so recut need not have compiled them.
    let recut = programs.recut()?;
    let time = tree.switch_back(&recut)?;
    tree.check_links()?;
    targets.add(
        format!("{build_type}: switching back is 3x as fast as under ccache"),
        format!(
            "{} against {}: {}",
            duration(time),
            duration(peer_time),
            ratio(peer_time / time)
        ),
        peer_time >= 3.0 * time,
    );

    let recut = recut.working_ahead();
    tree.switch_to(1).and_then(|()| tree.build(&recut))?;
    tree.switch_to(2)?;
    let (pause, before) = (recut.wait()?, recut.stats()?);
    let time = tree.build(&recut)?;
    let stats = recut.stats()? - before;
    tree.check_links()?;
    let runs = stats.requests() - stats.direct + stats.link_misses;
    targets.add(
        format!("{build_type}: after an edit and `recut wait`, no compiler or linker runs"),
        format!(
            "{runs} ran, and {} compiles and {} links hit, in {} after a wait of {}",
            stats.direct,
            stats.link_hits,
            duration(time),
            duration(pause)
        ),
        runs == 0,
    );
    Ok(())
}
