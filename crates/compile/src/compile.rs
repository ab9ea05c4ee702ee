//! One compile request, as its rungs see it.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use recut_engine::Runner;
use recut_inputs::Entered;
use recut_memory::{Reservation, Work};
use recut_protocol::Options;
use recut_records::baselines::History;
use recut_records::remote::Remote;
use recut_settings::Mode;

use crate::compilers::Compilers;
use crate::current_unit::CurrentUnit;
use crate::slices::Evidence;
use crate::unit::TranslationUnit;

pub struct Compile<'a> {
    pub compilers: &'a Compilers,
    pub runner: &'a Runner<'a>,
    pub unit: TranslationUnit<'a>,
    /// Since the unit's last stored result. Empty until the survey.
    pub changed_files: Vec<BString>,
    pub findings: Findings<'a>,
}

/// What earlier rungs have found out, so that later ones need not repeat the work.
#[derive(Default)]
pub struct Findings<'a> {
    pub local_baselines: OnceCell<Option<History>>,
    pub remote_baselines: OnceCell<Vec<(Arc<Remote>, History)>>,
    /// Set if a slice rung found a change to used code: the preprocessed text, and the evidence
    /// that this unit's compile can provide for other units.
    pub used_change: RefCell<Option<(CurrentUnit, Option<Evidence<'a>>)>>,
    pub has_tried_includes: Cell<bool>,
    pub slicing: Cell<SlicingCost>,
}

/// What slicing has cost, for `recut why`.
#[derive(Clone, Copy, Default)]
pub struct SlicingCost {
    pub preprocessed_bytes: usize,
    pub slicer_time: Duration,
    pub trials: usize,
    pub lacks_memory: bool,
}

impl Compile<'_> {
    pub fn options(&self) -> &Options {
        &self.runner.request.options
    }

    /// Whether only the source has changed, and the settings allow preparing such a unit.
    pub fn is_edited(&self) -> bool {
        self.options().prepare
            && !self.options().recache
            && self.options().mode != Mode::Exact
            && self.changed_files == [self.unit.source_path()]
    }

    pub fn has_slices(&self) -> bool {
        self.options().mode != Mode::Exact && self.unit.slices_off().is_none()
    }

    pub fn may_compile_functions(&self) -> bool {
        self.mode_of_patches().satisfies(self.options().mode) && self.could_compile_functions()
    }

    /// In some mode. A compile through a `prefix_command` may have used another compiler than a
    /// patch would.
    pub fn could_compile_functions(&self) -> bool {
        let time = self.runner.cost().unwrap_or_default().time;
        self.has_slices()
            && self.unit.probe().slice_traits.can_be_patched
            && self.unit.prefix.is_none()
            && self.compilers.slices.proofs.allows_patches(&self.unit.key)
            && time >= self.options().functions_above
    }

    /// The strictest mode that a patched object satisfies.
    pub fn mode_of_patches(&self) -> Mode {
        match self.unit.probe().slice_traits.optimises {
            true => Mode::Splice,
            false => Mode::Code,
        }
    }

    pub fn note_slicing(&self, change: impl FnOnce(&mut SlicingCost)) {
        let mut cost = self.findings.slicing.get();
        change(&mut cost);
        self.findings.slicing.set(cost);
    }

    /// Memory for the slicer's work on a text that was made from these files.
    pub fn reserve_for_slicing(&self, text: &[u8], files: &[Entered]) -> Option<Reservation> {
        // The files are only read for their lines, but comments can make them far larger.
        let file_bytes: u64 = files.iter().map(|it| it.file.stamp.size).sum();
        let length = recut_memory::length_to_slice(text)
            + file_bytes / (Work::Slicing as u64 / Work::Scanning as u64);
        let reserved = recut_memory::reserve(Work::Slicing, length).or_else(|_| {
            self.compilers.slices.forget_outlines();
            recut_memory::reserve(Work::Slicing, length)
        });
        self.note_slicing(|cost| cost.lacks_memory = reserved.is_err());
        reserved.ok()
    }
}
