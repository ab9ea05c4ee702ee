//! Gives each declaration the hash by which it is compared with the other text. That covers its
//! tokens, and also its file or lines wherever the compiler can notice those.

use recut_syntax::{Effect, Flags, Kind, mix};

use crate::change::affected::Affected;
use crate::slice::Side;
use crate::unit::{Entry, Index, digest};

#[derive(Default)]
pub struct Fingerprints {
    pub used: Vec<(Index, u128)>,
    pub unused: Vec<(Index, u128)>,
    /// A hash of what belongs to no declaration: the pragmas in force at the end, the pragmas that
    /// restore macros, and whether anything is declared, as ISO C demands.
    unit_state: u128,
}

impl Fingerprints {
    pub fn of(side: &Side) -> Self {
        let &Side { unit, slice } = side;
        let options = unit.options;
        let (mut reads_positions, mut spells_positions) = (false, false);
        for entry in slice.reached().map(|index| unit.entry(index)) {
            reads_positions |= entry.has(Flags::READS_POSITION);
            spells_positions |= options.clang && entry.has(Flags::SPELLS_TYPES);
        }
        let is_unused_reader =
            |&index: &Index| unit.entry(index).has(Flags::READS_POSITION) && !slice.contains(index);
        let readers: Vec<_> = unit.indices().filter(is_unused_reader).collect();
        let unused_readers = Affected::of(side, &readers, &[]);
        let declares = |entry: &Entry| entry.kind == Kind::Code && !entry.provides().is_empty();

        let mut fingerprints = Self {
            used: Vec::new(),
            unused: Vec::with_capacity(unit.entries.len()),
            unit_state: digest([
                unit.final_pragmas,
                unit.outline.macro_stack,
                unit.entries.iter().any(declares).into(),
            ]),
        };
        // Clang checks `_Nonnull` and `#pragma pack` file by file, so it matters which file an
        // entry is in.
        let has_nullability =
            options.clang && unit.entries.iter().any(|it| it.has(Flags::NULLABILITY));
        let is_checked_with_its_file = |entry: &Entry| match entry.kind {
            Kind::Code => has_nullability,
            kind => options.clang && kind == Kind::Pragma(Effect::Lasting),
        };
        let mut used_code = 0;
        for (index, entry) in unit
            .indices()
            .zip(&unit.entries)
            .filter(|(_, entry)| !entry.is_punctuation)
        {
            let is_used = slice.contains(index);
            let is_macro = entry.kind == Kind::Macro;
            let position_matters = reads_positions
                || unused_readers[index as usize]
                || is_used
                    && (entry.has(Flags::UNPARSED)
                        || options.openmp && has_openmp(entry)
                        || spells_positions && entry.has(Flags::UNNAMED_TYPE));
            let mut value = entry.id;
            if entry.kind == Kind::Code && position_matters {
                value = entry.rows().fold(value, |value, (file, row)| {
                    mix(
                        value,
                        u128::from(file.path_hash) << 32 | u128::from(row.line),
                    )
                });
            } else if is_used && options.debug_info && !is_macro || is_checked_with_its_file(entry)
            {
                value = entry
                    .rows()
                    .next()
                    .map_or(value, |(file, _)| mix(value, file.path_hash.into()));
            }
            // Debug info has the columns of prototypes.
            let by_interface =
                is_used && !options.debug_info && !position_matters && !entry.is_root;
            if let Some(interface) = entry.decl.interface.filter(|_| by_interface) {
                let context =
                    u128::from(entry.surroundings) << 1 | u128::from(entry.has(Flags::SYSTEM));
                fingerprints
                    .used
                    .push((index, mix(context, interface.get().into())));
                fingerprints.unused.push((index, mix(value, used_code)));
                used_code += 1;
            } else if is_used {
                fingerprints.used.push((index, value));
                used_code += u128::from(!is_macro);
            } else {
                // Moving past a used declaration is a change too.
                fingerprints.unused.push((
                    index,
                    if is_macro {
                        value
                    } else {
                        mix(value, used_code)
                    },
                ));
            }
        }
        fingerprints
    }

    pub fn has_same_slice(&self, other: &Self) -> bool {
        self.unit_state == other.unit_state
            && self
                .used
                .iter()
                .map(|used| used.1)
                .eq(other.used.iter().map(|used| used.1))
    }
}

/// Clang passes the positions of OpenMP regions to their runtime.
fn has_openmp(entry: &Entry) -> bool {
    memchr::memmem::find(entry.text(), b"#pragma omp").is_some()
}
