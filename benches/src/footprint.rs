//! What a cache leaves behind: its files, and an idle daemon.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::caches::Recut;
use crate::markdown::{Targets, megabytes, ratio};
use crate::process;

/// The daemon gives memory back after five idle seconds.
const PAUSE: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// In bytes, as `du` counts them.
    pub disk: u64,
    pub idle_memory: u64,
    pub peak_memory: u64,
}

impl Footprint {
    pub fn of_folder(folder: &Path) -> Self {
        let entries = WalkDir::new(folder).into_iter().flatten();
        Self {
            disk: entries
                .filter_map(|it| it.metadata().ok())
                .map(|it| it.blocks() * 512)
                .sum(),
            ..Self::default()
        }
    }

    pub fn of_recut(recut: &Recut) -> Result<Self> {
        recut.wait()?;
        let daemon = recut.daemon_pid()?;
        thread::sleep(PAUSE);
        Ok(Self {
            idle_memory: process::resident_bytes(daemon)?,
            peak_memory: process::peak_resident_bytes(daemon)?,
            ..Self::of_folder(&recut.folder())
        })
    }

    pub fn judge(self, ccache: Self, targets: &mut Targets) {
        let share = self.disk as f64 / ccache.disk as f64;
        targets.add(
            "At most 1.5x ccache's disk",
            format!(
                "{} against {}: {}",
                megabytes(self.disk),
                megabytes(ccache.disk),
                ratio(share)
            ),
            share <= 1.5,
        );
        targets.add(
            "An idle daemon takes under 60 MB",
            format!(
                "{}, after a peak of {}",
                megabytes(self.idle_memory),
                megabytes(self.peak_memory)
            ),
            self.idle_memory < 60_000_000,
        );
    }
}
