//! Decides which definitions of the last whole object are replaced, and which declarations have to
//! be compiled for that.

use std::collections::VecDeque;

use bstr::ByteSlice;
use recut_object::patch::{Base, Definition, Dependence, Resolution};
use recut_protocol::CompiledFunction;
use recut_slicer::{ChangedDefinition, Edit, Presence, Reduced, Selection, SymbolPattern};
use recut_splice::Refusal;
use recut_syntax::mangling::leading_names;
use rustc_hash::{FxHashMap, FxHashSet};

use super::optimised;
use crate::prepared::refuse;

pub struct Plan<'a> {
    pub stale: FxHashSet<Definition>,
    pub selection: Selection,
    /// For `recut why`.
    pub functions: Vec<CompiledFunction>,
    base: &'a Base<'a>,
    edit: &'a Edit<'a>,
    /// Under each name that their symbols start with.
    by_name: FxHashMap<&'a [u8], Vec<Definition>>,
    /// Lambdas and members of local classes, sorted by their symbols without `_ZZ`.
    inner_functions: Vec<(&'a [u8], Definition)>,
    /// Stale definitions whose users are stale too.
    with_users: FxHashSet<Definition>,
}

impl<'a> Plan<'a> {
    pub fn new(base: &'a Base<'a>, edit: &'a Edit<'a>) -> Result<Self, Refusal> {
        let mut plan = Self {
            stale: FxHashSet::default(),
            selection: Selection {
                has_initialisers: edit.changes_initialisers,
                ..Selection::default()
            },
            functions: Vec::new(),
            base,
            edit,
            by_name: FxHashMap::default(),
            inner_functions: Vec::new(),
            with_users: FxHashSet::default(),
        };
        for definition in base.definitions() {
            let name = base.name(definition);
            match name.strip_prefix(b"_ZZ") {
                Some(inner) if base.is_function(definition) => {
                    plan.inner_functions.push((inner, definition))
                }
                Some(_) => {}
                None => {
                    let own = name.strip_prefix(b"_Z").map_or(vec![name], leading_names);
                    own.into_iter()
                        .for_each(|it| plan.by_name.entry(it).or_default().push(definition));
                }
            }
        }
        plan.inner_functions.sort_unstable();
        for changed in &edit.definitions {
            let mut matching = plan.matching(&changed.symbols);
            // A variable that is outside all functions only shares its name with this one.
            let is_outside = |it| !base.is_function(it) && !is_in_function(base.name(it));
            matching.retain(|&it| !(changed.is_function && is_outside(it)));
            let is_writable = |&it: &Definition| base.is_function(it) || base.is_writable(it);
            if changed.must_be_writable
                && (matching.is_empty() || !matching.iter().all(is_writable))
            {
                return refuse(format!(
                    "{} changed, and its old value may be built in",
                    changed.label
                ));
            }
            if !matching.is_empty() || changed.is_removed {
                plan.note(&changed.label, &changed.reason, false);
            }
            for definition in matching {
                plan.replace(definition, |it| may_throw_now(it, changed));
            }
        }
        if base.assumptions.optimises {
            plan.stale = optimised::stale_definitions(base, edit, &plan.stale)?;
        }
        plan.select()?;
        Ok(plan)
    }

    fn note(&mut self, label: &str, reason: &str, is_unchanged: bool) {
        let name = label.trim_matches('`');
        if self.functions.iter().all(|it| it.name != name) {
            let (name, reason) = (name.to_owned(), reason.to_owned());
            self.functions.push(CompiledFunction {
                name,
                reason,
                is_unchanged,
            });
        }
    }

    fn matching(&self, pattern: &SymbolPattern) -> Vec<Definition> {
        let matches = |&it: &Definition| self.base.names(it).any(|name| pattern.matches(name));
        self.base.definitions().filter(matches).collect()
    }

    pub fn presence(&self, pattern: &SymbolPattern) -> Presence {
        let candidates = match pattern.key() {
            Some(key) => self.by_name.get(key).cloned().unwrap_or_default(),
            None => self.matching(pattern),
        };
        let own: Vec<_> = candidates
            .into_iter()
            .filter(|&it| pattern.is_likely_own(self.base.name(it)))
            .collect();
        // An optimised patch may inline it, and then does not show whether a use is left.
        let counts =
            |user: &Definition| !self.base.assumptions.optimises || !self.stale.contains(user);
        match own.iter().all(|&it| self.base.users(it).iter().any(counts)) {
            _ if own.is_empty() => Presence::Absent,
            true => Presence::Referenced,
            false => Presence::Unreferenced,
        }
    }

    /// Makes a definition stale, and with it the users that could not go on with its successor.
    /// `may_throw` says whether a function that did not throw may do so now.
    fn replace(&mut self, first: Definition, may_throw: impl Fn(Dependence) -> bool) {
        let base = self.base;
        let mut pending = vec![(first, may_throw(base.dependence(first)))];
        while let Some((definition, may_throw)) = pending.pop() {
            if base.is_initialiser(definition) {
                self.selection.has_initialisers = true;
                continue;
            }
            if self.stale.insert(definition) {
                pending.extend(
                    base.group(definition)
                        .chain(self.functions_in(definition))
                        .map(|it| (it, false)),
                );
            }
            if base.assumptions.optimises {
                continue;
            }
            let (dependence, is_bound_by_name) = (
                base.dependence(definition),
                base.has_stable_name(definition),
            );
            let misleads_callers = match dependence {
                Dependence::None => false,
                Dependence::OnNotThrowing { .. } => may_throw,
                Dependence::OnStackUse => true,
            };
            if (misleads_callers || !is_bound_by_name) && self.with_users.insert(definition) {
                let users = base.users(definition).into_iter();
                let concerned = users.filter(|&it| !is_bound_by_name || base.is_function(it));
                pending.extend(concerned.map(|it| (it, may_throw && misleads_callers)));
            }
        }
    }

    /// GCC describes a lambda inside the debug info of its function, so the two go together.
    fn functions_in(&self, outer: Definition) -> impl Iterator<Item = Definition> {
        let own = self.base.name(outer).strip_prefix(b"_Z").unwrap_or(b"?");
        let later = &self.inner_functions[self.inner_functions.partition_point(|it| it.0 < own)..];
        let inside = later.iter().take_while(move |it| it.0.starts_with(own));
        inside
            .filter(move |it| it.0.get(own.len()) == Some(&b'E'))
            .map(|it| it.1)
    }

    /// Chooses declarations whose compile gives a successor to each stale definition that needs one.
    fn select(&mut self) -> Result<(), Refusal> {
        let base = self.base;
        if base.assumptions.optimises && self.selection.has_initialisers {
            return refuse("its initialisers are concerned, and are optimised together");
        }
        let is_needed = |&it: &Definition| {
            !base.assumptions.optimises
                || base.is_exported(it)
                || !base.is_local(it) && self.edit.misses(base.name(it))
                || base.users(it).iter().any(|it| !self.stale.contains(it))
        };
        let mut stale: Vec<_> = self.stale.iter().copied().filter(is_needed).collect();
        stale.sort_unstable();
        let mut instantiations = Vec::new();
        for definition in stale {
            if !self.select_definers(definition, "depends on a function that changed") {
                instantiations.push(definition);
            }
        }
        for definition in instantiations {
            let is_replaced = |it: &Definition| {
                self.stale.contains(it)
                    || self.selection.has_initialisers && self.base.is_initialiser(*it)
            };
            if !self.base.users(definition).iter().all(is_replaced) {
                self.select_instantiator(definition)?;
            }
        }
        Ok(())
    }

    /// Returns whether the definition is likely to be among what they give.
    fn select_definers(&mut self, definition: Definition, reason: &str) -> bool {
        let name = self.base.name(definition);
        let definers = self.edit.definers(name);
        for &declaration in &definers {
            if self.selection.emitted.insert(declaration) {
                self.note(&self.edit.label(declaration), reason, true);
            }
        }
        self.selection
            .emitted
            .extend(self.edit.instantiations_of(name));
        !definers.is_empty()
    }

    /// An instantiation cannot be asked for by its symbol, so the nearest ordinary function that
    /// leads to it is compiled too. One whose code changed may no longer lead there.
    fn select_instantiator(&mut self, instantiation: Definition) -> Result<(), Refusal> {
        let (base, edit) = (self.base, self.edit);
        let is_changed = |it: Definition| {
            edit.definitions
                .iter()
                .any(|changed| changed.is_rewritten && changed.symbols.matches(base.name(it)))
        };
        let mut seen = FxHashSet::from_iter([instantiation]);
        let mut pending = VecDeque::from([instantiation]);
        let mut last_resort = None;
        while let Some(definition) = pending.pop_front() {
            let mut users = base.users(definition);
            users.sort_by_key(|&it| base.size(it));
            for user in users.into_iter().filter(|&it| seen.insert(it)) {
                let is_ordinary = || !edit.definers(base.name(user)).is_empty();
                if base.is_initialiser(user) || is_ordinary() && is_changed(user) {
                    last_resort = last_resort.or(Some(user));
                } else if is_ordinary() {
                    self.select_definers(user, "instantiates a template that changed");
                    return Ok(());
                } else {
                    pending.push_back(user);
                }
            }
        }
        match last_resort {
            Some(user) => self.selection.has_initialisers |= base.is_initialiser(user),
            None if edit
                .instantiations_of(base.name(instantiation))
                .next()
                .is_some() => {}
            None => {
                return refuse(format!(
                    "nothing is known to instantiate {}",
                    base.name(instantiation).as_bstr()
                ));
            }
        }
        Ok(())
    }

    /// Whether a symbol may belong to a changed definition with this property.
    pub fn is_of(&self, symbol: &[u8], property: impl Fn(&ChangedDefinition) -> bool) -> bool {
        (self.edit.definitions.iter()).any(|it| property(it) && it.symbols.matches(symbol))
    }

    pub fn has_rewritten(&self) -> bool {
        self.edit.definitions.iter().any(|it| it.is_rewritten)
    }

    /// The share of the base's code that is stale.
    pub fn stale_share(&self) -> f64 {
        let functions = || {
            self.base
                .definitions()
                .filter(|&it| self.base.is_function(it))
        };
        let size = |it| self.base.size(it) as f64;
        functions()
            .filter(|it| self.stale.contains(it))
            .map(size)
            .sum::<f64>()
            / functions().map(size).sum::<f64>().max(1.0)
    }

    /// Adds what a patch turned out to lack. Returns what that was, or `None` if it lacks nothing.
    pub fn complete(
        &mut self,
        resolution: &Resolution,
        reduced: &Reduced,
    ) -> Result<Option<String>, Refusal> {
        let shortfall = &resolution.shortfall;
        let is_stubbed = |symbol: &&&[u8]| {
            self.edit
                .definers(symbol)
                .iter()
                .any(|&it| !reduced.has_body_of(it))
        };
        if let Some(name) = (shortfall.new_imports.iter()).find(|it| self.edit.may_be_injected(it))
        {
            return refuse(format!("other code may instantiate {}", name.as_bstr()));
        }
        let mut lacking = None;
        if let Some(name) = shortfall
            .stubs
            .first()
            .or(shortfall.new_imports.iter().find(is_stubbed))
        {
            self.selection.has_all_bodies = true;
            lacking = Some(format!("the body of {}", name.as_bstr()));
        }
        // The plain compile may inline a function, and so lose a reference that nothing defines.
        let mut imports = shortfall.new_imports.iter();
        if self.base.assumptions.optimises
            && lacking.is_none()
            && let Some(name) = imports.find(|it| !self.edit.is_expected_import(it))
        {
            return refuse(format!(
                "its functions need {}, which it did not",
                name.as_bstr()
            ));
        }
        if shortfall.has_new_initialiser {
            self.selection.has_initialisers = true;
            lacking = Some("an initialiser".into());
        }
        for &function in &shortfall.may_throw {
            self.replace(function, |_| true);
            lacking = Some(format!(
                "the callers of {}",
                self.base.name(function).as_bstr()
            ));
        }
        // Such as an implicit constructor, which was taken for one that the class declares.
        for &definition in shortfall.missing.iter().collect::<FxHashSet<_>>() {
            self.select_instantiator(definition)?;
            lacking = Some(self.base.name(definition).to_str_lossy().into_owned());
        }
        if lacking.is_some() {
            self.select()?;
        }
        Ok(lacking)
    }

    /// Fails if the new object lacks what the plain one may have, though nothing refers to it.
    pub fn check_losses(&self, resolution: &Resolution) -> Result<(), Refusal> {
        let base = self.base;
        for definition in resolution.dropped() {
            let name = base.name(definition);
            let may_be_inlined = base.assumptions.optimises && base.is_local(definition);
            if !self.is_of(name, |it| it.is_removed)
                && !may_be_inlined
                && (base.is_exported(definition) || self.edit.misses(name))
            {
                return refuse(format!("{} has lost its last use", name.as_bstr()));
            }
        }
        // These are initialised in the order in which the unit's code first needs them.
        let variables = base.initialised_variables().map(|it| base.name(it));
        let is_instantiated =
            |it: &&[u8]| !it.starts_with(b"_ZGV") && self.edit.definers(it).is_empty();
        let instantiated: Vec<_> = variables.filter(is_instantiated).collect();
        if instantiated.len() > 1
            && self.has_rewritten()
            && instantiated.iter().any(|it| resolution.patch_defines(it))
        {
            return refuse("the variables of its templates may be initialised in another order");
        }
        let mut variables = base
            .standalone_variables()
            .filter(|&it| !base.is_exported(it))
            .map(|it| base.name(it));
        match variables
            .find(|&it| self.edit.may_have_instantiated(it) && !resolution.patch_defines(it))
        {
            Some(name) => refuse(format!(
                "only the old code may have instantiated {}",
                name.as_bstr()
            )),
            None => Ok(()),
        }
    }
}

/// Whether a variable's symbol may be that of one inside a function.
pub fn is_in_function(symbol: &[u8]) -> bool {
    symbol.get(2..).is_some_and(|it| it.contains(&b'Z')) || symbol.contains(&b'.')
}

/// A guess, which the patch's own calls then confirm or correct.
fn may_throw_now(dependence: Dependence, changed: &ChangedDefinition) -> bool {
    let is_opaque = matches!(dependence, Dependence::OnNotThrowing { is_opaque: true });
    changed.may_call_more || is_opaque && changed.is_rewritten
}
