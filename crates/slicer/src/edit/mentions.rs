//! What the edited code used before, and what it uses now.

use bstr::ByteSlice;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Name, Names};
use rustc_hash::FxHashSet;

use super::changes::Changes;
use super::extent::{Extent, OLD};
use super::symbols::mangled;
use crate::change::explain::{self, Change};
use crate::slice::Side;
use crate::slice::reach::{Depth, Reach};
use crate::unit::{Entry, Unit};

#[derive(Default)]
pub struct Mentions {
    pub old: FxHashSet<Name>,
    /// Those that some used declaration has and did not have.
    pub gained: Vec<Name>,
    pub lost: FxHashSet<Name>,
    /// Of the declarations that must be used, and that the old code may have led to.
    pub reached: FxHashSet<Name>,
    /// The mangled names of the templates with variables that the old code may have instantiated.
    pub variable_templates: Vec<Vec<u8>>,
}

impl Mentions {
    pub fn of(
        old: &Side,
        new: &Side,
        changes: &Changes,
        extent: &Extent,
        names: &Names,
    ) -> Result<Self, Change> {
        let was_rewritten = &extent.is_rewritten[OLD];
        let mut context = Reach::new(old.unit, Depth::Stubbed(was_rewritten));
        context.add_all(|at| was_rewritten[at as usize]);
        if was_rewritten.contains(&true) {
            context.add_implicit_names();
        }
        let checked = (old.unit.entries.iter().zip(&extent.is_checked[OLD])).filter(|it| *it.1);
        let reached = context.reached().map(|at| old.unit.entry(at));
        let removed = changes.removed.iter().map(|&at| old.unit.entry(at));
        let mut mentions = Self {
            old: checked.flat_map(|it| it.0.mentioned_names()).collect(),
            gained: Vec::new(),
            lost: removed.flat_map(Entry::mentioned_names).collect(),
            reached: reached
                .filter(|it| it.must_be_used)
                .map(|it| it.decl.name)
                .collect(),
            variable_templates: variable_templates(old.unit, &context, names)?,
        };
        for (&index, changed) in &changes.changed {
            let before = changed
                .before
                .into_iter()
                .flat_map(|at| old.unit.entry(at).mentioned_names());
            let before: FxHashSet<_> = before.collect();
            let after: FxHashSet<_> = new.unit.entry(index).mentioned_names().collect();
            mentions.lost.extend(before.difference(&after));
            if new.slice.contains(index) {
                mentions.gained.extend(after.difference(&before));
            }
        }
        Ok(mentions)
    }
}

/// A template that leaves something in the object which nothing refers to.
pub fn is_self_starting(unit: &Unit, entry: &Entry) -> bool {
    entry.has(Flags::KEPT) && entry.has(Flags::TEMPLATED) && !unit.is_standard(entry)
}

/// Whether a template defines a variable whose initialiser may run code.
fn may_register(unit: &Unit, entry: &Entry, names: &Names) -> bool {
    let has = |text: &[u8], word: &str| words(text).any(|it| it == word.as_bytes());
    let may_run_code = |text: &[u8]| {
        let is_number = ["bool", "char", "int", "long", "size_t", "float", "double"];
        !has(text, "constexpr")
            && (text.contains(&b'(') || !is_number.iter().any(|it| has(text, it)))
    };
    let is_inline_variable = |member: &&[u8]| {
        let head = member.split_str("=").next().unwrap_or_default();
        has(head, "static") && has(head, "inline") && !head.contains(&b'(')
    };
    // An initialiser in the class has to be constant.
    let is_initialised_in_class = || {
        let initialised = [names.text(entry.decl.name), b" ="].concat();
        let mut classes = unit.providers(entry.decl.owner).map(|it| unit.entry(it.0));
        entry.has(Flags::QUALIFIED) && classes.any(|it| it.text().contains_str(&initialised))
    };
    let members = entry.text().split(|byte| b";{}".contains(byte));
    !unit.is_standard(entry)
        && (entry.has(Flags::VARIABLE) && may_run_code(entry.text()) && !is_initialised_in_class()
            || entry.has(Flags::DECLARES_TAG)
                && members.filter(is_inline_variable).any(may_run_code))
}

fn variable_templates(unit: &Unit, context: &Reach, names: &Names) -> Result<Vec<Vec<u8>>, Change> {
    let mut found = Vec::new();
    for entry in context
        .reached()
        .map(|at| unit.entry(at))
        .filter(|it| it.has(Flags::TEMPLATED))
    {
        // An optimised object need not have the variable, only what its initialiser does.
        let may_be_hidden = unit.options.optimises && may_register(unit, entry, names);
        if is_self_starting(unit, entry) || may_be_hidden {
            let label = explain::label(entry, names);
            return Err(format!("{label} may run code whenever it is instantiated").into());
        }
        let has_inline_variable = || {
            words(entry.text()).any(|it| it == b"inline")
                && words(entry.text()).any(|it| it == b"static")
        };
        if entry.has(Flags::VARIABLE) || entry.has(Flags::DECLARES_TAG) && has_inline_variable() {
            found.push(mangled(names.text(entry.decl.name)));
        }
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}
