//! Finding out which files a compile wrote, and describing them to the daemon.

use std::fs::{self, File};
use std::io::{self, Read};
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::BString;
use recut_protocol::{
    FileMode, LARGEST_DEPFILE, LARGEST_INLINE_FILE, LARGEST_OUTPUTS, OutputFile, OutputName,
    Written,
};

use crate::os;

/// The files that a compile may write or remove.
pub struct ExpectedOutputs {
    main: BString,
    depfile: Option<BString>,
    /// Each with its mtime before the compile.
    others: Vec<(BString, Option<SystemTime>)>,
    removed: Option<BString>,
}

impl ExpectedOutputs {
    pub fn before_compile(
        main: BString,
        depfile: Option<BString>,
        others: Vec<BString>,
        removed: Option<BString>,
    ) -> Self {
        let with_time = |path: BString| {
            let modified = modified(&path);
            (path, modified)
        };
        Self {
            main,
            depfile,
            others: others.into_iter().map(with_time).collect(),
            removed,
        }
    }

    pub fn are_too_large(&self) -> bool {
        let size = |path: &BString| fs::metadata(os::path(path)).map_or(0, |it| it.len());
        let depfile = self.depfile.as_ref().map_or(0, size);
        let others: u64 = self.others.iter().map(|(path, _)| size(path)).sum();
        depfile > LARGEST_DEPFILE || size(&self.main) + depfile + others > LARGEST_OUTPUTS
    }

    pub fn read(self) -> io::Result<Vec<OutputFile<Written>>> {
        let mut files = Vec::new();
        if let Some(path) = self.depfile {
            files.push(read(OutputName::Depfile, path)?);
        }
        for (path, before) in self.others {
            let after = modified(&path);
            let may_hide_write = after == before && after.is_some_and(is_coarse);
            if may_hide_write || !os::is_replaceable(os::path(&path)) {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if after != before {
                files.push(read(OutputName::Path(path.clone()), path)?);
            }
        }
        let removal = |path| OutputFile::regular(OutputName::Path(path), None);
        files.extend(self.removed.map(removal));
        files.push(read(OutputName::Main, self.main)?);
        Ok(files)
    }
}

fn read(name: OutputName, path: BString) -> io::Result<OutputFile<Written>> {
    let mut file = File::open(os::path(&path))?;
    let metadata = file.metadata()?;
    let contents = if metadata.len() > LARGEST_INLINE_FILE {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(file)?;
        Written::OnDisk {
            path: os::bytes(&fs::canonicalize(os::path(&path))?).into(),
            length: hasher.count(),
            digest: hasher.finalize(),
        }
    } else {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Written::Inline(bytes.into())
    };
    Ok(OutputFile {
        name,
        mode: match os::has_execute_bit(&metadata) {
            true => FileMode::Executable,
            false => FileMode::Regular,
        },
        contents: Some(contents),
    })
}

fn modified(path: &[u8]) -> Option<SystemTime> {
    fs::metadata(os::path(path)).ok()?.modified().ok()
}

fn is_coarse(time: SystemTime) -> bool {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.subsec_nanos().is_multiple_of(10_000_000)
}
