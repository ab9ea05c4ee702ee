//! No call can be seen here.

use super::{FileCall, Ruling};

pub enum Supervisor {}

pub fn supervise<T: Send>(
    _sees_loads: bool,
    _run: impl FnOnce() -> T + Send,
    _rule: impl FnMut(&FileCall) -> Ruling + Send,
) -> Option<(T, Supervisor)> {
    None
}

impl Supervisor {
    pub fn serve_survivors(self) {}
}

pub fn program_name(_thread: u32) -> Option<String> {
    None
}

pub fn program_arguments(_thread: u32) -> Option<Vec<u8>> {
    None
}
