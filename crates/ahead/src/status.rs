//! The state of work ahead, in the user's terms.

use std::collections::BTreeMap;
use std::time::Duration;

use recut_files::parent;
use recut_protocol::{Activity, Progress, TreeStatus};
use recut_system as os;

use crate::generator;
use crate::policy::Policy;
use crate::schedule::ON_BATTERY;
use crate::state::{Ahead, Schedule};
use crate::tree::GitActivity;
use crate::units::{State, Unit, Units};

/// The assumed time of a compile, until one has been measured.
const DEFAULT_COMPILE_TIME: Duration = Duration::from_secs(1);

impl Schedule {
    pub fn describe(&mut self, ahead: &Ahead, policy: &Policy) -> Activity {
        let on_battery = || policy.is_saving_battery().then(|| ON_BATTERY.to_owned());
        let off = policy.off_reason.clone().or_else(on_battery);
        let mut trees = BTreeMap::new();
        let mut unfinished = Vec::new();
        for tree in self.trees.values_mut() {
            let mut notices = Vec::from_iter(tree.generator_failure.clone());
            let root = os::path(&tree.root).display().to_string();
            if let Some(GitActivity::Unfinished(operation)) = tree.git_activity() {
                notices.push(format!(
                    "Nothing in {root} is compiled ahead until the {operation} is over"
                ));
                unfinished.extend(tree.folders.iter().cloned());
            } else if tree.generator.is_some() {
                notices.push(format!("The generator of {root} is running"));
            } else if generator::is_due(tree, policy)
                && off.is_none()
                && self.held_folders.contains(&tree.command.folder)
                && tree.is_being_built()
            {
                notices.push(format!(
                    "The generator of {root} waits for a build there to end"
                ));
                unfinished.extend(tree.folders.iter().cloned());
            }
            let status = TreeStatus {
                root: tree.root[..].into(),
                last_pull: tree.last_pull.clone(),
                notices,
                ..TreeStatus::default()
            };
            trees.insert(tree.root.clone(), (status, None));
        }

        let units = ahead.units.lock();
        let is_held = |unit: &Unit| unfinished.contains(&unit.saved.command.folder);
        for unit in units.all.values() {
            let Some((tree, stale)) = unit.tree.as_ref().and_then(|root| trees.get_mut(root))
            else {
                continue;
            };
            *match &unit.state {
                State::Ready(_) => &mut tree.ready,
                State::LeftToBuild(_) => &mut tree.left_to_build,
                State::Held(_, file) => {
                    stale.get_or_insert_with(|| file.clone());
                    &mut tree.held
                }
                state if state.is_waiting() && !unit.is_due(&units.folders) => {
                    let folder = os::path(&unit.build_folder).display();
                    let notice = format!(
                        "Nothing is compiled ahead for {folder}, which no build has used for a week"
                    );
                    if !tree.notices.contains(&notice) {
                        tree.notices.push(notice);
                    }
                    &mut tree.left_to_build
                }
                _ if is_held(unit) => &mut tree.held,
                _ => &mut tree.pending,
            } += 1;
            if let Some(path) = unit
                .saved
                .database
                .as_ref()
                .filter(|it| !tree.databases.contains(it))
            {
                tree.databases.push(path.clone());
            }
        }
        let progress = self.progress(&units, policy, |unit| off.is_none() && !is_held(unit));
        drop(units);

        let mut trees: Vec<_> = trees
            .into_values()
            .filter(|(tree, _)| tree.ready + tree.pending + tree.held + tree.left_to_build > 0)
            .map(|(mut tree, stale)| {
                let notice =
                    |file| format!("Units that use {file} wait for it to be generated again");
                tree.notices.extend(stale.map(notice));
                tree
            })
            .collect();
        self.add_databases(&mut trees);
        Activity {
            paused: self.paused.filter(|_| off.is_none()).map(str::to_owned),
            off,
            trees,
            progress,
            running: ahead.engine.active.running(),
            recent: ahead.engine.active.recent(),
            reserved_memory: ahead.engine.active.reserved_memory(),
            available_memory: os::available_memory(std::process::id()),
        }
    }

    /// Adds each database's notices to its tree. One without any unit is shown as a tree of its
    /// own.
    fn add_databases(&self, trees: &mut Vec<TreeStatus>) {
        for database in &self.databases {
            let path = &database.watched.path;
            let at = trees.iter().position(|tree| tree.databases.contains(path));
            let at = at.unwrap_or_else(|| {
                trees.push(TreeStatus {
                    root: parent(path).into(),
                    databases: vec![path.clone()],
                    ..TreeStatus::default()
                });
                trees.len() - 1
            });
            trees[at].notices.extend_from_slice(&database.notices);
        }
    }

    /// Estimates the time left, assuming that the remaining units hit the cache as often as the
    /// finished ones did.
    pub fn progress(
        &self,
        units: &Units,
        policy: &Policy,
        is_due: impl Fn(&Unit) -> bool,
    ) -> Progress {
        let times: Vec<_> = units
            .all
            .values()
            .filter_map(|it| it.compile_time)
            .collect();
        let usual = times
            .iter()
            .sum::<Duration>()
            .checked_div(times.len() as u32);
        let usual = usual
            .unwrap_or(DEFAULT_COMPILE_TIME)
            .max(Duration::from_millis(1));
        let share = (self.batch.taken + usual).div_duration_f64(self.batch.plain + usual);
        let expected = |time: Option<Duration>| time.unwrap_or(usual).mul_f64(share);
        let waiting = units
            .all
            .values()
            .filter(|it| it.is_due(&units.folders) && is_due(it));
        let running = self.jobs.iter();
        let left: Vec<_> = running
            .map(|job| expected(job.compile_time).saturating_sub(job.began.elapsed()))
            .chain(waiting.map(|unit| expected(unit.compile_time)))
            .collect();
        let in_parallel = left
            .iter()
            .sum::<Duration>()
            .div_f64(policy.jobs(self.waiters > 0) as f64);
        Progress {
            done: self.batch.done,
            left: left.len(),
            time_left: left.into_iter().fold(in_parallel, Duration::max),
        }
    }
}
