//! Reading what `recut doctor` prints.

use recut_tests::{Sandbox, process};

pub struct Diagnosis {
    pub text: String,
    pub is_healthy: bool,
}

impl Diagnosis {
    pub fn of(sandbox: &Sandbox) -> Self {
        Self::by(sandbox.recut())
    }

    pub fn by(mut recut: std::process::Command) -> Self {
        let output = process::run(recut.arg("doctor"));
        let (text, is_healthy) = (process::text(&output.stdout), output.status.success());
        assert_eq!(text.contains("\n0 problems"), is_healthy, "{text}");
        Self { text, is_healthy }
    }

    /// The remedy of a finding that has to be there.
    #[track_caller]
    pub fn remedy(&self, level: &str, words: &str) -> &str {
        let is_other = |line: &&str| !(line.starts_with(level) && line.contains(words));
        let next = self.text.lines().skip_while(is_other).nth(1);
        let remedy = next.and_then(|line| line.trim().strip_prefix("remedy: "));
        remedy.unwrap_or_else(|| panic!("no {level} with `{words}` in:\n{}", self.text))
    }

    #[track_caller]
    pub fn problem(&self, words: &str) -> &str {
        assert!(!self.is_healthy, "{}", self.text);
        self.remedy("PROBLEM", words)
    }

    #[track_caller]
    pub fn warning(&self, words: &str) -> &str {
        self.remedy("warning", words)
    }
}

#[track_caller]
pub fn assert_healthy(sandbox: &Sandbox) {
    let diagnosis = Diagnosis::of(sandbox);
    assert!(diagnosis.is_healthy, "{}", diagnosis.text);
}
