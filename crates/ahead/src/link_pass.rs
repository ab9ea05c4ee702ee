//! Running the saved links on the objects that the next build will get from the cache.

use std::cmp::Reverse;
use std::io;
use std::process::{Command, Stdio};
use std::sync::Arc;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Jobserver, LinkCall, LinkKind};
use recut_engine::{BackgroundProcess, Caller, Connection};
use recut_files::{Input, Seen, View, join};
use recut_link::Forecast;
use recut_protocol::{BACKGROUND_LINK_FLAG, Options};
use recut_records::Entry;
use recut_system::{self as os, Stream};
use rustc_hash::{FxHashMap, FxHashSet};
use tempfile::TempDir;

use crate::policy::Policy;
use crate::saved_links::SavedLink;
use crate::state::Ahead;
use crate::units::State;

pub struct LinkPass {
    ahead: &'static Ahead,
    options: Options,
    memory_limit: u64,
    process: Arc<BackgroundProcess>,
}

/// What is known of the files that the build makes. All are named by their real paths.
struct Graph {
    units: FxHashMap<BString, Hash>,
    /// An archive has two: `ar`, and then `ranlib`.
    links: FxHashMap<BString, Vec<Arc<SavedLink>>>,
    /// Whether the next build's file is known: it is in the forecast, or else stays as it is.
    visited: FxHashMap<BString, bool>,
    forecast: Forecast,
}

fn real(folder: &[u8], name: &[u8]) -> Option<BString> {
    os::resolve(os::path(&join(folder, name))).map(|real| os::bytes(&real).into())
}

fn digest_on_disk(view: &View, path: &[u8]) -> Option<Hash> {
    match view.look(path).seen {
        Seen::File(file) => view.digest(&file),
        _ => None,
    }
}

impl LinkPass {
    pub fn new(ahead: &'static Ahead, policy: &Policy, process: Arc<BackgroundProcess>) -> Self {
        Self {
            ahead,
            options: Options {
                verify: false,
                recache: false,
                ..policy.options
            },
            memory_limit: policy.settings.memory,
            process,
        }
    }

    /// Returns `false` if it was interrupted.
    pub fn run(&self) -> bool {
        let scratch = self.ahead.records.scratch_folder();
        let Ok(forecast) = scratch.and_then(|folder| Forecast::new(&folder)) else {
            return true;
        };
        let mut graph = Graph {
            units: self.objects(),
            links: FxHashMap::default(),
            visited: FxHashMap::default(),
            forecast,
        };
        let mut outputs = Vec::new();
        for link in self.links_in_use() {
            if let Some(output) = real(&link.call.folder, &link.call.output) {
                graph.links.entry(output.clone()).or_default().push(link);
                outputs.push(output);
            }
        }
        outputs
            .iter()
            .for_each(|output| _ = self.visit(&mut graph, output));
        !self.is_interrupted()
    }

    fn is_interrupted(&self) -> bool {
        self.process.is_cancelled()
            || self.process.is_promoted()
            || self.ahead.engine.builds.has_requests()
    }

    fn objects(&self) -> FxHashMap<BString, Hash> {
        let units = self.ahead.units.lock();
        let commands: Vec<_> = units
            .all
            .iter()
            .map(|(id, it)| (*id, Arc::clone(&it.saved.command)))
            .collect();
        drop(units);
        let objects = commands
            .into_iter()
            .map(|(id, it)| Some((real(&it.folder, &it.output)?, id)));
        objects.flatten().collect()
    }

    /// Those of the latest build folder come first, and `ranlib` after `ar`.
    fn links_in_use(&self) -> Vec<Arc<SavedLink>> {
        let (mut links, folders) = (self.ahead.links.all(), &mut self.ahead.units.lock().folders);
        links.retain(|link| {
            let root = folders.root(&link.call.folder);
            !folders.is_long_unused(&root)
        });
        links.sort_by_cached_key(|link| {
            let root = folders.root(&link.call.folder);
            (
                Reverse(folders.last_used(&root)),
                link.call.kind == LinkKind::Index,
            )
        });
        links
    }

    /// Brings the forecast up to date for one file. Returns whether it is known.
    fn visit(&self, graph: &mut Graph, path: &BString) -> bool {
        if let Some(&is_known) = graph.visited.get(path) {
            return is_known;
        }
        // This also ends a circle.
        graph.visited.insert(path.clone(), false);
        let is_known = !self.is_interrupted()
            && match (
                graph.links.get(path).cloned(),
                graph.units.get(path).copied(),
            ) {
                (Some(links), _) => links
                    .iter()
                    .all(|link| self.expect_link(graph, link, path).is_some()),
                (None, Some(id)) => self.expect_object(&mut graph.forecast, &id, path).is_some(),
                (None, None) => true,
            };
        graph.visited.insert(path.clone(), is_known);
        is_known
    }

    fn expect_object(&self, forecast: &mut Forecast, id: &Hash, path: &BString) -> Option<()> {
        let units = self.ahead.units.lock();
        let unit = units
            .all
            .get(id)
            .filter(|it| matches!(it.state, State::Ready(_)))?;
        let (is_built, key, mode) = (
            unit.is_built,
            unit.saved.keys?.manifest,
            unit.saved.command.mode,
        );
        drop(units);
        if is_built {
            return Some(());
        }
        let (records, view) = (
            &self.ahead.engine.records,
            self.ahead.engine.watched_files.view(),
        );
        let (entry, ()) =
            records
                .manifests
                .find(&view, &key, |it: &Entry| it.satisfies(mode), |_| Some(()))?;
        if Some(forecast.expect(&records.cache, path, entry.result)?) == digest_on_disk(&view, path)
        {
            forecast.forget(path);
        }
        Some(())
    }

    fn expect_link(&self, graph: &mut Graph, link: &SavedLink, output: &BString) -> Option<()> {
        let (records, files) = (&self.ahead.engine.records, &self.ahead.engine.watched_files);
        let inputs = records.manifests.last_inputs(&link.key);
        let is_made =
            |path: &&BString| graph.units.contains_key(*path) || graph.links.contains_key(*path);
        let made: FxHashSet<_> = inputs
            .iter()
            .filter_map(|it| it.real_path().filter(is_made))
            .collect();
        made.iter()
            .all(|path| self.visit(graph, path))
            .then_some(())?;
        let forecast = &mut graph.forecast;
        if made
            .iter()
            .copied()
            .chain([output])
            .all(|path| forecast.digest(path).is_none())
        {
            return Some(());
        }
        // A pull may have brought a new linker, plugin or script, which the user has never run.
        let view = files.view();
        let is_approved = |input: &Input| {
            input.real_path().is_some_and(|it| made.contains(it)) || view.finds(input)
        };
        (!inputs.is_empty() && inputs.iter().all(is_approved)).then_some(())?;
        let call = LinkCall {
            earlier: match link.call.earlier {
                Some(_) => Some(
                    forecast
                        .digest(output)
                        .or_else(|| digest_on_disk(&view, output))?,
                ),
                None => None,
            },
            jobserver: Jobserver::Unset,
            ..link.call.clone()
        };
        let result = forecast.result_for(records, &view, &call).or_else(|| {
            let linked = self.link(forecast, &call, &inputs);
            linked
                .inspect_err(|error| tracing::debug!(%output, "not linked ahead: {error}"))
                .ok()?;
            forecast.result_for(records, &view.renewed(), &call)
        })?;
        // A step that leaves its archive alone has no output.
        let expected = forecast.expect(&records.cache, output, result);
        (expected.is_some() || call.kind == LinkKind::Index).then_some(())
    }

    fn link(&self, forecast: &Forecast, call: &LinkCall, inputs: &[Input]) -> io::Result<()> {
        let (ahead, engine) = (self.ahead, self.ahead.engine);
        let scratch = TempDir::new_in(ahead.records.scratch_folder()?)?;
        let overlay = forecast.overlay(&engine.records.cache, call, inputs, scratch.path())?;
        let (own_end, far_end) = Stream::pair()?;
        let mut launcher = Command::new(&ahead.recut);
        launcher
            .arg(BACKGROUND_LINK_FLAG)
            .current_dir(os::path(&call.folder))
            .env_clear()
            .envs(
                call.variables
                    .all()
                    .map(|(name, value)| (name, os::path(value))),
            )
            .env("PWD", os::path(&call.logical_folder))
            .env("TMPDIR", scratch.path())
            .stdin(Stdio::null())
            .stdout(os::socket_as_output(far_end))
            .stderr(Stdio::null());
        let duplicate = own_end.try_clone()?;
        let mut connection = Connection::new(own_end)?;
        connection.peer = self.process.spawn(launcher, Some(duplicate))?;
        let caller = Caller::Ahead {
            process: &self.process,
            follows_save: false,
            memory_limit: self.memory_limit,
        };
        let answered = connection.send(&(call, overlay)).and_then(|()| {
            let (shared, link) = ((engine, ahead.copies), (call, Some(forecast)));
            recut_link::answer(shared, &connection, link, self.options, caller, &|_| None)
        });
        self.process.end();
        self.process.reap();
        answered.map(drop)
    }
}
