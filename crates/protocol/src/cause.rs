//! Why a request was answered as it was. The command line puts these into words.
//!
//! The index stores them, so a new variant goes last.

use bstr::BString;
use recut_cmdline::Bypass;
use serde::{Deserialize, Serialize};

/// The same for all units that one change affects, so that a build can be summed up by cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    #[default]
    NoStoredResult,
    Bypass(Bypass),
    /// As an earlier version of recut worded it.
    Recorded {
        text: String,
        functions: Vec<CompiledFunction>,
    },

    SameInputs,
    SameInputsInOtherFolder,
    SameInputsOnRemote {
        url: String,
    },
    SameInputsInOldFormat,

    Recache,
    NeverCompiled,
    NeverCompiledInThisFolder,
    CompilerSwitched {
        old: BString,
        new: BString,
    },
    FlagsChanged {
        removed: Vec<BString>,
        added: Vec<BString>,
    },
    FlagsReordered,
    ToolchainChanged {
        program: BString,
    },
    /// Preprocessor flags, the source's path or the environment. Their values may be secret.
    OtherSettingChanged,
    InputChanged {
        path: BString,
    },
    SourceEdited,

    /// A declaration that the unit uses has changed.
    UsedDeclaration {
        description: String,
        /// The file that holds it, as the preprocessor spelled it.
        file: Option<BString>,
    },
    /// The slicer or the object editor gave up, with this message.
    NotComparable(String),
    BaselineEvicted,
    WarningsMayDiffer,
    SymbolMayDiffer(BString),
    SignatureMayDiffer(BString),
    NewPrecompiledHeader,
    ExpandsTime,
    PreprocessorFailed,

    UnusedChange(UnusedChange),
    /// One unit has to compile the changed code before others can skip it.
    UnusedChangeUnchecked(UnusedChange),
    /// A trial could not show that the changed code emits nothing.
    UnusedChangeMayMatter(UnusedChange),
    Spliced(Vec<CompiledFunction>),

    OutputsNotWritten,
    VerifyMismatch(String),

    SameInputsInOtherColours,
    SamePreprocessedText,
    /// This flag has the call bypassed.
    RefusedFlag(BString),
    /// No result is stored for a link with these arguments and variables.
    NewLink,
    /// A path that was looked for and not found.
    InputAppeared {
        path: BString,
    },
    /// Like [`Self::NewLink`], for an archive whose earlier contents count too.
    ArchiveChanged,
}

/// A change to nothing that the unit uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnusedChange {
    /// The first few. None if only the preprocessor's flags changed.
    pub files: Vec<BString>,
    pub more_files: usize,
    /// Otherwise only comments, blank lines or macros changed.
    pub has_declarations: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompiledFunction {
    pub name: String,
    pub reason: String,
    /// It was compiled only because it shares a part with a function that changed.
    pub is_unchanged: bool,
}

/// What is particular to one unit, in addition to the cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Note {
    /// As an earlier version of recut worded it.
    Recorded(String),
    /// How the changed declaration is reached: `root` uses it, perhaps by way of `nearest`.
    UsedBy {
        root: String,
        nearest: Option<String>,
    },
    SlicesOffInExactMode,
    SlicesOffWith(String),
    NoPreprocessorRan,
    NotSpliced(String),
    PrecompiledIncludesNotUsed(String),
    NoMemoryToSlice,
    DeviceCodeReused {
        reused: usize,
        architectures: usize,
    },
    /// The file name of the linker that ran.
    LinkedBy(BString),
    /// It was compiled whole, as only `splice` mode compiles optimised units by function.
    Optimised,
}
