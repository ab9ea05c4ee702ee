//! Whatever happens to the cache costs a compile at most.

use std::fs;
use std::path::PathBuf;

use recut_tests::{Rung, Sandbox, process};

use crate::gate::Gate;
use crate::project::{self, COMPILE};

fn stored_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let listing = sandbox.shell("find \"$RECUT_DIR/store\" -type f");
    listing.lines().map(PathBuf::from).collect()
}

#[test]
fn a_damaged_entry_is_never_served() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
        },
    ];
    let sandbox = project::cached();
    for damage in damages {
        sandbox.ask(&["stop"]);
        for path in stored_files(&sandbox) {
            let mut bytes = fs::read(&path).unwrap();
            // An entry that nothing has read since the last round is still damaged.
            if !bytes.is_empty() {
                damage(&mut bytes);
            }
            fs::write(path, bytes).unwrap();
        }
        project::warm(&sandbox);
    }
}

#[test]
fn an_entry_under_another_name_is_never_served() {
    let sandbox = project::cached();
    let first = stored_files(&sandbox);
    project::set_value(&sandbox, 2);
    project::warm(&sandbox);
    let kind = |path: &PathBuf| path.ancestors().nth(2).map(PathBuf::from);
    let mut overwritten = 0;
    for path in stored_files(&sandbox)
        .iter()
        .filter(|&path| !first.contains(path))
    {
        if let Some(old) = first.iter().find(|&old| kind(old) == kind(path)) {
            fs::copy(old, path).unwrap();
            overwritten += 1;
        }
    }
    assert_ne!(overwritten, 0);
    sandbox.ask(&["stop"]);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
}

#[test]
fn a_lost_or_damaged_index_loses_no_object() {
    let sandbox = project::cached();
    for harm in ["rm -r $PWD", "for file in *; do echo damage >$file; done"] {
        let index = sandbox.daemon().unwrap().index;
        assert!(index.starts_with(sandbox.cache()), "{}", index.display());
        sandbox.ask(&["stop"]);
        sandbox.shell(&format!("cd '{}'; {harm}", index.display()));
        assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    }
    assert!(sandbox.daemon().unwrap().index.join("CURRENT").exists());
}

#[test]
fn a_copy_of_a_live_cache_serves_another_daemon() {
    let mut sandbox = project::cached();
    sandbox.shell("cp -r \"$RECUT_DIR\" ../copy; recut stop");
    fs::remove_dir_all(sandbox.runtime().path()).unwrap();
    sandbox.set("RECUT_DIR", sandbox.root().join("copy"));
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[test]
fn the_folder_may_be_deleted_while_in_use() {
    let mut sandbox = project::new();
    let gate = Gate::install(&mut sandbox);
    project::warm(&sandbox);
    fs::remove_dir_all(sandbox.cache()).unwrap();
    sandbox.compile_uncounted(&COMPILE);

    project::set_value(&sandbox, 2);
    let held = gate.hold(&sandbox);
    sandbox.shell("rm -rf \"$RECUT_DIR\"");
    gate.finish(&sandbox, held);
    project::set_value(&sandbox, 3);
    project::warm(&sandbox);
}

/// Cleaners of `/tmp` do this to a daemon that has run for days.
#[test]
fn the_runtime_folder_may_be_deleted_while_in_use() {
    let sandbox = project::cached();
    let orphan = sandbox.daemon_id();
    fs::remove_dir_all(sandbox.runtime().path()).unwrap();
    project::set_value(&sandbox, 2);
    sandbox.compile_uncounted(&COMPILE);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    process::wait_for_exit(orphan);
}

#[test]
fn a_read_only_cache_still_hits() {
    let mut sandbox = project::cached();
    sandbox.isolate("mount --bind -o ro \"$RECUT_DIR\" \"$RECUT_DIR\"");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    project::set_value(&sandbox, 2);
    sandbox.compile_uncounted(&COMPILE);
    sandbox.compile_uncounted(&COMPILE);
}

#[test]
fn a_full_disk_fails_no_compile() {
    let mut sandbox = project::new();
    sandbox.isolate("mkdir -p \"$RECUT_DIR\"; mount -t tmpfs -o size=1m cache \"$RECUT_DIR\"");
    project::warm(&sandbox);
    sandbox.shell("! cat /dev/zero >\"$RECUT_DIR/filler\"");
    project::set_value(&sandbox, 2);
    sandbox.compile_uncounted(&COMPILE);
    sandbox.compile_uncounted(&COMPILE);

    sandbox.shell("rm \"$RECUT_DIR/filler\"");
    project::set_value(&sandbox, 3);
    project::warm(&sandbox);
}

#[test]
fn a_folder_that_cannot_be_made_fails_no_compile() {
    let mut sandbox = project::new();
    sandbox.set("RECUT_DIR", sandbox.config().join("under-a-file"));
    sandbox.compile_uncounted(&COMPILE);
    sandbox.compile_uncounted(&COMPILE);
}

/// A unit whose object takes about 20 kB however it is compressed.
pub fn write_bulky_unit(sandbox: &Sandbox, number: u64) -> String {
    let mut state = number + 1;
    let mut next = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        format!("{state}u,")
    };
    let noise: String = (0..2500).map(|_| next()).collect();
    let name = format!("{number}.c");
    sandbox.write(
        &name,
        format!("unsigned long long noise[] = {{{noise}}};\n"),
    );
    name
}

#[test]
fn eviction_keeps_to_the_size_and_spares_what_is_used() {
    // Room for five units with their baselines. With less, the order of two uses within one tick of
    // the file system's clock would decide what is evicted.
    const MAX_SIZE: u64 = 700_000;
    let mut sandbox = Sandbox::new();
    sandbox.set("RECUT_MAX_SIZE", MAX_SIZE.to_string());
    let units: Vec<_> = (0..16)
        .map(|number| write_bulky_unit(&sandbox, number))
        .collect();
    for unit in &units {
        sandbox.ask(&["gcc", "-c", unit]);
        sandbox.ask(&["gcc", "-c", &units[0]]);
        sandbox.ask(&["wait"]);
    }
    let sizes = stored_files(&sandbox).into_iter();
    let size: u64 = sizes.map(|path| path.metadata().unwrap().len()).sum();
    assert!(size <= MAX_SIZE, "{size} bytes are stored");
    assert_eq!(sandbox.stats().count(Rung::Direct), 16);
    assert_eq!(sandbox.compile(&["gcc", "-c", &units[15]]), Rung::Direct);
    assert_eq!(sandbox.compile(&["gcc", "-c", &units[1]]), Rung::Compiled);
}

#[test]
fn a_command_that_sets_no_limit_leaves_the_last_one() {
    let sandbox = project::cached();
    sandbox.shell("RECUT_MAX_SIZE=1 recut start; RECUT_MAX_SIZE=20Gi recut wait");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
    sandbox.shell("RECUT_MAX_SIZE=1 recut start; recut wait");
    assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
}

/// Another host's eviction comes between the daemon's decision to hit and its read of the entry.
#[test]
fn an_entry_may_vanish_while_the_daemon_counts_on_it() {
    let sandbox = project::cached();
    for path in stored_files(&sandbox) {
        let _ = fs::remove_file(path);
        sandbox.compile_uncounted(&COMPILE);
    }
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}
