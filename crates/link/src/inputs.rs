//! Turning the paths that a link asked for into its inputs.

use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, LinkCall, LinkKind};
use recut_files::{File, Input, Look, Seen, Snapshot, View, join};
use recut_protocol::Lookup;
use recut_system::{self as os, FileSystem, Stamp};

use crate::conditions::{Condition, Conditions};
use crate::forecast::Forecast;
use crate::programs::Programs;

pub struct Recorder<'a> {
    pub call: &'a LinkCall,
    /// Taken after the link has ended.
    pub view: &'a View<'a>,
    pub forecast: Option<&'a Forecast>,
    pub started: SystemTime,
    /// The real paths of what the link wrote.
    pub outputs: Vec<BString>,
}

#[derive(Default)]
pub struct Recorded {
    pub inputs: Vec<Input>,
    pub conditions: Conditions,
    pub programs: Programs,
}

impl Recorder<'_> {
    /// Fails unless all is as it has been since the link started.
    pub fn record(&self, lookups: &[Lookup]) -> Result<(Recorded, Snapshot), Bypass> {
        let (mut recorded, mut expected) = (Recorded::default(), Vec::new());
        let specs = self.named_specs();
        for lookup in lookups {
            match self
                .forecast
                .and_then(|forecast| forecast.input_for(lookup))
            {
                Some(input) => expected.push(input?),
                None => self.add(lookup, &specs, &mut recorded)?,
            }
        }
        recorded.programs.check()?;
        let has_lasted = |_: &Input, look: &Look| match look.seen {
            Seen::Absent { removed, .. } => removed.is_none_or(|it| it <= self.started),
            _ => look.settled <= self.started,
        };
        let view = self.view.renewed();
        let snapshot = view
            .snapshot_if(&recorded.inputs, has_lasted)
            .map_err(|at| {
                tracing::debug!("{} changed during the link", recorded.inputs[at].path);
                Bypass::InputChanged
            })?;
        let snapshot = if expected.is_empty() {
            snapshot
        } else {
            Snapshot::expired()
        };
        recorded.inputs = Input::sorted([recorded.inputs, expected].concat());
        Ok((recorded, snapshot))
    }

    fn add(
        &self,
        lookup: &Lookup,
        specs: &[BString],
        recorded: &mut Recorded,
    ) -> Result<(), Bypass> {
        let Lookup { path, uses, .. } = lookup;
        let seen = self.view.look(path).seen;
        let mut require = |it| recorded.conditions.paths.push((path.clone(), it));
        match (&seen, lookup.was_found) {
            // Another name for an output.
            (Seen::File(file), _) if self.outputs.contains(&file.real) => {
                let is_link = os::path(path).file_name() != os::path(&file.real).file_name();
                let is_input = (uses.is_read || is_link) && self.call.kind == LinkKind::Binary;
                return (!is_input).then_some(()).ok_or(Bypass::SpecialOutput);
            }
            (Seen::Special, false) if !os::path(path).exists() => {
                require(Condition::IsUnreachable);
                return Ok(());
            }
            (Seen::Special, _) => return Err(Bypass::SpecialInput),
            (Seen::Absent { .. }, true) | (Seen::File(_) | Seen::Folder { .. }, false) => {
                tracing::debug!("{path} came or went during the link");
                return Err(Bypass::InputChanged);
            }
            (Seen::Folder { .. }, _) if uses.is_listed => {
                require(Condition::listing_of(path));
                self.check_listing_has_lasted(path)?;
            }
            (Seen::File(_), _) if uses.is_tried_as_program => {
                require(Condition::IsExecutable(os::is_executable_file(os::path(
                    path,
                ))));
            }
            _ => {}
        }
        let input = match &seen {
            Seen::File(file) if uses.is_read || uses.is_run => {
                if uses.is_run && file.stamp.is_executable() {
                    recorded.programs.add(&file.real)?;
                } else if is_named_like_specs(path) || specs.contains(path) {
                    self.check_specs(file)?;
                }
                let digest = self.view.digest(file).ok_or(Bypass::InputChanged)?;
                Some(Input::contents(path, file, digest))
            }
            seen => Input::presence(path, seen),
        };
        recorded.inputs.extend(input);
        Ok(())
    }

    fn check_listing_has_lasted(&self, folder: &[u8]) -> Result<(), Bypass> {
        let folder = os::path(folder);
        let real = os::resolve(folder);
        // gold lists the folders that it searches, and the link changes this one by itself.
        if (self.outputs.iter()).any(|it| os::path(it).parent() == real.as_deref()) {
            return Err(Bypass::SpecialOutput);
        }
        let changed = Stamp::at(folder).map(|it| it.changed_by(FileSystem::at(folder)));
        let has_lasted = changed.is_some_and(|changed| changed <= self.started);
        has_lasted.then_some(()).ok_or(Bypass::InputChanged)
    }

    /// Those of `-specs=FILE`.
    fn named_specs(&self) -> Vec<BString> {
        let args = self.call.args();
        let words = args
            .iter()
            .flat_map(|arg| arg.split(|byte| b",=".contains(byte)));
        let (mut names, mut follows_flag) = (Vec::new(), false);
        for word in words {
            names.extend(follows_flag.then_some(word));
            follows_flag = word.ends_with(b"-specs");
        }
        names
            .into_iter()
            .map(|name| join(&self.call.folder, name))
            .collect()
    }

    /// Specs can read any variable.
    fn check_specs(&self, file: &File) -> Result<(), Bypass> {
        let text = self.view.read(file).ok_or(Bypass::InputChanged)?;
        match text.contains_str("%:getenv") {
            true => Err(Bypass::UnsupportedEnvironment),
            false => Ok(()),
        }
    }
}

/// A driver finds these by itself.
fn is_named_like_specs(path: &[u8]) -> bool {
    path.ends_with(b"specs") || path.ends_with(b".spec")
}
