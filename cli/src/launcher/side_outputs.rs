//! Finding out which of the files that a compile may write it did write.

use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use bstr::BString;
use recut_protocol::SideOutput;

use crate::os;

/// Each path, with its mtime before the compile.
pub struct SideOutputs(Vec<(BString, Option<SystemTime>)>);

impl SideOutputs {
    pub fn before_compile(paths: Vec<BString>) -> Self {
        let with_time = |path: BString| {
            let modified = modified(&path);
            (path, modified)
        };
        Self(paths.into_iter().map(with_time).collect())
    }

    pub fn paths(&self) -> impl Iterator<Item = &BString> {
        self.0.iter().map(|(path, _)| path)
    }

    pub fn read(self) -> io::Result<Vec<SideOutput>> {
        let mut written = Vec::new();
        for (path, before) in self.0 {
            let after = modified(&path);
            let may_hide_write = after == before && after.is_some_and(is_coarse);
            if may_hide_write || !os::is_replaceable(os::path(&path)) {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if after != before {
                let contents = Some(fs::read(os::path(&path))?.into());
                written.push(SideOutput { path, contents });
            }
        }
        Ok(written)
    }
}

fn modified(path: &[u8]) -> Option<SystemTime> {
    fs::metadata(os::path(path)).ok()?.modified().ok()
}

fn is_coarse(time: SystemTime) -> bool {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.subsec_nanos().is_multiple_of(10_000_000)
}
