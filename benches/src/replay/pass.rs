//! One walk through the history under one tool.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::archive::Archive;
use super::history::{self, History};
use super::{Tool, recorder};
use crate::caches::{Cache, Ccache, Decision, Programs, Recut, Sccache, Stats};
use crate::footprint::Footprint;
use crate::{markdown, process};

#[derive(clap::Args, Serialize)]
pub struct Recipe {
    /// Run once, before the cold build
    #[arg(long, value_name = "COMMAND")]
    configure: Option<String>,

    /// Run at every commit
    #[arg(long, value_name = "COMMAND")]
    build: String,
}

#[derive(Deserialize, Serialize)]
pub struct Pass {
    pub cold: Build,
    pub rebuilds: Vec<Build>,
    #[serde(default)]
    pub footprint: Footprint,
    /// Read from a reference folder, so its times are not of this run.
    #[serde(skip)]
    pub saved: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Build {
    pub commit: String,
    pub wall: f64,
    /// Includes recut's daemon or sccache's server.
    pub cpu: f64,
    pub answers: Stats,
    pub compiles: Vec<Compile>,
}

#[derive(Deserialize, Serialize)]
pub struct Compile {
    /// The object's path in the tree. One source may be several units.
    pub unit: PathBuf,
    pub digest: String,
    /// Byte for byte what this unit's previous compile gave.
    pub unchanged: bool,
    pub cpu: f64,
    pub decision: Option<Decision>,
}

impl Pass {
    pub fn make(
        tool: Tool,
        programs: &Programs,
        history: &History,
        recipe: &Recipe,
        archive: &Archive,
    ) -> Result<Self> {
        let subject = match tool {
            Tool::Plain => Subject::Plain,
            Tool::Ccache => Subject::Ccache(programs.ccache()?),
            Tool::Sccache => Subject::Sccache(programs.sccache()?),
            Tool::Recut => Subject::Recut(programs.recut()?),
        };
        let launcher = subject.cache().map(Cache::launcher);
        recorder::install(&archive.launcher(), &archive.compile_log(), launcher)?;
        history.clone_to(&archive.tree())?;
        history::check_out(&archive.tree(), &history.base)?;

        let mut builder = Builder {
            tool,
            subject,
            recipe,
            archive,
            digests: HashMap::new(),
        };
        if let Some(configure) = &recipe.configure {
            process::run(&mut builder.shell(configure)?)?;
        }
        recorder::drain(&archive.compile_log())?;
        let cold = builder.build(&history.base)?;
        ensure!(
            !cold.compiles.is_empty(),
            "the build compiled nothing through {{launcher}}: put it before the compiler"
        );
        let rebuilds = history.commits.iter().map(|commit| builder.build(commit));
        Ok(Self {
            cold,
            rebuilds: rebuilds.collect::<Result<_>>()?,
            footprint: match &builder.subject {
                Subject::Recut(recut) => Footprint::of_recut(recut)?,
                Subject::Ccache(ccache) => Footprint::of_folder(&ccache.folder()),
                _ => Footprint::default(),
            },
            saved: false,
        })
    }

    pub fn recompiles(&self) -> impl Iterator<Item = (&Build, &Compile)> {
        self.rebuilds.iter().flat_map(Build::each_compile)
    }

    pub fn all_compiles(&self) -> impl Iterator<Item = (&Build, &Compile)> {
        self.cold.each_compile().chain(self.recompiles())
    }

    pub fn answers(&self) -> Stats {
        let mut total = Stats::default();
        self.rebuilds
            .iter()
            .for_each(|build| total += build.answers);
        total
    }

    pub fn wall(&self) -> f64 {
        self.rebuilds.iter().map(|build| build.wall).sum()
    }

    pub fn cpu(&self) -> f64 {
        self.rebuilds.iter().map(|build| build.cpu).sum()
    }
}

impl Build {
    fn each_compile(&self) -> impl Iterator<Item = (&Self, &Compile)> {
        self.compiles.iter().map(move |compile| (self, compile))
    }
}

enum Subject {
    Plain,
    Ccache(Ccache),
    Sccache(Sccache),
    Recut(Recut),
}

impl Subject {
    fn cache(&self) -> Option<&dyn Cache> {
        match self {
            Self::Plain => None,
            Self::Ccache(ccache) => Some(ccache),
            Self::Sccache(sccache) => Some(sccache),
            Self::Recut(recut) => Some(recut),
        }
    }

    fn answers(&self) -> Result<Stats> {
        match self {
            Self::Recut(recut) => recut.stats(),
            _ => Ok(Stats {
                direct: self.cache().map_or(Ok(0), Cache::hits)?,
                ..Stats::default()
            }),
        }
    }

    fn daemon_cpu(&self) -> Result<f64> {
        match self {
            Self::Recut(recut) => recut.daemon_cpu(),
            Self::Sccache(sccache) => sccache.server_cpu(),
            _ => Ok(0.0),
        }
    }

    /// Only the listing needs these, so a request that recut cannot explain is no error.
    fn decision(&self, source: &Path) -> Option<Decision> {
        match self {
            Self::Recut(recut) => recut.why(source).ok(),
            _ => None,
        }
    }
}

struct Builder<'a> {
    tool: Tool,
    subject: Subject,
    recipe: &'a Recipe,
    archive: &'a Archive,
    /// Each unit's latest object.
    digests: HashMap<PathBuf, String>,
}

impl Builder<'_> {
    fn build(&mut self, commit: &str) -> Result<Build> {
        let (tool, name) = (self.tool, history::abbreviate(commit));
        history::check_out(&self.archive.tree(), commit)?;

        let (answers_before, daemon_before) = (self.subject.answers()?, self.subject.daemon_cpu()?);
        let cpu_before = process::children_cpu();
        let wall = process::time(&mut self.shell(&self.recipe.build)?).with_context(|| {
            format!("the {tool} build of {name} failed (--skip leaves a commit out)")
        })?;
        let cpu = process::children_cpu() - cpu_before + self.subject.daemon_cpu()? - daemon_before;
        let answers = self.subject.answers()? - answers_before;

        let compiles = self.collect_compiles()?;
        eprintln!(
            "{tool} {name}: {} compiles, {} avoided, {}",
            compiles.len(),
            answers.hits(),
            markdown::duration(wall)
        );
        Ok(Build {
            commit: commit.into(),
            wall,
            cpu,
            answers,
            compiles,
        })
    }

    fn collect_compiles(&mut self) -> Result<Vec<Compile>> {
        let tree = self.archive.tree();
        let mut compiles = Vec::new();
        // A build that configures itself again makes probes, and deletes them.
        let entries = recorder::drain(&self.archive.compile_log())?;
        for entry in entries.iter().filter(|entry| entry.output.is_file()) {
            let unit = entry.output.strip_prefix(&tree).unwrap_or(&entry.output);
            let digest = self.archive.keep_object(&entry.output)?;
            let previous = self.digests.insert(unit.into(), digest.clone());
            compiles.push(Compile {
                unit: unit.into(),
                unchanged: previous.as_ref() == Some(&digest),
                digest,
                cpu: entry.cpu,
                decision: self.subject.decision(&entry.source),
            });
        }
        Ok(compiles)
    }

    fn shell(&self, script: &str) -> Result<Command> {
        let launcher = self.archive.launcher();
        let script = script.replace(
            "{launcher}",
            &shlex::try_quote(&launcher.to_string_lossy())?,
        );
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(script)
            .current_dir(self.archive.tree());
        command.env("BENCH_LAUNCHER", launcher);
        if let Some(cache) = self.subject.cache() {
            cache.select(&mut command);
        }
        Ok(command)
    }
}
