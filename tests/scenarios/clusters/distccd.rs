//! A distcc server on loopback, whose compilers count their jobs and can be held or broken.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use recut_tests::{CLANG, Sandbox, find_program, process};

pub struct Distccd {
    process: Child,
    folder: PathBuf,
}

impl Distccd {
    /// Also makes it the sandbox's one host, and `distcc` its prefix.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let folder = sandbox.root().join("server");
        let (at, path) = (
            folder.display(),
            sandbox.variable("PATH").unwrap().display(),
        );
        let compiler = format!(
            "PATH='{path}'; echo >>{at}/jobs; flock -s {at}/hold true
             if [ -e {at}/broken ]; then echo 'the server is broken' >&2; exit 1; fi
             exec \"${{0##*/}}\" \"$@\""
        );
        // The client asks for GCC by its full name.
        let full_name = format!("{}-gcc", sandbox.shell("gcc -dumpmachine").trim());
        for name in ["gcc", &full_name, CLANG.cc] {
            sandbox.script(folder.join(name), &compiler);
        }
        // Started by root, it becomes another user.
        sandbox.shell(&format!(
            "cd {at}; touch jobs hold; chmod a+rw jobs hold; chmod a+rx . .. *"
        ));

        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = sandbox.command(find_program("distccd"));
        command
            .args(["--daemon", "--no-detach", "--log-stderr", "--jobs", "4"])
            .args(["--listen", "127.0.0.1", "--allow", "127.0.0.1/32"])
            .args(["--port", &address.port().to_string()])
            .env("DISTCCD_PATH", &folder)
            .env_remove("TMPDIR")
            .stdout(Stdio::null())
            .stderr(File::create(folder.join("log")).unwrap());
        let mut server = Self {
            process: process::start(&mut command),
            folder,
        };
        process::wait_until("distccd listens", || {
            let ended = server.process.try_wait().unwrap();
            assert!(
                ended.is_none(),
                "{:?}",
                fs::read_to_string(server.folder.join("log"))
            );
            TcpStream::connect(address).is_ok()
        });
        sandbox.set("DISTCC_HOSTS", address.to_string());
        sandbox.set("RECUT_PREFIX_COMMAND", "distcc");
        server
    }

    pub fn jobs(&self) -> usize {
        fs::read(self.folder.join("jobs")).unwrap().len()
    }

    /// Jobs are counted, and then wait until this is dropped.
    pub fn hold(&self) -> File {
        let lock = File::open(self.folder.join("hold")).unwrap();
        lock.lock().unwrap();
        lock
    }

    pub fn break_compilers(&self) {
        fs::write(self.folder.join("broken"), "").unwrap();
    }

    /// Its workers too.
    pub fn signal(&self, signal: i32) {
        process::signal(-(self.process.id() as i32), signal);
    }
}

impl Drop for Distccd {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        let _ = self.process.wait();
    }
}
