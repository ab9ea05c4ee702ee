//! The link steps of a build, from Ninja's log.
//!
//! The log holds many runs of Ninja, and counts each step's times from the start of its own run.
//! Requests and steps both tell roughly when that was, and those that agree are of one run.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::{BStr, BString, ByteSlice};
use recut_ninja::{Graph, LogEntry, log_entries, normalise};

use super::Request;
use crate::os;

/// File timestamps lag by up to a tick, and the log counts whole milliseconds.
const CLOCK_SLACK: Duration = Duration::from_millis(15);

#[derive(Debug, PartialEq, Eq)]
pub struct Link {
    pub output: BString,
    pub began: SystemTime,
    pub duration: Duration,
}

/// `None` if no log of Ninja's knows this build.
pub fn of_build(build: &[Request]) -> Option<Vec<Link>> {
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for request in build {
        by_folder
            .entry(&request.1.folder)
            .or_default()
            .push(request);
    }
    let in_folder = |(folder, requests): (&BString, Vec<_>)| {
        let read = |name: &[u8]| {
            let path = os::path(folder).join(os::path(name));
            path.is_file().then(|| fs::read(path).ok())?
        };
        let graph = Graph::parse(&read);
        in_log(&read(&graph.log_path(recut_ninja::LOG))?, &graph, &requests)
    };
    let known = by_folder.into_iter().filter_map(in_folder);
    known.reduce(|all, more| all.into_iter().chain(more).collect())
}

/// When a run of Ninja may have started.
#[derive(Clone, Copy)]
struct RunStart {
    earliest: SystemTime,
    latest: SystemTime,
}

impl RunStart {
    /// Given that the step had started by `first`, and had not ended before `last`.
    fn given(step: &LogEntry, first: SystemTime, last: SystemTime) -> Self {
        let before = |moment: SystemTime, time| moment.checked_sub(time).unwrap_or(UNIX_EPOCH);
        let latest = before(first, step.start);
        let earliest = before(last, step.end).min(latest);
        Self { earliest, latest }
    }

    fn by_stamp(step: &LogEntry) -> Self {
        Self::given(step, step.stamp, step.stamp)
    }

    fn agrees_with(self, other: Self) -> bool {
        self.earliest <= other.latest + CLOCK_SLACK && other.earliest <= self.latest + CLOCK_SLACK
    }
}

fn in_log(log: &[u8], graph: &Graph, requests: &[&Request]) -> Option<Vec<Link>> {
    let mut steps = HashMap::<&BStr, Vec<_>>::new();
    for step in log_entries(log) {
        steps.entry(step.output.as_bstr()).or_default().push(step);
    }
    let run_of = |(decision, span): &&Request| {
        let ended = span.began + decision.duration;
        let distance = |step: &&LogEntry| {
            let nearest = step.stamp.clamp(span.began, ended);
            let gap = nearest.duration_since(step.stamp);
            gap.unwrap_or_else(|later| later.duration())
        };
        let same_output = steps.get(normalise(&span.output).as_bstr())?;
        let step = same_output.iter().min_by_key(distance)?;
        let run = RunStart::given(step, span.began, ended);
        run.agrees_with(RunStart::by_stamp(step)).then_some(run)
    };
    let runs: Vec<_> = requests.iter().filter_map(run_of).collect();
    let first_run = runs.iter().map(|run| run.latest).min()?;

    // A step with several outputs has a line for each.
    let mut links = BTreeMap::new();
    for step in log_entries(log).filter(|step| step.stamp + CLOCK_SLACK >= first_run) {
        let Some(edge) = graph
            .producer(step.output)
            .filter(|&at| graph.edges[at].is_link())
        else {
            continue;
        };
        let own = RunStart::by_stamp(&step);
        let agreeing = runs.iter().filter(|run| run.agrees_with(own));
        if let Some(run) = agreeing.map(|run| run.latest).min() {
            links.entry((step.start, edge)).or_insert(Link {
                output: step.output.into(),
                began: run + step.start,
                duration: step.end.saturating_sub(step.start),
            });
        }
    }
    Some(links.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::super::request;
    use super::*;

    /// Steps as start, end, stamp and output. The build is one request, 1 s into a run at 100 s.
    fn links(steps: &[(u64, u64, u64, &str)]) -> Option<Vec<Link>> {
        let manifest = b"build a.o: cc a.c\nbuild app app.map: link a.o\nbuild old: link b.o\n";
        let line = |(start, end, stamp, output): &(u64, u64, u64, &str)| {
            format!("{start}\t{end}\t{stamp}000000\t{output}\t0\n")
        };
        let log: String = steps.iter().map(line).collect();
        let graph = Graph::parse(&|_| Some(manifest.to_vec()));
        in_log(log.as_bytes(), &graph, &[&request("./a.o", 101_005, 490)])
    }

    #[test]
    fn only_the_links_of_this_run_count_and_each_once() {
        // Ninja stamps a step with its output's mtime, or in later versions with its start.
        for (compile_stamp, link_stamp) in [(101_490, 103_490), (101_000, 101_500)] {
            let found = links(&[
                (0, 9000, 99_000, "a.o"),
                (9000, 9500, 99_500, "old"),
                (1000, 1500, compile_stamp, "a.o"),
                (1500, 3500, link_stamp, "app"),
                (1500, 3500, link_stamp, "app.map"),
                (0, 2000, 106_000, "app"),
            ]);
            let expected = Link {
                output: "app".into(),
                began: UNIX_EPOCH + Duration::from_millis(101_505),
                duration: Duration::from_secs(2),
            };
            assert_eq!(found, Some(vec![expected]));
        }
    }

    #[test]
    fn a_log_of_other_builds_says_nothing() {
        assert_eq!(
            links(&[(0, 500, 50_000, "a.o"), (500, 900, 50_400, "app")]),
            None
        );
    }
}
