//! Settings that change a call's result, such as `base_dir`. They are sent to the daemon as if they
//! were environment variables, so that they become part of the key and are set again when the
//! daemon repeats the command.

use std::env;
use std::path::PathBuf;

use bstr::BString;
use recut_cmdline::{BASE_DIRS, EXTRA_FILES, HASH_DIR_OFF, NAMESPACE};
use recut_settings::Settings;

use crate::os;

/// A launcher that the daemon started has no settings: the daemon has set each of these variables
/// as it was in the original call.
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
