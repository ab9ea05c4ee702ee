//! Reserving the memory that the slicer needs, and saying so when it is not there.

use super::Request;
use crate::inputs::Entered;
use crate::memory_limit::{self, Reservation, Work};

pub(super) const NO_ROOM_TO_SLICE: &str =
    "slicing it would not fit in the daemon's memory (`memory_limit`)";

impl Request<'_> {
    /// For a text that was made from these files.
    pub(super) fn room_to_slice(&self, text: &[u8], files: &[Entered]) -> Option<Reservation> {
        // The files are only read for their lines, but comments can make them far larger.
        let file_bytes: u64 = files.iter().map(|it| it.file.stamp.size).sum();
        let length = memory_limit::length_to_slice(text)
            + file_bytes / (Work::Slicing as u64 / Work::Scanning as u64);
        let reserved = memory_limit::reserve(Work::Slicing, length).or_else(|_| {
            self.daemon.slices.forget_outlines();
            memory_limit::reserve(Work::Slicing, length)
        });
        self.lacks_room_to_slice.set(reserved.is_err());
        reserved.ok()
    }
}
