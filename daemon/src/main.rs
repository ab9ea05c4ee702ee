//! The recut daemon: its start, its socket, and the wiring of its libraries. It decides, remembers
//! and prepares. Launchers run the compilers that a build waits for, and write the outputs.

mod bypassed;
mod commands;
mod daemon;
mod exit;
mod index;
mod log;
mod server;
mod service;
mod sharing;

use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use recut_protocol::RuntimeDir;
use recut_system as os;

use server::RunMode;

/// The recut build cache daemon. `recut` starts it when it is needed.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The cache folder [default: the `dir` setting]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Return once the socket is ready, leaving the daemon in the background
    #[arg(long)]
    detach: bool,
    /// For a service manager: wait for a running daemon to exit, and never exit for being idle
    #[arg(long, conflicts_with_all = ["detach", "dir"])]
    service: bool,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    os::reset_inherited_state();
    recut_memory::adapt_allocator();
    recut_settings::use_built_in_name_services();
    let cache_folder = match arguments.dir {
        Some(folder) => std::path::absolute(folder)?,
        None => recut_settings::Settings::load()?.dir,
    };
    std::env::set_current_dir("/")?;
    let runtime = RuntimeDir::for_cache(&cache_folder).context("cannot make a runtime folder")?;
    log::start(runtime.log());
    let run_mode = match arguments {
        Arguments { service: true, .. } => RunMode::Service,
        Arguments { detach: true, .. } => RunMode::Detached,
        _ => RunMode::Foreground,
    };
    server::run(cache_folder, runtime, run_mode).inspect_err(|error| tracing::error!("{error:#}"))
}
