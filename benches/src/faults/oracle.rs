//! What the plain compiler makes of each state of a unit, and whether an answer is that.

use std::collections::HashMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};
use std::{io, ptr};

use anyhow::{Result, bail};
use recut_object::Verdict;

use super::site::Site;
use super::sources::{Sources, State, Unit};
use crate::{files, process};

/// All that a compile leaves.
pub struct Answer {
    pub output: Output,
    object: Option<Vec<u8>>,
    depfile: Option<Vec<u8>>,
}

impl Answer {
    pub fn output_flags(stem: &Path) -> [PathBuf; 4] {
        let [object, depfile] = ["o", "d"].map(|ending| stem.with_extension(ending));
        ["-o".into(), object, "-MF".into(), depfile]
    }

    pub fn take(output: Output, stem: &Path) -> Result<Self> {
        Ok(Self {
            output,
            object: files::take(&stem.with_extension("o"))?,
            depfile: files::take(&stem.with_extension("d"))?,
        })
    }
}

pub struct Oracle {
    /// A copy of the project, which is locked along with `answers`.
    folder: PathBuf,
    answers: Mutex<HashMap<State, Arc<Answer>>>,
    /// What the program made of an object prints, by the object's digest.
    behaviours: Mutex<HashMap<blake3::Hash, String>>,
}

impl Oracle {
    pub fn new(site: &Site) -> Result<Self> {
        let folder = site.root.join("oracle");
        Sources::create(&folder)?;
        Ok(Self {
            folder,
            answers: Mutex::default(),
            behaviours: Mutex::default(),
        })
    }

    /// Fails unless all of `answer` is the plain compiler's for one of `states`.
    pub fn check(
        &self,
        site: &Site,
        (unit, mode): (&Unit, &str),
        states: &[State],
        answer: &Answer,
    ) -> Result<()> {
        let mut differences = String::new();
        for state in states {
            let plain = self.answer(site, unit, state)?;
            match self.difference(site, mode, &plain, answer)? {
                Some(difference) => differences += &format!("\n{difference}\n  in {state:?}"),
                None => return Ok(()),
            }
        }
        bail!(
            "wrong output for {} in {mode} mode:{differences}",
            unit.source
        )
    }

    fn answer(&self, site: &Site, unit: &Unit, state: &State) -> Result<Arc<Answer>> {
        let mut answers = self.answers.lock().unwrap();
        if let Some(known) = answers.get(state) {
            return Ok(Arc::clone(known));
        }
        for version in state {
            version.write(&self.folder)?;
        }
        let (words, stem) = (unit.command(&site.clang), self.folder.join("plain"));
        let mut command = site.command(&words[0]);
        command.args(&words[1..]).args(Answer::output_flags(&stem));
        show_as(&mut command, &self.folder, &site.work)?;
        let answer = Arc::new(Answer::take(process::capture(&mut command)?, &stem)?);
        answers.insert(state.clone(), Arc::clone(&answer));
        Ok(answer)
    }

    fn difference(
        &self,
        site: &Site,
        mode: &str,
        plain: &Answer,
        answer: &Answer,
    ) -> Result<Option<String>> {
        let text = |bytes: &Option<Vec<u8>>| bytes.as_deref().map(recut_tests::process::text);
        if answer.output != plain.output {
            return Ok(Some(format!("{:?}, not {:?}", answer.output, plain.output)));
        }
        if answer.depfile != plain.depfile {
            let [found, wanted] = [&answer.depfile, &plain.depfile].map(text);
            return Ok(Some(format!("the depfile is {found:?}, not {wanted:?}")));
        }
        let (Some(wanted), Some(found)) = (&plain.object, &answer.object) else {
            let differs = plain.object != answer.object;
            return Ok(differs.then(|| "only one of the two left an object".into()));
        };
        Ok(match (recut_object::compare(wanted, found), mode) {
            (Verdict::Identical, _) | (Verdict::Equivalent, "code" | "splice") => None,
            (Verdict::Equivalent, _) => Some("the object is not identical".into()),
            (Verdict::Different(_), "splice") => {
                let (wanted, found) = (self.behaviour(site, wanted)?, self.behaviour(site, found)?);
                (wanted != found).then(|| format!("the program gives {found}, not {wanted}"))
            }
            (Verdict::Different(how), _) => Some(format!("the object is different: {how}")),
        })
    }

    fn behaviour(&self, site: &Site, object: &[u8]) -> Result<String> {
        let (mut behaviours, digest) = (self.behaviours.lock().unwrap(), blake3::hash(object));
        if let Some(known) = behaviours.get(&digest) {
            return Ok(known.clone());
        }
        let (path, program) = (site.root.join("linked.o"), site.root.join("linked"));
        files::write(&path, object)?;
        process::run(site.command("gcc").arg(path).arg("-o").arg(&program))?;
        let ran = process::capture(&mut site.command(program))?;
        let behaviour = format!("{ran:?} with {:?}", recut_object::exports(object)?);
        behaviours.insert(digest, behaviour.clone());
        Ok(behaviour)
    }
}

/// Has the command run in `folder` under the name `work`, which ends up in debug info.
fn show_as(command: &mut Command, folder: &Path, work: &Path) -> Result<()> {
    let name = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let (folder, work) = (name(folder)?, name(work)?);
    // SAFETY: the closure makes only system calls, on strings that it owns.
    unsafe {
        command.pre_exec(move || {
            let (from, to) = (folder.as_ptr(), work.as_ptr());
            let is_done = libc::unshare(libc::CLONE_NEWNS) == 0
                && libc::mount(from, to, ptr::null(), libc::MS_BIND, ptr::null()) == 0
                && libc::chdir(to) == 0;
            is_done.then_some(()).ok_or_else(io::Error::last_os_error)
        })
    };
    Ok(())
}
