//! What each change cost a build, with the work that was done ahead of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bstr::BString;
use recut_protocol::{Cause, Decision};

use super::Request;
use crate::causes::{self, file_name};
use crate::commands::rung::Rung;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub time: Duration,
    /// Part of `time`.
    pub ahead: Duration,
    pub compiled: usize,
    /// Units that were only compared.
    pub reused: usize,
}

/// The costliest first.
pub type Ranking = Vec<(BString, Cost)>;

/// The work behind a request's object, whenever it was done.
struct Work<'a> {
    decision: &'a Decision,
    time: Duration,
    is_ahead: bool,
}

impl<'a> Work<'a> {
    fn behind((decision, span): &'a Request) -> Self {
        let own_time = decision.duration.saturating_sub(span.waited);
        Self {
            decision: span.ahead.as_ref().unwrap_or(decision),
            time: span.ahead.as_ref().map_or(own_time, |it| it.duration),
            is_ahead: span.ahead.is_some(),
        }
    }

    /// Whether the file holds the declaration that caused a compile.
    fn blames(&self, path: &[u8]) -> bool {
        matches!(&self.decision.cause, Cause::UsedDeclaration { file: Some(file), .. }
            if file_name(file) == file_name(path))
    }

    fn charge(&self, cost: &mut Cost, shares: usize) {
        let share = self.time / shares as u32;
        cost.time += share;
        if self.is_ahead {
            cost.ahead += share;
        }
        match Rung::of(self.decision).is_hit() {
            true => cost.reused += 1,
            false => cost.compiled += 1,
        }
    }
}

/// A unit's time goes to the file that its cause points at, or else evenly to all that changed.
pub fn by_header(build: &[Request]) -> Ranking {
    let mut costs = BTreeMap::new();
    for request @ (decision, span) in build {
        let work = Work::behind(request);
        let (blamed, others): (Vec<_>, _) =
            span.changed_files.iter().partition(|it| work.blames(it));
        let files = if blamed.is_empty() { others } else { blamed };
        for &header in files.iter().filter(|file| ***file != decision.source) {
            work.charge(costs.entry(header.clone()).or_default(), files.len());
        }
    }
    rank(costs)
}

/// The causes of compiles: those that name a declaration, and the others.
pub fn by_cause(build: &[Request]) -> (Ranking, Ranking) {
    let (mut declarations, mut others) = (BTreeMap::new(), BTreeMap::new());
    let compiles = build.iter().map(Work::behind);
    for work in compiles.filter(|work| !Rung::of(work.decision).is_hit()) {
        let cause = &work.decision.cause;
        let costs = match cause {
            Cause::UsedDeclaration { .. } => &mut declarations,
            _ => &mut others,
        };
        work.charge(costs.entry(causes::cause(cause).into()).or_default(), 1);
    }
    (rank(declarations), rank(others))
}

fn rank(costs: BTreeMap<BString, Cost>) -> Ranking {
    let mut ranking: Ranking = costs.into_iter().collect();
    ranking.sort_by_key(|(_, cost)| Reverse(cost.time));
    ranking
}

#[cfg(test)]
mod tests {
    use super::super::request;
    use super::*;

    #[test]
    fn time_goes_to_the_files_at_fault_and_includes_work_ahead() {
        let mut waiting = request("a", 0, 9000);
        waiting.0.cause = Cause::FlagsChanged {
            removed: Vec::new(),
            added: vec!["-g".into()],
        };
        waiting.1.waited = Duration::from_secs(3);
        waiting.1.changed_files = vec!["/x.h".into(), "/y.h".into(), waiting.0.source.clone()];
        let mut hit = request("b", 0, 1);
        hit.0.outcome = recut_protocol::Outcome::Direct;
        hit.1.changed_files = vec!["/y.h".into(), "/innocent.h".into()];
        hit.1.ahead = Some(Decision {
            cause: Cause::UsedDeclaration {
                description: "`f` changed (y.h:1)".into(),
                file: Some("include/y.h".into()),
            },
            ..request("b", 0, 5000).0
        });
        let entry = |name: &str, time, ahead, compiled| {
            let [time, ahead] = [time, ahead].map(Duration::from_secs);
            (
                name.into(),
                Cost {
                    time,
                    ahead,
                    compiled,
                    reused: 0,
                },
            )
        };
        let build = [waiting, hit];
        assert_eq!(
            by_header(&build),
            [entry("/y.h", 7, 5, 2), entry("/x.h", 2, 0, 1)]
        );
        let (declarations, others) = by_cause(&build);
        assert_eq!(declarations, [entry("`f` changed (y.h:1)", 5, 5, 1)]);
        assert_eq!(others, [entry("its flags gained -g", 6, 0, 1)]);
    }
}
