//! `recut shims DIR`: links through which builds find recut under other names.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use clap::ValueHint;
use recut_settings::Tool;

use super::output::Output;
use crate::os;

const TOOLS: [&str; 2] = ["ccache", "sccache"];
const USUAL_COMPILERS: [&str; 7] = ["cc", "c++", "gcc", "g++", "clang", "clang++", "nvcc"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the links go; it is made if it is missing
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,
    /// Stand in for only one of the two
    #[arg(long, value_name = "TOOL", value_parser = TOOLS)]
    only: Option<String>,
    /// Also stand in for these compilers, or for the usual ones that are on PATH
    #[arg(long, value_name = "NAME", num_args = 0.., value_delimiter = ',')]
    compilers: Option<Vec<OsString>>,
}

pub fn make(arguments: &Arguments, out: &mut Output) -> anyhow::Result<()> {
    let folder = std::path::absolute(&arguments.dir)?;
    let recut = env::current_exe().context("cannot tell where recut is")?;
    let tools = arguments
        .only
        .as_deref()
        .map_or(TOOLS.to_vec(), |only| vec![only]);
    let mut links: Vec<_> = (tools.iter())
        .map(|tool| (folder.join(tool), recut.as_path()))
        .collect();
    for name in compilers(arguments.compilers.as_deref()) {
        let is_name = Path::new(name).file_name() == Some(name)
            && Tool::named(name).is_none()
            && !os::bytes(name).starts_with(b"recut");
        ensure!(
            is_name,
            "`{}` is not the name of a compiler",
            name.display()
        );
        // A compiler's link points at the ccache or sccache link, so that calls through it read
        // that tool's settings files.
        links.push((folder.join(name), tools[0].as_ref()));
    }
    for (link, _) in &links {
        ensure!(
            is_free(link),
            "{} exists and is no link to recut; nothing has been made",
            link.display()
        );
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (link, target) in links {
        os::put_link(target, &link).with_context(|| format!("cannot make {}", link.display()))?;
        out.line(format_args!("{} -> {}", link.display(), target.display()));
    }
    if !env::split_paths(&search_path()).any(|listed| listed == folder) {
        out.line(format_args!(
            "Put {} at the front of PATH.",
            folder.display()
        ));
    }
    Ok(())
}

fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_default()
}

fn compilers(asked: Option<&[OsString]>) -> Vec<&OsStr> {
    let is_installed = |name: &&OsStr| {
        os::programs_on_path(name, &search_path()).any(|path| !os::is_own_program(&path))
    };
    match asked {
        Some([]) => USUAL_COMPILERS
            .map(OsStr::new)
            .into_iter()
            .filter(is_installed)
            .collect(),
        names => names.into_iter().flatten().map(AsRef::as_ref).collect(),
    }
}

/// Whether nothing is there, or a link that leads to a recut, which may since have moved.
fn is_free(link: &Path) -> bool {
    let leads_to_recut = |link: &Path| {
        fs::read_link(link).is_ok_and(|to| to.ends_with("recut") || os::is_own_program(link))
    };
    let is_free_tool = |to: PathBuf| {
        TOOLS.iter().any(|tool| to == Path::new(tool)) && leads_to_recut(&link.with_file_name(to))
    };
    link.symlink_metadata().is_err()
        || leads_to_recut(link)
        || fs::read_link(link).is_ok_and(is_free_tool)
}
