//! Files that are stored as they are, so that a copy can share their blocks.
//!
//! Where a file system has reflinks, `io::copy` makes one. For that the contents have to start at
//! the first byte, so the checksum comes after them:
//!
//! | Bytes | |
//! |---|---|
//! | any | the contents |
//! | 32 | their BLAKE3 digest |
//! | 32 | the key |

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};

use crate::{Kind, Store};

const TRAILER: u64 = 64;

impl Store {
    /// Publishes what is left to read of `source`, if that `is_unchanged` after the copy. Returns
    /// by how many bytes the store grew.
    pub fn put_whole(
        &self,
        kind: Kind,
        key: &Hash,
        mut source: &File,
        is_unchanged: impl FnOnce() -> bool,
    ) -> io::Result<i64> {
        self.publish(kind, key, |mut file| {
            io::copy(&mut source, &mut file)?;
            if !is_unchanged() {
                return Err(ErrorKind::Interrupted.into());
            }
            file.rewind()?;
            let digest = Hasher::new().update_reader(file)?.finalize();
            file.write_all([digest, *key].map(<[u8; 32]>::from).as_flattened())
        })
    }

    /// Where another process can [`copy`] the file from.
    pub fn path_of_whole(&self, kind: Kind, key: &Hash) -> PathBuf {
        self.path(kind, key)
    }
}

/// Opens the stored file at `path`. Returns it with the length and the digest that it claims.
fn open(path: &Path, key: &Hash) -> io::Result<(File, u64, Hash)> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len().saturating_sub(TRAILER);
    let mut trailer = [[0; 32]; 2];
    file.seek(io::SeekFrom::Start(length))?;
    file.read_exact(trailer.as_flattened_mut())?;
    file.rewind()?;
    match *key == trailer[1] {
        true => Ok((file, length, trailer[0].into())),
        false => Err(damaged(path)),
    }
}

fn damaged(path: &Path) -> io::Error {
    let _ = fs::remove_file(path);
    io::Error::new(ErrorKind::InvalidData, "a stored file is damaged")
}

/// The digest that the contents had when they were stored.
pub fn digest(path: &Path, key: &Hash) -> Option<Hash> {
    open(path, key).ok().map(|(.., digest)| digest)
}

/// Writes the contents to `target`, which must not be used after an error. A damaged file is
/// removed.
pub fn copy(path: &Path, key: &Hash, target: &mut impl Write) -> io::Result<()> {
    let (mut file, length, digest) = open(path, key)?;
    let copied = io::copy(&mut (&file).take(length), target)?;
    file.rewind()?;
    let found = Hasher::new().update_reader(file.take(length))?.finalize();
    match (copied, found) == (length, digest) {
        true => Ok(()),
        false => Err(damaged(path)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIND: Kind = Kind {
        name: "things",
        version: 1,
    };

    #[test]
    fn only_an_intact_file_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let (store, key) = (Store::new(folder.path()), blake3::hash(b"key"));
        let (source, path) = (
            folder.path().join("source"),
            store.path_of_whole(KIND, &key),
        );
        fs::write(&source, "contents").unwrap();
        let put = |is_same| store.put_whole(KIND, &key, &File::open(&source).unwrap(), || is_same);
        assert!(put(false).is_err() && store.measure().files == 0);
        put(true).unwrap();
        let (stored, mut copied) = (fs::read(&path).unwrap(), Vec::new());
        copy(&path, &key, &mut copied).unwrap();
        assert_eq!(copied, b"contents");
        for at in 0..stored.len() {
            let mut flipped = stored.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &stored[..at]] {
                fs::write(&path, damaged).unwrap();
                assert!(copy(&path, &key, &mut io::sink()).is_err(), "at {at}");
            }
        }
    }
}
