use bstr::BString;
use serde::{Deserialize, Serialize};

/// The files of one compile together. A message has room for them and the rest.
pub const LARGEST_OUTPUTS: u64 = 2000 << 20;
pub const LARGEST_DEPFILE: u64 = 64 << 20;

/// All that a successful compile leaves behind. A `File` is its contents, or only their length.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs<File = BString> {
    pub object: File,
    pub depfile: Option<File>,
    pub others: Vec<SideOutput<File>>,
    pub stdout: BString,
    pub stderr: BString,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SideOutput<File = BString> {
    /// From the working folder.
    pub path: BString,
    /// `None` for a file that the compile removes.
    pub contents: Option<File>,
}

impl<File> Outputs<File> {
    /// In the order in which they are sent and written: an object is never there before the rest.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        let others = self.others.iter().flat_map(|other| &other.contents);
        self.depfile.iter().chain(others).chain([&self.object])
    }
}

impl Outputs {
    pub fn lengths(&self) -> Outputs<u64> {
        let length = |file: &BString| file.len() as u64;
        let other = |other: &SideOutput| SideOutput {
            path: other.path.clone(),
            contents: other.contents.as_ref().map(length),
        };
        Outputs {
            object: length(&self.object),
            depfile: self.depfile.as_ref().map(length),
            others: self.others.iter().map(other).collect(),
            stdout: self.stdout.clone(),
            stderr: self.stderr.clone(),
        }
    }
}
