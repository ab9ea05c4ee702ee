//! What has cost recent builds the most, among the things that their user can change.

use std::cmp::Reverse;
use std::time::Duration;

use recut_cmdline::Bypass;
use recut_protocol::{Build, Decision, Outcome};
use recut_settings::Settings;

use super::findings::Findings;
use super::history::{Cost, histories};
use super::{checkouts, linking};
use crate::commands::rung::Rung;
use crate::commands::wording::{self, count};
use crate::obstacles::Obstacle;

const MOST_SHOWN: usize = 8;
/// A cost is shown if it is at least one part in this many of the builds' time.
const SMALLEST_SHARE: u32 = 20;

/// `builds` are the recent ones, the latest first.
pub fn check(builds: &[Build], settings: &Settings, findings: &mut Findings) {
    if builds.is_empty() {
        return findings.unchecked(
            "no build is on record",
            "build through recut, and run this again",
        );
    }
    let total: Duration = builds
        .iter()
        .flatten()
        .map(|(decision, _)| decision.duration)
        .sum();
    let mut costs = of_obstacles(builds);
    costs.extend(checkouts::cost(builds, settings));
    costs.extend(linking::costs(builds));
    costs.retain(|cost| cost.is_total || cost.time * SMALLEST_SHARE >= total);
    costs.sort_by_key(|cost| Reverse(cost.time));
    if costs.is_empty() {
        findings.fine(format!(
            "no flag or setting has held back the last {}",
            count(builds.len(), "build")
        ));
    }
    for cost in costs.iter().take(MOST_SHOWN) {
        let fault = format!(
            "{} in recent builds: {}",
            wording::time(cost.time),
            cost.fault
        );
        match cost.is_total {
            true => findings.problem(fault, &cost.remedy),
            false => findings.warning(fault, &cost.remedy),
        }
    }
}

fn of_obstacles(builds: &[Build]) -> Vec<Cost> {
    let mut found: Vec<(Obstacle, usize, Duration, &Decision)> = Vec::new();
    for history in histories(builds) {
        let latest = &history[0].0;
        let Some(obstacle) = Obstacle::of(latest) else {
            continue;
        };
        let alike = history
            .iter()
            .filter(|it| Obstacle::of(&it.0).as_ref() == Some(&obstacle));
        // One change of a flag is no habit.
        if matches!(obstacle, Obstacle::VaryingFlag(_)) && alike.clone().count() < 2 {
            continue;
        }
        let time = alike
            .filter(|it| !Rung::of(&it.0).is_hit())
            .map(|it| it.0.duration)
            .sum();
        match found.iter_mut().find(|it| it.0 == obstacle) {
            Some(group) => (group.1, group.2) = (group.1 + 1, group.2 + time),
            None => found.push((obstacle, 1, time, latest)),
        }
    }
    let compiles = || builds[0].iter().map(|it| &it.0).filter(|it| !it.is_link);
    let is_held_back = |it: &Decision| {
        matches!(it.outcome, Outcome::Bypassed(_))
            || Obstacle::of(it).is_some_and(|it| is_grave(&it))
    };
    let is_all_held_back = compiles().all(is_held_back);
    let cost = |(obstacle, calls, time, example): (Obstacle, _, _, &Decision)| Cost {
        time,
        fault: format!(
            "calls {} ({calls} of them, as for {})",
            obstacle.effect(),
            example.source
        ),
        remedy: obstacle.remedy(),
        is_total: is_all_held_back
            && is_grave(&obstacle)
            && compiles().any(|it| Obstacle::of(it).as_ref() == Some(&obstacle)),
    };
    found.into_iter().map(cost).collect()
}

/// A mode is the user's choice, and a failing daemon has a check of its own.
fn is_grave(obstacle: &Obstacle) -> bool {
    !matches!(
        obstacle,
        Obstacle::ExactMode | Obstacle::Optimised | Obstacle::Bypass(Bypass::StoreFailed, _)
    )
}
