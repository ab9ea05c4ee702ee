//! One link at a time: what a miss costs, and the daemon's memory during a large hit.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::Options;
use crate::caches::{Cache, Programs, Recut};
use crate::markdown::{Targets, duration, megabytes, ratio};
use crate::timings::median;
use crate::{files, process};

const LINKERS: [&str; 3] = ["bfd", "gold", "mold"];
/// LLVM's static libraries stand for a large project's.
const LARGE: &str = "-shared -Wl,--whole-archive /usr/lib/llvm-19/lib/libLLVMCodeGen.a \
    /usr/lib/llvm-19/lib/libLLVMCore.a /usr/lib/llvm-19/lib/libLLVMAnalysis.a \
    /usr/lib/llvm-19/lib/libLLVMX86CodeGen.a /usr/lib/llvm-19/lib/libLLVMScalarOpts.a \
    /usr/lib/llvm-19/lib/libLLVMSelectionDAG.a -Wl,--no-whole-archive";
const SMALL: &str = "gtest-all.o gtest_main.o";

pub fn measure(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let (scratch, recut) = (files::scratch()?, programs.recut()?);
    let folder = scratch.path();
    shell(
        folder,
        "g=/usr/src/googletest/googletest; g++ -g -I$g -I$g/include -c $g/src/gtest-all.cc $g/src/gtest_main.cc",
    )?;
    for (name, inputs) in [
        ("a test program", SMALL),
        ("six of LLVM's libraries", LARGE),
    ] {
        for linker in LINKERS {
            let (plain, miss) = time_miss(
                folder,
                &recut,
                &format!("-fuse-ld={linker} {inputs}"),
                options.runs,
            )?;
            targets.add(
                format!("A miss on {name} with {linker} takes at most 1.05x the plain link"),
                format!(
                    "{} against {}: {}",
                    duration(miss),
                    duration(plain),
                    ratio(miss / plain)
                ),
                miss <= 1.05 * plain,
            );
        }
    }
    large_hit(folder, &programs.recut()?, options.library, targets)
}

fn shell(folder: &Path, line: &str) -> Result<String> {
    process::run(Command::new("sh").args(["-ec", line]).current_dir(folder))
}

/// The median times, plain and through recut. One object changes before each.
fn time_miss(folder: &Path, recut: &Recut, arguments: &str, runs: usize) -> Result<(f64, f64)> {
    let (mut plain, mut cached) = (Vec::new(), Vec::new());
    let before = recut.stats()?;
    for run in 0..runs {
        shell(
            folder,
            &format!("echo 'int run = {run};' | gcc -fPIC -x c -c - -o run.o"),
        )?;
        let mut commands = [
            (Command::new("g++"), &mut plain),
            (recut.command(), &mut cached),
        ];
        commands[1].0.arg("g++");
        commands.rotate_left(run % 2);
        for (mut command, times) in commands {
            files::take(&folder.join("linked"))?;
            command
                .args(arguments.split_whitespace())
                .args(["run.o", "-o", "linked"]);
            times.push(process::time(command.current_dir(folder))?);
            recut.wait()?;
        }
    }
    let misses = (recut.stats()? - before).link_misses;
    ensure!(
        misses == runs as u64,
        "{misses} of {runs} links were stored"
    );
    Ok((median(plain), median(cached)))
}

fn large_hit(folder: &Path, recut: &Recut, size: u64, targets: &mut Targets) -> Result<()> {
    shell(
        folder,
        &format!(
            "head -c {size}MB /dev/urandom >data; ld -r -z noexecstack -b binary data -o data.o; rm data"
        ),
    )?;
    let link = || {
        let mut command = recut.command();
        process::time(
            command
                .args(["gcc", "-shared", "data.o", "-o", "large.so"])
                .current_dir(folder),
        )
    };
    let miss = link()?;
    recut.wait()?;
    shell(folder, "mv large.so first.so")?;
    let hit = link()?;
    shell(folder, "cmp first.so large.so")?;
    ensure!(
        recut.stats()?.link_hits == 1,
        "the large library did not hit"
    );
    let peak = process::peak_resident_bytes(recut.daemon_pid()?)?;
    targets.add(
        format!("A hit on a library of {size} MB keeps the daemon under 200 MB"),
        format!(
            "{}, in {} after a miss of {}",
            megabytes(peak),
            duration(hit),
            duration(miss)
        ),
        peak < 200_000_000,
    );
    Ok(())
}
