//! One CUDA unit through a series of changes, beside nvcc and the peers.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use recut_object::Verdict;

use crate::caches::{self, Cache, Programs};
use crate::markdown::{Table, duration, ratio};
use crate::timings::Timings;
use crate::{files, process};

const SOURCE: &str = "elementwise.cu";
const OBJECT: &str = "elementwise.o";
const ARCHITECTURES: [u32; 3] = [75, 80, 90];

/// Time a CUDA unit's warm hit, edits and an added architecture, beside nvcc, ccache and sccache
#[derive(Parser)]
pub struct Options {
    /// Rounds, each with empty caches
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,

    /// [default: the one that `scripts/setup bench` installs]
    #[arg(long, value_name = "PATH")]
    nvcc: Option<PathBuf>,
}

/// Each starts from what the one before has left.
struct Stage {
    title: &'static str,
    edit: Option<(&'static str, &'static str)>,
    architectures: usize,
}

#[rustfmt::skip]
const STAGES: [Stage; 5] = [
    Stage { title: "Cold", edit: None, architectures: 2 },
    Stage { title: "Warm hit", edit: None, architectures: 2 },
    Stage { title: "Host-only edit", edit: Some(("count < 0", "count <= 0")), architectures: 2 },
    Stage { title: "Device edit", edit: Some(("x > 20", "x > 30")), architectures: 2 },
    Stage { title: "Added architecture", edit: None, architectures: 3 },
];

/// Of nvcc, recut, ccache and sccache.
type Seconds = [f64; 4];

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let nvcc = caches::installed("nvcc", options.nvcc.as_deref())?;
    let rounds = (0..options.rounds.get()).map(|_| round(&nvcc, programs));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let headings = ["nvcc", "recut", "ccache", "sccache"];
    let relative = "Speed relative to the faster peer";
    let mut table = Table::new(&[&["Stage"][..], &headings, &[relative]].concat());
    for (at, stage) in STAGES.iter().enumerate() {
        let medians: Seconds = std::array::from_fn(|tool| {
            let seconds = rounds.iter().map(|round| round[at][tool]);
            Timings::new(headings[tool], seconds.collect()).median()
        });
        let [plain, recut, ccache, sccache] = medians.map(duration);
        let speed_up = ratio(medians[2].min(medians[3]) / medians[1]);
        table.row(&[&stage.title, &plain, &recut, &ccache, &sccache, &speed_up]);
    }
    println!("## CUDA\n\n{table}");
    Ok(())
}

fn round(nvcc: &Path, programs: &Programs) -> Result<Vec<Seconds>> {
    let folder = files::scratch()?;
    let caches: [&dyn Cache; 3] = [
        &programs.recut()?,
        &programs.ccache()?,
        &programs.sccache()?,
    ];
    let mut source = files::read_text(&files::fixture(SOURCE))?;
    let (path, mut all) = (folder.path().join(SOURCE), Vec::new());
    files::write(&path, &source)?;
    for stage in &STAGES {
        eprintln!("{}", stage.title);
        if let Some((old, new)) = stage.edit {
            ensure!(source.contains(old), "{SOURCE} has no `{old}`");
            source = source.replace(old, new);
            files::write(&path, &source)?;
        }
        let (plain, expected) = stage.compile(Command::new(nvcc), folder.path())?;
        let mut seconds = [plain; 4];
        for (cache, slot) in caches.iter().zip(&mut seconds[1..]) {
            let mut command = cache.command();
            command.arg(nvcc);
            let (time, object) = stage.compile(command, folder.path())?;
            *slot = time;
            if cache.name() == "recut"
                && let Verdict::Different(how) = recut_object::compare(&expected, &object)
            {
                bail!("{}: recut's object is not nvcc's: {how}", stage.title);
            }
        }
        all.push(seconds);
    }
    Ok(all)
}

impl Stage {
    fn compile(&self, mut nvcc: Command, folder: &Path) -> Result<(f64, Vec<u8>)> {
        let targets = ARCHITECTURES[..self.architectures].iter();
        nvcc.args(targets.map(|it| format!("-gencode=arch=compute_{it},code=sm_{it}")))
            .args(["-O2", "-c", SOURCE, "-o", OBJECT])
            .current_dir(folder);
        let seconds = process::time(&mut nvcc)?;
        let Some(object) = files::take(&folder.join(OBJECT))? else {
            bail!("{nvcc:?} wrote no object");
        };
        Ok((seconds, object))
    }
}
