//! Which lookups the preprocessor made, or may have made.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use recut_cmdline::{Bypass, Family, Role};
use recut_files::parent;
use rustc_hash::FxHashSet;

use super::recorder::{Recorder, SearchRules};
use crate::directives::HeaderName;
use crate::facts::Lookup;
use crate::preprocessed::MarkedFiles;
use crate::run::{Entered, Run};
use crate::text_checks::check_apart_from_date;
use crate::{has_include, pragmas, preprocessed};

impl Recorder<'_> {
    pub(super) fn follow_preprocessor(&mut self) -> Result<(Vec<Entered>, MarkedFiles), Bypass> {
        let run = self.run;
        if !run.text.starts_with(b"# ") {
            // A wrapper's flag has taken the line markers away, or overruled `-E`.
            return Err(Bypass::PreprocessorFailed);
        }
        check_apart_from_date(run.text, &run.toolchain.probe)?;
        let marked = preprocessed::marked_files(run.text);
        let names = std::iter::once(&run.call.invocation.source).chain(&marked.entered);
        let entered = names
            .map(|name| self.enter(name))
            .collect::<Result<Vec<_>, _>>()?;

        self.check_pragma_macros(&entered)?;
        self.repeat_forced_includes()?;
        self.repeat_plain_lookups(&entered)?;
        self.repeat_computed_includes(&entered)?;
        self.repeat_indirect_tests(&entered)?;
        if self.has_microsoft_lookups() {
            self.repeat_microsoft_lookups(&entered)?;
        }
        self.record_twins(&entered)?;
        Ok((entered, marked))
    }

    fn has_microsoft_lookups(&self) -> bool {
        self.run.call.invocation.is_msvc_style || self.run.toolchain.probe.has_microsoft_lookups()
    }

    /// Fails if a compile may see macros that the preprocessor alone did not.
    fn check_pragma_macros(&self, entered: &[Entered]) -> Result<(), Bypass> {
        let read = |name: &[u8]| {
            let file = entered.iter().find(|it| it.spelled == name)?;
            self.view.read(&file.file)
        };
        let text = self.run.text;
        let are_hidden = pragmas::hide_macros(text, &self.run.toolchain.probe);
        match are_hidden && !pragmas::define_only_unused_macros(text, read) {
            true => Err(Bypass::PragmaTarget),
            false => Ok(()),
        }
    }

    fn repeat_forced_includes(&mut self) -> Result<(), Bypass> {
        let Run {
            call, toolchain, ..
        } = *self.run;
        let makes_header = self.run.side_files.makes_header();
        let rules = SearchRules {
            precompiled_suffixes: match toolchain.probe.family {
                Family::Gcc => self.precompiled_suffixes(true),
                _ => &[".gch", ".pch"],
            },
            ..SearchRules::default()
        };
        for name in call.invocation.values(Role::ForcedInclude) {
            self.search(name, Some(&call.folder), rules)?;
        }
        // Clang's driver has already looked for a precompiled form of these. When a header is being
        // precompiled, the file beside it may be the output.
        let past_driver = if makes_header {
            SearchRules::default()
        } else {
            rules
        };
        for name in toolchain.probe.backend_values(Role::ForcedInclude) {
            self.search(name, Some(&call.folder), past_driver)?;
        }
        if toolchain.probe.family == Family::Gcc {
            self.search(b"stdc-predef.h", None, rules)?;
        }
        Ok(())
    }

    fn repeat_plain_lookups(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let mut done = FxHashSet::default();
        for (position, includer) in entered.iter().enumerate() {
            for lookup @ Lookup {
                name,
                is_next,
                is_test,
            } in &includer.facts.lookups
            {
                let beside = (name.is_quoted || *is_next).then(|| parent(&includer.path));
                if done.insert((lookup, beside)) {
                    let rules = SearchRules {
                        is_exhaustive: *is_next,
                        // The prescan does not reach system headers, so insisting on their tests
                        // would refuse any first build that searches a busy folder.
                        is_silent: *is_test && !includer.path.starts_with(b"/usr/"),
                        precompiled_suffixes: self.precompiled_suffixes(position == 0 && !is_test),
                    };
                    self.search(&name.text, beside, rules)?;
                }
            }
        }
        Ok(())
    }

    /// Line markers do not show the name that a macro gave: GCC may print the target of a link, and
    /// a header that is skipped has no marker.
    fn repeat_computed_includes(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let computes = |file: &&Entered| !file.facts.computed_includes.is_empty();
        if !entered.iter().any(|file| computes(&file)) {
            return Ok(());
        }
        // Under MSVC's rules it may start beside any open file.
        let starts_anywhere = self.has_microsoft_lookups();
        let includers: BTreeSet<_> = entered
            .iter()
            .filter(|file| starts_anywhere || computes(file))
            .map(|file| parent(&file.path))
            .collect();
        let macros = entered
            .iter()
            .flat_map(|file| &file.facts.computed_includes);
        let definitions = preprocessed::definitions(self.run.text);
        let names = match has_include::included_names(definitions, macros) {
            Some(names) => names,
            None => self.obeyed_computed_includes(entered)?,
        };
        let names: BTreeSet<_> = names.iter().map(|name| name.text.as_slice()).collect();
        let precompiled_suffixes = self.precompiled_suffixes(computes(&&entered[0]));
        self.search_from_all(
            names,
            &includers,
            SearchRules {
                precompiled_suffixes,
                ..SearchRules::default()
            },
        )
    }

    /// All that the files with a computed include have included.
    fn obeyed_computed_includes(&self, entered: &[Entered]) -> Result<Vec<HeaderName>, Bypass> {
        let plain = entered
            .iter()
            .filter(|it| it.facts.computed_includes.is_empty());
        let plain: FxHashSet<_> = plain.map(|it| &it.spelled).collect();
        let text = (self.run.text_with_includes)()?;
        let obeyed = preprocessed::obeyed_includes(&text).into_iter();
        let computed =
            obeyed.filter(|(includer, _)| !plain.contains(&preprocessed::unescape(includer)));
        Ok(computed.map(|(_, name)| name).collect())
    }

    fn repeat_indirect_tests(&mut self, entered: &[Entered]) -> Result<(), Bypass> {
        let calls = || entered.iter().flat_map(|file| &file.facts.calls);
        let flags = self
            .run
            .call
            .invocation
            .flags
            .iter()
            .chain(&self.run.toolchain.probe.backend_flags);
        let is_indirect = entered.iter().any(|file| file.facts.wraps_has_include)
            || calls().any(|(callee, _)| has_include::is_builtin_test(callee))
            || flags
                .flat_map(|flag| flag.words())
                .any(|word| word.contains_str("__has_include"));
        if !is_indirect {
            return Ok(());
        }
        let names = has_include::indirect_names(preprocessed::definitions(self.run.text), calls())?;
        let (quoted, angled): (Vec<&HeaderName>, Vec<_>) =
            names.iter().partition(|name| name.is_quoted);
        // A macro is expanded in the file that uses it, which may be any.
        let everywhere = entered.iter().map(|file| parent(&file.path)).collect();
        let rules = SearchRules {
            is_silent: true,
            ..SearchRules::default()
        };
        self.search_from_all(
            quoted.iter().map(|name| name.text.as_slice()),
            &everywhere,
            rules,
        )?;
        self.search_from_all(
            angled.iter().map(|name| name.text.as_slice()),
            &BTreeSet::new(),
            rules,
        )
    }

    /// Only GCC looks for a precompiled header unasked, only for an include in the source, and
    /// not while it makes one.
    fn precompiled_suffixes(&self, in_source: bool) -> &'static [&'static str] {
        let is_gcc = self.run.toolchain.probe.family == Family::Gcc;
        if in_source && is_gcc && !self.run.side_files.makes_header() {
            &[".gch"]
        } else {
            &[]
        }
    }
}
