//! Errors in settings, and where they come from.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::Origin;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("invalid value \"{value}\" for setting `{key}` (from {origin}): expected {expected}")]
    BadValue {
        key: &'static str,
        value: String,
        origin: Origin,
        expected: &'static str,
    },
    #[error("unknown setting `{key}` with value {value} (from {origin})")]
    UnknownKey {
        key: String,
        value: String,
        origin: Origin,
    },
    #[error("cannot read settings from {}: {problem}", path.display())]
    BadFile { path: PathBuf, problem: String },
    #[error("no cache folder: set RECUT_DIR, XDG_CACHE_HOME or HOME")]
    NoCacheFolder,
    #[error("no settings file: set XDG_CONFIG_HOME or HOME")]
    NoSettingsFile,
    #[error("cannot write {}: {problem}", path.display())]
    Unwritable {
        path: PathBuf,
        problem: std::io::Error,
    },
    #[error("invalid {assignment}: a switch of ccache is on when set; use {opposite}=1 instead")]
    DeniedSwitch {
        assignment: String,
        opposite: String,
    },
    #[error("invalid setting `remote_storage` (from {origin}): {problem}")]
    BadRemote { origin: Origin, problem: String },
    #[error(
        "`remote_storage` has not been written, as it is invalid or holds credentials; \
         give those in the environment"
    )]
    Credentials,
    #[error("expected KEY=VALUE")]
    NoAssignment,
    #[error("unknown setting `{0}`")]
    NoSuchSetting(String),
    #[error("`{0}` is a setting only under the name ccache (see `recut shims`)")]
    CcacheOnly(&'static str),
}

impl Error {
    pub(crate) fn bad(
        key: &'static str,
        value: &OsStr,
        origin: &Origin,
        expected: &'static str,
    ) -> Self {
        Self::BadValue {
            key,
            value: value.to_string_lossy().into_owned(),
            origin: origin.clone(),
            expected,
        }
    }
}
