//! The values that `templates/report.html` shows. The template escapes markup, and [`printable`] the rest.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use askama::Template;

use super::links::Link;
use super::tables::{self, Table, time_if_any};
use super::timeline::{Step, Timeline};
use super::{Request, rung};
use crate::commands::output::printable;
use crate::commands::rung::Rung;
use crate::commands::wording::{count, local_time, time};
use crate::os;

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
    let began = build.iter().map(|(_, span)| span.began).min();
    let page = Page {
        folder: printable(root.display()),
        began: began.map(local_time).unwrap_or_default(),
        figures,
        rungs,
        timeline,
        tables: tables::all(build, links.as_deref(), &name),
    };
    page.render()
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

#[cfg(test)]
mod tests {
    use super::super::request;
    use super::*;

    #[test]
    fn a_large_build_has_every_bar_and_short_tables() {
        let unit = |at: u64| request(&format!("unit{at}"), at / 64 * 900, 100 + at * 7 % 800);
        let page = render(&(0..10_000).map(unit).collect::<Vec<_>>(), None).unwrap();
        assert_eq!(page.matches("<rect").count(), 10_000);
        assert!(page.matches("<tr").count() < 2 * tables::MOST_ROWS);
        assert!(page.contains("at most 64 at a time") && page.len() < 2 << 20);
    }
}
