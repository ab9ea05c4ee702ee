//! Taking results and baselines from remote storage, and offering it ours.

use std::sync::Arc;

use blake3::Hash;
use recut_protocol::{Outcome, Outputs};

use super::{Caller, Request};
use crate::direct::{self, Hit, RESULT_FREIGHT, StoredResult};
use crate::files::{Input, View};
use crate::manifest::{Entry, MANIFESTS};
use crate::portable::{self, PORTABLE_MANIFESTS};
use crate::remote::{Chain, Remote, UnitRecord, UnitUpload, Upload};
use crate::slices::{History, Judgement, Subject, Text};

/// A request's dealings with its remotes.
pub struct Dealings {
    pub chain: Chain,
    /// Whether the answer came from one. `None` unless one was asked.
    is_hit: Option<bool>,
    /// `None` until they are needed.
    histories: Option<Vec<(Arc<Remote>, History)>>,
}

impl Dealings {
    pub fn with(chain: Chain) -> Self {
        Self {
            chain,
            is_hit: None,
            histories: None,
        }
    }
}

impl<'a> Request<'a> {
    /// Those that this unit may be answered by.
    pub(super) fn remotes_to_ask(&mut self, subject: &Subject) -> Vec<Arc<Remote>> {
        if self.remote.chain.is_empty() || !self.daemon.remotes.trusts(&subject.unit.key) {
            return Vec::new();
        }
        self.remote.is_hit = Some(false);
        self.remote.chain.available().cloned().collect()
    }

    pub(super) fn remote_hit(&mut self, view: &View, subject: &Subject) -> Option<Hit> {
        let remotes = self.remotes_to_ask(subject);
        let portable = remotes.first().and_then(|_| subject.portable());
        let keys = portable.iter().map(|it| it.unit_key);
        let keys: Vec<_> = keys.chain([subject.unit.key]).collect();
        let (folder, unit) = (&self.call.folder, subject.unit);
        let wanted = |entry: &Entry| unit.accepts(entry, self.options.mode);
        let try_record = |remote: &Arc<Remote>, key: &Hash, record: &UnitRecord| {
            let portable = portable.as_ref().filter(|_| *key != unit.key);
            let (entry, inputs, vouch) =
                portable::find_in(&record.manifest, view, portable, folder, wanted)?;
            remote.prefetch_around(*key, record.batch, folder, self.options);
            let stored = self.fetch_result(remote, &entry, &inputs)?;
            let direct = &self.daemon.direct;
            let hit = direct.adopt(subject.cache, view, unit, entry, stored, vouch)?;
            if !self.options.read_only {
                let _ = direct::add_state(subject.cache, unit, &inputs, entry);
            }
            Some((hit, remote.setting.url()))
        };
        let (hit, url) = remotes
            .iter()
            .find_map(|remote| remote.find(&keys, |key, record| try_record(remote, key, record)))?;
        self.remote.is_hit = Some(true);
        self.because(format!("{url} has a result for its inputs"));
        self.daemon.cache.trim();
        Some(hit)
    }

    /// For an entry that a remote has listed with these inputs.
    pub(super) fn fetch_result(
        &self,
        remote: &Remote,
        entry: &Entry,
        inputs: &[Input],
    ) -> Option<StoredResult> {
        // Or else no edit would ever get past it.
        inputs.iter().find(|input| self.is_source(input))?;
        let fetched = remote.fetch(&RESULT_FREIGHT, &entry.result)?;
        self.link.keep_alive();
        let stored = StoredResult::after(fetched, &self.daemon.cache, &entry.result);
        stored.filter(|it| self.is_confined(it))
    }

    /// For a result that is stored again without a compile. It may go back to the remote that it
    /// came from, and to no other.
    pub(super) fn note_origin(&mut self, remote: Option<Arc<Remote>>) {
        self.remote.chain.narrow_to(remote.as_ref());
        self.remote.is_hit = remote.map(|_| true);
    }

    fn is_source(&self, input: &Input) -> bool {
        input.is_read() && portable::real_path(input) == Some(&self.decision.source)
    }

    /// A stored result names its side files itself, and a server's could name any.
    fn is_confined(&self, stored: &StoredResult) -> bool {
        stored.side_files().all(|(path, is_written)| {
            self.side_files.outputs.contains(path)
                || !is_written && self.side_files.removed.as_ref() == Some(path)
        })
    }

    /// The local baselines. There may be none, if a remote has some.
    pub(super) fn history(&mut self, subject: &Subject) -> Option<History> {
        let local = subject.history();
        local.or_else(|| (!self.remote_histories(subject).is_empty()).then(History::default))
    }

    fn remote_histories(&mut self, subject: &Subject) -> &[(Arc<Remote>, History)] {
        if self.remote.histories.is_none() {
            let mut found = Vec::new();
            for remote in self.remotes_to_ask(subject) {
                let portable = subject.portable().map(|it| it.slice_key);
                let keys: Vec<_> = [subject.key()].into_iter().chain(portable).collect();
                for (history, is_foreign) in remote.histories(&keys).into_iter().zip([false, true])
                {
                    found.extend(history.map(|mut history| {
                        history.is_foreign = is_foreign;
                        (Arc::clone(&remote), history)
                    }));
                }
            }
            self.remote.histories = Some(found);
        }
        self.remote.histories.as_deref().unwrap_or_default()
    }

    /// By the local baselines and, failing that, by the closest of each remote. No proof comes from
    /// a remote: whatever differs from its baseline is checked on this machine.
    pub(super) fn judge(
        &mut self,
        subject: &Subject,
        local: &History,
        text: &Text,
        is_portable: bool,
    ) -> Judgement<'a> {
        let (slices, link, marks) = (&self.daemon.slices, self.link, &text.sources.marks);
        let mut judgement = slices.judge(subject, local, text);
        if judgement.verdict.is_ok() {
            return judgement;
        }
        let histories = self.remote_histories(subject).iter();
        for (remote, history) in histories.filter(|it| is_portable || !it.1.is_foreign) {
            let Some(baseline) = history.rival_to(local, marks) else {
                continue;
            };
            // The two texts share most of their packs, which then need not be fetched.
            let _ = subject.pack(text, &Outputs::default(), baseline.result);
            let is_complete = remote.fetch_baseline(baseline);
            link.keep_alive();
            if !is_complete {
                continue;
            }
            let other = slices.judge(subject, &History::default().with(baseline.clone()), text);
            if other.verdict.is_ok() {
                self.remote.is_hit = Some(true);
                return other;
            }
            if judgement.evidence.is_none() {
                judgement = other;
            }
        }
        judgement
    }

    /// `entry` has to be a plain compile's.
    pub(super) fn upload(&self, subject: &Subject, entry: Entry, is_portable: bool) {
        self.remote.chain.upload(|| {
            let (manifests, key, slice_key) = match subject.portable().filter(|_| is_portable) {
                Some(portable) => (PORTABLE_MANIFESTS, portable.unit_key, portable.slice_key),
                None => (MANIFESTS, subject.unit.key, subject.key()),
            };
            Upload::Unit(Box::new(UnitUpload {
                manifests,
                key,
                slice_key,
                entry,
                folder: self.call.folder.clone(),
            }))
        });
    }

    pub(super) fn count_remote_use(&mut self) {
        let is_counted = self.options.stats && matches!(self.caller, Caller::Build { .. });
        let Some(is_hit) = self.remote.is_hit.take().filter(|_| is_counted) else {
            return;
        };
        match self.tally.outcome() {
            None | Some(Outcome::Bypassed(_)) => {}
            Some(Outcome::Direct | Outcome::Slice) => {
                (self.daemon.remotes).count(|it| it.hits += u64::from(is_hit));
            }
            Some(_) => self.daemon.remotes.count(|it| it.misses += 1),
        }
    }
}
