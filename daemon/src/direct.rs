//! The direct rung: results for inputs that are as they were at an earlier compile.

pub mod results;

use std::io;
use std::sync::{Arc, OnceLock};

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_cmdline::depfile::{Depfile, Target};
use recut_cmdline::{Call, Family, Language};
use recut_protocol::{Outputs, SideOutput};
use recut_settings::Mode;
use rustc_hash::FxHashMap;

use crate::cache::Cache;
use crate::files::{Input, View, Vouch};
use crate::inputs::{Origin, Reading};
use crate::manifest::{Entry, MANIFESTS, Manifest, audience, audience_on};
use crate::migration;
use crate::toolchain::Toolchain;
use results::{Core, Extra};
pub use results::{RESULT_FREIGHT, StoredResult};

const MOST_VOUCHED_UNITS: usize = 100_000;

/// A request, reduced to what selects its result.
pub struct Unit {
    pub key: Hash,
    pub presentation: Hash,
    /// The digest of the `prefix_command`, whose results serve it beside the plain compiler's.
    pub prefix: Option<Hash>,
    family: Family,
    depfile_targets: Vec<Target>,
    /// The compiler sees the launcher's date.
    pub shares_clock: bool,
    /// Otherwise this is empty until it has been asked.
    pub day: OnceLock<String>,
    /// A listing whose name is not in the key. Results hold it under an empty one.
    listing: Option<BString>,
}

impl Unit {
    pub fn new(call: &Call, toolchain: &Toolchain, prefix: Option<Hash>) -> Self {
        let probe = &toolchain.probe;
        // A wrapper may choose another zone, and a preloaded library another clock.
        let shares_clock = !toolchain.is_volatile
            && call.environment.get("LD_PRELOAD").is_none()
            && probe.language != Language::Cuda;
        Self {
            key: call.unit_key(&toolchain.digest, probe),
            presentation: call.presentation_key(probe),
            prefix,
            family: probe.family,
            depfile_targets: call.invocation.depfile_targets(probe.family),
            shares_clock,
            day: match shares_clock {
                true => call.day.clone().into(),
                false => OnceLock::new(),
            },
            listing: call.movable_listing(probe).map(Into::into),
        }
    }

    pub fn accepts(&self, entry: &Entry, mode: Mode) -> bool {
        let is_for = |prefix| {
            let audiences = [None, Some(self.presentation)].map(|shown| audience(shown, prefix));
            audiences.contains(&entry.presentation)
        };
        let is_for_day = |day: &String| {
            let audiences = [None, Some(self.presentation)].map(|shown| audience_on(day, shown));
            audiences.contains(&entry.presentation)
        };
        entry.satisfies(mode)
            && (is_for(None) || is_for(self.prefix) || self.day.get().is_some_and(is_for_day))
    }

    pub fn wrap_depfile(&self, text: BString) -> Depfile {
        Depfile::new(text, self.depfile_targets.clone(), self.family)
    }

    /// The text for this request's targets, unless only the compiler can tell.
    pub fn depfile_text(&self, depfile: Depfile) -> Option<BString> {
        depfile.into_text_for(&self.depfile_targets)
    }
}

pub struct Hit {
    pub mode: Mode,
    /// The key of the stored result.
    pub result: Hash,
    pub outputs: Outputs,
    /// Of the precompiled file among them.
    pub origin: Option<Origin>,
}

/// A result to be stored.
pub struct Made {
    pub outputs: Outputs,
    pub readings: Vec<Reading>,
    /// The digest of the precompiled file among the outputs, and its origin.
    pub precompiled: Option<(Hash, Origin)>,
    /// It rests on a compile through the unit's prefix.
    pub is_prefixed: bool,
    /// The only day on which it holds.
    pub day: Option<String>,
}

impl From<Outputs> for Made {
    fn from(outputs: Outputs) -> Self {
        Self {
            outputs,
            readings: Vec::new(),
            precompiled: None,
            is_prefixed: false,
            day: None,
        }
    }
}

struct Vouched {
    vouch: Arc<Vouch>,
    entry: Entry,
}

#[derive(Default)]
pub struct DirectRung {
    /// For each unit, the entry that answered last. While its vouch holds, no manifest is read.
    vouched: Mutex<FxHashMap<Hash, Arc<Vouched>>>,
}

impl DirectRung {
    pub fn look_up(&self, cache: &Cache, view: &View, unit: &Unit, mode: Mode) -> Option<Hit> {
        let last = self.vouched.lock().get(&unit.key).cloned();
        last.filter(|last| unit.accepts(&last.entry, mode) && view.still_holds(&last.vouch))
            .and_then(|last| load(cache, view, unit, &last.entry))
            .or_else(|| self.search_manifest(cache, view, unit, mode))
    }

    fn search_manifest(&self, cache: &Cache, view: &View, unit: &Unit, mode: Mode) -> Option<Hit> {
        let manifest: Manifest = cache.get(MANIFESTS, &unit.key)?;
        let answers = |entry: &Entry| unit.accepts(entry, mode);
        let (hit, vouch, entry) = manifest
            .current(view, answers)
            .find_map(|(entry, vouch)| Some((load(cache, view, unit, &entry)?, vouch, entry)))?;
        self.remember(
            unit,
            Vouched {
                vouch: vouch.into(),
                entry,
            },
        );
        Some(hit)
    }

    /// Makes `made` the answer for these inputs, to requests that `mode` satisfies.
    pub fn store(
        &self,
        cache: &Cache,
        unit: &Unit,
        inputs: &[Input],
        vouch: Vouch,
        made: impl Into<Made>,
        mode: Mode,
    ) -> io::Result<Entry> {
        let made = made.into();
        let Outputs {
            object,
            depfile,
            others,
            stdout,
            stderr,
        } = made.outputs;
        let presentation = (!stdout.is_empty() || !stderr.is_empty()).then_some(unit.presentation);
        let depfile = depfile.map(|text| unit.wrap_depfile(text));
        let core = Core {
            object,
            depfile,
            stdout,
            stderr,
        };
        let file = |SideOutput { mut path, contents }| {
            if unit.listing.as_ref() == Some(&path) {
                path.clear();
            }
            Extra::File { path, contents }
        };
        let mut extras: Vec<_> = others.into_iter().map(file).collect();
        extras.extend(made.readings.into_iter().map(Extra::Reads));
        if let Some((digest, origin)) = made.precompiled {
            origin.publish(cache, &digest)?;
            extras.push(Extra::Makes { digest, origin });
        }
        let result = StoredResult { core, extras }.put(cache)?;
        let audience = match &made.day {
            Some(day) => audience_on(day, presentation),
            None => audience(presentation, unit.prefix.filter(|_| made.is_prefixed)),
        };
        let entry = Entry::new(result, mode, audience);
        add_state(cache, unit, inputs, entry)?;
        self.remember(
            unit,
            Vouched {
                vouch: vouch.into(),
                entry,
            },
        );
        Ok(entry)
    }

    /// Answers with an entry from elsewhere, for as long as `vouch` holds.
    pub fn adopt(
        &self,
        cache: &Cache,
        view: &View,
        unit: &Unit,
        entry: Entry,
        stored: StoredResult,
        vouch: Vouch,
    ) -> Option<Hit> {
        let hit = hit_from(cache, view, unit, &entry, stored)?;
        let vouch = vouch.into();
        self.remember(unit, Vouched { vouch, entry });
        Some(hit)
    }

    /// Never answers this unit with `result` again.
    pub fn withdraw(&self, cache: &Cache, unit: &Unit, result: &Hash) {
        self.vouched.lock().remove(&unit.key);
        migration::withdraw(cache, MANIFESTS, &unit.key);
        let mut manifest: Manifest = cache.get(MANIFESTS, &unit.key).unwrap_or_default();
        manifest
            .states
            .retain(|state| state.entry.result != *result);
        if let Err(error) = cache.put(MANIFESTS, &unit.key, &manifest) {
            tracing::error!("cannot withdraw a wrong result: {error}");
        }
    }

    /// The inputs of the unit's latest hit or stored result, which may have changed since.
    pub fn vouch(&self, unit: &Hash) -> Option<Arc<Vouch>> {
        Some(Arc::clone(&self.vouched.lock().get(unit)?.vouch))
    }

    pub fn record_use(&self, cache: &Cache, unit: &Unit, result: &Hash) {
        StoredResult::touch(cache, result);
        cache.touch(MANIFESTS, &unit.key);
    }

    pub fn forget_all(&self) {
        self.vouched.lock().clear();
    }

    pub fn len(&self) -> usize {
        self.vouched.lock().len()
    }

    fn remember(&self, unit: &Unit, vouched: Vouched) {
        let mut all = self.vouched.lock();
        if all.len() >= MOST_VOUCHED_UNITS {
            all.clear();
        }
        all.insert(unit.key, Arc::new(vouched));
    }
}

pub fn add_state(cache: &Cache, unit: &Unit, inputs: &[Input], entry: Entry) -> io::Result<()> {
    // Two writers may race here. The loser's state costs one more compile some day.
    let manifest: Manifest = cache.get(MANIFESTS, &unit.key).unwrap_or_default();
    cache.put(MANIFESTS, &unit.key, &manifest.with_state(inputs, entry))
}

/// Whether a result for the present inputs is kept for other callers, such as those of one day.
pub fn has_other_audience(cache: &Cache, view: &View, unit: &Unit) -> bool {
    let manifest: Manifest = cache.get(MANIFESTS, &unit.key).unwrap_or_default();
    let is_for_others =
        |entry: &Entry| entry.satisfies(entry.mode) && !unit.accepts(entry, entry.mode);
    manifest.current(view, is_for_others).next().is_some()
}

/// The inputs of the unit's last stored result.
pub fn last_inputs(cache: &Cache, unit: &Hash) -> Vec<Input> {
    let manifest: Manifest = cache.get(MANIFESTS, unit).unwrap_or_default();
    let newest = manifest.states.iter().take(1);
    let inputs = newest.flat_map(|state| manifest.inputs_of(state));
    inputs.cloned().collect()
}

/// The inputs as they are now, if a result for them is stored.
pub fn current_inputs(cache: &Cache, view: &View, unit: &Hash, mode: Mode) -> Option<Vouch> {
    let manifest: Manifest = cache.get(MANIFESTS, unit)?;
    let mut current = manifest.current(view, |entry| entry.satisfies(mode));
    let (_, vouch) = current.find(|(entry, _)| StoredResult::touch(cache, &entry.result))?;
    Some(vouch)
}

/// The depfile of a stored result, if it has one, for this request's targets.
pub fn depfile_of(cache: &Cache, unit: &Unit, result: &Hash) -> Option<Option<BString>> {
    match StoredResult::get(cache, result)?.core.depfile {
        Some(depfile) => unit.depfile_text(depfile).map(Some),
        None => Some(None),
    }
}

/// For reuse under another list of inputs.
pub fn load_without_depfile(cache: &Cache, result: &Hash) -> Option<Outputs> {
    let stored = StoredResult::get(cache, result).filter(|it| it.extras.is_empty())?;
    Some(Outputs {
        object: stored.core.object,
        stdout: stored.core.stdout,
        stderr: stored.core.stderr,
        ..Outputs::default()
    })
}

fn load(cache: &Cache, view: &View, unit: &Unit, entry: &Entry) -> Option<Hit> {
    hit_from(
        cache,
        view,
        unit,
        entry,
        StoredResult::get(cache, &entry.result)?,
    )
}

fn hit_from(
    cache: &Cache,
    view: &View,
    unit: &Unit,
    entry: &Entry,
    stored: StoredResult,
) -> Option<Hit> {
    let (outputs, made) = unpack(cache, view, unit, stored)?;
    if let Some((digest, origin)) = &made {
        // It may have been evicted, or replaced by another of the same bytes.
        let _ = origin.publish(cache, digest);
    }
    Some(Hit {
        mode: entry.mode,
        result: entry.result,
        origin: made.map(|(_, origin)| origin),
        outputs,
    })
}

/// The outputs for this request, with the digest and origin of a precompiled file among them.
/// `None` if a precompiled file that the compile read or made is out of date.
pub fn unpack(
    cache: &Cache,
    view: &View,
    unit: &Unit,
    StoredResult { core, extras }: StoredResult,
) -> Option<(Outputs, Option<(Hash, Origin)>)> {
    let depfile = match core.depfile {
        Some(depfile) => Some(unit.depfile_text(depfile)?),
        None => None,
    };
    let (mut others, mut made) = (Vec::new(), None);
    for extra in extras {
        match extra {
            Extra::File { path, contents } if path.is_empty() => {
                let path = unit.listing.clone()?;
                others.push(SideOutput { path, contents });
            }
            Extra::File { path, contents } => others.push(SideOutput { path, contents }),
            Extra::Reads(reading) if reading.holds(cache, view) => {}
            Extra::Makes { digest, origin } if origin.has_same_mtimes() => {
                made = Some((digest, origin));
            }
            Extra::Reads(_) | Extra::Makes { .. } => return None,
        }
    }
    let outputs = Outputs {
        object: core.object,
        depfile,
        others,
        stdout: core.stdout,
        stderr: core.stderr,
    };
    Some((outputs, made))
}
