//! What the last build compiled and linked, by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use recut_protocol::{Build, Decision};
use serde_json::{Value, json};

use crate::causes;
use crate::commands::output::Output;
use crate::commands::rung::Rung;
use crate::commands::wording::count;
use crate::obstacles::Obstacle;

const MOST_CAUSES: usize = 20;

/// The compiles of a build that have one cause.
#[derive(Default)]
struct Group {
    time: Duration,
    units: usize,
    obstacle: Option<Obstacle>,
}

/// The compiles, or else the links.
fn requests(build: &Build, are_links: bool) -> impl Iterator<Item = &Decision> + Clone {
    build
        .iter()
        .map(|it| &it.0)
        .filter(move |it| it.is_link == are_links)
}

fn misses<'a>(requests: impl Iterator<Item = &'a Decision>) -> impl Iterator<Item = &'a Decision> {
    requests.filter(|decision| !Rung::of(decision).is_hit())
}

/// The costliest first.
fn causes(build: &Build) -> Vec<(String, Group)> {
    let mut causes = BTreeMap::<_, Group>::new();
    for decision in misses(requests(build, false)) {
        let group = causes.entry(causes::cause_of(decision)).or_default();
        group.time += decision.duration;
        group.units += 1;
        group.obstacle = group.obstacle.take().or_else(|| Obstacle::of(decision));
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|(_, group)| Reverse(group.time));
    causes
}

/// How many ran, and for how long.
fn linking(build: &Build) -> (usize, Duration) {
    let times: Vec<_> = misses(requests(build, true))
        .map(|it| it.duration)
        .collect();
    (times.len(), times.iter().sum())
}

pub fn object(build: &Build) -> Value {
    let cause = |(text, group): &(String, Group)| json!({"cause": text, "seconds": group.time.as_secs_f64(), "units": group.units});
    let (linked, time) = linking(build);
    json!({
        "requests": requests(build, false).count(),
        "causes": causes(build).iter().map(cause).collect::<Vec<_>>(),
        "links": {"requests": requests(build, true).count(), "linked": linked, "seconds": time.as_secs_f64()},
    })
}

pub fn describe(build: &Build, out: &mut Output) {
    if build.is_empty() {
        return out.line("No build has used this cache yet.");
    }
    let causes = causes(build);
    let compiled: usize = causes.iter().map(|(_, group)| group.units).sum();
    out.line(format!(
        "The last build compiled {compiled} of {} units.",
        requests(build, false).count()
    ));
    if let links @ 1.. = requests(build, true).count() {
        let (linked, time) = linking(build);
        out.line(format!(
            "It ran {linked} of {}, in {:.1} s.",
            count(links, "link"),
            time.as_secs_f64()
        ));
    }
    if compiled > 0 {
        out.line("");
        out.line(format!("{:>9} {:>6}  cause", "time", "units"));
    }
    let mut advised = Vec::new();
    for (
        text,
        Group {
            time,
            units,
            obstacle,
        },
    ) in causes.iter().take(MOST_CAUSES)
    {
        out.line(format!("{:>7.1} s {units:>6}  {text}", time.as_secs_f64()));
        if let Some(obstacle) = obstacle.as_ref().filter(|it| !advised.contains(it)) {
            out.line(format!("{:18}what to do: {}", "", obstacle.remedy()));
            advised.push(obstacle);
        }
    }
    if let more @ 1.. = causes.len().saturating_sub(MOST_CAUSES) {
        out.line(format!("and {more} more; --json lists all"));
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use recut_protocol::{Cause, Outcome, Span};

    use super::*;

    #[test]
    fn causes_are_ranked_by_time_and_stay_text() {
        let decision = |outcome, cause: &str, seconds| Decision {
            outcome,
            cause: Cause::NotComparable(cause.into()),
            duration: Duration::from_secs(seconds),
            ..Decision::default()
        };
        let all = [
            decision(Outcome::Compiled, "a", 3),
            decision(Outcome::Compiled, "b\x1b[2J", 2),
            decision(Outcome::Slice, "c", 9),
            decision(Outcome::Compiled, "b\x1b[2J", 2),
        ];
        let mut out = Output::default();
        let span = Span::new(UNIX_EPOCH, "/".into(), "a.o".into());
        describe(&all.map(|it| (it, span.clone())).into(), &mut out);
        let lines: Vec<_> = out.text().lines().map(str::trim).collect();
        assert_eq!(lines[0], "The last build compiled 3 of 4 units.");
        assert_eq!(lines[3..], ["4.0 s      2  b\\u{1b}[2J", "3.0 s      1  a"]);
    }
}
