//! Why a part's functions are compiled, in the user's terms.

use recut_syntax::Form;
use rustc_hash::FxHashSet;

use crate::unit::Entry;
use crate::{Part, Plan, Unit, digest};

/// A function of a part that has to be compiled.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Compiled {
    /// Nothing that it uses has changed. It is compiled only because it is in the same part as
    /// something that has.
    pub is_unchanged: bool,
    pub name: String,
    /// Printed after the name, as in "`f` is new".
    pub reason: String,
}

impl Part {
    /// Why each of its functions has to be compiled, if `plan` was made for the text before.
    pub fn explain(&self, unit: &Unit, plan: &Plan) -> Vec<Compiled> {
        let change = |entry: &Entry| match plan.seen.get(&entry.id) {
            None => Some("is new"),
            Some(&(_, written)) if written != unit.chunks[entry.chunk].written => Some("changed"),
            Some(&(tokens, _)) if tokens != digest([&entry.item.text]) => {
                Some("has a macro or line number that changed")
            }
            Some(_) => None,
        };
        let is_code = |entry: &Entry| {
            entry.function().is_some()
                || entry.item.form == Form::Callable && entry.item.text.contains(&b'{')
        };
        let explain = |(at, entry): (usize, &Entry)| {
            let is_changed = |other: &Entry| match self.reach.written[other.chunk] {
                true => change(other).is_some() && !other.is_owned(),
                false => change(other) == Some("is new"),
            };
            let reason = match (change(entry), self.first_used(unit, at, &is_changed)) {
                (Some(change), _) => Some(change.to_owned()),
                (None, Some(used)) => Some(format!("uses `{}`, which changed", used.item.label)),
                (None, None) => None,
            };
            (reason.is_some() || entry.is_owned()).then(|| Compiled {
                name: entry.item.label.clone(),
                is_unchanged: reason.is_none(),
                reason: reason.unwrap_or("is in a part that changed".into()),
            })
        };
        self.written(unit)
            .filter(|(_, entry)| is_code(entry))
            .filter_map(explain)
            .collect()
    }

    fn first_used<'u>(
        &self,
        unit: &'u Unit,
        user: usize,
        is_wanted: &dyn Fn(&Entry) -> bool,
    ) -> Option<&'u Entry> {
        let mut seen = FxHashSet::from_iter([user]);
        let mut pending = vec![user];
        while let Some(at) = pending.pop() {
            for used in unit
                .named(&unit.entries[at].item.words)
                .filter(|&it| seen.insert(it))
            {
                let entry = &unit.entries[used];
                if is_wanted(entry) {
                    return Some(entry);
                }
                pending.extend((!entry.is_owned()).then_some(used));
            }
        }
        None
    }
}
