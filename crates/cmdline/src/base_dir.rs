//! `base_dir`: making a command's absolute paths relative, so that it reads the same in every checkout.

use bstr::{BString, ByteSlice};

use crate::file_maps::FileMaps;
use crate::flag::classify;
use crate::tables::DRIVER;
use crate::{Call, Flag, Role};

fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let names = path.split_str("/");
    names.filter(|name| !matches!(*name, b"" | b"."))
}

/// From one absolute path to another, by their text: how many steps up, and the way down.
fn route<'a>(folder: &[u8], path: &'a [u8]) -> (usize, Vec<&'a [u8]>) {
    let pairs = names(folder).zip(names(path));
    let shared = pairs.take_while(|(one, other)| one == other).count();
    let down = names(path).skip(shared).collect();
    (names(folder).count() - shared, down)
}

/// `path` as seen from `folder`, which has no links in it.
pub fn relative_path(folder: &[u8], path: &[u8]) -> BString {
    let (up, down) = route(folder, path);
    let relative = bstr::join("/", std::iter::repeat_n(&b".."[..], up).chain(down));
    match relative.first() {
        None => ".".into(),
        Some(b'-' | b'@' | b'=' | b'$') => [b"./", &relative[..]].concat().into(),
        Some(_) => relative.into(),
    }
}

pub(crate) fn is_under(path: &[u8], base: &[u8]) -> bool {
    path.starts_with(b"/") && route(base, path).0 == 0
}

/// Resolves `..` by the text alone. With symbolic links, the result may name another place.
fn resolve_parent_steps(path: &[u8]) -> BString {
    let mut kept = Vec::new();
    for name in names(path) {
        match name {
            b".." => drop(kept.pop()),
            _ => kept.push(name),
        }
    }
    [b"/", &bstr::join("/", kept)[..]].concat().into()
}

impl Call {
    /// `args` with the source and the places that are searched made relative, where they lie under
    /// one of `bases`. `is_same` says whether two absolute paths lead to one place.
    pub fn relative_args(
        &self,
        args: &[BString],
        bases: &[&[u8]],
        is_same: &dyn Fn(&[u8], &[u8]) -> bool,
    ) -> Vec<BString> {
        let flags = classify(args, DRIVER);
        let is_in_base = |path: &[u8]| bases.iter().any(|base| is_under(path, base));
        let relative = |path: &[u8]| {
            let straight = path.contains_str("/..").then(|| resolve_parent_steps(path));
            let straight = straight.filter(|straight| is_same(straight, path));
            self.shortest_way(straight.as_ref().map_or(path, |it| it), is_same)
        };
        let paths = flags.iter().filter_map(|flag| self.input_of(flag));
        let source_folder = self.invocation.source.rsplit_once_str("/").map(|it| it.0);
        let searched: Vec<_> = paths
            .clone()
            .chain(source_folder)
            .filter(|it| is_in_base(it))
            .collect();
        let maps = FileMaps::new(&flags, &self.folder, &is_in_base);
        let maps =
            maps.filter(|it| !self.is_nvcc() && it.keep_names(paths, &is_in_base, &relative));
        let mut rewritten = Vec::with_capacity(args.len());
        for flag in &flags {
            let Some(path) = self.input_of(flag).filter(|path| is_in_base(path)) else {
                rewritten.extend(flag.words().cloned());
                rewritten.extend(
                    maps.iter()
                        .flat_map(|it| it.relative_twins(flag, &searched, &relative)),
                );
                continue;
            };
            let path_now = match &maps {
                Some(maps) => maps.respell(path, &relative),
                None => relative(path),
            };
            match flag.next_word {
                Some(_) => rewritten.extend([flag.word.clone(), path_now]),
                None => rewritten.push(
                    [&flag.word[..flag.word.len() - path.len()], &path_now]
                        .concat()
                        .into(),
                ),
            }
        }
        rewritten
    }

    /// The path that `base_dir` may rewrite in a flag.
    fn input_of<'f>(&self, flag: &'f Flag) -> Option<&'f [u8]> {
        // nvcc also takes `-isystem=PATH`.
        let after_sign = flag.value().strip_prefix(b"=").filter(|_| self.is_nvcc());
        self.names_input(flag)
            .then(|| after_sign.unwrap_or(flag.value()))
    }

    fn names_input(&self, flag: &Flag) -> bool {
        match flag.role {
            Role::Operand => flag.word == self.invocation.source,
            Role::IncludeDir | Role::ForcedInclude => true,
            Role::NamedInput => true,
            Role::NamedOutput => flag.word.ends_with(b"serialize-diagnostics"),
            _ if flag.name() == b"-fprofile-instr-use=" => true,
            _ => matches!(flag.name(), b"--sysroot" | b"--sysroot=" | b"-isysroot"),
        }
    }

    /// The kernel resolves `..` in the real folder, so the logical one serves only where they agree.
    fn shortest_way(&self, path: &[u8], is_same: &dyn Fn(&[u8], &[u8]) -> bool) -> BString {
        let [real, logical] =
            [&self.folder, &self.logical_folder].map(|folder| relative_path(folder, path));
        let (up, _) = route(&self.logical_folder, path);
        let kept = names(&self.logical_folder).count() - up;
        let fork = bstr::join("/", [&b""[..]].into_iter().chain(names(path).take(kept)));
        let reached = [&self.folder, &b"/..".repeat(up)[..]].concat();
        match logical.len() < real.len() && is_same(&[&fork, &b"/"[..]].concat(), &reached) {
            true => logical,
            false => real,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::keys::tests::call;
    use crate::words;

    #[test]
    fn only_inputs_under_a_base_are_rewritten() {
        let line = "-c /src/-a.c -I/src -I /lib//x/./y -isystem/libs -DA=/src --sysroot=/lib/r \
                    -include /src/p/../h.h -o /src/a.o -fdebug-prefix-map=/src=.";
        let expected = "-c ./-a.c -I. -I ../lib/x/y -isystem/libs -DA=/src --sysroot=../lib/r \
                    -include p/../h.h -o /src/a.o -fdebug-prefix-map=/src=.";
        let rewritten = call(line).relative_args(&words(line), &[b"/src", b"/lib/"], &|_, _| false);
        assert_eq!(rewritten, words(expected));
    }

    #[test]
    fn a_map_of_file_names_is_given_again_for_the_relative_names() {
        let rewritten = |line: &str| {
            let mut call = call(line);
            (call.folder, call.logical_folder) = ("/p/build".into(), "/p/build".into());
            call.relative_args(&words(line), &[b"/p"], &|_, _| false)
        };
        assert_eq!(
            rewritten("-c /p/a.c -I/p/build -ffile-prefix-map=/p=x"),
            words("-c ../a.c -I../build -ffile-prefix-map=/p=x -ffile-prefix-map=../=x/")
        );
        // The twin would also match a path that the user typed as relative.
        assert_eq!(
            rewritten("-c /p/a.c -I../h -ffile-prefix-map=/p=x"),
            words("-c ../a.c -I../h -ffile-prefix-map=/p=x")
        );
    }

    #[test]
    fn a_linked_folder_is_left_upwards_only_where_that_ends_in_the_same_place() {
        let line = "-c /home/p/a.c";
        let mut call = call(line);
        (call.folder, call.logical_folder) = ("/disk/p/build".into(), "/home/p/build".into());
        let source = |is_same: bool| {
            let compare = |fork: &[u8], reached: &[u8]| {
                assert_eq!([fork, reached], [&b"/home/p/"[..], b"/disk/p/build/.."]);
                is_same
            };
            call.relative_args(&words(line), &[b"/home"], &compare)
                .remove(1)
        };
        assert_eq!(source(true), "../a.c");
        assert_eq!(source(false), "../../../home/p/a.c");
    }
}
