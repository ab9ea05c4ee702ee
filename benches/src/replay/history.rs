//! The commits to replay. The user's checkout is only ever read.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{files, process};

#[derive(clap::Args)]
pub struct Selection {
    /// A git repository
    checkout: PathBuf,

    /// Build BASE from cold, then replay the commits after it up to LAST
    #[arg(long, value_name = "BASE..LAST", conflicts_with_all = ["count", "last"])]
    range: Option<String>,

    /// Replay this many commits, after a cold build of the one before them
    #[arg(long, required_unless_present = "range")]
    count: Option<usize>,

    /// The last commit of --count
    #[arg(long, value_name = "COMMIT", default_value = "HEAD")]
    last: String,

    /// Take only commits that touch these paths (may be repeated)
    #[arg(long = "path", value_name = "PATHSPEC")]
    paths: Vec<String>,

    /// Take a merge as one step, as someone who pulls the branch sees it
    #[arg(long)]
    first_parent: bool,

    /// Leave out a commit, such as one that does not build (may be repeated)
    #[arg(long, value_name = "COMMIT")]
    skip: Vec<String>,
}

pub struct History {
    repository: PathBuf,
    /// The commit that is built from cold.
    pub base: String,
    /// Oldest first.
    pub commits: Vec<String>,
}

impl History {
    pub fn select(selection: &Selection) -> Result<Self> {
        let checkout = &selection.checkout;
        let repository = checkout
            .canonicalize()
            .with_context(|| format!("cannot open {}", checkout.display()))?;
        let list = |revisions: &[&str]| -> Result<Vec<String>> {
            let mut command = git(&repository);
            command.args(["rev-list", "--reverse"]);
            command.args(selection.first_parent.then_some("--first-parent"));
            command.args(revisions).arg("--").args(&selection.paths);
            Ok(process::run(&mut command)?
                .lines()
                .map(Into::into)
                .collect())
        };
        let resolve = |revision: &str| -> Result<String> {
            let commit = format!("{revision}^{{commit}}");
            let id = process::run(git(&repository).args(["rev-parse", "--verify", &commit]))?;
            Ok(id.trim().into())
        };
        let (base, mut commits) = if let Some(range) = &selection.range {
            let (base, _) = range.split_once("..").context("--range takes BASE..LAST")?;
            (resolve(base)?, list(&[range])?)
        } else {
            let count = selection.count.context("give --range or --count")?;
            let mut commits = list(&[&format!("--max-count={}", count + 1), &selection.last])?;
            ensure!(
                commits.len() > count,
                "--count {count} needs {} commits, but only {} match",
                count + 1,
                commits.len()
            );
            (commits.remove(0), commits)
        };
        for revision in &selection.skip {
            let skipped = resolve(revision)?;
            commits.retain(|commit| *commit != skipped);
        }
        ensure!(!commits.is_empty(), "no commits to replay");
        Ok(Self {
            repository,
            base,
            commits,
        })
    }

    pub fn clone_to(&self, tree: &Path) -> Result<()> {
        files::make_empty(tree)?;
        let options = ["clone", "--quiet", "--shared", "--no-checkout"];
        process::run(git(tree).args(options).arg(&self.repository).arg("."))?;
        Ok(())
    }
}

/// Git writes only the files that differ, so the build sees what it would after a pull.
pub fn check_out(tree: &Path, commit: &str) -> Result<()> {
    process::run(git(tree).args(["checkout", "--quiet", "--force", "--detach", commit]))?;
    Ok(())
}

pub fn abbreviate(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // Inside a hook these are set, and would turn the checkouts on the hook's repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    command.arg("-C").arg(folder);
    command
}
