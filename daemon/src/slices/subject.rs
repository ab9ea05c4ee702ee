//! A request on the slice rung, and the baselines that are kept for its unit.

use std::io;
use std::sync::Arc;

use blake3::Hash;
use recut_cmdline::{Call, Family, Language, Portable, Probe};
use recut_protocol::Outputs;
use recut_slicer::layout_digest;
use recut_store::codec;

use super::baseline::Setting;
use super::{Baseline, CurrentSources, History, diagnostics};
use crate::cache::Cache;
use crate::direct::Unit;
use crate::toolchain::Toolchain;

pub struct Subject<'a> {
    pub cache: &'a Cache,
    pub call: &'a Call,
    pub toolchain: &'a Arc<Toolchain>,
    pub unit: &'a Unit,
}

/// The unit as the preprocessor has just printed it.
pub struct Text<'a> {
    pub preprocessed: &'a [u8],
    pub diagnostics: &'a [u8],
    pub sources: CurrentSources<'a>,
}

/// Keeps what came through a `prefix_command` from the callers that have none, or another.
pub(super) fn behind(prefix: Option<Hash>, key: Hash) -> Hash {
    prefix.map_or(key, |prefix| codec::digest(&(prefix, key)))
}

impl Subject<'_> {
    pub(super) fn probe(&self) -> &Probe {
        &self.toolchain.probe
    }

    pub fn key(&self) -> Hash {
        self.call.slice_key(&self.toolchain.digest)
    }

    pub fn portable(&self) -> Option<Portable> {
        self.call
            .portable(&self.toolchain.portable_digest, self.probe())
    }

    /// The keys of all baselines that serve this request in place of `key`.
    fn variants(&self, key: Hash) -> impl Iterator<Item = Hash> + use<> {
        let prefixed = self.unit.prefix.map(|prefix| behind(Some(prefix), key));
        prefixed.into_iter().chain([key])
    }

    pub fn history(&self) -> Option<History> {
        let load = |key| {
            let histories = self
                .variants(key)
                .filter_map(|key| History::load(self.cache, &key));
            histories.reduce(History::followed_by)
        };
        load(self.key()).or_else(|| {
            let mut history = load(self.portable()?.slice_key)?;
            history.is_foreign = true;
            Some(history)
        })
    }

    /// Makes `text` something that later texts are compared with.
    pub fn remember(
        &self,
        text: &Text,
        outputs: &Outputs,
        result: Hash,
        is_portable: bool,
        prefix: Option<Hash>,
    ) -> io::Result<Baseline> {
        let baseline = self.pack(text, outputs, result)?;
        if let Some(portable) = self.portable().filter(|_| is_portable) {
            History::add(
                self.cache,
                &behind(prefix, portable.slice_key),
                baseline.clone(),
            )?;
        }
        History::add(self.cache, &behind(prefix, self.key()), baseline.clone())?;
        Ok(baseline)
    }

    pub fn pack(&self, text: &Text, outputs: &Outputs, result: Hash) -> io::Result<Baseline> {
        let (sources, setting) = (&text.sources, self.setting(text, outputs));
        Baseline::pack(self.cache, sources, text.preprocessed, result, setting)
    }

    /// No earlier object of the unit is reused again.
    pub fn forget(&self) {
        let withdraw = |key| {
            self.variants(key)
                .try_for_each(|key| History::withdraw(self.cache, &key))
        };
        let elsewhere = self.portable().map_or(Ok(()), |portable| {
            withdraw(portable.slice_key).and(crate::portable::withdraw(self.cache, &portable))
        });
        if let Err(error) = withdraw(self.key()).and(elsewhere) {
            tracing::error!("cannot withdraw a wrong baseline: {error}");
        }
    }

    pub(super) fn setting(&self, text: &Text, outputs: &Outputs) -> Setting {
        let layout = || {
            layout_digest(text.preprocessed, |path| {
                diagnostics::name_file(outputs, path)
            })
        };
        Setting {
            preprocessor: blake3::hash(text.diagnostics),
            diagnostics: (!diagnostics::are_empty(outputs))
                .then(|| (self.unit.presentation, layout().unwrap_or_default())),
        }
    }

    pub(super) fn slicer_options(&self) -> (recut_slicer::Language, recut_slicer::Options) {
        let (probe, traits) = (self.probe(), &self.probe().slice_traits);
        let language = match probe.language {
            Language::Cxx => recut_slicer::Language::Cxx,
            _ => recut_slicer::Language::C,
        };
        let options = recut_slicer::Options {
            clang: probe.family == Family::Clang,
            debug_info: traits.debug_info,
            openmp: traits.openmp,
            devirtualises: traits.devirtualises,
            warns_unused_constants: traits.warns_unused_constants,
        };
        (language, options)
    }
}
