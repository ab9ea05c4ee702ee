//! The words for why a call is not cached, and for what a user can do about it.

use recut_cmdline::Bypass::{self, *};

/// The rest of a sentence that ends in "because", and the remedy if there is one.
fn words(reason: Bypass) -> (&'static str, Option<&'static str>) {
    const DROP_FLAG: Option<&str> =
        Some("remove that flag, or give it only to the files that need it");
    const ONE_SOURCE: Option<&str> =
        Some("compile each source in a call of its own, with -c, and then link the objects");
    const MOVE_OUT: Option<&str> = Some("move that into one small source file");
    const SPLIT: Option<&str> = Some("split the file");
    match reason {
        NotCompiling => ("it does not just compile or just link", ONE_SOURCE),
        NoSource => ("it names no source file", None),
        SeveralSources => ("it compiles several sources at once", ONE_SOURCE),
        StandardInput => (
            "it reads its source from standard input",
            Some("put the source in a file"),
        ),
        UnsupportedLanguage => ("recut does not know its language", None),
        UnsupportedFlag => ("it has a flag that recut does not know", DROP_FLAG),
        UnsupportedDepfile => (
            "it asks for dependencies in a way that recut does not follow",
            Some("use -MD or -MMD, and unset DEPENDENCIES_OUTPUT and SUNPRO_DEPENDENCIES"),
        ),
        UnsupportedEnvironment => (
            "an environment variable may change what it does",
            Some(
                "unset the likes of LD_PRELOAD, LD_DEBUG, GCC_COMPARE_DEBUG and CC_PRINT_OPTIONS, and use no specs file with getenv",
            ),
        ),
        ResponseFile => (
            "its @file is missing, is a pipe, or has unusual quoting",
            Some("save that file as plain text, without a byte order mark or empty arguments"),
        ),
        SpecialOutput => (
            "its output is a link, a device or one of its inputs",
            Some("write the output to an ordinary file of its own"),
        ),
        SideOutput => (
            "it writes further files or reports",
            Some("remove the flag that asks for them"),
        ),
        Coverage | SplitDwarf | ProfileData | LinkTimeOptimization => (
            "it has an unusual option for coverage, profiles, split DWARF or LTO",
            DROP_FLAG,
        ),
        PrecompiledHeader => (
            "recut cannot tell how its precompiled header was made",
            Some("if the header was made without recut, remove it and build again"),
        ),
        Plugin => ("its compiler plugin may use files of its own", DROP_FLAG),
        Modules => (
            "recut cannot tell how its modules were made",
            Some("build the modules through recut too, and use no header units or -fmodules"),
        ),
        SanitizerList | FileNamedByFlag => {
            ("a flag names a file that recut does not follow", DROP_FLAG)
        }
        Offloading => (
            "it compiles for a device in a way that recut does not know",
            DROP_FLAG,
        ),
        UnknownCompiler => (
            "its compiler is not GCC, Clang or nvcc, or cannot be read",
            Some("put recut directly before one of those compilers"),
        ),
        SpecialInput => (
            "it reads a pipe, a device, or a file that is open for writing",
            Some("close that file before the build, or give an ordinary file"),
        ),
        TimeMacro => (
            "it expands __TIME__, __DATE__ or __TIMESTAMP__",
            Some("set SOURCE_DATE_EPOCH, and remove __TIMESTAMP__"),
        ),
        AssemblerInclude => ("its assembly has .incbin or .include", MOVE_OUT),
        Embed => ("it has #embed", MOVE_OUT),
        PragmaDependency => ("it has #pragma GCC dependency", MOVE_OUT),
        IncludeAlias => ("it has #pragma include_alias", MOVE_OUT),
        PragmaTarget => (
            "a pragma or a builtin changes what its preprocessor would see",
            MOVE_OUT,
        ),
        PragmaOnceTwins => (
            "it has many equal headers with #pragma once",
            Some("give those headers include guards"),
        ),
        UnboundedHasInclude => (
            "its __has_include tests a name that macros put together",
            Some("spell out that name"),
        ),
        InputChanged => ("an input changed while it ran", None),
        PreprocessorFailed => ("it compiles, but fails with -E", None),
        OutputUnreadable => ("an output is missing or cannot be read", None),
        EmptyOutput => ("its object is empty", None),
        Disabled => (
            "the `disable` setting is on",
            Some("unset RECUT_DISABLE or CCACHE_DISABLE"),
        ),
        DaemonUnavailable => ("the daemon did not answer", Some("run `recut doctor`")),
        StoreFailed => (
            "its result could not be stored",
            Some("make room in the cache folder and in /tmp"),
        ),
        ExtraFile => (
            "a file of the `extra_files` setting is missing",
            Some("correct that setting"),
        ),
        ProgramDatabase => (
            "it writes to a shared .pdb file",
            Some("use /Z7 instead of /Zi; in CMake, CMAKE_MSVC_DEBUG_INFORMATION_FORMAT=Embedded"),
        ),
        CommandTooLong => ("its command is too long", None),
        TextTooLarge | TextTooIntricate => ("its text is too large or too intricate", SPLIT),
        OutputTooLarge => (
            "its output is too large",
            Some("for a link, raise `max_size` to twice its size"),
        ),
        Wrapper => (
            "its compiler is a wrapper that recut cannot see through",
            Some("put recut directly before the real compiler, inside the wrapper if need be"),
        ),
        WrappedTool => (
            "a script or an unknown program stands in for its assembler, linker or archiver",
            Some("have the compiler find the real program, for example with -B"),
        ),
        MemoryLimit => (
            "it does not fit in the daemon's memory",
            Some("run `recut stop`, and start the daemon under a higher `ulimit` or cgroup limit"),
        ),
        Unrepeatable => (
            "its output holds times or random bytes",
            Some(
                "give ar the D modifier, and link without --build-id=uuid, --shuffle-sections or --stats",
            ),
        ),
        Untraceable => (
            "this system does not let recut trace a link",
            Some("use Linux 5.9 or later on x86-64, and allow the seccomp system call"),
        ),
    }
}

pub fn cause(reason: Bypass) -> String {
    format!("{} (`{}`)", words(reason).0, reason.name())
}

pub fn remedy(reason: Bypass) -> Option<&'static str> {
    words(reason).1
}
