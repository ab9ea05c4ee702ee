//! Which compiles go through the `prefix_command`, and so to other hosts.
//!
//! Those hosts compile preprocessed text, with a compiler that no key covers. Warnings come and
//! go, and debug info differs. So their results, baselines and proofs serve only callers with the
//! same prefix. A plain result serves those too, as distcc may compile locally at any time.

use parking_lot::MutexGuard;

use super::Request;

pub enum Route<'a> {
    Here,
    /// Here, so that its includes and parts can be proved against a plain compile.
    HereToPrepare {
        _turn: MutexGuard<'a, ()>,
    },
    Prefixed,
}

impl<'a> Request<'a> {
    pub(super) fn route(&self) -> Route<'a> {
        // No one has asked for work ahead, so it takes no other host's time.
        let is_local =
            self.errand().is_some() || self.call.is_nvcc() || self.side_files.makes.is_some();
        if self.options.prefix.is_none() || is_local {
            return Route::Here;
        }
        // One at a time: after a pull, hundreds of sources look edited.
        let is_slow = self
            .cost
            .is_none_or(|it| it.time >= self.options.prepare_above);
        let turn = (self.is_edited && is_slow).then(|| self.daemon.local_edit.try_lock());
        match turn.flatten() {
            Some(_turn) => Route::HereToPrepare { _turn },
            None => Route::Prefixed,
        }
    }
}
