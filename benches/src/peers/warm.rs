//! Warm hits on a single unit.

use anyhow::Result;

use super::Options;
use super::floor::Floor;
use super::race::{self, Job, Means, Runner};
use crate::caches::{Cache, Programs};
use crate::markdown::{Targets, ratio};
use crate::{files, timings};

const TARGET_OVER_FLOOR: f64 = 2.0;

struct Case<'a> {
    title: &'a str,
    compiler: &'a str,
    fixture: &'a str,
    flags: &'a [&'a str],
    outputs: &'a [&'a str],
    target_speed_up: f64,
}

pub fn small_c_file(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let case = Case {
        title: "Warm hit, small C file",
        compiler: &options.compiler.c,
        fixture: "peers/word_count.c",
        flags: &["-O2"],
        outputs: &["unit.o"],
        target_speed_up: 1.5,
    };
    case.run(options, programs, targets)
}

pub fn aten_unit(options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
    let case = Case {
        title: "Warm hit, ATen unit with a depfile",
        compiler: &options.compiler.cxx,
        fixture: "operator/Activations.cpp",
        flags: &["-std=c++17", "-O2", "-MD", "-MT", "unit.o", "-MF", "unit.d"],
        outputs: &["unit.o", "unit.d"],
        target_speed_up: 8.0,
    };
    case.run(options, programs, targets)
}

impl Case<'_> {
    fn run(&self, options: &Options, programs: &Programs, targets: &mut Targets) -> Result<()> {
        eprintln!("{}", self.title);
        let folder = files::scratch()?;
        files::write(
            &folder.path().join(self.fixture),
            files::read(&files::fixture(self.fixture))?,
        )?;
        let command = [
            &[self.compiler],
            self.flags,
            &["-c", self.fixture, "-o", "unit.o"],
        ]
        .concat();
        let job = Job::new(
            folder.path().into(),
            command.into_iter().map(Into::into).collect(),
            self.outputs.iter().map(ToString::to_string).collect(),
        );
        let floor = Floor::new(&options.compiler.c, &job)?;
        let caches: [(&dyn Cache, &str); 4] = [
            (&programs.recut()?.working_ahead(), ""),
            (&programs.ccache()?, ""),
            (&programs.sccache()?, ""),
            (&programs.recut()?, " with RECUT_AHEAD=0"),
        ];
        let mut runners = Vec::from(caches.map(|(cache, setting)| Runner {
            label: format!("{}{setting}", cache.name()),
            means: Means::Cache(cache),
            jobs: vec![&job],
        }));
        runners.push(Runner {
            label: "A process that only copies the outputs".into(),
            means: Means::Floor(&floor),
            jobs: vec![&job],
        });
        let timings = race::time_hits(&runners, options.hits.get())?;
        println!("### {}\n\n{}", self.title, timings::table(&timings));

        let speed_up = timings[1].median().min(timings[2].median()) / timings[0].median();
        targets.add(
            format!(
                "{}: {}x as fast as the faster peer",
                self.title, self.target_speed_up
            ),
            ratio(speed_up),
            speed_up >= self.target_speed_up,
        );
        let over_floor = timings[0].median() / timings[4].median();
        targets.add(
            format!(
                "{}: within {TARGET_OVER_FLOOR}x of a process that only copies",
                self.title
            ),
            format!("{} its time", ratio(over_floor)),
            over_floor <= TARGET_OVER_FLOOR,
        );
        Ok(())
    }
}
