//! Which compiler a saved command may run in the background. A pull can change a wrapper script, a
//! response file or a compilation database, and that must not make the daemon run a program that
//! the user never ran.

use std::fs;
use std::path::Path;

use blake3::Hash;
use recut_cmdline::{Flag, Invocation, Role};
use recut_store::codec;
use recut_system::{self as os, Stamp};
use serde::{Deserialize, Serialize};

use crate::git::WorkTree;

/// The compiler as it was when the user last ran or named the command.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    /// A digest of the program's path, and of flags such as `-B` that choose what it runs.
    pub names: Hash,
    program: Option<Stamp>,
}

impl Approval {
    pub fn of(program: &[u8], invocation: &Invocation) -> Self {
        let flags = invocation.flags.iter();
        let choosing = flags.filter(|flag| flag.role == Role::Volatile);
        let words: Vec<_> = choosing.flat_map(Flag::words).collect();
        Self {
            names: codec::digest(&(program, words)),
            program: Stamp::at(os::path(program)),
        }
    }

    /// Whether the command still runs the approved program. One outside any repository may have
    /// changed, because a pull cannot touch it: that is an upgrade.
    pub fn covers(&self, program: &[u8], invocation: &Invocation) -> bool {
        let now = Self::of(program, invocation);
        let may_be_pulled = || {
            let program = os::path(program);
            let is_in_repository = |path: &Path| !WorkTree::around(path).is_empty();
            let real = fs::canonicalize(program);
            let spelled = recut_ninja::normalise(os::bytes(program));
            is_in_repository(os::path(&spelled)) || real.is_ok_and(|it| is_in_repository(&it))
        };
        now == *self || now.names == self.names && !may_be_pulled()
    }
}
