//! Facts about the machine and the user on Unix.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::paths::bytes;

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn host_name() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_vec()
}

/// Differs between processes for which one path may mean different files.
pub fn file_system_view() -> (Vec<u8>, Vec<u8>, Option<(u64, u64)>) {
    let mounts = fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    let root = fs::metadata("/").ok().map(|root| (root.dev(), root.ino()));
    (host_name(), bytes(&mounts).to_vec(), root)
}

/// Has a statically linked program look up hosts and users only in files and by DNS. For any other
/// service in `nsswitch.conf`, glibc would load the host's module, which is built for another glibc.
pub fn use_built_in_name_services() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the strings end in a zero.
        ONCE.call_once(|| unsafe {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
            __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
        });
    }
}
