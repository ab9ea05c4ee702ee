//! Whether and how much to work ahead: a caller's settings, and the kind of host.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::{env, fs, thread};

use recut_protocol::Options;
use recut_settings::{Ahead, Switch};
use recut_system as os;

const SCHEDULER_COMMANDS: [&str; 4] = ["sbatch", "qsub", "bsub", "condor_submit"];

pub struct Policy {
    pub settings: Ahead,
    pub options: Options,
    /// Why no command is learned and none is run.
    pub off_reason: Option<String>,
}

impl Policy {
    pub fn new(settings: Ahead, options: Options, has_watcher: bool) -> Self {
        let scheduler = || {
            let mut commands = env::split_paths(&settings.search_path)
                .filter(|folder| folder.is_absolute())
                .flat_map(|folder| SCHEDULER_COMMANDS.map(|name| folder.join(name)));
            let found = commands.find(|command| command.is_file())?;
            Some(format!(
                "this host has a batch scheduler ({})",
                found.display()
            ))
        };
        let off_reason = match &settings.off_reason {
            Some(off_reason) => Some(off_reason.clone()),
            None if !options.watch => Some("the `watch` setting is off".into()),
            None if options.read_only => Some("the `read_only` setting is on".into()),
            None if !has_watcher => Some("the daemon could not start a watcher".into()),
            None if settings.switch == Switch::Auto => scheduler(),
            None => None,
        };
        Self {
            settings,
            options,
            off_reason,
        }
    }

    /// Whether a new caller's policy replaces this one. A caller that only asks for status, or
    /// turns work ahead off for its own build, must not undo what others have asked for. A change
    /// in the settings file always applies.
    pub fn is_replaced_by(&self, new: &Self, asks_for_work: bool) -> bool {
        let (old_settings, new_settings) = (&self.settings, &new.settings);
        let is_switched_in_file = !old_settings.is_from_variable
            && !new_settings.is_from_variable
            && old_settings.switch != new_settings.switch;
        let may_change_policy = asks_for_work || old_settings.generators != new_settings.generators;
        is_switched_in_file
            || may_change_policy && (new.off_reason.is_none() || self.off_reason.is_some())
    }

    /// Whether jobs are paused on battery. Commands are still learned meanwhile.
    pub fn is_saving_battery(&self) -> bool {
        self.settings.switch == Switch::Auto && os::is_on_battery()
    }

    /// How many jobs may run at once: by default half of the processors, or all during `recut
    /// wait`.
    pub fn jobs(&self, is_awaited: bool) -> usize {
        let processors = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        match self.settings.jobs {
            0 if is_awaited => processors(),
            0 => processors().div_ceil(2),
            jobs => jobs,
        }
    }

    /// The commands for folders in this tree.
    pub fn generators(&self, root: &[u8]) -> Vec<(PathBuf, String)> {
        let real = |(folder, command): &(_, String)| {
            Some((fs::canonicalize(folder).ok()?, command.clone()))
        };
        let all = self.settings.generators.iter().filter_map(real);
        // A folder in a nested repository belongs to that one.
        let is_own = |folder: &PathBuf| {
            let work_trees = crate::git::WorkTree::around(&folder.join(".git"));
            work_trees
                .last()
                .is_some_and(|tree| os::bytes(&tree.root) == root)
        };
        all.filter(|(folder, _)| is_own(folder)).collect()
    }
}
