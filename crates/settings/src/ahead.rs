//! The settings of work that the daemon does before it is asked.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::sources::Sources;
use crate::{Error, Switch, values};

const CI_VARIABLES: [&str; 8] = [
    "CI",
    "GITHUB_ACTIONS",
    "GITLAB_CI",
    "JENKINS_URL",
    "BUILDKITE",
    "TF_BUILD",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
];
const SCHEDULER_VARIABLES: [&str; 6] = [
    "SLURM_JOB_ID",
    "SLURM_CONF",
    "PBS_JOBID",
    "LSB_JOBID",
    "LSF_ENVDIR",
    "SGE_ROOT",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ahead {
    pub switch: Switch,
    /// `switch` comes from `RECUT_AHEAD`, so it applies to this caller alone.
    pub is_from_variable: bool,
    /// Why it is off, as far as the caller's settings and variables tell.
    pub off_reason: Option<String>,
    /// Zero leaves the choice to the daemon.
    pub jobs: usize,
    /// In bytes. Zero means half of what is available.
    pub memory: u64,
    /// Each tree's folder, with the shell command to run there after a pull.
    pub generators: Vec<(OsString, String)>,
    /// The caller's `PATH`, in which to look for the commands of a batch scheduler.
    pub search_path: OsString,
    pub home: Option<OsString>,
}

impl Ahead {
    pub(crate) fn take(sources: &mut Sources) -> Result<Self, Error> {
        let switch = sources.take("ahead", "auto", values::switch_or_auto)?;
        let off_reason = match switch {
            Switch::On => None,
            Switch::Off => Some(format!("it is switched off ({})", sources.last_origin())),
            Switch::Auto => shared_host(sources),
        };
        Ok(Self {
            switch,
            is_from_variable: sources.non_empty("RECUT_AHEAD").is_some(),
            off_reason,
            jobs: sources.take("ahead_jobs", "0", values::count)?,
            memory: sources.take("ahead_memory", "0", values::size)?,
            generators: sources.take_commands("generate")?,
            search_path: sources.non_empty("PATH").unwrap_or_default(),
            home: sources.home().map(Into::into),
        })
    }
}

fn shared_host(sources: &Sources) -> Option<String> {
    let is_set = |name: &&str| {
        let value = sources.non_empty(name);
        value.is_some_and(|value| values::switch(&value) != Ok(false))
    };
    if let Some(name) = CI_VARIABLES.into_iter().find(is_set) {
        return Some(format!("this is CI ({name} is set)"));
    }
    let name = SCHEDULER_VARIABLES.into_iter().find(is_set)?;
    Some(format!("this host has a batch scheduler ({name} is set)"))
}
