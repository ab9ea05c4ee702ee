//! Writing a cached result where the compiler would have.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use recut_cmdline::{Invocation, NOWHERE};
use recut_protocol::Outputs;

use crate::os;

/// Prints nothing unless all files were written, so that a compile can still follow.
pub fn deliver(invocation: &Invocation, outputs: &Outputs) -> io::Result<()> {
    if let (Some(depfile), Some(text)) = (&invocation.depfile, &outputs.depfile) {
        replace(os::path(&depfile.path), text)?;
    }
    for other in &outputs.others {
        let path = os::path(&other.path);
        match &other.contents {
            // The compiler would write through a link, or into a device.
            Some(_) if !os::is_replaceable(path) => return Err(io::ErrorKind::Unsupported.into()),
            Some(contents) => replace(path, contents)?,
            None => drop(fs::remove_file(path)),
        }
    }
    if invocation.output != NOWHERE {
        replace(os::path(&invocation.output), &outputs.object)?;
    }
    let _ = io::stdout()
        .write_all(&outputs.stdout)
        .and_then(|()| io::stdout().flush());
    let _ = io::stderr().write_all(&outputs.stderr);
    Ok(())
}

/// Leaves a new file with the caller's umask and a current mtime, never a partial one.
fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
    let temporary = path.with_file_name(format!(".recut-{}-{now}", std::process::id()));
    let mut file = File::create_new(&temporary)?;
    let written = file.write_all(contents).and_then(|()| {
        drop(file);
        // Renaming over a file would make ext4 flush the new one to disk first.
        let _ = fs::remove_file(path);
        fs::rename(&temporary, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_links_to_the_old_output_keep_their_contents() {
        let folder = tempfile::tempdir().unwrap();
        let (output, alias) = (folder.path().join("a.o"), folder.path().join("alias"));
        fs::write(&output, "old").unwrap();
        fs::hard_link(&output, &alias).unwrap();
        replace(&output, b"new").unwrap();
        assert_eq!(fs::read(output).unwrap(), b"new");
        assert_eq!(fs::read(alias).unwrap(), b"old");
    }

    #[test]
    fn a_failure_leaves_no_temporary_file() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("a.o")).unwrap();
        assert!(replace(&folder.path().join("a.o"), b"new").is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
