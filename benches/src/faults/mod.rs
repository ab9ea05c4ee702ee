//! The fault campaign: parallel builds and edits, while things are done to recut.

mod campaign;
mod fault;
mod oracle;
mod processes;
mod request;
mod site;
mod sources;
mod tally;
mod versions;

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::caches::Programs;
use crate::files::Folder;
use crate::{markdown, process};
use campaign::Campaign;
use fault::Fault;
use site::Site;

/// Kills, freezes, damages and starves recut during builds, and checks every output
///
/// It runs in private user, mount and process namespaces, with small disks of its own. The seed
/// fixes the edits and faults; their timing is the scheduler's. The first finding ends the run.
#[derive(clap::Args)]
pub struct Options {
    /// The least number of faults that have to strike
    #[arg(long, default_value_t = 510)]
    faults: usize,

    /// The least number of requests to check
    #[arg(long, default_value_t = 50_000)]
    requests: usize,

    /// Faults between two checks that hits have resumed
    #[arg(long, default_value = "2")]
    per_round: NonZeroUsize,

    /// Launchers at once
    #[arg(long, default_value = "4")]
    jobs: NonZeroUsize,

    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Only this kind of fault; may be repeated [default: every kind in turn]
    #[arg(long, value_name = "KIND")]
    only: Vec<Fault>,

    /// The `recut` and `recutd` of another version; may be repeated [default: copies of those
    /// under test, with another version number written into them]
    #[arg(long, value_name = "DIR")]
    other_version: Vec<PathBuf>,

    /// The folder to work in, given once the namespaces have been entered
    #[arg(long, hide = true)]
    inside: Option<PathBuf>,
}

pub fn run(options: &Options, programs: &Programs) -> Result<ExitCode> {
    let Some(root) = &options.inside else {
        return run_in_namespaces();
    };
    let site = Site::set_up(root, &programs.recut_program()?, &options.other_version)?;
    let campaign = Campaign::new(site, options)?;
    let ended = campaign.run();
    println!("{}", campaign.tally);
    ended.map(|()| ExitCode::SUCCESS)
}

/// There `/proc` lists only the campaign's processes, and none of them outlives it.
fn run_in_namespaces() -> Result<ExitCode> {
    let root = Folder::kept_or_scratch(None)?;
    let status = Command::new("unshare")
        .args(["--map-current-user", "--keep-caps", "--mount"])
        .args(["--pid", "--kill-child", "--mount-proc"])
        // The shell stays, as the first process, to reap orphans.
        .args(["sh", "-c", r#""$@"; exit $?"#, "sh"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .arg("--inside")
        .arg(&root.path)
        .status()
        .context("cannot start unshare")?;
    let cpu = markdown::duration(process::children_cpu());
    eprintln!("processor time: {cpu}");
    Ok(ExitCode::from(u8::from(!status.success())))
}
