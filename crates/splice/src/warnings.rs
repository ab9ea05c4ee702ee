//! Whether the plain compiler would still print what it printed last time.
//!
//! A part's warnings are not the unit's: blanking causes some and hides others. So they are never
//! shown. Those that blanking cannot explain are compared with those of the parts at the time of
//! a plain compile, and only while they agree does that compile's output stand.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use recut_syntax::scan::words;
use recut_syntax::{Form, Item, Language};

use crate::{Contents, Headers, Options, Refusal, Source, Unit, digest, refuse};

/// Warnings about unused code, which may be false in one part because another part uses that code.
const ABOUT_USE: [&str; 7] = [
    "defined but not used",
    "[-Wunused-function]",
    "[-Wunused-const-variable",
    "[-Wunused-private-field]",
    "[-Wunused-member-function]",
    "[-Wunneeded-",
    "[-Wunused-template]",
];
/// Warnings about a missing definition, which may be false because another part has it.
const ABOUT_ABSENCE: [&str; 2] = ["used but never defined", "[-Wundefined-internal]"];

/// A line of a part's diagnostics, in terms that do not change when lines move.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    /// `None` outside the source.
    chunk: Option<u128>,
    text: BString,
    is_about_use: bool,
}

impl Warning {
    /// `stderr` is in the C locale, without colours or quoted lines. `name` is the source's in it.
    pub fn parse_all(unit: &Unit, contents: &Contents, name: &[u8], stderr: &[u8]) -> Vec<Self> {
        let mut warnings = Vec::new();
        // A note is kept or dropped together with its warning.
        let (mut is_caused, mut is_about_use) = (false, false);
        for line in stderr.lines() {
            let position = line.strip_prefix(name).and_then(line_number);
            let placed = position.and_then(|(number, _)| {
                contents
                    .0
                    .iter()
                    .find(|placed| placed.lines.contains(&number))
            });
            let is_foreign = position.is_some() && !placed.is_some_and(|it| it.is_written);
            let is_note = line.contains_str(": note: ");
            if line.contains_str(": warning: ") {
                let has = |phrases: &[&str]| phrases.iter().any(|it| line.contains_str(it));
                is_caused = is_foreign || has(&ABOUT_ABSENCE) && names_handled(unit, line);
                is_about_use = has(&ABOUT_USE)
                    || has(&["[-Wunused-variable]"])
                        && placed.is_some_and(|it| is_value(unit, it.id));
            } else if !is_note && !line.contains_str("required from") {
                continue;
            } else if !is_note {
                (is_caused, is_about_use) = (false, false);
            }
            if is_caused || is_foreign {
                continue;
            }
            let text = match position.zip(placed) {
                Some(((number, rest), placed)) => {
                    [(number - placed.lines.start).to_string().as_bytes(), rest].concat()
                }
                None => line.to_vec(),
            };
            warnings.push(Self {
                chunk: placed.map(|placed| placed.id),
                text: text.into(),
                is_about_use,
            });
        }
        warnings
    }
}

fn is_value(unit: &Unit, id: u128) -> bool {
    let chunk = unit.chunks.iter().find(|chunk| chunk.id == id);
    let mut entries = chunk
        .iter()
        .flat_map(|chunk| &unit.entries[chunk.entries.clone()]);
    entries.any(|entry| matches!(entry.item.form, Form::Value { .. }))
}

/// The lines of the file `name` that diagnostics point at.
pub fn named_lines<'a>(stderr: &'a [u8], name: &'a [u8]) -> impl Iterator<Item = u32> {
    let numbers = stderr
        .find_iter(name)
        .filter_map(|at| line_number(&stderr[at + name.len()..]));
    numbers.map(|(number, _)| number)
}

/// Reads `:12`, and returns what follows it too.
fn line_number(text: &[u8]) -> Option<(u32, &[u8])> {
    let text = text.strip_prefix(b":")?;
    let (digits, rest) = text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
    Some((digits.to_str().ok()?.parse().ok()?, rest))
}

/// Digests of everything that could make the plain compiler print a warning.
#[derive(Clone, Default)]
pub struct WarningInputs(BTreeSet<u128>);

impl WarningInputs {
    /// `preprocessor` is what that printed for the whole source.
    pub fn gather<'p>(
        unit: &Unit,
        parts: impl Iterator<Item = (&'p Contents, &'p [Warning])> + Clone,
        unused_handles: &[String],
        preprocessor: &[u8],
    ) -> Self {
        let mut warning_inputs = BTreeSet::new();
        for warning in parts.clone().flat_map(|(_, warnings)| warnings) {
            let could_say = |contents: &Contents| {
                let is_written = |id| contents.0.iter().any(|it| it.id == id && it.is_written);
                warning.chunk.is_none_or(is_written)
            };
            let agrees = |(contents, own): (&Contents, &[Warning])| {
                !could_say(contents) || own.contains(warning)
            };
            if !warning.is_about_use || parts.clone().all(agrees) {
                warning_inputs.insert(digest([&warning.text]) ^ warning.chunk.unwrap_or(0));
            }
        }
        // A handle counts as a use, and so hides the warning about a function that has no other.
        warning_inputs.extend(unused_handles.iter().map(|id| digest([id])));
        warning_inputs.extend((!preprocessor.is_empty()).then(|| digest([preprocessor])));
        warning_inputs.extend((!unit.source.text.ends_with(b"\n")).then_some(0));
        let items = || unit.entries.iter().map(|entry| &entry.item);
        // These may conflict with a similar declaration in another part, which neither part's
        // compile would report.
        let may_clash = |item: &&Item| item.has_extern || item.form == Form::Instantiation;
        let clashing = unit.entries.iter().filter(|entry| may_clash(&&entry.item));
        warning_inputs
            .extend(clashing.map(|entry| entry.id ^ digest([&entry.item.text]).rotate_left(1)));
        let is_internal = |item: &&Item| item.is_static || item.in_unnamed_namespace;
        let prototypes =
            items().filter(|item| item.form == Form::Callable && !item.text.contains(&b'{'));
        let lacks_definition = |item: &&Item| {
            let same_named = || unit.named(&item.names).map(|at| &unit.entries[at].item);
            2 * same_named().filter(|it| it.text.contains(&b'{')).count() < same_named().count()
        };
        let undefined = prototypes.filter(is_internal).filter(lacks_definition);
        warning_inputs.extend(undefined.map(|item| digest([&item.text])));
        if unit.options.clang {
            warning_inputs.extend(unit.headers.fields.warning_inputs(items()));
        }
        Self(warning_inputs)
    }

    /// For a whole source on precompiled includes. `printed` is its preprocessed text.
    pub fn of_whole(
        source: &Source,
        preamble: usize,
        headers: &Headers,
        (printed, preprocessor): (&[u8], &[u8]),
        options: Options,
    ) -> Result<Self, Refusal> {
        headers.paths.check(printed, options)?;
        let mut warning_inputs =
            BTreeSet::from_iter((!preprocessor.is_empty()).then(|| digest([preprocessor])));
        if options.clang && options.language == Language::Cxx {
            let (items, _) = recut_syntax::items(
                printed,
                options.language,
                source.first_line_after(preamble) - 1,
            )
            .or_else(|error| refuse(error.to_string()))?;
            warning_inputs.extend(headers.fields.warning_inputs(items.iter()));
        }
        Ok(Self(warning_inputs))
    }

    /// Whether the messages of a compile still hold, given the `earlier` digests from its time.
    pub fn are_covered_by(&self, earlier: &Self, was_silent: bool) -> bool {
        match was_silent {
            true => self.0.is_subset(&earlier.0),
            false => self.0 == earlier.0,
        }
    }
}

fn names_handled(unit: &Unit, line: &[u8]) -> bool {
    let message = line
        .split_once_str(": warning: ")
        .map_or(line, |(_, message)| message);
    unit.named(words(message))
        .any(|at| unit.entries[at].handle().is_some())
}

impl Unit<'_> {
    /// Equal for texts of which `stderr` quotes the same lines, under the same numbers.
    pub fn quoted_by(&self, stderr: &[u8], name: &[u8]) -> u128 {
        let source = self.source;
        let quote = |number: u32| {
            let chunk = self
                .chunks
                .iter()
                .find(|chunk| chunk.lines.contains(&number));
            let lines = chunk.map_or(number..number.saturating_add(1), |it| it.lines.clone());
            let text = &source.text[source.start_of(lines.start)..source.start_of(lines.end)];
            digest([&lines.start.to_le_bytes(), text]).to_le_bytes()
        };
        digest(named_lines(stderr, name).map(quote))
    }
}
