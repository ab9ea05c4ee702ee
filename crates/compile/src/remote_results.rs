//! Taking a result from a remote.

use recut_files::{Input, Seen, View};
use recut_records::remote::Remote;
use recut_records::{Entry, StoredResult};

use crate::compile::Compile;

/// Downloads the result of an entry that the remote has listed with these inputs.
pub fn fetch(
    compile: &Compile,
    view: &View,
    remote: &Remote,
    entry: &Entry,
    inputs: &[Input],
) -> Option<StoredResult> {
    let Seen::File(source) = view.look(&compile.unit.source_path()).seen else {
        return None;
    };
    // Remotes are untrusted, and a list of inputs without the source would match after any edit.
    let is_source = |input: &&Input| input.is_read() && input.real_path() == Some(&source.real);
    inputs.iter().find(is_source)?;
    let stored = remote.fetch_result(&entry.result);
    compile.runner.keep_alive();
    stored
}
