//! The preprocessor run that shows which files a compile reads.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::environment::EPOCH;
use crate::tables::listed;
use crate::{Call, Family, Flag, Invocation, Language, POSIX_QUOTING, Probe, Role};

/// What the time macros expand to in that run, so that a real use can be told from a mention.
pub const TIME_MARKER: &str = "recut:time-macro:5c1f";
/// The same for `__DATE__`, which stays the same long enough to be an input.
pub const DATE_MARKER: &str = "recut:date-macro:5c1f";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PreprocessPlan {
    /// Where the preprocessed text goes. Files whose names start with this are free to use too.
    pub output: BString,
    /// Where to write the depfile that the compile would, if the call asks for one.
    pub depfile: Option<BString>,
    family: Family,
    date_is_fixed: bool,
    prints_includes: bool,
    /// Flags that choose one of several passes over the source.
    pass: Vec<BString>,
    /// It is read in place of the source and any forced includes.
    stand_in: Option<BString>,
    /// A forced include that exists only in precompiled form, and the header that was precompiled.
    pub substitute: Option<(BString, BString)>,
}

impl PreprocessPlan {
    pub fn new(call: &Call, probe: &Probe, output: BString) -> Self {
        let has_epoch = call
            .environment
            .get(EPOCH)
            .is_some_and(|value| !value.is_empty());
        let date_is_fixed = has_epoch && probe.honours_source_date_epoch();
        Self {
            output,
            depfile: None,
            stand_in: None,
            substitute: None,
            family: probe.family,
            date_is_fixed,
            prints_includes: probe.language == Language::Cuda,
            pass: Vec::from_iter(
                probe
                    .architectures
                    .first()
                    .map(|_| "--cuda-host-only".into()),
            ),
        }
    }

    /// Also prints each `#include` that is obeyed, with its macros expanded.
    pub fn with_includes(self) -> Self {
        Self {
            prints_includes: true,
            ..self
        }
    }

    /// `source` has line markers, and the extension of the call's own.
    pub fn with_stand_in(self, source: BString) -> Self {
        Self {
            stand_in: Some(source),
            ..self
        }
    }

    pub fn for_device(&self, architecture: &[u8]) -> Self {
        let only = [b"--offload-arch=", architecture].concat().into();
        Self {
            output: [&self.output, &b"."[..], architecture].concat().into(),
            pass: vec![
                "--cuda-device-only".into(),
                "--no-offload-arch=all".into(),
                only,
            ],
            ..self.clone()
        }
    }

    pub fn args(&self, invocation: &Invocation) -> Vec<BString> {
        let is_included = |flag: &Flag| {
            use Role::{BackendInclude, ForcedInclude, PrecompiledInput};
            matches!(flag.role, ForcedInclude | BackendInclude | PrecompiledInput)
        };
        let is_kept = |flag: &&Flag| {
            !listed(&["-P", "-Wp,-P", "-fpch-preprocess"], &flag.word)
                && !listed(&["showIncludes*", "WX"], &flag.word[1..])
                && flag.role != Role::NamedOutput
                && (self.depfile.is_some() || !flag.word.starts_with(b"-fdeps-"))
                && (!is_included(flag) || self.stand_in.is_none())
                && flag.value() != b"-emit-pch"
        };
        let flags = invocation.flags.iter().filter(is_kept);
        // Ahead of the user's flags, so that a definition that a wrapper or `-Wp,` adds wins.
        let mut args: Vec<BString> = self.time_markers(invocation).collect();
        for flag in flags {
            match &self.substitute {
                Some((name, header)) if flag.name() == b"-include" && flag.value() == name => {
                    args.extend(["-include".into(), header.clone()]);
                }
                _ => args.extend(flag.words().filter_map(without_errors)),
            }
        }
        let dump = match invocation.is_msvc_style {
            true => ["/P", "/clang:-dD", "-Xclang=-v"],
            false => ["-E", "-dD", "-Wp,-v"],
        };
        args.extend(dump.map(Into::into));
        if self.prints_includes {
            args.push(
                if invocation.is_msvc_style {
                    "/clang:-dI"
                } else {
                    "-dI"
                }
                .into(),
            );
        }
        args.push("-Wno-builtin-macro-redefined".into());
        args.extend_from_slice(&self.pass);
        if self.family == Family::Clang {
            args.push("-Qunused-arguments".into());
            args.extend(self.stand_in.iter().map(|_| "-Wno-gnu-line-marker".into()));
        }
        if let Some(path) = &self.depfile {
            args.extend(invocation.depfile_args(self.family, path));
        }
        let source = self.stand_in.as_ref().unwrap_or(&invocation.source).clone();
        if invocation.is_msvc_style {
            args.insert(0, POSIX_QUOTING.into());
            let output = [&b"/Fi"[..], &self.output].concat().into();
            args.extend([output, "--".into(), source]);
        } else {
            args.extend([source, "-o".into(), self.output.clone()]);
        }
        args
    }

    pub(crate) fn time_markers(&self, invocation: &Invocation) -> impl Iterator<Item = BString> {
        let names = ["__TIMESTAMP__", "__DATE__", "__TIME__"];
        let set_by_user = |name: &str| {
            invocation
                .values(Role::Macro)
                .any(|value| value.split_str("=").next() == Some(name.as_bytes()))
        };
        names
            .into_iter()
            .take(if self.date_is_fixed { 1 } else { names.len() })
            .filter(move |name| !set_by_user(name))
            .map(|name| match name {
                "__DATE__" => format!("-D{name}=\"{DATE_MARKER}\"").into(),
                _ => format!("-D{name}=\"{TIME_MARKER}\"").into(),
            })
    }
}

/// `-E` ignores some pragmas, so it may warn where the compile does not. That must not fail it.
pub(crate) fn without_errors(word: &BString) -> Option<BString> {
    match word.as_slice() {
        b"-Werror" => None,
        b"-pedantic-errors" => Some("-pedantic".into()),
        _ => Some(
            word.strip_prefix(b"-Werror=")
                .map_or(word.clone(), |name| [b"-W", name].concat().into()),
        ),
    }
}

/// Where the preprocessor looks for headers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchPath {
    /// Searched first, for `"name"` only.
    pub quoted: Vec<BString>,
    pub angled: Vec<BString>,
    /// Left out because they do not exist.
    pub missing: Vec<BString>,
    /// Left out because they are another folder of the list.
    pub duplicates: Vec<BString>,
}

impl SearchPath {
    /// Splits the preprocessor's standard error into the search path and the diagnostics.
    pub fn split_from(stderr: &[u8]) -> Option<(Self, BString)> {
        let mut search = Self::default();
        let mut diagnostics = BString::default();
        let mut lines = stderr.lines_with_terminator();
        let mut listing_angled = None;
        loop {
            let whole = lines.next()?;
            let line = whole.strip_suffix(b"\n")?;
            let folder = |label: &str| line.strip_prefix(label.as_bytes())?.strip_suffix(b"\"");
            if let Some(folder) = folder("ignoring nonexistent directory \"") {
                search.missing.push(folder.into());
            } else if let Some(folder) = folder("ignoring duplicate directory \"") {
                search.duplicates.push(folder.into());
            } else {
                match (line, listing_angled) {
                    (b"#include \"...\" search starts here:", _) => listing_angled = Some(false),
                    (b"#include <...> search starts here:", _) => listing_angled = Some(true),
                    (b"End of search list.", _) => break,
                    ([b' ', folder @ ..], Some(false)) => search.quoted.push(folder.into()),
                    ([b' ', folder @ ..], Some(true)) => search.angled.push(folder.into()),
                    (_, Some(_)) => return None,
                    _ if line.starts_with(b"clang -cc1 version ") => {}
                    _ if line.starts_with(b"  as it is a non-system directory") => {}
                    _ => diagnostics.extend_from_slice(whole),
                }
            }
        }
        diagnostics.extend_from_slice(lines.as_bytes());
        Some((search, diagnostics))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::tests::call;
    use crate::probe::tests::gcc_probe;
    use crate::words;

    #[test]
    fn the_search_path_is_kept_apart_from_diagnostics() {
        let stderr = b"cc1: warning: early\nignoring nonexistent directory \"gone\"\n\
            ignoring duplicate directory \"inc/\"\n#include \"...\" search starts here:\n q\n\
            #include <...> search starts here:\n inc\n /usr/include\nEnd of search list.\nlate\n";
        let (search, diagnostics) = SearchPath::split_from(stderr).unwrap();
        let expected = SearchPath {
            quoted: words("q"),
            angled: words("inc /usr/include"),
            missing: words("gone"),
            duplicates: words("inc/"),
        };
        assert_eq!(search, expected);
        assert_eq!(diagnostics, "cc1: warning: early\nlate\n");
        assert_eq!(SearchPath::split_from(b"no list\n"), None);
    }

    #[test]
    fn the_run_writes_only_where_it_is_told() {
        let call = call("-c a.c -P -D__DATE__=1 -MMD -o out.o");
        let mut plan = PreprocessPlan::new(&call, &gcc_probe("").unwrap(), "t.i".into());
        plan.depfile = Some("t.d".into());
        let expected = format!(
            "-D__TIMESTAMP__=\"{TIME_MARKER}\" -D__TIME__=\"{TIME_MARKER}\" -D__DATE__=1 -E -dD \
             -Wp,-v -Wno-builtin-macro-redefined -MMD -MF t.d -MQ out.o a.c -o t.i"
        );
        assert_eq!(plan.args(&call.invocation), words(&expected));
    }
}
