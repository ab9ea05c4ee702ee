//! Another local user can neither use the daemon nor stand in for it.
//!
//! The owner is this process's user, under an id of the test's own, so that its runtime folders are
//! the test's own too. The stranger is a thread that really has another id.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{env, thread};

use recut_tests::{Rung, Sandbox, Stats, binaries, process};

use crate::project;

const STRANGER: u32 = 60_001;
const BASES: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Only root can be two users. Anyone else runs the test again as the root of their subordinate ids.
fn with_second_user(test: impl FnOnce(Owner)) {
    if recut_system::user_id() == 0 {
        return test(Owner::new());
    }
    let output = process::run(
        Command::new("unshare")
            .args(["--map-root-user", "--map-auto"])
            .arg(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap()])
            .env("RECUT_TEST_BIN", binaries()),
    );
    assert!(
        output.status.success(),
        "this test needs root, or `newuidmap` and a range in /etc/subuid and /etc/subgid"
    );
}

fn as_stranger<T: Send>(act: impl FnOnce() -> T + Send) -> T {
    let become_stranger = || {
        // SAFETY: these take no pointers. Unlike the C library's, they affect only this thread.
        unsafe {
            for call in [libc::SYS_setresgid, libc::SYS_setresuid] {
                assert_eq!(libc::syscall(call, STRANGER, STRANGER, STRANGER), 0);
            }
        }
        act()
    };
    thread::scope(|scope| scope.spawn(become_stranger).join().unwrap())
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

struct Owner {
    sandbox: Sandbox,
    id: u32,
}

impl Owner {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = 100_000_000 + std::process::id() * 16 + COUNT.fetch_add(1, SeqCst);
        let sandbox = project::new();
        sandbox.shell("gcc -c unit.c -o plain.o");
        Self { sandbox, id }
    }

    fn user_folder(&self, base: &str) -> PathBuf {
        Path::new(base).join(format!("recut-{}", self.id))
    }

    fn runtime_folder(&self, base: &str) -> PathBuf {
        let usual = self.sandbox.runtime();
        self.user_folder(base)
            .join(usual.path().file_name().unwrap())
    }

    fn recut(&self, arguments: &str) -> Output {
        let mut command = self.sandbox.command("unshare");
        command.arg(format!("--map-user={}", self.id));
        process::run(
            command
                .arg(binaries().join("recut"))
                .args(arguments.split(' ')),
        )
    }

    fn compile(&self) {
        let output = self.recut("gcc -c unit.c");
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
        self.sandbox.shell("cmp unit.o plain.o; rm unit.o");
    }

    fn hits(&self) -> u64 {
        let stats = self.recut("stats --json").stdout;
        Stats(serde_json::from_slice(&stats).unwrap()).count(Rung::Direct)
    }

    /// What `recut stats` sends, as told to a listener that stands where the daemon will.
    fn record_request(&self) -> Vec<u8> {
        self.recut("status");
        let socket = self.runtime_folder("/tmp").join("socket");
        let listener = UnixListener::bind(&socket).unwrap();
        let recorder = thread::spawn(move || {
            let (mut stream, mut length) = (listener.accept().unwrap().0, [0; 4]);
            stream.read_exact(&mut length).unwrap();
            let mut body = vec![0; u32::from_le_bytes(length) as usize];
            stream.read_exact(&mut body).unwrap();
            fs::remove_file(socket).unwrap();
            [&length[..], &body].concat()
        });
        self.recut("stats");
        recorder.join().unwrap()
    }

    fn remove_folders(&self) {
        self.recut("stop");
        for folder in BASES.map(|base| self.user_folder(base)) {
            let _ = fs::remove_dir_all(&folder).or_else(|_| fs::remove_file(&folder));
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.remove_folders();
    }
}

fn answer_to(request: &[u8], socket: &Path) -> Vec<u8> {
    let (mut stream, mut answer) = (UnixStream::connect(socket).unwrap(), Vec::new());
    let _ = stream.write_all(request);
    let _ = stream.read_to_end(&mut answer);
    answer
}

#[test]
fn a_stranger_cannot_use_the_daemon() {
    with_second_user(|owner| {
        let request = owner.record_request();
        owner.compile();
        let runtime = owner.runtime_folder("/tmp");
        let socket = runtime.join("socket");
        let refusals = as_stranger(|| {
            let lock = File::open(runtime.join("daemon.lock")).map(drop);
            let planted = UnixListener::bind(runtime.join("other")).map(drop);
            [UnixStream::connect(&socket).map(drop), lock, planted]
        });
        for refusal in refusals {
            assert_eq!(refusal.unwrap_err().kind(), ErrorKind::PermissionDenied);
        }

        // Were the way open, the daemon would still ask who is calling.
        let way = || socket.ancestors().take(3);
        way().for_each(|path| set_mode(path, 0o777));
        let answers = [
            as_stranger(|| answer_to(&request, &socket)),
            answer_to(&request, &socket),
        ];
        way().for_each(|path| set_mode(path, 0o700));
        assert!(
            answers[0].is_empty() && !answers[1].is_empty(),
            "{answers:?}"
        );
        owner.compile();
        assert_eq!(owner.hits(), 1);
    });
}

#[test]
fn a_launcher_tells_a_strangers_socket_nothing() {
    with_second_user(|owner| {
        owner.recut("status");
        let socket = owner.runtime_folder("/tmp").join("socket");
        // The folders would not let it get there.
        let way = || socket.ancestors().skip(1).take(2);
        way().for_each(|path| set_mode(path, 0o777));
        let listener = as_stranger(|| UnixListener::bind(&socket).unwrap());
        set_mode(&socket, 0o777);
        way().for_each(|path| set_mode(path, 0o700));

        owner.compile();
        let stats = owner.recut("stats");
        assert!(
            process::text(&stats.stderr).contains("another user"),
            "{stats:?}"
        );
        listener.set_nonblocking(true).unwrap();
        let streams: Vec<_> = listener.incoming().map_while(Result::ok).collect();
        assert!(streams.len() >= 2);
        for mut stream in streams {
            assert_eq!(stream.read(&mut [0]).unwrap(), 0);
        }
    });
}

#[test]
fn what_a_stranger_plants_in_tmp_is_not_used() {
    with_second_user(|owner| {
        let (folder, runtime) = (owner.user_folder("/tmp"), owner.runtime_folder("/tmp"));
        let check = |what: &str| {
            owner.recut("stats --zero");
            owner.compile();
            owner.compile();
            assert_ne!(owner.hits(), 0, "with {what}");
            let socket = owner.runtime_folder("/var/tmp").join("socket");
            assert!(socket.exists(), "with {what}");
            owner.remove_folders();
        };
        for mode in [0o777, 0o700] {
            let (listener, _locks) = as_stranger(|| {
                fs::create_dir_all(&runtime).unwrap();
                set_mode(&folder, mode);
                set_mode(&runtime, mode);
                let lock = |name| File::create(runtime.join(name)).inspect(|it| it.lock().unwrap());
                let locks = ["daemon.lock", "start.lock"].map(|name| lock(name).unwrap());
                (UnixListener::bind(runtime.join("socket")).unwrap(), locks)
            });
            check("a folder, a socket and locks");
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_err());
        }

        let private = owner.sandbox.root().join("private");
        fs::create_dir(&private).unwrap();
        set_mode(&private, 0o700);
        as_stranger(|| symlink(&private, &folder).unwrap());
        check("a link to a folder of the owner's");
        assert_eq!(fs::read_dir(private).unwrap().count(), 0);

        as_stranger(|| File::create(&folder).unwrap());
        check("a file");
    });
}

#[test]
fn with_every_place_taken_a_compile_is_plain() {
    with_second_user(|owner| {
        for folder in BASES.map(|base| owner.user_folder(base)) {
            fs::create_dir(&folder).unwrap();
            chown(folder, Some(STRANGER), None).unwrap();
        }
        owner.compile();
        let stats = process::text(&owner.recut("stats").stderr);
        assert!(
            stats.contains("not a private folder of this user"),
            "{stats}"
        );
    });
}
