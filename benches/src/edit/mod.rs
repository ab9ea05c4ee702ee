//! The edit loop: one function changes, and the unit is compiled again.

mod kernels;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use recut_object::Verdict;

use crate::caches::{Cache, Programs, Recut};
use crate::markdown::{Table, Targets, duration, ratio};
use crate::timings::median;
use crate::toolchain::Toolchain;
use crate::{files, process};

const MARK: &str = "/*edit*/ ";
const RUNS: usize = 21;

/// Edit one function at a time, and time the compile beside the plain compiler's
#[derive(clap::Args)]
pub struct Options {
    /// The cases to run [default: all]
    cases: Vec<Case>,

    /// May be repeated [default: GCC and Clang]
    #[arg(long = "compiler", value_name = "COMPILER", value_parser = Toolchain::parse)]
    compilers: Vec<Toolchain>,

    /// Timed edits of each kind, each in another function
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    edits: u8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// A unit that includes ATen/ATen.h, in the default mode
    Aten,
    /// The same in splice mode
    AtenSplice,
    /// 56 kernels in an anonymous namespace at -O2, in splice mode
    KernelsO2,
    /// The same at -O3
    KernelsO3,
}

impl Case {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Aten | Self::AtenSplice => &["-O0", "-g"],
            Self::KernelsO2 => &["-O2"],
            Self::KernelsO3 => &["-O3"],
        }
    }

    fn has_kernels(self) -> bool {
        matches!(self, Self::KernelsO2 | Self::KernelsO3)
    }

    fn target(self, toolchain: &Toolchain) -> Option<f64> {
        match self {
            Self::Aten => Some(3.0),
            Self::AtenSplice => toolchain.cxx.contains("clang").then_some(10.0),
            _ => Some(10.0),
        }
    }
}

struct Session<'a> {
    case: Case,
    compiler: &'a str,
    folder: &'a Path,
    recut: Recut,
    text: String,
    edits: usize,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let cases = match options.cases.as_slice() {
        [] => Case::value_variants(),
        chosen => chosen,
    };
    let mut table = Table::new(&[
        "Case",
        "Plain",
        "Preparing",
        "Edit",
        "Speed-up",
        "Edit that adds a line",
        "Speed-up",
        "Object size",
    ]);
    let mut targets = Targets::new();
    for &case in cases {
        for toolchain in Toolchain::chosen_or_gcc_and_clang(&options.compilers)? {
            let folder = files::scratch()?;
            let mut session = Session::new(case, &toolchain.cxx, folder.path(), programs.recut()?)?;
            let title = session.title();
            eprintln!("{title}");
            session.compile()?;
            session.edit(false)?;
            session.compile()?;
            let preparing = session.recut.wait()?;
            // Taking turns, so that a slow spell of the machine falls on all three.
            let mut times: [Vec<f64>; 3] = Default::default();
            for _ in 0..options.edits {
                times[0].push(session.time_edit(false)?);
                times[1].push(session.time_edit(true)?);
                times[2].push(session.compile_plain()?);
            }
            let [in_place, longer, plain] = times.map(median);
            let size =
                |name| files::read(&folder.path().join(name)).map(|bytes| bytes.len() as f64);
            table.row(&[
                &title,
                &duration(plain),
                &duration(preparing),
                &duration(in_place),
                &ratio(plain / in_place),
                &duration(longer),
                &ratio(plain / longer),
                &ratio(size("recut.o")? / size("plain.o")?),
            ]);
            if let Some(target) = case.target(&toolchain) {
                targets.add(
                    format!("{title}: {target}x as fast"),
                    ratio(plain / in_place),
                    plain / in_place >= target,
                );
            }
            session.check(&title, &mut targets)?;
        }
    }
    println!("## One function edited\n\n{table}\n{targets}");
    Ok(())
}

impl<'a> Session<'a> {
    fn new(case: Case, compiler: &'a str, folder: &'a Path, recut: Recut) -> Result<Self> {
        files::copy_tree(&files::fixture("edit"), folder)?;
        let text = match case.has_kernels() {
            true => kernels::source(),
            false => files::read_text(&folder.join("tensor_ops.cpp"))?,
        };
        files::write(&folder.join("unit.cpp"), &text)?;
        recut.configure(if case == Case::Aten {
            ""
        } else {
            "mode = 'splice'"
        })?;
        Ok(Self {
            case,
            compiler,
            folder,
            recut,
            text,
            edits: 0,
        })
    }

    fn title(&self) -> String {
        let unit = if self.case.has_kernels() {
            "Kernels"
        } else {
            "ATen"
        };
        let mode = if self.case == Case::Aten {
            "code"
        } else {
            "splice"
        };
        format!(
            "{unit}, {} {}, {mode}",
            self.compiler,
            self.case.flags().join(" ")
        )
    }

    fn arguments<'c>(&self, command: &'c mut Command, object: &str) -> &'c mut Command {
        let rest = ["-std=c++17", "-Wall", "-MD", "-c", "unit.cpp", "-o", object];
        command
            .args(self.case.flags())
            .args(rest)
            .current_dir(self.folder)
    }

    fn compile(&self) -> Result<f64> {
        process::time(self.arguments(self.recut.command().arg(self.compiler), "recut.o"))
    }

    fn compile_plain(&self) -> Result<f64> {
        process::time(self.arguments(&mut Command::new(self.compiler), "plain.o"))
    }

    /// Steps through the marks so that neighbouring edits are in distant functions.
    fn edit(&mut self, adds_line: bool) -> Result<()> {
        self.edits += 1;
        let marks: Vec<_> = self
            .text
            .match_indices(MARK)
            .map(|(at, _)| at + MARK.len())
            .collect();
        let at = marks[self.edits * 13 % marks.len()];
        self.text
            .insert_str(at, if adds_line { "1 +\n1 + " } else { "1 + " });
        files::write(&self.folder.join("unit.cpp"), &self.text)
    }

    fn time_edit(&mut self, adds_line: bool) -> Result<f64> {
        self.edit(adds_line)?;
        let time = self.compile()?;
        let decision = self.recut.why(&self.folder.join("unit.cpp"))?;
        eprintln!(
            "  {}: {decision} because {}",
            duration(time),
            decision.reason
        );
        self.recut.wait()?;
        Ok(time)
    }

    /// Compares the last object with the plain compiler's, as far as the mode promises.
    fn check(&self, title: &str, targets: &mut Targets) -> Result<()> {
        let [plain, cached] =
            ["plain.o", "recut.o"].map(|name| files::read(&self.folder.join(name)));
        let (plain, cached) = (plain?, cached?);
        if self.case == Case::Aten {
            let verdict = recut_object::compare(&plain, &cached);
            ensure!(
                !matches!(verdict, Verdict::Different(_)),
                "{title}: {verdict:?}"
            );
            return Ok(());
        }
        let same_exports = recut_object::exports(&plain)? == recut_object::exports(&cached)?;
        ensure!(same_exports, "{title}: the exported symbols differ");
        if !self.case.has_kernels() {
            return Ok(());
        }
        let link = |name: &str| -> Result<_> {
            let (object, program) = (
                self.folder.join(name).with_extension("o"),
                self.folder.join(name),
            );
            process::run(
                Command::new(self.compiler)
                    .arg(object)
                    .arg("-o")
                    .arg(&program),
            )?;
            Ok((process::run(&mut Command::new(&program))?, program))
        };
        let (plain, cached) = (link("plain")?, link("recut")?);
        ensure!(
            plain.0 == cached.0,
            "{title}: the programs print {:?} and {:?}",
            plain.0,
            cached.0
        );
        let mut ratios = Vec::new();
        for _ in 0..RUNS {
            let time = |program| -> Result<f64> {
                let before = process::children_cpu();
                process::run(&mut Command::new(program))?;
                Ok(process::children_cpu() - before)
            };
            ratios.push(time(&cached.1)? / time(&plain.1)?);
        }
        let slowdown = median(ratios);
        targets.add(
            format!("{title}: run time within 5%"),
            ratio(slowdown),
            slowdown <= 1.05,
        );
        Ok(())
    }
}
