//! What the preprocessor made of edited headers, kept so that other units need not run it.

use std::sync::Arc;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use parking_lot::Mutex;
use recut_cmdline::{Family, Flag, Role};
use recut_excerpt::{Edit, Excerpt, Obstacle, Outline, Unseen};
use recut_files::{File, Seen, View};
use recut_inputs::Entered;
use recut_records::baselines::Baseline;
use recut_store::codec;
use rustc_hash::{FxHashMap, FxHashSet};

use super::options::slicer_options;
use super::sources::Text;
use crate::unit::TranslationUnit;

/// Each costs a pass over the text, and a pull seldom leaves the directives of so many alone.
const MOST_EDITED_HEADERS: usize = 16;
const MOST_BYTES: usize = 64 << 20;
const MOST_OUTLINE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Excerpts {
    collected: Mutex<Collected>,
    outlines: Mutex<Outlines>,
}

#[derive(Default)]
struct Outlines {
    /// By the digest of a file, and the language in which it was read.
    by_file: FxHashMap<(Hash, u8), Result<Arc<Outline>, Obstacle>>,
    bytes: usize,
}

#[derive(Default)]
struct Collected {
    /// The [`version_key`] of each header that has an excerpt.
    versions: FxHashSet<Hash>,
    /// By the same key and the context of the `#include`.
    excerpts: FxHashMap<(Hash, Hash), Arc<Excerpt>>,
    bytes: usize,
}

/// A unit's text after an edit, worked out from its baseline.
pub struct Prediction {
    /// Redacted, as the baseline's was.
    pub text: Vec<u8>,
    /// The digest that each header had before.
    pub former_digests: Vec<Hash>,
}

/// A digest of all that affects the preprocessor, apart from the source. `None` for flags that
/// excerpts cannot support, such as `-imacros` and `-Wunused-macros`.
fn flags_key(unit: &TranslationUnit) -> Option<Hash> {
    let (call, probe) = (unit.call, unit.probe());
    let is_clang = probe.family == Family::Clang;
    let is_unfit = |word: &BString| {
        let has = |part: &str| word.contains_str(part) && !word.starts_with(b"-Wno-");
        has("imacros") || has("unused-macros") || is_clang && has("-compat") && has("-W")
    };
    let own = call.invocation.preprocessor_flags().flat_map(Flag::words);
    let key = (
        call.flags_key(&unit.toolchain.digests.exact),
        &call.folder,
        probe.language as u8,
        own.collect::<Vec<_>>(),
        probe.backend_values(Role::Macro).collect::<Vec<_>>(),
    );
    (!flag_words(unit).any(is_unfit)).then(|| codec::digest(&key))
}

fn flag_words<'a>(unit: &'a TranslationUnit) -> impl Iterator<Item = &'a BString> {
    let own = unit.call.invocation.flags.iter();
    own.chain(&unit.probe().backend_flags).flat_map(Flag::words)
}

/// Every flag value that may be a macro's body. Stored text has only digests of those.
fn flag_values(unit: &TranslationUnit) -> Vec<u8> {
    let own = unit.call.invocation.flags.iter().flat_map(Flag::words);
    let all = own
        .map(|word| word.as_slice())
        .chain(unit.probe().backend_values(Role::Macro));
    bstr::join("\n", all.filter_map(|it| Some(it.split_once_str("=")?.1)))
}

fn version_key(flags: &Hash, file: &File, digest: &Hash) -> Hash {
    codec::digest(&(flags, &file.real, digest))
}

fn report<T>(header: &BString, result: Result<T, Obstacle>) -> Option<T> {
    let log = |why: &Obstacle| tracing::debug!("no excerpt of {header}: {why}");
    result.inspect_err(log).ok()
}

/// The edit of a header since `baseline`, and the digest that it had there.
fn edit_since(
    unit: &TranslationUnit,
    baseline: &Baseline,
    spelled: &BString,
    new: &[u8],
) -> Option<(Edit, Hash)> {
    let old = baseline.sources(unit.cache).read(spelled)?;
    let edit = Edit::new(spelled, &old, new, slicer_options(unit.probe()).0);
    Some((report(spelled, edit)?, blake3::hash(&old)))
}

impl Excerpts {
    pub fn clear(&self) {
        *self.collected.lock() = Collected::default();
        *self.outlines.lock() = Outlines::default();
    }

    /// Takes excerpts of the headers that have changed from the preprocessor's own `text`.
    pub fn collect(&self, unit: &TranslationUnit, baseline: &Baseline, text: &Text) -> Option<()> {
        let (view, entered) = (text.sources.view, text.sources.entered);
        let mut changed = text.sources.changed_since(baseline);
        changed.retain(|file| file.spelled != unit.call.invocation.source);
        if changed.len() > MOST_EDITED_HEADERS || !text.diagnostics.is_empty() {
            return None;
        }
        let flags = flags_key(unit)?;
        let edit = |header: &'_ Entered| {
            let new = view.read(&header.file)?;
            Some(edit_since(unit, baseline, &header.spelled, &new)?.0)
        };
        let edits = changed.into_iter().filter_map(|it| Some((it, edit(it)?)));
        let edits: Vec<_> = edits.collect();
        let first = &edits.first()?.0.spelled;
        let unseen = self.unseen(unit, view, entered, text.preprocessed)?;
        let output = recut_excerpt::Text::read(text.preprocessed, &unseen);
        let output = report(first, output)?;
        for (header, edit) in edits {
            if let Some(excerpt) = report(&header.spelled, output.excerpt(&edit)) {
                let key = version_key(&flags, &header.file, &header.digest);
                self.collected.lock().add(key, excerpt);
            }
        }
        Some(())
    }

    /// A quick test of whether the files at `paths` may get excerpts: from other units, or else
    /// from stand-ins.
    pub fn may_cover(
        &self,
        unit: &TranslationUnit,
        view: &View,
        paths: &[BString],
        has_stand_ins: bool,
    ) -> bool {
        let Some(flags) = flags_key(unit).filter(|_| paths.len() <= MOST_EDITED_HEADERS) else {
            return false;
        };
        let is_collected = |file: &Arc<File>| {
            let key = view.digest(file).map(|it| version_key(&flags, file, &it));
            key.is_some_and(|key| self.collected.lock().versions.contains(&key))
        };
        paths.iter().all(|path| match view.look(path).seen {
            Seen::File(file) => has_stand_ins || is_collected(&file),
            _ => false,
        })
    }

    /// `old` is the baseline's text, with the files that it names as they are now. The caller has
    /// to show that only the `edited` ones have changed. `preprocess` runs a stand-in.
    pub fn predict(
        &self,
        unit: &TranslationUnit,
        (baseline, old): (&Baseline, &Text),
        edited: &[&Entered],
        preprocess: impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Option<Prediction> {
        let (view, flags) = (old.sources.view, flags_key(unit)?);
        let first = &edited
            .first()
            .filter(|_| edited.len() <= MOST_EDITED_HEADERS)?
            .spelled;
        let edit = |it: &&Entered| edit_since(unit, baseline, &it.spelled, &view.read(&it.file)?);
        let (edits, former_digests): (Vec<_>, _) =
            edited.iter().map(edit).collect::<Option<_>>()?;
        let unseen = self.unseen(unit, view, old.sources.entered, old.preprocessed)?;
        let output = report(first, recut_excerpt::Text::read(old.preprocessed, &unseen))?;
        let site = |(file, edit): (&&Entered, _)| report(&file.spelled, output.site(edit));
        let sites: Vec<_> = edited.iter().zip(&edits).map(site).collect::<Option<_>>()?;
        let mut excerpts = Vec::new();
        for ((file, edit), site) in edited.iter().zip(&edits).zip(&sites) {
            let key = version_key(&flags, &file.file, &file.digest);
            let known = self
                .collected
                .lock()
                .excerpts
                .get(&(key, site.context))
                .cloned();
            let make = || {
                let printed = preprocess(&report(&file.spelled, output.stand_in(site))?)?;
                let excerpt =
                    recut_excerpt::Text::read(&printed, &unseen).and_then(|it| it.excerpt(edit));
                let excerpt = report(&file.spelled, excerpt)?;
                Some(self.collected.lock().add(key, excerpt))
            };
            excerpts.push(known.or_else(make)?);
        }
        let pairs: Vec<_> = (sites.into_iter().zip(excerpts.iter().map(|it| &**it))).collect();
        Some(Prediction {
            text: report(first, output.with(&pairs))?,
            former_digests,
        })
    }

    /// Whether a pragma may make the use of some name an error or a warning. `output` is the unit's.
    pub fn may_restrict_names(
        &self,
        unit: &TranslationUnit,
        view: &View,
        entered: &[Entered],
        output: &[u8],
    ) -> bool {
        self.unseen(unit, view, entered, output).is_none()
    }

    fn unseen(
        &self,
        unit: &TranslationUnit,
        view: &View,
        entered: &[Entered],
        output: &[u8],
    ) -> Option<Unseen> {
        let outlines = entered.iter().map(|file| self.outline(unit, view, file));
        let outlines: Vec<_> = outlines.collect::<Option<_>>()?;
        let unseen = Unseen::find(output, flag_values(unit), outlines.iter().map(|it| &**it));
        report(&unit.call.invocation.source, unseen)
    }

    fn outline(&self, unit: &TranslationUnit, view: &View, file: &Entered) -> Option<Arc<Outline>> {
        let language = slicer_options(unit.probe()).0;
        let key = (file.digest, language as u8);
        if let Some(outline) = self.outlines.lock().by_file.get(&key) {
            return outline.clone().ok();
        }
        let outline = Outline::of(&view.read(&file.file)?, language).map(Arc::new);
        let bytes = size_of_val(&key) + outline.as_ref().map_or(0, |it| it.bytes());
        let mut outlines = self.outlines.lock();
        if outlines.bytes + bytes > MOST_OUTLINE_BYTES {
            *outlines = Outlines::default();
        }
        outlines.bytes += bytes;
        outlines.by_file.insert(key, outline.clone());
        report(&file.spelled, outline)
    }
}

impl Collected {
    fn add(&mut self, key: Hash, excerpt: Excerpt) -> Arc<Excerpt> {
        if self.bytes + excerpt.bytes() > MOST_BYTES {
            *self = Self::default();
        }
        self.versions.insert(key);
        let entry = self.excerpts.entry((key, excerpt.context));
        Arc::clone(entry.or_insert_with(|| {
            self.bytes += excerpt.bytes();
            Arc::new(excerpt)
        }))
    }
}
