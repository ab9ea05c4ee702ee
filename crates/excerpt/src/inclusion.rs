//! Where a header's stretches lie in a unit's output.

use std::ops::Range;

use bstr::ByteSlice;
use recut_syntax::{Marker, Piece};

use crate::Obstacle;
use crate::header::Header;

pub struct Inclusion<'a> {
    pub runs: Vec<Run<'a>>,
    pub stretches: Vec<Printed<'a>>,
}

/// The output from where the header is entered or returned to, until it is left.
pub struct Run<'a> {
    pub span: Range<usize>,
    /// Its first line, after the number.
    pub marker: &'a [u8],
    pub first_stretch: usize,
}

pub struct Printed<'a> {
    /// All before this offset came before the stretch.
    pub start: usize,
    pub rows: Option<Rows>,
    /// The definitions and pragmas among its rows.
    pub directives: Vec<&'a [u8]>,
}

pub struct Rows {
    /// A line marker that gives the number of the first row.
    pub marker: Vec<u8>,
    pub span: Range<usize>,
}

impl<'a> Inclusion<'a> {
    pub fn find(pieces: &[Piece<'a>], path: &[u8], header: &Header) -> Result<Self, Obstacle> {
        let mut inclusion = Self {
            runs: Vec::new(),
            stretches: Vec::new(),
        };
        let mut offset = 0;
        for piece in pieces {
            if *piece.path == *path {
                inclusion.add_run(piece, offset, header)?;
            }
            offset += piece.text.len();
        }
        let end = inclusion
            .runs
            .last()
            .ok_or(Obstacle::InclusionCount)?
            .span
            .end;
        inclusion.pass_to(header.stretches.len(), end);
        Ok(inclusion)
    }

    fn pass_to(&mut self, count: usize, start: usize) {
        self.stretches.resize_with(count, || Printed {
            start,
            rows: None,
            directives: Vec::new(),
        });
    }

    fn add_run(
        &mut self,
        piece: &Piece<'a>,
        start: usize,
        header: &Header,
    ) -> Result<(), Obstacle> {
        let first_line = piece.text.lines().next().unwrap_or_default();
        let marker = Marker::parse(first_line).ok_or(Obstacle::Output)?;
        if marker.enters != (piece.depth > 0 && self.runs.is_empty()) {
            return Err(Obstacle::InclusionCount);
        }
        let starts = &header.stretches;
        let first_stretch = starts.binary_search_by_key(&marker.line, |it| it.first_line);
        let first_stretch = first_stretch.ok().filter(|&it| it >= self.stretches.len());
        let first_stretch = first_stretch.ok_or(Obstacle::Output)?;
        // The stretches that were passed over came before the file that is left here.
        let left = self.runs.last().map_or(start, |last| last.span.end);
        self.pass_to(first_stretch, left);
        self.pass_to(first_stretch + 1, start);
        self.runs.push(Run {
            span: start..start + piece.text.len(),
            marker: after_number(first_line),
            first_stretch,
        });
        self.add_rows(piece, start, header)
    }

    fn add_rows(
        &mut self,
        piece: &Piece<'a>,
        mut at: usize,
        header: &Header,
    ) -> Result<(), Obstacle> {
        let (mut number, mut last_marker) = (0, &b""[..]);
        for line in piece.text.lines_with_terminator() {
            let span = at..at + line.len();
            at = span.end;
            if let Some(marker) = Marker::parse(line.trim_ascii_end()) {
                if marker.path() != piece.path {
                    return Err(Obstacle::Layout);
                }
                (number, last_marker) = (marker.line, line);
                continue;
            }
            if !line.trim_ascii().is_empty() {
                let passed = header
                    .stretches
                    .partition_point(|it| it.first_line <= number);
                if passed < self.stretches.len() {
                    return Err(Obstacle::Output);
                }
                self.pass_to(passed, span.start);
                let stretch = self.stretches.last_mut().ok_or(Obstacle::Output)?;
                let rows = stretch.rows.get_or_insert_with(|| Rows {
                    marker: marker_within(last_marker, number),
                    span: span.clone(),
                });
                rows.span.end = span.end;
                let text = line.trim_ascii();
                stretch
                    .directives
                    .extend(text.starts_with(b"#").then_some(text));
            }
            number = number.saturating_add(1);
        }
        Ok(())
    }
}

/// Cuts the output into pieces, of which those with the source's path have only its own lines.
pub fn pieces(output: &[u8]) -> Option<Vec<Piece<'_>>> {
    let mut pieces = recut_syntax::split(output)?;
    let source = pieces.first()?.path.clone();
    let mut follows_built_ins = false;
    for at in 0..pieces.len() {
        let Piece { text, depth, .. } = pieces[at];
        let mut start = 0;
        for line in text.lines_with_terminator() {
            let path = Marker::parse(line.trim_ascii_end()).map(|it| it.path());
            follows_built_ins |= path.as_ref().is_some_and(|it| it.starts_with(b"<"));
            if follows_built_ins && depth == 0 && path.as_ref() == Some(&source) {
                let (before, text) = text.split_at(start);
                pieces[at].text = before;
                for piece in pieces[..=at].iter_mut().filter(|it| it.depth == 0) {
                    piece.path = b"<built-in>".into();
                }
                let path = source;
                pieces.insert(at + 1, Piece { text, path, depth });
                return Some(pieces);
            }
            start += line.len();
        }
    }
    None
}

fn after_number(marker: &[u8]) -> &[u8] {
    &marker[marker.find(" \"").unwrap_or(0)..]
}

/// A marker for `line` of the same file, without the flags for entering a file or returning to it.
pub fn marker_within(marker: &[u8], line: u32) -> Vec<u8> {
    let marker = after_number(marker);
    let (name, flags) = marker.split_at(marker.rfind_byte(b'"').map_or(0, |quote| quote + 1));
    let kept = flags.strip_prefix(b" 1").or(flags.strip_prefix(b" 2"));
    [format!("# {line}").as_bytes(), name, kept.unwrap_or(flags)].concat()
}
