//! Results by the preprocessed text that they were compiled from, for what slices cannot compare.
//!
//! The text alone lacks columns and the macros that its tokens came from, which sanitizers, debug
//! info and warnings can see. So the files that have code must be the same too, apart from comments,
//! and so must each macro that they can reach. What may differ is an unused `-D`, a header of
//! `#define` lines, `SOURCE_DATE_EPOCH`, or the place of the toolchain.

use std::io;
use std::ops::RangeInclusive;

use blake3::{Hash, Hasher};
use bstr::{BString, ByteSlice};
use recut_cmdline::{Family, Language, Portable, Role, without_root};
use recut_files::{Expectation, Input, View, join};
use recut_inputs::directives::{split_word, words};
use recut_inputs::preprocessed::{Marker, reachable_words, unentered_files, unescape};
use recut_inputs::{Entered, pragmas};
use recut_records::{Entry, MANIFESTS, Manifest, rules};
use recut_settings::Mode;
use recut_store::codec;
use recut_syntax::Source;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::checkouts::{are_relocatable, may_hold};
use crate::outputs::CompileOutputs;
use crate::unit::TranslationUnit;

/// How much of its surroundings a result depends on.
#[derive(Clone, Copy)]
pub struct Kind {
    /// Messages quote lines, and name the places of macros.
    has_messages: bool,
    /// An output may name the folder of the checkout or of the toolchain.
    is_bound: bool,
}

pub fn applies_to(unit: &TranslationUnit) -> bool {
    let (invocation, probe) = (&unit.call.invocation, unit.probe());
    // A precompiled file holds every macro, and a plugin may look at anything.
    probe.language != Language::Cuda
        && invocation.verbatim_language().is_none()
        && !invocation.has("-E")
        && unit.side_files.makes.is_none()
        && unit.side_files.mapped_modules().is_empty()
        && probe.backend_values(Role::Plugin).next().is_none()
}

fn key(unit: &TranslationUnit) -> Hash {
    let key = match unit.portable() {
        _ if unit.call.is_recorded_in_object(unit.probe()) => unit.key,
        Some(portable) => portable.movable_key,
        None => unit.slice_key(),
    };
    rules::key(&codec::digest(&("same text", key)))
}

/// The states have no inputs. The scope of each entry is a digest of its text.
pub fn load(unit: &TranslationUnit) -> Option<Manifest> {
    unit.cache.get(MANIFESTS, &key(unit))
}

pub fn withdraw(unit: &TranslationUnit) -> io::Result<()> {
    unit.cache.put(MANIFESTS, &key(unit), &Manifest::default())
}

impl Kind {
    /// `None` if the outputs are not to be listed.
    pub fn of(unit: &TranslationUnit, outputs: &CompileOutputs, text: &[u8]) -> Option<Self> {
        let has_messages = !outputs.stdout.is_empty() || !outputs.stderr.is_empty();
        let is_source =
            |name: &BString| *name == unit.call.invocation.source || name.ends_with(b"//");
        let quotes_others = || has_messages && !unentered_files(text).iter().all(is_source);
        (applies_to(unit) && !quotes_others()).then_some(())?;
        let is_free = |portable: Portable| {
            let folders: Vec<_> = portable.mapped.iter().chain(&unit.probe().root).collect();
            let names_one = |text: &[u8]| folders.iter().any(|it| text.contains_str(it));
            let others = outputs.others.iter().filter_map(|it| it.contents.as_ref());
            let mut all = others.chain([&outputs.object, &outputs.stdout, &outputs.stderr]);
            // The depfile is written afresh. Names in bitcode cannot be searched for.
            let without_depfile = CompileOutputs {
                depfile: None,
                ..outputs.clone()
            };
            outputs.object.starts_with(b"\x7fELF")
                && !all.any(|it| may_hold(it, names_one))
                && are_relocatable(&without_depfile, unit.call, &portable)
        };
        let is_bound = !unit.portable().is_some_and(is_free);
        Some(Self {
            has_messages,
            is_bound,
        })
    }
}

/// A digest of the inputs that were read but not entered, such as a profile or an ignore list.
pub fn other_inputs(unit: &TranslationUnit, entered: &[Entered], inputs: &[Input]) -> Hash {
    let folder = &unit.call.folder;
    let named = unit.side_files.all_inputs().map(|name| join(folder, name));
    let entered: FxHashSet<_> = entered.iter().map(|it| it.digest).collect();
    let named: FxHashSet<_> = named.collect();
    let others = inputs.iter().filter_map(|input| match input.expected {
        Expectation::Contents { digest, .. }
            if named.contains(&input.path)
                || !entered.contains(&digest) && unit.side_files.quotes_sources =>
        {
            Some((
                input
                    .path
                    .strip_prefix(folder.as_slice())
                    .unwrap_or(&input.path),
                digest,
            ))
        }
        _ => None,
    });
    codec::digest(&others.collect::<Vec<_>>())
}

/// A `#define` or `#undef`.
struct Directive<'a> {
    /// As in the line markers.
    file: &'a [u8],
    is_system: bool,
    line_number: u32,
    text: &'a [u8],
    name: &'a [u8],
}

/// A unit's preprocessed text, taken apart.
pub struct Text<'a> {
    unit: &'a TranslationUnit<'a>,
    text: &'a [u8],
    entered: &'a [Entered],
    /// Each line of code with its position, and each `#include` that was obeyed.
    code: Hash,
    macros: Vec<Directive<'a>>,
    /// The markers of the files that have code.
    with_code: FxHashSet<&'a [u8]>,
}

impl<'a> Text<'a> {
    pub fn new(
        unit: &'a TranslationUnit<'a>,
        (text, diagnostics): (&'a [u8], &BString),
        entered: &'a [Entered],
        other_inputs: Hash,
    ) -> Self {
        let (mut code, mut macros, mut with_code) = (Vec::new(), Vec::new(), FxHashSet::default());
        let (mut file, mut line_number, mut is_announced) = (&b""[..], 0_u32, false);
        let mut is_system = false;
        for line in text.lines() {
            if let Some(marker) = line.strip_prefix(b"# ").and_then(Marker::parse) {
                let number = marker.line;
                if marker.is_file() && (marker.enters() || marker.returns()) {
                    let name = placeless(unit, marker.name);
                    code.extend_from_slice(format!("\n#{name} {number}").as_bytes());
                }
                is_announced &= file == marker.name && is_system == marker.is_system();
                (file, is_system, line_number) = (marker.name, marker.is_system(), number);
                continue;
            } else if let Some(rest) = line
                .strip_prefix(b"#define ")
                .or(line.strip_prefix(b"#undef "))
            {
                macros.push(Directive {
                    file,
                    is_system,
                    line_number,
                    text: line,
                    name: split_word(rest).0,
                });
            } else if !line.trim_ascii().is_empty() {
                if !std::mem::replace(&mut is_announced, true) {
                    let name = placeless(unit, file);
                    code.extend_from_slice(format!("\n@{name} {is_system}").as_bytes());
                    with_code.insert(file);
                }
                code.push(b'\n');
                code.extend_from_slice(&line_number.to_le_bytes());
                code.extend_from_slice(line);
            }
            line_number = line_number.saturating_add(1);
        }
        let code = codec::digest(&(blake3::hash(&code), diagnostics, other_inputs));
        Self {
            unit,
            text,
            entered,
            code,
            macros,
            with_code,
        }
    }

    /// The result that a compile of this text has given.
    pub fn find(&self, view: &View, manifest: &Manifest) -> Option<Hash> {
        let entries = manifest.states.iter().map(|state| state.entry);
        let has_same_code = |entry: &Entry| {
            let scope = entry.presentation;
            entry.satisfies(Mode::Code)
                && scope.is_some_and(|it| it.as_bytes()[..16] == self.code.as_bytes()[..16])
        };
        let candidates: Vec<_> = entries.filter(has_same_code).collect();
        candidates.first()?;
        [false, true].into_iter().find_map(|has_messages| {
            let sources = self.sources(view, has_messages)?;
            let scopes = [false, true].map(|is_bound| {
                Some(self.scope(
                    sources,
                    Kind {
                        has_messages,
                        is_bound,
                    },
                ))
            });
            Some(
                candidates
                    .iter()
                    .find(|it| scopes.contains(&it.presentation))?
                    .result,
            )
        })
    }

    pub fn publish(&self, view: &View, kind: Kind, result: Hash) {
        if let Some(sources) = self.sources(view, kind.has_messages) {
            let entry = Entry::new(result, Mode::Code, Some(self.scope(sources, kind)));
            let manifest = load(self.unit).unwrap_or_default().with_state(&[], entry);
            let _ = self.unit.cache.put(MANIFESTS, &key(self.unit), &manifest);
        }
    }

    /// Its first half is that of the code's digest, so that most misses read no file.
    fn scope(&self, sources: Hash, kind: Kind) -> Hash {
        let call = self.unit.call;
        let names = || {
            self.entered
                .iter()
                .map(|it| &it.spelled)
                .collect::<Vec<_>>()
        };
        let place = kind
            .is_bound
            .then(|| (self.unit.slice_key(), &call.folder, names()));
        let presentation = kind.has_messages.then_some(self.unit.presentation);
        let mut bytes = *codec::digest(&(self.code, sources, place, presentation)).as_bytes();
        bytes[..16].copy_from_slice(&self.code.as_bytes()[..16]);
        Hash::from_bytes(bytes)
    }

    /// A digest of what a compile can see of the files and macros. `None` if a file has changed.
    fn sources(&self, view: &View, has_messages: bool) -> Option<Hash> {
        let (probe, text) = (self.unit.probe(), self.text);
        // The preprocessor alone may not obey a pragma that turns a warning on.
        let enabling = ["diagnostic warning", "diagnostic error", "#pragma warning"];
        let sees_all = probe.slice_traits.sees_all_text
            || self.has_macro_in_pragma()
            || enabling.iter().any(|it| text.contains_str(it));
        // Clang's debug info has a checksum of each file.
        let sees_comments = has_messages
            || self.unit.side_files.quotes_sources
            || probe.language == Language::Assembly
            || probe.family == Family::Clang && probe.slice_traits.debug_info;
        let mut names: FxHashSet<BString> = self.with_code.iter().map(|it| unescape(it)).collect();
        names.insert(self.unit.call.invocation.source.clone());
        let mut digest = Hasher::new();
        let (mut sources, mut with_code) = (FxHashMap::default(), Vec::new());
        for file in self.entered {
            let source = Source::new(&view.read(&file.file)?);
            // Code after `#line` is in another file than its marker says.
            if sees_all || source.renumbered || names.contains(&file.spelled) {
                match sees_all || sees_comments || source.renumbered {
                    true => digest.update(file.digest.as_bytes()),
                    false => digest.update(written(&source, 1..=source.line_count()).as_bytes()),
                };
                with_code.push(&file.spelled);
            }
            sources.insert(&file.spelled, source);
        }
        let start = with_code.iter().flat_map(|it| words(sources[it].whole()));
        let used = reachable_words(text, start);
        let mut defining = FxHashSet::default();
        for it in &self.macros {
            // A pasted name may be that of any macro.
            let may_be_used = used.contains(&b"##"[..]) || used.contains(it.name);
            // Only a compile may warn that a built-in macro is redefined.
            let is_reserved = it.name.starts_with(b"__") && it.name.ends_with(b"__");
            // Messages suggest macros: GCC by their names, and Clang by their bodies too.
            let ends_in_literal = it.text.ends_with(b"\"")
                || it
                    .text
                    .rsplit_str(" ")
                    .next()
                    .is_some_and(|it| it.first().is_some_and(u8::is_ascii_digit));
            let may_be_suggested =
                has_messages && probe.family == Family::Clang && !ends_in_literal;
            if has_messages {
                digest.update(it.name).update(b"\n");
            }
            if sees_all || may_be_suggested || is_reserved || used.contains(it.name) {
                digest
                    .update(placeless(self.unit, it.file).as_bytes())
                    .update(&[it.is_system.into()])
                    .update(it.text)
                    .update(b"\n");
            }
            let file = unescape(it.file);
            // Warnings see the indentation and the comments in a macro. A number has neither.
            let has_statements = it.text.find_byteset(b";{").is_some();
            if let Some(source) = sources.get(&file).filter(|_| may_be_used && has_statements) {
                let lines = source.directive_start(it.line_number)
                    ..=source.directive_extent(it.line_number);
                digest
                    .update(&[it.is_system.into()])
                    .update(written(source, lines).as_bytes());
            }
            if has_messages && may_be_used {
                defining.insert(file);
            }
        }
        for file in self
            .entered
            .iter()
            .filter(|it| defining.contains(&it.spelled))
        {
            digest.update(file.digest.as_bytes());
        }
        Some(digest.finalize())
    }

    /// Whether a pragma names a macro. The text does not show what that stands for there.
    fn has_macro_in_pragma(&self) -> bool {
        let operands: FxHashSet<_> = pragmas::unexpanded_words(self.text).collect();
        self.macros.iter().any(|it| operands.contains(it.name))
    }
}

/// A digest of these lines without their comments.
fn written(source: &Source, lines: RangeInclusive<u32>) -> Hash {
    let mut digest = Hasher::new();
    for (position, number) in (0_u32..).zip(lines) {
        if let line @ [_, ..] = source.line(number) {
            digest
                .update(&position.to_le_bytes())
                .update(line)
                .update(b"\n");
        }
    }
    digest.finalize()
}

/// A file's name, without the folder of the toolchain.
fn placeless(unit: &TranslationUnit, name: &[u8]) -> BString {
    let maps = unit.probe().slice_traits.debug_prefix_maps.iter();
    // Maps are in the key without their folders, so it matters which of them match.
    let rests = maps.map(|map| name.strip_prefix(map.from.as_slice()).unwrap_or(b"\0"));
    let general = without_root(name, unit.probe().root.as_ref());
    bstr::join("\0", rests.chain([&general[..]])).into()
}
