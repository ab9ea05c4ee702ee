//! Taking results from other checkouts, and offering them ours.

use recut_cmdline::NOWHERE;
use recut_protocol::Outputs;
use recut_settings::Mode;

use super::Request;
use crate::direct::{Hit, StoredResult, has_other_audience};
use crate::files::{Input, View};
use crate::manifest::Entry;
use crate::portable;
use crate::slices::Subject;

impl Request<'_> {
    /// The direct rung's answer, with its cause noted.
    pub(super) fn direct_hit(&mut self, view: &View, subject: &Subject) -> Option<Hit> {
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

    fn other_checkouts_hit(&mut self, view: &View, subject: &Subject) -> Option<Hit> {
        let (direct, mode) = (&self.daemon.direct, self.options.mode);
        let wanted = |entry: &Entry| subject.unit.accepts(entry, mode);
        let (entry, inputs, vouch) = portable::find(
            subject.cache,
            view,
            &subject.portable()?,
            &self.call.folder,
            wanted,
        )?;
        let stored = StoredResult::get(subject.cache, &entry.result)?;
        let hit = direct.adopt(subject.cache, view, subject.unit, entry, stored, vouch)?;
        if !self.options.read_only {
            let _ = crate::direct::add_state(subject.cache, subject.unit, &inputs, entry);
        }
        self.because("its inputs are as they were at a build in another folder");
        Some(hit)
    }

    /// Returns whether other checkouts may use the result.
    pub(super) fn offer(
        &self,
        subject: &Subject,
        inputs: Option<Vec<Input>>,
        outputs: &Outputs,
        entry: Entry,
    ) -> bool {
        inputs
            .zip(subject.portable())
            .is_some_and(|(inputs, portable)| {
                portable::are_anonymous(outputs, self.call, &portable)
                    && portable::publish(subject.cache, &portable, &inputs, entry).is_ok()
            })
    }
}
