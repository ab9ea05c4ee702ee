//! What a unit's files ask `__has_builtin`.

use recut_cmdline::Bypass;

use super::recorder::Recorder;
use crate::has_builtin::{Askers, Questions, arguments, usual_arguments};
use crate::run::Entered;

impl Recorder<'_> {
    pub(super) fn check_builtin_questions(&self, entered: &[Entered]) -> Result<Questions, Bypass> {
        const INTRICATE: Bypass = Bypass::TextTooIntricate;
        let (text, probe) = (self.run.text, &self.run.toolchain.probe);
        let askers = Askers::of(text).ok_or(INTRICATE)?;
        let are_all_usual = askers.are_all_usual();
        let mut unusual = Vec::new();
        for Entered { file, facts, .. } in entered {
            let read = || self.view.read(file).ok_or(Bypass::InputChanged);
            if !are_all_usual {
                unusual.extend(arguments(&read()?, |name| askers.contains(name)).ok_or(INTRICATE)?);
            } else if facts.builtin_arguments.get().is_none() {
                let _ = facts
                    .builtin_arguments
                    .set(usual_arguments(&read()?).ok_or(INTRICATE)?);
            }
        }
        let usual = entered
            .iter()
            .filter_map(|file| file.facts.builtin_arguments.get());
        let questions = askers.questions(text, usual.flatten().chain(&unusual));
        questions.check(text, probe)?;
        Ok(questions)
    }
}
