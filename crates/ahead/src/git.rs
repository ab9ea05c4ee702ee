//! What git is doing to a work tree, read from its files. Git itself is never run.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use recut_protocol::Pull;
use recut_system::{self as os, Process};

use crate::reftable;

/// Files in the git folder, or references, that exist until an operation is finished or aborted, with its name.
const MARKERS: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
];
const MOVING_COMMANDS: [&str; 13] = [
    "pull",
    "merge",
    "rebase",
    "checkout",
    "switch",
    "restore",
    "reset",
    "stash",
    "submodule",
    "cherry-pick",
    "revert",
    "am",
    "bisect",
];
/// As in `git stash list`, whose pager may stay open for hours.
const READ_ONLY_ACTIONS: [&str; 4] = ["list", "show", "log", "view"];
/// One git command often follows another, as `submodule update` does `pull`.
const SETTLING: Duration = Duration::from_millis(300);
/// An older lock was left by a crash, or waits for a commit message.
const OLDEST_LOCK: Duration = Duration::from_secs(60);
const REFLOG: &str = "logs/HEAD";
const REFLOG_TAIL: u64 = 64 << 10;

#[derive(Clone, PartialEq)]
pub struct WorkTree {
    pub root: PathBuf,
    /// For a linked work tree, its own folder under `.git/worktrees`.
    pub git_folder: PathBuf,
}

impl WorkTree {
    /// The work tree of a file, and then those of which it is a submodule.
    pub fn around(file: &Path) -> Vec<Self> {
        let mut trees: Vec<Self> = Vec::new();
        for tree in file.ancestors().skip(1).filter_map(Self::at) {
            match trees.last() {
                Some(inner)
                    if !inner
                        .git_folder
                        .starts_with(tree.git_folder.join("modules")) =>
                {
                    break;
                }
                _ => trees.push(tree),
            }
        }
        trees
    }

    fn at(root: &Path) -> Option<Self> {
        let entry = root.join(".git");
        let git_folder = match entry.is_file() {
            true => {
                let text = fs::read(&entry).ok()?;
                root.join(os::path(text.strip_prefix(b"gitdir:")?.trim_ascii()))
            }
            false => entry,
        };
        Some(Self {
            root: root.into(),
            git_folder: fs::canonicalize(git_folder).ok()?,
        })
    }

    /// The file that changes when `HEAD` moves.
    pub fn reflog(&self) -> PathBuf {
        match self.has_reftables() {
            true => reftable::list_of_tables(&self.git_folder),
            false => self.git_folder.join(REFLOG),
        }
    }

    fn has_reftables(&self) -> bool {
        reftable::list_of_tables(&self.git_folder).exists()
    }

    /// The name of an operation that waits for the user, such as a rebase stopped at a conflict.
    pub fn unfinished_operation(&self) -> Option<&'static str> {
        let exists = |(marker, _): &(&str, _)| {
            self.git_folder.join(marker).exists()
                || marker.ends_with("_HEAD") && reftable::has_reference(&self.git_folder, marker)
        };
        MARKERS.into_iter().find(exists).map(|(_, name)| name)
    }

    pub fn has_just_moved(&self) -> bool {
        let is_younger = |path, age| {
            let modified = fs::metadata(path).and_then(|it| it.modified());
            modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|it| it < age))
        };
        // Not the index, which a prompt's `git status` rewrites after any save.
        is_younger(self.reflog(), SETTLING)
            || is_younger(self.git_folder.join("index.lock"), OLDEST_LOCK)
    }

    pub fn last_pull(&self) -> Option<Pull> {
        if self.has_reftables() {
            let hex = |id: &[u8]| bstr::concat(id.iter().map(|it| format!("{it:02x}")));
            let mut log = reftable::head_log(&self.git_folder);
            return log
                .find_map(|it| pull([&hex(&it.old), &hex(&it.new)], it.seconds, &it.message));
        }
        let mut reflog = os::open_without_blocking(&self.reflog()).ok()?;
        last_pull_in(&tail(&mut reflog)?)
    }
}

fn tail(file: &mut File) -> Option<Vec<u8>> {
    let start = file.metadata().ok()?.len().saturating_sub(REFLOG_TAIL);
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(REFLOG_TAIL).read_to_end(&mut tail).ok()?;
    Some(tail)
}

/// A line is `OLD NEW NAME <MAIL> SECONDS ZONE`, a tab and a message.
fn last_pull_in(reflog: &[u8]) -> Option<Pull> {
    reflog.lines().rev().find_map(|line| {
        let (head, message) = line.split_once_str("\t")?;
        let [old, new, .., seconds, _] = head.split_str(" ").collect::<Vec<_>>()[..] else {
            return None;
        };
        pull([old, new], seconds.to_str().ok()?.parse().ok()?, message)
    })
}

/// `None` for a move of `HEAD` that changes no file. Only the message's first word is kept, because
/// the rest may be a URL with a password.
fn pull([old, new]: [&[u8]; 2], seconds: u64, message: &[u8]) -> Option<Pull> {
    let action = message.split(|byte| b" :\n".contains(byte)).next()?;
    let pull = Pull {
        when: SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))?,
        action: action.to_str_lossy().into(),
        commit: new.get(..10)?.to_str_lossy().into(),
    };
    (old != new && old.len() == new.len() && action != b"commit").then_some(pull)
}

/// Whether this is a git command that changes files. A pull can pause for long between two changes,
/// so quiet files do not show that it is over.
pub fn is_moving_files(process: &Process) -> bool {
    process.name() == "git" && moves_files(&process.arguments())
}

fn moves_files(command_line: &[String]) -> bool {
    let mut words = command_line.iter().skip(1).map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "-C" | "-c" => drop(words.next()),
            option if option.starts_with('-') => {}
            command => {
                let is_read_only = words
                    .next()
                    .is_some_and(|it| READ_ONLY_ACTIONS.contains(&it));
                return MOVING_COMMANDS.contains(&command) && !is_read_only;
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_move_files_are_told_from_those_that_look() {
        for (line, expected) in [
            ("git -C log -c a=b --no-pager pull --rebase", true),
            ("git stash", true),
            ("git stash list", false),
            ("git log merge", false),
        ] {
            let words: Vec<_> = line.split(' ').map(String::from).collect();
            assert_eq!(moves_files(&words), expected, "{line}");
        }
    }

    #[test]
    fn a_pull_is_not_a_commit_and_its_url_is_dropped() {
        let line = |old: &str, new: &str, message| {
            let [old, new] = [old, new].map(|digit| digit.repeat(40));
            format!("{old} {new} A B <a@b> 90 +0100\t{message}\n")
        };
        let reflog = [
            line("a", "b", "pull https://me:hunter2@host/x: Fast-forward"),
            line("b", "c", "commit (amend): Fix"),
            line("c", "c", "reset: moving to HEAD"),
        ];
        let expected = Pull {
            when: SystemTime::UNIX_EPOCH + Duration::from_secs(90),
            action: "pull".into(),
            commit: "b".repeat(10),
        };
        assert_eq!(last_pull_in(reflog.concat().as_bytes()), Some(expected));
        assert_eq!(last_pull_in(&reflog.concat().as_bytes()[5..]), None);
    }
}
