//! Writing to a shared folder. The daemon's own umask is the local cache's, so each file and folder
//! is given its permissions before anyone can find it.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use recut_settings::Remote;
use recut_settings::sharing::{apply_umask, umask_in};
use tempfile::Builder;

use crate::backend::NAMESPACE;

fn umask(setting: &Remote) -> u32 {
    let given = setting.value("umask");
    let given = given.and_then(|mask| u32::from_str_radix(mask, 8).ok());
    given.unwrap_or_else(|| umask_in(Path::new(&setting.path)))
}

pub(crate) fn make_root(setting: &Remote) -> io::Result<()> {
    make_folders(Path::new(&setting.path), umask(setting))
}

/// Publishes `file`, a path inside the remote's folder, by rename.
pub(crate) fn write(setting: &Remote, file: &Path, piece: &[u8]) -> io::Result<()> {
    let root = Path::new(&setting.path);
    let (umask, is_given) = (umask(setting), setting.value("umask").is_some());
    let scratch = root.join(format!("{NAMESPACE}.tmp"));
    for folder in [&scratch, file.parent().unwrap_or(root)] {
        make_folders(folder, umask)?;
        // Folders from earlier writes may have other permissions, so they are corrected. Folders
        // that may belong to another tool are left alone.
        let inside = folder.ancestors().take_while(|it| *it != root);
        let is_own = |it: &&Path| is_given || *it == scratch || it.ends_with(NAMESPACE);
        inside.filter(is_own).for_each(|it| apply_umask(it, umask));
    }
    let mut temporary = Builder::new().tempfile_in(&scratch)?;
    temporary.write_all(piece)?;
    apply_umask(temporary.path(), umask);
    temporary.persist(file).map(drop).map_err(Into::into)
}

fn make_folders(folder: &Path, umask: u32) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            Ok(()) => apply_umask(folder, umask),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
