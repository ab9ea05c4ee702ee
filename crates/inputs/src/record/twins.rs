//! Files with equal contents, which `#pragma once` may take for one header.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::BString;
use recut_cmdline::{Bypass, Family};
use recut_files::{File, Input, Sameness};
use rustc_hash::{FxHashMap, FxHashSet};

use super::recorder::Recorder;
use crate::directives::{normalize, words};
use crate::portable::unmarked;
use crate::preprocessed::reachable_words;
use crate::run::Entered;

/// A limit, because each is compared with every other.
const MOST_DISTINCT_TWINS: usize = 64;

type Found = (BString, Arc<File>);

impl Recorder<'_> {
    /// To be called after all lookups. A file that was found but not entered may have been skipped
    /// as a copy of one that was, and then no line marker names it.
    pub(super) fn record_twins(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let sizes: FxHashSet<_> = entered.iter().map(|it| it.file.stamp.size).collect();
        let found: BTreeMap<_, _> = std::mem::take(&mut self.found).into_iter().collect();
        let mut by_contents = FxHashMap::<_, Vec<Found>>::default();
        for (path, file) in found {
            if sizes.contains(&file.stamp.size) {
                let digest = self.record_contents(&path, &file)?;
                let group = by_contents.entry(digest).or_default();
                if group.iter().all(|(_, earlier)| earlier.real != file.real) {
                    group.push((path, file));
                }
            }
        }
        let imports = entered.iter().any(|file| file.facts.has_import);
        for header in entered {
            if let Some(group) = by_contents.remove(&header.digest)
                && group.len() > 1
                && (imports || self.may_be_once_only(header)?)
            {
                self.compare_twins(&group)?;
            }
        }
        Ok(())
    }

    /// Whether the header may have `#pragma once`, perhaps from a macro.
    fn may_be_once_only(&self, header: &Entered) -> Result<bool, Bypass> {
        if header.facts.has_pragma_once {
            return Ok(true);
        }
        let source = self.view.read(&header.file).ok_or(Bypass::InputChanged)?;
        let source = normalize(&source);
        let reached = reachable_words(self.run.text, words(&source));
        Ok(["_Pragma", "__pragma"]
            .iter()
            .any(|it| reached.contains(it.as_bytes()))
            && reached.contains(&b"once"[..]))
    }

    fn compare_twins(&mut self, group: &[Found]) -> Result<(), Bypass> {
        let sameness = match self.run.toolchain.probe.family {
            Family::Gcc => Sameness::Mtime,
            Family::Clang => Sameness::Inode,
        };
        let mut distinct: Vec<&Found> = Vec::new();
        for twin in group {
            let same = distinct
                .iter()
                .find(|earlier| sameness.holds(&earlier.1, &twin.1));
            let others = same.map_or(&distinct[..], std::slice::from_ref);
            self.twins
                .extend(others.iter().map(|other| relation(twin, other, sameness)));
            if same.is_none() {
                distinct.push(twin);
            }
            if distinct.len() > MOST_DISTINCT_TWINS {
                return Err(Bypass::PragmaOnceTwins);
            }
        }
        self.has_distinct_twins |= distinct.len() > 1;
        Ok(())
    }
}

/// The input that records whether two files count as one. It starts from the file with a relative
/// name, if any, so that another checkout can check it.
fn relation(one: &Found, other: &Found, sameness: Sameness) -> Input {
    let is_relative = unmarked(&one.0) != one.0.as_slice();
    let (from, to) = if is_relative {
        (one, other)
    } else {
        (other, one)
    };
    Input::twin(&from.0, &from.1, &to.1, sameness)
}
