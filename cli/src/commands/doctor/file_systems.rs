//! Whether the daemon can trust change events where the sources and the cache are.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use recut_protocol::Status;

use super::findings::Findings;
use crate::os::{self, Mount};

pub const MOVE_CACHE: &str = "set `dir` (RECUT_DIR) to a folder of yours on a local disk";
/// Those that `FileSystem::at` knows by their magic numbers.
const LOCAL: [&str; 12] = [
    "ext2", "ext3", "ext4", "xfs", "btrfs", "tmpfs", "ramfs", "f2fs", "zfs", "bcachefs",
    "squashfs", "erofs",
];

fn is_overlay(mount: &Mount) -> bool {
    mount.file_system == "overlay"
}

/// The layers of a container's root cannot be changed from inside it.
fn reports_every_change(mount: &Mount) -> bool {
    LOCAL.contains(&mount.file_system.as_str())
        || (is_overlay(mount) && mount.point == Path::new("/"))
}

pub fn check_cache(existing: &Path, findings: &mut Findings) {
    let Some(mount) = fs::canonicalize(existing)
        .ok()
        .and_then(|real| os::mount_of(&real))
    else {
        return;
    };
    let fact = format!("the cache is on {}", mount.file_system);
    if reports_every_change(&mount) || is_overlay(&mount) {
        findings.fine(fact);
    } else {
        let fault =
            format!("{fact}, a network, FUSE or unknown file system, which cannot hold the index");
        findings.warning(fault, MOVE_CACHE);
    }
}

pub fn check_trees(folder: &Path, status: Option<&Status>, findings: &mut Findings) {
    let trees = status.iter().flat_map(|status| &status.activity.trees);
    let roots = trees.map(|tree| os::path(&tree.root));
    for root in roots.chain([folder]).collect::<BTreeSet<_>>() {
        let Some(mount) = os::mount_of(root) else {
            continue;
        };
        let fact = format!("{} is on {}", root.display(), mount.file_system);
        if reports_every_change(&mount) {
            findings.fine(format!("{fact}, which reports changes"));
        } else {
            findings.warning(
                format!("{fact}, so its files are checked with stat instead of events, and only `recut wait` sees a save"),
                "run `recut wait` after a save or a pull, or move the tree to a local disk",
            );
        }
    }
}
