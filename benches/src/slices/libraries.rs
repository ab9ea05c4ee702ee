//! The public libraries, as Debian installs them. `fixtures/slices` has a folder for each, with
//! sources that use it and a list of further headers.

use std::env::consts::ARCH;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub struct Library {
    pub name: &'static str,
    /// How often it is drawn. Those that take long to compile are drawn less. The sum is
    /// odd, so that a library meets the eight configurations in turn.
    pub weight: usize,
    /// Below /usr/include. Empty if the compiler brings it along.
    folders: &'static [&'static str],
    pub flags: &'static [&'static str],
}

const fn library(name: &'static str, weight: usize, folders: &'static [&'static str]) -> Library {
    Library {
        name,
        weight,
        folders,
        flags: &[],
    }
}

pub static LIBRARIES: [Library; 10] = [
    library("libstdc++", 24, &[]),
    library("boost", 13, &["boost"]),
    library("glibc", 20, &[]),
    library("abseil", 5, &["absl"]),
    library("fmt", 5, &["fmt"]),
    Library {
        flags: &["-fPIC"],
        ..library("qt", 3, &["ARCH-linux-gnu/qt5/QtCore"])
    },
    library("libtorch", 2, &["ATen", "c10", "gflags", "glog"]),
    library("range-v3", 1, &["range", "meta", "concepts", "std"]),
    library("nlohmann-json", 1, &["nlohmann"]),
    library("eigen", 1, &["eigen3/Eigen"]),
];

impl Library {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = LIBRARIES.iter().find(|library| library.name == name);
        let names: Vec<_> = LIBRARIES.iter().map(|library| library.name).collect();
        found.with_context(|| format!("expected one of {}", names.join(", ")))
    }

    pub fn fixtures(&self) -> PathBuf {
        crate::files::fixture("slices").join(self.name)
    }

    /// Makes a folder of links to this library alone. A compiler from conda-forge has its own C
    /// library, and so cannot be given all of /usr/include.
    pub fn link_into(&self, links: &Path) -> Result<()> {
        fs::create_dir_all(links)?;
        for folder in self.folders {
            let folder = Path::new("/usr/include").join(folder.replace("ARCH", ARCH));
            ensure!(
                folder.is_dir(),
                "no {}: run `scripts/setup test`",
                folder.display()
            );
            symlink(&folder, links.join(folder.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }
}
