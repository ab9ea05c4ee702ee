//! `recut watch` and `recut unwatch`.

use std::collections::BTreeSet;

use anyhow::ensure;
use bstr::BString;
use recut_cmdline::Environment;
use recut_protocol::Options;
use recut_system as os;

use crate::database::{self, Database};
use crate::entries::WatchedDatabase;
use crate::saved_command::variables_of;
use crate::state::{Ahead, Schedule};
use crate::units::SavedUnit;

fn is_under(path: &[u8], folder: &[u8]) -> bool {
    os::path(&recut_ninja::normalise(path)).starts_with(os::path(folder))
}

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether the unit's source, working folder or database is under `folder`.
fn concerns(saved: &SavedUnit, folder: &[u8]) -> bool {
    let mut paths = [&saved.command.folder].into_iter().chain(&saved.database);
    paths.any(|path| is_under(path, folder)) || is_under(&saved.command.source_path(), folder)
}

impl Schedule {
    /// Returns lines for the user.
    pub fn watch(
        &mut self,
        ahead: &Ahead,
        path: &BString,
        environment: &Environment,
        options: &Options,
    ) -> anyhow::Result<Vec<String>> {
        let mut lines = Vec::new();
        for file in database::find(os::path(path)) {
            let mut database = Database::new(WatchedDatabase {
                path: os::bytes(&file).into(),
                variables: variables_of(environment),
                mode: options.mode,
                prepare: options.prepare,
                compilers: Vec::new(),
            });
            database.approve_compilers()?;
            database.follow(&ahead.engine.watched_files.view(), &ahead.units);
            let watched = &database.watched;
            lines.push(format!(
                "Following {}, with {}.",
                watched.path,
                counted(database.units, "unit")
            ));
            lines.extend(database.notices.iter().map(|notice| format!("{notice}.")));
            if !ahead.records.put(&blake3::hash(&watched.path), watched) {
                lines.push(
                    "The cache folder cannot be written to, so this ends with the daemon.".into(),
                );
            }
            self.databases
                .retain(|old| old.watched.path != watched.path);
            self.databases.push(database);
        }
        if lines.is_empty() {
            let units = ahead.units.lock();
            let learned = units
                .all
                .values()
                .filter(|it| concerns(&it.saved, path))
                .count();
            ensure!(
                learned > 0,
                "there is no {} in {path} or two levels below, and no build there has used recut; \
                 with CMake, configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
                database::FILE_NAME
            );
            lines.push(format!(
                "Watching {} in {path}, known from earlier builds.",
                counted(learned, "unit")
            ));
        }
        Ok(lines)
    }

    /// Returns a line for the user.
    pub fn unwatch(&mut self, ahead: &Ahead, path: &BString) -> String {
        let mut units = ahead.units.lock();
        let concerned = units.all.values().filter(|it| concerns(&it.saved, path));
        let feeding: BTreeSet<_> = concerned
            .filter_map(|it| it.saved.database.clone())
            .collect();
        let is_unwanted = |it: &mut Database| {
            is_under(&it.watched.path, path) || feeding.contains(&it.watched.path)
        };
        let databases = self.databases.extract_if(.., is_unwanted);
        let databases = databases
            .map(|it| {
                ahead
                    .records
                    .remove::<WatchedDatabase>(&blake3::hash(&it.watched.path))
            })
            .count();
        let forgotten = units.forget_if(|_, saved| {
            concerns(saved, path)
                || saved
                    .database
                    .as_ref()
                    .is_some_and(|it| feeding.contains(it))
        });
        ahead
            .links
            .forget_if(&ahead.records, |call| is_under(&call.folder, path));
        self.links.interrupt();
        for job in self
            .jobs
            .iter()
            .filter(|job| !units.all.contains_key(&job.id))
        {
            job.process.cancel();
        }
        let in_use: BTreeSet<_> = units
            .all
            .values()
            .filter_map(|it| it.tree.as_ref())
            .collect();
        self.trees.retain(|root, tree| {
            let is_kept = in_use.contains(root);
            if !is_kept {
                tree.forget(&ahead.records);
            }
            is_kept
        });
        if (databases, forgotten) == (0, 0) {
            return format!("Nothing in {path} was being watched.");
        }
        let (units, databases) = (counted(forgotten, "unit"), counted(databases, "database"));
        format!("Forgot {units} and {databases} in {path}.")
    }
}
