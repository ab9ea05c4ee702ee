//! How MSVC's rules for includes differ.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Role};
use recut_files::{join, parent};
use rustc_hash::FxHashMap;

use super::recorder::{Recorder, SearchRules};
use crate::preprocessed::{Marker, unescape};
use crate::run::Entered;

/// For each file's spelled name, the folders of all files that were open when it was entered.
type OuterFolders = FxHashMap<BString, BTreeSet<BString>>;

impl Recorder<'_> {
    /// A quoted name that is not beside its includer is looked for beside every open file. Any
    /// name may have backslashes for slashes.
    pub(super) fn repeat_microsoft_lookups(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let outer_folders = self.outer_folders(&entered[0].path);
        for includer in entered {
            let text = self.view.read(&includer.file).ok_or(Bypass::InputChanged)?;
            if text.contains_str("include_alias") {
                return Err(Bypass::IncludeAlias);
            }
            let own_folder = parent(&includer.path);
            let outer = outer_folders.get(&includer.spelled);
            for lookup in &includer.facts.lookups {
                let name = lookup.name.text.replace("\\", "/");
                let rules = SearchRules {
                    is_exhaustive: lookup.is_next,
                    ..SearchRules::default()
                };
                let beside = lookup.name.is_quoted.then_some(own_folder);
                if name != lookup.name.text {
                    self.search(&name, beside, rules)?;
                }
                if beside.is_some() && !self.try_candidate(&join(own_folder, &name), rules)? {
                    for folder in outer.into_iter().flatten() {
                        self.try_candidate(&join(folder, &name), rules)?;
                    }
                }
            }
        }
        for name in self.forced_includes() {
            let name = name.replace("\\", "/");
            self.search(&name, Some(&self.run.call.folder), SearchRules::default())?;
            self.try_candidate(
                &join(parent(&entered[0].path), &name),
                SearchRules::default(),
            )?;
        }
        Ok(())
    }

    fn forced_includes(&self) -> Vec<BString> {
        let role = Role::ForcedInclude;
        let hidden = self.run.toolchain.probe.backend_values(role);
        let all = self.run.call.invocation.values(role).chain(hidden);
        all.map(Into::into).collect()
    }

    fn outer_folders(&self, source: &[u8]) -> OuterFolders {
        let mut outer = OuterFolders::default();
        let working_folder = &self.run.call.folder;
        let mut open = vec![BString::from(parent(source))];
        let lines = self.run.text.lines();
        for marker in lines.filter_map(|line| Marker::parse(line.strip_prefix(b"# ")?)) {
            if marker.enters() {
                let name = unescape(marker.name);
                let folder = parent(&join(working_folder, &name)).into();
                outer.entry(name).or_default().extend(open.iter().cloned());
                open.push(folder);
            } else if marker.returns() {
                open.pop();
            }
        }
        outer
    }
}
