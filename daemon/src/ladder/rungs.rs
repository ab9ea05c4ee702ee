//! The order in which a request tries the rungs.

use recut_cmdline::{Bypass, NOWHERE, SideFiles};
use recut_settings::Mode;

use super::{Caller, Halt, Request};
use crate::direct::Unit;
use crate::files::{Seen, View, join};
use crate::slices::Subject;
use crate::toolchain::Toolchain;

impl Request<'_> {
    pub(super) fn answer(&mut self) -> Result<(), Halt> {
        let mut marker = match self.caller {
            Caller::Build { marker, .. } => marker,
            Caller::Ahead(_) => None,
        };
        // A second round follows a wait for another request, during which anything may change.
        loop {
            let view = self.daemon.files(&self.options).view_from(marker.take());
            let source = join(&self.call.folder, &self.call.invocation.source);
            self.decision.source = match view.look(&source).seen {
                Seen::File(file) => file.real.clone(),
                _ => source,
            };
            let toolchain = self.toolchain(&view)?;
            let unit = self.identify(&toolchain)?;
            let subject = Subject {
                cache: &self.daemon.cache,
                call: self.call,
                toolchain: &toolchain,
                unit: &unit,
            };
            if self.answer_directly(&view, &subject)? {
                return Ok(());
            }
            if self.listing.is_some() || !self.join_same_unit(&view, &unit)? {
                return self.answer_miss(&view, &subject);
            }
        }
    }

    /// Fills in what is known with the toolchain.
    fn identify(&mut self, toolchain: &Toolchain) -> Result<Unit, Bypass> {
        let unit = Unit::new(self.call, toolchain, self.options.prefix);
        (self.key, self.family) = (Some(unit.key), Some(toolchain.probe.family));
        self.side_files = SideFiles::of(self.call, &toolchain.probe)?;
        let can_be_diverted = || {
            self.side_files.outputs.is_empty()
                && self.call.invocation.output != NOWHERE
                && !self.call.names_output(&toolchain.probe)
        };
        if self.errand().is_some() && !can_be_diverted() {
            // It would write in the build folder, or be another object under another name.
            return Err(Bypass::SpecialOutput);
        }
        Ok(unit)
    }

    fn answer_miss(&mut self, view: &View, subject: &Subject) -> Result<(), Halt> {
        if self.options.recache {
            self.survey_inputs(view, subject)?;
            self.because("the `recache` setting is on");
            return self.compile_and_store(subject);
        }
        if self.options.mode == Mode::Splice && self.splice(view, subject)? {
            return Ok(());
        }
        self.survey_inputs(view, subject)?;
        if self.answer_from_old_format(view, subject)? {
            return Ok(());
        }
        self.is_edited = self.options.prepare
            && self.options.mode != Mode::Exact
            && self.changed_files == [join(&self.call.folder, &self.call.invocation.source)];
        if self.has_new_code(view, subject) {
            self.because("its source was edited");
            if self.compile_on_includes(subject)? {
                return Ok(());
            }
        }
        let (decisions, toolchain) = (&self.daemon.decisions, subject.toolchain);
        let command_change =
            decisions.command_change(self.call, toolchain.digest, subject.unit.key);
        let slices_off = match &toolchain.probe.slice_traits.off {
            _ if self.options.mode == Mode::Exact => Some("in exact mode".to_owned()),
            flag => flag.as_ref().map(|flag| format!("with {flag}")),
        };
        if slices_off.is_none()
            && let Some(history) = self.history(subject)
        {
            if self.is_saved_with_new_code(view, &history) {
                self.because("its source was edited");
                return self.compile_and_store(subject);
            }
            return self.slice(subject, &history);
        }
        let input_change = || Some(format!("{} changed", self.changed_files.first()?));
        self.because(
            command_change
                .or_else(input_change)
                .unwrap_or("no stored result answers it".into()),
        );
        self.decision.detail =
            slices_off.map_or(String::new(), |why| format!("; slices are off {why}"));
        self.compile_and_store(subject)
    }
}
