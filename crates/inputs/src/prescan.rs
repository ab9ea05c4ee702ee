//! A look at a unit's own files before any compiler runs.

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Call, Probe, Role};
use recut_files::{Seen, View, join, parent};
use recut_memory::Work;
use rustc_hash::FxHashSet;

use crate::directives::HeaderName;
use crate::facts::FactsCache;

const MOST_FILES: usize = 20_000;

/// Follows plain includes from the source through the user's folders.
///
/// That starts watching them, so they are later known not to have changed during the compile. It
/// also finds a FIFO in time: the compiler and the preprocessor cannot both read one. Returns
/// the paths that it looked at.
pub fn prescan(
    view: &View,
    facts: &FactsCache,
    call: &Call,
    probe: &Probe,
) -> Result<Vec<BString>, Bypass> {
    let invocation = &call.invocation;
    let folders = invocation
        .values(Role::IncludeDir)
        .chain(probe.backend_values(Role::IncludeDir))
        .chain(call.environment.include_folders())
        .map(|folder| join(&call.folder, folder))
        .filter(|folder| matches!(view.look(folder).seen, Seen::Folder { .. }));
    let mut scan = Prescan {
        view,
        folders: folders.collect(),
        asked: FxHashSet::default(),
        pending: Vec::new(),
        looked_at: Vec::new(),
    };
    for name in invocation
        .values(Role::ForcedInclude)
        .chain(probe.backend_values(Role::ForcedInclude))
        .chain([invocation.source.as_slice()])
    {
        scan.look_for(
            &HeaderName {
                text: name.into(),
                is_quoted: true,
            },
            &call.folder,
        )?;
    }

    let mut name_macros: Vec<(BString, HeaderName)> = invocation
        .values(Role::Macro)
        .filter_map(|definition| definition.split_once_str("="))
        .filter_map(|(name, body)| Some((name.into(), HeaderName::parse(body)?.0)))
        .collect();
    let mut scanned = FxHashSet::default();
    while let Some(path) = scan.pending.pop().filter(|_| scanned.len() < MOST_FILES) {
        let Seen::File(file) = view.look(&path).seen else {
            continue;
        };
        let _reservation = recut_memory::reserve(Work::Scanning, file.stamp.size)?;
        let Some(facts) = scanned
            .insert(file.real.clone())
            .then(|| facts.of(view, &file))
            .flatten()
        else {
            continue;
        };
        name_macros.extend_from_slice(&facts.name_macros);
        let computed = facts.computed_includes.iter().flat_map(|word| {
            name_macros
                .iter()
                .filter(move |(name, _)| name == word)
                .map(|(_, header)| header)
        });
        for name in facts
            .lookups
            .iter()
            .map(|lookup| &lookup.name)
            .chain(computed)
        {
            scan.look_for(name, parent(&path))?;
        }
    }
    Ok(scan.looked_at)
}

struct Prescan<'a> {
    view: &'a View<'a>,
    folders: Vec<BString>,
    asked: FxHashSet<BString>,
    pending: Vec<BString>,
    looked_at: Vec<BString>,
}

impl Prescan<'_> {
    /// Tries every folder, as the order of the search is not known yet.
    fn look_for(&mut self, name: &HeaderName, includer_folder: &[u8]) -> Result<(), Bypass> {
        let is_new = !self.asked.contains(&name.text) && self.asked.insert(name.text.clone());
        let searched = self
            .folders
            .iter()
            .filter(|_| is_new)
            .map(|folder| folder.as_slice());
        let beside = (name.is_quoted || name.text.starts_with(b"/")).then_some(includer_folder);
        for folder in beside.into_iter().chain(searched) {
            let mut path = join(folder, &name.text);
            match self.view.look(&path).seen {
                Seen::Special => return Err(Bypass::SpecialInput),
                Seen::File(_) => self.pending.push(path.clone()),
                Seen::Absent { missing_length, .. } => path.truncate(missing_length),
                Seen::Folder { .. } => {}
            }
            self.looked_at.push(path);
        }
        Ok(())
    }
}
