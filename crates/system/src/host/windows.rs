//! Facts about the machine and the user on Windows.

use std::env;

use crate::paths::bytes;

/// Windows has names for users, not numbers.
pub fn user_id() -> String {
    env::var("USERNAME").unwrap_or_default()
}

pub fn host_name() -> Vec<u8> {
    bytes(&env::var_os("COMPUTERNAME").unwrap_or_default()).to_vec()
}

/// Differs between processes for which one path may mean different files.
pub fn file_system_view() -> Vec<u8> {
    host_name()
}

/// Only a statically linked glibc needs this.
pub fn use_built_in_name_services() {}
