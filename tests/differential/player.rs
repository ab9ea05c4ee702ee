//! Carries out a fixture's steps.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Context, Result, bail, ensure};
use recut_tests::process::{self, text};
use recut_tests::{Outcome, Rung, Sandbox, Tolerance, Toolchain, tool_in};

use crate::fixture::{Expectation, Fixture, Step};
use crate::variant::Variant;

/// Goes on after a compile that is not as expected, so that one run reports all of them.
pub fn play(fixture: &Fixture, toolchain: Toolchain, variant: Variant) -> Result<(), String> {
    let mut player = Player::new(toolchain, variant);
    let mut faults = Vec::new();
    for step in &fixture.steps {
        if !step.runs_with(toolchain) {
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
    variant: Variant,
    edits: usize,
    /// Whether edited sources must be compiled on precompiled includes, or must not.
    edits_are_precompiled: Option<bool>,
    compiler: Option<String>,
    flags: Vec<String>,
    varying: Vec<String>,
    /// The plain compiler's last object of each name.
    objects: HashMap<PathBuf, Vec<u8>>,
}

impl Player {
    fn new(toolchain: Toolchain, variant: Variant) -> Player {
        let mut sandbox = Sandbox::new();
        variant.set_up(&mut sandbox);
        Player {
            sandbox,
            toolchain,
            variant,
            edits: 0,
            edits_are_precompiled: None,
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
            Some(expected) if self.variant == Variant::Edited && step.verb == "compile" => {
                self.check_edits(&words, &body, expected)
            }
            None if step.verb == "prepare" => self.prepare(&words),
            Some(expected) if step.verb == "call" => self.check(&words, &body, expected),
            Some(expected) => self.check(&self.compile_line(&words)?, &body, expected),
            None => self.change(&step.verb, &words, &body),
        }
    }

    fn expand(&self, text: &str) -> String {
        let path = self.sandbox.variable("PATH").unwrap();
        text.replace("${NEW_GXX}", tool_in("gcc-16", "g++").to_str().unwrap())
            .replace(
                "${NEW_CLANGXX}",
                tool_in("clang-22", "clang++").to_str().unwrap(),
            )
            .replace("${CC}", self.toolchain.cc)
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
            ("edited", [word]) if word == "precompiled" => self.edits_are_precompiled = Some(true),
            ("edited", [word]) if word == "refused" => self.edits_are_precompiled = Some(false),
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
        line.extend(self.variant.flags().split_whitespace().map(String::from));
        line.extend(self.flags.iter().chain(extra).cloned());
        line.extend(["-MD", "-MF", &depfile, "-o", &object, "-c", source].map(String::from));
        Ok(line)
    }

    /// The source's text with one more function, which no earlier edit had.
    fn extend(&mut self, text: &[u8]) -> Vec<u8> {
        self.edits += 1;
        let function = format!(
            "\nint edited(void);\nint edited(void) {{ return {}; }}\n",
            self.edits
        );
        [text, function.as_bytes()].concat()
    }

    /// Makes the source one that is being edited, and waits for the daemon to prepare it.
    fn prepare(&mut self, words: &[String]) -> Result<()> {
        let line = self.compile_line(words)?;
        let original = self.sandbox.read(&words[0]);
        for text in [self.extend(&original), original] {
            self.sandbox.write(&words[0], text);
            process::run(self.sandbox.recut().args(&line));
            // On a busy machine, the write may be noticed only after the compile has begun.
            if self
                .sandbox
                .ask(&["why", &words[0]])
                .contains("input_changed")
            {
                process::run(self.sandbox.recut().args(&line));
            }
        }
        self.sandbox.ask(&["wait"]);
        Ok(())
    }

    /// Edits and compiles the source until precompiled includes are used. The first compile also
    /// meets whatever was prepared before the last steps, and so shows if that is stale.
    fn check_edits(&mut self, words: &[String], input: &str, expected: &Expectation) -> Result<()> {
        // One to know the unit, one to see that it is being edited, and one on its includes.
        const MOST_COMPILES: usize = 3;
        let is_wanted = self.edits_are_precompiled;
        let is_wanted = is_wanted.context("no `edited` step comes before it")? && !expected.fails;
        let line = self.compile_line(words)?;
        let original = self.sandbox.read(&words[0]);
        let tolerance = self.tolerance(is_wanted);
        let before = self.sandbox.stats().counter("precompiled");
        let mut is_used = false;
        for _ in 0..MOST_COMPILES {
            let edited = self.extend(&original);
            self.sandbox.write(&words[0], edited);
            let run = |command: &mut _| process::run_with_input(command, input.as_bytes());
            let outcome = self.sandbox.compare(&line, &tolerance, run);
            self.sandbox.ask(&["wait"]);
            self.sandbox.write(&words[0], &original);
            check_diagnostics(&outcome?.output, expected)
                .context("the fixture is wrong about the plain compiler")?;
            is_used = self.sandbox.stats().counter("precompiled") > before;
            if is_used || expected.fails {
                break;
            }
        }
        ensure!(
            is_used == is_wanted,
            "precompiled includes were {}: {}",
            if is_used { "used" } else { "not used" },
            self.why(&line)
        );
        Ok(())
    }

    fn tolerance(&self, equivalent: bool) -> Tolerance {
        Tolerance {
            equivalent,
            varying: self.varying.clone(),
            spliced: matches!(
                self.variant,
                Variant::Spliced(_) | Variant::OptimisedFunctions(_)
            ),
        }
    }

    /// Links each side's object by itself, and runs it.
    fn check_behaviour(&self, outcome: &Outcome) -> Result<()> {
        let run = |files: &[(PathBuf, Vec<u8>)]| {
            let (_, bytes) = files.iter().find(|(path, _)| is_object(path))?;
            let [object, program] = ["program.o", "program"].map(|it| self.sandbox.root().join(it));
            fs::write(&object, bytes).unwrap();
            let mut link = self.sandbox.command(self.toolchain.cxx);
            link.args(
                self.flags
                    .iter()
                    .any(|it| it == "-fno-pie")
                    .then_some("-no-pie"),
            );
            link.args(self.flags.iter().filter(|it| it.starts_with("-fsanitize=")));
            let linked = process::run(link.arg(object).arg("-o").arg(&program));
            let ran = linked
                .status
                .success()
                .then(|| process::run(&mut self.sandbox.command(program)));
            Some(
                ran.map(|ran| (ran.status, text(&ran.stdout), reports(&ran.stderr)))
                    .ok_or(text(&linked.stderr)),
            )
        };
        let (plain, cached) = (run(&outcome.files), run(&outcome.cached_files));
        ensure!(
            plain
                .as_ref()
                .is_none_or(|ran| ran.as_ref().is_ok_and(|ran| !ran.1.is_empty())),
            "the fixture's program does not link or prints nothing: {plain:?}"
        );
        ensure!(
            plain == cached,
            "the plain program gives {plain:?}, recut's {cached:?}"
        );
        Ok(())
    }

    fn check(&mut self, call: &[String], input: &str, expected: &Expectation) -> Result<()> {
        let is_patched = self.variant == Variant::Functions && expected.rung == Rung::Spliced;
        let tolerance = self.tolerance(expected.equivalent || expected.precompiled || is_patched);
        let before = self.sandbox.stats();
        let outcome = self.sandbox.compare(call, &tolerance, |command| {
            process::run_with_input(command, input.as_bytes())
        });
        let after = self.sandbox.stats();
        if self.variant.prepares() {
            self.sandbox.ask(&["wait"]);
        }
        let rung = after.rung_since(&before);
        let outcome = outcome.with_context(|| match &rung {
            Ok(rung) => format!("answered as `{}`", rung.name()),
            Err(_) => "not counted".to_owned(),
        })?;
        if tolerance.spliced || is_patched {
            self.check_behaviour(&outcome)?;
        }
        self.check_premise(outcome, expected)
            .context("the fixture is wrong about the plain compiler")?;
        let rung = rung?;
        ensure!(
            rung == expected.rung,
            "expected {}, got {}: {}",
            expected.rung.name(),
            rung.name(),
            self.why(call)
        );
        let precompiled = after.counter("precompiled") > before.counter("precompiled");
        ensure!(
            tolerance.spliced || precompiled == expected.precompiled,
            "{}",
            self.why(call)
        );
        if let Some(uses_excerpt) = expected.uses_excerpt {
            let why = self.why(call);
            ensure!(why.contains("no preprocessor ran") == uses_excerpt, "{why}");
        }
        if expected.checking {
            let counted = after.counter("checking") == before.counter("checking") + 1;
            ensure!(counted, "not counted as a checking compile");
        }
        Ok(())
    }

    fn why(&self, call: &[String]) -> String {
        let answer = process::run(self.sandbox.recut().arg("why").args(call.last()));
        text(&[answer.stdout, answer.stderr].concat())
    }

    /// Without this a typo in a fixture would make both sides fail alike, and the case pass.
    fn check_premise(&mut self, outcome: Outcome, expected: &Expectation) -> Result<()> {
        let mut differs = false;
        for (path, bytes) in outcome.files {
            if is_object(&path) {
                let last = self
                    .objects
                    .insert(path.file_name().unwrap().into(), bytes.clone());
                differs |= last.is_some_and(|last| last != bytes);
            }
        }
        check_diagnostics(&outcome.output, expected)?;
        ensure!(differs || !expected.differs, "its object has not changed");
        Ok(())
    }
}

fn check_diagnostics(plain: &Output, expected: &Expectation) -> Result<()> {
    let (status, stderr) = (plain.status, text(&plain.stderr));
    ensure!(status.success() != expected.fails, "{status}\n{stderr}");
    if expected.warns {
        ensure!(!stderr.is_empty(), "it does not warn");
    } else if !expected.fails {
        ensure!(stderr.is_empty(), "it warns\n{stderr}");
    }
    Ok(())
}

/// The lines of a sanitizer's output that name a position and no address.
fn reports(stderr: &[u8]) -> Vec<String> {
    let is_steady = |line: &&str| {
        ["runtime error", "(line "]
            .iter()
            .any(|it| line.contains(it))
            && !line.contains("0x")
    };
    text(stderr)
        .lines()
        .filter(is_steady)
        .map(String::from)
        .collect()
}

fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "o")
}
