//! The operating-system calls of this crate.

pub(crate) use system::*;

/// Keeps look-ups of hosts and users to what a static program holds. For any other service in
/// `nsswitch.conf`, glibc would load the host's module, which is built for another glibc.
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

#[cfg(unix)]
mod system {
    use std::ffi::OsStr;
    use std::fs::{self, Metadata, Permissions};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::Path;

    pub fn text(bytes: &[u8]) -> &OsStr {
        OsStr::from_bytes(bytes)
    }

    pub fn is_own(file: &Metadata) -> bool {
        // SAFETY: takes no arguments and cannot fail.
        file.uid() == unsafe { libc::geteuid() }
    }

    pub fn is_world_writable(file: &Metadata) -> bool {
        file.mode() & 0o002 != 0
    }

    pub fn device(file: &Metadata) -> u64 {
        file.dev()
    }

    pub fn has_own_group(file: &Metadata) -> bool {
        // SAFETY: takes no arguments and cannot fail.
        file.gid() == unsafe { libc::getegid() }
    }

    pub fn mode(file: &Metadata) -> u32 {
        file.mode() & 0o7777
    }

    pub fn set_mode(path: &Path, mode: u32) {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode));
    }
}

#[cfg(windows)]
mod system {
    use std::ffi::OsStr;
    use std::fs::Metadata;
    use std::path::Path;

    /// Bytes that are not Unicode give a text that no path or variable may hold.
    pub fn text(bytes: &[u8]) -> &OsStr {
        str::from_utf8(bytes).unwrap_or("\0").as_ref()
    }

    /// Metadata names no owner here, so no settings file of a source tree is trusted.
    pub fn is_own(_file: &Metadata) -> bool {
        false
    }

    /// Nor does it hold the access list.
    pub fn is_world_writable(file: &Metadata) -> bool {
        !file.permissions().readonly()
    }

    /// A path does not leave its drive on the way up.
    pub fn device(_file: &Metadata) -> u64 {
        0
    }

    pub fn has_own_group(_file: &Metadata) -> bool {
        true
    }

    /// There are no such bits here: new files inherit their folder's access list.
    pub fn mode(_file: &Metadata) -> u32 {
        0o700
    }

    pub fn set_mode(_path: &Path, _mode: u32) {}
}
