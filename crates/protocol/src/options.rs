//! The settings that a launcher sends with each request.

use std::time::Duration;

use blake3::Hash;
use recut_settings::{MemoryLimit, Mode, Origin, Settings};
use recut_store::codec;
use serde::{Deserialize, Serialize};

/// The caller's settings, which hold for its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub mode: Mode,
    pub max_size: u64,
    pub verify: bool,
    pub idle_timeout: Duration,
    pub watch: bool,
    pub functions_above: Duration,
    pub prepare: bool,
    pub prepare_above: Duration,
    pub prepare_size: u64,
    pub memory_limit: MemoryLimit,
    pub hash_dir: bool,
    pub read_only: bool,
    pub recache: bool,
    pub direct: bool,
    pub stats: bool,
    pub max_files: usize,
    /// The caller has set `max_size` or `max_files`. Otherwise they are the defaults.
    pub sets_limits: bool,
    /// The cache folder is inside one that a setting of ccache or sccache names.
    pub is_in_foreign_cache_dir: bool,
    pub is_default_dir: bool,
    /// For what is written in the cache folder.
    pub umask: Option<u32>,
    /// The digest of a `prefix_command` that compiles may go through.
    pub prefix: Option<Hash>,
}

impl From<&Settings> for Options {
    fn from(settings: &Settings) -> Self {
        // What `verify` compares with has to be the plain compiler's.
        let prefix =
            Some(&settings.prefix_command).filter(|words| !words.is_empty() && !settings.verify);
        let is_set =
            |key| (settings.shown.iter()).any(|it| it.key == key && it.origin != Origin::Default);
        Self {
            mode: settings.mode,
            max_size: settings.max_size,
            verify: settings.verify,
            idle_timeout: settings.idle_timeout,
            watch: settings.watch,
            functions_above: settings.functions_above,
            prepare: settings.prepare,
            prepare_above: settings.prepare_above,
            prepare_size: settings.prepare_size,
            memory_limit: settings.memory_limit,
            hash_dir: settings.hash_dir,
            read_only: settings.read_only,
            recache: settings.recache,
            direct: settings.direct,
            stats: settings.stats,
            max_files: settings.max_files,
            sets_limits: is_set("max_size") || is_set("max_files"),
            is_in_foreign_cache_dir: settings.is_in_foreign_cache_dir,
            is_default_dir: settings.is_default_dir,
            umask: settings.umask,
            prefix: prefix.map(codec::digest),
        }
    }
}
