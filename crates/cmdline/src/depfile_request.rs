//! The flags that ask for a depfile.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::depfile::Target;
use crate::path::with_extension;
use crate::{Bypass, Flag, NOWHERE, Role};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DepfileRequest {
    pub path: BString,
    /// `-MD` rather than `-MMD`.
    pub system_headers: bool,
    /// `-MP`.
    pub phony_targets: bool,
    pub(crate) explicit_targets: Vec<Target>,
    /// Asked for with `-Wp,`, which hides the output's name from GCC's preprocessor.
    pub(crate) forwarded: bool,
    /// Its target is within the same `-Wp,`, which Clang reads in another way.
    pub(crate) is_for_gcc_alone: bool,
}

impl DepfileRequest {
    /// Makes `output` the target where it is the implied one, so that the output can change.
    pub(crate) fn keep_target(&mut self, output: &BString) {
        if !self.forwarded && self.explicit_targets.is_empty() {
            let name = output.clone();
            self.explicit_targets.push(Target { name, quoted: true });
        }
    }
}

pub(crate) fn depfile_request(
    flags: &[Flag],
    output: &[u8],
) -> Result<Option<DepfileRequest>, Bypass> {
    let with = |role| flags.iter().filter(move |flag| flag.role == role);
    let (phony, kinds): (Vec<_>, Vec<_>) =
        with(Role::Dependencies).partition(|flag| flag.word == "-MP");
    let named_path = with(Role::DepfilePath).next_back().map(Flag::value);
    let mut explicit_targets: Vec<_> = with(Role::DepfileTarget)
        .map(|flag| Target {
            name: flag.value().into(),
            quoted: flag.name() == b"-MQ",
        })
        .collect();
    let Some(kind) = kinds.first() else {
        let stray = named_path.is_some() || !phony.is_empty() || !explicit_targets.is_empty();
        return if stray {
            Err(Bypass::UnsupportedDepfile)
        } else {
            Ok(None)
        };
    };
    // The families disagree on which of two requests wins.
    let (forwarded, direct): (Vec<_>, Vec<_>) = kinds
        .iter()
        .map(|flag| split_request(flag))
        .partition(|(_, path)| path.is_some());
    let kind = split_request(kind).0;
    let forwarded_path = forwarded.first().and_then(|(_, path)| *path);
    if direct.iter().any(|other| other.0 != kind)
        || forwarded.iter().any(|it| *it != (kind, forwarded_path))
        || (forwarded_path.is_some() && named_path.is_some())
    {
        return Err(Bypass::UnsupportedDepfile);
    }
    let with_target = forwarded_path.and_then(|rest| rest.split_once_str(","));
    if let Some((_, target)) = with_target {
        let (flag, name) = target.split_at("-MT,".len());
        let is_alone = kinds.len() == 1 && explicit_targets.is_empty();
        if !is_alone || with_target.is_some_and(|(path, _)| path == NOWHERE.as_bytes()) {
            return Err(Bypass::UnsupportedDepfile);
        }
        explicit_targets.push(Target {
            name: name.into(),
            quoted: flag == b"-MQ,",
        });
    }
    let forwarded_path = with_target.map(|(path, _)| path).or(forwarded_path);
    let path = match forwarded_path.or(named_path) {
        Some(path) if path == NOWHERE.as_bytes() => return Ok(None),
        Some(path) => path.into(),
        None => with_extension(output, ".d"),
    };
    Ok(Some(DepfileRequest {
        path,
        system_headers: kind == b"-MD",
        phony_targets: !phony.is_empty(),
        explicit_targets,
        forwarded: direct.is_empty(),
        is_for_gcc_alone: with_target.is_some(),
    }))
}

/// `-MD` or `-MMD`, and what follows it within `-Wp,`.
fn split_request(flag: &Flag) -> (&[u8], Option<&[u8]>) {
    match flag.value().split_once_str(",") {
        Some((kind, path)) => (kind, Some(path)),
        None => (flag.name(), None),
    }
}
