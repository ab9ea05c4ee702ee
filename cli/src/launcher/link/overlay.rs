//! Keeping a link that runs ahead of the build out of the build folder.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use bstr::BString;
use recut_protocol::Overlay;

use crate::os::{self, FileCall, Operation, Ruling};

pub struct Redirections {
    /// Both are by real path.
    inputs: HashMap<PathBuf, PathBuf>,
    written: HashMap<PathBuf, PathBuf>,
    approved: HashSet<PathBuf>,
    folder: PathBuf,
    working_folder: PathBuf,
}

impl Redirections {
    pub fn new(overlay: &Overlay, working_folder: &[u8]) -> Self {
        let pair =
            |(path, place): &(BString, BString)| (os::path(path).into(), os::path(place).into());
        Self {
            inputs: overlay.inputs.iter().map(pair).collect(),
            written: [pair(&overlay.output)].into(),
            approved: overlay
                .approved
                .iter()
                .map(|it| os::path(it).into())
                .collect(),
            folder: os::path(&overlay.folder).into(),
            working_folder: os::path(working_folder).into(),
        }
    }

    /// `paths` are the call's own, made absolute.
    pub fn rule(&mut self, call: &FileCall, paths: &[PathBuf]) -> Ruling {
        use Operation::*;
        let is_write = matches!(call.operation, Create | Modify | Append | Remove | Rename);
        let Some(reals) = paths
            .iter()
            .map(|it| os::resolve(it))
            .collect::<Option<Vec<_>>>()
        else {
            // Its folder is missing, so the call fails by itself.
            return Ruling::Allow;
        };
        let is_unapproved =
            |real: &PathBuf| !self.approved.contains(real) && self.locate(real).exists();
        match call.operation {
            Other => Ruling::Deny,
            Enter if paths[0] != self.working_folder => Ruling::Deny,
            Run | Load if reals.iter().any(is_unapproved) => Ruling::Deny,
            _ if is_write && reals.iter().any(|it| self.inputs.contains_key(it)) => Ruling::Deny,
            _ if is_write => {
                let places = reals.into_iter().map(|real| self.place_for_writing(real));
                Ruling::Redirect(places.collect())
            }
            _ if !call.follows_links && paths[0].is_symlink() => Ruling::Allow,
            _ => match self.place(&reals[0]) {
                Some(place) => Ruling::Redirect(vec![place.into()]),
                None => Ruling::Allow,
            },
        }
    }

    fn place(&self, real: &Path) -> Option<&Path> {
        Some(self.inputs.get(real).or(self.written.get(real))?)
    }

    fn place_for_writing(&mut self, real: PathBuf) -> PathBuf {
        if real.starts_with(&self.folder) {
            return real;
        }
        let new = self.folder.join(format!("written-{}", self.written.len()));
        self.written.entry(real).or_insert(new).clone()
    }

    /// Where the link finds what it calls `path`.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let real = os::resolve(path);
        real.and_then(|real| self.place(&real))
            .unwrap_or(path)
            .into()
    }
}
