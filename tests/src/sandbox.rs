//! A throwaway folder with a cache, a configuration, an environment and a daemon of its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::namespace::Namespace;
use crate::{Stats, binaries, process};

pub struct Sandbox {
    folder: TempDir,
    root: PathBuf,
    work: PathBuf,
    current: PathBuf,
    env: BTreeMap<OsString, OsString>,
    namespace: Option<Namespace>,
    pub(crate) last_outputs: RefCell<Vec<PathBuf>>,
}

impl Default for Sandbox {
    fn default() -> Sandbox {
        Sandbox::new()
    }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let folder = TempDir::with_prefix("recut-").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut sandbox = Sandbox {
            folder,
            current: root.join("work"),
            root: root.clone(),
            work: root.join("work"),
            env: BTreeMap::new(),
            namespace: None,
            last_outputs: RefCell::default(),
        };
        fs::create_dir(sandbox.work()).unwrap();
        for (name, folder) in [("HOME", "home"), ("TMPDIR", "tmp")] {
            fs::create_dir(root.join(folder)).unwrap();
            sandbox.set(name, root.join(folder));
        }
        fs::write(sandbox.config(), "").unwrap();
        sandbox.set("PATH", env::var_os("PATH").unwrap());
        sandbox.set("LANG", "C.UTF-8");
        sandbox.set("RECUT_DIR", root.join("cache"));
        sandbox.set("RECUT_CONFIG", sandbox.config());
        // Work done ahead of a request would decide which rung answers it.
        sandbox.set("RECUT_AHEAD", "0");
        sandbox.set("RECUT_PREPARE", "0");
        // So would the time that a compile happens to take.
        sandbox.set("RECUT_FUNCTIONS_ABOVE", "1h");
        sandbox
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where sources and outputs live. Comparisons see all of this folder and nothing else.
    pub fn work(&self) -> PathBuf {
        self.work.clone()
    }

    pub fn cache(&self) -> PathBuf {
        self.variable("RECUT_DIR").unwrap().into()
    }

    pub fn config(&self) -> PathBuf {
        self.root.join("config.toml")
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.into(), value.as_ref().to_owned());
    }

    pub fn unset(&mut self, name: &str) {
        self.env.remove(OsStr::new(name));
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Changes the folder that commands run in and paths start from, given relative to `work`.
    pub fn enter(&mut self, folder: impl AsRef<Path>) {
        self.current = self.work().join(folder).components().collect();
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.current.join(path)
    }

    /// Writes in place, keeping the inode, and makes any missing folders.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        process::write_file(&path, contents);
        self.last_outputs.borrow_mut().retain(|last| *last != path);
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(path);
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        process::write_file(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs a line of shell that has to succeed, with `recut` on its path, and returns its stdout.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        let line = format!("PATH=\"$0:$PATH\"; {line}");
        process::succeed(self.command("sh").args(["-ec", &line]).arg(binaries()))
    }

    /// A command with this sandbox's environment only, captured output and its own process group.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.current)
            .env_clear()
            .env("PWD", &self.current)
            .envs(&self.env)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        if let Some(namespace) = &self.namespace {
            namespace.enter(&mut command, &self.current);
        }
        command
    }

    /// Runs all later commands in a private user and mount namespace that `setup`, a line of shell,
    /// has prepared. A daemon of another namespace is not theirs, so the present one is stopped.
    pub fn isolate(&mut self, setup: &str) {
        self.ask(&["stop"]);
        self.remove_runtime_folder();
        self.namespace = Some(Namespace::new(self.command("unshare"), setup));
    }

    /// Another host with these sources, this cache folder and these variables. It has its own
    /// name, local disk for runtime folders, and whatever else `setup` mounts.
    pub fn host(&self, name: &str, setup: &str) -> Sandbox {
        let mut host = Sandbox::new();
        (host.work, host.current) = (self.work(), self.current.clone());
        host.env = self.env.clone();
        let setup = format!(
            "hostname {name}; disk=/tmp/recut-$(id -u); mkdir -p -m 700 $disk
             mount -t tmpfs -o mode=700 disk $disk
             {setup}"
        );
        host.namespace = Some(Namespace::new(host.command("unshare"), &setup));
        host
    }

    pub fn recut(&self) -> Command {
        self.command(binaries().join("recut"))
    }

    /// The stdout of a recut command that has to succeed.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> String {
        process::succeed(self.recut().args(arguments))
    }

    #[track_caller]
    pub fn stats(&self) -> Stats {
        Stats(serde_json::from_str(&self.ask(&["stats", "--json"])).unwrap())
    }

    fn stop_daemon(&mut self) {
        // The test may have left settings or a working folder that no command accepts.
        self.current = self.root.clone();
        self.env.retain(|name, _| {
            let name = name.to_string_lossy();
            name == "RECUT_DIR" || !name.starts_with("RECUT_")
        });
        if let Ok(stop) = process::try_start(self.recut().arg("stop")) {
            process::within(process::PATIENCE, || stop.wait_with_output());
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A second panic, from binaries that do not build, would abort the whole run.
        let _ = thread::scope(|scope| scope.spawn(|| self.stop_daemon()).join());
        if env::var_os("RECUT_TEST_KEEP").is_some() {
            self.folder.disable_cleanup(true);
            eprintln!("kept {}", self.root.display());
        } else {
            self.remove_runtime_folder();
        }
    }
}
