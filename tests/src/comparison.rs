//! One call through recut and through the plain compiler, and the differences between the two.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use recut_object::{Verdict, differ_only_in_nondeterminism, exports};

use crate::process::{self, text};
use crate::tree::{Changes, File, Tree};
use crate::{Rung, Sandbox};

/// The differences that a comparison lets pass. By default there are none.
#[derive(Clone, Default)]
pub struct Tolerance {
    /// Objects may be equivalent rather than identical.
    pub equivalent: bool,
    /// Endings of the names of files that the plain compiler never writes the same way twice.
    pub varying: Vec<String>,
    /// Objects need only export the same symbols.
    pub spliced: bool,
}

/// What the plain compiler did, and recut with it.
pub struct Outcome {
    pub output: Output,
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The same files as recut wrote them.
    pub cached_files: Vec<(PathBuf, Vec<u8>)>,
}

impl Sandbox {
    /// Runs a compiler command line both ways, requires the same of both, and says who answered.
    #[track_caller]
    pub fn compile(&self, call: &[impl AsRef<OsStr>]) -> Rung {
        self.compile_with(call, process::run).0
    }

    /// As [`Sandbox::compile`], with `run` to start both commands in some special way.
    #[track_caller]
    pub fn compile_with(
        &self,
        call: &[impl AsRef<OsStr>],
        run: impl Fn(&mut Command) -> Output,
    ) -> (Rung, Outcome) {
        let before = self.stats();
        let outcome = self.compare(call, &Tolerance::default(), run).unwrap();
        (self.stats().rung_since(&before).unwrap(), outcome)
    }

    /// Requires a successful compile, the same both ways, where there may be no daemon to count it.
    #[track_caller]
    pub fn compile_uncounted(&self, call: &[impl AsRef<OsStr>]) {
        let outcome = self.compare(call, &Tolerance::default(), process::run);
        let output = outcome.unwrap().output;
        assert!(output.status.success(), "{}", text(&output.stderr));
    }

    /// Both runs start from the same files in the same folder, since paths end up in outputs. The
    /// plain compiler's outputs stay until the next comparison.
    pub fn compare(
        &self,
        call: &[impl AsRef<OsStr>],
        tolerance: &Tolerance,
        run: impl Fn(&mut Command) -> Output,
    ) -> Result<Outcome> {
        self.remove_last_outputs();
        let before = Tree::read(&self.work());

        let began = self.file_system_time();
        let cached = run(self.recut().args(call));
        let ended = SystemTime::now();
        let cached_changes = Tree::read(&self.work()).changes_since(&before);
        before.undo(&cached_changes);

        let plain = run(self.command(&call[0]).args(&call[1..]));
        let plain_changes = Tree::read(&self.work()).changes_since(&before);
        let created = plain_changes.keys().filter(|path| !before.contains(path));
        self.last_outputs.replace(created.cloned().collect());

        compare_output(&plain, &cached)?;
        compare_changes(&plain_changes, &cached_changes, tolerance)?;
        for (path, file) in &cached_changes {
            let fresh = |file: &File| (began..=ended).contains(&file.modified);
            let fresh = file.as_ref().is_none_or(fresh);
            ensure!(fresh, "{} has an old or a future mtime", path.display());
        }
        let written = |changes: Changes| {
            let files = changes.into_iter();
            files
                .filter_map(|(path, file)| Some((path, file?.bytes)))
                .collect()
        };
        Ok(Outcome {
            output: plain,
            files: written(plain_changes),
            cached_files: written(cached_changes),
        })
    }

    /// Left in place, they would stand in for outputs that a hit forgets.
    fn remove_last_outputs(&self) {
        for path in self.last_outputs.take() {
            let _ = fs::remove_file(path);
        }
    }

    /// Files are stamped by a clock that can lag behind the precise one.
    fn file_system_time(&self) -> SystemTime {
        let probe = tempfile::tempfile_in(self.root()).unwrap();
        probe.metadata().unwrap().modified().unwrap()
    }
}

fn compare_output(plain: &Output, cached: &Output) -> Result<()> {
    ensure!(
        plain.status == cached.status,
        "the plain compiler ended with {}, recut with {}\n{}",
        plain.status,
        cached.status,
        side_by_side(&plain.stderr, &cached.stderr),
    );
    compare_bytes("stdout", &plain.stdout, &cached.stdout)?;
    compare_bytes("stderr", &plain.stderr, &cached.stderr)
}

fn compare_changes(plain: &Changes, cached: &Changes, tolerance: &Tolerance) -> Result<()> {
    let describe = |change: Option<&Option<File>>| match change {
        Some(Some(_)) => "wrote",
        Some(None) => "removed",
        None => "did not touch",
    };
    for path in plain.keys().chain(cached.keys()).collect::<BTreeSet<_>>() {
        match (plain.get(path), cached.get(path)) {
            (Some(Some(ours)), Some(Some(theirs))) => {
                let dwos = [plain, cached].map(|all| {
                    let dwo = all.get(&path.with_extension("dwo"))?.as_ref()?;
                    Some(dwo.bytes.as_slice())
                });
                compare_file(path, (ours, theirs), dwos, tolerance)?;
            }
            (Some(None), Some(None)) => {}
            (plain, cached) => bail!(
                "the plain compiler {} {}, recut {} it",
                describe(plain),
                path.display(),
                describe(cached),
            ),
        }
    }
    Ok(())
}

/// An object is compared together with its `.dwo` file.
fn compare_file(
    path: &Path,
    (plain, cached): (&File, &File),
    dwos: [Option<&[u8]>; 2],
    tolerance: &Tolerance,
) -> Result<()> {
    let name = path.to_string_lossy();
    ensure!(
        (plain.mode, plain.links) == (cached.mode, cached.links),
        "{name} has mode {:o} and {} links, but {:o} and {} from the plain compiler",
        cached.mode,
        cached.links,
        plain.mode,
        plain.links,
    );
    let is_same = plain.bytes == cached.bytes && (dwos[0] == dwos[1] || !name.ends_with(".o"));
    if is_same
        || name.ends_with(".dwo") && tolerance.equivalent
        || tolerance.varying.iter().any(|end| name.ends_with(end))
    {
        return Ok(());
    }
    if tolerance.equivalent
        && dwos[0] == dwos[1]
        && differ_only_in_nondeterminism(&plain.bytes, &cached.bytes)
    {
        return Ok(());
    }
    if !plain.bytes.starts_with(b"\x7fELF") {
        return compare_bytes(&name, &plain.bytes, &cached.bytes);
    }
    if tolerance.spliced {
        let (plain, cached) = (exports(&plain.bytes)?, exports(&cached.bytes)?);
        ensure!(plain == cached, "{name} exports {cached:?}, not {plain:?}");
        return Ok(());
    }
    match recut_object::compare_split((&plain.bytes, dwos[0]), (&cached.bytes, dwos[1])) {
        Verdict::Different(how) => bail!("{name} is a different object: {how}"),
        _ if tolerance.equivalent => Ok(()),
        _ => bail!("{name} is equivalent to the plain compiler's, but not identical"),
    }
}

fn compare_bytes(name: &str, plain: &[u8], cached: &[u8]) -> Result<()> {
    if plain != cached {
        bail!("{name} differs\n{}", side_by_side(plain, cached));
    }
    Ok(())
}

fn side_by_side(plain: &[u8], cached: &[u8]) -> String {
    let start = |bytes: &[u8]| text(&bytes[..bytes.len().min(2000)]);
    format!("--- plain\n{}\n--- recut\n{}", start(plain), start(cached))
}
