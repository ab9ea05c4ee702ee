//! The names in a folder, as a digest. gold lists every library folder at each link, so the digests
//! are kept for as long as a folder's stamp stays the same.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_store::codec;
use recut_system::{self as os, FileSystem, Stamp};
use rustc_hash::FxHashMap;

/// A folder that has changed within this time could change again and keep its stamp.
const SETTLING_TIME: Duration = Duration::from_secs(1);
const MOST_KEPT: usize = 1024;

type Identity = (u64, u64);
static KEPT: LazyLock<Mutex<FxHashMap<Identity, (Stamp, Hash)>>> = LazyLock::new(Mutex::default);

pub fn listing(folder: &[u8]) -> Option<Hash> {
    let (folder, now) = (os::path(folder), SystemTime::now());
    let stamp = Stamp::at(folder)?;
    if let Some(&(kept, digest)) = KEPT.lock().get(&stamp.identity())
        && kept == stamp
    {
        return Some(digest);
    }
    let (digest, file_system) = (read(folder)?, FileSystem::at(folder));
    if file_system.is_on_this_host()
        && stamp.changed_by(file_system) + SETTLING_TIME < now
        && Stamp::at(folder) == Some(stamp)
    {
        let mut kept = KEPT.lock();
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        kept.insert(stamp.identity(), (stamp, digest));
    }
    Some(digest)
}

/// In the order in which they are listed, by which a program may choose among them.
fn read(folder: &Path) -> Option<Hash> {
    let entries = fs::read_dir(folder).ok()?;
    let names = entries.map(|entry| Some(BString::from(os::bytes(&entry.ok()?.file_name()))));
    Some(codec::digest(&names.collect::<Option<Vec<_>>>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_outdates_a_kept_digest() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path();
        std::thread::sleep(SETTLING_TIME + Duration::from_millis(20));
        let empty = listing(os::bytes(path));
        assert_eq!(listing(os::bytes(path)), read(path));
        fs::write(path.join("libnew.a"), "").unwrap();
        assert_eq!(listing(os::bytes(path)), read(path));
        assert_ne!(empty, read(path));
    }
}
