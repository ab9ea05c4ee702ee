//! Whether the programs that a link ran are ones whose behaviour depends only on files and on the
//! variables that recut knows.

use std::fs::File;
use std::io::Read;

use bstr::BString;
use recut_cmdline::{Bypass, LinkProgram};
use recut_system as os;

/// The programs of one link, by real path.
#[derive(Default)]
pub struct Programs(Vec<(BString, LinkProgram)>);

impl Programs {
    pub fn add(&mut self, real: &BString) -> Result<(), Bypass> {
        let mut magic = [0; 4];
        let _ = File::open(os::path(real)).and_then(|mut file| file.read_exact(&mut magic));
        let kind = LinkProgram::named(real).filter(|_| magic == *b"\x7fELF");
        let program = (real.clone(), kind.ok_or(Bypass::WrappedTool)?);
        if !self.0.contains(&program) {
            self.0.push(program);
        }
        Ok(())
    }

    fn of(&self, kind: LinkProgram) -> impl Iterator<Item = &BString> {
        self.0.iter().filter(move |it| it.1 == kind).map(|it| &it.0)
    }

    /// A second driver or linker shows that the first was a wrapper, which may read any variable.
    /// `gcc-ar` is the one wrapper that is known.
    pub fn check(&self) -> Result<(), Bypass> {
        use LinkProgram::*;
        let is_gccs = |path: &&BString| {
            let name = os::path(path).file_name().unwrap_or_default();
            ["gcc-ar", "gcc-ranlib"]
                .iter()
                .any(|it| name.to_string_lossy().contains(it))
        };
        let count = |kind| self.of(kind).filter(|path| !is_gccs(path)).count();
        let has_two = [Driver, Linker, Ar, Ranlib]
            .map(count)
            .iter()
            .any(|&count| count > 1);
        match has_two || count(Make) > 0 && !self.has_gccs_lto() {
            true => Err(Bypass::WrappedTool),
            false => Ok(()),
        }
    }

    pub fn has_gccs_lto(&self) -> bool {
        self.of(LinkProgram::Helper)
            .any(|path| path.ends_with(b"/lto-wrapper"))
    }

    /// The file name of the linker.
    pub fn linker(&self) -> Option<BString> {
        let name = os::path(self.of(LinkProgram::Linker).next()?).file_name()?;
        Some(os::bytes(name).into())
    }
}
