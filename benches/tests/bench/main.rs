//! recut-bench, run as a user runs it.

mod ahead;
mod chart;
mod faults;
mod functions;
mod mutate;
mod replay;
mod slices;
mod splice;
mod tree;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

struct Run {
    succeeded: bool,
    /// Stdout, then stderr.
    text: String,
}

fn bench(folder: &Path, arguments: &[&str]) -> Run {
    bench_with(&recut_tests::binaries().join("recut"), folder, arguments)
}

fn bench_with(recut: &Path, folder: &Path, arguments: &[&str]) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_recut-bench"));
    command.args(arguments).arg("--recut").arg(recut);
    let output = command.current_dir(folder).output().unwrap();
    Run {
        succeeded: output.status.success(),
        text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    }
}

/// Writes a launcher that runs the real recut, and then `fault` if a compile succeeded.
fn faulty_recut(folder: &Path, fault: &str) -> PathBuf {
    let (script, real) = (folder.join("faulty"), recut_tests::binaries().join("recut"));
    let text = format!(
        "#!/bin/sh\n'{}' \"$@\" || exit\ncase $1 in *gcc | *g++) {fault} ;; esac\n",
        real.display()
    );
    // A child writes it: were it open here while another test forks, running it would fail.
    let mut write = Command::new("sh");
    write
        .args(["-c", "printf %s \"$1\" > \"$0\""])
        .arg(&script)
        .arg(text);
    assert!(write.status().unwrap().success());
    fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    script
}

impl Run {
    #[track_caller]
    fn says(&self, expected: &str) -> &Self {
        assert!(
            self.text.contains(expected),
            "no `{expected}` in:\n{}",
            self.text
        );
        self
    }

    #[track_caller]
    fn passes(&self) -> &Self {
        assert!(self.succeeded, "{}", self.text);
        self
    }

    #[track_caller]
    fn fails(&self) -> &Self {
        assert!(!self.succeeded, "{}", self.text);
        self
    }

    /// The cells of the table row that starts with `label`.
    #[track_caller]
    fn row(&self, label: &str) -> Vec<&str> {
        let rows = self.text.lines().filter_map(|line| line.strip_prefix('|'));
        rows.map(|row| row.split('|').map(str::trim).collect::<Vec<_>>())
            .find(|cells| cells[0] == label)
            .unwrap_or_else(|| panic!("no row `{label}` in:\n{}", self.text))
    }
}
