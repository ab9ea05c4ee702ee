//! One reported call: reading what it asks for, and answering it.

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::PathBuf;
use std::{fs, io, mem};

use libc::{c_int, c_long};

use super::filter::X86_64;
use super::table::{LOAD, Meaning, Place, SYSCALLS, Syscall};
use crate::errno::check;
use crate::file_calls::{FileCall, Operation, Ruling};
use crate::paths::{bytes, path};

const RECEIVE: libc::Ioctl = 0xc050_2100_u32 as _;
const SEND: libc::Ioctl = 0xc018_2101_u32 as _;
const ADD_DESCRIPTOR: libc::Ioctl = 0x4018_2103;
const PAGE: usize = 4096;
/// Most paths end within this many bytes, which are quicker to copy than a page.
const USUAL_PATH: usize = 256;

pub struct Notification<'a> {
    listener: &'a OwnedFd,
    raw: libc::seccomp_notif,
}

impl<'a> Notification<'a> {
    /// `None` if the caller has been interrupted meanwhile.
    pub fn receive(listener: &'a OwnedFd) -> Option<Self> {
        // SAFETY: the kernel wants all zeroes, and fills in a value of this type.
        unsafe {
            let mut raw: libc::seccomp_notif = mem::zeroed();
            check(libc::ioctl(listener.as_raw_fd(), RECEIVE, &raw mut raw)).ok()?;
            Some(Self { listener, raw })
        }
    }

    pub fn thread(&self) -> u32 {
        self.raw.pid
    }

    fn syscall(&self) -> Option<&'static Syscall> {
        let mut all = SYSCALLS.iter().chain([&LOAD]);
        all.find(|it| it.number == c_long::from(self.raw.data.nr) && self.raw.data.arch == X86_64)
    }

    fn argument(&self, at: usize) -> c_int {
        self.raw.data.args[at] as c_int
    }

    pub fn describe(&self) -> FileCall {
        let described = self.syscall().and_then(|syscall| {
            let paths = syscall.places.iter().map(|&place| self.path_at(place));
            let paths = paths.collect::<Option<_>>()?;
            Some((self.operation(syscall.meaning), paths))
        });
        let (operation, paths) = described.unwrap_or((Operation::Other, Vec::new()));
        FileCall {
            thread: self.thread(),
            operation,
            paths,
            follows_links: self.follows_links(),
        }
    }

    fn follows_links(&self) -> bool {
        match c_long::from(self.raw.data.nr) {
            libc::SYS_lstat | libc::SYS_readlink | libc::SYS_readlinkat => false,
            libc::SYS_newfstatat => self.argument(3) & libc::AT_SYMLINK_NOFOLLOW == 0,
            libc::SYS_statx => self.argument(2) & libc::AT_SYMLINK_NOFOLLOW == 0,
            _ => true,
        }
    }

    fn operation(&self, meaning: Meaning) -> Operation {
        match meaning {
            Meaning::Is(operation) => operation,
            Meaning::Access(at) if self.argument(at) & libc::X_OK != 0 => Operation::LookForProgram,
            Meaning::Access(_) | Meaning::Stat(..) => Operation::Look,
            Meaning::Open(at) => match self.argument(at) {
                flags if flags & (libc::O_PATH | libc::O_DIRECTORY) != 0 => Operation::Look,
                flags if flags & libc::O_APPEND != 0 => Operation::Append,
                flags if flags & (libc::O_TRUNC | libc::O_EXCL) != 0 => Operation::Create,
                flags if flags & (libc::O_ACCMODE | libc::O_CREAT) != 0 => Operation::Modify,
                _ => Operation::Read,
            },
        }
    }

    fn path_at(&self, place: Place) -> Option<PathBuf> {
        let opened = |at| match self.argument(at) {
            libc::AT_FDCWD => Some(PathBuf::new()),
            // Anonymous memory.
            -1 => Some("/dev/zero".into()),
            number => fs::read_link(format!("/proc/{}/fd/{number}", self.thread())).ok(),
        };
        match place {
            Place::Name(at) => self.text_at(at),
            Place::Descriptor(at) => opened(at),
            Place::At(folder, name) => match self.text_at(name)? {
                name if name.is_absolute() => Some(name),
                name if name.as_os_str().is_empty() => opened(folder),
                name => Some(opened(folder)?.join(name)),
            },
        }
    }

    fn text_at(&self, at: usize) -> Option<PathBuf> {
        let (start, mut text) = (self.raw.data.args[at] as usize, Vec::new());
        while text.len() <= libc::PATH_MAX as usize {
            // The next page may not be mapped.
            let (address, known) = (start + text.len(), text.len());
            text.resize(known + USUAL_PATH.min(PAGE - address % PAGE), 0);
            self.copy(libc::process_vm_readv, &mut text[known..], address)
                .ok()?;
            if let Some(end) = text[known..].iter().position(|&byte| byte == 0) {
                return Some(path(&text[..known + end]).into());
            }
        }
        None
    }

    fn copy(&self, transfer: Transfer, buffer: &mut [u8], address: usize) -> io::Result<()> {
        let vector = |iov_base, iov_len| libc::iovec { iov_base, iov_len };
        let own = vector(buffer.as_mut_ptr().cast(), buffer.len());
        let other = vector(address as *mut _, buffer.len());
        // SAFETY: only `own` is an address in this process, and it is the buffer's.
        let copied = unsafe { transfer(self.thread() as _, &own, 1, &other, 1, 0) };
        (copied == buffer.len() as isize)
            .then_some(())
            .ok_or_else(io::Error::last_os_error)
    }

    pub fn answer(self, ruling: Ruling) {
        let (val, error, flags) = match ruling {
            Ruling::Allow => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ruling::Deny => (0, -libc::EACCES, 0),
            Ruling::Redirect(paths) => match self.make_on(&paths) {
                Ok(value) => (value.into(), 0, 0),
                Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EACCES), 0),
            },
        };
        let id = self.raw.id;
        let response = libc::seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        };
        // SAFETY: the value has the type that the request takes. It fails if the caller is gone.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), SEND, &raw const response) };
    }

    /// Makes the call in this process, and hands the caller what it yields.
    fn make_on(&self, paths: &[PathBuf]) -> io::Result<c_int> {
        let syscall = self.syscall().ok_or(io::ErrorKind::Unsupported)?;
        let names = paths.iter().map(|it| CString::new(bytes(it)));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let mut args = self.raw.data.args;
        for (position, place) in syscall.places.iter().enumerate() {
            match (place, names.get(position)) {
                (Place::Name(at) | Place::At(_, at), Some(name)) => {
                    args[*at] = name.as_ptr() as u64;
                }
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
        }
        let mut buffer = Vec::new();
        match syscall.meaning {
            Meaning::Is(Operation::Run) => return Err(io::ErrorKind::Unsupported.into()),
            // `readlink`, and what stands in for a file is no link.
            Meaning::Is(Operation::Look) => {
                fs::symlink_metadata(&paths[0])?;
                return Err(io::Error::from_raw_os_error(libc::EINVAL));
            }
            Meaning::Stat(at, length) => {
                buffer.resize(length, 0_u8);
                args[at] = buffer.as_mut_ptr() as u64;
            }
            _ => {}
        }
        let [a, b, c, d, e, f] = args;
        // SAFETY: every pointer among the arguments has been replaced by one of this process.
        let value = check(unsafe { libc::syscall(syscall.number, a, b, c, d, e, f) } as c_int)?;
        match syscall.meaning {
            Meaning::Stat(at, _) => {
                let address = self.raw.data.args[at] as usize;
                self.copy(libc::process_vm_writev, &mut buffer, address)?;
                Ok(value)
            }
            Meaning::Open(at) => self.hand_over(value, self.argument(at) & libc::O_CLOEXEC),
            Meaning::Is(Operation::Create) => self.hand_over(value, 0),
            _ => Ok(value),
        }
    }

    /// Returns the number that the descriptor has in the caller.
    fn hand_over(&self, descriptor: c_int, flags: c_int) -> io::Result<c_int> {
        // SAFETY: the descriptor has just been opened, and the value has the type that the request
        // takes.
        unsafe {
            let file = OwnedFd::from_raw_fd(descriptor);
            let addition = libc::seccomp_notif_addfd {
                id: self.raw.id,
                flags: 0,
                srcfd: file.as_raw_fd() as u32,
                newfd: 0,
                newfd_flags: flags as u32,
            };
            let listener = self.listener.as_raw_fd();
            check(libc::ioctl(listener, ADD_DESCRIPTOR, &raw const addition))
        }
    }
}

type Transfer = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;
