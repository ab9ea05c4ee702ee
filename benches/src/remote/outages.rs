//! What a failing server adds to a cold build and to the statistics call that ends a CI job.

use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use recut_tests::servers::{PASSWORD, Product, Server, USER};

use super::Connected;
use crate::caches::{Cache, Programs};
use crate::markdown::{Table, Targets, duration};
use crate::timings::Timings;
use crate::{files, process};

const UNITS: usize = 40;
const MOST_LOST: f64 = 3.0;

pub fn run(programs: &Programs, targets: &mut Targets) -> Result<()> {
    let folder = files::scratch()?;
    let project = Project::write(folder.path(), programs)?;
    let alone = (0..5).map(|_| project.build(""));
    let alone = Timings::new("", alone.collect::<Result<_>>()?).median();
    let mut table = Table::new(&[
        "Server",
        "Healthy and empty",
        "Damaged",
        "Errors",
        "Frozen",
        "Killed",
    ]);
    let mut worst = 0.0_f64;
    for (name, product) in [
        ("Redis", Product::Redis),
        ("nginx", Product::Nginx),
        ("SeaweedFS", Product::SeaweedFs),
    ] {
        let mut server = Server::start(product);
        let url = server.url();
        // For comparison, and to have entries to damage.
        let healthy = format!("{:+.2} s", project.build(&url)? - alone);
        let mut lost = || {
            let lost = project.build(&url)? - alone;
            worst = worst.max(lost);
            anyhow::Ok(format!("{lost:+.2} s"))
        };
        server.damage(0);
        let damaged = lost()?;
        server.answer_with_errors(true);
        let errors = lost()?;
        server.freeze(true);
        let frozen = lost()?;
        server.kill();
        table.row(&[&name, &healthy, &damaged, &errors, &frozen, &lost()?]);
    }
    println!(
        "### Time lost to a server\n\nWithout one, {UNITS} units take {}.\n\n{table}",
        duration(alone)
    );
    let target = format!("A failing server costs at most {MOST_LOST} s");
    targets.add(target, duration(worst), worst <= MOST_LOST);
    Ok(())
}

struct Project<'a> {
    folder: &'a Path,
    programs: &'a Programs,
    plain: Vec<Option<Vec<u8>>>,
}

impl<'a> Project<'a> {
    fn write(folder: &'a Path, programs: &'a Programs) -> Result<Self> {
        let mut rules = "rule cc\n  command = $$LAUNCHER gcc -O2 -c $in -o $out\n".to_owned();
        for unit in 0..UNITS {
            let source =
                format!("#include <stdio.h>\nvoid f{unit}(void) {{ puts(\"{unit}\"); }}\n");
            files::write(&folder.join(format!("{unit}.c")), source)?;
            writeln!(rules, "build {unit}.o: cc {unit}.c")?;
        }
        files::write(&folder.join("build.ninja"), rules)?;
        let mut ninja = std::process::Command::new("ninja");
        process::run(ninja.current_dir(folder).env_remove("LAUNCHER"))?;
        let plain = take_objects(folder)?;
        Ok(Self {
            folder,
            programs,
            plain,
        })
    }

    fn build(&self, url: &str) -> Result<f64> {
        let recut = self.programs.recut()?;
        let variables = vec![
            ("LAUNCHER", recut.launcher().display().to_string()),
            ("RECUT_REMOTE_STORAGE", url.to_owned()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
            ("AWS_ACCESS_KEY_ID", USER.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", PASSWORD.to_owned()),
        ];
        let cache = Box::new(recut);
        let cache = Connected { cache, variables };
        let began = Instant::now();
        process::run(&mut cache.ninja(self.folder))?;
        let hits = cache.hits()?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(hits == 0, "a server with nothing to offer gave {hits} hits");
        ensure!(
            take_objects(self.folder)? == self.plain,
            "recut delivered a wrong object"
        );
        Ok(seconds)
    }
}

fn take_objects(folder: &Path) -> Result<Vec<Option<Vec<u8>>>> {
    let take = |unit| files::take(&folder.join(format!("{unit}.o")));
    (0..UNITS).map(take).collect()
}
