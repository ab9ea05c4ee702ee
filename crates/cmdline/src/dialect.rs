//! Reading a command by the rules of the compiler that it names.

use bstr::BString;

use crate::msvc::{self, is_microsofts, is_msvc_style};
use crate::nvcc::{expand_options_files, is_nvcc};
use crate::response::expand_with;
use crate::{Bypass, Invocation, expand_response_files};

/// The arguments, with each file of further arguments replaced by those.
pub fn expand_files(
    program: &[u8],
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<BString>, Bypass> {
    match is_nvcc(program) {
        true => expand_options_files(args, read),
        false if is_msvc_style(program, args) => expand_with(args, read, msvc::response::split),
        false => expand_response_files(args, read),
    }
}

impl Invocation {
    pub fn read(
        program: &[u8],
        typed_args: &[BString],
        read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Self, Bypass> {
        let args = expand_files(program, typed_args, read)?;
        match is_nvcc(program) {
            true => Self::parse_nvcc(&args),
            // Microsoft's own compiler has nothing like `-###` to show what it would run.
            false if is_microsofts(program) => {
                Self::parse_msvc(&args).and(Err(Bypass::UnknownCompiler))
            }
            false if is_msvc_style(program, typed_args) => Self::parse_msvc(&args),
            false => Self::parse(&args),
        }
    }
}
