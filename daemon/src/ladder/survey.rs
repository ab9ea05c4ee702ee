//! What a request does once the direct rung has missed: it joins its like, or finds what changed.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use bstr::BString;
use recut_cmdline::Bypass;

use super::Request;
use crate::direct::{self, Unit};
use crate::files::{Expectation, Input, View, join};
use crate::inputs::{self, Origin};
use crate::slices::Subject;
use crate::traffic::Passenger;

impl Request<'_> {
    /// Returns whether it has waited for another request for this unit.
    pub(super) fn join_same_unit(&mut self, view: &View, unit: &Unit) -> io::Result<bool> {
        let began = Instant::now();
        let listing = self.daemon.traffic.list(Passenger {
            source: self.decision.source.clone(),
            unit: unit.key,
            mode: self.options.mode,
            launcher: self.link.peer,
            errand: self.errand().cloned(),
            cost: self.cost,
        });
        let has_waited = self.listing.insert(listing).join(view, self.link)?;
        if has_waited {
            self.waited += began.elapsed();
            let (folder, invocation) = (&self.call.folder, &self.call.invocation);
            self.cost = self
                .daemon
                .costs
                .of(folder, &invocation.source, &invocation.output);
        }
        Ok(has_waited)
    }

    /// Finds what has changed, and starts following all that the unit is likely to read.
    pub(super) fn survey_inputs(&mut self, view: &View, subject: &Subject) -> Result<(), Bypass> {
        let probe = &subject.toolchain.probe;
        let mut scanned = inputs::prescan(view, &self.daemon.facts, self.call, probe)?;
        let side_inputs = self.side_files.all_inputs();
        scanned.extend(side_inputs.map(|path| join(&self.call.folder, path)));
        let last = direct::last_inputs(subject.cache, &subject.unit.key);
        let paths = last.iter().map(|input| &input.path).chain(&scanned);
        let inputs = Arc::new(view.follow(paths.map(|path| path.as_slice())));
        if let Some(errand) = self.errand() {
            *errand.inputs.lock() = Some(Arc::clone(&inputs));
        }
        if let Some(listing) = &self.listing {
            let _ = listing.flight.inputs.set(inputs);
        }
        if self.errand().is_some() && self.awaits_precompiled_file(view, &last) {
            return Err(Bypass::InputChanged);
        }
        let changed = last.into_iter().filter(|input| !view.finds(input));
        self.changed_files = changed.map(|input| input.path).collect();
        Ok(())
    }

    /// Whether the build has yet to bring a header or module that this unit reads up to date.
    fn awaits_precompiled_file(&self, view: &View, last_inputs: &[Input]) -> bool {
        let named = self
            .side_files
            .headers
            .iter()
            .chain(&self.side_files.modules);
        let named = named.map(|name| join(&self.call.folder, name));
        let found = last_inputs.iter().filter(|input| {
            matches!(input.expected, Expectation::Exists { .. })
                && (input.path.ends_with(b".gch") || input.path.ends_with(b".pch"))
        });
        let mut paths = named.chain(found.map(|input| input.path.clone()));
        let origin = |path: BString| Origin::at(&self.daemon.cache, view, &path);
        paths.any(|path| !origin(path).is_some_and(|origin| origin.is_current(view)))
    }
}
