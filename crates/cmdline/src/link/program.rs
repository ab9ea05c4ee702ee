//! The programs that take part in a link, by name.

use bstr::ByteSlice;

use crate::path::file_name;
use crate::tables::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkProgram {
    Driver,
    Linker,
    Ar,
    Ranlib,
    /// A part of the toolchain that a driver or a linker starts.
    Helper,
    /// `make` and the commands of the makefile with which GCC runs its LTO in parallel.
    Make,
}

/// Parts of a file name, as in `x86_64-linux-gnu-gcc-ar-12`. The first row that fits decides.
#[rustfmt::skip]
const NAMES: [(LinkProgram, &[&str]); 6] = [
    (LinkProgram::Ranlib, &["ranlib"]),
    (LinkProgram::Ar, &["ar"]),
    (LinkProgram::Linker, &["ld", "lld", "mold", "gold"]),
    (LinkProgram::Helper, &["collect2", "lto", "lto1", "as", "objcopy", "nm"]),
    (LinkProgram::Driver, &["cc", "c++", "gcc", "g++", "clang", "clang++", "gfortran", "mpicc",
        "mpicxx", "mpic++"]),
    (LinkProgram::Make, &["make", "gmake", "sh", "dash", "bash", "touch", "mv"]),
];

impl LinkProgram {
    pub fn named(path: &[u8]) -> Option<Self> {
        let parts: Vec<_> = file_name(path).split(|byte| b"-.".contains(byte)).collect();
        // clang-cl takes other arguments.
        if parts.contains(&&b"cl"[..]) || path.ends_with_str(".exe") {
            return None;
        }
        let fits = |names| parts.iter().any(|part| listed(names, part));
        NAMES.iter().find(|it| fits(it.1)).map(|it| it.0)
    }
}
