//! The role of each flag.
//!
//! A pattern is a flag and, in its last character, how it takes a value: `*` joined, `@` in the
//! next word, `+` either, `&` both. The longest pattern that matches wins.

use crate::Bypass::{self, *};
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
        "-fuse-ld=*", "-u+", "-T+", "-e@", "--entry=*", "-nolibc", "-nostdlib++", "-symbolic"]),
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
    (Role::Plugin, &["-fplugin=*"]),
    (NoSlices, &["-fplugin-arg-*", "-fmodules", "-fmodules-ts"]),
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
    (NoSlices, &["-fdeps-format=p1689r5"]),
    (NamedOutput, &["-fdeps-file=*"]),
    (ForModules, &["-fmodule-mapper=*", "-fdeps-target=*"]),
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
        "-unwindlib=*", "--unwindlib=*", "-shared-libsan", "-rpath@",
        "-fsanitize-system-ignorelist=*", "-Qunused-arguments", "-integrated-as", "-no-integrated-as",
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
        "-fcs-profile-generate*", "-fcoverage-mapping", "-fprofile-instr-use*", "-fprofile-instr-use=*",
        "-fprofile-sample-use*", "-fpch-instantiate-templates",
        "-fpch-validate-input-files-content", "--precompile", "-fmodules-reduced-bmi",
        "-emit-llvm", "-fms-compatibility", "-add-plugin@"]),
    (Role::Plugin, &["-fpass-plugin=*", "-load@"]),
    (PrecompiledInput, &["-include-pch@"]),
    (ModuleInput, &["-fmodule-file=*"]),
    (NamedInput, &["-fprofile-sample-use=*", "-fprofile-list=*", "-fprofile-remapping-file=*",
        "-fmemory-profile-use=*", "-fsanitize-ignorelist=*", "-fsanitize-blacklist=*",
        "-fsanitize-coverage-allowlist=*", "-fsanitize-coverage-ignorelist=*",
        "-fsanitize-coverage-whitelist=*", "-fsanitize-coverage-blacklist=*",
        "-fexperimental-sanitize-metadata-ignorelist=*", "-fxray-attr-list=*",
        "-fxray-always-instrument=*", "-fxray-never-instrument=*", "-fbasic-block-sections=list=*",
        "-frandomize-layout-seed-file=*", "--warning-suppression-mappings=*"]),
    (NamedOutput, &["--serialize-diagnostics@", "-serialize-diagnostics@", "-fmodule-output=*"]),
    (Refused(NotCompiling), &["--analyze", "-emit-ast", "-fdriver-only"]),
    (Refused(UnsupportedFlag), &["-frewrite-*", "-fuse-line-directives", "-fminimize-whitespace",
        "-fkeep-system-includes", "-working-directory*", "-iframework*", "-objc*", "-object*"]),
    (Refused(SideOutput), &["-MJ+", "-ftime-trace*", "-save-stats*",
        "-fproc-stat-report*", "-foptimization-record-*", "-gen-cdb-fragment-path@"]),
    (Refused(ProfileData), &["-fprofile-remapping-file@"]),
    (Refused(LinkTimeOptimization), &["-fthinlto-index=*", "-fthin-link-bitcode=*",
        "-fembed-bitcode*"]),
    (Refused(PrecompiledHeader), &["-fpch-*", "-chain-include@", "-pch-through-*",
        "-building-pch-with-obj", "--relocatable-pch", "-relocatable-pch"]),
    (Refused(Bypass::Plugin), &["-plugin@"]),
    (Refused(Modules), &["-fcxx-modules", "-fprebuilt-*", "-fimplicit-module*", "-gmodules"]),
    (Refused(FileNamedByFlag), &["-ivfsoverlay+", "-vfsoverlay+", "-fapinotes*",
        "-fembed-offload-object=*"]),
    (Plain, &["--cuda-gpu-arch=*", "--no-cuda-gpu-arch=*", "--offload-arch=*", "--no-offload-arch=*",
        "--cuda-path=*", "--cuda-path-ignore-env", "--ptxas-path=*", "--cuda-include-ptx=*",
        "--no-cuda-include-ptx=*", "--no-cuda-version-check", "--cuda-noopt-device-debug",
        "-nocudainc", "-nocudalib", "-nogpuinc", "-nogpulib", "--hip-path=*", "--rocm-path=*",
        "--hip-version=*", "--hip-device-lib*", "--rocm-device-lib-path=*", "--hip-link",
        "--offload-compress", "--no-offload-compress", "-nohipwrapperinc"]),
    (ToBackend, &["-Xcuda-ptxas@", "-Xcuda-fatbinary@"]),
    (Refused(Offloading), &["--offload*", "--cuda*", "-fopenmp-targets=*", "-fsycl*", "-arch@"]),
];

/// What GCC's driver adds when it runs `cc1` or `cc1plus`.
#[rustfmt::skip]
const GCC_CC1: Table = &[
    (Output, &["-dumpdir@", "-dumpbase@", "-dumpbase-ext@", "-auxbase@", "-auxbase-strip@",
        "--output-pch@", "--output-pch=+"]),
    (Plain, &["-quiet", "-E", "-lang-asm", "-fno-directives-only", "-dD", "-iplugindir=*"]),
    (AfterOutput, &["-fdeps-file=*", "-fdeps-target=*"]),
    (Refused(UnsupportedDepfile), &["-MD@", "-MMD@"]),
];

/// What Clang's driver adds when it runs `-cc1` or `-cc1as`.
#[rustfmt::skip]
const CLANG_CC1: Table = &[
    (Output, &["-main-file-name@", "-object-file-name=*", "-fcuda-include-gpubinary@", "-cuid=*",
        // Of ptxas and fatbinary.
        "--output-file@", "--create@", "--image=*", "--image3=*",
        // Of HIP's bundler.
        "-input=*", "-output=*"]),
    (Plain, &["-E", "-disable-*", "-discard-value-names", "-debug-info-kind=*", "-dwarf-*",
        "-debugger-tuning=*", "-debug-forward-template-params", "-default-function-attr@", "-dD",
        "--dependent-lib=*", "--linker-option=*", "-target-cpu@", "-target-abi@", "-tune-cpu@",
        "-stack-protector@", "-fdepfile-entry=*",
        "-mrelocation-model@", "-ferror-limit@", "-filetype@", "-target-feature@"]),
    (ToolchainFile, &["-fsanitize-system-ignorelist=*", "-mlink-builtin-bitcode@"]),
    (RecordsCommand, &["-record-command-line@", "-dwarf-debug-flags@"]),
    (NoSlices, &["-debug-info-macro", "--compress-debug-sections*", "-mllvm@",
        "-debug-info-kind=unused-types", "-fprofile-instrument=*", "-fprofile-instrument-path=*",
        "-plugin-arg-&", "-emit-llvm-bc", "-emit-llvm-uselists", "-emit-pch", "-emit-module-interface"]),
    (NamedInput, &["-fprofile-instrument-use-path=*"]),
    (AfterOutput, &["-coverage-notes-file=*", "-coverage-notes-file@", "-coverage-data-file=*",
        "-coverage-data-file@", "-split-dwarf-file@", "-split-dwarf-output@",
        "-stack-usage-file@", "-fmodule-output=*"]),
    (Refused(UnsupportedDepfile), &["-dependency-file@", "-dependency-dot@"]),
    (Refused(SideOutput), &["-header-include-file@", "-serialize-diagnostic-file@",
        "-opt-record-file@", "-stats-file=*", "-diagnostic-log-file@"]),
    (Refused(Modules), &["-fmodules", "-fmodules-ts"]),
    (Refused(Coverage), &["-coverage-*"]),
    (Refused(ProfileData), &["-fprofile-instrument-use*"]),
    (Refused(SplitDwarf), &["-split-dwarf-*"]),
    (Refused(NotCompiling), &["-emit-llvm*"]),
    (Refused(FileNamedByFlag), &["-mlink-*"]),
];

/// Assembler options that neither read nor write a file.
#[rustfmt::skip]
pub(crate) const ASSEMBLER: &[&str] = &[
    "-m*", "--32", "--64", "--x32", "--noexecstack", "--execstack", "--defsym*", "-g*", "--g*",
    "--fatal-warnings", "--no-warn", "--warn", "-W", "-L", "--keep-locals", "-O*", "-EL", "-EB",
    "--compress-debug-sections*", "--nocompress-debug-sections", "--debug-prefix-map*", "-I*",
    "--size-check=*", "--divide", "--no-pad-sections", "--crel", "--allow-experimental-crel",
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
