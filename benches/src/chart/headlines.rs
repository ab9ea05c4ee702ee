//! Which figures the README shows.

use anyhow::Result;

use super::page::{Figure, Page, Place};
use crate::markdown::Table;

pub const CACHES: [&str; 3] = ["recut", "ccache", "sccache"];
pub const UNMEASURED: &str = "not measured";

const PEERS: &str = "Beside ccache and sccache";
const REPLAY: &str = "Replaying a history";
const TREE: &str = "A real PyTorch tree";
const EDITING: &str = "Editing a function";

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    /// Higher is better.
    Avoided,
    /// Lower is better.
    Time,
}

/// Each has a title, and what it was measured on.
#[rustfmt::skip]
const COMPARISONS: [(&str, &str, Measure, Place); 6] = [
    ("Recompiles avoided", "40 commits of Lua", Measure::Avoided, place(REPLAY, &["Lua, 40", "-O2"])),
    ("Recompiles avoided", "30 commits of LevelDB", Measure::Avoided, place(REPLAY, &["LevelDB, 30", "-O2"])),
    ("Time to rebuild", "40 commits of Lua", Measure::Time, place(REPLAY, &["Lua", "-O2"])),
    ("A hit", "a small C file", Measure::Time, place(PEERS, &["Hit, small C file"])),
    ("A hit", "a unit with PyTorch's ATen.h", Measure::Time, place(PEERS, &["Hit, a unit with ATen"])),
    ("A cold build", "googletest", Measure::Time, place(PEERS, &["Cold build of googletest"])),
];

/// What the other caches can only compile whole.
#[rustfmt::skip]
const EDITS: [(&str, Place); 2] = [
    ("One function edited: a unit with ATen.h", place(EDITING, &["ATen", "code", "GCC"])),
    ("One of 56 kernels edited, in `splice` mode", place(EDITING, &["Kernels, -O2", "splice", "GCC"])),
];

/// On a sample of its units. The losses are shown too.
#[rustfmt::skip]
const PYTORCH: [(&str, Place); 5] = [
    ("a cold build", place(TREE, &["Cold"])),
    ("a warm build", place(TREE, &["Warm"])),
    ("an operator added", place(TREE, &["An operator"])),
    ("an unused method in `TensorImpl.h`", place(TREE, &["An unused method"])),
    ("the first edit of a function", place(TREE, &["One function"])),
];

const fn place(section: &'static str, cells: &'static [&'static str]) -> Place {
    Place { section, cells }
}

pub struct Comparison {
    pub title: &'static str,
    pub subject: &'static str,
    pub measure: Measure,
    /// In the order of [`CACHES`].
    pub figures: [Option<Figure>; 3],
}

pub fn comparisons(page: &Page) -> Result<Vec<Comparison>> {
    let read = |(title, subject, measure, place)| {
        let [recut, ccache, sccache] = CACHES.map(|cache| match measure {
            Measure::Avoided => format!("{cache} avoids"),
            Measure::Time => cache.to_owned(),
        });
        let figures = [
            Some(page.get(place, &recut)?),
            Some(page.get(place, &ccache)?),
            page.find(place, &sccache)?,
        ];
        Ok(Comparison {
            title,
            subject,
            measure,
            figures,
        })
    };
    COMPARISONS.into_iter().map(read).collect()
}

pub fn table(page: &Page, comparisons: &[Comparison]) -> Result<Table> {
    let mut table = Table::new(&[&["Case"], &CACHES[..]].concat());
    for row in comparisons {
        let shown =
            |figure: &Option<Figure>| figure.as_ref().map_or(UNMEASURED.into(), Figure::to_string);
        let [recut, ccache, sccache] = row.figures.each_ref().map(shown);
        let case = format!("{}: {}", row.title, row.subject);
        table.row(&[&case, &recut, &ccache, &sccache]);
    }
    for (case, place) in EDITS {
        let (edit, plain) = (page.get(place, "Edit")?, page.get(place, "Plain")?);
        let recut = format!("{edit}; a plain compile takes {plain}");
        table.row(&[&case, &recut, &"a miss", &"a miss"]);
    }
    for (case, place) in PYTORCH {
        let (time, ccache) = (page.get(place, "recut")?, page.get(place, "ccache")?);
        let recut = match page.find(place, "Plain")? {
            Some(plain) => format!("{time}; plain compiles take {plain}"),
            None => time.to_string(),
        };
        let case = format!("Real PyTorch: {case}");
        table.row(&[&case, &recut, &ccache, &UNMEASURED]);
    }
    Ok(table)
}
