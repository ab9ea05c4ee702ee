//! The key of a link.

use blake3::Hash;
use bstr::ByteSlice;
use recut_cmdline::{Bypass, EXTRA_FILES, LinkCall};
use recut_files::{Seen, View, join};
use recut_store::codec;
use recut_system as os;

/// The programs are not part of it: they are inputs like any other file that the link reads.
pub fn key(call: &LinkCall, view: &View) -> Result<Hash, Bypass> {
    let listed = call.variables.get(EXTRA_FILES).into_iter();
    let digest = |path| match view.look(&join(&call.folder, path)).seen {
        Seen::File(file) => view.digest(&file),
        _ => None,
    };
    let extra_files = listed.flat_map(|list| list.split_str(":")).map(digest);
    let extra_files = extra_files
        .collect::<Option<Vec<_>>>()
        .ok_or(Bypass::ExtraFile)?;
    // LTO compiles during the link.
    let is_native = call.args().iter().any(|arg| arg.contains_str("=native"));
    Ok(codec::digest(&(
        call.key(),
        extra_files,
        is_native.then(os::processor_model),
    )))
}
