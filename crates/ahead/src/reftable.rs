//! The few things that are needed of a repository that keeps its references in reftables.
//!
//! A table has sorted records, each of which shares a prefix with the one before. `HEAD` and the
//! other names in capitals sort before `refs/`, so they are in the first block of their kind.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use recut_system as os;

/// Git writes blocks of 4 KiB unless it is told otherwise.
const LARGEST_BLOCK: usize = 1 << 20;

pub struct LogEntry {
    pub old: Vec<u8>,
    pub new: Vec<u8>,
    pub seconds: u64,
    pub message: Vec<u8>,
}

/// It is replaced whenever a reference changes.
pub fn list_of_tables(git_folder: &Path) -> PathBuf {
    git_folder.join("reftable/tables.list")
}

pub fn has_reference(git_folder: &Path, name: &str) -> bool {
    tables(git_folder).find_map(|it| it.has_reference(name.as_bytes())) == Some(true)
}

/// The latest moves of `HEAD`, the newest first.
pub fn head_log(git_folder: &Path) -> impl Iterator<Item = LogEntry> {
    tables(git_folder).flat_map(|table| table.head_log().unwrap_or_default())
}

/// The newest first.
fn tables(git_folder: &Path) -> impl Iterator<Item = Table> + use<> {
    let list = list_of_tables(git_folder);
    let names = fs::read(&list).unwrap_or_default();
    let paths: Vec<_> = names
        .lines()
        .rev()
        .map(|it| list.with_file_name(os::path(it)))
        .collect();
    paths.into_iter().filter_map(Table::open)
}

struct Table {
    path: PathBuf,
    header_length: usize,
    id_length: usize,
    start: Vec<u8>,
}

struct Records<'a> {
    rest: &'a [u8],
    key: Vec<u8>,
}

impl Table {
    fn open(path: PathBuf) -> Option<Self> {
        let start = read(&path, SeekFrom::Start(0))?;
        let (header_length, id_length) = match start.strip_prefix(b"REFT")? {
            [1, ..] => (24, 20),
            _ if start.get(24..28)? == b"s256" => (28, 32),
            _ => (28, 20),
        };
        Some(Self {
            path,
            header_length,
            id_length,
            start,
        })
    }

    /// `None` if this table says nothing of it.
    fn has_reference(&self, name: &[u8]) -> Option<bool> {
        let [b'r', length @ ..] = self.start.get(self.header_length..)?.first_chunk::<4>()? else {
            return None;
        };
        let mut records = Records::of(self.start.get(self.header_length + 4..number(length))?)?;
        loop {
            let kind = records.next_key()?;
            if records.key == name {
                return Some(kind != 0);
            }
            records.varint()?;
            match kind {
                3 => records.string()?,
                ids => records.take(ids * self.id_length)?,
            };
        }
    }

    fn head_log(&self) -> Option<Vec<LogEntry>> {
        // The footer ends with the places of the logs and of their index, and a checksum.
        let place = number(read(&self.path, SeekFrom::End(-20))?.get(..8)?);
        let block = read(
            &self.path,
            SeekFrom::Start(place.max(self.header_length) as u64),
        )?;
        let packed = block.strip_prefix(b"g")?.get(3..)?;
        let block = decompress_to_vec_zlib_with_limit(packed, LARGEST_BLOCK).ok()?;
        let (mut records, mut entries) = (Records::of(&block)?, Vec::new());
        while let Some(kind) = records.next_key() {
            let entry = (kind != 0).then(|| records.log_entry(self.id_length));
            entries.extend(
                entry
                    .flatten()
                    .filter(|_| records.key.starts_with(b"HEAD\0")),
            );
        }
        Some(entries)
    }
}

impl<'a> Records<'a> {
    /// A block ends with offsets into itself, and their count.
    fn of(block: &'a [u8]) -> Option<Self> {
        let (rest, count) = block.split_last_chunk::<2>()?;
        let rest = rest.get(..rest.len().checked_sub(3 * number(count))?)?;
        Some(Self {
            rest,
            key: Vec::new(),
        })
    }

    /// Returns the kind of the record's value.
    fn next_key(&mut self) -> Option<usize> {
        let (shared, length_and_kind) = (self.varint()?, self.varint()?);
        let suffix = self.take(length_and_kind >> 3)?;
        self.key.truncate(shared);
        self.key.extend_from_slice(suffix);
        Some(length_and_kind & 7)
    }

    fn log_entry(&mut self, id_length: usize) -> Option<LogEntry> {
        let (old, new) = (
            self.take(id_length)?.to_vec(),
            self.take(id_length)?.to_vec(),
        );
        let (_name, _mail) = (self.string()?, self.string()?);
        let (seconds, _zone) = (self.varint()? as u64, self.take(2)?);
        let message = self.string()?.to_vec();
        Some(LogEntry {
            old,
            new,
            seconds,
            message,
        })
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?;
        self.take(length)
    }

    /// As in git's packs: each further byte adds one before the shift.
    fn varint(&mut self) -> Option<usize> {
        let mut value = 0_usize;
        loop {
            let byte = self.take(1)?[0];
            value |= usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(value);
            }
            value = value.checked_add(1)?.checked_mul(128)?;
        }
    }
}

fn number(big_endian: &[u8]) -> usize {
    big_endian
        .iter()
        .fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

fn read(path: &Path, from: SeekFrom) -> Option<Vec<u8>> {
    let (mut file, mut bytes) = (os::open_without_blocking(path).ok()?, Vec::new());
    file.seek(from).ok()?;
    file.take(LARGEST_BLOCK as u64)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}
