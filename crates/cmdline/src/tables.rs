//! All that is known about flags.
//!
//! A pattern is a flag and, in its last character, how it takes a value: `*` joined, `@` in the
//! next word, `+` either. The longest pattern that matches wins.

use crate::Bypass::*;
use crate::Role::{self, *};

pub(crate) type Table = &'static [(Role, &'static [&'static str])];

/// The family is unknown until the compiler has been probed. One family rejects the other's
/// flags, so reading a user's command with both tables cannot mistake a call that succeeds.
pub(crate) const DRIVER: &[Table] = &[SHARED, GCC, CLANG];
pub(crate) const GCC_BACKEND: &[Table] = &[GCC_CC1, SHARED, GCC];
pub(crate) const CLANG_BACKEND: &[Table] = &[CLANG_CC1, SHARED, CLANG];

#[rustfmt::skip]
const SHARED: Table = &[
    (CompileOnly, &["-c"]),
    (Output, &["-o+"]),
    (SourceLanguage, &["-x+"]),
    (Macro, &["-D+", "-U+"]),
    (IncludeDir, &["-I+", "-iquote+", "-isystem+", "-idirafter+"]),
    (ForcedInclude, &["-include+", "-imacros+"]),
    (Preprocessor, &["-nostdinc", "-nostdinc++*", "-undef", "-isysroot+", "-iprefix+",
        "-iwithprefix+", "-iwithprefixbefore+"]),
    (Dependencies, &["-MD", "-MMD", "-MP"]),
    (DepfilePath, &["-MF+"]),
    (DepfileTarget, &["-MT+", "-MQ+"]),
    (Colour, &["-fdiagnostics-color", "-fno-diagnostics-color", "-fdiagnostics-color=*"]),
    (ToPreprocessor, &["-Wp,*", "-Xpreprocessor@"]),
    (ToAssembler, &["-Wa,*", "-Xassembler@"]),
    (Plain, &["-O*", "-std=*", "--std=*", "-ansi", "-pedantic", "-pedantic-errors", "--pedantic",
        "-w", "-W*", "-pipe", "-pthread", "-P", "-p", "-pg", "--param@", "--param=*",
        "--sysroot@", "--sysroot=*", "-fdebug-prefix-map=*", "-ffile-prefix-map=*",
        "-fmacro-prefix-map=*", "-frandom-seed=*", "-fno-lto", "-G+", "-EL", "-EB",
        "-no-canonical-prefixes",
        // For the linker: ignored or warned about with -c.
        "-L+", "-l+", "-Xlinker@", "-z@", "-shared", "-static", "-static-*", "-shared-libgcc",
        "-rdynamic", "-pie", "-no-pie", "-s", "-nostdlib", "-nostartfiles", "-nodefaultlibs",
        "-fuse-ld=*"]),
    (Volatile, &["-B+", "-march=native*", "-mtune=native", "-mcpu=native*"]),
    (RecordsCommand, &["-frecord-gcc-switches"]),
    (NoSlices, &["-S", "-fsyntax-only"]),
    (NoSlices, &["-fsanitize*", "-gz*", "-fdebug-types-section", "-fkeep-*", "-trigraphs",
        "-finput-charset=*", "-fms-extensions", "-fopenacc", "-traditional*"]),
    // `side_files` knows what these read and write.
    (NoSlices, &["--coverage", "-coverage", "-ftest-coverage", "-fprofile-arcs",
        "-fprofile-generate*", "-fprofile-use*", "-fprofile-dir=*", "-fauto-profile*",
        "-fprofile-exclude-files=*", "-fprofile-filter-files=*", "-fbranch-probabilities",
        "-gsplit-dwarf*", "-flto*", "-fstack-usage", "-fpch-preprocess"]),
    (Refused(NotCompiling), &["-E", "-M", "-MM", "-###", "-v", "--version",
        "--help*", "-print-*", "--print-*", "-dump*"]),
    (Refused(UnsupportedDepfile), &["-MG"]),
    (Refused(UnsupportedFlag), &["-I-", "-C", "-CC", "-d*", "-fdirectives-only", "-F+"]),
    (Refused(SideOutput), &["-H", "-save-temps*", "--save-temps*", "-ftime-report*",
        "-fsave-optimization-record*", "-fdiagnostics-format=sarif*"]),
    (Refused(Plugin), &["-fplugin*"]),
    (Refused(Modules), &["-fmodule*"]),
    (Refused(FileNamedByFlag), &["--embed-dir*"]),
];

#[rustfmt::skip]
const GCC: Table = &[
    (Preprocessor, &["-imultilib@", "-imultiarch@"]),
    (Colour, &["-fdiagnostics-urls=*"]),
    (Volatile, &["-specs=*", "--specs=*", "-specs@", "--specs@"]),
    (RecordsCommand, &["-gstabs*", "-gctf*", "-gbtf", "-gxcoff*", "-gvms*"]),
    (NoSlices, &["-fno-toplevel-reorder", "-fno-eliminate-unused-debug-types",
        "-fno-eliminate-unused-debug-symbols", "-fcallgraph-info*", "-fprofile-note=*",
        "-fprofile-use=*", "-fprofile-generate=*", "-fauto-profile=*", "-fprofile-prefix-path=*",
        "-fprofile-prefix-map=*", "-fpch-deps"]),
    (Refused(LinkTimeOptimization), &["-flto-report*", "-flto-incremental*"]),
    (Refused(UnsupportedFlag), &["-wrapper@", "-fpreprocessed", "-fdebug-cpp", "-remap",
        "-fcompare-debug*"]),
    (Refused(UnsupportedDepfile), &["-fdeps-*"]),
    (Refused(PrecompiledHeader), &["-fpch-*"]),
    (Refused(SideOutput), &["-fdump-*", "-fopt-info*", "-aux-info*",
        "-fmem-report*", "-fprofile-report", "-fdiagnostics-format=json-file",
        "-fdiagnostics-add-output*", "-fdiagnostics-set-output*", "-fdiagnostics-generate-patch"]),
];

#[rustfmt::skip]
const CLANG: Table = &[
    (IncludeDir, &["-cxx-isystem+", "-isystem-after+", "-stdlib++-isystem+"]),
    (Preprocessor, &["-nostdlibinc", "-nobuiltininc", "-iwithsysroot+"]),
    (Colour, &["-fcolor-diagnostics", "-fno-color-diagnostics", "-fansi-escape-codes"]),
    (ToBackend, &["-Xclang@", "-Xclang=*", "-mllvm@", "-mllvm=*"]),
    (Plain, &["-target@", "--target=*", "-stdlib=*", "--stdlib=*", "-rtlib=*", "--rtlib=*",
        "--unwindlib=*", "-Qunused-arguments", "-integrated-as", "-no-integrated-as",
        "--driver-mode=*", "--no-default-config", "-resource-dir@", "-resource-dir=*",
        "-fdebug-compilation-dir@", "-fdebug-compilation-dir=*", "-ffile-compilation-dir=*",
        "-fcoverage-compilation-dir=*", "-fcoverage-prefix-map=*", "-fcrash-diagnostics-dir=*",
        "--system-header-prefix=*", "--no-system-header-prefix=*", "--ld-path=*",
        "--start-no-unused-arguments", "--end-no-unused-arguments", "-mthread-model@"]),
    (Volatile, &["--config@", "--config=*", "--config-system-dir=*", "--config-user-dir=*",
        "--gcc-toolchain=*", "--gcc-install-dir=*"]),
    (RecordsCommand, &["-grecord-command-line", "-frecord-command-line", "-gcodeview*"]),
    (NoSlices, &["-R*", "-gembed-source", "-fdebug-macro", "-femit-all-decls", "-fblocks",
        "-ftrigraphs", "-fno-eliminate-unused-debug-types", "-fprofile-instr-generate*",
        "-fcs-profile-generate*", "-fcoverage-mapping", "-fprofile-instr-use*",
        "-fprofile-sample-use*", "-fpch-instantiate-templates",
        "-fpch-validate-input-files-content", "--precompile", "-fmodules-reduced-bmi"]),
    (PrecompiledInput, &["-include-pch@"]),
    (ModuleInput, &["-fmodule-file=*"]),
    (NamedInput, &["-fprofile-sample-use=*", "-fprofile-list=*", "-fprofile-remapping-file=*",
        "-fmemory-profile-use=*"]),
    (NamedOutput, &["--serialize-diagnostics@", "-serialize-diagnostics@", "-fmodule-output=*"]),
    (Refused(NotCompiling), &["--analyze", "-emit-ast", "-emit-llvm",
        "-fdriver-only"]),
    (Refused(UnsupportedFlag), &["-frewrite-*", "-fuse-line-directives", "-fminimize-whitespace",
        "-fkeep-system-includes", "-working-directory*", "-iframework*", "-objc*", "-object*",
        "-fms-compatibility"]),
    (Refused(SideOutput), &["-MJ+", "-ftime-trace*", "-save-stats*",
        "-fproc-stat-report*", "-foptimization-record-*", "-gen-cdb-fragment-path@"]),
    (Refused(ProfileData), &["-fprofile-remapping-file@"]),
    (Refused(LinkTimeOptimization), &["-fthinlto-index=*", "-fthin-link-bitcode=*",
        "-fembed-bitcode*"]),
    (Refused(PrecompiledHeader), &["-fpch-*", "-chain-include@", "-pch-through-*",
        "-building-pch-with-obj", "--relocatable-pch", "-relocatable-pch"]),
    (Refused(Plugin), &["-fpass-plugin=*", "-load@", "-plugin*", "-add-plugin@"]),
    (Refused(Modules), &["-fcxx-modules", "-fprebuilt-*", "-fimplicit-module*", "-gmodules"]),
    (Refused(SanitizerList), &["-fsanitize-ignorelist=*", "-fsanitize-blacklist=*",
        "-fsanitize-system-ignorelist=*", "-fsanitize-coverage-allowlist=*",
        "-fsanitize-coverage-ignorelist=*", "-fsanitize-coverage-whitelist=*",
        "-fsanitize-coverage-blacklist=*", "-fexperimental-sanitize-metadata-ignorelist=*"]),
    (Refused(FileNamedByFlag), &["-ivfsoverlay+", "-vfsoverlay+", "-fxray-attr-list=*",
        "-fxray-always-instrument=*", "-fxray-never-instrument=*", "-fbasic-block-sections=list*",
        "-frandomize-layout-seed-file=*", "-fapinotes*", "-fembed-offload-object=*",
        "--warning-suppression-mappings=*"]),
    (Plain, &["--cuda-gpu-arch=*", "--no-cuda-gpu-arch=*", "--offload-arch=*", "--no-offload-arch=*",
        "--cuda-path=*", "--cuda-path-ignore-env", "--ptxas-path=*", "--cuda-include-ptx=*",
        "--no-cuda-include-ptx=*", "--no-cuda-version-check", "--cuda-noopt-device-debug",
        "-nocudainc", "-nocudalib", "-nogpuinc", "-nogpulib"]),
    (ToBackend, &["-Xcuda-ptxas@", "-Xcuda-fatbinary@"]),
    (Refused(Offloading), &["--offload*", "--cuda*", "-fopenmp-targets=*", "-fsycl*", "-arch@"]),
];

/// What GCC's driver adds when it runs `cc1` or `cc1plus`.
#[rustfmt::skip]
const GCC_CC1: Table = &[
    (Output, &["-dumpdir@", "-dumpbase@", "-dumpbase-ext@", "-auxbase@", "-auxbase-strip@",
        "--output-pch@", "--output-pch=+"]),
    (Plain, &["-quiet", "-E", "-lang-asm", "-fno-directives-only", "-dD"]),
    (Refused(UnsupportedDepfile), &["-MD@", "-MMD@"]),
];

/// What Clang's driver adds when it runs `-cc1` or `-cc1as`.
#[rustfmt::skip]
const CLANG_CC1: Table = &[
    (Output, &["-main-file-name@", "-object-file-name=*", "-fcuda-include-gpubinary@", "-cuid=*",
        // Of ptxas and fatbinary.
        "--output-file@", "--create@", "--image=*", "--image3=*"]),
    (Plain, &["-E", "-disable-*", "-discard-value-names", "-debug-info-kind=*", "-dwarf-*",
        "-debugger-tuning=*", "-debug-forward-template-params", "-default-function-attr@", "-dD",
        "--dependent-lib=*",
        "-mrelocation-model@", "-ferror-limit@", "-filetype@", "-target-feature@"]),
    (ToolchainFile, &["-fsanitize-system-ignorelist=*", "-mlink-builtin-bitcode@"]),
    (RecordsCommand, &["-record-command-line@", "-dwarf-debug-flags@"]),
    (NoSlices, &["-debug-info-macro", "--compress-debug-sections*", "-mllvm@",
        "-debug-info-kind=unused-types", "-fprofile-instrument=*", "-fprofile-instrument-path=*",
        "-emit-llvm-bc", "-emit-pch", "-emit-module-interface"]),
    (NamedInput, &["-fprofile-instrument-use-path=*"]),
    (AfterOutput, &["-coverage-notes-file=*", "-coverage-notes-file@", "-coverage-data-file=*",
        "-coverage-data-file@", "-split-dwarf-file@", "-split-dwarf-output@",
        "-stack-usage-file@", "-fmodule-output=*"]),
    (Refused(UnsupportedDepfile), &["-dependency-file@", "-dependency-dot@"]),
    (Refused(SideOutput), &["-header-include-file@", "-serialize-diagnostic-file@",
        "-opt-record-file@", "-stats-file=*", "-diagnostic-log-file@"]),
    (Refused(Coverage), &["-coverage-*"]),
    (Refused(ProfileData), &["-fprofile-instrument-use*"]),
    (Refused(SplitDwarf), &["-split-dwarf-*"]),
    (Refused(NotCompiling), &["-emit-llvm*"]),
    (Refused(FileNamedByFlag), &["-mlink-*"]),
];

/// Options after `-Xclang` whose value follows the next `-Xclang`. The probe shows both.
pub(crate) const BACKEND_INCLUDES: &[&str] = &["-include", "-include-pch"];

/// Assembler options that neither read nor write a file.
#[rustfmt::skip]
pub(crate) const ASSEMBLER: &[&str] = &[
    "-m*", "--32", "--64", "--x32", "--noexecstack", "--execstack", "--defsym*", "-g*", "--g*",
    "--fatal-warnings", "--no-warn", "--warn", "-W", "-L", "--keep-locals", "-O*", "-EL", "-EB",
    "--compress-debug-sections*", "--nocompress-debug-sections", "--debug-prefix-map*", "-I*",
    "--size-check=*", "--divide", "--no-pad-sections", "--crel", "--allow-experimental-crel",
];

/// `-f` flags, without `-f` or `-fno-`, under which unused code leaves the object alone.
#[rustfmt::skip]
pub(crate) const SLICE_SAFE_FEATURES: &[&str] = &[
    // Linkage and layout.
    "PIC", "pic", "PIE", "pie", "plt", "common", "visibility*", "semantic-interposition",
    "function-sections", "data-sections", "unique-section-names", "addrsig", "ident", "lto",
    "fat-lto-objects", "use-ld=*", "use-linker-plugin", "tls-model=*", "gnu-unique", "weak",
    "zero-initialized-in-bss", "use-cxa-atexit", "use-init-array", "direct-access-external-data",
    "wchar-type=*", "signed-wchar", "exec-charset=*", "conserve-stack", "stack-limit",
    "align-*", "short-enums", "short-wchar", "pack-struct*", "abi-version=*", "random-seed=*",
    "clang-abi-compat=*", "integrated-as", "integrated-cc1", "emulated-tls",
    // Hardening and unwinding.
    "stack-protector*", "stack-clash-protection", "stack-check*", "cf-protection*", "trapv",
    "omit-frame-pointer", "unwind-tables*", "asynchronous-unwind-tables", "dwarf2-cfi-asm",
    "trivial-auto-var-init=*", "zero-call-used-regs=*", "strict-flex-arrays*", "hardened",
    // Language.
    "exceptions", "cxx-exceptions", "non-call-exceptions", "rtti", "permissive", "signed-char",
    "unsigned-char", "signed-bitfields", "wrapv*", "strict-*", "builtin*", "freestanding",
    "hosted", "gnu89-inline", "gnu-keywords", "asm", "threadsafe-statics", "sized-deallocation",
    "aligned-new*", "aligned-allocation", "char8_t", "coroutines", "concepts*", "operator-names",
    "elide-constructors", "template-depth*", "constexpr-*", "bracket-depth*", "check-new",
    "lax-vector-conversions*", "dollars-in-identifiers", "ext-numeric-literals", "openmp*",
    "delete-null-pointer-checks", "lifetime-dse*", "access-control", "new-ttp-matching",
    "relaxed-template-template-args", "gnuc-version=*", "canonical-system-headers",
    // Floating point.
    "fast-math", "math-errno", "trapping-math", "rounding-math", "signaling-nans", "signed-zeros",
    "finite-math-only", "unsafe-math-optimizations", "associative-math", "reciprocal-math",
    "fp-contract=*", "fp-model=*", "fp-exception-behavior=*", "excess-precision=*", "float-store",
    "cx-limited-range", "cx-fortran-rules", "denormal-fp-math*", "approx-func", "honor-*",
    // Optimisation.
    "inline", "inline-functions*", "inline-small-functions", "inline-limit=*", "unroll-*",
    "tree-*", "vectorize", "slp-vectorize", "vect-cost-model*", "optimize-sibling-calls",
    "jump-tables", "merge-constants", "merge-all-constants", "gcse*", "schedule-*", "ipa-*",
    "reorder-*", "peel-loops", "prefetch-loop-arrays", "expensive-optimizations", "crossjumping",
    "rename-registers", "devirtualize*", "partial-inlining", "finite-loops", "split-loops",
    "unswitch-loops", "var-tracking*",
    // Debug info and diagnostics.
    "debug-prefix-map=*", "file-prefix-map=*", "macro-prefix-map=*", "coverage-prefix-map=*",
    "debug-compilation-dir*", "file-compilation-dir=*", "coverage-compilation-dir=*",
    "standalone-debug", "limit-debug-info", "debug-default-version=*", "working-directory",
    "diagnostics-*", "color-diagnostics", "ansi-escape-codes", "caret-diagnostics", "show-column",
    "message-length=*", "max-errors=*", "error-limit*", "template-backtrace-limit*",
    "macro-backtrace-limit*", "track-macro-expansion*", "elide-type", "spell-checking",
    "pretty-templates", "crash-diagnostics*",
    // Added by Clang's driver.
    "deprecated-macro", "skip-odr-check-in-gmf", "implicit-modules", "complex-range=*",
    "assume-sane-operator-new", "verbose-asm", "half-no-semantic-interposition",
];

/// `-g` flags, without `-g` or `-gno-`, that give plain DWARF without macros.
#[rustfmt::skip]
pub(crate) const SLICE_SAFE_DEBUG: &[&str] = &[
    "", "0", "1", "2", "gdb", "gdb0", "gdb1", "gdb2", "lldb", "dwarf", "dwarf-2", "dwarf-3",
    "dwarf-4", "dwarf-5", "dwarf32", "line-tables-only", "mlt", "column-info", "strict-dwarf",
    "record-gcc-switches", "split-dwarf", "statement-frontiers", "variable-location-views",
    "inline-points",
];

/// Flags with which one function's code depends on others even at `-O0`.
#[rustfmt::skip]
pub(crate) const OPTIMISING: &[&str] = &[
    "-fipa-*", "-finline", "-finline-*", "-fpartial-inlining", "-fdevirtualize*", "-ftree-*",
    "-freorder-*", "-foptimize-sibling-calls",
];

/// Flags with which one function's code or warnings depend on others in more ways than a patch
/// allows for, or with which a patch cannot tell one definition from another.
#[rustfmt::skip]
pub(crate) const PATCH_UNSAFE: &[&str] = &[
    "-fmerge-all-constants", "-fnon-call-exceptions",
    "-fno-weak", "-femulated-tls", "-fno-use-init-array", "-fno-use-cxa-atexit", "-fcommon",
    "-fno-asynchronous-unwind-tables", "-fno-dwarf2-cfi-asm", "-fpermissive", "-mcmodel=*",
    "-mindirect-branch*", "-mfunction-return*", "-mretpoline*", "-mpreferred-stack-boundary=*",
    "-mincoming-stack-boundary=*", "-Wsuggest-*", "-Wmissing-noreturn", "-Wpadded",
];

/// Warnings, without `-W` or `-Werror=`, that look at comments or at code that nothing uses.
#[rustfmt::skip]
pub(crate) const SLICE_UNSAFE_WARNINGS: &[&str] = &[
    "documentation*", "everything", "unused-template", "unused-member-function",
    "implicit-fallthrough=1", "system-headers", "ctor-dtor-privacy", "noexcept",
    "undefined-func-template",
];

/// Whether `word` is one of `patterns`, in which a final `*` stands for any ending.
pub(crate) fn listed(patterns: &[&str], word: &[u8]) -> bool {
    patterns
        .iter()
        .any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => word.starts_with(prefix.as_bytes()),
            None => word == pattern.as_bytes(),
        })
}
