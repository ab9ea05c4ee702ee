//! A run of the preprocessor, and the files that it read.

use std::sync::Arc;
use std::time::SystemTime;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Call, Portable, SearchPath, SideFiles};
use recut_files::File;
use recut_records::Cache;

use crate::facts::Facts;
use crate::toolchain::Toolchain;

/// A successful run of the preprocessor.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub call: &'a Call,
    pub toolchain: &'a Toolchain,
    pub side_files: &'a SideFiles,
    pub cache: &'a Cache,
    /// The unit's key.
    pub unit: Hash,
    /// Set if the command would be the same in another checkout.
    pub portable: Option<&'a Portable>,
    pub text: &'a [u8],
    /// The same with each `#include` that was obeyed. It may take another run.
    pub text_with_includes: &'a dyn Fn() -> Result<Vec<u8>, Bypass>,
    pub search_path: &'a SearchPath,
    /// Inputs must not have changed since.
    pub started: SystemTime,
    /// Diagnostics quote files that only `#line` names, which makes those inputs too.
    pub has_diagnostics: bool,
    /// The result can be restricted to the day on which it was made.
    pub may_expand_date: bool,
}

/// A file that the preprocessor read. [`recut_files::View::read`] gives its bytes.
pub struct Entered {
    /// As in the line markers.
    pub spelled: BString,
    pub file: Arc<File>,
    pub digest: Hash,
    pub(crate) path: BString,
    pub(crate) facts: Arc<Facts>,
}

impl Entered {
    pub fn restricts_names(&self) -> bool {
        self.facts.restricts_names
    }
}
