//! What one part holds, and its text.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::{BString, ByteSlice};
use recut_object::{HANDLE_PREFIX, PLACEHOLDER_PREFIX};
use recut_slicer::scan::words;
use recut_slicer::{Form, Language};
use rustc_hash::FxHashSet;

use crate::unit::{Entry, Sharing};
use crate::{Plan, Redirect, Refusal, Unit, digest, refuse};

/// Without it Clang folds a local variable that this part only reads or only writes, and the
/// merge would not see that two parts use it.
pub const KEEP_VARIABLES: [&str; 2] = [
    "_Pragma(\"clang attribute recut.push(__attribute__((annotate(\\\"recut\\\"))), apply_to = variable(is_global))\")",
    "_Pragma(\"clang attribute recut.pop\")",
];
/// Keeps Clang from running this part's initialisers at compile time, as if none came before.
const OPAQUE_INITIALISER: &str = "namespace { struct recut_barrier { __attribute__((always_inline, nodebug)) \
    recut_barrier() { __asm__ volatile(\"\"); } } ";

/// What a part's own definitions lead to.
pub(crate) struct Reach {
    pub number: usize,
    /// By chunk: whether it stands as it was written.
    written: Vec<bool>,
    /// By entry: whether it is there, whole or declared.
    present: Vec<bool>,
    /// Parts that hold what this one cannot do without.
    pub needs: BTreeSet<usize>,
}

impl Reach {
    pub fn of_all(unit: &Unit, homes: &[usize], order: &[usize]) -> Vec<Self> {
        let start = |&number: &usize| {
            let mut reach = Self {
                number,
                written: vec![false; unit.chunks.len()],
                present: vec![false; unit.entries.len()],
                needs: BTreeSet::new(),
            };
            let is_seed = |entry: &Entry| {
                let chunk = &unit.chunks[entry.chunk];
                entry.is_everywhere
                    || (chunk.is_owned || chunk.is_ordered) && homes[entry.chunk] == number
            };
            let seeds = (0..unit.entries.len()).filter(|&at| is_seed(&unit.entries[at]));
            reach.extend(unit, homes, seeds.collect());
            reach
        };
        let mut all: Vec<Self> = order.iter().map(start).collect();
        // What nothing uses has to be valid all the same.
        for (at, chunk) in unit.chunks.iter().enumerate().rev() {
            if !all.iter().any(|reach| reach.written[at])
                && let Some(home) = all.iter_mut().find(|reach| reach.number == homes[at])
            {
                home.extend(unit, homes, vec![chunk.entries.start]);
            }
        }
        all.retain(|reach| reach.written.contains(&true));
        all
    }

    fn extend(&mut self, unit: &Unit, homes: &[usize], mut pending: Vec<usize>) {
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut self.present[at], true) {
                continue;
            }
            let entry = &unit.entries[at];
            let (chunk, home) = (&unit.chunks[entry.chunk], homes[entry.chunk]);
            if !chunk.is_owned || home == self.number {
                if !std::mem::replace(&mut self.written[entry.chunk], true) {
                    pending.extend(chunk.entries.clone());
                }
                pending.extend(unit.named(&entry.item.words));
            } else if let Some(text) = stand_in(entry) {
                pending.extend(unit.named(words(text)));
            } else {
                self.needs.insert(home);
            }
        }
    }

    fn declares(&self, unit: &Unit, at: usize) -> bool {
        self.present[at] && !self.written[unit.entries[at].chunk]
    }
}

/// What stands for an entry where its chunk is blanked.
fn stand_in(entry: &Entry) -> Option<&[u8]> {
    match &entry.sharing {
        Sharing::Declared(stub) => Some(&stub.text),
        Sharing::Copied if entry.item.pragmas.is_empty() && entry.item.form != Form::Pragma => {
            Some(&entry.item.text)
        }
        _ => None,
    }
}

pub struct Part {
    /// Its name in the [`Plan`].
    pub number: usize,
    /// Equal for parts that compile to the same code, but for their line numbers.
    pub key: u128,
    pub contents: Contents,
    reach: Reach,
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

/// A function of a part that has to be compiled.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Compiled {
    /// It is compiled only because its neighbours are.
    pub is_bystander: bool,
    pub name: String,
    /// It reads after the name.
    pub reason: String,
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

    fn written<'u>(&self, unit: &'u Unit) -> impl Iterator<Item = (usize, &'u Entry)> {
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
                is_bystander: reason.is_none(),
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
