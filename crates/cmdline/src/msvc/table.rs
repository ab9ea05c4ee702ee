//! All that is known about MSVC-style flags. Patterns are those of `tables`.

use crate::Bypass::*;
use crate::Role::*;
use crate::tables::Table;

/// Spelled with `-` or `/`. Every flag that takes a joined value must be here, as it decides
/// whether `/word` is a flag or a path.
#[rustfmt::skip]
pub(super) const MSVC: Table = &[
    (CompileOnly, &["-c"]),
    (Output, &["-Fo*", "-Fo:+", "-o+"]),
    (SourceLanguage, &["-TC", "-TP", "-Tc+", "-Tp+"]),
    (Macro, &["-D+", "-U+"]),
    (IncludeDir, &["-I+", "-imsvc+", "-external:I+"]),
    (ForcedInclude, &["-FI+"]),
    (Preprocessor, &["-u"]),
    (ToBackend, &["-clang:*"]),
    (Plain, &["-nologo", "-showIncludes", "-showIncludes:user", "-showFilenames", "-showFilenames-",
        "-O*", "-EH*", "-MD", "-MDd", "-MT", "-MTd", "-LD", "-LDd", "-MP*", "-FS", "-FC", "-Fd*",
        "-W0", "-W1", "-W2", "-W3", "-W4", "-Wall", "-WX", "-WX-", "-WL", "-Wv*", "-Wp64", "-w*",
        "-external:*", "-diagnostics:caret", "-diagnostics:classic", "-diagnostics:column",
        "-std:*", "-Zc:*", "-permissive", "-permissive-", "-constexpr:*", "-await", "-await:*",
        "-utf-8", "-source-charset:*", "-execution-charset:*", "-validate-charset",
        "-validate-charset-", "-J", "-X", "-Za", "-Ze", "-Zl", "-Zm*", "-Zo", "-Zo-", "-Zp*",
        "-arch:*", "-tune:*", "-favor*", "-arm64EC", "-fp:contract", "-fp:except", "-fp:except-",
        "-fp:fast", "-fp:precise", "-fp:strict", "-volatile:iso", "-volatile:ms", "-vd*", "-vmb",
        "-vmg", "-vmm", "-vms", "-vmv", "-GA", "-GF", "-GF-", "-GL", "-GL-", "-Gm-", "-GR", "-GR-",
        "-GS", "-GS-", "-Gs*", "-GT", "-GX", "-GX-", "-Gd", "-Gr", "-Gv", "-Gz", "-Gregcall",
        "-Gregcall4", "-Gw", "-Gw-", "-Gy", "-Gy-", "-guard:*", "-hotpatch", "-kernel", "-kernel-",
        "-sdl", "-sdl-", "-RTC*", "-JMC", "-JMC-", "-bigobj", "-Brepro", "-Brepro-", "-openmp",
        "-openmp-", "-openmp:experimental", "-Qvec", "-Qvec-", "-Qgather-", "-Qscatter-", "-Qpar",
        "-Qspectre", "-QIntel-jcc-erratum", "-fsanitize=address",
        "-fsanitize-address-use-after-return*", "-fno-sanitize-address-vcasan-lib*", "-ZH:MD5",
        "-ZH:SHA1", "-ZH:SHA_256", "-analyze-", "-cgthreads*", "-errorReport*", "-d2*", "-Y-"]),
    // The driver looks in these for the newest version.
    (Volatile, &["-winsysroot+", "-winsdkdir+", "-winsdkversion+", "-vctoolsdir+",
        "-vctoolsversion+", "-diasdkdir+"]),
    (RecordsCommand, &["-Z7"]),
    (Refused(NotCompiling), &["-E", "-EP", "-P", "-Zs", "-?", "-help", "-HELP", "-link*"]),
    (Refused(ProgramDatabase), &["-Zi", "-ZI"]),
    (Refused(PrecompiledHeader), &["-Yc*", "-Yu*", "-Yl*", "-Fp*", "-Fp:+"]),
    (Refused(SideOutput), &["-FA*", "-Fa*", "-Fe*", "-Fi*", "-Fm*", "-FR*", "-Fr*", "-doc*",
        "-sourceDependencies+", "-Qpar-report*", "-Qvec-report*", "-d1*"]),
    (Refused(Modules), &["-headerUnit+", "-headerName:*", "-reference+", "-exportHeader",
        "-translateInclude"]),
    (Refused(UnsupportedFlag), &["-external:env:*", "-experimental:*", "-clr*", "-AI+", "-FU+",
        "-F+", "-ZW*", "-C"]),
];

/// What `clang-cl` takes from Clang with `-` only, besides flags such as `-f…` and `-m…`.
#[rustfmt::skip]
pub(super) const FROM_CLANG: Table = &[
    (ToBackend, &["-Xclang@", "-Xclang=*", "-mllvm@"]),
    (Plain, &["-W*", "--target=*", "-target@", "-Qunused-arguments", "--driver-mode=cl",
        "--rsp-quoting=windows", "-fms-compatibility", "-no-canonical-prefixes",
        "-resource-dir@", "-resource-dir=*", "--no-default-config"]),
    (Refused(UnsupportedFlag), &["-Wa,*", "-Wp,*"]),
    (Refused(NotCompiling), &["-###", "-v", "--version", "--analyze", "-print-*", "--print-*"]),
];
