//! Private mounts, limits and host names, for which a test needs no privilege and changes nothing for others.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::process;

pub struct Namespace {
    user: File,
    mounts: File,
    host_name: File,
}

impl Namespace {
    pub fn new(mut unshare: Command, setup: &str) -> Namespace {
        let script = format!("{setup}\necho ready; cat");
        unshare.args(["--map-current-user", "--keep-caps", "--mount", "--uts"]);
        let mut holder = process::start(unshare.args(["sh", "-ec", &script]).stdin(Stdio::piped()));
        let mut ready = String::new();
        let mut stdout = BufReader::new(holder.stdout.take().unwrap());
        stdout.read_line(&mut ready).unwrap();
        let open = |kind| File::open(format!("/proc/{}/ns/{kind}", holder.id()));
        let (user, mounts, host_name) = (open("user"), open("mnt"), open("uts"));
        let problem = process::text(&process::finish(holder).stderr);
        assert_eq!(ready, "ready\n", "cannot set up a namespace: {problem}");
        Namespace {
            user: user.unwrap(),
            mounts: mounts.unwrap(),
            host_name: host_name.unwrap(),
        }
    }

    pub fn enter(&self, command: &mut Command, folder: &Path) {
        let [user, mounts, host_name] =
            [&self.user, &self.mounts, &self.host_name].map(File::as_raw_fd);
        // Joining a mount namespace moves a process to its root.
        let folder = CString::new(folder.as_os_str().as_bytes()).unwrap();
        // SAFETY: the closure makes only system calls, on a string that it owns.
        unsafe {
            command.pre_exec(move || {
                let entered = libc::setns(user, libc::CLONE_NEWUSER) == 0
                    && libc::setns(mounts, libc::CLONE_NEWNS) == 0
                    && libc::setns(host_name, libc::CLONE_NEWUTS) == 0
                    && libc::chdir(folder.as_ptr()) == 0;
                entered.then_some(()).ok_or_else(io::Error::last_os_error)
            })
        };
    }
}
