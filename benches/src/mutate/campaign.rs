//! A run of mutations on one configuration, with a cache of its own.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use recut_object::Verdict;

use super::Options;
use super::kind::{Action, Subject};
use super::mutator::Mutator;
use super::outcome::Outcome;
use super::project::{Configuration, Project};
use super::reproducer::{self, Headers, Step};
use super::tally::{Report, Round};
use super::vocabulary::Vocabulary;
use crate::caches::Recut;
use crate::files;
use crate::outline::Outline;

/// Additions are what a real history has most of.
const ACTIONS: [Action; 7] = {
    use Action::*;
    [Add, Add, Add, Alter, Alter, Remove, Reorder]
};

pub struct Campaign<'a> {
    options: &'a Options,
    label: &'a str,
    project: Project,
    recut: Recut,
    random: Rng,
    vocabulary: Vocabulary,
    original: Headers,
    /// What the plain compiler makes of each unit with the original headers.
    baseline: Vec<Outcome>,
    on_disk: Headers,
    /// Since the headers were last restored.
    steps: Vec<Step>,
}

impl<'a> Campaign<'a> {
    pub fn prepare(
        options: &'a Options,
        configuration: &'a Configuration,
        recut: Recut,
        random: Rng,
    ) -> Result<Self> {
        let project = Project::copy(configuration)?;
        let (mut vocabulary, mut original, mut baseline) =
            (Vocabulary::default(), Headers::new(), Vec::new());
        for (index, unit) in project.units.iter().enumerate() {
            let outcome = Outcome::of_compile(&project, index, None)?;
            ensure!(
                outcome.succeeded(),
                "{} does not compile as it is:\n{}",
                unit.source.display(),
                String::from_utf8_lossy(&outcome.stderr)
            );
            for header in
                project.headers_in(index, outcome.depfile.as_deref().unwrap_or_default())?
            {
                if let Ok(text) = String::from_utf8(files::read(&project.tree().join(&header))?) {
                    original.insert(header, text);
                }
            }
            vocabulary.harvest(&String::from_utf8_lossy(&files::read(&unit.source)?));
            baseline.push(outcome);
        }
        ensure!(
            !original.is_empty(),
            "the units include no header below {}",
            configuration.original.display()
        );
        original.values().for_each(|text| vocabulary.harvest(text));
        Ok(Self {
            options,
            label: &configuration.label,
            project,
            recut,
            random,
            vocabulary,
            on_disk: original.clone(),
            original,
            baseline,
            steps: Vec::new(),
        })
    }

    pub fn run(&mut self, mutations: usize, report: &mut Report) -> Result<()> {
        let mut left = mutations;
        while left > 0 && !report.has_seen_enough() {
            self.restore(report)?;
            let streak = self.random.usize(4..=16).min(left);
            left -= self.accumulate(streak, report)?;
        }
        report.daemon_cpu += self.recut.daemon_cpu()?;
        Ok(())
    }

    fn restore(&mut self, report: &mut Report) -> Result<()> {
        self.steps.clear();
        let every_unit = (0..self.project.units.len()).collect();
        let round = self.build(
            "the original headers".into(),
            self.original.clone(),
            every_unit,
            report,
        )?;
        report.add_restoration(&round);
        Ok(())
    }

    /// Piles edits on one another, and returns how many were made.
    fn accumulate(&mut self, streak: usize, report: &mut Report) -> Result<usize> {
        let mut headers = self.original.clone();
        for made in 1..=streak {
            let (subject, action, path, text) = self.draw(&headers)?;
            let description = format!("{action:?} {subject:?} in {}", path.display());
            let mut edited = headers.clone();
            edited.insert(path, text);

            let mut units: Vec<_> = (0..self.project.units.len()).collect();
            self.random.shuffle(&mut units);
            units.truncate(self.options.units.get());
            let round = self.build(description, edited.clone(), units, report)?;
            report.add_mutation(self.label, subject, action, &round);
            if round.verdicts.different > 0 {
                return Ok(made);
            }
            // An error that stayed would hide every later edit, and most warnings would too.
            if round.errors == 0 && (round.new_warnings == 0 || self.random.u8(..5) == 0) {
                headers = edited;
            }
        }
        Ok(streak)
    }

    fn draw(&mut self, headers: &Headers) -> Result<(Subject, Action, PathBuf, String)> {
        let subjects = match self.options.kinds.as_slice() {
            [] => Subject::value_variants(),
            chosen => chosen,
        };
        let is_cxx = self
            .project
            .units
            .iter()
            .all(|unit| files::is_cxx(&unit.source));
        let headers: Vec<_> = headers.iter().collect();
        for _ in 0..200 {
            let subject = subjects[self.random.usize(..subjects.len())];
            let action = ACTIONS[self.random.usize(..ACTIONS.len())];
            // Several tries, or the kinds that few places suit would hardly ever come up.
            for _ in 0..6 {
                let (path, text) = headers[self.random.usize(..headers.len())];
                let mut mutator = Mutator {
                    outline: Outline::new(text),
                    vocabulary: &self.vocabulary,
                    is_cxx,
                    random: &mut self.random,
                };
                if let Some(edited) = mutator.mutate(subject, action) {
                    return Ok((subject, action, path.clone(), edited));
                }
            }
        }
        bail!(
            "{}: the headers have no place for these kinds of edit",
            self.label
        )
    }

    /// Stops at the first mismatch.
    fn build(
        &mut self,
        description: String,
        headers: Headers,
        units: Vec<usize>,
        report: &mut Report,
    ) -> Result<Round> {
        for (path, text) in headers
            .iter()
            .filter(|(path, text)| self.on_disk[*path] != **text)
        {
            files::write(&self.project.tree().join(path), text)?;
        }
        self.on_disk.clone_from(&headers);
        let mut step = Step {
            description,
            headers,
            units: Vec::new(),
        };
        let mut round = Round::default();
        let mut mismatch = None;
        let before = self.recut.stats()?;
        for unit in units {
            step.units.push(unit);
            // Also where recut compiles: it relays that compile's outputs, and could garble them.
            let actual = Outcome::of_compile(&self.project, unit, Some(&self.recut))?;
            let plain = self.plain_outcome(unit)?;
            round.errors += u64::from(!plain.succeeded());
            round.new_warnings +=
                u64::from(plain.succeeded() && plain.stderr != self.baseline[unit].stderr);

            let verdict = actual.compare_with(&plain);
            // The assembler's errors, for one, quote the name of a temporary file.
            if matches!(verdict, Verdict::Different(_))
                && plain != Outcome::of_compile(&self.project, unit, None)?
            {
                round.unrepeatable += 1;
                continue;
            }
            round.verdicts.count(&verdict);
            if let Verdict::Different(how) = verdict {
                mismatch = Some((unit, how, plain, actual));
                break;
            }
        }
        round.answers = self.recut.stats()? - before;
        self.steps.push(step);
        if let Some((unit, how, plain, actual)) = mismatch {
            let folder = report.next_reproducer()?;
            plain.save(&folder.join("plain"))?;
            actual.save(&folder.join("recut"))?;
            report
                .mismatches
                .push(self.save_reproducer(&folder, unit, &how)?);
        }
        Ok(round)
    }

    fn plain_outcome(&self, unit: usize) -> Result<Outcome> {
        if self.on_disk == self.original {
            return Ok(self.baseline[unit].clone());
        }
        Outcome::of_compile(&self.project, unit, None)
    }

    /// Returns a line for the report.
    fn save_reproducer(&self, folder: &Path, unit: usize, how: &str) -> Result<String> {
        let source = &self.project.units[unit].source;
        let answer = self
            .recut
            .why(source)
            .map_or("unknown".into(), |decision| decision.to_string());
        let summary = format!(
            "{}, seed {}, {} ({answer}) after \"{}\": {how}",
            self.label,
            self.options.seed,
            source.file_name().unwrap_or_default().display(),
            self.steps.last().map_or("", |step| &step.description),
        );
        reproducer::save(folder, &self.project, &self.steps, &summary)?;
        Ok(format!(
            "{summary}. See {}",
            folder.join("reproduce.sh").display()
        ))
    }
}
