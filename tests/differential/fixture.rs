//! The fixture format.

use anyhow::{Context, Result, bail, ensure};
use recut_tests::{Rung, TOOLCHAINS, Toolchain};

#[derive(Clone)]
pub struct Fixture {
    only: Option<Toolchain>,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Step {
    pub line: usize,
    pub only: Option<Toolchain>,
    pub verb: String,
    pub arguments: String,
    /// The text given after `|`.
    pub body: String,
    pub expected: Option<Expectation>,
}

#[derive(Clone)]
pub struct Expectation {
    pub rung: Rung,
    pub checking: bool,
    pub precompiled: bool,
    /// Whether the slice rung did without the preprocessor, if that is checked.
    pub uses_excerpt: Option<bool>,
    pub equivalent: bool,
    pub fails: bool,
    pub warns: bool,
    pub differs: bool,
}

impl Fixture {
    pub fn parse(text: &str) -> Result<Fixture> {
        let mut fixture = Fixture {
            only: None,
            steps: Vec::new(),
        };
        for (number, line) in (1..).zip(text.lines()) {
            let added = fixture.add_line(number, line);
            added.with_context(|| format!("line {number}"))?;
        }
        let checks = fixture.steps.iter().any(|step| step.expected.is_some());
        ensure!(checks, "the fixture compiles nothing");
        Ok(fixture)
    }

    pub fn runs_with(&self, toolchain: Toolchain) -> bool {
        self.only.is_none_or(|only| only == toolchain)
    }

    /// Whether some step is for this compiler and not for the other.
    pub fn singles_out(&self, toolchain: Toolchain) -> bool {
        self.only == Some(toolchain) || self.steps.iter().any(|step| step.only == Some(toolchain))
    }

    /// Whether it says what becomes of precompiled includes when its sources are edited.
    pub fn has_edited_step(&self, toolchain: Toolchain) -> bool {
        (self.steps.iter()).any(|step| step.verb == "edited" && step.runs_with(toolchain))
    }

    /// Whether the watcher has anything to notice.
    pub fn changes_files_between_compiles(&self) -> bool {
        const NO_CHANGE: [&str; 9] = [
            "compile", "call", "cd", "env", "unset", "flags", "compiler", "varies", "edited",
        ];
        let mut later = self.steps.iter().skip_while(|step| step.expected.is_none());
        later.any(|step| !NO_CHANGE.contains(&step.verb.as_str()))
    }

    fn add_line(&mut self, number: usize, line: &str) -> Result<()> {
        if let Some(text) = line.strip_prefix('|') {
            let step = self.steps.last_mut().context("text before any step")?;
            step.add_text(text);
        } else if let Some(name) = line.strip_prefix("only ") {
            self.only = Some(toolchain(name)?);
        } else if !line.is_empty() && !line.starts_with('#') {
            self.steps.push(Step::parse(number, line)?);
        }
        Ok(())
    }
}

impl Step {
    pub fn runs_with(&self, toolchain: Toolchain) -> bool {
        self.only.is_none_or(|only| only == toolchain)
    }

    fn parse(line: usize, text: &str) -> Result<Step> {
        let (first, rest) = first_word(text);
        let (only, (verb, arguments)) = match first.strip_suffix(':') {
            Some(name) => (Some(toolchain(name)?), first_word(rest)),
            None => (None, (first, rest)),
        };
        let mut step = Step {
            line,
            only,
            verb: verb.to_owned(),
            arguments: arguments.to_owned(),
            body: String::new(),
            expected: None,
        };
        match verb {
            "compile" | "call" => {
                let (call, expected) = arguments.split_once("=>").context("no `=> RUNG`")?;
                step.arguments = call.trim().to_owned();
                step.expected = Some(Expectation::parse(expected)?);
            }
            "write" | "append" | "prepend" | "script" => {
                if let Some((path, text)) = arguments.split_once('|') {
                    step.arguments = path.trim().to_owned();
                    step.add_text(text);
                }
            }
            _ => {}
        }
        Ok(step)
    }

    fn add_text(&mut self, text: &str) {
        self.body += text.strip_prefix(' ').unwrap_or(text);
        self.body.push('\n');
    }
}

impl Expectation {
    fn parse(text: &str) -> Result<Expectation> {
        let mut words = text.split_whitespace();
        let mut expected = Expectation {
            rung: words.next().context("no rung after `=>`")?.parse()?,
            checking: false,
            precompiled: false,
            uses_excerpt: None,
            equivalent: false,
            fails: false,
            warns: false,
            differs: false,
        };
        for word in words {
            match word {
                "checking" => expected.checking = true,
                "precompiled" => expected.precompiled = true,
                "excerpt" => expected.uses_excerpt = Some(true),
                "preprocessed" => expected.uses_excerpt = Some(false),
                "equivalent" => expected.equivalent = true,
                "fails" => expected.fails = true,
                "warns" => expected.warns = true,
                "differs" => expected.differs = true,
                _ => bail!("`{word}` cannot follow the rung"),
            }
        }
        Ok(expected)
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn toolchain(name: &str) -> Result<Toolchain> {
    match TOOLCHAINS.into_iter().find(|known| known.name == name) {
        Some(toolchain) => Ok(toolchain),
        None => bail!("`{name}` is neither gcc nor clang"),
    }
}
