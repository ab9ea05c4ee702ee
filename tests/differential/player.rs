//! Carries out a fixture's steps.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use recut_tests::process::{self, text};
use recut_tests::{Outcome, Sandbox, Tolerance, Toolchain};

use crate::fixture::{Expectation, Fixture, Step};

/// Goes on after a compile that is not as expected, so that one run reports all of them.
pub fn play(fixture: &Fixture, toolchain: Toolchain, watch: bool) -> Result<(), String> {
    let mut player = Player::new(toolchain, watch);
    let mut faults = Vec::new();
    for step in &fixture.steps {
        if step.only.is_some_and(|only| only != toolchain) {
            continue;
        }
        if let Err(error) = player.take(step) {
            let (line, verb, arguments) = (step.line, &step.verb, &step.arguments);
            faults.push(format!("line {line}: {verb} {arguments}: {error:#}"));
            if step.expected.is_none() {
                break;
            }
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(faults.join("\n"))
    }
}

struct Player {
    sandbox: Sandbox,
    toolchain: Toolchain,
    compiler: Option<String>,
    flags: Vec<String>,
    varying: Vec<String>,
    /// The plain compiler's last object of each name.
    objects: HashMap<PathBuf, Vec<u8>>,
}

impl Player {
    fn new(toolchain: Toolchain, watch: bool) -> Player {
        let mut sandbox = Sandbox::new();
        if !watch {
            sandbox.set("RECUT_WATCH", "0");
        }
        Player {
            sandbox,
            toolchain,
            compiler: None,
            flags: Vec::new(),
            varying: Vec::new(),
            objects: HashMap::new(),
        }
    }

    fn take(&mut self, step: &Step) -> Result<()> {
        let arguments = self.expand(&step.arguments);
        let body = self.expand(&step.body);
        if step.verb == "sh" {
            self.sandbox.shell(&format!("{arguments}\n{body}"));
            return Ok(());
        }
        let words = shlex::split(&arguments).context("unbalanced quotes")?;
        match &step.expected {
            Some(expected) if step.verb == "call" => self.check(&words, &body, expected),
            Some(expected) => self.check(&self.compile_line(&words)?, &body, expected),
            None => self.change(&step.verb, &words, &body),
        }
    }

    fn expand(&self, text: &str) -> String {
        let path = self.sandbox.variable("PATH").unwrap();
        text.replace("${CC}", self.toolchain.cc)
            .replace("${CXX}", self.toolchain.cxx)
            .replace("${WORK}", self.sandbox.work().to_str().unwrap())
            .replace("${PATH}", path.to_str().unwrap())
    }

    fn change(&mut self, verb: &str, words: &[String], body: &str) -> Result<()> {
        let sandbox = &mut self.sandbox;
        match (verb, words) {
            ("write", [path]) => sandbox.write(path, body),
            ("script", [path]) => sandbox.script(path, body),
            ("append", [path]) => sandbox.write(path, text(&sandbox.read(path)) + body),
            ("prepend", [path]) => {
                sandbox.write(path, body.to_owned() + &text(&sandbox.read(path)))
            }
            ("replace", [path, old, new]) => {
                let (old, new) = (old.replace("\\n", "\n"), new.replace("\\n", "\n"));
                let contents = text(&sandbox.read(path));
                let count = contents.matches(&old).count();
                ensure!(count == 1, "the old text occurs {count} times");
                sandbox.write(path, contents.replace(&old, &new));
            }
            ("remove", [path]) => {
                let path = sandbox.path(path);
                fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))?;
            }
            ("rename", [from, to]) => fs::rename(sandbox.path(from), sandbox.path(to))?,
            ("mkdir", [path]) => fs::create_dir_all(sandbox.path(path))?,
            ("symlink", [target, path]) => {
                let temporary = sandbox.path(format!("{path}.new"));
                symlink(target, &temporary)?;
                fs::rename(temporary, sandbox.path(path))?;
            }
            ("cd", [folder]) => sandbox.enter(folder),
            ("env", [assignment]) => {
                let (name, value) = assignment.split_once('=').context("no `=`")?;
                sandbox.set(name, value);
            }
            ("unset", [name]) => sandbox.unset(name),
            ("compiler", [program]) => self.compiler = Some(program.clone()),
            ("flags", flags) => self.flags = flags.to_vec(),
            ("varies", endings) => self.varying.extend_from_slice(endings),
            _ => bail!("no such step, or the wrong number of arguments"),
        }
        Ok(())
    }

    fn compile_line(&self, words: &[String]) -> Result<Vec<String>> {
        let (source, extra) = words.split_first().context("no source")?;
        let stem = Path::new(source).file_stem().context("no source")?;
        let (object, depfile) = (
            format!("{}.o", stem.display()),
            format!("{}.d", stem.display()),
        );
        let compiler = match &self.compiler {
            Some(program) => program,
            None if source.ends_with(".cc") => self.toolchain.cxx,
            None => self.toolchain.cc,
        };
        let mut line = vec![compiler.to_owned()];
        line.extend(self.flags.iter().chain(extra).cloned());
        line.extend(["-MD", "-MF", &depfile, "-o", &object, "-c", source].map(String::from));
        Ok(line)
    }

    fn check(&mut self, call: &[String], input: &str, expected: &Expectation) -> Result<()> {
        let tolerance = Tolerance {
            equivalent: expected.equivalent,
            varying: self.varying.clone(),
        };
        let before = self.sandbox.stats();
        let outcome = self.sandbox.compare(call, &tolerance, |command| {
            process::run_with_input(command, input.as_bytes())
        });
        let after = self.sandbox.stats();
        let rung = after.rung_since(&before);
        let outcome = outcome.with_context(|| match &rung {
            Ok(rung) => format!("answered as `{}`", rung.name()),
            Err(_) => "not counted".to_owned(),
        })?;
        self.check_premise(outcome, expected)
            .context("the fixture is wrong about the plain compiler")?;
        let rung = rung?;
        if !expected.rungs.contains(&rung) {
            let names: Vec<_> = expected.rungs.iter().map(|rung| rung.name()).collect();
            bail!("expected {}, got {}", names.join(" or "), rung.name());
        }
        if expected.checking {
            let counted = after.counter("checking") == before.counter("checking") + 1;
            ensure!(counted, "not counted as a checking compile");
        }
        Ok(())
    }

    /// Without this a typo in a fixture would make both sides fail alike, and the case pass.
    fn check_premise(&mut self, outcome: Outcome, expected: &Expectation) -> Result<()> {
        let mut differs = false;
        for (path, bytes) in outcome.files {
            if path.extension().is_some_and(|extension| extension == "o") {
                let last = self.objects.insert(path, bytes.clone());
                differs |= last.is_some_and(|last| last != bytes);
            }
        }
        let (status, stderr) = (outcome.output.status, text(&outcome.output.stderr));
        ensure!(status.success() != expected.fails, "{status}\n{stderr}");
        if expected.warns {
            ensure!(!stderr.is_empty(), "it does not warn");
        } else if !expected.fails {
            ensure!(stderr.is_empty(), "it warns\n{stderr}");
        }
        ensure!(differs || !expected.differs, "its object has not changed");
        Ok(())
    }
}
