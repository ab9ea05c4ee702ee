//! Rust builds keep their cache although the `sccache` shim comes first on the `PATH`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use recut_settings::{Caller, Tool};

use crate::launcher::{Compiler, is_nested};
use crate::os;

/// Becomes the real sccache, if there is one and the call is for Rust. Returns only if not.
pub fn hand_over(caller: &Caller, name: &OsStr, args: &[OsString]) -> Option<ExitCode> {
    let is_rust = matches!(
        Path::new(name).file_stem()?.to_str()?,
        "rustc" | "clippy-driver"
    );
    // A script named `sccache` may lead back here.
    (caller.tool == Tool::Sccache && is_rust && !is_nested()).then_some(())?;
    let path = env::var_os("PATH")?;
    let mut found = os::programs_on_path("sccache".as_ref(), &path);
    let real = found.find(|it| !os::is_own_program(it))?;
    let args = [&[name.to_owned()], args].concat();
    Some(Compiler::at(real.clone(), real.into(), &args).exec_uncached())
}
