//! Tests of the view of the file system.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use recut_system as os;

use super::*;

/// A tree with `a/b/x.h`, `c/x.h` and `link -> a/b`.
fn with_each_kind_of_files(test: impl Fn(&Files, &Path)) {
    for is_watched in [true, false] {
        let (base, marker) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let root = base.path().canonicalize().unwrap();
        for folder in ["a/b", "c"] {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::write(root.join(folder).join("x.h"), "one").unwrap();
        }
        symlink("a/b", root.join("link")).unwrap();
        let files = match is_watched {
            true => Files::watched(Arc::default(), &marker.path().join("marker")),
            false => Files::polled(Arc::default()),
        };
        test(&files, &root);
    }
}

fn input(view: &View, path: &Path) -> Input {
    let path = os::bytes(path);
    match view.look(path).seen {
        Seen::File(file) => Input::contents(path, &file, view.digest(&file).unwrap()),
        other => Input::presence(path, &other).unwrap(),
    }
}

fn assert_noticed(path: &str, change: impl Fn(&Path) -> std::io::Result<()>) {
    with_each_kind_of_files(|files, root| {
        let view = files.view();
        let inputs = [input(&view, &root.join(path))];
        let snapshot = view.snapshot(&inputs).unwrap();
        change(root).unwrap();
        let view = files.view();
        assert!(!view.still_holds(&snapshot));
        assert!(view.snapshot(&inputs).is_err());
    });
}

#[test]
fn a_write_of_the_same_size_is_noticed() {
    assert_noticed("link/x.h", |root| fs::write(root.join("a/b/x.h"), "two"));
}

#[test]
fn a_view_has_the_changes_from_before_its_marker() {
    with_each_kind_of_files(|files, root| {
        let (view, header) = (files.view(), root.join("c/x.h"));
        let snapshot = view.snapshot(&[input(&view, &header)]).unwrap();
        for other in 0..500 {
            fs::write(root.join(format!("c/{other}")), "").unwrap();
        }
        fs::write(header, "two").unwrap();
        assert!(!files.view_from(files.send_marker()).still_holds(&snapshot));
    });
}

#[test]
fn a_write_through_a_later_hard_link_is_noticed() {
    assert_noticed("a/b/x.h", |root| {
        fs::hard_link(root.join("a/b/x.h"), root.join("c/alias"))?;
        fs::write(root.join("c/alias"), "two")
    });
}

#[test]
fn a_renamed_ancestor_is_noticed() {
    assert_noticed("a/b/x.h", |root| fs::rename(root.join("a"), root.join("z")));
    assert_noticed("a/../c/x.h", |root| {
        fs::rename(root.join("a"), root.join("z"))
    });
}

#[test]
fn a_link_retargeted_to_equal_contents_is_noticed() {
    assert_noticed("link/x.h", |root| {
        fs::remove_file(root.join("link"))?;
        symlink("c", root.join("link"))
    });
}

#[test]
fn an_absence_ends_with_its_first_missing_component() {
    assert_noticed("link/new/deep/y.h", |root| {
        fs::create_dir(root.join("a/b/new"))
    });
}

#[test]
fn other_changes_leave_a_vouch_standing() {
    with_each_kind_of_files(|files, root| {
        let view = files.view();
        let inputs = [
            input(&view, &root.join("link")),
            input(&view, &root.join("c/none.h")),
        ];
        let snapshot = view.snapshot(&inputs).unwrap();
        fs::write(root.join("c/x.h"), "two").unwrap();
        fs::write(root.join("a/b/new.h"), "").unwrap();
        assert!(files.view().still_holds(&snapshot));
    });
}

#[test]
fn a_reader_leaves_a_vouch_standing_and_a_writer_does_not() {
    let (base, marker) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let header = base.path().canonicalize().unwrap().join("x.h");
    fs::write(&header, "one").unwrap();
    let files = Files::watched(Arc::default(), &marker.path().join("marker"));
    let view = files.view();
    let snapshot = view.snapshot(&[input(&view, &header)]).unwrap();
    let _reader = fs::File::open(&header).unwrap();
    assert!(files.view().has_no_event(&snapshot));
    let _writer = fs::File::options().write(true).open(&header).unwrap();
    assert!(!files.view().has_no_event(&snapshot));
}

#[test]
fn a_write_that_moves_no_timestamp_on_tmpfs_is_noticed() {
    let file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    fs::write(&file, "one").unwrap();
    let header = file.into_temp_path();
    std::thread::sleep(2 * observe::RACY_MARGIN);
    let files = Files::polled(Arc::default());
    let inputs = [input(&files.view(), &header)];
    let writer = fs::File::options()
        .read(true)
        .write(true)
        .open(&header)
        .unwrap();
    let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, writer.as_raw_fd());
    // SAFETY: both accesses are inside the mapping. The read makes the page writable.
    unsafe {
        let map = libc::mmap(std::ptr::null_mut(), 3, access, libc::MAP_SHARED, fd, 0);
        let first = map.cast::<u8>();
        first.write_volatile(first.read_volatile() + 1);
        libc::munmap(map, 3);
    }
    drop(writer);
    assert!(files.view().snapshot(&inputs).is_err());
}

#[test]
fn loops_and_process_files_are_special() {
    with_each_kind_of_files(|files, root| {
        symlink("loop", root.join("loop")).unwrap();
        for path in [
            root.join("loop"),
            "/proc/self/status".into(),
            "/dev/zero".into(),
        ] {
            assert!(
                matches!(files.view().look(os::bytes(&path)).seen, Seen::Special),
                "{path:?}"
            );
        }
    });
}
