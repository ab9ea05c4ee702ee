//! What a command leaves behind.

use std::convert::Infallible;

use blake3::Hash;
use bstr::BString;
use serde::{Deserialize, Serialize};

/// The files of one compile together. The daemon reads an object whole in order to inspect it.
pub const LARGEST_OUTPUTS: u64 = 2000 << 20;
pub const LARGEST_DEPFILE: u64 = 64 << 20;
/// A file up to this size travels inside its message, and is stored inside its result. A larger one
/// is streamed.
pub const LARGEST_INLINE_FILE: u64 = 8 << 20;

/// The files and messages of a successful command. `Contents` stands for a file's bytes: it may be
/// their length, or where to find them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs<Contents> {
    /// In the order in which they are written. The main output comes last, so that a build never
    /// finds it without the others.
    pub files: Vec<OutputFile<Contents>>,
    pub stdout: BString,
    pub stderr: BString,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFile<Contents> {
    pub name: OutputName,
    pub mode: FileMode,
    /// `None` for a file that the command removes.
    pub contents: Option<Contents>,
}

/// The first two go wherever a request names them, so one result serves any such path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OutputName {
    /// The file that `-o` names.
    Main,
    Depfile,
    /// From the working folder.
    Path(BString),
}

/// The other permission bits come from the caller's umask, as they would for the command itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileMode {
    Regular,
    Executable,
}

/// A file that a command has just written, as its launcher reports it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Written {
    Inline(BString),
    /// The daemon reads it from disk, and checks that it is still the same.
    OnDisk {
        /// Absolute, and without links such as `/proc/self`, which mean something else there.
        path: BString,
        length: u64,
        digest: Hash,
    },
}

/// How a launcher gets the bytes of a file.
#[derive(Debug, Serialize, Deserialize)]
pub enum Delivery {
    /// So many follow the frame bare, so the launcher need never hold them whole.
    Streamed(u64),
    /// It copies them from a file that is [stored whole](recut_store::whole) under this key.
    Copied { path: BString, key: Hash },
}

impl<Contents> OutputFile<Contents> {
    pub fn regular(name: OutputName, contents: Option<Contents>) -> Self {
        Self {
            name,
            mode: FileMode::Regular,
            contents,
        }
    }
}

impl<Contents> Outputs<Contents> {
    /// Of the files that are written, in order.
    pub fn contents(&self) -> impl Iterator<Item = &Contents> {
        self.files.iter().flat_map(|file| &file.contents)
    }

    /// The same outputs, with a reference standing for the contents of each file.
    pub fn as_ref(&self) -> Outputs<&Contents> {
        let files = self.files.iter().map(|file| OutputFile {
            name: file.name.clone(),
            mode: file.mode,
            contents: file.contents.as_ref(),
        });
        Outputs {
            files: files.collect(),
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
        }
    }

    pub fn map<New>(self, mut convert: impl FnMut(Contents) -> New) -> Outputs<New> {
        let Ok(outputs) = self.try_map(|contents| Ok::<_, Infallible>(convert(contents)));
        outputs
    }

    pub fn try_map<New, Error>(
        self,
        mut convert: impl FnMut(Contents) -> Result<New, Error>,
    ) -> Result<Outputs<New>, Error> {
        let file = |file: OutputFile<Contents>| {
            Ok(OutputFile {
                name: file.name,
                mode: file.mode,
                contents: file.contents.map(&mut convert).transpose()?,
            })
        };
        Ok(Outputs {
            files: self.files.into_iter().map(file).collect::<Result<_, _>>()?,
            stdout: self.stdout,
            stderr: self.stderr,
        })
    }
}
