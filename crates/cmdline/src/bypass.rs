//! The reasons for which a call is not cached.

use serde::{Deserialize, Serialize};

/// Every reason for which a call is left to the plain compiler or its result is not kept.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub enum Bypass {
    // Seen on the command line.
    NotCompiling,
    NoSource,
    SeveralSources,
    StandardInput,
    UnsupportedLanguage,
    UnsupportedFlag,
    UnsupportedDepfile,
    UnsupportedEnvironment,
    ResponseFile,
    SpecialOutput,
    SideOutput,
    Coverage,
    SplitDwarf,
    LinkTimeOptimization,
    PrecompiledHeader,
    ProfileData,
    Plugin,
    Modules,
    SanitizerList,
    FileNamedByFlag,
    Offloading,

    // Seen in the toolchain or the inputs.
    UnknownCompiler,
    SpecialInput,
    TimeMacro,
    AssemblerInclude,
    Embed,
    PragmaDependency,
    PragmaTarget,
    PragmaOnceTwins,
    UnboundedHasInclude,
    InputChanged,
    PreprocessorFailed,
    OutputUnreadable,

    // recut itself.
    Disabled,
    DaemonUnavailable,
    StoreFailed,

    // New reasons go last, as some are stored by number.
    ExtraFile,
    ProgramDatabase,
    IncludeAlias,
    EmptyOutput,
    CommandTooLong,
    TextTooLarge,
    TextTooIntricate,
    OutputTooLarge,
    Wrapper,
    WrappedTool,
    MemoryLimit,
    Unrepeatable,
    Untraceable,
}

impl Bypass {
    /// The name used in statistics and logs.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
