//! What compiles and trials have proved about unused code, and which requests are proving more.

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

/// What a compile or a trial can prove about a text.
#[derive(Clone, Copy)]
pub enum Property {
    /// This text, as written, has been through a real compile without a diagnostic.
    Witnessed,
    /// This trial's code gives no diagnostic.
    Valid,
    /// This trial's code emits nothing.
    EmitsNothing,
    /// Of a unit: its patched objects are right. It is only ever refuted.
    CanBePatched,
}

/// Identifies a property of one text, under one toolchain, set of flags and version of the rules.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProofKey(Hash);

impl ProofKey {
    pub fn new(flags: &Hash, property: Property, text: u128) -> Self {
        Self(rules::key(&codec::digest(&(flags, property as u8, text))))
    }
}

pub struct Proofs {
    index: Arc<Index>,
    /// With the process id of the launcher that works on each.
    claimed: Mutex<FxHashMap<ProofKey, u32>>,
    released: Condvar,
}

/// While this lives, other requests wait for these proofs and do not repeat them.
pub struct Claim<'a> {
    proofs: &'a Proofs,
    proof_keys: Vec<ProofKey>,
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
    pub fn outcome(&self, proof_key: ProofKey) -> Option<bool> {
        self.index.get(PROOFS, proof_key.0.as_bytes())
    }

    /// Records an outcome. A failure may be due to the failing unit itself, so it never overwrites
    /// a success.
    pub fn record(&self, proof_key: ProofKey, holds: bool) {
        if holds || self.outcome(proof_key).is_none() {
            self.index.put(PROOFS, proof_key.0.as_bytes(), &holds);
        }
    }

    pub fn refute(&self, proof_key: ProofKey) {
        self.index.put(PROOFS, proof_key.0.as_bytes(), &false);
    }

    /// For a unit whose patched object has differed from a whole compile's.
    pub fn forbid_patches(&self, unit: &Hash) {
        self.refute(ProofKey::new(unit, Property::CanBePatched, 0));
    }

    pub fn allows_patches(&self, unit: &Hash) -> bool {
        self.outcome(ProofKey::new(unit, Property::CanBePatched, 0)) != Some(false)
    }

    /// Waits until nobody else is compiling the patch with this key, and claims that work.
    pub fn claim_patch(
        &self,
        key: &Hash,
        launcher: u32,
        is_worth_waiting_for: impl FnMut(u32) -> bool,
    ) -> Claim<'_> {
        self.claim(&[ProofKey(*key)], launcher, is_worth_waiting_for)
    }

    /// Waits until nobody else is working on any of `wanted`, and claims those still open. All are
    /// claimed at once, so no two requests can wait for each other. The wait ends early once
    /// `is_worth_waiting_for` rejects the launcher that holds a claim.
    pub fn claim(
        &self,
        wanted: &[ProofKey],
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
            self.outcome(one).is_none() && *claimed.entry(one).or_insert(launcher) == launcher
        });
        Claim {
            proofs: self,
            proof_keys: open.collect(),
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut claimed = self.proofs.claimed.lock();
        for proof_key in &self.proof_keys {
            claimed.remove(proof_key);
        }
        self.proofs.released.notify_all();
    }
}
