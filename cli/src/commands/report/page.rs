//! The values that `templates/report.html` shows. The template escapes markup, and [`printable`] the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use askama::Template;
use recut_settings::format_size;

use super::Request;
use super::costs::{self, Cost, Ranking};
use super::links::Link;
use super::timeline::{Step, Timeline};
use crate::commands::os::local_time;
use crate::commands::output::printable;
use crate::commands::rung::Rung;
use crate::commands::why;
use crate::commands::wording::{count, time};
use crate::os;

/// The rows of a table that show at first, and the most that it holds.
const FIRST_ROWS: usize = 10;
const MOST_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "report.html")]
struct Page {
    folder: String,
    began: String,
    figures: Vec<(String, &'static str)>,
    rungs: Vec<RungTotal>,
    timeline: Timeline,
    tables: Vec<Table>,
}

#[derive(Default)]
struct RungTotal {
    kind: &'static str,
    meaning: &'static str,
    steps: usize,
    time: Duration,
    saved: Duration,
}

struct Table {
    title: &'static str,
    /// Shown in place of a table without rows.
    if_empty: &'static str,
    subject: &'static str,
    figures: &'static [&'static str],
    rows: Vec<Row>,
}

struct Row {
    name: String,
    remark: String,
    /// The style class of its bar.
    kind: &'static str,
    time: Duration,
    figures: Vec<String>,
}

impl Table {
    /// The rows that show at first, and those that are folded away.
    fn parts(&self) -> (&[Row], &[Row]) {
        let kept = &self.rows[..self.rows.len().min(MOST_ROWS)];
        kept.split_at(kept.len().min(FIRST_ROWS))
    }

    fn percent_of_longest(&self, row: &Row) -> f64 {
        100.0 * row.time.as_secs_f64() / self.rows[0].time.as_secs_f64().max(1e-6)
    }
}

pub fn render(build: &[Request], links: Option<Vec<Link>>) -> askama::Result<String> {
    let root = common_folder(build);
    let name = |path: &[u8]| {
        let path = os::path(path);
        let relative = path.strip_prefix(root).ok().filter(|_| root != "/");
        printable(relative.unwrap_or(path).display())
    };
    let known_links = links.as_deref().unwrap_or_default();
    let timeline = timeline(build, known_links, &name);
    let rungs = rung_totals(build, known_links);
    let hits = build.iter().filter(|it| rung(it).is_hit()).count();
    let mut figures = vec![
        (time(timeline.length), "from start to end"),
        (format!("{hits} of {}", build.len()), "units reused"),
        (
            time(rungs.iter().map(|it| it.saved).sum()),
            "of compiling saved",
        ),
    ];
    if links.is_some() {
        figures.push((
            time(known_links.iter().map(|it| it.duration).sum()),
            "spent linking",
        ));
    }
    let (declarations, others) = costs::by_cause(build);
    let cause = |text: &[u8]| printable(bstr::BStr::new(text));
    let tables = vec![
        cost_table(
            "Costliest headers",
            "Header",
            "No changed header is on record.",
            costs::by_header(build),
            &name,
        ),
        cost_table(
            "Costliest declarations",
            "Change",
            "No compile was traced to a declaration.",
            declarations,
            &cause,
        ),
        slowest_units(build, &name),
        link_table(links.as_deref()),
        cost_table("Other causes of compiles", "Cause", "None.", others, &cause),
    ];
    let began = build.iter().map(|(_, span)| span.began).min();
    let page = Page {
        folder: printable(root.display()),
        began: began.map(local_time).unwrap_or_default(),
        figures,
        rungs,
        timeline,
        tables,
    };
    page.render()
}

fn rung((decision, span): &Request) -> Rung {
    span.ahead
        .as_ref()
        .map_or(Rung::of(decision), |_| Rung::Ahead)
}

/// The deepest folder that holds every source and working folder.
fn common_folder(build: &[Request]) -> &Path {
    let paths = build
        .iter()
        .flat_map(|(decision, span)| [&span.folder, &decision.source]);
    let common = paths.map(|path| os::path(path)).reduce(|common, path| {
        let shared = common.ancestors().find(|folder| path.starts_with(folder));
        shared.unwrap_or(common)
    });
    common.unwrap_or("/".as_ref())
}

fn timeline(build: &[Request], links: &[Link], name: &dyn Fn(&[u8]) -> String) -> Timeline {
    let step = |began, duration, kind, name: String| Step {
        tooltip: format!("{name}: {kind}, {}", time(duration)),
        label: name.rsplit('/').next().unwrap_or_default().to_owned(),
        began,
        duration,
        kind,
    };
    let requests = build.iter().map(|request @ (decision, span)| {
        step(
            span.began,
            decision.duration,
            rung(request).name(),
            name(&decision.source),
        )
    });
    let links = links
        .iter()
        .map(|it| step(it.began, it.duration, "link", printable(&it.output)));
    Timeline::pack(requests.chain(links).collect())
}

fn rung_totals(build: &[Request], links: &[Link]) -> Vec<RungTotal> {
    let mut totals = BTreeMap::<Rung, RungTotal>::new();
    for request @ (decision, span) in build {
        let rung = rung(request);
        let total = totals.entry(rung).or_default();
        total.kind = rung.name();
        total.meaning = match rung {
            Rung::Direct => "All inputs were as at an earlier build",
            Rung::Ahead => "Compiled or begun before the build asked",
            Rung::Slice => "Only unused code had changed",
            Rung::Spliced => "Only the edited functions were compiled",
            Rung::Precompiled => "Compiled on precompiled includes",
            Rung::Compiled => "Compiled whole",
            Rung::Bypassed => "Compiled, and could not be cached",
        };
        total.steps += 1;
        total.time += decision.duration;
        total.saved += span.saved;
    }
    let linking = (!links.is_empty()).then(|| RungTotal {
        kind: "link",
        meaning: "Link and archive steps in Ninja's log",
        steps: links.len(),
        time: links.iter().map(|link| link.duration).sum(),
        saved: Duration::ZERO,
    });
    totals.into_values().chain(linking).collect()
}

fn time_if_any(duration: Duration) -> String {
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
            Some(work) => format!("{} ahead because {}", work.rung, why::reason(work)),
            None => format!("{} because {}", rung(request).name(), why::reason(decision)),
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

#[cfg(test)]
mod tests {
    use super::super::request;
    use super::*;

    #[test]
    fn a_large_build_has_every_bar_and_short_tables() {
        let unit = |at: u64| request(&format!("unit{at}"), at / 64 * 900, 100 + at * 7 % 800);
        let page = render(&(0..10_000).map(unit).collect::<Vec<_>>(), None).unwrap();
        assert_eq!(page.matches("<rect").count(), 10_000);
        assert!(page.matches("<tr").count() < 2 * MOST_ROWS);
        assert!(page.contains("at most 64 at a time") && page.len() < 2 << 20);
    }
}
