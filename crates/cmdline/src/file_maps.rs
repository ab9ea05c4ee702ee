//! Keeps `-ffile-prefix-map` and `-fmacro-prefix-map` working under `base_dir`.
//!
//! A map of `/home/me/src` no longer matches once the source is called `../src/a.c`, and `__FILE__`
//! would change. So each such map is given again, for the relative name of its folder.

use bstr::{BString, ByteSlice};

use crate::Flag;
use crate::base_dir::is_under;
use crate::tables::listed;

/// Gives the name of an absolute path from the working folder.
type Relative<'a> = &'a dyn Fn(&[u8]) -> BString;

pub(crate) struct FileMaps<'a> {
    /// Old and new prefixes.
    maps: Vec<(&'a [u8], &'a [u8])>,
    /// The highest mapped folder that holds the working one. Paths under it are spelled through it,
    /// as `../build/made.c` rather than `made.c`.
    top: Option<&'a [u8]>,
}

fn halves(flag: &Flag) -> Option<(&[u8], &[u8])> {
    let is_map = listed(&["-ffile-prefix-map=", "-fmacro-prefix-map="], flag.name());
    flag.value().split_once_str("=").filter(|_| is_map)
}

impl<'a> FileMaps<'a> {
    /// `None` if no map concerns a folder under a base.
    pub fn new(
        flags: &'a [Flag],
        folder: &[u8],
        is_in_base: &dyn Fn(&[u8]) -> bool,
    ) -> Option<Self> {
        let all = flags.iter().filter_map(halves);
        let maps: Vec<_> = all.filter(|(old, _)| is_in_base(old)).collect();
        let above = maps
            .iter()
            .map(|map| map.0)
            .filter(|old| is_under(folder, old));
        let top = above.min_by_key(|old| old.len());
        (!maps.is_empty()).then_some(Self { maps, top })
    }

    pub fn respell(&self, path: &[u8], relative: Relative) -> BString {
        let through_top = self.top.filter(|top| is_under(path, top)).and_then(|top| {
            let rest = path.strip_prefix(top.strip_suffix(b"/").unwrap_or(top))?;
            Some([&relative(top), rest].concat().into())
        });
        through_top.unwrap_or_else(|| relative(path))
    }

    /// The prefixes that do for relative names what `old` and `new` do for absolute ones.
    fn twin(&self, (old, new): (&[u8], &[u8]), relative: Relative) -> [Vec<u8>; 2] {
        let folder = old.strip_suffix(b"/").unwrap_or(old);
        [
            [&self.respell(folder, relative), &b"/"[..]].concat(),
            [new, if folder == old { b"/" } else { b"" }].concat(),
        ]
    }

    /// The flags that follow `flag`, if that is one of the maps. Its folder has another spelling
    /// through each of the `searched` folders above it.
    pub fn relative_twins(
        &self,
        flag: &Flag,
        searched: &[&[u8]],
        relative: Relative,
    ) -> Vec<BString> {
        let Some(map) = halves(flag).filter(|map| self.maps.contains(map)) else {
            return Vec::new();
        };
        let [old, new] = self.twin(map, relative);
        let mut spellings = vec![old];
        let folder = map.0.strip_suffix(b"/").unwrap_or(map.0);
        for above in searched {
            let rest = folder.strip_prefix(above.strip_suffix(b"/").unwrap_or(above));
            if let Some(rest) = rest.filter(|it| it.starts_with(b"/")) {
                let spelling = [&self.respell(above, relative), rest, b"/"].concat();
                if !spellings.contains(&spelling) {
                    spellings.push(spelling);
                }
            }
        }
        let twin = |old: &Vec<u8>| [flag.name(), old, b"=", &new].concat().into();
        spellings.iter().map(twin).collect()
    }

    /// Whether each twin does to all of the command's `paths` just what its map did.
    pub fn keep_names<'p>(
        &self,
        mut paths: impl Iterator<Item = &'p [u8]>,
        is_in_base: &dyn Fn(&[u8]) -> bool,
        relative: Relative,
    ) -> bool {
        let twins: Vec<_> = self
            .maps
            .iter()
            .map(|&it| self.twin(it, relative))
            .collect();
        let mapped = |path: &[u8], old: &[u8], new: &[u8]| {
            let path = [path, b"/"].concat();
            Some([new, path.strip_prefix(old)?].concat())
        };
        let is_kept = |path: &[u8]| {
            let now = match is_in_base(path) {
                true => self.respell(path, relative),
                false => path.into(),
            };
            let mut pairs = self.maps.iter().zip(&twins);
            pairs.all(|(map, [old, new])| mapped(path, map.0, map.1) == mapped(&now, old, new))
        };
        // The assembler maps the compiler's names again.
        let is_mapped_again = |[old, new]: &[Vec<u8>; 2]| {
            old != new && twins.iter().any(|other| other[1].starts_with(old))
        };
        paths.all(is_kept) && !twins.iter().any(is_mapped_again)
    }
}
