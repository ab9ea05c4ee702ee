//! What a unit's files ask `__has_builtin`.

use recut_cmdline::Bypass;

use super::recorder::Recorder;
use crate::has_builtin::{BuiltinQueries, QueryMacros, arguments, usual_arguments};
use crate::run::Entered;

impl Recorder<'_> {
    pub(super) fn check_builtin_queries(
        &self,
        entered: &[Entered],
    ) -> Result<BuiltinQueries, Bypass> {
        const INTRICATE: Bypass = Bypass::TextTooIntricate;
        let (text, probe) = (self.run.text, &self.run.toolchain.probe);
        let query_macros = QueryMacros::of(text).ok_or(INTRICATE)?;
        let are_all_usual = query_macros.are_all_usual();
        let mut unusual = Vec::new();
        for Entered { file, facts, .. } in entered {
            let read = || self.view.read(file).ok_or(Bypass::InputChanged);
            if !are_all_usual {
                unusual.extend(
                    arguments(&read()?, |name| query_macros.contains(name)).ok_or(INTRICATE)?,
                );
            } else if facts.builtin_arguments.get().is_none() {
                let _ = facts
                    .builtin_arguments
                    .set(usual_arguments(&read()?).ok_or(INTRICATE)?);
            }
        }
        let usual = entered
            .iter()
            .filter_map(|file| file.facts.builtin_arguments.get());
        let builtin_queries = query_macros.builtin_queries(text, usual.flatten().chain(&unusual));
        builtin_queries.check(text, probe)?;
        Ok(builtin_queries)
    }
}
