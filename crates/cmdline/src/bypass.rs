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
}

impl Bypass {
    /// The name used in statistics and logs.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What a user can do about the reason of that name.
    pub fn advice(name: &str) -> Option<&'static str> {
        let advised = [
            (
                Self::ProgramDatabase,
                "use /Z7 instead of /Zi; in CMake, CMAKE_MSVC_DEBUG_INFORMATION_FORMAT=Embedded",
            ),
            (
                Self::PrecompiledHeader,
                "if the header was made without recut, remove it and build again",
            ),
            (
                Self::MemoryLimit,
                "run `recut stop`, and start the daemon under a higher `ulimit` or cgroup limit",
            ),
        ];
        let found = advised.iter().find(|(reason, _)| reason.name() == name);
        found.map(|(_, advice)| *advice)
    }
}
