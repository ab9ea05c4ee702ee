//! The system calls of x86-64 that name files.

use libc::c_long;

use crate::file_calls::Operation;

/// Where a call has a path: the argument with a folder's descriptor, and that with the name.
#[derive(Clone, Copy)]
pub enum Place {
    Name(usize),
    At(usize, usize),
    Descriptor(usize),
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Is(Operation),
    /// By the flags in this argument.
    Open(usize),
    /// By the mode in this argument.
    Access(usize),
    /// A look that fills the buffer in this argument with so many bytes.
    Stat(usize, usize),
}

pub struct Syscall {
    pub number: c_long,
    pub meaning: Meaning,
    pub places: &'static [Place],
}

const STAT: usize = size_of::<libc::stat>();
const STATX: usize = 256;

pub const SYSCALLS: &[Syscall] = {
    use Meaning::*;
    use Operation::*;
    use Place::*;
    const fn call(number: c_long, meaning: Meaning, places: &'static [Place]) -> Syscall {
        Syscall {
            number,
            meaning,
            places,
        }
    }
    &[
        call(libc::SYS_open, Open(1), &[Name(0)]),
        call(libc::SYS_openat, Open(2), &[At(0, 1)]),
        call(libc::SYS_creat, Is(Create), &[Name(0)]),
        call(libc::SYS_stat, Stat(1, STAT), &[Name(0)]),
        call(libc::SYS_lstat, Stat(1, STAT), &[Name(0)]),
        call(libc::SYS_newfstatat, Stat(2, STAT), &[At(0, 1)]),
        call(libc::SYS_statx, Stat(4, STATX), &[At(0, 1)]),
        call(libc::SYS_access, Access(1), &[Name(0)]),
        call(libc::SYS_faccessat, Access(2), &[At(0, 1)]),
        call(libc::SYS_faccessat2, Access(2), &[At(0, 1)]),
        call(libc::SYS_readlink, Is(Look), &[Name(0)]),
        call(libc::SYS_readlinkat, Is(Look), &[At(0, 1)]),
        call(libc::SYS_getdents, Is(List), &[Descriptor(0)]),
        call(libc::SYS_getdents64, Is(List), &[Descriptor(0)]),
        call(libc::SYS_execve, Is(Run), &[Name(0)]),
        call(libc::SYS_execveat, Is(Run), &[At(0, 1)]),
        call(libc::SYS_truncate, Is(Modify), &[Name(0)]),
        call(libc::SYS_chmod, Is(Modify), &[Name(0)]),
        call(libc::SYS_fchmodat, Is(Modify), &[At(0, 1)]),
        call(libc::SYS_chown, Is(Modify), &[Name(0)]),
        call(libc::SYS_lchown, Is(Modify), &[Name(0)]),
        call(libc::SYS_fchownat, Is(Modify), &[At(0, 1)]),
        call(libc::SYS_unlink, Is(Remove), &[Name(0)]),
        call(libc::SYS_unlinkat, Is(Remove), &[At(0, 1)]),
        call(libc::SYS_rename, Is(Rename), &[Name(0), Name(1)]),
        call(libc::SYS_renameat, Is(Rename), &[At(0, 1), At(2, 3)]),
        call(libc::SYS_renameat2, Is(Rename), &[At(0, 1), At(2, 3)]),
        call(libc::SYS_openat2, Is(Other), &[]),
        call(libc::SYS_open_by_handle_at, Is(Other), &[]),
        call(libc::SYS_io_uring_setup, Is(Other), &[]),
        call(libc::SYS_chdir, Is(Enter), &[Name(0)]),
        call(libc::SYS_fchdir, Is(Enter), &[Descriptor(0)]),
        call(libc::SYS_chroot, Is(Other), &[]),
        call(libc::SYS_mkdir, Is(Other), &[]),
        call(libc::SYS_mkdirat, Is(Other), &[]),
        call(libc::SYS_rmdir, Is(Other), &[]),
        call(libc::SYS_mknod, Is(Other), &[]),
        call(libc::SYS_mknodat, Is(Other), &[]),
        call(libc::SYS_link, Is(Other), &[]),
        call(libc::SYS_linkat, Is(Other), &[]),
        call(libc::SYS_symlink, Is(Other), &[]),
        call(libc::SYS_symlinkat, Is(Other), &[]),
    ]
};

/// Seen only on request, and only with `PROT_EXEC`.
pub const LOAD: Syscall = Syscall {
    number: libc::SYS_mmap,
    meaning: Meaning::Is(Operation::Load),
    places: &[Place::Descriptor(4)],
};
