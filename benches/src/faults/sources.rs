//! A tiny project, its edits, and every version that its files have had.
//!
//! A compiler must never see half an edit, or there would be no right answer. So a file is either
//! replaced by a rename, or has one byte overwritten.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use fastrand::Rng;

use crate::files;

pub struct Unit {
    pub source: &'static str,
    pub mode: &'static str,
    driver: Driver,
    flags: &'static str,
}

#[derive(Clone, Copy)]
enum Driver {
    Gcc,
    Gxx,
    Clang,
}

const fn unit(
    source: &'static str,
    mode: &'static str,
    driver: Driver,
    flags: &'static str,
) -> Unit {
    Unit {
        source,
        mode,
        driver,
        flags,
    }
}

/// The first three have the same flags, and so wait for each other's check of unused code.
pub static UNITS: [Unit; 8] = [
    unit("a.c", "code", Driver::Gcc, "-O0 -g"),
    unit("b.c", "code", Driver::Gcc, "-O0 -g"),
    unit("c.c", "splice", Driver::Gcc, "-O0 -g"),
    unit("d.c", "splice", Driver::Gcc, "-O2"),
    unit("e.cc", "code", Driver::Gxx, "-O1"),
    unit("f.cc", "splice", Driver::Gxx, "-O0"),
    unit("g.c", "code", Driver::Clang, "-O0 -g"),
    unit("h.c", "splice", Driver::Clang, "-O1"),
];
/// After a new edit to their header, one of these has to be a slice hit.
pub static PROBES: [Unit; 2] = [
    unit("probe/a.c", "code", Driver::Gcc, "-O0"),
    unit("probe/b.c", "code", Driver::Gcc, "-O0"),
];

const HEADER: &str = "shared.h";
const PROBE_HEADER: &str = "probe/shared.h";
/// Comes and goes, in front of `second/value.h`.
const SHADOW: &str = "first/value.h";

impl Unit {
    pub fn is_probe(&self) -> bool {
        self.source.starts_with("probe/")
    }

    /// Without the names of its outputs. Diagnostics are kept from reading the source a second
    /// time, when it may be another version.
    pub fn command(&self, clang: &str) -> Vec<String> {
        let gcc_style = "-fno-diagnostics-show-caret -fdiagnostics-column-unit=byte";
        let (driver, style) = match self.driver {
            Driver::Gcc => ("gcc", gcc_style),
            Driver::Gxx => ("g++", gcc_style),
            Driver::Clang => (clang, "-fno-caret-diagnostics"),
        };
        let first = if self.is_probe() { "" } else { "-Ifirst" };
        let Self { flags, source, .. } = self;
        let rest = format!("{flags} -Wall {style} {first} -Isecond -MD -MT unit.o -c {source}");
        let words = [driver].into_iter().chain(rest.split_whitespace());
        words.map(Into::into).collect()
    }

    fn inputs(&self) -> Vec<&'static str> {
        match self.is_probe() {
            true => vec![self.source, PROBE_HEADER],
            false => vec![self.source, HEADER, SHADOW],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Flaw {
    #[default]
    None,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    path: &'static str,
    used: u32,
    unused: u32,
    is_shifted: bool,
    flaw: Flaw,
}

/// A version of each file that a unit reads.
pub type State = Vec<Version>;

impl Version {
    fn first(path: &'static str) -> Self {
        Self {
            path,
            used: 0,
            unused: 0,
            is_shifted: false,
            flaw: Flaw::None,
        }
    }

    /// `None` if there is no such file. All versions of an edited file are equally long.
    fn text(&self) -> Option<String> {
        let (factor, unused) = (self.used + 2, self.unused);
        let [above, below] = if self.is_shifted {
            ["\n", ""]
        } else {
            ["", "\n"]
        };
        let flaw = match self.flaw {
            Flaw::None => "           ",
            Flaw::Warning => "int unused;",
            Flaw::Error => "undeclared;",
        };
        Some(match self.path {
            SHADOW if self.used == 0 => return None,
            SHADOW => format!("#define VALUE {factor}\n"),
            HEADER | PROBE_HEADER => format!(
                "{above}#ifdef __cplusplus\nextern \"C\"\n#endif\n\
                 int printf(const char *, ...);\n\
                 static inline int spare(int x) {{ {flaw} return x + {unused}; }}\n\
                 static inline int used(int x) {{ return x * {factor}; }}\n{below}"
            ),
            _ => format!(
                "#include \"shared.h\"\n#include <value.h>\n{above}\
                 static int total;\n\
                 int first(int x) {{ total += x; return x * {factor}; }}\n\
                 int second(int x) {{ {flaw} return x + VALUE; }}\n\
                 int third(int x) {{ return used(x) - total; }}\n\
                 int main(void) {{\n\
                 int one = first(3), two = second(5);\n\
                 printf(\"%d %d %d\\n\", one, two, third(7));\n\
                 }}\n{below}"
            ),
        })
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let (path, new) = (folder.join(self.path), folder.join("saved"));
        match self.text() {
            Some(text) => files::write(&new, text).and_then(|()| Ok(fs::rename(new, path)?)),
            None => Ok(files::if_present(fs::remove_file(path)).map(drop)?),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// A function's body, in the source of the unit at this position.
    Function(usize),
    /// Adds a warning or an error to that source, or takes it out.
    Flaw(usize),
    /// A function of the header that no unit uses.
    Unused,
    /// Whatever the seed chooses.
    Any,
    /// Removes all errors, and some warnings.
    Mend,
    /// Like `Unused`, for the probes, and to a text that there has never been.
    Probe,
}

pub struct Sources {
    folder: PathBuf,
    /// Every version in the order of writing. A file is written with this locked.
    history: Mutex<Vec<Version>>,
}

fn latest(history: &[Version], path: &'static str) -> Version {
    let found = history.iter().rfind(|version| version.path == path);
    found.copied().unwrap_or(Version::first(path))
}

impl Sources {
    pub fn create(folder: &Path) -> Result<Self> {
        files::write(&folder.join("second/value.h"), "#define VALUE 1\n")?;
        for name in ["first", "probe"] {
            fs::create_dir(folder.join(name))?;
        }
        for path in UNITS.iter().chain(&PROBES).flat_map(Unit::inputs) {
            Version::first(path).write(folder)?;
        }
        Ok(Self {
            folder: folder.into(),
            history: Mutex::default(),
        })
    }

    /// How many edits there have been.
    pub fn moment(&self) -> usize {
        self.history.lock().unwrap().len()
    }

    /// What a compiler can have read between `began` and now: of each file, any version that it
    /// had in that time. Without an edit meanwhile, that is one state.
    pub fn states_since(&self, began: usize, unit: &Unit) -> Vec<State> {
        let history = self.history.lock().unwrap();
        let (before, meanwhile) = history.split_at(began);
        let mut states = vec![State::new()];
        for path in unit.inputs() {
            let mut versions = vec![latest(before, path)];
            for version in meanwhile.iter().filter(|version| version.path == path) {
                if !versions.contains(version) {
                    versions.push(*version);
                }
            }
            let with = |version| states.iter().map(move |it| [&it[..], &[version]].concat());
            states = versions.into_iter().flat_map(with).collect();
        }
        states
    }

    pub fn edit(&self, edit: Edit, rng: &mut Rng) -> Result<()> {
        let mut history = self.history.lock().unwrap();
        let now = |path| latest(&history, path);
        let changed = |path, change: &dyn Fn(&mut Version)| {
            let mut version = now(path);
            change(&mut version);
            version
        };
        let (step, source) = (rng.u32(1..4), UNITS[rng.usize(..UNITS.len())].source);
        let flaw = [Flaw::Warning, Flaw::Error][rng.usize(..2)];
        let used = |it: &mut Version| it.used = (it.used + step) % 8;
        let unused = |it: &mut Version| it.unused = (it.unused + step) % 4;
        let shifted = |it: &mut Version| it.is_shifted ^= true;
        let flawed = |it: &mut Version| {
            it.flaw = if it.flaw == Flaw::None {
                flaw
            } else {
                Flaw::None
            }
        };
        let versions = match edit {
            Edit::Function(unit) => vec![changed(UNITS[unit].source, &used)],
            Edit::Flaw(unit) => vec![changed(UNITS[unit].source, &flawed)],
            Edit::Unused => vec![changed(HEADER, &unused)],
            Edit::Probe => vec![changed(PROBE_HEADER, &|it| it.unused += 1)],
            Edit::Any => vec![match rng.u8(..12) {
                0..3 => changed(source, &used),
                3 => changed(source, &shifted),
                4..7 => changed(source, &flawed),
                7 => changed(HEADER, &used),
                8 => changed(HEADER, &unused),
                9 => changed(HEADER, &shifted),
                10 => changed(HEADER, &flawed),
                _ => changed(SHADOW, &|it| it.used ^= 1),
            }],
            Edit::Mend => (UNITS.iter().map(|unit| unit.source).chain([HEADER]))
                .filter(|&path| match now(path).flaw {
                    // Warnings keep units from slice hits and splices, so few may stay.
                    Flaw::Warning => path == HEADER || rng.u8(..8) == 0,
                    flaw => flaw == Flaw::Error,
                })
                .map(|path| changed(path, &|it| it.flaw = Flaw::None))
                .collect(),
        };
        for new in versions {
            let old = latest(&history, new.path);
            match only_difference(&old, &new).filter(|_| rng.bool()) {
                Some((at, byte)) => overwrite(&self.folder.join(new.path), at, byte)?,
                None => new.write(&self.folder)?,
            }
            history.push(new);
        }
        Ok(())
    }
}

fn only_difference(old: &Version, new: &Version) -> Option<(usize, u8)> {
    let (old, new) = (old.text()?.into_bytes(), new.text()?.into_bytes());
    let mut places = (0..new.len()).filter(|&at| old.get(at) != Some(&new[at]));
    let at = places.next()?;
    places.next().is_none().then_some((at, new[at]))
}

/// Leaves inode, size and mtime as they were.
fn overwrite(path: &Path, at: usize, byte: u8) -> Result<()> {
    let file = File::options().write(true).open(path)?;
    let modified = file.metadata()?.modified()?;
    file.write_all_at(&[byte], at as u64)?;
    Ok(file.set_modified(modified)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edits_during_a_request_widen_what_it_may_have_read() {
        let (folder, mut rng) = (files::scratch().unwrap(), Rng::with_seed(1));
        let sources = Sources::create(folder.path()).unwrap();
        sources.edit(Edit::Function(0), &mut rng).unwrap();
        let began = sources.moment();
        let count = |began, unit: usize| sources.states_since(began, &UNITS[unit]).len();
        assert_eq!((count(0, 0), count(began, 0)), (2, 1));
        sources.edit(Edit::Function(0), &mut rng).unwrap();
        sources.edit(Edit::Unused, &mut rng).unwrap();
        assert_eq!((count(began, 0), count(began, 1)), (4, 2));
    }
}
