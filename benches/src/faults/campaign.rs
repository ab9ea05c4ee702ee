//! Rounds of a storm, in which faults strike, and a calm, in which recut has to recover unaided.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use fastrand::Rng;
use serde_json::Value;

use super::Options;
use super::fault::{Fault, Strike};
use super::oracle::Oracle;
use super::processes;
use super::request::Request;
use super::site::{PATIENCE, Site};
use super::sources::{Edit, PROBES, Sources, UNITS, Unit};
use super::tally::Tally;

/// Quiet builds within which hits have to be back.
const MOST_BUILDS: usize = 6;
/// Between the later ones, for what recut retries on a timer.
const REST: Duration = Duration::from_millis(400);
/// Requests for which an error stays in a source.
const LIFE_OF_ERROR: usize = 10;
/// About as many as a round has outside the builds of its storm.
const OTHER_REQUESTS: usize = 25;

pub struct Campaign<'a> {
    options: &'a Options,
    pub site: Site,
    pub sources: Sources,
    pub oracle: Oracle,
    pub tally: Tally,
    /// The hard limit for new launchers, unless it is zero.
    pub launcher_descriptors: AtomicU64,
    /// What the daemons logged in this round.
    log: Mutex<String>,
}

enum Task {
    Compile(&'static Unit, &'static str),
    Edit(Edit),
    /// With the unit that has been prepared.
    Inflict(Fault, usize),
}

/// The faults still to come. Each kind has its turn before any has another.
struct Deck(VecDeque<Fault>);

impl Deck {
    fn new(options: &Options, rng: &mut Rng) -> Self {
        let mut kinds = match options.only.is_empty() {
            true => Fault::value_variants().to_vec(),
            false => options.only.clone(),
        };
        let mut faults = VecDeque::new();
        while faults.len() < options.faults {
            rng.shuffle(&mut kinds);
            faults.extend(&kinds);
        }
        faults.truncate(options.faults);
        Self(faults)
    }

    /// Two of a kind would undo each other.
    fn deal(&mut self, count: usize) -> Vec<Fault> {
        let mut hand = Vec::new();
        while hand.len() < count
            && let Some(fault) = self.0.pop_front_if(|it| !hand.contains(it))
        {
            hand.push(fault);
        }
        hand
    }
}

impl<'a> Campaign<'a> {
    pub fn new(site: Site, options: &'a Options) -> Result<Self> {
        Ok(Self {
            options,
            sources: Sources::create(&site.work)?,
            oracle: Oracle::new(&site)?,
            tally: Tally::default(),
            launcher_descriptors: AtomicU64::new(0),
            log: Mutex::default(),
            site,
        })
    }

    pub fn jobs(&self) -> usize {
        self.options.jobs.get()
    }

    pub fn run(&self) -> Result<()> {
        let (options, mut rng) = (self.options, Rng::with_seed(self.options.seed));
        let mut deck = Deck::new(options, &mut rng);
        let per_round = options.per_round.get();
        self.calm(&mut rng).context("before any fault")?;
        for round in 1.. {
            let missing = options.requests.saturating_sub(self.tally.requests());
            if deck.0.is_empty() && missing == 0 {
                break;
            }
            ensure!(
                round <= 2 * options.faults + 50,
                "these faults find nothing to strike: {:?}",
                deck.0
            );
            let share = missing / deck.0.len().div_ceil(per_round).max(1);
            let requests = share.saturating_sub(OTHER_REQUESTS).max(UNITS.len());
            let (faults, mut rng) = (deck.deal(per_round), rng.fork());
            let ended = self.storm(&faults, requests, &mut rng).and_then(|missed| {
                deck.0.extend(missed);
                self.calm(&mut rng)
            });
            if ended.is_err() {
                let _ = self.read_logs();
                eprintln!("The daemons logged:\n{}", self.log.lock().unwrap());
            }
            ended.with_context(|| format!("in round {round}, with {faults:?}"))?;
            self.log.lock().unwrap().clear();
            if round % 10 == 0 {
                eprintln!(
                    "{} requests, {} faults to go",
                    self.tally.requests(),
                    deck.0.len()
                );
            }
        }
        self.site.ask(&["stop"])?;
        expect_processes(0)
    }

    /// Returns the faults that found nothing to strike.
    fn storm(&self, faults: &[Fault], requests: usize, rng: &mut Rng) -> Result<Vec<Fault>> {
        // From its second edit on, this unit is spliced or compiled on precompiled includes.
        let edited = rng.usize(..UNITS.len());
        self.sources.edit(Edit::Function(edited), rng)?;
        Request::start(self, &UNITS[edited], UNITS[edited].mode, 0)?.check()?;
        self.site.ask(&["wait"])?;

        let compile = |unit: usize| Task::Compile(&UNITS[unit], UNITS[unit].mode);
        let mut steps: Vec<Vec<Task>> = (0..requests)
            .map(|_| match (rng.usize(..UNITS.len()), rng.u8(..32)) {
                (unit, 0) => vec![Task::Compile(&UNITS[unit], "exact")],
                (unit, _) => vec![compile(unit)],
            })
            .collect();
        steps[0].extend([Task::Edit(Edit::Function(edited)), compile(edited)]);
        let (at, flawed) = (rng.usize(..requests), rng.usize(..UNITS.len()));
        let mend_after = |at: usize| (at + LIFE_OF_ERROR).min(requests - 1);
        steps[at].extend([Task::Edit(Edit::Flaw(flawed)), compile(flawed)]);
        steps[mend_after(at)].push(Task::Edit(Edit::Mend));
        for &fault in faults {
            let at = rng.usize(..requests);
            steps[at].extend([Task::Edit(Edit::Function(edited)), compile(edited)]);
            steps[at].extend([Task::Edit(Edit::Any), Task::Inflict(fault, edited)]);
            steps[mend_after(at)].push(Task::Edit(Edit::Mend));
        }
        self.work_through(steps.into_iter().flatten(), rng)
    }

    fn work_through(&self, tasks: impl Iterator<Item = Task>, rng: &mut Rng) -> Result<Vec<Fault>> {
        let queue: VecDeque<_> = tasks.map(|task| (task, rng.fork())).collect();
        let (queue, missed) = (Mutex::new(queue), Mutex::new(Vec::new()));
        let next = || queue.lock().unwrap().pop_front();
        let work = |slot| {
            while let Some((task, mut rng)) = next() {
                match task {
                    Task::Compile(unit, mode) => Request::start(self, unit, mode, slot)?.check()?,
                    Task::Edit(edit) => self.sources.edit(edit, &mut rng)?,
                    Task::Inflict(fault, edited) => {
                        let campaign = self;
                        match (Strike {
                            campaign,
                            slot,
                            edited,
                            rng,
                        })
                        .inflict(fault)?
                        {
                            true => self.tally.note_fault(fault),
                            false => missed.lock().unwrap().push(fault),
                        }
                    }
                }
            }
            anyhow::Ok(())
        };
        thread::scope(|scope| {
            let start = |slot| scope.spawn(move || work(slot));
            let jobs: Vec<_> = (0..self.jobs()).map(start).collect();
            jobs.into_iter().try_for_each(|job| job.join().unwrap())
        })?;
        Ok(missed.into_inner().unwrap())
    }

    /// With no edit under way, each output has exactly one right value.
    fn calm(&self, rng: &mut Rng) -> Result<()> {
        // They would serve their own version's launchers until their idle timeout.
        let versions = &self.site.versions;
        for daemon in processes::daemons() {
            if versions.is_of_other_version(&daemon) {
                daemon.signal(libc::SIGTERM);
            }
        }
        self.sources.edit(Edit::Mend, rng)?;
        let builds = self.until_counted("direct", UNITS.len(), || {
            let tasks = UNITS.iter().map(|unit| Task::Compile(unit, unit.mode));
            self.work_through(tasks, rng).map(drop)
        })?;
        self.tally.note_recovery(builds);
        self.until_counted("slice", 1, || {
            self.sources.edit(Edit::Probe, rng)?;
            let compile = |unit| Request::start(self, unit, "code", 0)?.check();
            PROBES.iter().try_for_each(compile)
        })?;
        let waited = self.site.ask(&["wait"])?;
        ensure!(waited.status.success(), "`recut wait` gave {waited:?}");
        expect_processes(1)?;
        let status: Value = serde_json::from_slice(&self.site.ask(&["status", "--json"])?.stdout)
            .unwrap_or_default();
        let is_usual = |socket: &str| Path::new(socket).starts_with(&self.site.runtime_disk);
        ensure!(
            status["socket"].as_str().is_none_or(is_usual),
            "the runtime folder has been spoilt: {status}"
        );
        self.read_logs()
    }

    /// Returns how many builds it took until one had that many hits on the rung.
    fn until_counted(
        &self,
        rung: &str,
        hits: usize,
        mut build: impl FnMut() -> Result<()>,
    ) -> Result<usize> {
        let mut stats = self.stats()?;
        for builds in 1..=MOST_BUILDS {
            build()?;
            let before = std::mem::replace(&mut stats, self.stats()?);
            let gain = |pointer: &str| {
                let count = |stats: &Value| stats.pointer(pointer).and_then(Value::as_u64);
                count(&stats)
                    .unwrap_or(0)
                    .saturating_sub(count(&before).unwrap_or(0)) as usize
            };
            // Counts that come from no daemon, or from two, say nothing.
            if before.is_object() {
                self.tally
                    .note_false_changes(gain("/bypass_reasons/input_changed"));
                if gain(&format!("/{rung}")) >= hits {
                    return Ok(builds);
                }
            }
            if builds > 1 {
                thread::sleep(REST);
            }
        }
        bail!("{rung} hits do not resume: {stats}")
    }

    fn stats(&self) -> Result<Value> {
        let output = self.site.ask(&["stats", "--json"])?;
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }

    pub fn read_logs(&self) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        let more = self.site.take_logs();
        self.tally.note_log(&more);
        *log += &more;
        ensure!(!more.contains("panicked"), "a daemon panicked");
        Ok(())
    }
}

/// Daemons that have been replaced, and compilers of killed ones, have to end by themselves.
fn expect_processes(daemons: usize) -> Result<()> {
    let is_tidy = || {
        processes::all().len() <= daemons && processes::all().len() == processes::daemons().len()
    };
    // Those compilers have idle priority, and a busy machine is slow to let them finish.
    let is_working = || processes::all().iter().any(|it| it.is_working);
    processes::poll(PATIENCE, || is_tidy() || !is_working());
    if !processes::poll(PATIENCE / 6, is_tidy) {
        let names: Vec<_> = processes::all().into_iter().map(|it| it.name).collect();
        bail!(
            "stray processes: there should be at most {daemons} daemon and nothing else, not {names:?}"
        );
    }
    Ok(())
}
