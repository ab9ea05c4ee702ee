//! Describes the changed functions and variables to the code that plans a patch.

use bstr::ByteSlice;
use recut_syntax::{Flags, Kind, Names};
use rustc_hash::FxHashSet;

use super::changes::{Changed, Changes, Why};
use super::inlining::{Dependents, Link};
use super::symbols::SymbolPattern;
use crate::change::explain;
use crate::slice::Side;
use crate::unit::{Entry, Unit};

/// A used function or variable that has to be compiled again, or is gone.
pub struct ChangedDefinition {
    pub symbols: SymbolPattern,
    /// As the user would name it.
    pub label: String,
    /// Such as "was edited".
    pub reason: String,
    /// It is a variable whose old value or type may be known elsewhere in the object, unless the
    /// program can write to it.
    pub must_be_writable: bool,
    /// It differs in more than its layout and its line numbers.
    pub is_rewritten: bool,
    /// It mentions a name that it did not, or one whose meaning has changed.
    pub may_call_more: bool,
    pub is_removed: bool,
    pub is_function: bool,
}

pub fn changed_definitions(
    old: &Side,
    new: &Side,
    changes: &Changes,
    names: &Names,
) -> Vec<ChangedDefinition> {
    let mut definitions = Vec::new();
    // A debugger finds the old description of a variable too.
    let has_old_users = |why| match why {
        Some(Why::Moved | Why::Body) => true,
        Some(Why::Layout) | None => false,
        Some(Why::Declaration | Why::Uses(_)) => new.unit.options.debug_info,
    };
    let mut add =
        |unit: &Unit, entry: &Entry, changed: Option<&Changed>, reason: String, may_call_more| {
            let why = changed.map(|it| it.why);
            if entry.kind == Kind::Code && entry.has(Flags::FUNCTION | Flags::VARIABLE) {
                definitions.extend(SymbolPattern::all_of(unit, entry, names).map(|symbols| {
                    ChangedDefinition {
                        symbols,
                        label: explain::label(entry, names),
                        reason: reason.clone(),
                        is_rewritten: why.is_none_or(Why::is_rewritten),
                        must_be_writable: entry.has(Flags::VARIABLE)
                            && changed.is_some_and(|it| it.before.is_some())
                            && has_old_users(why),
                        may_call_more,
                        is_function: entry.has(Flags::HAS_BODY),
                        is_removed: matches!(why, None | Some(Why::Declaration)),
                    }
                }));
            }
        };
    for (&index, changed) in &changes.changed {
        let (before, after) = (
            changed.before.map(|at| old.unit.entry(at)),
            new.unit.entry(index),
        );
        let was_used = changed.before.is_some_and(|at| old.slice.contains(at));
        let known: FxHashSet<_> = before
            .into_iter()
            .flat_map(Entry::mentioned_names)
            .collect();
        let is_declared = |name| new.unit.providers(name).next().is_some();
        let may_call_more = !matches!(changed.why, Why::Layout | Why::Moved | Why::Body)
            || after.mentioned_names().any(|name| {
                changes.is_followed[name.index()] || !known.contains(&name) && is_declared(name)
            })
            || before.is_some_and(|before| promises(before) != promises(after));
        let reason = match (changed.why, before) {
            (Why::Layout, _) => "is laid out differently".into(),
            (Why::Moved, _) => "moved, and has its line numbers in its code".into(),
            (Why::Uses(name), _) => {
                format!("mentions `{}`, which changed", names.text(name).as_bstr())
            }
            (_, None) => "is new, or is declared differently".into(),
            _ => "was edited".into(),
        };
        // A declaration that is only laid out differently has the same symbols.
        let is_same = changed.why == Why::Layout && !after.has(Flags::HAS_BODY);
        if (was_used || new.slice.contains(index)) && !is_same {
            add(new.unit, after, Some(changed), reason, may_call_more);
        }
    }
    for &index in changes.removed.iter().filter(|&&at| old.slice.contains(at)) {
        add(
            old.unit,
            old.unit.entry(index),
            None,
            "was removed".into(),
            true,
        );
    }
    definitions
}

/// The unchanged functions and state that an optimised unit has to compile with the changed code.
pub fn of_dependents(
    unit: &Unit,
    dependents: &Dependents,
    names: &Names,
) -> Vec<ChangedDefinition> {
    let mut definitions = Vec::new();
    for (&index, &link) in &dependents.entries {
        let entry = unit.entry(index);
        let is_function = entry.has(Flags::FUNCTION) && entry.has(Flags::HAS_BODY);
        let reason = match link {
            Link::State => "is state that the changed code may use".into(),
            Link::Mentions(name) if is_function => {
                format!(
                    "may have been optimised together with `{}`",
                    names.text(name).as_bstr()
                )
            }
            Link::Mentions(_) => continue,
        };
        let describe = |symbols| ChangedDefinition {
            symbols,
            label: explain::label(entry, names),
            reason: reason.clone(),
            must_be_writable: false,
            is_rewritten: false,
            may_call_more: false,
            is_removed: false,
            is_function,
        };
        definitions.extend(SymbolPattern::all_of(unit, entry, names).map(describe));
    }
    definitions
}

/// The statements of a body with which it may say that something does not throw.
fn promises<'a>(function: &Entry<'a>) -> Vec<&'a [u8]> {
    let has_promise = |statement: &&[u8]| {
        ["noexcept", "throw()", "throw ()", "__attribute", "[["]
            .iter()
            .any(|it| statement.contains_str(it))
    };
    let statements = function.text()[function.head().len()..].split(|byte| b";{}".contains(byte));
    statements
        .filter(has_promise)
        .map(<[u8]>::trim_ascii)
        .collect()
}
