//! The direct rung: a result for these very inputs, from this folder, another one or a remote.

use recut_cmdline::{Bypass, NOWHERE};
use recut_protocol::Outcome;
use recut_settings::Mode;

use super::{Halt, Request};
use crate::cuda::source_times;
use crate::direct::{Hit, has_other_audience};
use crate::files::{View, join};
use crate::slices::Subject;

impl Request<'_> {
    /// Returns whether the request has been answered.
    pub(super) fn answer_directly(&mut self, view: &View, subject: &Subject) -> Result<bool, Halt> {
        let invocation = &self.call.invocation;
        // It may take the result of the same call with an object, but has none to give.
        let discards_object = invocation.output == NOWHERE && !invocation.has("-fsyntax-only");
        let has_same_times = |hit: &Hit| {
            !subject.toolchain.records_source_times()
                || source_times::are_same(subject.cache, &subject.unit.key, &hit.outputs.object)
        };
        match self.direct_hit(view, subject).filter(has_same_times) {
            Some(hit) if !self.options.verify => {
                let is_delivered = self.deliver(&hit.outputs, Outcome::Direct)?;
                if is_delivered {
                    (self.daemon.direct).record_use(subject.cache, subject.unit, &hit.result);
                    return Ok(true);
                }
            }
            Some(hit) if !discards_object => {
                self.verify_hit(view, subject, &hit)?;
                return Ok(true);
            }
            _ => {}
        }
        match discards_object {
            true => Err(Bypass::SpecialOutput.into()),
            false => Ok(false),
        }
    }

    fn verify_hit(&mut self, view: &View, subject: &Subject, hit: &Hit) -> Result<(), Halt> {
        let (direct, cache, unit) = (&self.daemon.direct, subject.cache, subject.unit);
        let withdraw = || {
            direct.withdraw(cache, unit, &hit.result);
            subject.forget();
        };
        if self.verify(&hit.outputs, hit.mode, Outcome::Direct, withdraw)? {
            direct.record_use(cache, unit, &hit.result);
            if let (Some(origin), Some((_, path))) = (&hit.origin, &self.side_files.makes) {
                // What the compiler left may have other bytes.
                let path = join(&self.call.folder, path);
                origin.publish_for_file(cache, &view.renewed(), &path);
            }
        }
        self.finish()
    }

    /// Notes its cause too.
    fn direct_hit(&mut self, view: &View, subject: &Subject) -> Option<Hit> {
        let (direct, mode) = (&self.daemon.direct, self.options.mode);
        let has_slices = mode != Mode::Exact
            && subject.toolchain.probe.slice_traits.off.is_none()
            && self.call.invocation.output != NOWHERE;
        if self.options.recache || !self.options.direct && has_slices {
            return None;
        }
        let (cache, unit) = (subject.cache, subject.unit);
        let look_up = || direct.look_up(cache, view, unit, mode);
        let hit = look_up().or_else(|| {
            let may_be_dated = !unit.shares_clock && has_other_audience(cache, view, unit);
            let clock = may_be_dated.then(|| self.ask_clock(subject))??;
            unit.day.set(clock.day).ok()?;
            look_up()
        });
        if let Some(hit) = hit {
            self.because("its inputs are as they were at an earlier build");
            return Some(hit);
        }
        self.other_checkouts_hit(view, subject)
            .or_else(|| self.remote_hit(view, subject))
    }
}
