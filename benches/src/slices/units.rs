//! Draws the units: a source, and the command that compiles it.

use std::path::{self, Path};

use anyhow::{Result, ensure};
use fastrand::Rng;
use tempfile::TempDir;

use super::Options;
use super::libraries::{LIBRARIES, Library};
use crate::mutate::project::Unit as Entry;
use crate::toolchain::{self, Toolchain};
use crate::{caches, files};

pub struct Units {
    seed: u64,
    configurations: Vec<Configuration>,
    /// Each library as often as its weight says.
    rotation: Vec<&'static Library>,
    /// Those of the compilation database, shuffled.
    entries: Vec<Entry>,
}

struct Configuration {
    label: String,
    /// `None` keeps the compiler of the compilation database.
    toolchain: Option<Toolchain>,
    flags: Vec<String>,
}

pub struct Unit {
    pub number: usize,
    pub label: String,
    pub library: &'static str,
    pub configuration: String,
    pub entry: Entry,
    /// For its edits.
    pub seed: u64,
    pub scratch: TempDir,
}

impl Units {
    pub fn new(options: &Options) -> Result<Self> {
        let mut entries = Vec::new();
        if let Some(database) = &options.compile_commands {
            entries = Entry::from_database(database)?;
            ensure!(
                !entries.is_empty(),
                "{} has no C or C++ units",
                database.display()
            );
            Rng::with_seed(options.seed).shuffle(&mut entries);
        }
        let libraries = match options.libraries.as_slice() {
            [] => LIBRARIES.iter().collect(),
            chosen => chosen.to_vec(),
        };
        let heaviest = libraries.iter().map(|it| it.weight).max().unwrap_or(0);
        let round = |round| {
            libraries
                .iter()
                .copied()
                .filter(move |it| it.weight > round)
        };
        Ok(Self {
            seed: options.seed,
            configurations: configurations(options)?,
            rotation: (0..heaviest).flat_map(round).collect(),
            entries,
        })
    }

    /// Later draws replace a unit that the plain compiler rejects.
    pub fn draw(&self, number: usize, draw: usize) -> Result<Unit> {
        let mut random = Rng::with_seed(self.seed);
        random = Rng::with_seed(random.u64(..) ^ ((number as u64) << 8 | draw as u64)).fork();
        let scratch = files::scratch()?;
        let configuration = &self.configurations[number % self.configurations.len()];
        let (library, mut entry, detail) = if self.entries.is_empty() {
            let library = self.rotation[number % self.rotation.len()];
            let (entry, detail) = write_source(library, scratch.path(), &mut random)?;
            (library.name, entry, detail)
        } else {
            let index = match draw {
                0 => number % self.entries.len(),
                // From the end, which a sample is least likely to reach.
                _ => self.entries.len() - 1 - (number + draw) % self.entries.len(),
            };
            ("project", self.entries[index].clone(), String::new())
        };
        if let Some(toolchain) = &configuration.toolchain {
            entry.use_toolchain(toolchain);
        }
        entry.command.extend_from_slice(&configuration.flags);
        let name = entry.source.file_name().unwrap_or_default().display();
        Ok(Unit {
            number,
            label: format!(
                "unit {number}, {library}/{name}, {}{detail}",
                configuration.label
            ),
            library,
            configuration: configuration.label.clone(),
            entry,
            seed: random.u64(..),
            scratch,
        })
    }
}

/// One of the library's sources, after some more of its headers. Also returns the flags drawn.
fn write_source(library: &Library, scratch: &Path, random: &mut Rng) -> Result<(Entry, String)> {
    let fixtures = library.fixtures();
    let names = files::sources_in(&fixtures)?;
    let name = &names[random.usize(..names.len())];
    let list = files::read_text(&fixtures.join("headers.txt"))?;
    let mut headers: Vec<_> = list.lines().collect();
    random.shuffle(&mut headers);
    let mut text = String::new();
    for header in headers.iter().take(random.usize(1..=3)) {
        text += &format!("#include <{header}>\n");
    }
    let (folder, links) = (scratch.join("source"), scratch.join("include"));
    let source = folder.join(name);
    files::write(&source, text + &files::read_text(&fixtures.join(name))?)?;
    library.link_into(&links)?;

    // The later standards' headers take twice as long to compile.
    let standard = match files::is_cxx(name) {
        true => ["-std=c++17", "-std=c++17", "-std=c++20", "-std=c++23"],
        false => ["-std=gnu11", "-std=gnu17", "-std=gnu17", "-std=gnu2x"],
    }[random.usize(..4)];
    let search = if random.bool() { "-I" } else { "-isystem" };
    let paths = [&links, &source].map(|path| path.display().to_string());
    let words = [
        "", standard, "-Wall", "-Wextra", search, &paths[0], "-c", &paths[1],
    ];
    let entry = Entry {
        command: words
            .iter()
            .chain(library.flags)
            .map(|&it| it.into())
            .collect(),
        folder,
        source,
    };
    Ok((entry, format!(" {standard} {search}")))
}

fn configurations(options: &Options) -> Result<Vec<Configuration>> {
    let has_database = options.compile_commands.is_some();
    let toolchains = match options.compilers.as_slice() {
        [] if has_database => vec![(String::new(), None)],
        [] => installed_toolchains()?,
        chosen => {
            let labelled = |it: &Toolchain| (it.c.clone(), Some(it.clone()));
            chosen.iter().map(labelled).collect()
        }
    };
    let variants = match options.flags.as_slice() {
        [] if has_database => vec![""],
        [] => vec!["-O0 -g", "-O2"],
        chosen => chosen.iter().map(String::as_str).collect(),
    };
    let mut configurations = Vec::new();
    for (name, toolchain) in toolchains {
        // Its assembler compresses debug info unasked. Lines cannot be moved in that, and the
        // edits would all be compiled.
        let own_flags = match name.as_str() {
            "gcc-16" => "-Wa,--nocompress-debug-sections",
            _ => "",
        };
        for flags in &variants {
            let label = format!("{name} {flags}");
            configurations.push(Configuration {
                label: match label.trim() {
                    "" => "as given".into(),
                    label => label.into(),
                },
                toolchain: toolchain.clone(),
                flags: toolchain::split_flags(&format!("{flags} {own_flags}"))?,
            });
        }
    }
    Ok(configurations)
}

fn installed_toolchains() -> Result<Vec<(String, Option<Toolchain>)>> {
    let mut toolchains = Vec::new();
    for toolchain in Toolchain::chosen_or_gcc_and_clang(&[])? {
        toolchains.push((toolchain.c.clone(), Some(toolchain)));
    }
    for (name, driver) in [("gcc-16", "gcc"), ("clang-22", "clang")] {
        let driver = caches::user_cache()?.join(format!("recut-dev/{name}/bin/{driver}"));
        ensure!(
            driver.is_file(),
            "no {}: run `scripts/setup test`, or choose compilers with --compiler",
            driver.display()
        );
        let toolchain = Toolchain::parse(&path::absolute(driver)?.to_string_lossy())?;
        toolchains.push((name.into(), Some(toolchain)));
    }
    Ok(toolchains)
}
