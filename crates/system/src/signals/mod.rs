//! Catching signals, and passing them on to children.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

pub type Signal = std::ffi::c_int;

static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// While this lives, signals that would end the launcher are held for it to pass on.
pub struct SignalTrap {
    trapped: Vec<Signal>,
}

impl SignalTrap {
    pub fn set() -> Self {
        extern "C" fn hold(signal: Signal) {
            CAUGHT.store(signal, SeqCst);
        }
        Self {
            trapped: catch_signals(hold),
        }
    }

    pub fn take(&self) -> Option<Signal> {
        Some(CAUGHT.swap(0, SeqCst)).filter(|&signal| signal != 0)
    }

    pub fn has_caught(&self) -> bool {
        CAUGHT.load(SeqCst) != 0
    }

    /// Has `signal` take effect when the trap is dropped.
    pub fn redeliver(&self, signal: Signal) {
        CAUGHT.store(signal, SeqCst);
    }
}

impl Drop for SignalTrap {
    fn drop(&mut self) {
        // SAFETY: takes no pointers.
        unsafe {
            for &signal in &self.trapped {
                libc::signal(signal, libc::SIG_DFL);
            }
            if let Some(signal) = self.take() {
                libc::raise(signal);
            }
        }
    }
}
