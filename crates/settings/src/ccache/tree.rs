//! The `ccache.conf` that may come with a source tree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use recut_system as os;

use super::keys::{AllowedIn, Key};
use super::{CompilerCheck, FILE_NAME};
use crate::Error;

/// The nearest one at or above the working folder.
pub(super) fn find(ceilings: &[PathBuf], markers: &OsStr) -> Result<Option<PathBuf>, Error> {
    let Ok(start) = env::current_dir() else {
        return Ok(None);
    };
    let mut device = None;
    for folder in start.ancestors() {
        let is_in_reach = |found: fs::Metadata| {
            os::is_own(&found) && os::device(&found) == *device.get_or_insert(os::device(&found))
        };
        if ceilings.iter().any(|ceiling| ceiling == folder)
            || !fs::metadata(folder).is_ok_and(is_in_reach)
        {
            break;
        }
        let path = folder.join(FILE_NAME);
        if let Some(found) = fs::metadata(&path).ok().filter(fs::Metadata::is_file) {
            let problem = match (os::is_own(&found), os::is_world_writable(&found)) {
                (false, _) => "it belongs to another user".to_owned(),
                (_, true) => "it is world-writable".to_owned(),
                _ => return Ok(Some(path)),
            };
            return Err(Error::BadFile { path, problem });
        }
        let is_here = |marker: PathBuf| marker != Path::new("") && folder.join(marker).exists();
        if env::split_paths(markers).any(is_here) {
            break;
        }
    }
    Ok(None)
}

/// Whether `safe_dirs` covers the folder of `file`.
pub(super) fn is_safe(file: &Path, safe_dirs: &OsStr) -> bool {
    let folder = file.parent().unwrap_or(file);
    env::split_paths(safe_dirs).any(|safe| match safe.parent() {
        Some(parent) if safe.ends_with("*") => folder.starts_with(parent) && folder != parent,
        _ => safe == folder,
    })
}

/// Why such a file may not hold this setting.
pub(super) fn rejection(key: &Key, value: &OsStr, is_safe: bool) -> Option<String> {
    let runs_nothing = key.name == "compiler_check"
        && !matches!(CompilerCheck::from(value), CompilerCheck::Commands(_));
    let name = key.name;
    match key.allowed_in {
        AllowedIn::NoTree => Some(format!(
            "`{name}` is not allowed in the file of a source tree"
        )),
        AllowedIn::SafeTrees if !is_safe && !runs_nothing => Some(format!(
            "`{name}` is unsafe in the file of a source tree, unless `safe_dirs` lists its folder"
        )),
        _ => None,
    }
}
