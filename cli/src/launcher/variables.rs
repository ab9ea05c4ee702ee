//! Settings that change what a call means. They travel with its variables, so that they are keyed
//! and replayed as those are.

use std::env;
use std::path::PathBuf;

use bstr::BString;
use recut_cmdline::{BASE_DIRS, EXTRA_FILES, HASH_DIR_OFF, NAMESPACE};
use recut_settings::Settings;

use crate::os;

/// Without settings, this is a replay: the daemon has set each variable as it was.
pub fn variable(name: &str, settings: Option<&Settings>) -> Option<BString> {
    let list = |paths: &[PathBuf]| bstr::join(":", paths.iter().map(os::bytes));
    let value = match (name, settings) {
        (BASE_DIRS, Some(settings)) => list(&settings.base_dirs),
        (EXTRA_FILES, Some(settings)) => list(&settings.extra_files),
        (NAMESPACE, Some(settings)) => settings.namespace.as_bytes().to_vec(),
        (HASH_DIR_OFF, Some(settings)) => b"1".repeat(usize::from(!settings.hash_dir)),
        _ => return env::var_os(name).map(|value| os::bytes(&value).into()),
    };
    (!value.is_empty()).then(|| value.into())
}
