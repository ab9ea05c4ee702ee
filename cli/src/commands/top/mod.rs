//! `recut top`: a live view of the daemon.

mod screen;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use ratatui::DefaultTerminal;
use recut_protocol::{Activity, Answer, Command, Totals};

use super::daemon::{Daemon, out_of_turn};
use super::stats::{fullness, totals};
use crate::os::{self, SignalTrap};

const POLL_PERIOD: Duration = Duration::from_millis(500);
/// How soon a new reading or a new size of the terminal shows.
const DRAW_PERIOD: Duration = Duration::from_millis(125);

struct Reading {
    activity: Activity,
    counters: Totals,
    cache_fullness: String,
}

/// A reading, or a sentence on why there is none.
type View = Result<Reading, String>;

pub fn show(daemon: Daemon) -> anyhow::Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "`top` needs a terminal on standard output; `recut status` prints text or JSON"
    );
    let keyboard = super::os::keyboard().context("`top` needs a terminal to read keys from")?;
    // Declared first, so that a signal takes effect only after the terminal is restored.
    let trap = SignalTrap::set();
    let mut screen = FullScreen::enter().context("cannot set up the terminal")?;
    let views = poll(daemon);
    let mut view = Err("Asking the daemon.".to_owned());
    loop {
        view = views.try_iter().last().unwrap_or(view);
        screen.0.draw(|frame| screen::draw(frame, &view))?;
        let wants_to_quit = wants_to_quit(&keyboard);
        if let Some(signal) = trap.take() {
            trap.redeliver(signal);
            return Ok(());
        }
        if wants_to_quit {
            return Ok(());
        }
    }
}

/// Raw mode and the alternate screen. ratatui leaves them itself before it prints a panic.
///
/// The terminal's own `drop` would panic on a terminal that has hung up.
struct FullScreen(ManuallyDrop<DefaultTerminal>);

impl FullScreen {
    fn enter() -> io::Result<Self> {
        let entered = ratatui::try_init().inspect_err(|_| drop(ratatui::try_restore()));
        entered.map(ManuallyDrop::new).map(Self)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = self.0.show_cursor();
        let _ = ratatui::try_restore();
    }
}

/// Waits a little for a key. crossterm's own reader spins for ever on a terminal that has hung up.
fn wants_to_quit(mut keyboard: &File) -> bool {
    const ESCAPE: u8 = 0x1b;
    const CONTROL_C: u8 = 3;
    if os::readable([Some(keyboard)], DRAW_PERIOD) == [false] {
        return false;
    }
    let mut buffer = [0; 256];
    match keyboard.read(&mut buffer).map(|length| &buffer[..length]) {
        Err(_) | Ok([] | [ESCAPE]) => true,
        // An arrow or a function key.
        Ok([ESCAPE, ..]) => false,
        Ok(keys) => keys.iter().any(|key| [b'q', CONTROL_C].contains(key)),
    }
}

/// On a thread, so that keys work while the daemon is silent.
fn poll(daemon: Daemon) -> Receiver<View> {
    let (sender, receiver) = mpsc::channel();
    let view = move || match read(&daemon) {
        Ok(Some(reading)) => Ok(reading),
        Ok(None) => {
            Err("The daemon is not running. A build or `recut start` starts it.".to_owned())
        }
        Err(error) => Err(format!("No reading: {error:#}")),
    };
    thread::spawn(move || {
        while sender.send(view()).is_ok() {
            thread::sleep(POLL_PERIOD);
        }
    });
    receiver
}

fn read(daemon: &Daemon) -> anyhow::Result<Option<Reading>> {
    let activity = daemon.ask_if_running(Command::Activity)?;
    let counters = daemon.ask_if_running(Command::Counters)?;
    match activity.zip(counters.map(totals).transpose()?) {
        Some((Answer::Activity(activity), counters)) => Ok(Some(Reading {
            activity,
            cache_fullness: fullness(counters.cache_size, &daemon.settings),
            counters,
        })),
        Some(_) => Err(out_of_turn()),
        None => Ok(None),
    }
}
