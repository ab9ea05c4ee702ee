//! PyTorch's everyday pull: one more operator in headers that every unit includes.

mod overlay;
mod project;
mod report;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::caches::Programs;
use crate::files::Folder;
use crate::markdown::Targets;
use crate::toolchain::Toolchain;
use project::{Edit, Project};

/// Add an operator to the ATen headers, then change a method's body, and see which units compile
#[derive(clap::Args)]
pub struct Options {
    /// May be repeated [default: GCC and Clang]
    #[arg(long = "compiler", value_name = "COMPILER", value_parser = Toolchain::parse)]
    compilers: Vec<Toolchain>,

    /// One set of flags; may be repeated
    #[arg(long, allow_hyphen_values = true, default_values = ["-O0 -g", "-O2"])]
    flags: Vec<String>,

    /// Only the units whose names contain one of these
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    units: Vec<String>,

    /// The folder that holds ATen/ and c10/
    #[arg(long, value_name = "DIR", default_value = "/usr/include")]
    torch_include: PathBuf,

    /// Work here, and leave the edited sources and the objects behind
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,

    /// Run no plain compiles: compare no objects, and take ratios from recut's cold compiles
    #[arg(long)]
    no_plain: bool,
}

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let root = Folder::kept_or_scratch(options.keep.as_deref())?;
    let mut targets = Targets::new();
    let mut different = 0;
    for toolchain in Toolchain::chosen_or_gcc_and_clang(&options.compilers)? {
        for flags in &options.flags {
            let project =
                Project::build_cold(options, &root.path, &toolchain, flags, programs.recut()?)?;
            for edit in [Edit::AddOperator, Edit::ChangeBody] {
                let rebuilds = project.rebuild_after(edit)?;
                let title = format!("{} {flags}, {edit}", toolchain.cxx);
                println!(
                    "### {title}\n\n{}",
                    report::table(&rebuilds, options.no_plain)
                );
                report::judge(&title, edit, &rebuilds, &mut targets);
                if !options.no_plain {
                    let verdicts = report::verdicts(&rebuilds);
                    different += verdicts.different;
                    targets.add(
                        format!("{title}: no different object"),
                        &verdicts,
                        verdicts.different == 0,
                    );
                }
            }
        }
    }
    println!("{targets}");
    ensure!(
        different == 0,
        "{different} objects differ from the plain compiler's"
    );
    Ok(())
}
