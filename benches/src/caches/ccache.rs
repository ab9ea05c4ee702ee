use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::{Cache, drop_inherited_settings};
use crate::{files, process};

pub struct Ccache {
    program: PathBuf,
    home: TempDir,
}

impl Ccache {
    pub fn folder(&self) -> PathBuf {
        self.home.path().join("cache")
    }

    pub fn new(program: PathBuf) -> Result<Self> {
        Ok(Self {
            program,
            home: files::scratch()?,
        })
    }
}

impl Cache for Ccache {
    fn name(&self) -> &'static str {
        "ccache"
    }

    fn launcher(&self) -> &Path {
        &self.program
    }

    fn select(&self, command: &mut Command) {
        drop_inherited_settings(command);
        command
            .env("CCACHE_DIR", self.folder())
            .env("CCACHE_CONFIGPATH", self.home.path().join("ccache.conf"));
    }

    fn hits(&self) -> Result<u64> {
        let stats = process::run(self.command().arg("--print-stats"))?;
        let hits = stats
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .filter(|(key, _)| matches!(*key, "direct_cache_hit" | "preprocessed_cache_hit"))
            .map(|(_, count)| count.parse::<u64>());
        Ok(hits.sum::<Result<_, _>>()?)
    }
}
