//! Says which used declaration changed, in the user's terms.

use std::fmt;

use recut_syntax::{Flags, Kind, Name, Names};

use crate::change::delta::Delta;
use crate::slice::Side;
use crate::unit::{Entry, Index, Unit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Such as "`Tensor::div` changed (TensorBody.h:812)".
    pub what: String,
    /// Whether `what` is about one declaration that the unit uses.
    pub is_declaration: bool,
    /// The file that holds that declaration, as the line markers spell it.
    pub file: Option<Vec<u8>>,
    /// The declarations that lead to it, from the nearest one to a root.
    pub through: Vec<String>,
}

impl From<String> for Change {
    fn from(what: String) -> Self {
        Self {
            what,
            is_declaration: false,
            file: None,
            through: Vec::new(),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.what)?;
        match &self.through[..] {
            [] => Ok(()),
            [root] => write!(f, ", used by {root}"),
            [nearest, .., root] => write!(f, ", used through {nearest} by {root}"),
        }
    }
}

pub fn label(entry: &Entry, names: &Names) -> String {
    let text = |name| String::from_utf8_lossy(names.text(name)).into_owned();
    let decl = entry.decl;
    let is_operator = decl.name.is_operator();
    match (decl.kind, decl.owner.some()) {
        (Kind::Macro, _) => format!("macro `{}`", text(decl.name)),
        (Kind::Open, _) => format!("namespace `{}`", text(decl.name)),
        _ if decl.name == Name::NONE || is_operator => {
            const LONGEST: usize = 60;
            let head = entry
                .text()
                .split(|byte| matches!(byte, b'{' | b';'))
                .next()
                .unwrap_or_default();
            let words: Vec<_> = String::from_utf8_lossy(head)
                .split_whitespace()
                .map(String::from)
                .collect();
            format!(
                "`{}`",
                words.join(" ").chars().take(LONGEST).collect::<String>()
            )
        }
        (_, Some(owner)) => format!("`{}::{}`", text(owner), text(decl.name)),
        (_, None) => format!("`{}`", text(decl.name)),
    }
}

fn place(entry: &Entry) -> String {
    entry.rows().next().map_or(String::new(), |(file, row)| {
        let name = file
            .path
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or_default();
        match row.line {
            _ if entry.decl.kind == Kind::Macro
                && !entry.has(Flags::MAIN_FILE)
                && name.starts_with(b"<") =>
            {
                " (command line)".into()
            }
            line => format!(" ({}:{line})", String::from_utf8_lossy(name)),
        }
    })
}

impl Side<'_> {
    fn chain(&self, index: Index) -> Vec<Index> {
        const LONGEST: usize = 256;
        std::iter::successors(self.slice.via(index), |&index| self.slice.via(index))
            .take(LONGEST)
            .collect()
    }

    fn change(&self, index: Index, verb: &str, names: &Names) -> Change {
        let entry = self.unit.entry(index);
        Change {
            what: format!("{} {verb}{}", label(entry, names), place(entry)),
            is_declaration: true,
            file: entry.rows().next().map(|(file, _)| file.path.to_vec()),
            through: self
                .chain(index)
                .into_iter()
                .map(|index| label(self.unit.entry(index), names))
                .collect(),
        }
    }
}

/// `text` aligns all declarations, `slices` only the used ones.
pub fn first_cause(old: &Side, new: &Side, text: &Delta, slices: &Delta, names: &Names) -> Change {
    let identity = |unit: &Unit, index| {
        let decl = unit.entry(index).decl;
        (decl.owner, decl.name, decl.kind == Kind::Macro)
    };
    let removed: rustc_hash::FxHashSet<_> = text
        .removed
        .iter()
        .map(|&index| identity(old.unit, index))
        .collect();
    // The change nearest to a root is the likeliest to have brought in the others.
    let nearest = |side: &Side, changed: &[Index]| {
        let used = changed
            .iter()
            .copied()
            .filter(|&index| side.slice.contains(index));
        used.min_by_key(|&index| (side.chain(index).len(), index))
    };
    if let Some(index) = nearest(new, &text.added) {
        let verb = if removed.contains(&identity(new.unit, index)) {
            "changed"
        } else {
            "was added"
        };
        new.change(index, verb, names)
    } else if let Some(index) = nearest(old, &text.removed) {
        old.change(index, "was removed", names)
    } else if let Some(index) = nearest(new, &slices.added) {
        new.change(index, "moved, or can now be found", names)
    } else if let Some(index) = nearest(old, &slices.removed) {
        old.change(index, "can no longer be found", names)
    } else {
        "a pragma changed, or it has no declaration left"
            .to_string()
            .into()
    }
}
