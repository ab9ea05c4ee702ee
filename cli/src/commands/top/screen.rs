//! What `recut top` draws. Everything from the daemon goes through [`printable`].

use std::fmt::Display;

use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, LineGauge, Paragraph, Row, Table, Wrap};
use recut_protocol::{Activity, Finished, Running, Stage, TreeStatus};
use recut_settings::format_size;
use unicode_truncate::UnicodeTruncateStr;

use super::{Reading, View};
use crate::causes;
use crate::commands::output::printable;
use crate::commands::rung::Rung;
use crate::commands::stats::net_time;
use crate::commands::wording;

/// A section's rule and its column heads.
const SECTION_HEAD: usize = 2;
/// From this height on, a blank line parts the sections.
const ROOMY: usize = 28;

pub(super) fn draw(frame: &mut Frame, view: &View) {
    let [title, body] = Layout::vertical([Length(1), Fill(1)]).areas(frame.area());
    frame.render_widget(Line::from("q quits".dim()).right_aligned(), title);
    frame.render_widget("recut top".bold(), title);
    match view {
        Ok(reading) => draw_reading(frame, body, reading),
        Err(why) => {
            let message = Paragraph::new(printable(why)).wrap(Wrap { trim: true });
            frame.render_widget(message, body);
        }
    }
}

fn draw_reading(frame: &mut Frame, mut area: Rect, reading: &Reading) {
    let activity = &reading.activity;
    let room = usize::from(area.height);
    // From the top down, so that a small terminal keeps what matters most.
    let mut take = |wanted: usize| {
        let height = wanted.min(area.height.into()) as u16;
        let taken = Rect { height, ..area };
        (area.y, area.height) = (area.y + height, area.height - height);
        taken
    };
    let gap = usize::from(room >= ROOMY);
    let summary = summary(reading);
    frame.render_widget(Paragraph::new(summary.to_vec()), take(summary.len()));
    draw_progress(frame, take(1), activity);

    let trees = &activity.trees;
    let notes: Vec<_> = trees.iter().flat_map(|tree| &tree.notices).collect();
    if !trees.is_empty() {
        take(gap);
        draw_trees(
            frame,
            take(SECTION_HEAD + trees.len().min(room / 8 + 1)),
            trees,
        );
    }
    for note in notes.iter().take(room / 12) {
        frame.render_widget(printable(note).yellow(), take(1));
    }
    // A steady height keeps the rows below from jumping as jobs come and go.
    let running = activity.running.len().max(4).min(room / 3);
    take(gap);
    draw_running(frame, take(SECTION_HEAD + running), activity);
    take(gap);
    draw_recent(frame, take(room), activity);
}

fn labelled(label: &str, text: impl Display) -> Line<'static> {
    Line::from(vec![format!("{label:<10}").dim(), printable(text).into()])
}

fn summary(reading: &Reading) -> [Line<'static>; 4] {
    let (activity, stats) = (&reading.activity, &reading.counters.stats);
    let requests = format!(
        "{} direct, {} slice, {} spliced, {} compiled, {} bypassed; {} ahead",
        stats.direct, stats.slice, stats.spliced, stats.compiled, stats.bypassed, stats.ahead
    );
    let saved = net_time(&reading.counters);
    let memory = format!(
        "{} reserved for compiles, {} available",
        format_size(activity.reserved_memory),
        format_size(activity.available_memory)
    );
    [
        labelled("requests", requests),
        labelled(
            "cache",
            format!("{}; {saved} saved", reading.cache_fullness),
        ),
        labelled("memory", memory),
        labelled("ahead", wording::ahead(activity)),
    ]
}

fn draw_progress(frame: &mut Frame, area: Rect, activity: &Activity) {
    let progress = activity.progress;
    let label = labelled("work", wording::progress(progress));
    if progress.left == 0 {
        return frame.render_widget(label, area);
    }
    let gauge = LineGauge::default()
        .label(label)
        .ratio(progress.done as f64 / (progress.done + progress.left) as f64)
        .filled_symbol("█")
        .unfilled_symbol("░")
        .filled_style(Color::Green);
    frame.render_widget(gauge, area);
}

/// Columns of fixed widths, and then one that takes the rest.
struct Section<const N: usize> {
    title: String,
    columns: [(&'static str, u16); N],
    last: &'static str,
}

impl<const N: usize> Section<N> {
    fn draw<'a>(self, frame: &mut Frame, area: Rect, rows: impl Iterator<Item = Row<'a>>) {
        let heads = self
            .columns
            .iter()
            .map(|column| column.0)
            .chain([self.last]);
        let widths = self.columns.iter().map(|column| Length(column.1));
        let widths: Vec<Constraint> = widths.chain([Fill(1)]).collect();
        let rule = Block::new()
            .borders(Borders::TOP)
            .border_style(Color::DarkGray);
        let table = Table::new(rows.take(area.height.into()), widths)
            .header(Row::new(heads).dim())
            .block(rule.title(format!("{} ", self.title).bold().fg(Color::Reset)));
        frame.render_widget(table, area);
    }

    fn last_width(&self, area: Rect) -> u16 {
        let fixed = self.columns.iter().map(|column| column.1 + 1).sum();
        area.width.saturating_sub(fixed)
    }
}

fn draw_trees(frame: &mut Frame, area: Rect, trees: &[TreeStatus]) {
    let root_width = (area.width / 4).max(12);
    let section = Section {
        title: format!("Trees ({})", trees.len()),
        columns: [
            ("tree", root_width),
            ("ready", 6),
            ("pending", 7),
            ("held", 5),
            ("to build", 8),
        ],
        last: "last pull",
    };
    let pull_width = section.last_width(area);
    let row = |tree: &TreeStatus| {
        let counts = [tree.ready, tree.pending, tree.held, tree.left_to_build];
        let mut cells = vec![tail(&printable(&tree.root), root_width)];
        cells.extend(counts.map(|count| count.to_string()));
        let pull = tree.last_pull.as_ref().map(wording::pull);
        cells.extend(pull.map(|pull| head(&printable(pull), pull_width)));
        Row::new(cells)
    };
    section.draw(frame, area, trees.iter().map(row));
}

fn draw_running(frame: &mut Frame, area: Rect, activity: &Activity) {
    let section = Section {
        title: format!("Running ({})", activity.running.len()),
        columns: [
            ("for", 5),
            ("stage", 12),
            ("elapsed", 10),
            ("expected", 10),
            ("memory", 10),
        ],
        last: "source",
    };
    let source_width = section.last_width(area);
    let row = |job: &Running| {
        let stage = match job.stage {
            Stage::Comparing => "comparing".cyan(),
            Stage::Joined => "joined".blue(),
            Stage::WaitingForMemory => "needs memory".red(),
            Stage::Compiling => "compiling".yellow(),
        };
        Row::new([
            asker(job.is_ahead),
            stage,
            wording::time(job.elapsed).into(),
            job.expected_time.map_or("-".into(), wording::time).into(),
            job.expected_memory.map_or("-".into(), format_size).into(),
            source(&job.source, activity, source_width).into(),
        ])
    };
    section.draw(frame, area, activity.running.iter().map(row));
}

fn draw_recent(frame: &mut Frame, area: Rect, activity: &Activity) {
    let widest = area.width.saturating_sub(30) / 2;
    let sources = activity.recent.iter().map(|it| &it.decision.source);
    let widths = sources.map(|path| Span::raw(source(path, activity, widest)).width() as u16);
    let source_width = widths.fold(6, u16::max);
    let section = Section {
        title: "Recent".to_owned(),
        columns: [
            ("for", 5),
            ("answer", 12),
            ("time", 10),
            ("source", source_width),
        ],
        last: "because",
    };
    let reason_width = section.last_width(area);
    let row = |Finished { decision, is_ahead }: &Finished| {
        let rung = Rung::of(decision);
        let colour = match rung {
            Rung::Direct | Rung::Ahead => Color::Green,
            Rung::Slice => Color::Cyan,
            Rung::Spliced | Rung::Precompiled => Color::Magenta,
            Rung::Compiled => Color::Yellow,
            Rung::Bypassed => Color::Red,
        };
        Row::new([
            asker(*is_ahead),
            rung.name().fg(colour),
            wording::time(decision.duration).into(),
            source(&decision.source, activity, source_width).into(),
            head(&printable(causes::reason(decision)), reason_width).into(),
        ])
    };
    section.draw(frame, area, activity.recent.iter().map(row));
}

fn asker(is_ahead: bool) -> Span<'static> {
    if is_ahead {
        "ahead".dim()
    } else {
        "build".bold()
    }
}

/// Relative to its tree, unless there are several to tell apart.
fn source(path: &[u8], activity: &Activity, width: u16) -> String {
    let path = crate::os::path(path);
    let relative = match &activity.trees[..] {
        [only] => path.strip_prefix(crate::os::path(&only.root)).ok(),
        _ => None,
    };
    tail(&printable(relative.unwrap_or(path).display()), width)
}

fn fits(text: &str, width: u16) -> bool {
    Span::raw(text).width() <= width.into()
}

fn head(text: &str, width: u16) -> String {
    if fits(text, width) {
        return text.to_owned();
    }
    let (start, _) = text.unicode_truncate(width.saturating_sub(1).into());
    format!("{start}…")
}

/// The end of a path says more than its start.
fn tail(text: &str, width: u16) -> String {
    if fits(text, width) {
        return text.to_owned();
    }
    let (end, _) = text.unicode_truncate_start(width.saturating_sub(1).into());
    format!("…{end}")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use recut_protocol::{Cause, Decision, Progress};

    use super::*;
    use crate::commands::output::is_unprintable;

    const NAME: &str = "/漢\x1b[2J\u{202e}";

    fn busy() -> View {
        let tree = TreeStatus {
            root: NAME.into(),
            notices: vec![NAME.into()],
            ..TreeStatus::default()
        };
        let job = Running {
            source: format!("{NAME}.c").into(),
            is_ahead: false,
            stage: Stage::WaitingForMemory,
            elapsed: Duration::from_secs(2),
            expected_time: Some(Duration::from_secs(90)),
            expected_memory: Some(3 << 30),
        };
        let decision = Decision {
            source: NAME.into(),
            cause: Cause::NotComparable(NAME.into()),
            ..Decision::default()
        };
        let activity = Activity {
            paused: Some(NAME.into()),
            trees: vec![tree; 9],
            progress: Progress {
                done: 1,
                left: 3,
                time_left: Duration::from_secs(5),
            },
            running: vec![job; 64],
            recent: vec![
                Finished {
                    decision,
                    is_ahead: true
                };
                64
            ],
            ..Activity::default()
        };
        Ok(Reading {
            activity,
            counters: Default::default(),
            cache_fullness: String::new(),
        })
    }

    fn drawn(width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| draw(frame, &busy())).unwrap();
        frame
            .buffer
            .content
            .iter()
            .map(|cell| cell.symbol())
            .collect()
    }

    #[test]
    fn a_busy_daemon_leaves_room_for_every_section() {
        let screen = drawn(80, 30);
        for part in [
            "1 done, 3 left",
            "Trees (9)",
            "Running (64)",
            "needs memory",
            "1 min 30 s",
            "3.0 GiB",
            r"\u{1b}[2J\u{202e}.c",
            "Recent",
        ] {
            assert!(screen.contains(part), "no `{part}` in {screen}");
        }
    }

    #[test]
    fn a_terminal_of_any_size_gets_only_text() {
        for width in [0, 1, 2, 9, 31, 200] {
            for height in [0, 1, 2, 6, 7, 12, 60] {
                assert!(!drawn(width, height).contains(is_unprintable));
            }
        }
    }
}
