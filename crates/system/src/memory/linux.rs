//! Memory limits on Linux.

use std::fs;
use std::path::Path;

use procfs::process::StatM;
use procfs::{Current, FromRead, Meminfo};
use rustix::process::{Resource, getrlimit};

/// The names of a memory controller's files, which differ between cgroup versions.
struct Controller {
    mount: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// In `memory.stat`: page cache, which the kernel frees when memory is needed.
    cache: [&'static str; 2],
}

const VERSION_1: Controller = Controller {
    mount: "memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    cache: ["total_inactive_file", "total_active_file"],
};
const VERSION_2: Controller = Controller {
    mount: "",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    cache: ["inactive_file", "active_file"],
};
/// Version 1 spells "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 60;

/// In bytes. A batch job's launchers are in another control group than the daemon may be.
pub fn available_memory(pid: u32) -> u64 {
    let machine = Meminfo::current().ok().and_then(|it| it.mem_available);
    let group = memory_left_in_cgroup_of(pid);
    machine.into_iter().chain(group).min().unwrap_or(u64::MAX)
}

/// `None` if no control group limits this process.
pub fn memory_left_in_own_cgroup() -> Option<u64> {
    memory_left_in_cgroup_of(std::process::id())
}

fn memory_left_in_cgroup_of(pid: u32) -> Option<u64> {
    let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
    room_in_groups("/sys/fs/cgroup".as_ref(), &groups)
}

/// Those of `ulimit -v` and `ulimit -d`.
fn process_limits() -> [Option<u64>; 2] {
    [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current)
}

/// The lower of this process's own limits on memory.
pub fn process_limit() -> Option<u64> {
    process_limits().into_iter().flatten().min()
}

/// What those limits leave.
pub fn memory_left_in_process() -> Option<u64> {
    process_limit()?;
    let used = StatM::from_file("/proc/self/statm").ok()?;
    let rooms = process_limits().into_iter().zip([used.size, used.data]);
    rooms
        .filter_map(|(limit, pages)| Some(limit?.saturating_sub(pages * procfs::page_size())))
        .min()
}

/// glibc would set aside 64 MiB of addresses for each of many threads.
pub fn use_one_arena() {
    // SAFETY: takes no pointers.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// glibc would keep freed blocks of up to 32 MiB, which would then count as used.
pub fn release_large_blocks_on_free() {
    // SAFETY: takes no pointers.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10)
    };
}

pub fn release_free_memory() {
    // SAFETY: takes no pointers.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Every ancestor's limit counts. In a container, only the last of them is mounted.
fn room_in_groups(root: &Path, groups: &str) -> Option<u64> {
    let room = |line: &str| {
        let (_, line) = line.split_once(':')?;
        let (controllers, group) = line.split_once(":/")?;
        let controller = match controllers {
            "" => VERSION_2,
            _ if controllers.split(',').any(|name| name == "memory") => VERSION_1,
            _ => return None,
        };
        let mount = root.join(controller.mount);
        let folders = Path::new(group).ancestors().map(|group| mount.join(group));
        folders.filter_map(|it| controller.room(&it)).min()
    };
    groups.lines().filter_map(room).min()
}

impl Controller {
    fn room(&self, folder: &Path) -> Option<u64> {
        let read = |name: &str| fs::read_to_string(folder.join(name)).ok();
        let number = |name: &str| read(name)?.trim().parse::<u64>().ok();
        let limit = self.limits.iter().filter_map(|name| number(name)).min();
        let limit = limit.filter(|&limit| limit < UNLIMITED)?;
        let details = read("memory.stat").unwrap_or_default();
        let cache = details.lines().filter_map(|line| {
            let (name, bytes) = line.split_once(' ')?;
            bytes
                .parse::<u64>()
                .ok()
                .filter(|_| self.cache.contains(&name))
        });
        let held = number(self.usage)?.saturating_sub(cache.sum());
        Some(limit.saturating_sub(held))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_ancestor_counts_and_page_cache_does_not() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("job/memory.max", "1000\n"),
            ("job/memory.current", "900\n"),
            (
                "job/memory.stat",
                "anon 200\ninactive_file 400\nactive_file 300\n",
            ),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.high", "5000\n"),
            ("job/step/memory.current", "100\n"),
            ("memory/memory.limit_in_bytes", "700\n"),
            ("memory/memory.usage_in_bytes", "300\n"),
            (
                "memory/memory.stat",
                "inactive_file 1\ntotal_inactive_file 50\n",
            ),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let room = |groups| room_in_groups(root.path(), groups);
        assert_eq!(room("0::/job/step\n"), Some(800));
        assert_eq!(room("5:cpu:/job\n4:memory:/docker/abc\n0::/\n"), Some(450));
        assert_eq!(room("0::/free\n"), None);
    }
}
