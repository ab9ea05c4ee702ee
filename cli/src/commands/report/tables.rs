//! The rankings of the report.

use std::cmp::Reverse;
use std::time::Duration;

use recut_settings::format_size;

use super::costs::{self, Cost, Ranking};
use super::links::Link;
use super::{Request, rung};
use crate::causes;
use crate::commands::output::printable;
use crate::commands::wording::{count, time};

/// The rows of a table that show at first, and the most that it holds.
const FIRST_ROWS: usize = 10;
pub const MOST_ROWS: usize = 200;

pub struct Table {
    pub title: &'static str,
    /// Shown in place of a table without rows.
    pub if_empty: &'static str,
    pub subject: &'static str,
    pub figures: &'static [&'static str],
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    pub remark: String,
    /// The style class of its bar.
    pub kind: &'static str,
    pub time: Duration,
    pub figures: Vec<String>,
}

impl Table {
    /// The rows that show at first, and those that are folded away.
    pub fn parts(&self) -> (&[Row], &[Row]) {
        let kept = &self.rows[..self.rows.len().min(MOST_ROWS)];
        kept.split_at(kept.len().min(FIRST_ROWS))
    }

    pub fn percent_of_longest(&self, row: &Row) -> f64 {
        100.0 * row.time.as_secs_f64() / self.rows[0].time.as_secs_f64().max(1e-6)
    }
}

/// `name` shortens a path.
pub fn all(
    build: &[Request],
    links: Option<&[Link]>,
    name: &dyn Fn(&[u8]) -> String,
) -> Vec<Table> {
    let (declarations, others) = costs::by_cause(build);
    let cause = |text: &[u8]| printable(bstr::BStr::new(text));
    vec![
        cost_table(
            "Costliest headers",
            "Header",
            "No changed header is on record.",
            costs::by_header(build),
            name,
        ),
        cost_table(
            "Costliest declarations",
            "Change",
            "No compile was traced to a declaration.",
            declarations,
            &cause,
        ),
        slowest_units(build, name),
        link_table(links),
        cost_table("Other causes of compiles", "Cause", "None.", others, &cause),
    ]
}

pub fn time_if_any(duration: Duration) -> String {
    match duration.as_millis() {
        0 => "–".to_owned(),
        _ => time(duration),
    }
}

fn cost_table(
    title: &'static str,
    subject: &'static str,
    if_empty: &'static str,
    ranking: Ranking,
    name: &dyn Fn(&[u8]) -> String,
) -> Table {
    let row = |(key, cost): (bstr::BString, Cost)| Row {
        name: name(&key),
        remark: match cost.reused {
            0 => String::new(),
            reused => format!("{} compared and reused", count(reused, "unit")),
        },
        kind: "cost",
        time: cost.time,
        figures: vec![time_if_any(cost.ahead), cost.compiled.to_string()],
    };
    Table {
        title,
        if_empty,
        subject,
        figures: &["Done ahead", "Units compiled"],
        rows: ranking.into_iter().map(row).collect(),
    }
}

fn slowest_units(build: &[Request], name: &dyn Fn(&[u8]) -> String) -> Table {
    let row = |request @ (decision, span): &Request| Row {
        name: name(&decision.source),
        remark: printable(match &span.ahead {
            Some(work) => format!(
                "{} ahead because {}",
                work.outcome.rung(),
                causes::reason(work)
            ),
            None => format!(
                "{} because {}",
                rung(request).name(),
                causes::reason(decision)
            ),
        }),
        kind: rung(request).name(),
        time: decision.duration,
        figures: vec![
            time_if_any(span.ahead.as_ref().map_or(Duration::ZERO, |it| it.duration)),
            time_if_any(span.waited),
            match span.peak_memory {
                0 => "–".to_owned(),
                bytes => format_size(bytes),
            },
        ],
    };
    Table {
        title: "Slowest units",
        if_empty: "None.",
        subject: "Source",
        figures: &["Done ahead", "Waiting", "Peak memory"],
        rows: slowest_first(build.iter().map(row)),
    }
}

fn link_table(links: Option<&[Link]>) -> Table {
    let row = |link: &Link| Row {
        name: printable(&link.output),
        remark: String::new(),
        kind: "link",
        time: link.duration,
        figures: Vec::new(),
    };
    Table {
        title: "Linking",
        if_empty: match links {
            Some(_) => "Ninja's log has no link step for this build.",
            None => "Link times come from Ninja's log, and none knows this build.",
        },
        subject: "Output",
        figures: &[],
        rows: slowest_first(links.into_iter().flatten().map(row)),
    }
}

fn slowest_first(rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| Reverse(row.time));
    rows
}
