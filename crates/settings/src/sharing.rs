//! Choosing the permissions of new files from those of their folder, when there is no `umask`
//! setting.
//!
//! That others can read a folder shows nothing: `mkdir` leaves it so under the usual umask. So a
//! folder counts as shared with those who may write in it.

use std::fs;
use std::path::Path;

use recut_system as os;

pub const PRIVATE: u32 = 0o077;
const FOR_GROUP: u32 = 0o007;
const FOR_ALL: u32 = 0o000;

const GROUP_WRITES: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;
const STICKY: u32 = 0o1000;
const SET_GROUP_ID: u32 = 0o2000;

/// The umask for what is written in `folder`, which need not exist yet.
pub fn umask_in(folder: &Path) -> u32 {
    let Ok(mode) = fs::metadata(folder).map(|found| os::mode(&found)) else {
        return inherited_umask(folder);
    };
    match (mode & GROUP_WRITES != 0, mode & OTHERS_WRITE != 0) {
        // Like /tmp, where each user's files are their own.
        (_, true) if mode & STICKY != 0 => PRIVATE,
        (_, true) => FOR_ALL,
        (true, false) => FOR_GROUP,
        (false, false) => PRIVATE,
    }
}

/// The same for the default cache folder. An earlier recut may have made that under any umask, so
/// it is shared only if it has been given to a group.
pub fn umask_in_default_folder(folder: &Path) -> u32 {
    let is_shared = |found: fs::Metadata| {
        let mode = os::mode(&found);
        mode & GROUP_WRITES != 0 && (mode & SET_GROUP_ID != 0 || !os::has_own_group(&found))
    };
    match fs::metadata(folder).is_ok_and(is_shared) {
        true => FOR_GROUP,
        false => PRIVATE,
    }
}

/// A new folder is shared only inside a group folder, which passes its group on.
fn inherited_umask(folder: &Path) -> u32 {
    const GROUP_FOLDER: u32 = GROUP_WRITES | SET_GROUP_ID;
    let above = folder.ancestors().find_map(|it| fs::metadata(it).ok());
    match above.is_some_and(|it| os::mode(&it) & GROUP_FOLDER == GROUP_FOLDER) {
        true => FOR_GROUP,
        false => PRIVATE,
    }
}

/// Gives a file or folder of this user the permissions of one made under `umask`. The user keeps
/// their own.
pub fn apply_umask(path: &Path, umask: u32) {
    let Some(found) = fs::metadata(path).ok().filter(os::is_own) else {
        return;
    };
    let (old, all) = (os::mode(&found), if found.is_dir() { 0o777 } else { 0o666 });
    let new = old & !PRIVATE | all & PRIVATE & !umask;
    if new != old {
        os::set_mode(path, new);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_shared_with_those_who_may_write_in_it() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, missing) = (folder.path(), folder.path().join("a/b"));
        // For the folder, for a new one inside it, and for the folder in the default place.
        for (mode, expected) in [
            (0o0755, [PRIVATE, PRIVATE, PRIVATE]),
            (0o2755, [PRIVATE, PRIVATE, PRIVATE]),
            (0o1777, [PRIVATE, PRIVATE, PRIVATE]),
            (0o0775, [FOR_GROUP, PRIVATE, PRIVATE]),
            (0o2775, [FOR_GROUP, FOR_GROUP, FOR_GROUP]),
            (0o0777, [FOR_ALL, PRIVATE, PRIVATE]),
        ] {
            os::set_mode(folder, mode);
            let in_default_place = umask_in_default_folder(folder);
            let found = [umask_in(folder), umask_in(&missing), in_default_place];
            assert_eq!(found, expected, "{mode:o}");
        }
    }
}
