//! A call, whichever compiler's rules it was read by.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::depfile_request::depfile_request;
use crate::language::verbatim_language;
use crate::path::default_output;
use crate::{Bypass, DepfileRequest, Flag, Language, Role};

/// As an output, it is neither written nor read.
pub const NOWHERE: &str = "/dev/null";

/// A command that compiles one source to one object and is fully understood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub source: BString,
    pub output: BString,
    pub depfile: Option<DepfileRequest>,
    /// All other flags, in order. `-c` is left out unless the call would do without it.
    pub flags: Vec<Flag>,
    pub is_msvc_style: bool,
    /// It makes a precompiled header without `-o`, which Clang would name in another way.
    pub(crate) has_gccs_default_name: bool,
}

impl Invocation {
    /// Takes the outputs out of flags whose roles are settled.
    pub(crate) fn assemble(mut all: Vec<Flag>, source: BString) -> Result<Self, Bypass> {
        let output = match all
            .iter()
            .filter(|flag| flag.role == Role::Output)
            .collect::<Vec<_>>()[..]
        {
            [] => default_output(&source),
            [flag] => flag.value().into(),
            _ => return Err(Bypass::UnsupportedFlag),
        };
        let depfile = depfile_request(&all, &output)?;
        all.retain(|flag| {
            let is_taken = matches!(flag.role, Role::Operand | Role::CompileOnly | Role::Output);
            !is_taken && !flag.role.is_for_depfile()
        });
        let invocation = Self {
            source,
            output,
            depfile,
            flags: all,
            is_msvc_style: false,
            has_gccs_default_name: false,
        };
        invocation.with_ordinary_outputs()
    }

    pub(crate) fn with_ordinary_outputs(self) -> Result<Self, Bypass> {
        let is_special = |path: &BString| {
            path.is_empty() || path == "-" || *path == self.source && path != NOWHERE
        };
        let clashes = |it: &DepfileRequest| is_special(&it.path) || it.path == self.output;
        match is_special(&self.output) || self.depfile.as_ref().is_some_and(clashes) {
            true => Err(Bypass::SpecialOutput),
            false => Ok(self),
        }
    }

    pub fn has(&self, word: &str) -> bool {
        self.flags.iter().any(|flag| flag.word == word)
    }

    pub(crate) fn stops_before_object(&self) -> bool {
        self.has("-S") || self.has("-fsyntax-only") || self.has("-E")
    }

    /// The source's language, if it goes through no preprocessor.
    pub fn verbatim_language(&self) -> Option<Language> {
        verbatim_language(&self.flags, &self.source).filter(|_| !self.is_msvc_style)
    }

    /// Flags whose whole effect shows in the preprocessor's output.
    pub fn preprocessor_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags
            .iter()
            .filter(|flag| flag.role.is_preprocessor_only())
    }

    /// The other flags, except those that choose colours.
    pub fn compiler_flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags
            .iter()
            .filter(|flag| !flag.role.is_preprocessor_only() && flag.role != Role::Colour)
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &[u8]> {
        self.flags
            .iter()
            .filter(move |flag| flag.role == role)
            .map(Flag::value)
    }
}
