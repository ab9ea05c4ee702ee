//! sccache's server keeps the settings that it was started with, so scripts give them to
//! `--start-server` alone. recut notes them for later calls, for as long as that daemon listens.
//!
//! The note holds the daemon's socket and then names and values in turn, with zero bytes between.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use recut_protocol::RuntimeDir;
use recut_settings::Caller;

use crate::os;

const PATHS: [&str; 3] = ["SCCACHE_DIR", "SCCACHE_CONF", "SCCACHE_ERROR_LOG"];
/// Remote storage may hold credentials, so the daemon keeps that in its memory.
const OTHERS: [&str; 5] = [
    "SCCACHE_CACHE_SIZE",
    "SCCACHE_IDLE_TIMEOUT",
    "SCCACHE_BASEDIRS",
    "SCCACHE_DIRECT",
    "SCCACHE_LOCAL_RW_MODE",
];

fn note(caller: &Caller) -> io::Result<PathBuf> {
    let address = ["SCCACHE_SERVER_UDS", "SCCACHE_SERVER_PORT"].map(|it| caller.non_empty(it));
    RuntimeDir::server_note(&(caller.home().as_deref().map(os::bytes), address))
}

pub fn save_variables(caller: &Caller, runtime: &RuntimeDir) -> anyhow::Result<()> {
    let mut fields = vec![runtime.socket()];
    for name in PATHS.into_iter().chain(OTHERS) {
        let Some(value) = caller.non_empty(name).map(Path::new) else {
            continue;
        };
        let value = match PATHS.contains(&name) && !value.starts_with("~") {
            true => std::path::absolute(value)?,
            false => value.into(),
        };
        fields.extend([name.into(), value]);
    }
    let path = note(caller)?;
    let temporary = path.with_added_extension(std::process::id().to_string());
    fs::write(&temporary, bstr::join([0], fields.iter().map(os::bytes)))
        .and_then(|()| fs::rename(&temporary, &path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Fills in what the caller has not set itself.
pub fn restore_variables(caller: &mut Caller) {
    let Ok(bytes) = note(caller).and_then(fs::read) else {
        return;
    };
    let mut fields = bytes.split(|&byte| byte == 0).map(os::path);
    if !fields.next().is_some_and(Path::exists) {
        return;
    }
    while let Some((name, value)) = fields.next().and_then(Path::to_str).zip(fields.next()) {
        if caller.non_empty(name).is_none() {
            caller.set(name, value);
        }
    }
}

pub fn forget_variables(caller: &Caller) {
    let _ = note(caller).and_then(fs::remove_file);
}
