//! Whether the warnings of the last whole compile are also those of the edited unit.
//!
//! Real projects have standing warnings in their headers. They are replayed if the edit leaves alone
//! every line that they name, and the functions on those lines are emitted as before.

use bstr::{BString, ByteSlice};
use recut_object::patch::{Base, Resolution};
use recut_slicer::{Edit, Location, SymbolPattern};
use rustc_hash::FxHashSet;

use super::plan::Plan;
use crate::colours::without_colour;
use crate::slices::StoredWarnings;

pub struct StandingWarnings {
    pub shown: BString,
    /// Without colour.
    text: Vec<u8>,
    /// For each function with a warning, its symbols.
    functions: Vec<SymbolPattern>,
}

impl StandingWarnings {
    /// `None` if the edit may change the stored messages in more than their line numbers.
    pub fn of(stored: &StoredWarnings, edit: &Edit) -> Option<Self> {
        let warned = stored.messages.locations();
        let (lines, functions) = edit.follow_warned(warned)?;
        let shown = stored.moved(&lines)?;
        (warned.is_empty() || !edit.may_reword_messages).then(|| Self {
            text: without_colour(&shown),
            shown,
            functions,
        })
    }

    /// The first of a patch's messages that is not one of these.
    pub fn first_new(&self, messages: &[u8]) -> Option<String> {
        let (text, known) = (without_colour(messages), locations(&self.text));
        let is_message =
            |line: &&[u8]| line.contains_str("error: ") || line.contains_str("warning: ");
        let is_known = |line: &&[u8]| {
            let words = |line: &[u8]| line.split_once_str("warning: ").map(|it| it.1.to_vec());
            locations(line).is_subset(&known)
                && (!is_message(line) || words(line).is_some_and(|it| self.text.contains_str(it)))
        };
        let unknown = || text.lines().filter(|line| !is_known(line));
        let is_foreign = self.text.is_empty() && !text.is_empty();
        let first = unknown()
            .find(is_message)
            .or(unknown().next())
            .or(is_foreign.then_some(&text));
        first.map(|line| line.to_str_lossy().into_owned())
    }

    /// Some warnings are given only for a function that is emitted, and in the order in which the
    /// compiler first finds a use of each.
    pub fn hold_after(&self, base: &Base, plan: &Plan, resolution: &Resolution) -> bool {
        let is_warned = |name: &[u8]| self.functions.iter().any(|it| it.matches(name));
        let mut gained_or_lost = resolution
            .new_functions()
            .chain(resolution.dropped().map(|it| base.name(it)));
        let may_be_reordered = || {
            let rewritten = plan
                .stale
                .iter()
                .copied()
                .filter(|&it| plan.is_of(base.name(it), |it| it.is_rewritten));
            let callees =
                base.reachable_from(rewritten.chain(resolution.used_by_patch()).collect());
            base.definitions()
                .filter(|&it| is_warned(base.name(it)))
                .nth(1)
                .is_some()
                && plan.has_rewritten()
                && callees.into_iter().any(|it| is_warned(base.name(it)))
        };
        self.functions.is_empty() || !gained_or_lost.any(is_warned) && !may_be_reordered()
    }
}

/// Without the `#include` lines that lead to a message.
fn locations(text: &[u8]) -> FxHashSet<Location<'_>> {
    let location = |line| {
        let line: &[u8] = line;
        let line = line.trim_ascii_start();
        let included =
            (line.strip_prefix(b"In file included from ")).or(line.strip_prefix(b"from "));
        let inlined = line
            .strip_prefix(b"inlined from ")
            .and_then(|it| Some(it.rsplit_once_str(" at ")?.1));
        let is_source = line.iter().find(|it| !it.is_ascii_digit() && **it != b' ') == Some(&b'|');
        let line = included.or(inlined).unwrap_or(line);
        let colon = line
            .find_iter(":")
            .find(|&at| line.get(at + 1).is_some_and(u8::is_ascii_digit))?;
        let digits = line[colon + 1..].split(|it| !it.is_ascii_digit()).next()?;
        let number = digits.to_str().ok()?.parse().ok()?;
        (!is_source && included.is_none()).then_some((&line[..colon], number))
    };
    text.lines().filter_map(location).collect()
}
