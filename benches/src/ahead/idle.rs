//! A daemon with nothing to do, and every file of a large tree to watch.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Options;
use super::checkout::{Checkout, Upstream};
use crate::caches::Programs;
use crate::markdown::{Targets, duration};
use crate::{files, process};

const HEADERS_PER_UNIT: usize = 1000;
/// `top` shows this share of a processor as 0.0%.
const MEASURABLE: f64 = 0.0005;
/// For the threads of the build's requests to end.
const PAUSE: Duration = Duration::from_secs(12);

pub fn run(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let recut = programs.recut()?.working_ahead();
    let checkout = Checkout::new(&Upstream::new(0)?, recut, &options.compiler.cxx)?;
    let headers: Vec<_> = (0..options.files.get()).collect();
    eprintln!("Building a project that includes {} headers", headers.len());
    for (unit, group) in headers.chunks(HEADERS_PER_UNIT).enumerate() {
        let mut source = String::new();
        for number in group {
            let name = format!("group{unit}/header{number}.h");
            files::write(&checkout.path(&name), format!("int function{number}();\n"))?;
            source += &format!("#include \"{name}\"\n");
        }
        files::write(&checkout.path(&format!("unit{unit}.cc")), source)?;
    }
    checkout.configure_and_build()?;
    let (daemon, watched) = (
        checkout.recut.daemon_pid()?,
        checkout.recut.watched_paths()?,
    );

    thread::sleep(PAUSE);
    let seconds = options.seconds.get() as f64;
    let before = process::precise_cpu_of(daemon)?;
    thread::sleep(Duration::from_secs_f64(seconds));
    let used = process::precise_cpu_of(daemon)? - before;

    files::write(&checkout.path("group0/header0.h"), "int variable = 1;\n")?;
    checkout.recut.wait()?;
    ensure!(
        checkout.recut.stats()?.ahead == 1,
        "the daemon missed a change"
    );
    checkout.build()?;
    checkout.check_object(0)?;

    println!(
        "### An idle daemon\n\nIt watches {watched} paths, and used {} of processor time in {seconds} s.\n",
        duration(used)
    );
    targets.add(
        format!(
            "Idle with {} files: under {}% of a processor",
            headers.len(),
            100.0 * MEASURABLE
        ),
        format!("{:.3}%", 100.0 * used / seconds),
        used / seconds < MEASURABLE,
    );
    Ok(())
}
