//! Makes a trial fail if the changed code instantiates a template that declares something outside
//! itself, such as a friend function.
//!
//! That declaration can clash with another instantiation's, or define what used code calls. A trial
//! holds no used code, so it would show neither. Many libraries have such templates, and only the
//! compiler can tell which ones the change instantiates.
//!
//! So each gets an assertion about `recut_phase`, a function that it finds when it is instantiated.
//! Wherever the text enters or leaves changed code, a better overload with another result follows.
//! Function templates are instantiated at the end of the text, which counts as changed code.

use recut_syntax::Flags;
use rustc_hash::FxHashSet;

use crate::slice::reach::Reach;
use crate::unit::{Index, Unit};

/// Even phases are unchanged code, and odd ones are changed code. Once the phases run out, all the
/// remaining text counts as changed, so this number must be odd.
const LAST_PHASE: usize = 63;

/// The entries whose [`injections`](recut_syntax::Decl::injections) need the assertion.
pub fn asserted(unit: &Unit, context: &Reach) -> FxHashSet<Index> {
    let needs_assertion = |&index: &Index| {
        let entry = unit.entry(index);
        // No program may declare the standard library's friends again.
        !entry.decl.injections.is_empty()
            && (entry.has(Flags::INJECTS)
                || entry.has(Flags::FRIENDS)
                    && entry.has(Flags::FUNCTION)
                    && !unit.is_standard(entry))
    };
    context.reached().filter(needs_assertion).collect()
}

/// Those of the [`asserted`] entries of which two instantiations can declare the same entity. The
/// friends of a class that take that class are compiled like its members.
///
/// Reduced text also has unchanged code, whose function templates count as changed. So only those
/// near the change get the assertion.
pub fn clashing(unit: &Unit, context: &Reach, is_nearby: &[bool]) -> FxHashSet<Index> {
    let mut entries = asserted(unit, context);
    entries.retain(|&index| {
        let entry = unit.entry(index);
        let is_near = |at: Index| is_nearby.get(at as usize) == Some(&true);
        entry.has(Flags::INJECTS)
            && !unit.is_standard(entry)
            && (is_near(index) || is_near(entry.parent))
    });
    entries
}

#[derive(Default)]
pub struct Phases {
    /// Odd in changed code.
    current: usize,
    assertions: usize,
}

impl Phases {
    pub fn prologue() -> String {
        let rank = |n: usize| format!("struct recut_rank{n} : recut_rank{} {{}};\n", n - 1);
        format!(
            "struct recut_rank0 {{}};\n{}\
            template <unsigned long> struct recut_probe : recut_rank{LAST_PHASE} {{}};\n\
            char recut_phase(recut_rank0*);\n",
            (1..=LAST_PHASE).map(rank).collect::<String>()
        )
    }

    /// The declaration, for global scope, that starts changed code or ends it.
    pub fn switch(&mut self, is_changed: bool) -> Option<String> {
        if self.current == LAST_PHASE || is_changed == (self.current % 2 == 1) {
            return None;
        }
        self.current += 1;
        let (size, rank) = (1 + usize::from(is_changed), self.current);
        Some(format!("char (&recut_phase(recut_rank{rank}*))[{size}];"))
    }

    /// For a class or a block of a template. The local class defers the call to instantiation.
    pub fn assertion(&mut self) -> String {
        self.assertions += 1;
        let n = self.assertions;
        format!(
            "struct recut_local{n}; typedef char recut_instantiated_by_the_change{n}\
            [sizeof(recut_phase((::recut_probe<sizeof(recut_local{n}*)>*)0)) == 1 ? 1 : -1];"
        )
    }
}
