//! The two layouts that results had before they became a list of named outputs.

use blake3::Hash;
use bstr::BString;
use recut_cmdline::depfile::Depfile;
use recut_protocol::{OutputFile, OutputName, Outputs};
use recut_store::{Kind, codec};
use serde::{Deserialize, Serialize};

use crate::contents::StoredContents;
use crate::origins::{Origin, PrecompiledInput};
use crate::results::{ResultDetails, StoredResult};

pub const OLD_RESULTS: Kind = Kind {
    name: "results",
    version: 1,
};
pub const OLD_BUNDLES: Kind = Kind {
    name: "bundles",
    version: 1,
};

#[derive(Serialize, Deserialize)]
pub struct OldResult {
    object: BString,
    depfile: Option<Depfile>,
    stdout: BString,
    stderr: BString,
}

#[derive(Serialize, Deserialize)]
pub struct OldBundle {
    core: OldResult,
    extras: Vec<Extra>,
}

#[derive(Serialize, Deserialize)]
enum Extra {
    /// An empty path stands for a listing that each request names itself.
    File {
        path: BString,
        contents: Option<BString>,
    },
    Reads(PrecompiledInput),
    Makes {
        digest: Hash,
        origin: Origin,
    },
}

/// From an encoded value of either old kind.
pub fn result(kind: Kind, value: &[u8]) -> Option<StoredResult> {
    let OldBundle { mut core, extras } = match kind == OLD_BUNDLES {
        true => codec::decode(value).ok()?,
        false => OldBundle {
            core: codec::decode(value).ok()?,
            extras: Vec::new(),
        },
    };
    let file =
        |name, bytes: Option<BString>| OutputFile::regular(name, bytes.map(StoredContents::Inline));
    let (mut files, mut details) = (Vec::new(), ResultDetails::default());
    if let Some(depfile) = &mut core.depfile {
        let text = std::mem::take(&mut depfile.text);
        files.push(file(OutputName::Depfile, Some(text)));
    }
    details.depfile = core.depfile;
    for extra in extras {
        match extra {
            Extra::File { path, contents } => {
                if path.is_empty() {
                    details.movable = Some(path.clone());
                }
                files.push(file(OutputName::Path(path), contents));
            }
            Extra::Reads(reading) => details.reads.push(reading),
            Extra::Makes { digest, origin } => details.makes = Some((digest, origin)),
        }
    }
    files.push(file(OutputName::Main, Some(core.object)));
    let outputs = Outputs {
        files,
        stdout: core.stdout,
        stderr: core.stderr,
    };
    Some(StoredResult { outputs, details })
}
