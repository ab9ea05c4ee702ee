//! This uses `ptrace`, on x86-64. A traced process stops only when it forks, starts a program or gets
//! a signal, and not at other system calls.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, mem, process, ptr};

use bstr::ByteSlice;
use libc::{c_int, pid_t};

use super::{Started, Verdict};
use crate::errno::check;
use crate::files::identity;
use crate::paths::{bytes, path};
use crate::process::{exec, is_own_program, tie_to_this_process};
use crate::signals::signal_tree;

const OPTIONS: c_int = libc::PTRACE_O_TRACEEXEC
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE;
const PASSED_ON: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
const WORD: u64 = 8;
const CODE_SEGMENT_OF_64_BITS: u64 = 0x33;
/// Calls `execve` with the arguments that are in the registers, and exits if that returns.
#[rustfmt::skip]
const EXECVE: [u8; 19] = [
    0xb8, 59, 0, 0, 0,  // mov eax, SYS_execve
    0x0f, 0x05,         // syscall
    0xb8, 231, 0, 0, 0, // mov eax, SYS_exit_group
    0xbf, 127, 0, 0, 0, // mov edi, 127
    0x0f, 0x05,         // syscall
];

/// Runs `command` to its end, and has `judge` see each program that it starts, itself first. `None`
/// if it cannot be traced or started.
pub fn trace(command: Command, mut judge: impl FnMut(&Started) -> Verdict) -> Option<ExitStatus> {
    // `/proc` may be that of another namespace, in which the same ids mean other processes.
    if fs::read_link("/proc/self").ok()? != Path::new(&process::id().to_string()) {
        return None;
    }
    let child = start_traced(command)?;
    let signals = BlockedSignals::new();
    let mut has_started = false;
    loop {
        let mut status = 0;
        // SAFETY: `status` is valid for writing.
        let id = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::WNOHANG) };
        if id < 0 {
            return has_started.then(|| ExitStatus::from_raw(libc::SIGKILL));
        } else if id == 0 {
            let signal = signals.wait();
            if PASSED_ON.contains(&signal) {
                signal_tree(child as u32, signal);
            }
        } else if libc::WIFSTOPPED(status) {
            has_started |= status >> 16 == libc::PTRACE_EVENT_EXEC;
            resume(id, status, &mut judge);
        } else if id == child {
            let was_killed = libc::WIFSIGNALED(status);
            return (has_started || was_killed).then(|| ExitStatus::from_raw(status));
        }
    }
}

/// The child runs the command only once it is traced, which `Command::spawn` cannot wait for.
fn start_traced(mut command: Command) -> Option<pid_t> {
    let (mut reader, mut writer) = io::pipe().ok()?;
    tie_to_this_process(&mut command);
    // SAFETY: a launcher has one thread, so the child is a complete copy. It never returns.
    let child = unsafe {
        // If this is inherited as ignored, children leave no exit status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let child = check(libc::fork()).ok()?;
        if child == 0 {
            drop(writer);
            if reader.read_exact(&mut [0]).is_ok() {
                let _ = exec(&mut command);
            }
            libc::_exit(127);
        }
        child
    };
    if request(libc::PTRACE_SEIZE as _, child, OPTIONS as usize).is_ok() {
        let _ = writer.write_all(&[0]);
    }
    Some(child)
}

fn resume(id: pid_t, status: c_int, judge: &mut impl FnMut(&Started) -> Verdict) {
    let (event, signal) = (status >> 16, libc::WSTOPSIG(status));
    let (how, signal) = match event {
        0 => (libc::PTRACE_CONT, signal),
        libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => (libc::PTRACE_LISTEN, 0),
        libc::PTRACE_EVENT_EXEC => match Started::read(id).map(|it| it.judged(judge)) {
            Some(Verdict::Release) => (libc::PTRACE_DETACH, 0),
            _ => (libc::PTRACE_CONT, 0),
        },
        _ => (libc::PTRACE_CONT, 0),
    };
    // It fails if the process has been killed meanwhile.
    let _ = request(how as _, id, signal as usize);
}

fn request(request: libc::c_long, id: pid_t, data: usize) -> io::Result<()> {
    // SAFETY: where a request takes an address, the caller passes that of a fitting value.
    check(unsafe { libc::syscall(libc::SYS_ptrace, request, id, 0_usize, data) } as c_int).map(drop)
}

/// The variables that a process was started with.
pub fn variables_of(process: u32) -> Option<Vec<(OsString, OsString)>> {
    let all = fs::read(format!("/proc/{process}/environ")).ok()?;
    let pairs = all.split_str("\0").filter_map(|it| it.split_once_str("="));
    let pairs = pairs.map(|(name, value)| (path(name).into(), path(value).into()));
    Some(pairs.collect())
}

impl Started {
    fn read(id: pid_t) -> Option<Self> {
        let entry = |name: &str| PathBuf::from(format!("/proc/{id}/{name}"));
        let vector = fs::read(entry("auxv")).ok()?;
        let (words, _) = vector.as_chunks();
        let (pairs, _) = words.as_chunks();
        let [_, address] = (pairs.iter().map(|pair| pair.map(u64::from_ne_bytes)))
            .find(|&[kind, _]| kind == libc::AT_EXECFN)?;
        let mut text = [0; libc::PATH_MAX as usize];
        let memory = File::open(entry("mem")).ok()?;
        let length = memory.read_at(&mut text, address).ok()?;
        let (program, _) = text[..length].split_once_str("\0")?;
        let line = fs::read(entry("cmdline")).ok()?;
        let args = line.strip_suffix(b"\0")?.split_str("\0").skip(1);
        Some(Self {
            id: id as u32,
            program: Path::new(if program.contains(&b'/') { "" } else { "." }).join(path(program)),
            executable: fs::read_link(entry("exe")).ok()?,
            args: args.map(|arg| path(arg).into()).collect(),
            variables: variables_of(id as u32)?,
            folder: entry("cwd"),
        })
    }

    fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.id).into()
    }

    /// A traced program gets no privileges from its file, so such a one is started again, untraced.
    fn judged(&self, judge: &mut impl FnMut(&Self) -> Verdict) -> Verdict {
        let mode = fs::metadata(self.entry("exe")).map_or(0, |it| it.mode());
        if mode & (libc::S_ISUID | libc::S_ISGID) == 0 {
            return judge(self);
        }
        let _ = self.replace(&self.program, &[]);
        Verdict::Release
    }

    /// Has the process run this program instead, with `words` before all of its own.
    pub fn become_launcher(&self, words: &[OsString]) -> io::Result<()> {
        let launcher = env::current_exe()?;
        if !self.has_same_namespaces_and_rights()
            || self.has_other_libc()
            || !is_own_program(&launcher)
        {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.replace(&launcher, words)
    }

    /// In a container or a sandbox, or as another user, it might not find recut or not be allowed
    /// to run it.
    fn has_same_namespaces_and_rights(&self) -> bool {
        let is_same = |name: &&str| {
            identity(&self.entry(name)) == identity(&Path::new("/proc/self").join(name))
        };
        let rights = |file: &Path| {
            let labels = ["Uid:", "Gid:", "NoNewPrivs:", "Seccomp"];
            let status = fs::read_to_string(file).unwrap_or_default();
            let lines = status.lines();
            let lines = lines.filter(|line| labels.iter().any(|it| line.starts_with(it)));
            lines.collect::<String>()
        };
        ["root", "ns/mnt", "ns/pid", "ns/user"].iter().all(is_same)
            && rights(&self.entry("status")) == rights("/proc/self/status".as_ref())
    }

    /// A toolchain's wrapper may point the loader to a C library with which recut cannot start.
    fn has_other_libc(&self) -> bool {
        let lists = self.variables.iter().filter(|it| it.0 == "LD_LIBRARY_PATH");
        let is_own = |file: &Path| {
            fs::read("/proc/self/maps").is_ok_and(|mapped| mapped.contains_str(bytes(file)))
        };
        lists
            .flat_map(|it| env::split_paths(&it.1))
            .filter_map(|folder| {
                self.folder
                    .join(folder)
                    .join("libc.so.6")
                    .canonicalize()
                    .ok()
            })
            .any(|file| !is_own(&file))
    }

    /// The process has yet to run its first instruction. Its stack pointer is at the number of its
    /// arguments, which the pointers to them and to its variables follow. The new words go below.
    fn replace(&self, program: &Path, words: &[OsString]) -> io::Result<()> {
        let id = self.id as pid_t;
        // SAFETY: all zeroes are valid registers.
        let mut registers: libc::user_regs_struct = unsafe { mem::zeroed() };
        request(libc::PTRACE_GETREGS as _, id, &raw mut registers as usize)?;
        // Otherwise it is the interpreter of a script, or was started through a descriptor.
        let is_named = identity(&self.folder.join(&self.program)) == identity(&self.entry("exe"));
        if registers.cs != CODE_SEGMENT_OF_64_BITS || !is_named {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let own_words = registers.rsp + WORD;
        let all_words = own_words - WORD * words.len() as u64;
        let texts = words.iter().map(OsString::as_os_str);
        let (mut data, mut starts) = (Vec::new(), Vec::new());
        for text in [OsStr::new(program)].into_iter().chain(texts) {
            starts.push(data.len() as u64);
            data.extend(bytes(text).iter().chain(&[0]));
        }
        let base = all_words - data.len() as u64;
        data.extend(starts[1..].iter().flat_map(|at| (base + at).to_ne_bytes()));
        (registers.rdi, registers.rsi) = (base, all_words);
        registers.rdx = own_words + WORD * (self.args.len() as u64 + 2);

        // A very long command may leave no stack below it, and some kernels forbid writing code.
        // Either has to show before anything is changed.
        let memory = (File::options().read(true).write(true)).open(self.entry("mem"))?;
        memory.read_exact_at(&mut [0], base)?;
        memory.write_all_at(&EXECVE, registers.rip)?;
        memory.write_all_at(&data, base)?;
        request(libc::PTRACE_SETREGS as _, id, &raw const registers as usize)
    }
}

/// Blocks SIGCHLD and the signals to pass on. Otherwise one could arrive between `waitpid` and the
/// wait for the next signal, and be missed.
struct BlockedSignals {
    blocked: libc::sigset_t,
    before: libc::sigset_t,
}

impl BlockedSignals {
    fn new() -> Self {
        // SAFETY: all zeroes is an empty set.
        unsafe {
            let (mut blocked, mut before) = mem::zeroed();
            for signal in PASSED_ON.into_iter().chain([libc::SIGCHLD]) {
                libc::sigaddset(&mut blocked, signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &blocked, &mut before);
            Self { blocked, before }
        }
    }

    fn wait(&self) -> c_int {
        // SAFETY: the set is initialised, and no details are asked for.
        unsafe { libc::sigwaitinfo(&self.blocked, ptr::null_mut()) }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is initialised.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}
