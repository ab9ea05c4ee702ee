//! Splits preprocessor output where it enters or leaves a file.

use std::borrow::Cow;

use memchr::memmem;
use xxhash_rust::xxh3::Xxh3Default;

use crate::DEEPEST_NESTING;
use crate::text::scan::{line_end, quoted_end};

/// A line marker: `# 12 "file" flags`.
pub struct Marker<'a> {
    pub line: u32,
    quoted: &'a [u8],
    pub enters: bool,
    pub leaves: bool,
    pub system: bool,
}

impl<'a> Marker<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let rest = text.strip_prefix(b"# ")?;
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let line = str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;
        if !rest[digits..].starts_with(b" \"") {
            return None;
        }
        let end = quoted_end(rest, digits + 1);
        let flags = &rest[end..];
        Some(Self {
            line,
            quoted: rest.get(digits + 2..end - 1)?,
            enters: flags.contains(&b'1'),
            leaves: flags.contains(&b'2'),
            system: flags.contains(&b'3'),
        })
    }

    pub fn path(&self) -> Cow<'a, [u8]> {
        if !self.quoted.contains(&b'\\') {
            return self.quoted.into();
        }
        let mut path = Vec::new();
        let mut rest = self.quoted;
        while !rest.is_empty() {
            let (byte, length) = match *rest {
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
                }
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', escaped, ..] => (escaped, 2),
                _ => (rest[0], 1),
            };
            path.push(byte);
            rest = &rest[length..];
        }
        path.into()
    }
}

/// A run of preprocessor output that comes from one file. It starts with a line marker.
pub struct Piece<'a> {
    pub text: &'a [u8],
    /// The file that was opened, whatever `#line` calls it.
    pub path: Cow<'a, [u8]>,
    /// How many includes deep it is.
    pub depth: usize,
}

impl Piece<'_> {
    /// The compiler's own text, such as `<built-in>`.
    pub fn is_pseudo_file(&self) -> bool {
        self.path.starts_with(b"<") && self.path.ends_with(b">")
    }
}

pub fn split(text: &[u8]) -> Option<Vec<Piece<'_>>> {
    let mut open = vec![Marker::parse(&text[..line_end(text, 0)])?.path()];
    let mut pieces = Vec::new();
    let mut start = 0;
    let boundaries = memmem::find_iter(text, b"\n# ").filter_map(|newline| {
        let marker = Marker::parse(&text[newline + 1..line_end(text, newline + 1)])?;
        (marker.enters || marker.leaves).then_some((newline + 1, Some(marker)))
    });
    for (end, marker) in boundaries.chain([(text.len(), None)]) {
        pieces.push(Piece {
            text: &text[start..end],
            path: open.last()?.clone(),
            depth: open.len() - 1,
        });
        start = end;
        match marker {
            Some(marker) if marker.enters && open.len() > DEEPEST_NESTING => return None,
            Some(marker) if marker.enters => open.push(marker.path()),
            _ => drop(open.pop()),
        }
    }
    Some(pieces)
}

/// An `#include` that was obeyed.
pub struct Inclusion<'a> {
    pub path: Cow<'a, [u8]>,
    pub includer: Cow<'a, [u8]>,
    /// The directive's last line.
    pub line: u32,
}

/// In the order in which the included files end.
pub fn inclusions(text: &[u8]) -> Option<Vec<Inclusion<'_>>> {
    let pieces = split(text)?;
    let returns = pieces.windows(2).filter(|it| it[1].depth < it[0].depth);
    let inclusions = returns.map(|pair| {
        let marker = Marker::parse(&pair[1].text[..line_end(pair[1].text, 0)])?;
        Some(Inclusion {
            path: pair[0].path.clone(),
            includer: pair[1].path.clone(),
            line: marker.line.saturating_sub(1),
        })
    });
    inclusions.collect()
}

/// A digest of the text from the files that `is_named` accepts, and of what includes them.
/// Diagnostics that name only those files read the same for texts with the same digest.
pub fn layout_digest(text: &[u8], mut is_named: impl FnMut(&[u8]) -> bool) -> Option<u128> {
    let mut hasher = Xxh3Default::new();
    let mut includers: Vec<Cow<[u8]>> = Vec::new();
    for piece in split(text)? {
        includers.truncate(piece.depth);
        includers.push(piece.path.clone());
        if is_named(&piece.path) {
            for part in includers.iter().map(|path| &path[..]).chain([piece.text]) {
                hasher.update(&part.len().to_le_bytes());
                hasher.update(part);
            }
        }
    }
    Some(hasher.digest128())
}
