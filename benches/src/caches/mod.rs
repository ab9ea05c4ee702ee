//! The compiler caches under test. Each value owns a private, empty cache, and stops its
//! server when dropped.

mod ccache;
mod recut;
mod sccache;

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use ccache::Ccache;
pub use recut::{Decision, Recut, Rung, Stats};
pub use sccache::Sccache;

pub trait Cache {
    fn name(&self) -> &'static str;

    fn launcher(&self) -> &Path;

    /// Points `command`, and all that it starts, at this cache.
    fn select(&self, command: &mut Command);

    /// Requests answered so far without running the compiler proper.
    fn hits(&self) -> Result<u64>;

    fn command(&self) -> Command {
        let mut command = Command::new(self.launcher());
        self.select(&mut command);
        command
    }
}

/// Where the caches' executables are.
#[derive(clap::Args)]
#[command(next_help_heading = "Programs")]
pub struct Programs {
    /// The recut to measure [default: the one beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    recut: Option<PathBuf>,

    /// The ccache to measure [default: the one that `scripts/setup bench` installs]
    #[arg(long, global = true, value_name = "PATH")]
    ccache: Option<PathBuf>,

    /// The sccache to measure [default: the one that `scripts/setup bench` installs]
    #[arg(long, global = true, value_name = "PATH")]
    sccache: Option<PathBuf>,
}

impl Programs {
    pub fn recut(&self) -> Result<Recut> {
        Recut::new(self.recut_program()?)
    }

    pub fn recut_program(&self) -> Result<PathBuf> {
        let beside = || Ok(env::current_exe()?.with_file_name("recut"));
        let program = self.recut.clone().map_or_else(beside, anyhow::Ok)?;
        existing(&program, "recut", "cargo build")
    }

    pub fn ccache(&self) -> Result<Ccache> {
        Ccache::new(installed("ccache", self.ccache.as_deref())?)
    }

    pub fn sccache(&self) -> Result<Sccache> {
        self.sccache_with(&[])
    }

    /// Its server reads `variables` when it starts.
    pub fn sccache_with(&self, variables: &[(&str, &str)]) -> Result<Sccache> {
        Sccache::start(installed("sccache", self.sccache.as_deref())?, variables)
    }
}

pub fn installed(name: &str, chosen: Option<&Path>) -> Result<PathBuf> {
    let program = match chosen {
        Some(program) => program.to_owned(),
        None => user_cache()?.join(format!("recut-dev/{name}/bin/{name}")),
    };
    existing(&program, name, "scripts/setup bench")
}

pub fn user_cache() -> Result<PathBuf> {
    match env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(folder.into()),
        None => Ok(env::home_dir().context("no home folder")?.join(".cache")),
    }
}

fn existing(program: &Path, name: &str, remedy: &str) -> Result<PathBuf> {
    ensure!(
        program.is_file(),
        "no {name} at {}: run `{remedy}`, or pass --{name} PATH",
        program.display()
    );
    Ok(path::absolute(program)?)
}

/// The user's own settings could name a shared cache or a remote server.
fn drop_inherited_settings(command: &mut Command) {
    let is_setting = |key: &OsStr| {
        let key = key.to_string_lossy();
        ["RECUT_", "CCACHE_", "SCCACHE_"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
    };
    for (key, _) in env::vars_os().filter(|(key, _)| is_setting(key)) {
        command.env_remove(key);
    }
}
