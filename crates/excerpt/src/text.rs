//! Taking an excerpt from one unit's output, and putting it into another's.

use std::ops::Range;

use blake3::{Hash, Hasher};
use bstr::ByteSlice;
use memchr::memmem;
use recut_syntax::Piece;
use recut_syntax::scan::{is_raw_prefix, raw_string_end, word_end};
use rustc_hash::FxHashSet;

use crate::context::MacroScanner;
use crate::inclusion::{self, Inclusion, Printed, marker_within};
use crate::state::State;
use crate::{Edit, Obstacle, Unseen};

/// A unit's `-E -dD` output.
pub struct Text<'a> {
    pub(crate) bytes: &'a [u8],
    pieces: Vec<Piece<'a>>,
    /// The offsets of the raw strings that span lines.
    raw_strings: Vec<usize>,
    unseen: &'a Unseen,
}

/// What the preprocessor printed for a header's own lines.
pub struct Excerpt {
    pub context: Hash,
    stretches: Vec<Vec<u8>>,
    directives: Hash,
}

/// The place of an edited header in a unit's earlier output.
pub struct Site<'a> {
    /// An excerpt fits here only if it has the same context.
    pub context: Hash,
    /// The names of the macros in that context.
    pub(crate) macros: FxHashSet<&'a [u8]>,
    pub(crate) edit: &'a Edit,
    pub(crate) inclusion: Inclusion<'a>,
}

impl Excerpt {
    pub fn bytes(&self) -> usize {
        let stretch = |text: &Vec<u8>| size_of_val(text) + text.len();
        size_of::<Self>() + self.stretches.iter().map(stretch).sum::<usize>()
    }
}

impl<'a> Text<'a> {
    pub fn read(bytes: &'a [u8], unseen: &'a Unseen) -> Result<Self, Obstacle> {
        Ok(Self {
            bytes,
            pieces: inclusion::pieces(bytes).ok_or(Obstacle::Output)?,
            raw_strings: long_raw_strings(bytes).ok_or(Obstacle::Output)?,
            unseen,
        })
    }

    /// Takes the header's excerpt from output that was made after the edit.
    pub fn excerpt(&self, edit: &Edit) -> Result<Excerpt, Obstacle> {
        let inclusion = self.checked(Inclusion::find(&self.pieces, &edit.path, &edit.new)?)?;
        let text = |stretch: &Printed| {
            let rows = stretch.rows.iter();
            bstr::concat(rows.flat_map(|it| [&it.marker[..], &self.bytes[it.span.clone()]]))
        };
        Ok(Excerpt {
            context: self.context(edit, &inclusion)?.0,
            stretches: inclusion.stretches.iter().map(text).collect(),
            directives: directives(&inclusion),
        })
    }

    /// Finds the header's place in output that was made before the edit.
    pub fn site(&self, edit: &'a Edit) -> Result<Site<'a>, Obstacle> {
        let inclusion = self.checked(Inclusion::find(&self.pieces, &edit.path, &edit.old)?)?;
        let (context, macros) = self.context(edit, &inclusion)?;
        Ok(Site {
            context,
            macros,
            edit,
            inclusion,
        })
    }

    /// Predicts the output after the edits. It may differ from the preprocessor's in white space
    /// and in line markers that say nothing new.
    pub fn with(&self, excerpts: &[(Site, &Excerpt)]) -> Result<Vec<u8>, Obstacle> {
        let mut replacements = Vec::new();
        for (site, excerpt) in excerpts {
            if site.context != excerpt.context || directives(&site.inclusion) != excerpt.directives
            {
                return Err(Obstacle::Directives);
            }
            replacements.extend(site.replacements(excerpt));
        }
        replacements.sort_by_key(|(span, _)| span.start);
        let (mut output, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for (span, text) in replacements {
            output.extend(
                self.bytes
                    .get(copied..span.start)
                    .ok_or(Obstacle::InclusionCount)?,
            );
            output.extend(text);
            copied = span.end;
        }
        output.extend(&self.bytes[copied..]);
        Ok(output)
    }

    /// A macro may bring a raw string into the header, and the lines cannot be counted then.
    fn checked(&self, inclusion: Inclusion<'a>) -> Result<Inclusion<'a>, Obstacle> {
        let has_raw_string = |span: &Range<usize>| {
            let next = self.raw_strings.partition_point(|&at| at < span.start);
            self.raw_strings.get(next).is_some_and(|&at| at < span.end)
        };
        match inclusion.runs.iter().any(|run| has_raw_string(&run.span)) {
            true => Err(Obstacle::Layout),
            false => Ok(inclusion),
        }
    }

    /// Its digest, and the names of its macros.
    fn context<'e>(
        &self,
        edit: &'e Edit,
        inclusion: &Inclusion,
    ) -> Result<(Hash, FxHashSet<&'e [u8]>), Obstacle>
    where
        'a: 'e,
    {
        let (mut state, mut scanner) =
            (State::at_start(self.bytes), MacroScanner::new(self.unseen));
        let (mut hasher, mut macros) = (Hasher::new(), FxHashSet::default());
        // The line marker has the name for `__FILE__`, and says whether this is a system header.
        hasher
            .update(&marker_within(inclusion.runs[0].marker, 1))
            .update(b"\n");
        let versions = edit.old.stretches.iter().zip(&edit.new.stretches);
        for ((old, new), printed) in versions.zip(&inclusion.stretches) {
            state.advance_to(printed.start);
            // What the edit removes must not have touched any state either.
            scanner.definitions(old, &state)?;
            for definition in scanner.definitions(new, &state)? {
                hasher.update(&[1 + u8::from(definition.is_system)]);
                hasher.update(definition.text).update(b"\n");
                macros.insert(&definition.text[..word_end(definition.text, 0)]);
            }
            hasher.update(&[0]);
            for pragmas in state.pragmas() {
                hasher.update(pragmas.as_bytes());
            }
        }
        state.advance_to(self.bytes.len());
        match state.warns_once {
            true => Err(Obstacle::Stateful("a future keyword".into())),
            false => Ok((hasher.finalize(), macros)),
        }
    }
}

impl Site<'_> {
    fn replacements(&self, excerpt: &Excerpt) -> impl Iterator<Item = (Range<usize>, Vec<u8>)> {
        let runs = &self.inclusion.runs;
        let ends = runs.iter().skip(1).map(|next| next.first_stretch);
        let ends = ends.chain([excerpt.stretches.len()]);
        runs.iter().zip(ends).map(|(run, end)| {
            let line = self.edit.new.stretches[run.first_stretch].first_line;
            let rows = excerpt.stretches[run.first_stretch..end].concat();
            let text = [format!("# {line}").as_bytes(), run.marker, b"\n", &rows].concat();
            (run.span.clone(), text)
        })
    }
}

/// The definitions and pragmas that the header gave, by stretch.
fn directives(inclusion: &Inclusion) -> Hash {
    let mut hasher = Hasher::new();
    for stretch in &inclusion.stretches {
        for directive in &stretch.directives {
            hasher.update(directive).update(b"\n");
        }
        hasher.update(b"\n");
    }
    hasher.finalize()
}

/// Where raw strings that span lines may start. `None` if one has a line that looks like a
/// directive, or if they cannot be told apart.
fn long_raw_strings(text: &[u8]) -> Option<Vec<usize>> {
    let (mut found, mut last_end) = (Vec::new(), 0);
    for quote in memmem::find_iter(text, "R\"").map(|at| at + 1) {
        let prefix = text[..quote].iter().rev();
        let length = prefix.take_while(|it| it.is_ascii_alphanumeric()).count();
        let delimiter = text[quote + 1..].iter().take(17);
        let mut delimiter = delimiter.take_while(|it| it.is_ascii_graphic() && **it != b')');
        if !is_raw_prefix(&text[quote - length..quote]) || !delimiter.any(|&it| it == b'(') {
            continue;
        }
        let end = raw_string_end(text, quote)?;
        if quote < last_end || text[quote..end].contains_str("\n#") {
            return None;
        }
        found.extend(text[quote..end].contains(&b'\n').then_some(quote));
        last_end = end;
    }
    Some(found)
}
