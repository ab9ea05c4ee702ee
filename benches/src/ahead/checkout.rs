//! A generated CMake project in git, and clones of it with a cache each.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use recut_object::Verdict;
use tempfile::TempDir;

use crate::caches::{Cache, Recut};
use crate::{files, process};

const CMAKE_LISTS: &str = "\
cmake_minimum_required(VERSION 3.16)
project(sample CXX)
file(GLOB sources *.cc)
add_library(sample OBJECT ${sources})
";

/// A unit on the standard containers, whose code depends on `SEED` and on `edit`.
pub fn unit(number: usize, edit: usize) -> String {
    format!(
        "#include <map>\n#include <string>\n#include <vector>\n#include \"seed.h\"\n\
        int count{number}(const std::vector<std::string> &words) {{\n\
        std::map<std::string, int> counts;\n\
        for (const auto &word : words) counts[word] += SEED;\n\
        return counts[\"{number}\"] + {edit};\n}}\n"
    )
}

pub fn git(folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null")
        .args([
            "-c",
            "user.name=Bench",
            "-c",
            "user.email=bench@example.com",
        ])
        .args(["-c", "maintenance.auto=false"]);
    process::run(git.args(arguments).current_dir(folder)).map(drop)
}

pub struct Upstream(TempDir);

impl Upstream {
    pub fn new(units: usize) -> Result<Self> {
        let upstream = Self(files::scratch()?);
        let root = upstream.0.path();
        files::write(&root.join("CMakeLists.txt"), CMAKE_LISTS)?;
        for number in 0..units {
            files::write(&root.join(format!("unit{number}.cc")), unit(number, 0))?;
        }
        git(root, &["init", "-q"])?;
        upstream.commit_seed(1).map(|()| upstream)
    }

    pub fn commit_seed(&self, seed: usize) -> Result<()> {
        let root = self.0.path();
        files::write(&root.join("seed.h"), format!("#define SEED {seed}\n"))?;
        git(root, &["add", "."])?;
        git(root, &["commit", "-qm", "Change the seed"])
    }
}

pub struct Checkout {
    pub recut: Recut,
    compiler: String,
    folder: TempDir,
}

impl Checkout {
    /// With recut's default settings.
    pub fn new(upstream: &Upstream, recut: Recut, compiler: &str) -> Result<Self> {
        let folder = files::scratch()?;
        let origin = upstream.0.path().to_string_lossy();
        git(folder.path(), &["clone", "-q", &origin, "."])?;
        recut.configure("")?;
        Ok(Self {
            recut,
            compiler: compiler.into(),
            folder,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        self.recut.select(command.current_dir(self.folder.path()));
        command
    }

    pub fn configure_and_build(&self) -> Result<()> {
        let launcher = self.recut.launcher().display();
        process::run(self.command("cmake").args([
            "-GNinja",
            "-Bbuild",
            &format!("-DCMAKE_CXX_COMPILER={}", self.compiler),
            &format!("-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}"),
        ]))?;
        self.build()?;
        self.recut.wait().map(drop)
    }

    /// Returns the seconds that it took.
    pub fn build(&self) -> Result<f64> {
        process::time(self.command("ninja").args(["-C", "build"]))
    }

    pub fn check_object(&self, number: usize) -> Result<()> {
        let (source, plain) = (self.path(&format!("unit{number}.cc")), self.path("plain.o"));
        let mut compiler = self.command(&self.compiler);
        process::run(compiler.arg("-c").arg(&source).arg("-o").arg(&plain))?;
        let built = self.path(&format!("build/CMakeFiles/sample.dir/unit{number}.cc.o"));
        match recut_object::compare(&files::read(&plain)?, &files::read(&built)?) {
            Verdict::Different(how) => bail!("wrong object for {}: {how}", source.display()),
            _ => Ok(()),
        }
    }
}
