//! A folder with all that it takes to see a wrong result again.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::edits::Batch;
use super::mirror::Mirror;
use crate::files;

/// Without batches, it is the slice that was wrong. Returns the folder.
pub fn save(
    parent: Option<&Path>,
    name: &str,
    mirror: &Mirror,
    batches: &[Batch],
) -> Result<PathBuf> {
    let folder = match parent {
        Some(parent) => parent.join(name),
        None => TempDir::with_prefix(format!("recut-slices-{name}-"))?.keep(),
    };
    files::make_empty(&folder)?;
    // The rest of the scratch folder has links to whole libraries.
    let root = mirror.scratch.canonicalize()?.join("root");
    files::copy_tree(&root, &folder.join("root"))?;
    for entry in std::fs::read_dir(&mirror.scratch)? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            std::fs::copy(entry.path(), folder.join(entry.file_name()))?;
        }
    }

    let quote = |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
    let compile = |source| shlex::try_join(mirror.command_line(source).iter().map(String::as_str));
    let (unit, twin) = (compile(&mirror.source)?, compile(&mirror.twin)?);
    let mut script = format!(
        "#!/bin/sh\n\
         here=$(cd \"$(dirname \"$0\")\" && pwd) scratch={} recut=${{RECUT:-recut}}\n\
         mkdir \"$scratch\" || exit\n\
         export RECUT_DIR=\"$scratch/cache\" RECUT_AHEAD=0\n\
         trap '\"$recut\" stop; rm -r \"$scratch\"' EXIT\n\
         cp -Rp \"$here/root\" \"$scratch/root\"\n\
         cd {}\n",
        quote(&mirror.scratch)?,
        quote(&mirror.folder)?,
    );
    if batches.is_empty() {
        let compiler = mirror.compiler();
        let words = [compiler.get_program()]
            .into_iter()
            .chain(compiler.get_args());
        let compiler = shlex::try_join(words.filter_map(|word| word.to_str()))?;
        script += &format!(
            "{unit}\ncp \"$scratch/unit.o\" \"$here/plain.o\"\n\
             {compiler} -w -c \"$here\"/slice.i* -o \"$here/slice.o\"\n"
        );
    } else {
        script += &format!("\"$recut\" {unit}\n\"$recut\" {twin}\n");
        for (number, batch) in batches.iter().enumerate() {
            for (path, header) in &batch.headers {
                let copy = folder
                    .join(format!("edits-{number}"))
                    .join(path.strip_prefix(&root)?);
                files::write(&copy, header.edited())?;
            }
            script += &format!(
                "cp -R \"$here/root/.\" \"$scratch/root\"\n\
                 cp -R \"$here/edits-{number}/.\" \"$scratch/root\"\n\
                 \"$recut\" {twin}\necho '== recut'\n\"$recut\" {unit}\necho \"exit status $?\"\n"
            );
        }
        script += &format!(
            "mv \"$scratch/unit.o\" \"$here/recut.o\"\n\
             echo '== plain'\n{unit}\necho \"exit status $?\"\n\
             mv \"$scratch/unit.o\" \"$here/plain.o\"\n"
        );
    }
    files::write(&folder.join("reproduce.sh"), script)?;
    Ok(folder)
}
