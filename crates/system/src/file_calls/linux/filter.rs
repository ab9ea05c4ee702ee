//! The seccomp filter that has the kernel report calls on files.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::table::{LOAD, SYSCALLS};
use crate::errno::check;

pub const X86_64: u32 = 0xc000_003e;
/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;
/// Keeps a signal from interrupting a call that the supervisor has taken up. Since Linux 5.19.
const WAIT_KILLABLE: libc::c_ulong = 1 << 5;
/// Without it, some kernels turn on slow mitigations for a filtered process.
const ALLOW_SPECULATION: libc::c_ulong = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn give(action: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, action, 0, 0)
}

fn skip_unless_equal(value: u32, count: u8) -> sock_filter {
    instruction(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
}

fn program(sees_loads: bool) -> Vec<sock_filter> {
    let (allow, notify) = (libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF);
    let by_flag = |number: libc::c_long, argument: u32, flag: i32, with, without| {
        [
            skip_unless_equal(number as u32, 4),
            load(ARGUMENTS + 8 * argument),
            instruction(BPF_JMP | BPF_JSET | BPF_K, flag as u32, 0, 1),
            give(with),
            give(without),
        ]
    };
    let mut program = vec![
        load(ARCHITECTURE),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, X86_64, 1, 0),
        give(notify),
        load(NUMBER),
    ];
    // glibc's `fstat`, which names no file and is as frequent as all other calls together.
    let empty = libc::AT_EMPTY_PATH;
    program.extend(by_flag(libc::SYS_newfstatat, 3, empty, allow, notify));
    if sees_loads {
        program.extend(by_flag(LOAD.number, 2, libc::PROT_EXEC, notify, allow));
    }
    for syscall in SYSCALLS {
        program.extend([skip_unless_equal(syscall.number as u32, 1), give(notify)]);
    }
    program.push(give(allow));
    program
}

/// Filters the calling thread and all that it starts, for good. Returns where their calls arrive.
pub fn install(sees_loads: bool) -> io::Result<OwnedFd> {
    let mut instructions = program(sees_loads);
    let program = libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_mut_ptr(),
    };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | ALLOW_SPECULATION;
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: the program outlives the call, which copies it.
        check(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) } as _)
    };
    // SAFETY: takes no pointers.
    check(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) })?;
    let listener = install(WAIT_KILLABLE).or_else(|_| install(0))?;
    // SAFETY: the kernel has just made this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}
