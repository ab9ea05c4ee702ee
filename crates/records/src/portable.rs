//! Results that serve any checkout: manifests whose paths start at the working folder.
//!
//! They only lead to a result. A checkout that finds one copies the state into its own manifest.

use std::borrow::Cow;
use std::io;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::Portable;
use recut_files::{Expectation, Input, Seen, Snapshot, View, join};
use recut_ninja::normalise;
use rustc_hash::FxHashSet;

use crate::cache::Cache;
use crate::manifest::{Entry, Manifest, PORTABLE_MANIFESTS};
use crate::migration;

fn is_mapped(portable: &Portable, path: &[u8]) -> bool {
    portable
        .mapped
        .iter()
        .any(|prefix| path.starts_with(prefix))
}

/// The input under another path, with `respell` applied to the real paths in it.
pub fn respelled(input: &Input, path: BString, respell: impl Fn(&[u8]) -> BString) -> Input {
    let real = input
        .real_path()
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

/// Portable inputs as a request in `folder` has them.
pub fn in_folder<'a>(general: impl IntoIterator<Item = &'a Input>, folder: &[u8]) -> Vec<Input> {
    let local = general
        .into_iter()
        .map(|it| resolved(it, folder).into_owned());
    Input::sorted(local.collect())
}

/// Whether nothing about these inputs depends on where `folder` is.
pub fn is_self_contained<'a>(
    portable: &Portable,
    view: &View,
    general: impl IntoIterator<Item = &'a Input>,
    folder: &[u8],
) -> bool {
    let (relative, absolute): (Vec<_>, Vec<_>) = general
        .into_iter()
        .partition(|it| relative_name(it).is_some());
    // Compilers notice when two names are one file, as they would not be elsewhere.
    let outside: FxHashSet<_> = absolute.iter().filter_map(|it| it.real_path()).collect();
    let local: Vec<_> = relative.iter().map(|it| resolved(it, folder)).collect();
    let has_shorter_name = |(general, local): (&&Input, &Cow<Input>)| {
        let spelled_length = relative_name(general).map_or(0, <[u8]>::len);
        local
            .real_path()
            .is_some_and(|real| real.len() < spelled_length)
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
            .filter_map(|it| it.real_path())
            .any(|real| outside.contains(real))
        && !absolute
            .iter()
            .any(|it| it.is_read() && is_mapped(portable, &it.path))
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
) -> Option<(Entry, Vec<Input>, Snapshot)> {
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
) -> Option<(Entry, Vec<Input>, Snapshot)> {
    let mut states = manifest.states.iter().filter(|state| wanted(&state.entry));
    states.find_map(|state| {
        let general = || manifest.inputs_of(state);
        // Relative paths sort first, and are the likeliest to differ.
        let is_there = general().all(|input| view.finds(&resolved(input, folder)));
        let is_usable = || portable.is_none_or(|it| is_self_contained(it, view, general(), folder));
        (is_there && is_usable()).then_some(())?;
        let inputs = in_folder(general(), folder);
        let snapshot = view.snapshot(&inputs).ok()?;
        Some((state.entry, inputs, snapshot))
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
