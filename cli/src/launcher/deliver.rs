//! Writing a cached result where the compiler would have.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Take, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use recut_cmdline::{Invocation, NOWHERE};
use recut_protocol::{FileMode, OutputName, Outputs};

use crate::os;

/// Each further page that a new process touches costs more than the system calls that it saves.
const BUFFER: u64 = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// The stream is at the end of the contents all the same.
    NotWritten,
    DaemonLost,
}

/// Takes the files' contents from `stream`. Prints nothing unless all files were written, so that
/// a compile can still follow.
pub fn deliver(
    invocation: &Invocation,
    outputs: &Outputs<u64>,
    stream: impl Read,
) -> Result<(), Failure> {
    let length = outputs.contents().copied().fold(0, u64::saturating_add);
    let mut contents = Contents {
        stream: BufReader::with_capacity(length.min(BUFFER) as usize, stream.take(length)),
        left: length,
        is_lost: false,
    };
    let written = write_files(invocation, outputs, &mut contents);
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
    invocation: &Invocation,
    outputs: &Outputs<u64>,
    contents: &mut Contents<impl Read>,
) -> io::Result<()> {
    for output in &outputs.files {
        let name: &[u8] = match (&output.name, &invocation.depfile) {
            (OutputName::Main, _) => &invocation.output,
            (OutputName::Depfile, Some(depfile)) => &depfile.path,
            (OutputName::Depfile, None) => NOWHERE.as_bytes(),
            (OutputName::Path(path), _) => path,
        };
        let path = os::path(name);
        match output.contents {
            None => drop(fs::remove_file(path)),
            // The compiler would write through a link, or into a device.
            Some(_) if matches!(output.name, OutputName::Path(_)) && !os::is_replaceable(path) => {
                return Err(io::ErrorKind::Unsupported.into());
            }
            Some(length) if name == NOWHERE.as_bytes() => contents.copy(length, io::sink())?,
            Some(length) => replace(path, output.mode, |file| contents.copy(length, file))?,
        }
    }
    Ok(())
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
                OutputFile::regular(OutputName::Depfile, Some(3)),
                OutputFile::regular(OutputName::Main, Some(4)),
            ],
            stdout: "".into(),
            stderr: "".into(),
        };
        let invocation = crate::launcher::call::invocation(b"gcc", &args).unwrap();
        deliver(&invocation, &outputs, stream)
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
