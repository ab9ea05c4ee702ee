//! A folder with all that it takes to see a mismatch again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::project::Project;
use crate::files;

/// The text of each header, by its path in the tree.
pub type Headers = BTreeMap<PathBuf, String>;

/// A state of the headers, and the units that were compiled in it, in order.
pub struct Step {
    pub description: String,
    pub headers: Headers,
    pub units: Vec<usize>,
}

/// The last unit of the last step is the one that went wrong.
pub fn save(folder: &Path, project: &Project, steps: &[Step], summary: &str) -> Result<()> {
    files::copy_tree(&project.tree(), &folder.join("project"))?;
    let root = quote(&project.root().to_string_lossy())?;
    let mut script = format!(
        "#!/bin/sh\n\
         # {summary}\n\
         # Repeats the edits since the headers were last restored, then runs the plain compiler.\n\
         # If older cache entries matter, repeat the whole run with its seed instead.\n\
         here=$(cd \"$(dirname \"$0\")\" && pwd) root={root} recut=${{RECUT:-recut}}\n\
         mkdir \"$root\" || exit\n\
         export RECUT_DIR=\"$root/cache\" RECUT_AHEAD=0\n\
         trap '\"$recut\" stop; rm -r \"$root\"' EXIT\n\
         cp -R \"$here/project\" \"$root/tree\"\n",
        summary = summary.replace('\n', " ")
    );
    let mut last = None;
    for (number, step) in steps.iter().enumerate() {
        for (path, text) in &step.headers {
            files::write(&folder.join(format!("steps/{number}")).join(path), text)?;
        }
        script += &format!(
            "\necho {}\n",
            quote(&format!("== {number}: {}", step.description))?
        );
        script += &format!("cp -R \"$here/steps/{number}/.\" \"$root/tree\"\n");
        for &unit in &step.units {
            script += &compile(project, unit, "\"$recut\" ")?;
            last = Some(unit);
        }
    }
    if let Some(unit) = last {
        script += &format!("cp \"$root/{unit}.o\" \"$here/recut.o\"\n\necho '== plain'\n");
        script += &compile(project, unit, "")?;
        script += &format!(
            "cp \"$root/{unit}.o\" \"$here/plain.o\"\ncmp \"$here/plain.o\" \"$here/recut.o\"\n"
        );
    }
    files::write(&folder.join("reproduce.sh"), script)
}

fn compile(project: &Project, index: usize, launcher: &str) -> Result<String> {
    let unit = &project.units[index];
    let command = shlex::try_join(unit.command.iter().map(String::as_str))?;
    let folder = quote(&unit.folder.to_string_lossy())?;
    Ok(format!(
        "(cd {folder} && {launcher}{command}); echo \"exit status $?\"\n"
    ))
}

fn quote(word: &str) -> Result<String> {
    Ok(shlex::try_quote(word)?.into_owned())
}
