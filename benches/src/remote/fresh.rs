//! A fresh machine with a warm remote: all of googletest's objects, from one Redis server.

use std::fs;
use std::path::{self, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use recut_tests::servers::{Product, Server};

use super::{Connected, Options, proxy};
use crate::caches::{Cache, Programs};
use crate::files::{self, Folder};
use crate::markdown::{Targets, duration, ratio};
use crate::process;
use crate::timings::{self, Timings};

const NAMES: [&str; 3] = ["recut", "ccache", "sccache"];
const DUMP: &str = "dump.rdb";

pub struct Race<'a> {
    options: &'a Options,
    programs: &'a Programs,
    kept: Folder,
    server: Server,
}

impl<'a> Race<'a> {
    pub fn filled(options: &'a Options, programs: &'a Programs) -> Result<Self> {
        let kept = Folder::kept_or_scratch(options.keep.as_deref())?;
        let dump = Some(kept.path.join(DUMP)).filter(|it| it.exists());
        let server = Server::start_with(Product::Redis, dump.as_deref());
        // A password would cost ccache a round trip for each unit.
        server.redis_cli(&["acl", "setuser", "default", "nopass"]);
        let race = Self {
            options,
            programs,
            kept,
            server,
        };
        for name in NAMES {
            if !race.digests_file(name).exists() {
                race.fill(name)?;
            }
        }
        Ok(race)
    }

    fn build_folder(&self, name: &str) -> PathBuf {
        self.kept.path.join(name)
    }

    /// Of the objects as the compiler made them. It is written last.
    fn digests_file(&self, name: &str) -> PathBuf {
        self.build_folder(name).join("digests")
    }

    /// Its local cache is empty. Only sccache's server is running already.
    fn fresh(&self, name: &str, address: &str) -> Result<Connected> {
        let url = format!("redis://{address}");
        let (cache, variable): (Box<dyn Cache>, _) = match name {
            "recut" => (Box::new(self.programs.recut()?), "RECUT_REMOTE_STORAGE"),
            "ccache" => (Box::new(self.programs.ccache()?), "CCACHE_REMOTE_STORAGE"),
            _ => {
                let variable = "SCCACHE_REDIS_ENDPOINT";
                let sccache = self.programs.sccache_with(&[(variable, &url)])?;
                (Box::new(sccache), variable)
            }
        };
        let variables = vec![(variable, url)];
        Ok(Connected { cache, variables })
    }

    fn fill(&self, name: &str) -> Result<()> {
        let (mut cache, folder) = (
            self.fresh(name, &self.server.address())?,
            self.build_folder(name),
        );
        let mode = self.options.fill_mode.clone();
        cache.variables.push(("RECUT_MODE", mode));
        files::make_empty(&folder)?;
        let mut cmake = Command::new("cmake");
        cmake
            .arg(path::absolute(&self.options.googletest)?)
            .args([
                "-GNinja",
                "-Dgtest_build_tests=ON",
                "-Dgmock_build_tests=ON",
            ])
            .arg("-Dgtest_build_samples=ON")
            .args(["-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_CXX_FLAGS=-O0"])
            .arg(format!(
                "-DCMAKE_CXX_COMPILER_LAUNCHER={}",
                cache.launcher().display()
            ));
        cache.select(&mut cmake);
        process::run(cmake.current_dir(&folder))?;
        let (seconds, objects) = self.build(&cache)?;
        eprintln!("Filling for {name}: {}", duration(seconds));
        drop(cache);
        self.server.redis_cli(&["save"]);
        fs::copy(self.server.path(DUMP), self.kept.path.join(DUMP))?;
        files::write(&self.digests_file(name), objects.join("\n"))
    }

    /// Returns the seconds, and a digest of each object. Nothing is linked: no cache helps there.
    fn build(&self, cache: &Connected) -> Result<(f64, Vec<String>)> {
        let folder = self.build_folder(cache.name());
        let targets = process::run(cache.ninja(&folder).args(["-t", "targets", "all"]))?;
        let targets = targets.lines().filter_map(|line| line.split(':').next());
        let objects: Vec<_> = targets.filter(|name| name.ends_with(".o")).collect();
        process::run(cache.ninja(&folder).args(["-t", "clean"]))?;
        let seconds = process::time(cache.ninja(&folder).args(&objects))?;
        let digest = |name: &&str| Ok(blake3::hash(&files::read(&folder.join(name))?).to_string());
        Ok((seconds, objects.iter().map(digest).collect::<Result<_>>()?))
    }

    pub fn run(&self, targets: &mut Targets) -> Result<()> {
        let round_trip = Duration::from_millis(self.options.round_trip);
        let address = proxy::start(self.server.address(), round_trip)?;
        let (mut seconds, mut units) = (NAMES.map(|_| Vec::new()), 0);
        for round in 0..self.options.builds.get() {
            for index in (0..NAMES.len()).map(|turn| (round + turn) % NAMES.len()) {
                let (name, cache) = (NAMES[index], self.fresh(NAMES[index], &address)?);
                let ((elapsed, objects), hits) = (self.build(&cache)?, cache.hits()?);
                units = objects.len();
                ensure!(
                    hits == units as u64,
                    "{name} had {hits} hits for {units} units; to fill again, remove {}",
                    self.digests_file(name).display()
                );
                // One list for all: without debug info, no object names its folder.
                let compiled = files::read_text(&self.digests_file("ccache"))?;
                ensure!(
                    compiled.lines().eq(&objects),
                    "{name} delivered a wrong object"
                );
                eprintln!("Fresh build under {name}: {}", duration(elapsed));
                seconds[index].push(elapsed);
            }
        }
        let timings = NAMES.into_iter().zip(seconds);
        let timings: Vec<_> = timings.map(|(name, it)| Timings::new(name, it)).collect();
        println!(
            "### A fresh machine: {units} units, {round_trip:?} away from Redis\n\n{}",
            timings::table(&timings)
        );
        let gain = timings[1].median().min(timings[2].median()) / timings[0].median();
        targets.add(
            "Fresh machine: 2x as fast as the faster peer",
            ratio(gain),
            gain >= 2.0,
        );
        Ok(())
    }
}
