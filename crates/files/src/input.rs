//! A path on which a result depends, with what has to be there.

use blake3::Hash;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::file::File;
use crate::seen::Seen;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    /// Absolute, but otherwise as the compiler spelled it.
    pub path: BString,
    pub expected: Expectation,
}

/// What has to be at a path. `real` is the path without links or dots, where that differs.
/// Compilers tell by it whether two names are one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expectation {
    Absent,
    Folder {
        real: Option<BString>,
    },
    /// A file whose contents do not matter.
    Exists {
        real: Option<BString>,
    },
    Contents {
        real: Option<BString>,
        digest: Hash,
    },
    /// Whether the compiler takes this file and one with equal contents for the same header, as it
    /// must decide for `#pragma once`. Both are also inputs by their contents.
    Twin {
        real: Option<BString>,
        /// The real path of the other file.
        other: BString,
        compared_by: Sameness,
        is_same: bool,
    },
}

/// What makes two files with equal contents one header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sameness {
    /// Their mtimes fall in the same second.
    Mtime,
    Inode,
}

impl Sameness {
    pub fn holds(self, one: &File, other: &File) -> bool {
        match self {
            Self::Mtime => one.stamp.modified_second() == other.stamp.modified_second(),
            Self::Inode => one.stamp.identity() == other.stamp.identity(),
        }
    }
}

impl Input {
    /// What was seen at `path`, disregarding a file's contents. `None` for something special.
    pub fn presence(path: &[u8], seen: &Seen) -> Option<Self> {
        let (path, expected) = match seen {
            Seen::Absent { missing_length, .. } => (&path[..*missing_length], Expectation::Absent),
            Seen::Folder { real } => (
                path,
                Expectation::Folder {
                    real: unless_same(real, path),
                },
            ),
            Seen::File(file) => (
                path,
                Expectation::Exists {
                    real: unless_same(&file.real, path),
                },
            ),
            Seen::Special => return None,
        };
        Some(Self {
            path: path.into(),
            expected,
        })
    }

    /// The path without links or dots, unless nothing is there.
    pub fn real_path(&self) -> Option<&BString> {
        match &self.expected {
            Expectation::Absent => None,
            Expectation::Folder { real }
            | Expectation::Exists { real }
            | Expectation::Twin { real, .. }
            | Expectation::Contents { real, .. } => Some(real.as_ref().unwrap_or(&self.path)),
        }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.expected, Expectation::Contents { .. })
    }

    /// By path, without what another says too.
    pub fn sorted(mut inputs: Vec<Self>) -> Vec<Self> {
        inputs
            .sort_by(|one, other| (&one.path, other.is_read()).cmp(&(&other.path, one.is_read())));
        inputs.dedup_by(|later, first| {
            later == first
                || later.path == first.path
                    && first.is_read()
                    && matches!(later.expected, Expectation::Exists { .. })
        });
        inputs
    }

    pub fn contents(path: &[u8], file: &File, digest: Hash) -> Self {
        Self {
            path: path.into(),
            expected: Expectation::Contents {
                real: unless_same(&file.real, path),
                digest,
            },
        }
    }

    pub fn twin(path: &[u8], file: &File, other: &File, compared_by: Sameness) -> Self {
        Self {
            path: path.into(),
            expected: Expectation::Twin {
                real: unless_same(&file.real, path),
                other: other.real.clone(),
                compared_by,
                is_same: compared_by.holds(file, other),
            },
        }
    }
}

fn unless_same(real: &[u8], path: &[u8]) -> Option<BString> {
    (real != path).then(|| real.into())
}
