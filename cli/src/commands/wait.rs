//! `recut wait`: returns when the daemon has nothing left to do.

use recut_protocol::{Answer, Command, ahead_folder};

use super::daemon::{Daemon, out_of_turn};
use super::output;
use super::progress_bar::ProgressBar;
use crate::client::IfAbsent;

pub fn until_idle(daemon: &Daemon) -> anyhow::Result<()> {
    let settings = &daemon.settings;
    // A daemon that remembers commands catches up on what changed while it was down.
    let if_absent = match settings.ahead.off_reason {
        None if ahead_folder(&settings.dir).exists() => IfAbsent::Start,
        _ => IfAbsent::Fail,
    };
    let mut bar = ProgressBar::default();
    let show = move |progress| bar.show(progress);
    match daemon.ask_with_progress(Command::Wait, if_absent, show)? {
        Some(Answer::Waited { notices }) => {
            for notice in notices {
                output::to_stderr(format_args!("recut: {notice}"));
            }
            Ok(())
        }
        Some(_) => Err(out_of_turn()),
        None => Ok(()),
    }
}
