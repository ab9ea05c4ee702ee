//! Recording inputs so that another checkout can use them too.

use bstr::BString;
use recut_cmdline::{Call, Portable, relative_path};
use recut_files::{Input, View};
use recut_records::portable::{in_folder, is_self_contained, respelled};

use crate::preprocessed::unentered_files;

/// Put before the working folder while inputs are recorded. It does not change where a path leads,
/// and marks those that came from relative names: an absolute name may lie under that folder too.
const MARK: &[u8] = b"/.//./";

/// The call from which to record inputs for [`unmark`].
pub fn marked(call: &Call) -> Call {
    Call {
        folder: [MARK, &call.folder].concat().into(),
        ..call.clone()
    }
}

/// A path of a [`marked`] call, as the plain call has it.
pub fn unmarked(path: &[u8]) -> &[u8] {
    path.strip_prefix(MARK).unwrap_or(path)
}

/// From the inputs of a [`marked`] call: those of `call`, and their portable form if they have one.
pub fn unmark(
    inputs: &[Input],
    view: &View,
    call: &Call,
    portable: Option<&Portable>,
    text: &[u8],
) -> (Vec<Input>, Option<Vec<Input>>) {
    let to_portable = |input: &Input| {
        let Some(path) = input.path.strip_prefix(MARK) else {
            return input.clone();
        };
        // A lookup beside a file of the working folder has lost the last slash.
        let relative = path.strip_prefix(call.folder.as_slice()).unwrap_or(path);
        respelled(input, [b"./", relative].concat().into(), |real| {
            relative_path(&call.folder, real)
        })
    };
    let general: Vec<_> = inputs.iter().map(to_portable).collect();
    let own = in_folder(&general, &call.folder);
    // No input shows a name that only `#line` gives, and another checkout's map may apply to it.
    let may_map_line_name = |portable: &Portable| {
        let is_absolute = |name: &BString| {
            name.starts_with(b"/") && !name.ends_with(b"//") && *name != call.invocation.source
        };
        !portable.mapped.is_empty() && unentered_files(text).iter().any(is_absolute)
    };
    let is_portable = portable.is_some_and(|it| {
        is_self_contained(it, view, &general, &call.folder) && !may_map_line_name(it)
    });
    (own, is_portable.then_some(general))
}
