//! The operator units in one configuration, with a cache of their own.

use std::fmt::{self, Display};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use recut_object::Verdict;

use super::Options;
use super::overlay::Overlay;
use crate::caches::{Cache, Decision, Recut};
use crate::markdown::duration;
use crate::toolchain::{self, Toolchain};
use crate::{files, process};

/// The pull that adds `softclip` also puts it to use, in the units that have this call.
const CLAMP_CALL: &str = ".clamp(-limit, limit)";
const SOFTCLIP_CALL: &str = ".softclip(limit)";
const SQUARE_CALL: &str = ".square()";

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    AddOperator,
    ChangeBody,
}

impl Display for Edit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::AddOperator => "`Tensor::softclip` added",
            Self::ChangeBody => "body of `Tensor::square` changed",
        })
    }
}

pub struct Rebuild {
    pub unit: String,
    pub uses_edit: bool,
    pub decision: Decision,
    pub seconds: f64,
    pub cold_seconds: f64,
    /// Only where an object was reused: otherwise it is the compiler's own.
    pub plain: Option<Plain>,
}

pub struct Plain {
    pub seconds: f64,
    pub verdict: Verdict,
}

pub struct Project {
    folder: PathBuf,
    overlay: Overlay,
    compiler: String,
    flags: Vec<String>,
    recut: Recut,
    compare: bool,
    /// With the seconds of each one's cold compile.
    units: Vec<(String, f64)>,
}

impl Project {
    pub fn build_cold(
        options: &Options,
        root: &Path,
        toolchain: &Toolchain,
        flags: &str,
        recut: Recut,
    ) -> Result<Self> {
        let folder =
            root.join(format!("operator-{}{flags}", toolchain.cxx).replace([' ', '/'], "_"));
        files::make_empty(&folder)?;
        files::copy_tree(&files::fixture("operator"), &folder)?;
        let is_chosen = |unit: &String| {
            options.units.is_empty() || options.units.iter().any(|part| unit.contains(part))
        };
        let sources = files::sources_in(&folder)?;
        let units: Vec<_> = sources
            .iter()
            .map(|path| path.display().to_string())
            .filter(is_chosen)
            .collect();
        ensure!(!units.is_empty(), "--units matches none of {sources:?}");

        let installed = path::absolute(&options.torch_include)?;
        let fixed_flags = [
            "-std=c++17".into(),
            "-Ioverlay".into(),
            format!("-I{}", installed.display()),
        ];
        let mut project = Self {
            overlay: Overlay::create(folder.join("overlay"), &installed)?,
            folder,
            compiler: toolchain.cxx.clone(),
            flags: fixed_flags
                .into_iter()
                .chain(toolchain::split_flags(flags)?)
                .collect(),
            recut,
            compare: !options.no_plain,
            units: Vec::new(),
        };
        for unit in units {
            let seconds = project.compile_with_recut(&unit, "cold")?;
            eprintln!("{unit}: cold, {}", duration(seconds));
            project.units.push((unit, seconds));
        }
        Ok(project)
    }

    pub fn rebuild_after(&self, edit: Edit) -> Result<Vec<Rebuild>> {
        let (step, call) = match edit {
            Edit::AddOperator => self.add_operator().map(|()| ("added", SOFTCLIP_CALL))?,
            Edit::ChangeBody => self
                .overlay
                .change_body_of_square()
                .map(|()| ("changed", SQUARE_CALL))?,
        };
        let mut rebuilds = Vec::new();
        for (unit, cold_seconds) in &self.units {
            let source = self.folder.join(unit);
            let seconds = self.compile_with_recut(unit, step)?;
            let decision = self.recut.why(&source)?;
            eprintln!("{unit}: {decision}, {}", duration(seconds));
            let plain = (self.compare && decision.reused()).then(|| self.compile_plain(unit, step));
            rebuilds.push(Rebuild {
                unit: unit.clone(),
                uses_edit: files::read_text(&source)?.contains(call),
                decision,
                seconds,
                cold_seconds: *cold_seconds,
                plain: plain.transpose()?,
            });
        }
        Ok(rebuilds)
    }

    fn add_operator(&self) -> Result<()> {
        for (unit, _) in &self.units {
            let source = self.folder.join(unit);
            let text = files::read_text(&source)?;
            if text.contains(CLAMP_CALL) {
                files::write(&source, text.replace(CLAMP_CALL, SOFTCLIP_CALL))?;
            }
        }
        self.overlay.add_softclip()
    }

    fn compile_with_recut(&self, unit: &str, step: &str) -> Result<f64> {
        self.compile(
            self.recut.command().arg(&self.compiler),
            unit,
            &self.kept_object(unit, step, "recut"),
        )
    }

    fn compile_plain(&self, unit: &str, step: &str) -> Result<Plain> {
        let [plain, reused] = ["plain", "recut"].map(|tool| self.kept_object(unit, step, tool));
        let seconds = self.compile(&mut Command::new(&self.compiler), unit, &plain)?;
        let verdict = recut_object::compare(&files::read(&plain)?, &files::read(&reused)?);
        Ok(Plain { seconds, verdict })
    }

    /// The command line is the same at every step, as it is in a build.
    fn compile(&self, compiler: &mut Command, unit: &str, keep_as: &Path) -> Result<f64> {
        let (object, depfile) = (format!("{unit}.o"), format!("{unit}.o.d"));
        compiler
            .args(&self.flags)
            .args(["-MD", "-MT", &object, "-MF", &depfile]);
        compiler
            .args(["-o", &object, "-c", unit])
            .current_dir(&self.folder);
        let seconds = process::time(compiler)?;
        std::fs::rename(self.folder.join(object), keep_as)?;
        Ok(seconds)
    }

    fn kept_object(&self, unit: &str, step: &str, tool: &str) -> PathBuf {
        self.folder
            .join(unit)
            .with_extension(format!("{step}.{tool}.o"))
    }
}
