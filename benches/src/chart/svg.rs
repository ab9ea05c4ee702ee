//! A grid of bar charts, one for each comparison. Bars start at zero.

use super::headlines::{CACHES, Comparison, Measure, UNMEASURED};

const COLUMNS: usize = 3;
const MARGIN: usize = 20;
const PANEL_WIDTH: usize = 280;
const PANEL_HEIGHT: usize = 152;
const NAME_WIDTH: usize = 64;
const LONGEST_BAR: f64 = 150.0;

/// The picture has its own background, since a page's theme need not be the browser's.
const STYLE: &str = "\
text { font: 13px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: 600 }
.quiet { fill: #59636e }
.note { font-size: 11px }
text.recut { font-weight: 600 }
.card { fill: #fff; stroke: #d1d9e0 }
rect.recut { fill: #0969da }
rect.ccache { fill: #818b98 }
rect.sccache { fill: #b7bec7 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .quiet { fill: #9198a1 }
  .card { fill: #0d1117; stroke: #3d444d }
  rect.recut { fill: #4493f8 }
  rect.sccache { fill: #59636e }
}";

pub fn draw(comparisons: &[Comparison]) -> String {
    let width = COLUMNS * PANEL_WIDTH + MARGIN;
    let height = comparisons.len().div_ceil(COLUMNS) * PANEL_HEIGHT + MARGIN;
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">"#
        ),
        "<title>recut beside ccache and sccache</title>".to_owned(),
        format!("<style>\n{STYLE}\n</style>"),
        format!(
            r#"<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="6"/>"#,
            width - 1,
            height - 1
        ),
    ];
    for (at, comparison) in comparisons.iter().enumerate() {
        let x = MARGIN + at % COLUMNS * PANEL_WIDTH;
        let y = MARGIN + at / COLUMNS * PANEL_HEIGHT;
        lines.push(format!(r#"<g transform="translate({x} {y})">"#));
        lines.extend(panel(comparison));
        lines.push("</g>".to_owned());
    }
    lines.join("\n") + "\n</svg>\n"
}

fn panel(comparison: &Comparison) -> Vec<String> {
    let Comparison {
        title,
        subject,
        measure,
        figures,
    } = comparison;
    let values = figures.iter().flatten().map(|figure| figure.value);
    let (better, full) = match measure {
        Measure::Avoided => ("longer", 100.0),
        Measure::Time => ("shorter", values.fold(f64::MIN_POSITIVE, f64::max)),
    };
    let mut lines = vec![
        format!(r#"<text class="title" y="13">{title}</text>"#),
        format!(r#"<text class="quiet" y="32">{subject}</text>"#),
        format!(r#"<text class="quiet note" x="{NAME_WIDTH}" y="126">{better} is better</text>"#),
    ];
    for (row, (cache, figure)) in CACHES.into_iter().zip(figures).enumerate() {
        let top = 44 + 24 * row;
        let y = top + 14;
        lines.push(format!(r#"<text class="{cache}" y="{y}">{cache}</text>"#));
        let Some(figure) = figure else {
            lines.push(format!(
                r#"<text class="quiet" x="{NAME_WIDTH}" y="{y}">{UNMEASURED}</text>"#
            ));
            continue;
        };
        let length = LONGEST_BAR * figure.value / full;
        let x = NAME_WIDTH as f64 + length + 6.0;
        lines.extend([
            format!(r#"<rect class="{cache}" x="{NAME_WIDTH}" y="{top}" width="{length:.1}" height="18" rx="2"/>"#),
            format!(r#"<text class="{cache}" x="{x:.1}" y="{y}">{figure}</text>"#),
        ]);
    }
    lines
}
