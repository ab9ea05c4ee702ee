//! One compile through recut, checked against the plain compiler.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};

use super::campaign::Campaign;
use super::oracle::Answer;
use super::processes::{self, Process};
use super::site::{self, PATIENCE};
use super::sources::Unit;

pub struct Request<'a> {
    campaign: &'a Campaign<'a>,
    unit: &'a Unit,
    mode: &'a str,
    stem: PathBuf,
    began: usize,
    launcher: Child,
}

impl<'a> Request<'a> {
    /// Requests that run at the same time need different `slot`s for their outputs.
    pub fn start(
        campaign: &'a Campaign,
        unit: &'a Unit,
        mode: &'a str,
        slot: usize,
    ) -> Result<Self> {
        let site = &campaign.site;
        let name = unit.source.replace(['/', '.'], "-");
        let stem = site.work.join(format!("out/{name}-{slot}"));
        let mut command = site.recut();
        command
            .args(unit.command(&site.clang))
            .args(Answer::output_flags(&stem))
            .env("RECUT_MODE", mode);
        if unit.is_probe() {
            command.env("RECUT_AHEAD", "0");
        }
        if let most @ 1.. = campaign.launcher_descriptors.load(SeqCst) {
            let limit = libc::rlimit {
                rlim_cur: most,
                rlim_max: most,
            };
            // SAFETY: the closure makes one system call, on a value that it owns.
            unsafe {
                command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_NOFILE, &limit) {
                    0 => Ok(()),
                    _ => Err(io::Error::last_os_error()),
                })
            };
        }
        Ok(Self {
            campaign,
            unit,
            mode,
            stem,
            began: campaign.sources.moment(),
            launcher: command.spawn().context("cannot start recut")?,
        })
    }

    /// Also that of its process group.
    pub fn id(&self) -> i32 {
        self.launcher.id() as i32
    }

    pub fn check(self) -> Result<()> {
        let Self { campaign, unit, .. } = self;
        let output =
            site::finish(self.launcher).with_context(|| format!("compiling {}", unit.source))?;
        let states = campaign.sources.states_since(self.began, unit);
        let answer = Answer::take(output, &self.stem)?;
        (campaign.oracle).check(&campaign.site, (unit, self.mode), &states, &answer)?;
        campaign
            .tally
            .note_request(&answer.output, states.len() > 1);
        Ok(())
    }

    /// For one that has been sent `SIGKILL`. Returns whether that ended it.
    pub fn abandon(self) -> Result<bool> {
        let group = self.id();
        let output = site::finish(self.launcher)?;
        // As with a plain driver that is killed, what it had started may go on to write outputs.
        let is_over = || {
            !processes::all()
                .iter()
                .any(|it: &Process| it.group == group)
        };
        anyhow::ensure!(
            processes::poll(PATIENCE, is_over),
            "stray processes outlive a killed launcher"
        );
        Ok(Answer::take(output, &self.stem)?
            .output
            .status
            .code()
            .is_none())
    }
}
