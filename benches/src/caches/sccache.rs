use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::{Cache, drop_inherited_settings};
use crate::{files, process};

pub struct Sccache {
    program: PathBuf,
    home: TempDir,
}

impl Sccache {
    pub fn start(program: PathBuf, variables: &[(&str, &str)]) -> Result<Self> {
        let sccache = Self {
            program,
            home: files::scratch()?,
        };
        files::write(&sccache.home.path().join("config"), "")?;
        let mut start = sccache.command();
        process::run(start.arg("--start-server").envs(variables.iter().copied()))?;
        Ok(sccache)
    }

    /// The server runs the compilers, so this includes them.
    pub fn server_cpu(&self) -> Result<f64> {
        process::cpu_of(process::listener_of(&self.home.path().join("socket"))?)
    }
}

impl Cache for Sccache {
    fn name(&self) -> &'static str {
        "sccache"
    }

    fn launcher(&self) -> &Path {
        &self.program
    }

    fn select(&self, command: &mut Command) {
        drop_inherited_settings(command);
        command
            .env("SCCACHE_DIR", self.home.path().join("cache"))
            .env("SCCACHE_CONF", self.home.path().join("config"))
            .env("SCCACHE_SERVER_UDS", self.home.path().join("socket"));
    }

    fn hits(&self) -> Result<u64> {
        let json = process::run(self.command().args(["--show-stats", "--stats-format=json"]))?;
        let report: Value = serde_json::from_str(&json)?;
        let by_language = report["stats"]["cache_hits"]["counts"]
            .as_object()
            .context("sccache's statistics have no hit counts")?;
        Ok(by_language.values().filter_map(Value::as_u64).sum())
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        if let Err(error) = process::run(self.command().arg("--stop-server")) {
            eprintln!("warning: {error:#}");
        }
    }
}
