//! This uses seccomp's notifications, on x86-64 and since Linux 5.9. Unlike `ptrace`, they stop a
//! process only at the calls that matter, and work under a debugger too.

mod filter;
mod notification;
mod table;

use std::io::PipeReader;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::mpsc;
use std::{fs, io, process, thread};

use rustix::event::{PollFd, PollFlags, poll};

use super::{FileCall, Ruling};
use notification::Notification;

const OLDEST_KERNEL: [u32; 2] = [5, 9];
const SET_FLAGS: libc::Ioctl = 0x4008_2104;
/// The caller and the supervisor take turns on one processor, which makes a call several times
/// cheaper. Since Linux 6.6.
const WAKE_SYNCHRONOUSLY: libc::c_ulong = 1;

/// Once this is dropped, every call on a file fails in the processes that are still filtered.
pub struct Supervisor(OwnedFd);

/// Runs `run` on a thread, and has `rule` see the calls of all processes that it starts. `None` if
/// that is not possible, and then it has not run.
pub fn supervise<T: Send>(
    sees_loads: bool,
    run: impl FnOnce() -> T + Send,
    mut rule: impl FnMut(&FileCall) -> Ruling + Send,
) -> Option<(T, Supervisor)> {
    // `/proc` may be that of another namespace, in which the same ids mean other processes.
    if kernel_version() < OLDEST_KERNEL.into()
        || fs::read_link("/proc/self").ok()?.to_str()? != process::id().to_string()
    {
        return None;
    }
    let (ended, running) = io::pipe().ok()?;
    let (sender, receiver) = mpsc::channel();
    let filtered = move || {
        // SAFETY: takes no arguments.
        let own = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        sender.send((own, filter::install(sees_loads).ok()?)).ok()?;
        Some(run())
    };
    // The filtered thread makes calls until its very end, so the thread that joins it cannot be
    // the one that answers them.
    let serve = move || {
        let (own, listener) = receiver.recv().ok()?;
        let supervisor = Supervisor(listener);
        supervisor.serve(Some(&ended), |call| match call.thread() == own {
            true => Ruling::Allow,
            false => rule(&call.describe()),
        });
        Some(supervisor)
    };
    thread::scope(|scope| {
        let serving = thread::Builder::new().spawn_scoped(scope, serve).ok()?;
        let filtered = thread::Builder::new().spawn_scoped(scope, filtered);
        let returned = filtered.ok().and_then(|thread| thread.join().ok()?);
        drop(running);
        returned.zip(serving.join().ok()?)
    })
}

fn kernel_version() -> Vec<u32> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let numbers = release.split(['.', '-']).take(2);
    numbers.map_while(|number| number.parse().ok()).collect()
}

impl Supervisor {
    /// Leaves a process behind that allows all calls of those which outlive the command, such as a
    /// server that it has started. It ends with the last of them.
    pub fn serve_survivors(self) {
        let listener = self.0.as_raw_fd() as libc::c_uint;
        // SAFETY: the launcher has one thread again, so the child is a complete copy. It closes
        // the build's pipes, uses nothing but the listener, and never returns.
        unsafe {
            if libc::fork() != 0 {
                return;
            }
            libc::setsid();
            libc::syscall(libc::SYS_close_range, 0, listener - 1, 0);
            libc::syscall(libc::SYS_close_range, listener + 1, libc::c_uint::MAX, 0);
            self.serve(None, |_| Ruling::Allow);
            libc::_exit(0);
        }
    }

    /// Until the other end of `stop` is closed, or no process is filtered any more.
    fn serve(&self, stop: Option<&PipeReader>, mut rule: impl FnMut(&Notification) -> Ruling) {
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(self.0.as_raw_fd(), SET_FLAGS, WAKE_SYNCHRONOUSLY) };
        let mut ready = vec![PollFd::new(&self.0, PollFlags::IN)];
        ready.extend(stop.map(|stop| PollFd::new(stop, PollFlags::IN)));
        loop {
            if poll(&mut ready, None).is_err() {
                continue;
            } else if !ready[0].revents().contains(PollFlags::IN) {
                return;
            } else if let Some(call) = Notification::receive(&self.0) {
                let ruling = rule(&call);
                call.answer(ruling);
            }
        }
    }
}

/// The name by which the thread's program was started, cut to 15 bytes.
pub fn program_name(thread: u32) -> Option<String> {
    let name = fs::read_to_string(format!("/proc/{thread}/comm")).ok()?;
    Some(name.trim_end().to_owned())
}

/// Each ends with a zero byte.
pub fn program_arguments(thread: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{thread}/cmdline")).ok()
}
