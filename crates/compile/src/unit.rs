//! A compile call whose toolchain is known, and the keys under which its records are stored.

use std::cell::OnceCell;
use std::sync::Arc;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::depfile::Depfile;
use recut_cmdline::{Bypass, Call, Language, Portable, Probe, SideFiles};
use recut_files::{Seen, View, join};
use recut_inputs::Toolchain;
use recut_records::{Cache, Entry, scope, scope_on};
use recut_settings::Mode;

pub struct TranslationUnit<'a> {
    pub cache: &'a Cache,
    pub call: &'a Call,
    pub toolchain: Arc<Toolchain>,
    pub side_files: SideFiles,
    /// The key of its manifest.
    pub key: Hash,
    /// A digest of all that changes only how messages look.
    pub presentation: Hash,
    /// The digest of the `prefix_command`, whose results serve it beside the plain compiler's.
    pub prefix: Option<Hash>,
    /// The compiler's own date, once it has been asked. See [`Self::shares_clock`].
    pub compilers_day: OnceCell<String>,
}

impl<'a> TranslationUnit<'a> {
    pub fn new(
        (cache, view): (&'a Cache, &View),
        call: &'a Call,
        toolchain: Arc<Toolchain>,
        prefix: Option<Hash>,
    ) -> Result<Self, Bypass> {
        let probe = &toolchain.probe;
        let read = |path: &[u8]| match view.look(&join(&call.folder, path)).seen {
            Seen::File(file) => view.read(&file),
            _ => None,
        };
        Ok(Self {
            cache,
            call,
            side_files: SideFiles::of(call, probe, read)?,
            key: call.unit_key(&toolchain.digests.exact, probe),
            presentation: call.presentation_key(probe),
            prefix,
            compilers_day: OnceCell::new(),
            toolchain,
        })
    }

    pub fn probe(&self) -> &Probe {
        &self.toolchain.probe
    }

    pub fn source_path(&self) -> BString {
        join(&self.call.folder, &self.call.invocation.source)
    }

    /// The key of its baselines, which serve any preprocessor flags.
    pub fn slice_key(&self) -> Hash {
        self.call
            .slice_key(&self.toolchain.digests.timeless, self.probe())
    }

    /// Its keys without the working folder, if another checkout could have the same command.
    pub fn portable(&self) -> Option<Portable> {
        self.call.portable(&self.toolchain.digests, self.probe())
    }

    /// What rules out comparing its texts, if anything does.
    pub fn slices_off(&self) -> Option<BString> {
        let has_modules = !self.side_files.mapped_modules().is_empty();
        let off = self.probe().slice_traits.off.clone();
        off.or(has_modules.then(|| "modules".into()))
    }

    /// Whether the compiler sees the launcher's date. A wrapper may choose another time zone, and
    /// a preloaded library another clock.
    pub fn shares_clock(&self) -> bool {
        !self.toolchain.is_volatile
            && self.call.environment.get("LD_PRELOAD").is_none()
            && self.probe().language != Language::Cuda
    }

    /// Whether a stored entry may answer this request: its mode, message format, prefix and day
    /// must fit.
    pub fn accepts(&self, entry: &Entry, mode: Mode) -> bool {
        let shown = [None, Some(self.presentation)];
        let is_for = |prefix| {
            shown
                .map(|it| scope(it, prefix))
                .contains(&entry.presentation)
        };
        let is_for_day = |day: &String| {
            let scopes = shown.map(|it| scope_on(day, it));
            scopes.contains(&entry.presentation)
        };
        let day = match self.shares_clock() {
            true => Some(&self.call.day),
            false => self.compilers_day.get(),
        };
        entry.satisfies(mode)
            && (is_for(None) || is_for(self.prefix) || day.is_some_and(is_for_day))
    }

    pub fn wrap_depfile(&self, text: BString) -> Depfile {
        let family = self.probe().family;
        Depfile::new(text, self.call.invocation.depfile_targets(family), family)
    }

    /// The text for this request's targets, unless only the compiler can tell.
    pub fn depfile_text(&self, depfile: Depfile) -> Option<BString> {
        depfile.into_text_for(&self.call.invocation.depfile_targets(self.probe().family))
    }
}
