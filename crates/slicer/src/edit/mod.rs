//! An edit to code that the unit uses, and the reduced text from which only the functions that it
//! concerns can be compiled.
//!
//! This module knows declarations, and the object knows symbols. The two meet in
//! [`SymbolPattern`].

mod changes;
mod context;
mod definers;
mod definitions;
mod extent;
mod first_uses;
mod imports;
mod inlining;
mod linkage;
mod mentions;
mod moves;
mod obstacles;
mod reduce;
mod statements;
mod symbols;
mod warnings;

use bstr::ByteSlice;
use recut_syntax::mangling::mangled_names;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Language, Name, Names, Outline, bounded};
use rustc_hash::FxHashSet;

use crate::change::explain::{self, Change};
use crate::change::lines::LineMap;
use crate::change::nearby::STEPS;
use crate::compare::both;
use crate::guard::Guard;
use crate::slice::Side;
use crate::slice::reach::Reach;
use crate::unit::{Entry, Index, Unit};
use crate::{Error, Options, Slicer, Sources};
use changes::{Changes, Why};
use definers::Definers;
pub use definitions::ChangedDefinition;
use extent::{Extent, NEW, OLD};
use inlining::Dependents;
use mentions::Mentions;
pub use reduce::{Presence, Reduced, Selection};
pub use symbols::SymbolPattern;

/// A declaration of the new text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeclarationId(Index);

/// What the old object shows of the unit.
#[derive(Default)]
pub struct BaseSymbols<'a> {
    pub variables: Vec<&'a [u8]>,
    /// Internal functions whose addresses are taken, if the unit is optimised.
    pub address_taken: Vec<&'a [u8]>,
    /// It has a function that initialises the unit's variables.
    pub runs_initialisers: bool,
}

pub struct Edit<'a> {
    pub definitions: Vec<ChangedDefinition>,
    /// A variable changed whose initialiser may run code.
    pub changes_initialisers: bool,
    /// For the unused code that the edit affects, as in a slice hit.
    pub guard: Guard,
    pub may_reword_messages: bool,
    /// For each changed file, if there is debug info.
    pub lines: Vec<LineMap>,
    slicer: &'a Slicer,
    old: Unit<'a>,
    new: Unit<'a>,
    changes: Changes,
    /// Empty unless the unit is optimised.
    dependents: Dependents,
    extent: Extent,
    mentions: Mentions,
    definers: Definers,
    /// By entry of the new text.
    is_used: Vec<bool>,
    /// By entry of the new text: the changed statements are likely to lead to it.
    is_nearby: Vec<bool>,
}

impl From<recut_syntax::Error> for Change {
    fn from(error: recut_syntax::Error) -> Self {
        error.to_string().into()
    }
}

impl From<Error> for Change {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

impl<'a> Edit<'a> {
    /// The arrays have the old text first. `changed_files` are those that both texts read, with
    /// different contents.
    pub fn between(
        slicer: &'a Slicer,
        outlines: [&'a Outline; 2],
        sources: [&dyn Sources; 2],
        changed_files: &[&[u8]],
        base: &BaseSymbols,
        options: Options,
    ) -> Result<Self, Change> {
        let bytes = outlines.map(Outline::text_length);
        bounded(bytes[0].max(bytes[1]), || {
            Self::read(slicer, outlines, sources, changed_files, base, options)
        })
    }

    fn read(
        slicer: &'a Slicer,
        [old, new]: [&'a Outline; 2],
        sources: [&dyn Sources; 2],
        changed_files: &[&[u8]],
        base: &BaseSymbols,
        options: Options,
    ) -> Result<Self, Change> {
        let name_count = slicer.names().count();
        let (old_unit, new_unit) =
            both(old, new, |outline| Unit::new(outline, options, name_count));
        let (mut old_unit, mut new_unit) = (old_unit?, new_unit?);
        let variables = variable_names(&base.variables, &slicer.names());
        for unit in [&mut old_unit, &mut new_unit] {
            // An optimised object may lack a variable and still run its initialiser.
            unit.settle_variables(|it| {
                let may_be_dropped = !it.has(Flags::INSTANTIATION)
                    && (!it.has(Flags::TEMPLATED) || it.has(Flags::QUALIFIED));
                options.optimises && may_be_dropped || variables.contains(&it.decl.name)
            });
        }
        if (old_unit.final_pragmas, old.macro_stack) != (new_unit.final_pragmas, new.macro_stack) {
            return Err("a pragma changed".to_owned().into());
        }
        let (old_slice, new_slice) = both(&old_unit, &new_unit, Reach::slice);
        let [old, new] = [(&old_unit, &old_slice), (&new_unit, &new_slice)]
            .map(|(unit, slice)| Side { unit, slice });
        let names = &*slicer.names();
        obstacles::in_unit(&old, names)?;
        obstacles::in_unit(&new, names)?;
        let changes = Changes::between(&old, &new, names)?;
        obstacles::in_changes([&old, &new], sources, &changes, names)?;
        let extent = Extent::of(&old, &new, &changes, names);
        let (guard, may_reword_messages) =
            first_uses::check([&old, &new], &changes, &extent, names)?;
        let nearby = extent.nearby(STEPS, NEW, new.unit, names);
        let is_nearby = new.unit.indices().map(|at| nearby.contains(at)).collect();
        let dependents = match options.optimises {
            true => Dependents::of(&new, &changes, base, names)?,
            false => Dependents::default(),
        };
        let mut definitions = definitions::changed_definitions(&old, &new, &changes, names);
        definitions.extend(definitions::of_dependents(new.unit, &dependents, names));
        Ok(Self {
            definitions,
            dependents,
            changes_initialisers: changes_initialisers(old.unit, new.unit, &changes),
            guard,
            may_reword_messages,
            lines: match options.debug_info {
                true => moves::line_maps(&old, &new, &changes, sources[OLD], changed_files)?,
                false => Vec::new(),
            },
            slicer,
            mentions: Mentions::of(&old, &new, &changes, &extent, names)?,
            definers: Definers::of(new.unit, names),
            is_used: new
                .unit
                .indices()
                .map(|at| new.slice.contains(at))
                .collect(),
            is_nearby,
            extent,
            changes,
            old: old_unit,
            new: new_unit,
        })
    }

    /// Whether a variable's symbol may exist only because the old code instantiated it.
    pub fn may_have_instantiated(&self, symbol: &[u8]) -> bool {
        (self.mentions.variable_templates.iter()).any(|name| symbol.contains_str(name))
    }

    /// The symbols of the changed functions that seem unused, which the old object must not have.
    pub fn unused_functions(&self) -> Vec<SymbolPattern> {
        let names = &*self.slicer.names();
        let unused = self
            .changes
            .changed
            .keys()
            .filter(|&&at| !self.is_used[at as usize]);
        let functions = unused
            .map(|&at| self.new.entry(at))
            .filter(|it| it.has(Flags::HAS_BODY));
        functions
            .map(|it| SymbolPattern::of(&self.new, it, names))
            .collect()
    }

    /// Whether a static variable can be in the code of several functions.
    pub fn inlines_statics(&self) -> bool {
        let has_static =
            |it: &Entry| words(&it.text()[it.head().len()..]).any(|word| word == b"static");
        (self.new.entries.iter()).any(|it| it.has(Flags::ALWAYS_INLINE) && has_static(it))
    }

    /// Variables that the old object must have as writable. Else their readers would be dependents.
    pub fn pointers(&self) -> Vec<SymbolPattern> {
        let names = &*self.slicer.names();
        let entries = self
            .dependents
            .pointers
            .iter()
            .map(|&at| self.new.entry(at));
        entries
            .flat_map(|it| SymbolPattern::all_of(&self.new, it, names))
            .collect()
    }

    /// Whether a symbol has the name of a class or variable that leads to the changed code.
    pub fn names_dependent(&self, symbol: &[u8]) -> bool {
        let (carriers, names) = (&self.dependents.carriers, &*self.slicer.names());
        (carriers.iter()).any(|&it| symbol.contains_str(symbols::mangled(names.text(it))))
    }

    pub fn label(&self, DeclarationId(index): DeclarationId) -> String {
        explain::label(self.new.entry(index), &self.slicer.names())
    }
}

/// The names that variables outside functions with these symbols may have been declared with.
fn variable_names(symbols: &[&[u8]], names: &Names) -> FxHashSet<Name> {
    let is_outside = |it: &&&[u8]| {
        !["_ZZ", "_ZT", "_ZG"]
            .iter()
            .any(|start| it.starts_with_str(start))
    };
    let spelled = symbols
        .iter()
        .filter(is_outside)
        .flat_map(|&it| mangled_names(it).chain([it]));
    spelled.filter_map(|it| names.find(it)).collect()
}

fn changes_initialisers(old: &Unit, new: &Unit, changes: &Changes) -> bool {
    let removed = changes.removed.iter().map(|&at| old.entry(at));
    let changed = changes.changed.iter().filter(|it| it.1.why != Why::Layout);
    let initialises =
        |entry: &Entry| entry.has(Flags::VARIABLE) && linkage::may_initialise(new, entry);
    new.language == Language::Cxx
        && removed
            .chain(changed.map(|it| new.entry(*it.0)))
            .any(initialises)
}
