//! Who may read the cache. It holds copies of sources, so nobody else may unless its user shares it.

use std::path::Path;

use parking_lot::Mutex;
use recut_protocol::Options;
use recut_settings::sharing::{apply_umask, umask_in, umask_in_default_folder};
use recut_system::set_umask;

/// All that recut keeps in a cache folder is below these.
const SUBFOLDERS: [&str; 4] = ["store", "index-v1", "ahead", "prepared"];

#[derive(Default)]
pub struct Sharing {
    umask: Mutex<Option<u32>>,
}

impl Sharing {
    /// Sets the daemon's umask: the last that a caller has named, or else what the folder's
    /// permissions imply. The permissions of what is already stored are changed to match.
    pub fn apply_options(&self, cache_folder: &Path, options: &Options) {
        let mut current = self.umask.lock();
        let implied = || match cache_folder.parent() {
            _ if options.is_default_dir => umask_in_default_folder(cache_folder),
            Some(host) if options.is_in_foreign_cache_dir => {
                umask_in(cache_folder) & umask_in(host)
            }
            _ => umask_in(cache_folder),
        };
        let umask = options.umask.or(*current).unwrap_or_else(implied);
        if current.replace(umask) == Some(umask) {
            return;
        }
        set_umask(umask);
        // A folder that the user has named may hold other things too.
        if options.is_default_dir || options.is_in_foreign_cache_dir {
            apply_umask(cache_folder, umask);
        }
        for name in SUBFOLDERS {
            apply_umask(&cache_folder.join(name), umask);
        }
    }
}
