//! Results that serve any checkout: manifests whose paths start at the working folder.
//!
//! They only lead to a result. A checkout that finds one copies the state into its own manifest.

mod compressed;

use std::borrow::Cow;
use std::io;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::{Call, Portable, relative_path};
use recut_ninja::normalise;
use recut_protocol::Outputs;
use recut_store::Kind;
use rustc_hash::FxHashSet;

use crate::cache::Cache;
use crate::files::{Expectation, Input, Seen, View, Vouch, join};
use crate::inputs::{self, Recorded};
use crate::manifest::{Entry, Manifest};
use crate::migration;

pub const PORTABLE_MANIFESTS: Kind = Kind {
    name: "portable-manifests",
    version: 2,
};

/// Goes before the working folder while inputs are recorded. It leads nowhere else, and shows
/// which paths came from relative names: an absolute name may lie under that folder too.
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

/// Makes the inputs of a [`marked`] call those of `call`, and adds their portable form.
pub fn unmark(
    recorded: &mut Recorded,
    view: &View,
    call: &Call,
    portable: Option<&Portable>,
    text: &[u8],
) {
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
    let general: Vec<_> = recorded.inputs.iter().map(to_portable).collect();
    recorded.inputs = in_folder(&general, &call.folder);
    // No input shows a name that only `#line` gives, and another checkout's map may apply to it.
    let may_map_line_name = |portable: &Portable| {
        let is_absolute = |name: &BString| {
            name.starts_with(b"/") && !name.ends_with(b"//") && *name != call.invocation.source
        };
        !portable.mapped.is_empty() && inputs::unentered_files(text).iter().any(is_absolute)
    };
    recorded.portable_inputs = portable
        .filter(|it| is_self_contained(it, view, &general, &call.folder) && !may_map_line_name(it))
        .map(|_| general);
}

fn is_mapped(portable: &Portable, path: &[u8]) -> bool {
    portable
        .mapped
        .iter()
        .any(|prefix| path.starts_with(prefix))
}

pub fn real_path(input: &Input) -> Option<&BString> {
    match &input.expected {
        Expectation::Absent => None,
        Expectation::Folder { real }
        | Expectation::Exists { real }
        | Expectation::Twin { real, .. }
        | Expectation::Contents { real, .. } => Some(real.as_ref().unwrap_or(&input.path)),
    }
}

fn respelled(input: &Input, path: BString, respell: impl Fn(&[u8]) -> BString) -> Input {
    let real = real_path(input)
        .map(|real| respell(real))
        .filter(|real| *real != path);
    let expected = match input.expected {
        Expectation::Absent => Expectation::Absent,
        Expectation::Folder { .. } => Expectation::Folder { real },
        Expectation::Exists { .. } => Expectation::Exists { real },
        Expectation::Contents { digest, .. } => Expectation::Contents { real, digest },
        Expectation::Twin {
            ref other,
            compared_by,
            is_same,
            ..
        } => Expectation::Twin {
            real,
            other: respell(other),
            compared_by,
            is_same,
        },
    };
    Input { path, expected }
}

/// The name that the compiler used, if it was relative.
fn relative_name(input: &Input) -> Option<&[u8]> {
    let name = input.path.strip_prefix(b"./")?;
    Some(name.strip_prefix(b"/").unwrap_or(name))
}

fn resolved<'a>(input: &'a Input, folder: &[u8]) -> Cow<'a, Input> {
    let path = match relative_name(input) {
        None => return Cow::Borrowed(input),
        Some(b"") => folder.into(),
        Some(name) => [folder.strip_suffix(b"/").unwrap_or(folder), b"/", name]
            .concat()
            .into(),
    };
    Cow::Owned(respelled(input, path, |real| {
        normalise(&join(folder, real))
    }))
}

fn in_folder<'a>(general: impl IntoIterator<Item = &'a Input>, folder: &[u8]) -> Vec<Input> {
    let local = general
        .into_iter()
        .map(|it| resolved(it, folder).into_owned());
    Input::sorted(local.collect())
}

/// Whether nothing about these inputs depends on where `folder` is.
fn is_self_contained<'a>(
    portable: &Portable,
    view: &View,
    general: impl IntoIterator<Item = &'a Input>,
    folder: &[u8],
) -> bool {
    let (relative, absolute): (Vec<_>, Vec<_>) = general
        .into_iter()
        .partition(|it| relative_name(it).is_some());
    // Compilers notice when two names are one file, as they would not be elsewhere.
    let outside: FxHashSet<_> = absolute.iter().filter_map(|it| real_path(it)).collect();
    let local: Vec<_> = relative.iter().map(|it| resolved(it, folder)).collect();
    let has_shorter_name = |(general, local): (&&Input, &Cow<Input>)| {
        let spelled_length = relative_name(general).map_or(0, <[u8]>::len);
        real_path(local).is_some_and(|real| real.len() < spelled_length)
    };
    // What lies beside such a file is a system header too.
    let may_have_pragma = |input: &Cow<Input>| match view.look(&input.path).seen {
        Seen::File(file) => view
            .read(&file)
            .is_none_or(|text| text.contains_str("system_header")),
        _ => true,
    };
    let may_be_respelled = portable.respells_system_headers
        && relative.iter().zip(&local).any(has_shorter_name)
        && (portable.has_relative_system_folder
            || local.iter().filter(|it| it.is_read()).any(may_have_pragma));
    !may_be_respelled
        && !local
            .iter()
            .filter_map(|it| real_path(it))
            .any(|real| outside.contains(real))
        && !absolute
            .iter()
            .any(|it| it.is_read() && is_mapped(portable, &it.path))
}

/// Whether the outputs say nothing of where they were made.
pub fn are_anonymous(outputs: &Outputs, call: &Call, portable: &Portable) -> bool {
    let object = (!portable.tolerates_folder).then_some(&outputs.object);
    // A depfile's targets are replaced on the way to the build.
    let prerequisites = outputs
        .depfile
        .iter()
        .map(|it| it.split_once_str(": ").map_or(&it[..], |it| it.1));
    let texts = [&outputs.stdout, &outputs.stderr].into_iter().chain(object);
    let mut texts = texts.map(|text| text.as_slice()).chain(prerequisites);
    let names_folder = |text: &[u8]| {
        text.contains_str(&call.folder)
            || call.logical_folder != call.folder && text.contains_str(&call.logical_folder)
    };
    outputs.others.is_empty()
        && !texts.any(names_folder)
        && !object.is_some_and(|object| compressed::may_hold(object, names_folder))
}

pub fn publish(
    cache: &Cache,
    portable: &Portable,
    general: &[Input],
    entry: Entry,
) -> io::Result<()> {
    let manifest: Manifest = cache
        .get(PORTABLE_MANIFESTS, &portable.unit_key)
        .unwrap_or_default();
    cache.put(
        PORTABLE_MANIFESTS,
        &portable.unit_key,
        &manifest.with_state(general, entry),
    )
}

pub fn withdraw(cache: &Cache, portable: &Portable) -> io::Result<()> {
    migration::withdraw(cache, PORTABLE_MANIFESTS, &portable.unit_key);
    cache.put(PORTABLE_MANIFESTS, &portable.unit_key, &Manifest::default())
}

/// The newest `wanted` entry that some checkout has stored for the inputs that `folder` has now.
pub fn find(
    cache: &Cache,
    view: &View,
    portable: &Portable,
    folder: &[u8],
    wanted: impl Fn(&Entry) -> bool,
) -> Option<(Entry, Vec<Input>, Vouch)> {
    let manifest: Manifest = cache.get(PORTABLE_MANIFESTS, &portable.unit_key)?;
    let found = find_in(&manifest, view, Some(portable), folder, wanted)?;
    cache.touch(PORTABLE_MANIFESTS, &portable.unit_key);
    Some(found)
}

/// Without `portable`, the manifest is that of this very folder.
pub fn find_in(
    manifest: &Manifest,
    view: &View,
    portable: Option<&Portable>,
    folder: &[u8],
    wanted: impl Fn(&Entry) -> bool,
) -> Option<(Entry, Vec<Input>, Vouch)> {
    let mut states = manifest.states.iter().filter(|state| wanted(&state.entry));
    states.find_map(|state| {
        let general = || manifest.inputs_of(state);
        // Relative paths sort first, and are the likeliest to differ.
        let is_there = general().all(|input| view.finds(&resolved(input, folder)));
        let is_usable = || portable.is_none_or(|it| is_self_contained(it, view, general(), folder));
        (is_there && is_usable()).then_some(())?;
        let inputs = in_folder(general(), folder);
        let vouch = view.vouch_for(&inputs).ok()?;
        Some((state.entry, inputs, vouch))
    })
}

/// A guess at the result that a request in `folder` would find, by the files that were read.
pub fn likeliest(manifest: &Manifest, view: &View, folder: &[u8]) -> Option<Hash> {
    let likeliest = manifest.states.iter().find(|state| {
        let mut read = manifest.inputs_of(state).filter(|input| input.is_read());
        read.all(|input| view.finds(&resolved(input, folder)))
    });
    Some(likeliest?.entry.result)
}
