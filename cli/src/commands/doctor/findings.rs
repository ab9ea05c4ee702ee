//! What the checks found. Every problem and warning comes with a remedy.

use std::fmt::Display;
use std::process::ExitCode;

use crate::commands::output::Output;
use crate::commands::wording::count;

pub struct Findings<'a> {
    out: &'a mut Output,
    warnings: usize,
    problems: usize,
}

impl<'a> Findings<'a> {
    pub fn new(out: &'a mut Output) -> Self {
        Self {
            out,
            warnings: 0,
            problems: 0,
        }
    }

    pub fn fine(&mut self, fact: impl Display) {
        self.out.line(format_args!("ok       {fact}"));
    }

    pub fn unchecked(&mut self, what: impl Display, remedy: impl Display) {
        self.note("skipped", what, remedy);
    }

    /// recut works, but less well than it could.
    pub fn warning(&mut self, fault: impl Display, remedy: impl Display) {
        self.warnings += 1;
        self.note("warning", fault, remedy);
    }

    pub fn problem(&mut self, fault: impl Display, remedy: impl Display) {
        self.problems += 1;
        self.note("PROBLEM", fault, remedy);
    }

    fn note(&mut self, level: &str, fault: impl Display, remedy: impl Display) {
        self.out.line(format_args!("{level}  {fault}"));
        self.out.line(format_args!("         remedy: {remedy}"));
    }

    pub fn conclude(&mut self) -> ExitCode {
        let (problems, warnings) = (
            count(self.problems, "problem"),
            count(self.warnings, "warning"),
        );
        self.out.line("");
        self.out.line(format_args!("{problems}, {warnings}."));
        ExitCode::from(u8::from(self.problems > 0))
    }
}
