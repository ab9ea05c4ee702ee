//! What compiles and trials have shown about unused code, and who is about to show more.

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use parking_lot::{Condvar, Mutex, MutexGuard};
use recut_records::rules;
use recut_store::codec;
use recut_store::index::{Index, Keyspace};
use rustc_hash::FxHashMap;

pub const PROOFS: Keyspace = Keyspace {
    name: "proofs",
    version: 1,
};

/// Nobody waits for another's claim for longer than this, however hard that one works.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const WAKE_PERIOD: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub enum Statement {
    /// This text, as written, has been through a real compile without a diagnostic.
    Witnessed,
    /// This trial's code gives no diagnostic.
    Valid,
    /// This trial's code emits nothing.
    Silent,
}

/// A statement about some text, under one toolchain, set of flags and version of the rules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Proposition(Hash);

impl Proposition {
    pub fn new(flags: &Hash, statement: Statement, text: u128) -> Self {
        Self(rules::key(&codec::digest(&(flags, statement as u8, text))))
    }
}

pub struct Proofs {
    index: Arc<Index>,
    /// With the process id of the launcher that works on each.
    claimed: Mutex<FxHashMap<Proposition, u32>>,
    released: Condvar,
}

/// While this lives, other requests wait for its propositions rather than prove them again.
pub struct Claim<'a> {
    proofs: &'a Proofs,
    propositions: Vec<Proposition>,
}

impl Proofs {
    pub fn new(index: Arc<Index>) -> Self {
        Self {
            index,
            claimed: Mutex::default(),
            released: Condvar::new(),
        }
    }

    /// `Some(false)` if an attempt to prove it failed.
    pub fn known(&self, proposition: Proposition) -> Option<bool> {
        self.index.get(PROOFS, proposition.0.as_bytes())
    }

    /// A failure may be the failing unit's own, so it undoes no proof.
    pub fn record(&self, proposition: Proposition, holds: bool) {
        if holds || self.known(proposition).is_none() {
            self.index.put(PROOFS, proposition.0.as_bytes(), &holds);
        }
    }

    pub fn refute(&self, proposition: Proposition) {
        self.index.put(PROOFS, proposition.0.as_bytes(), &false);
    }

    /// Waits until nobody else is working on any of `wanted`, and claims those still open. All
    /// are claimed at once, so no two requests can wait for each other. `is_worth_waiting_for` says whether
    /// another launcher is worth waiting for.
    pub fn claim(
        &self,
        wanted: &[Proposition],
        launcher: u32,
        mut is_worth_waiting_for: impl FnMut(u32) -> bool,
    ) -> Claim<'_> {
        let deadline = Instant::now() + LONGEST_WAIT;
        let mut claimed = self.claimed.lock();
        while let Some(&holder) = wanted.iter().find_map(|one| claimed.get(one)) {
            self.released.wait_for(&mut claimed, WAKE_PERIOD);
            if Instant::now() > deadline
                || !MutexGuard::unlocked(&mut claimed, || is_worth_waiting_for(holder))
            {
                break;
            }
        }
        let open = wanted.iter().copied().filter(|&one| {
            self.known(one).is_none() && *claimed.entry(one).or_insert(launcher) == launcher
        });
        Claim {
            proofs: self,
            propositions: open.collect(),
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut claimed = self.proofs.claimed.lock();
        for proposition in &self.propositions {
            claimed.remove(proposition);
        }
        self.proofs.released.notify_all();
    }
}
