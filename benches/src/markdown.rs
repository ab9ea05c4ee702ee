//! Tables and figures, as Markdown that also reads well in a terminal.

use std::fmt::{self, Display};

pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let rows = vec![headings.iter().map(ToString::to_string).collect()];
        Self { rows }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        assert_eq!(cells.len(), self.rows[0].len(), "one cell per heading");
        let escape = |cell: &&dyn Display| cell.to_string().replace('|', "\\|").replace('\n', " ");
        self.rows.push(cells.iter().map(escape).collect());
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST_PADDING: usize = 60;
        let width = |column: usize| {
            let cells = self.rows.iter().map(|row| row[column].chars().count());
            cells.max().unwrap_or(0).min(WIDEST_PADDING)
        };
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            for (cell, &width) in row.iter().zip(&widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

/// What was aimed for, beside what was measured.
pub struct Targets(Table);

impl Targets {
    pub fn new() -> Self {
        Self(Table::new(&["Target", "Measured", "Result"]))
    }

    pub fn add(&mut self, target: impl Display, measured: impl Display, met: bool) {
        let result = if met { "met" } else { "**missed**" };
        self.0.row(&[&target, &measured, &result]);
    }
}

impl Display for Targets {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "### Targets\n\n{}", self.0)
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.1 => format!("{:.2} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

pub fn ratio(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

pub fn share(part: u64, whole: u64) -> String {
    match whole {
        0 => or_dash(None::<u64>),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    }
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}
