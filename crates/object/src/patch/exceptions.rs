//! Finds the replaced functions that may have started to throw, though old code still calls them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::base::Definition;
use super::callers::{Callee, Calls, Dependence};
use super::resolution::{BASE, Node, PATCH, Replacement, Resolution};
use super::side::Side;
use crate::Error;
use crate::atoms::atom::{AtomId, Kind};
use crate::atoms::code::Code;

impl<'a> Resolution<'a> {
    /// A replaced function throws no more than before if it makes no new call, and the same holds
    /// for the replaced functions that it calls.
    pub(super) fn find_new_exceptions(&mut self, replacement: &Replacement) -> Result<(), Error> {
        let (old, new) = (&self.base.side, &self.patch);
        let mut calls = FxHashMap::default();
        for id in new
            .ids()
            .filter(|&id| self.is_live[PATCH][id] && new.kind(id) == Kind::Function)
        {
            calls.insert(id, Calls::of(new, id, &Code::of(new.graph, id)?));
        }
        let mut replaced = Vec::new();
        for id in old.ids().filter(|&id| self.is_stale[id]) {
            if let Some(Node {
                side: PATCH,
                id: now,
            }) = self.in_place_of(Node { side: BASE, id })
                && let Some(new_calls) = calls.get(&now)
            {
                replaced.push((id, now, new_calls));
            }
        }
        let mut may_throw = FxHashSet::default();
        for &(id, _, after) in &replaced {
            let is_rewritten = old.stable_names(id).any(replacement.is_rewritten);
            if self.calls_more(id, after, is_rewritten, &calls) {
                may_throw.insert(id);
            }
        }
        let assumes = |id| self.base.dependence(Definition(id)) != Dependence::None;
        may_throw.retain(|&id| assumes(id));
        let mut pending: Vec<_> = may_throw.iter().copied().collect();
        while let Some(id) = pending.pop() {
            let mut callers = old.users[id]
                .iter()
                .filter(|&&it| old.kind(it) == Kind::Function);
            if callers.clone().any(|&caller| self.is_live[BASE][caller]) {
                self.shortfall.may_throw.push(Definition(id));
            }
            let is_new = |&&caller: &&AtomId| {
                self.is_stale[caller] && assumes(caller) && may_throw.insert(caller)
            };
            pending.extend(callers.by_ref().filter(is_new));
        }
        Ok(())
    }

    fn calls_more(
        &self,
        function: AtomId,
        after: &Calls<'a>,
        is_rewritten: bool,
        patch_calls: &FxHashMap<AtomId, Calls<'a>>,
    ) -> bool {
        let Some(before) = &self.base.callers.calls[function] else {
            return true;
        };
        let name_in = |side: &Side<'a>, called| match called {
            Callee::Defined(id) => side.stable_names(id).min(),
            Callee::External(name) => Some(name),
            Callee::Pointer => None,
        };
        let old = &self.base.side;
        let mut known: FxHashSet<_> = before
            .normal
            .iter()
            .filter_map(|&it| name_in(old, it))
            .collect();
        for called in &before.normal {
            if let &Callee::Defined(id) = called {
                known.extend(old.stable_names(id));
            }
        }
        let is_harmless = |called: Callee<'a>| match name_in(&self.patch, called) {
            Some(name) if known.contains(name) => true,
            _ if called == Callee::Pointer => true,
            _ => self.calls_nothing_unknown(called, patch_calls),
        };
        let has_new_pointer_call = match is_rewritten {
            true => after.through_pointers() > 0,
            false => after.through_pointers() > before.through_pointers(),
        };
        is_rewritten && before.has_exception_table
            || has_new_pointer_call
            || !after.normal.iter().copied().all(is_harmless)
    }

    /// Whether a call in the patch leads only to functions of this unit, and so to no `throw`.
    fn calls_nothing_unknown(
        &self,
        first: Callee<'a>,
        patch_calls: &FxHashMap<AtomId, Calls<'a>>,
    ) -> bool {
        let (mut pending, mut seen) = (vec![(PATCH, first)], FxHashSet::default());
        while let Some((side, called)) = pending.pop() {
            let node = match called {
                Callee::Defined(id) => self.in_place_of(Node { side, id }),
                Callee::External(name) => self.definition_of(name),
                Callee::Pointer => None,
            };
            let calls = node.and_then(|node| match node.side {
                BASE => self.base.callers.calls[node.id].as_ref(),
                _ => patch_calls.get(&node.id),
            });
            let Some((node, calls)) = node.zip(calls) else {
                return false;
            };
            if seen.insert(node) {
                pending.extend(calls.normal.iter().map(|&it| (node.side, it)));
            }
        }
        true
    }
}
