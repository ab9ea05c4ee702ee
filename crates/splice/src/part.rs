//! What one part holds, and its text.

use std::ops::Range;

use bstr::{BString, ByteSlice};
use recut_object::{HANDLE_PREFIX, PLACEHOLDER_PREFIX};
use recut_syntax::Language;

use crate::reach::{Reach, stand_in};
use crate::unit::{Entry, Sharing};
use crate::{Redirect, Refusal, Unit, digest, refuse};

/// Without it Clang folds a local variable that this part only reads or only writes, and the
/// merge would not see that two parts use it.
pub const KEEP_VARIABLES: [&str; 2] = [
    "_Pragma(\"clang attribute recut.push(__attribute__((annotate(\\\"recut\\\"))), apply_to = variable(is_global))\")",
    "_Pragma(\"clang attribute recut.pop\")",
];
/// Keeps Clang from running this part's initialisers at compile time, as if none came before.
const OPAQUE_INITIALISER: &str = "namespace { struct recut_barrier { __attribute__((always_inline, nodebug)) \
    recut_barrier() { __asm__ volatile(\"\"); } } ";

pub struct Part {
    /// Its name in the [`Plan`].
    pub number: usize,
    /// Equal for parts that compile to the same code, but for their line numbers.
    pub key: u128,
    pub contents: Contents,
    pub(crate) reach: Reach,
    /// By chunk, the text that replaces it.
    stand_ins: Vec<Vec<u8>>,
    prologue: String,
    epilogue: Vec<u8>,
}

/// Where a part's chunks lay when it was compiled.
#[derive(Clone, PartialEq, Eq)]
pub struct Contents(pub(crate) Vec<Placed>);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Placed {
    pub id: u128,
    pub lines: Range<u32>,
    pub is_written: bool,
}

impl Contents {
    /// The new number of each of the old text's lines, given a part with the same key.
    pub fn line_map(&self, new: &Self, old_line_count: u32) -> Vec<u32> {
        let mut lines: Vec<u32> = (1..=old_line_count).collect();
        for (old, new) in self.0.iter().zip(&new.0) {
            for (from, to) in old.lines.clone().zip(new.lines.start..) {
                if let Some(line) = lines.get_mut(from as usize - 1) {
                    *line = to;
                }
            }
        }
        lines
    }
}

impl Part {
    pub(crate) fn all(unit: &Unit, reaches: Vec<Reach>) -> Result<Vec<Self>, Refusal> {
        let is_shared = |&at: &usize| {
            unit.entries[at].handle().is_some() && reaches.iter().any(|it| it.declares(unit, at))
        };
        let handled: Vec<usize> = (0..unit.entries.len()).filter(is_shared).collect();
        reaches
            .into_iter()
            .map(|reach| Self::new(unit, reach, &handled))
            .collect()
    }

    fn new(unit: &Unit, reach: Reach, handled: &[usize]) -> Result<Self, Refusal> {
        let mut stand_ins = vec![Vec::new(); unit.chunks.len()];
        let (mut placed, mut digests) = (Vec::new(), Vec::new());
        for (at, chunk) in unit.chunks.iter().enumerate() {
            let is_written = reach.written[at];
            let present = chunk.entries.clone().filter(|&entry| reach.present[entry]);
            let entries = present.map(|entry| &unit.entries[entry]);
            if is_written {
                let items = entries.map(|entry| &entry.item);
                let texts = items.flat_map(|item| item.pragmas.iter().chain([&item.text]));
                digests.extend([chunk.written, digest(texts), chunk.pragma_macros]);
            } else {
                stand_ins[at] = bstr::join(" ", entries.filter_map(stand_in))
                    .trim_ascii()
                    .to_vec();
                if stand_ins[at].is_empty() {
                    continue;
                }
                digests.push(digest([&stand_ins[at]]));
            }
            digests.extend(
                unit.reads_positions
                    .then_some(u128::from(chunk.lines.start)),
            );
            placed.push(Placed {
                id: chunk.id,
                lines: match is_written {
                    true => chunk.lines.clone(),
                    false => chunk.lines.start..chunk.lines.start + 1,
                },
                is_written,
            });
        }
        let present = handled.iter().filter(|&&at| reach.present[at]);
        let handle = |&at: &usize| match &unit.entries[at].sharing {
            Sharing::Declared(stub) if stub.is_placeholder && reach.declares(unit, at) => Some(
                stub.handle
                    .as_ref()?
                    .replace(HANDLE_PREFIX, PLACEHOLDER_PREFIX)
                    .into(),
            ),
            _ => unit.entries[at].handle().cloned(),
        };
        let handles: Vec<BString> = present.filter_map(handle).collect();
        let mut generated = stand_ins
            .iter()
            .map(Vec::as_slice)
            .chain(handles.iter().map(|it| it.as_slice()));
        if generated.any(|text| unit.all_macros().expand_again(text)) {
            return refuse("one of its declarations has the name of a macro");
        }
        let (prologue, ending) = frame(unit, &reach);
        let first_token = unit.source.tokens.first();
        if unit.reads_positions
            && !prologue.is_empty()
            && first_token.is_some_and(|token| unit.source.line_of(token.start) == 1)
        {
            return refuse("the columns of its first line may matter");
        }
        let epilogue = [b"\n\n", &bstr::join("\n", handles)[..], ending.as_bytes()].concat();
        digests.push(digest([prologue.as_bytes(), &epilogue]));
        Ok(Self {
            number: reach.number,
            key: digest(digests.into_iter().map(u128::to_le_bytes)),
            contents: Contents(placed),
            reach,
            stand_ins,
            prologue,
            epilogue,
        })
    }

    /// To be compiled on the precompiled preamble.
    pub fn text(&self, unit: &Unit, redirect: Redirect) -> Vec<u8> {
        let start = unit.source.start_of(1)
            + if unit.source.text.starts_with(b"\xef\xbb\xbf") {
                3
            } else {
                0
            };
        let mut edits = vec![(start..start, self.prologue.clone().into_bytes())];
        for (at, chunk) in unit.chunks.iter().enumerate() {
            if !self.reach.written[at] {
                chunk.replace(unit, self.stand_ins[at].clone(), &mut edits);
            }
        }
        let mut text = unit.source.edited(unit.preamble, redirect, edits);
        text.extend_from_slice(&self.epilogue);
        text
    }

    pub(crate) fn written<'u>(&self, unit: &'u Unit) -> impl Iterator<Item = (usize, &'u Entry)> {
        let entries = unit.entries.iter().enumerate();
        entries.filter(|(_, entry)| self.reach.written[entry.chunk])
    }

    /// Fails if an object lacks an external function that the part owns. It may have been declared
    /// inline or static in a header, and then other parts cannot call it.
    pub fn check_exports(&self, unit: &Unit, exports: &[String]) -> Result<(), Refusal> {
        let is_external = |entry: &&Entry| {
            entry.function().is_some()
                && matches!(&entry.sharing, Sharing::Declared(it) if it.handle.is_none())
        };
        let external: Vec<_> = self
            .written(unit)
            .map(|(_, entry)| entry)
            .filter(is_external)
            .collect();
        fn needle(entry: &Entry) -> Option<&BString> {
            let item = &entry.item;
            item.names
                .first()
                .filter(|_| !item.label.contains("operator"))
                .or(item.qualifiers.last())
        }
        let holds = |export: &&String, name: Option<&BString>| {
            name.is_none_or(|it| export.as_bytes().contains_str(it))
        };
        let is_missing = |entry: &&&Entry| {
            let wanted = external
                .iter()
                .filter(|other| needle(other) == needle(entry))
                .count();
            exports
                .iter()
                .filter(|export| holds(export, needle(entry)))
                .count()
                < wanted
        };
        match external.iter().find(is_missing) {
            Some(entry) => refuse(format!(
                "`{}` is not an ordinary function",
                entry.item.label
            )),
            None => Ok(()),
        }
    }
}

/// What goes at the start of the first line, and after the handles.
fn frame(unit: &Unit, reach: &Reach) -> (String, String) {
    let options = unit.options;
    let has = |wanted: fn(&crate::chunks::Chunk) -> bool| {
        unit.chunks
            .iter()
            .zip(&reach.written)
            .any(|(chunk, &written)| written && wanted(chunk))
    };
    let counter = match has(|chunk| chunk.uses_counter) {
        true => unit.counter,
        false => unit.headers.counter,
    };
    // GCC puts the code of initialisers on the line of the last token.
    let mut ending = format!(
        "\n#if __COUNTER__ != {counter}\n#error \"__COUNTER__ is used through a pasted name\"\n#endif\ntypedef int recut_end;\n"
    );
    let mut prologue = String::new();
    if options.clang && options.optimises {
        prologue += KEEP_VARIABLES[0];
        ending = ending + KEEP_VARIABLES[1] + "\n";
        if options.language == Language::Cxx && has(|chunk| chunk.is_ordered) {
            prologue += &format!("{OPAQUE_INITIALISER} recut_barrier_{}; }}", reach.number);
        }
    }
    (prologue, ending)
}
