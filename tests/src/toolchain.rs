//! The compilers under test.

use std::env;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Toolchain {
    pub name: &'static str,
    pub cc: &'static str,
    pub cxx: &'static str,
}

pub const GCC: Toolchain = Toolchain {
    name: "gcc",
    cc: "gcc",
    cxx: "g++",
};

pub const CLANG: Toolchain = Toolchain {
    name: "clang",
    cc: "clang-19",
    cxx: "clang++-19",
};

pub const TOOLCHAINS: [Toolchain; 2] = [GCC, CLANG];

/// Where `PATH` has a program. A missing tool fails the test: a skip would pass unnoticed.
pub fn find_program(name: &str) -> PathBuf {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not installed: run scripts/setup test"))
}

/// A program that `scripts/setup test` has put in a folder of its own.
pub fn tool(name: &str) -> PathBuf {
    tool_in(name, name)
}

/// Likewise, where the folder has another name.
pub fn tool_in(folder: &str, name: &str) -> PathBuf {
    let home_cache = || Some(env::home_dir()?.join(".cache"));
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(home_cache);
    let path = cache
        .unwrap()
        .join(format!("recut-dev/{folder}/bin/{name}"));
    assert!(
        path.is_file(),
        "{name} is not installed: run scripts/setup test"
    );
    path
}
