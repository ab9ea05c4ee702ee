//! A settings file as an editor saved it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::{Error, Origin};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) struct TextFile {
    pub path: PathBuf,
    /// Without the byte order mark. Empty if there is no file.
    pub bytes: Vec<u8>,
    has_mark: bool,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Vec::new()
            }
            Err(error) => {
                let (path, problem) = (path.into(), error.to_string());
                return Err(Error::BadFile { path, problem });
            }
        };
        let has_mark = bytes.starts_with(BYTE_ORDER_MARK);
        if has_mark {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        let file = Self {
            path: path.into(),
            bytes,
            has_mark,
        };
        match file.bytes.iter().position(|&byte| byte == 0) {
            Some(at) => Err(file.error_at(at, "this looks like UTF-16; save the file as UTF-8")),
            None => Ok(file),
        }
    }

    /// Replaces the file with what `edit` makes of it, or leaves it as it is.
    pub fn rewrite(
        path: &Path,
        edit: impl FnOnce(&Self) -> Result<Vec<u8>, Error>,
    ) -> Result<(), Error> {
        let unwritable = |problem| Error::Unwritable {
            path: path.into(),
            problem,
        };
        // A link into a repository of dotfiles stays a link.
        let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
        let real = real.map_err(unwritable)?;
        let folder = real.parent().unwrap_or(&real);
        fs::create_dir_all(folder).map_err(unwritable)?;
        // Some network mounts lock no folders, which is no reason to refuse.
        let _lock = File::open(folder).inspect(|folder| drop(folder.lock()));
        let file = Self::read(path)?;
        let mark = if file.has_mark { BYTE_ORDER_MARK } else { b"" };
        replace(&real, &[mark, &edit(&file)?].concat()).map_err(unwritable)
    }

    pub fn line_break(&self) -> &'static [u8] {
        match self.bytes.iter().position(|&byte| byte == b'\r') {
            None => b"\n",
            Some(at) if self.bytes.get(at + 1) == Some(&b'\n') => b"\r\n",
            Some(_) => b"\r",
        }
    }

    /// The file with one more line at its end.
    pub fn with_line(&self, line: &[u8]) -> Vec<u8> {
        let is_open = self
            .bytes
            .last()
            .is_some_and(|last| !b"\r\n".contains(last));
        let close = if is_open { self.line_break() } else { b"" };
        [&self.bytes, close, line, self.line_break()].concat()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        let last = self.line_break().last();
        let before = self.bytes.iter().take(offset);
        before.filter(|&byte| Some(byte) == last).count() + 1
    }

    pub fn origin_at(&self, offset: usize) -> Origin {
        Origin::File(self.path.clone(), self.line_at(offset))
    }

    pub fn error_at(&self, offset: usize, problem: &str) -> Error {
        Error::BadFile {
            path: self.path.clone(),
            problem: format!("line {}: {problem}", self.line_at(offset)),
        }
    }
}

/// Builds that are reading the file see all of the old or all of the new.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::symlink_metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // Such as /dev/null, or a link to a file that is yet to be made.
        return fs::write(path, bytes);
    }
    let temporary = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = File::create(&temporary).and_then(|mut file| {
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        io::Write::write_all(&mut file, bytes)?;
        fs::rename(&temporary, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}
