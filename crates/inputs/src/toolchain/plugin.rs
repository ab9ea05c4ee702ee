//! Whether a compiler plugin's own bytes are all that its work depends on.
//!
//! A plugin may read or write any file, and a hit would not repeat that. Its imports show whether it
//! has the means.

use bstr::ByteSlice;
use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, Object, ObjectSymbol, elf};

/// The compiler's own libraries, and those of the language.
#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "ld-linux", "libc.", "libm.", "libdl.", "libpthread.", "librt.", "libgcc_s.", "libstdc++.",
    "libc++", "libunwind.", "libgmp.", "libLLVM", "libclang-cpp.",
];
/// C functions that reach files, other programs, variables, the clock or chance, by how they start.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "open", "fopen", "freopen", "creat", "mkstemp", "mkostemp", "mkdir", "tmpfile", "stat", "lstat",
    "fstatat", "xstat", "lxstat", "access", "faccessat", "readlink", "realpath", "lrealpath", "glob",
    "scandir", "rename", "unlink", "remove", "link", "symlink", "getcwd", "get_current_dir", "getpwd",
    "system", "popen", "exec", "fork", "vfork", "posix_spawn", "pex_", "syscall", "dlopen", "dlsym",
    "socket", "getenv", "secure_getenv", "environ", "time", "gettimeofday", "clock", "getpid",
    "getrandom", "getentropy", "arc4random", "getuid", "gethostname", "uname",
];
/// The same for C++ and the compilers, as parts of mangled names.
#[rustfmt::skip]
const MANGLED: &[&str] = &[
    "filebuf", "fstream", "filesystem", "random_device", "chrono", "raw_fd_ostream", "ToolOutputFile",
    "MemoryBuffer7getFile", "MemoryBuffer14getFile", "4llvm3sys", "4llvm3vfs", "SpecialCaseList",
    "FileManager", "OutputFile", "get_random_seed", "get_src_pwd", "dump_begin",
];

pub fn is_self_contained(plugin: &[u8]) -> bool {
    let Ok(file) = ElfFile64::<Endianness>::parse(plugin) else {
        return false;
    };
    let reaches_out = |name: &[u8]| match name.strip_prefix(b"_Z") {
        Some(_) => MANGLED.iter().any(|it| name.contains_str(it)),
        None => {
            let name = name.trim_start_with(|it| it == '_');
            FUNCTIONS.iter().any(|it| name.starts_with_str(it))
        }
    };
    let mut imports = file.dynamic_symbols().filter(|it| it.is_undefined());
    needs_only_known_libraries(&file) == Some(true)
        && !imports.any(|it| it.name_bytes().is_ok_and(reaches_out))
}

fn needs_only_known_libraries(file: &ElfFile64<Endianness>) -> Option<bool> {
    let (endian, data, sections) = (file.endian(), file.data(), file.elf_section_table());
    let (entries, names) = sections.dynamic(endian, data).ok()??;
    let names = sections.strings(endian, data, names).ok()?;
    let mut needed = entries.iter().filter(|it| it.tag(endian) == elf::DT_NEEDED);
    let is_known = |name: &[u8]| LIBRARIES.iter().any(|it| name.starts_with_str(it));
    Some(needed.all(|it| it.string(endian, names).is_ok_and(is_known)))
}
