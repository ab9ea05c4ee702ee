//! A last check on the stored object itself. If one of its symbols or strings names something that
//! changed, or that depends on a change, the object is not reused.

pub mod signatures;

use recut_syntax::mangling::{leading_names, mangled_names};
use recut_syntax::{Flags, Kind, Names, Way};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::evidence::trial::Trial;
use crate::guard::signatures::Spellings;
use crate::slice::Side;
use crate::unit::{Entry, Index, NONE, Unit};

#[derive(Default)]
pub struct Guard {
    /// Changed functions by name, each with its class or namespace; empty for a plain symbol.
    functions: FxHashMap<Vec<u8>, FxHashSet<Vec<u8>>>,
    /// Changed classes whose names the slice does not have.
    classes: FxHashSet<Vec<u8>>,
    /// Class templates that changed code may instantiate.
    templates: FxHashSet<Vec<u8>>,
    /// GCC's debug info puts the functions that run initialisers at the unit's last token.
    has_new_end: bool,
    pub(crate) spellings: Spellings,
}

impl Guard {
    pub(crate) fn add(&mut self, side: &Side, affected: &[bool], names: &Names) {
        let is_unused = |&index: &Index| affected[index as usize] && !side.slice.contains(index);
        for entry in side
            .unit
            .indices()
            .filter(is_unused)
            .map(|index| side.unit.entry(index))
        {
            let name = entry.decl.name;
            if entry.has(Flags::FUNCTION) {
                self.add_function(side.unit, entry, names);
            } else if entry.has(Flags::DECLARES_TAG) && !side.slice.is_marked(name, Way::NAME) {
                self.classes.insert(names.text(name).to_vec());
            }
        }
    }

    pub(crate) fn add_end(&mut self, unit: &Unit, changed: &[Index]) {
        if !unit.options.debug_info || unit.options.clang {
            return;
        }
        let is_code = |it: &Entry| it.kind == Kind::Code && it.parent == NONE;
        let last = unit.entries.iter().rposition(is_code);
        self.has_new_end |= last.is_some_and(|last| changed.contains(&(last as Index)));
    }

    pub(crate) fn add_trial(&mut self, trial: &Trial, names: &Names) {
        self.spellings.add(&trial.applied, names);
        let templates = trial.class_templates.iter();
        self.templates
            .extend(templates.map(|&name| names.text(name).to_vec()));
    }

    fn add_function(&mut self, unit: &Unit, entry: &Entry, names: &Names) {
        // With `asm("label")`, that is the symbol.
        if !entry.has(Flags::HAS_BODY) {
            let label = entry.text().split(|&byte| byte == b'"').skip(1).step_by(2);
            label.for_each(|label| {
                self.functions
                    .entry(label.to_vec())
                    .or_default()
                    .insert(Vec::new());
            });
        }
        let scope = entry
            .decl
            .owner
            .some()
            .or(unit.namespaces(entry.scope).next());
        let scopes = self
            .functions
            .entry(names.text(entry.decl.name).to_vec())
            .or_default();
        scopes.insert(names.text(scope.unwrap_or_default()).to_vec());
    }

    /// The signature of a template that this object holds as text, and that may now read otherwise.
    pub fn respelled<'a>(&self, object: &'a [u8]) -> Option<&'a [u8]> {
        self.spellings.find(object)
    }

    /// Whether an object with this symbol cannot be reused.
    pub fn objects_to(&self, symbol: &[u8], is_local: bool) -> bool {
        let runs_initialisers = symbol.starts_with(b"_GLOBAL__sub_") || symbol == b"__tls_init";
        if self.has_new_end && runs_initialisers {
            return true;
        }
        let Some(mangled) = symbol.strip_prefix(b"_Z") else {
            let name = symbol.split(|&byte| byte == b'.').next().unwrap_or(symbol);
            return self.functions.contains_key(name);
        };
        // GCC numbers unnamed types through the unit, so unused ones rename this symbol. A program
        // can read a type's symbol with `typeid`.
        let is_visible = !is_local || mangled.starts_with(b"TS");
        if is_visible && memchr::memmem::find(mangled, b"._anon_").is_some() {
            return true;
        }
        if !self.classes.is_empty() && mangled_names(symbol).any(|name| self.classes.contains(name))
        {
            return true;
        }
        // A pointer's `type_info` tells whether the class that it points to was instantiated.
        if let Some(pointee) = mangled.strip_prefix(b"TIP") {
            let qualifiers = pointee.iter().take_while(|byte| b"PKV".contains(byte));
            let class = leading_names(&pointee[qualifiers.count()..]);
            return class.into_iter().any(|name| self.templates.contains(name));
        }
        let path = leading_names(mangled);
        path.iter().enumerate().any(|(at, name)| {
            let scope = at.checked_sub(1).map_or(&[][..], |outer| path[outer]);
            self.functions
                .get(*name)
                .is_some_and(|scopes| scopes.contains(scope))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_known_by_its_scope_and_name() {
        let mut guard = Guard::default();
        guard
            .functions
            .insert(b"size".to_vec(), [b"Box".to_vec()].into_iter().collect());
        guard
            .functions
            .insert(b"area".to_vec(), [Vec::new()].into_iter().collect());
        for symbol in [
            "_ZNK3geo3Box4sizeEv",
            "_Z4area3Box",
            "area",
            "area.part.0",
            "_Z1fI8._anon_0EvT_",
        ] {
            assert!(guard.objects_to(symbol.as_bytes(), false), "{symbol}");
        }
        for symbol in [
            "_ZNK3Bag4sizeEv",
            "_ZN3Box4areaEv",
            "_Z1f3Box4size",
            "areas",
        ] {
            assert!(!guard.objects_to(symbol.as_bytes(), false), "{symbol}");
        }
    }
}
