//! Whether the gain holds under the flags and build systems that projects really use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use recut_object::{SplitObject, Verdict};
use walkdir::WalkDir;

use crate::caches::{self, Cache, Programs};
use crate::markdown::{Table, ratio};
use crate::{files, process};

const UNUSED_FUNCTION: &str =
    "// Nothing calls it yet.\ninline long doubled(long cents) {\n  return 2 * cents;\n}";
const TARGET: f64 = 2.0;

/// Adds an unused function to a common header, in several kinds of build
#[derive(clap::Args)]
pub struct Options {
    /// The number of sources. A unity build puts two into each unit.
    #[arg(long, default_value_t = 16)]
    sources: usize,
    /// Only the builds with this in their name
    #[arg(long, default_value = "")]
    only: String,
    /// Only the compilers with this in their name, such as "GCC 16"
    #[arg(long, default_value = "")]
    compiler: String,
}

/// Each with CMake's settings. Meson's has none.
#[rustfmt::skip]
const BUILDS: [(&str, &[&str]); 9] = [
    ("Debug", &["BUILD_TYPE=Debug"]),
    ("RelWithDebInfo", &["BUILD_TYPE=RelWithDebInfo"]),
    ("ASan with UBSan", &["BUILD_TYPE=Debug", "CXX_FLAGS=-fsanitize=address,undefined"]),
    ("Split DWARF", &["BUILD_TYPE=Debug", "CXX_FLAGS=-gsplit-dwarf"]),
    ("A precompiled header", &["BUILD_TYPE=Debug"]),
    ("Unity", &["BUILD_TYPE=Debug", "UNITY_BUILD=ON", "UNITY_BUILD_BATCH_SIZE=2"]),
    ("ThinLTO", &["BUILD_TYPE=Release", "CXX_FLAGS=-flto=thin"]),
    ("C++20", &["BUILD_TYPE=Debug", "CXX_STANDARD=20"]),
    ("Meson", &[]),
];

pub fn run(options: &Options, programs: &Programs) -> Result<()> {
    let tools = caches::user_cache()?.join("recut-dev");
    let all = [
        ("GCC 12", PathBuf::from("g++")),
        ("GCC 16", tools.join("gcc-16/bin/g++")),
        ("Clang 19", PathBuf::from("clang++-19")),
        ("Clang 22", tools.join("clang-22/bin/clang++")),
    ];
    let compilers: Vec<_> = all
        .iter()
        .filter(|it| it.0.contains(&options.compiler))
        .collect();
    let builds: Vec<_> = BUILDS
        .iter()
        .filter(|it| it.0.contains(&options.only))
        .collect();
    ensure!(
        !compilers.is_empty() && !builds.is_empty(),
        "no build or no compiler has that name"
    );
    let headings = ["Build"].into_iter().chain(compilers.iter().map(|it| it.0));
    let mut table = Table::new(&headings.collect::<Vec<_>>());
    for &&(name, settings) in &builds {
        let mut row = vec![name.to_owned()];
        for (compiler_name, compiler) in &compilers {
            eprintln!("{name}, {compiler_name}");
            row.push(
                match name == "ThinLTO" && compiler_name.starts_with("GCC") {
                    true => "-".to_owned(),
                    false => Project::new(options.sources, name, settings, compiler)?
                        .measure(programs)?,
                },
            );
        }
        table.row(&row.iter().map(|it| it as _).collect::<Vec<_>>());
    }
    println!(
        "## Kinds of build\n\nThe rebuild's speed beside ccache's, and the units that hit.\n\n{table}"
    );
    Ok(())
}

struct Project {
    folder: tempfile::TempDir,
}

impl Project {
    /// The build starts each compile through `$LAUNCHER`, so both caches see the same commands.
    fn new(sources: usize, name: &str, settings: &[&str], compiler: &Path) -> Result<Self> {
        let project = Self {
            folder: files::scratch()?,
        };
        let root = project.folder.path();
        files::copy_tree(&files::fixture("builds"), root)?;
        let source = files::read_text(&root.join("account.in"))?;
        for number in 1..=sources {
            let text = source.replace("NUMBER", &number.to_string());
            files::write(&root.join(format!("account{number}.cc")), text)?;
        }
        files::write(&root.join("launch"), "exec $LAUNCHER \"$@\"\n")?;
        let launcher = root.join("launch").display().to_string();
        let mut configure;
        if settings.is_empty() {
            configure = Command::new("meson");
            configure.args(["setup", "build"]);
            configure.env("CXX", format!("sh {launcher} {}", compiler.display()));
        } else {
            configure = Command::new(caches::installed("cmake", None)?);
            configure.args(["-GNinja", "-Bbuild", "-DCMAKE_CXX_STANDARD=17"]);
            configure.arg(format!("-DCMAKE_CXX_COMPILER={}", compiler.display()));
            configure.arg(format!("-DCMAKE_CXX_COMPILER_LAUNCHER=sh;{launcher}"));
            configure.arg(format!("-DPRECOMPILE={}", name.contains("precompiled")));
            // Some compilers come without the libraries that a sanitizer or LTO links with.
            configure.arg("-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY");
            // Clang 22 comes without an archiver and a scanner for modules.
            configure.args(["-DCMAKE_AR=/usr/bin/ar", "-DCMAKE_RANLIB=/usr/bin/ranlib"]);
            configure.arg("-DCMAKE_CXX_COMPILER_CLANG_SCAN_DEPS=/usr/bin/clang-scan-deps-19");
            configure.args(settings.iter().map(|it| format!("-DCMAKE_{it}")));
        }
        process::run(configure.current_dir(root))?;
        Ok(project)
    }

    fn ninja(&self, cache: &dyn Cache, arguments: &[&str]) -> Result<f64> {
        let mut ninja = Command::new("ninja");
        ninja.args(["-j2", "-C", "build"]).args(arguments);
        cache.select(ninja.env("LAUNCHER", cache.launcher()));
        process::time(ninja.current_dir(self.folder.path()))
    }

    fn objects(&self) -> Result<BTreeMap<PathBuf, SplitObject>> {
        let mut objects = BTreeMap::new();
        for entry in WalkDir::new(self.folder.path().join("build")) {
            let path = entry?.into_path();
            if path.extension().is_some_and(|it| it == "o") {
                let dwo = files::take(&path.with_extension("dwo"))?;
                let object = files::read(&path)?;
                objects.insert(path, SplitObject { object, dwo });
            }
        }
        Ok(objects)
    }

    /// ccache misses on every unit after the edit, so its objects are the plain compiler's.
    fn measure(&self, programs: &Programs) -> Result<String> {
        let (recut, ccache) = (programs.recut()?, programs.ccache()?);
        self.ninja(&recut, &[])?;
        let cold = recut.stats()?;
        self.ninja(&recut, &["-t", "clean"])?;
        self.ninja(&recut, &[])?;
        let warm = recut.stats()?;
        let misses = cold.requests() - (warm - cold).hits();

        let header = self.folder.path().join("ledger.h");
        files::write(
            &header,
            files::read_text(&header)?.replace("// ADDED", UNUSED_FUNCTION),
        )?;
        // The last object may be as new as the header, and Ninja would keep it.
        self.ninja(&recut, &["-t", "clean"])?;
        let own_time = self.ninja(&recut, &[])?;
        let (edited, ours) = (recut.stats()? - warm, self.objects()?);
        self.ninja(&ccache, &["-t", "clean"])?;
        let speed_up = self.ninja(&ccache, &[])? / own_time;
        for (path, plain) in self.objects()? {
            let own = ours
                .get(&path)
                .map_or((&[][..], None), |it| (&it.object, it.dwo.as_deref()));
            if let Verdict::Different(how) =
                recut_object::compare_split((&plain.object, plain.dwo.as_deref()), own)
            {
                bail!("{} is different: {how}", path.display());
            }
        }
        let mut cell = format!(
            "{}, {} of {}",
            ratio(speed_up),
            edited.hits(),
            edited.requests()
        );
        if speed_up < TARGET {
            cell += ": **missed**";
        }
        if misses > 0 {
            cell += &format!(", and {misses} **misses** in the second build");
        }
        Ok(cell)
    }
}
