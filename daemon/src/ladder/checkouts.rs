//! Taking results from other checkouts, and offering them ours.

use recut_protocol::Outputs;

use super::Request;
use crate::direct::{Hit, StoredResult};
use crate::files::{Input, View};
use crate::manifest::Entry;
use crate::portable;
use crate::slices::Subject;

impl Request<'_> {
    pub(super) fn other_checkouts_hit(&mut self, view: &View, subject: &Subject) -> Option<Hit> {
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
