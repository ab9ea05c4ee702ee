//! Reading figures out of the tables of a Markdown page.

use std::fmt::{self, Display};

use anyhow::{Context, Result, bail};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// A number with its unit.
pub struct Figure {
    /// As the page has it.
    text: String,
    /// Times are in seconds.
    pub value: f64,
}

impl Figure {
    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let scale = match unit.trim_start() {
            "%" | "×" | "s" => 1.0,
            "ms" => 1e-3,
            "µs" => 1e-6,
            _ => return None,
        };
        Some(Self {
            text: text.to_owned(),
            value: number.parse::<f64>().ok()? * scale,
        })
    }
}

impl Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// Where a row is.
#[derive(Clone, Copy)]
pub struct Place {
    /// Its second-level heading.
    pub section: &'static str,
    /// The starts of some of its cells.
    pub cells: &'static [&'static str],
}

struct Table {
    section: String,
    /// The first has the headings.
    rows: Vec<Vec<String>>,
}

pub struct Page(Vec<Table>);

impl Page {
    pub fn parse(markdown: &str) -> Self {
        let (mut section, mut text) = (String::new(), String::new());
        let (mut tables, mut rows, mut cells) = (Vec::new(), Vec::new(), Vec::new());
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::End(TagEnd::Heading(HeadingLevel::H2)) => section.clone_from(&text),
                Event::End(TagEnd::TableCell) => cells.push(text.clone()),
                Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                    rows.push(std::mem::take(&mut cells));
                }
                Event::End(TagEnd::Table) => tables.push(Table {
                    section: section.clone(),
                    rows: std::mem::take(&mut rows),
                }),
                _ => {}
            }
        }
        Self(tables)
    }

    /// `None` if no table has both that row and that column, or the cell is empty.
    pub fn find(&self, place: Place, column: &str) -> Result<Option<Figure>> {
        let is_it = |row: &&Vec<String>| {
            let has = |start: &&str| row.iter().any(|cell| cell.starts_with(start));
            place.cells.iter().all(has)
        };
        let tables = self.0.iter().filter(|it| it.section == place.section);
        let mut cells = tables.filter_map(|table| {
            let at = table.rows[0].iter().position(|heading| heading == column)?;
            table.rows[1..].iter().find(is_it)?.get(at)
        });
        match cells.find(|cell| !cell.is_empty()) {
            None => Ok(None),
            Some(cell) => match Figure::parse(cell) {
                Some(figure) => Ok(Some(figure)),
                None => bail!("\"{cell}\" is no figure, in column \"{column}\" of {place}"),
            },
        }
    }

    pub fn get(&self, place: Place, column: &str) -> Result<Figure> {
        let found = self.find(place, column)?;
        found.with_context(|| format!("no figure in column \"{column}\" of {place}"))
    }
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the row {:?} under \"{}\"", self.cells, self.section)
    }
}
