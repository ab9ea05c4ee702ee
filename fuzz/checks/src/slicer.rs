//! Preprocessed text: the slicer, excerpts, the splice crate and device slices.
//!
//! An input is a byte of options and a text, in which `\x01old\x02new\x03` is an edit. So a
//! mutation changes both versions alike, and comparisons get past the first difference.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use recut_excerpt::{Edit, Text, Unseen};
use recut_slicer::{Language, Options, Slicer, Sources, compare, layout_digest, used_text};
use recut_splice::{Headers, Plan, Source, Unit};

const MOST_LINES: usize = 2000;
const MOST_EXCERPTS: usize = 4;

pub fn check(input: &[u8]) {
    let Some((&bits, text)) = input.split_first() else {
        return;
    };
    let bit = |number: u8| bits & 1 << number != 0;
    let language = if bit(0) { Language::Cxx } else { Language::C };
    let options = Options {
        clang: bit(1),
        debug_info: bit(2),
        registers_variables: false,
        openmp: bit(3),
        optimises: bit(4),
        devirtualises: bit(4),
        warns_unused_constants: bit(5),
    };
    let [old, new] = [1, 2].map(|side| Version::new(text, side, bit(7)));
    if bit(6) {
        splice(&old, &new, language, options);
    } else {
        slice(&old, &new, language, options);
        predict(&old, &new, language);
    }
}

/// A unit lends itself an excerpt of each file. What comes of that must be a text again.
fn predict(old: &Version, new: &Version, language: Language) {
    let outline = recut_excerpt::Outline::of(new.main_file(), language);
    let unseen = Unseen::find(&new.text, Vec::new(), &outline).unwrap_or_default();
    let [Ok(before), Ok(after)] = [old, new].map(|it| Text::read(&it.text, &unseen)) else {
        return;
    };
    for path in new.files.keys().take(MOST_EXCERPTS) {
        let Ok(edit) = Edit::new(path, old.file(path), new.file(path), language) else {
            continue;
        };
        if let (Ok(site), Ok(excerpt)) = (before.site(&edit), after.excerpt(&edit))
            && let Ok(text) = before.with(&[(site, &excerpt)])
        {
            assert!(recut_syntax::split(&text).is_some());
        }
    }
}

/// A text, and source files that could have led to it.
struct Version {
    text: Vec<u8>,
    files: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Version {
    fn new(edited: &[u8], side: u8, has_unrelated_files: bool) -> Self {
        let (mut text, mut is_kept) = (Vec::new(), true);
        for &byte in edited {
            match byte {
                1..=3 => is_kept = byte == side || byte == 3,
                _ if is_kept => text.push(byte),
                _ => {}
            }
        }
        let mut files: BTreeMap<&[u8], Vec<&[u8]>> = BTreeMap::new();
        let (mut path, mut number) = (&b""[..], 0);
        for line in text.lines() {
            if let Some(marked) = marker(line) {
                (path, number) = marked;
            } else if (1..MOST_LINES).contains(&number) {
                let lines = files.entry(path).or_default();
                lines.resize(lines.len().max(number), b"");
                lines[number - 1] = line;
                number += 1;
            }
        }
        let file = |(path, lines): (&[u8], Vec<&[u8]>)| match has_unrelated_files {
            true => (path.to_vec(), text.replace("# ", "  ")),
            false => (path.to_vec(), lines.join(&b'\n')),
        };
        let files = files.into_iter().map(file).collect();
        Self { text, files }
    }

    fn file(&self, path: &[u8]) -> &[u8] {
        self.files.get(path).map_or(b"", Vec::as_slice)
    }

    fn main_file(&self) -> &[u8] {
        let first = self.text.lines().next().and_then(marker);
        self.file(first.map_or(b"", |(path, _)| path))
    }
}

fn marker(line: &[u8]) -> Option<(&[u8], usize)> {
    let (number, rest) = line.strip_prefix(b"# ")?.split_once_str(" \"")?;
    let (path, _) = rest.split_once_str("\"")?;
    Some((path, number.to_str().ok()?.parse().ok()?))
}

impl Sources for Version {
    fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        Some(blake3::hash(self.file(path)).into())
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        Some(self.file(path).to_vec())
    }
}

fn slice(old: &Version, new: &Version, language: Language, options: Options) {
    layout_digest(&new.text, |path| path.ends_with(b".h"));
    let slicer = Slicer::default();
    let outlines = [old, new].map(|it| slicer.outline(&it.text, language, it));
    let [Ok(before), Ok(after)] = &outlines else {
        return;
    };
    let paths = old.files.keys().map(Vec::as_slice);
    let changed: Vec<_> = paths.filter(|it| old.file(it) != new.file(it)).collect();
    let Ok(comparison) = compare(&slicer, before, after, &changed, &[], options) else {
        return;
    };
    let is_same = old.text == new.text;
    match comparison.verdict {
        Ok(reuse) => {
            assert!(!is_same || reuse.unused_changes == 0);
            for trial in [reuse.old_trial, reuse.new_trial].iter().flatten() {
                trial.text();
            }
            for symbol in old.text.lines_with_terminator().next_back().into_iter() {
                reuse.guard.objects_to(symbol, options.clang);
            }
        }
        Err(change) => assert!(!is_same || options.debug_info, "{change}"),
    }
    // What a slicer remembers of other texts must not show.
    let fresh = Slicer::default();
    let alone = fresh.outline(&new.text, language, new).unwrap();
    assert!(used_text(&slicer, after, options) == used_text(&fresh, &alone, options));
}

fn splice(old: &Version, new: &Version, language: Language, options: Options) -> Option<()> {
    recut_cuda::device_slice(&new.text, old.main_file());
    recut_cuda::is_independent_of_lines(&new.text, old.main_file());
    let options = recut_splice::Options {
        language,
        clang: options.clang,
        optimises: options.devirtualises,
        openmp: options.openmp,
        debug_info: options.debug_info,
    };
    let redirect = |name: &[u8]| Some([b"/src/", name.lines().next()?].concat());
    let line_count = |text: &[u8]| text.find_iter("\n").count();
    let counted = |text: &[u8]| [text, b"\n0\n"].concat();
    let header = old.file(b"lib.h");
    let printed_header = counted(&[b"# 1 \"lib.h\"\n", header].concat());
    let headers = Headers::new(&printed_header, header, options).ok()?;
    recut_splice::starts_with_code(&new.text, &headers);
    let mut plan = None;
    for version in [old, new] {
        let text = version.main_file();
        let source = Source::new(text).ok()?;
        let preamble = *source.preambles().last()?;
        source.preamble(preamble, &redirect);
        source.lookup_digest(preamble);
        let rest = source.without_preamble(preamble, &redirect);
        assert_eq!(line_count(&rest), line_count(text));
        headers.check_movable(&source, preamble).ok()?;
        let printed = counted(&version.text);
        let unit = Unit::new(&source, preamble, &headers, &printed, options).ok()?;
        let earlier = plan.unwrap_or_else(|| Plan::new(&unit, 4));
        let split = earlier.split(&unit).ok()?;
        for part in &split.parts {
            assert!(line_count(&part.text(&unit, &redirect)) >= line_count(text));
            part.explain(&unit, &earlier);
            recut_splice::Warning::parse_all(&unit, &part.contents, b"unit", header);
        }
        unit.quoted_by(header, b"unit");
        plan = Some(split.plan);
    }
    Some(())
}
