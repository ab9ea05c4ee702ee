//! The language of a source, by `-x` or by its extension.

use serde::{Deserialize, Serialize};

use crate::path::extension;
use crate::{Flag, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    /// Objective-C too.
    C,
    /// Objective-C++ too.
    Cxx,
    /// Assembly that goes through the preprocessor.
    Assembly,
    /// HIP too.
    Cuda,
}

impl Language {
    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"c" | b"c-header" | b"objective-c" => Some(Self::C),
            b"c++" | b"c++-header" | b"c++-module" | b"objective-c++" => Some(Self::Cxx),
            b"cuda" | b"hip" => Some(Self::Cuda),
            b"assembler-with-cpp" => Some(Self::Assembly),
            _ => None,
        }
    }

    pub(crate) fn of_extension(extension: &[u8]) -> Option<Self> {
        match extension {
            b".c" | b".h" | b".m" => Some(Self::C),
            b".hh" | b".hpp" | b".hxx" | b".cppm" | b".ccm" | b".cxxm" => Some(Self::Cxx),
            b".cc" | b".cp" | b".cpp" | b".cxx" | b".c++" | b".C" | b".CPP" => Some(Self::Cxx),
            b".mm" | b".M" => Some(Self::Cxx),
            b".cu" | b".hip" => Some(Self::Cuda),
            b".S" | b".sx" => Some(Self::Assembly),
            _ => None,
        }
    }
}

pub(crate) fn verbatim_language(flags: &[Flag], source: &[u8]) -> Option<Language> {
    let named = flags.iter().rfind(|it| it.role == Role::SourceLanguage);
    let named = named.map(Flag::value).filter(|name| *name != b"none");
    match named.unwrap_or(extension(source)) {
        b"assembler" | b".s" => Some(Language::Assembly),
        b"cpp-output" | b".i" => Some(Language::C),
        b"c++-cpp-output" | b".ii" => Some(Language::Cxx),
        _ => None,
    }
}
