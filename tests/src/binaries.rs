//! The `recut` and `recutd` under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

/// The folder that holds both programs. Cargo builds no other package's binaries for a test, so the
/// first call does, unless `RECUT_TEST_BIN` names a folder to take them from.
pub fn binaries() -> &'static Path {
    static FOLDER: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let folder = FOLDER.get_or_init(|| match env::var_os("RECUT_TEST_BIN") {
        Some(folder) => std::path::absolute(folder).map_err(|error| error.to_string()),
        None => build(),
    });
    folder.as_ref().unwrap_or_else(|error| panic!("{error}"))
}

fn build() -> Result<PathBuf, String> {
    // Tests run as TARGET/PROFILE/deps/NAME.
    let test = env::current_exe().unwrap();
    let folder = test.ancestors().nth(2).unwrap();
    let profile = match folder.file_name().unwrap().to_str().unwrap() {
        "debug" => "dev",
        other => other,
    };
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .args(["build", "-p", "recut", "-p", "recutd", "--profile", profile])
        .arg("--target-dir")
        .arg(folder.parent().unwrap());
    // Build scripts that watch the variables cargo sets for a test would run again each time.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(format!("recut does not build:\n{log}"));
    }
    Ok(folder.to_owned())
}
