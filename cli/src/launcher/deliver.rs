//! Writing a cached result where the compiler would have.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Take, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use recut_cmdline::{Invocation, NOWHERE};
use recut_protocol::{Delivery, FileMode, OutputName, Outputs};
use recut_store::whole;

use crate::os;

/// Each further page that a new process touches costs more than the system calls that it saves.
const BUFFER: u64 = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// The stream is at the end of the contents all the same.
    NotWritten,
    DaemonLost,
}

/// Where the outputs go that a result does not name.
pub struct Destinations<'a> {
    pub main: &'a [u8],
    pub depfile: Option<&'a [u8]>,
    /// The command may change the main output in place.
    pub is_updated: bool,
}

impl<'a> Destinations<'a> {
    pub fn of(invocation: &'a Invocation) -> Self {
        Self {
            main: &invocation.output,
            depfile: invocation.depfile.as_ref().map(|it| it.path.as_slice()),
            is_updated: false,
        }
    }
}

/// Takes the files' contents from `stream`. Prints nothing unless all files were written, so that
/// a compile can still follow.
pub fn deliver(
    destinations: &Destinations,
    outputs: &Outputs<Delivery>,
    stream: impl Read,
) -> Result<(), Failure> {
    let streamed = outputs.contents().map(|delivery| match delivery {
        Delivery::Streamed(length) => *length,
        Delivery::Copied { .. } => 0,
    });
    let length = streamed.fold(0, u64::saturating_add);
    let mut contents = Contents {
        stream: BufReader::with_capacity(length.min(BUFFER) as usize, stream.take(length)),
        left: length,
        is_lost: false,
    };
    let written = write_files(destinations, outputs, &mut contents);
    if contents.is_lost || contents.copy(contents.left, io::sink()).is_err() {
        return Err(Failure::DaemonLost);
    }
    written.or(Err(Failure::NotWritten))?;
    let _ = io::stdout()
        .write_all(&outputs.stdout)
        .and_then(|()| io::stdout().flush());
    let _ = io::stderr().write_all(&outputs.stderr);
    Ok(())
}

fn write_files(
    destinations: &Destinations,
    outputs: &Outputs<Delivery>,
    contents: &mut Contents<impl Read>,
) -> io::Result<()> {
    for output in &outputs.files {
        let name: &[u8] = match &output.name {
            OutputName::Main => destinations.main,
            OutputName::Depfile => destinations.depfile.unwrap_or(NOWHERE.as_bytes()),
            OutputName::Path(path) => path,
        };
        let path = os::path(name);
        match &output.contents {
            None => drop(fs::remove_file(path)),
            // The compiler would write through a link, or into a device.
            Some(_) if matches!(output.name, OutputName::Path(_)) && !os::is_replaceable(path) => {
                return Err(io::ErrorKind::Unsupported.into());
            }
            Some(Delivery::Streamed(length)) if name == NOWHERE.as_bytes() => {
                contents.copy(*length, io::sink())?
            }
            Some(Delivery::Streamed(length)) => {
                replace(path, output.mode, |file| contents.copy(*length, file))?
            }
            Some(Delivery::Copied { path: stored, key }) => replace(path, output.mode, |file| {
                let keeps_mode = destinations.is_updated || output.name != OutputName::Main;
                if !is_as_linkers_leave_it(&file.metadata()?, path, output.mode, keeps_mode) {
                    return Err(io::ErrorKind::Unsupported.into());
                }
                whole::copy(os::path(stored), key, file)
            })?,
        }
    }
    Ok(())
}

/// Whether a `new` file at `path` is the same as what a linker or archiver would leave there. They
/// write a map or an archive in place, and a program if the old one is empty. mold reuses any old
/// program, but sets its mode.
fn is_as_linkers_leave_it(new: &Metadata, path: &Path, mode: FileMode, keeps_mode: bool) -> bool {
    // Under a default ACL, only some linkers heed the umask.
    if mode == FileMode::Executable && os::mode(new) != 0o777 & !os::umask() {
        return false;
    }
    let Ok(old) = fs::metadata(path) else {
        return true;
    };
    let is_mode_right = old.permissions() == new.permissions() || !keeps_mode && old.len() > 0;
    is_mode_right && os::owners(&old) == os::owners(new) && !os::has_other_names(&old)
}

/// The files of one delivery, end to end.
struct Contents<R> {
    stream: BufReader<Take<R>>,
    left: u64,
    is_lost: bool,
}

impl<R: Read> Contents<R> {
    fn copy(&mut self, mut length: u64, mut file: impl Write) -> io::Result<()> {
        while length > 0 {
            let piece = match self.stream.fill_buf() {
                Ok(piece @ [_, ..]) => piece,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                _ => {
                    self.is_lost = true;
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            };
            let used = length.min(piece.len() as u64);
            file.write_all(&piece[..used as usize])?;
            self.stream.consume(used as usize);
            (length, self.left) = (length - used, self.left - used);
        }
        Ok(())
    }
}

/// Leaves a new file with the caller's umask and a current mtime, never a partial one.
fn replace(
    path: &Path,
    mode: FileMode,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
    let temporary = path.with_file_name(format!(".recut-{}-{now}", std::process::id()));
    let mut file = os::create_output(&temporary, mode == FileMode::Executable)?;
    let written = fill(&mut file).and_then(|()| {
        drop(file);
        // Renaming over a file would make ext4 flush the new one to disk first.
        let _ = fs::remove_file(path);
        fs::rename(&temporary, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

#[cfg(test)]
mod tests {
    use recut_protocol::OutputFile;

    use super::*;

    /// Delivers a depfile of 3 bytes and an object of 4 as `a.d` and `a.o`.
    fn deliver_in(folder: &Path, stream: &mut &[u8]) -> Result<(), Failure> {
        let object = os::bytes(&folder.join("a.o")).into();
        let args = ["-MD".into(), "-c".into(), "a.c".into(), "-o".into(), object];
        let outputs = Outputs {
            files: vec![
                OutputFile::regular(OutputName::Depfile, Some(Delivery::Streamed(3))),
                OutputFile::regular(OutputName::Main, Some(Delivery::Streamed(4))),
            ],
            stdout: "".into(),
            stderr: "".into(),
        };
        let invocation = crate::launcher::call::invocation(b"gcc", &args).unwrap();
        deliver(&Destinations::of(&invocation), &outputs, stream)
    }

    #[test]
    fn other_links_to_the_old_output_keep_their_contents() {
        let folder = tempfile::tempdir().unwrap();
        let (output, alias) = (folder.path().join("a.o"), folder.path().join("alias"));
        fs::write(&output, "old").unwrap();
        fs::hard_link(&output, &alias).unwrap();
        deliver_in(folder.path(), &mut &b"depcode"[..]).unwrap();
        assert_eq!(fs::read(folder.path().join("a.d")).unwrap(), b"dep");
        assert_eq!(fs::read(output).unwrap(), b"code");
        assert_eq!(fs::read(alias).unwrap(), b"old");
    }

    #[test]
    fn a_failure_leaves_no_temporary_file_and_the_stream_at_the_next_message() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("a.d")).unwrap();
        let mut stream = &b"depcodenext"[..];
        assert_eq!(
            deliver_in(folder.path(), &mut stream),
            Err(Failure::NotWritten)
        );
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(stream, b"next");
    }

    #[test]
    fn no_part_of_a_file_is_delivered() {
        for end in 0..7 {
            let folder = tempfile::tempdir().unwrap();
            let delivered = deliver_in(folder.path(), &mut &b"depcode"[..end]);
            assert_eq!(delivered, Err(Failure::DaemonLost));
            let whole_files = usize::from(end >= 3);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), whole_files);
        }
    }
}
