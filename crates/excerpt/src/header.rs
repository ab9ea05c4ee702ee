//! A header's source, as the stretches between its includes.

use bstr::ByteSlice;
use memchr::memchr_iter;
use recut_slicer::Language;
use recut_slicer::scan::{is_raw_prefix, line_end, number_end, quoted_end, word_end, words};

use crate::Obstacle;

/// Two versions of a header that have the same directives.
pub struct Edit {
    /// As in the line markers.
    pub(crate) path: Vec<u8>,
    pub(crate) old: Header,
    pub(crate) new: Header,
}

impl Edit {
    pub fn new(path: &[u8], old: &[u8], new: &[u8], language: Language) -> Result<Self, Obstacle> {
        let (old, new) = (Header::read(old, language)?, Header::read(new, language)?);
        if old.skeleton != new.skeleton {
            return Err(Obstacle::Directives);
        }
        let path = path.into();
        Ok(Self { path, old, new })
    }
}

pub struct Header {
    pub stretches: Vec<Stretch>,
    skeleton: Vec<Bone>,
}

#[derive(PartialEq)]
enum Bone {
    Directive(Vec<u8>),
    /// Code outside all conditions, with which the compiler knows no include guard.
    Unguarded,
}

/// The lines up to and including an `#include`. All texts are without comments.
#[derive(Default)]
pub struct Stretch {
    pub first_line: u32,
    pub ends_in_include: bool,
    pub code: Vec<u8>,
    /// The operands that decide what the preprocessor does next.
    pub conditions: Vec<u8>,
    /// What follows each `#define`.
    pub definitions: Vec<Vec<u8>>,
}

impl Header {
    fn read(source: &[u8], language: Language) -> Result<Self, Obstacle> {
        let mut lines = Lines::new(source, language)?;
        let (mut stretches, mut skeleton) = (Vec::new(), Vec::new());
        let mut stretch = Stretch::starting_at(1);
        let (mut open_conditions, mut open_parentheses) = (0_usize, 0);
        while let Some(line) = lines.next()? {
            let Some((name, operands)) = directive(&line.text) else {
                let is_unguarded = open_conditions == 0 && !line.text.trim_ascii().is_empty();
                if is_unguarded && skeleton.last() != Some(&Bone::Unguarded) {
                    skeleton.push(Bone::Unguarded);
                }
                open_parentheses += line.parentheses;
                stretch.code.extend([&line.text[..], b"\n"].concat());
                continue;
            };
            skeleton.push(Bone::Directive(line.text.trim_ascii().into()));
            stretch.note_directive(name, operands)?;
            match name {
                b"if" | b"ifdef" | b"ifndef" => open_conditions += 1,
                b"endif" => open_conditions = open_conditions.saturating_sub(1),
                // Among a macro's arguments, it fails only where the file is entered.
                _ if is_include(name) && (open_parentheses != 0 || line.next != line.first + 1) => {
                    return Err(Obstacle::Layout);
                }
                _ if is_include(name) => {
                    stretch.ends_in_include = true;
                    let next = Stretch::starting_at(line.next);
                    stretches.push(std::mem::replace(&mut stretch, next));
                }
                _ => {}
            }
        }
        stretches.push(stretch);
        Ok(Self {
            stretches,
            skeleton,
        })
    }
}

impl Stretch {
    fn starting_at(first_line: u32) -> Self {
        Self {
            first_line,
            ..Self::default()
        }
    }

    fn note_directive(&mut self, name: &[u8], operands: &[u8]) -> Result<(), Obstacle> {
        let first_words: Vec<_> = words(operands).take(3).collect();
        match (name, &first_words[..]) {
            (b"line" | [b'0'..=b'9', ..], _) => return Err(Obstacle::Layout),
            (b"define", _) => self.definitions.push(operands.into()),
            (b"pragma", [b"once"] | [b"GCC" | b"clang", b"system_header"]) => {}
            _ if is_include(name) && matches!(operands, [b'<' | b'"', ..]) => {}
            (b"if" | b"elif", _) if operands.contains(&b'#') || operands.contains_str("%:") => {
                return Err(Obstacle::Dialect("an assertion"));
            }
            _ => self.conditions.extend([operands, b"\n"].concat()),
        }
        Ok(())
    }
}

fn is_include(name: &[u8]) -> bool {
    matches!(name, b"include" | b"include_next" | b"import")
}

/// Its name and operands.
fn directive(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.trim_ascii_start();
    let rest = line.strip_prefix(b"#").or(line.strip_prefix(b"%:"))?;
    let rest = rest.trim_ascii_start();
    let (name, operands) = rest.split_at(word_end(rest, 0));
    Some((name, operands.trim_ascii_start()))
}

/// A line as the preprocessor sees it: continued lines joined, and a space for each comment.
struct Line {
    text: Vec<u8>,
    first: u32,
    /// The number of the line after it.
    next: u32,
    /// How many more it opens than it closes.
    parentheses: isize,
}

struct Lines {
    joined: Vec<u8>,
    /// Where each line of the file ends in `joined`.
    line_ends: Vec<usize>,
    at: usize,
    language: Language,
}

impl Lines {
    fn new(source: &[u8], language: Language) -> Result<Self, Obstacle> {
        let source = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
        let trigraphs = ["??=", "??/", "??'"];
        if trigraphs.iter().any(|it| source.contains_str(it)) {
            return Err(Obstacle::Dialect("a trigraph"));
        }
        let is_lone = |at: usize| source.get(at + 1) != Some(&b'\n');
        if source.find_byteset(b"\0\x0b").is_some() || memchr_iter(b'\r', source).any(is_lone) {
            return Err(Obstacle::Dialect("a control character"));
        }
        let (mut joined, mut line_ends) = (Vec::new(), Vec::new());
        for line in source.lines_with_terminator() {
            let continued = line.trim_ascii_end().strip_suffix(b"\\");
            joined.extend(continued.unwrap_or(line));
            line_ends.extend(line.ends_with(b"\n").then_some(match continued {
                Some(_) => joined.len(),
                None => joined.len() - 1,
            }));
        }
        Ok(Self {
            joined,
            line_ends,
            at: 0,
            language,
        })
    }

    fn number(&self) -> u32 {
        1 + self.line_ends.partition_point(|&end| end < self.at) as u32
    }

    fn next(&mut self) -> Result<Option<Line>, Obstacle> {
        if self.at == self.joined.len() {
            return Ok(None);
        }
        let (first, mut text, mut parentheses) = (self.number(), Vec::new(), 0);
        while let Some(&byte) = self.joined.get(self.at) {
            if byte == b'\n' {
                self.at += 1;
                break;
            }
            parentheses += isize::from(byte == b'(') - isize::from(byte == b')');
            self.at = match self.comment_end()? {
                Some(end) => {
                    text.push(b' ');
                    end
                }
                None => {
                    let end = self.token_end(&text)?;
                    text.extend(&self.joined[self.at..end]);
                    end
                }
            };
        }
        Ok(Some(Line {
            text,
            first,
            next: self.number(),
            parentheses,
        }))
    }

    fn comment_end(&self) -> Result<Option<usize>, Obstacle> {
        match &self.joined[self.at..] {
            [b'/', b'*', rest @ ..] => {
                let length = rest
                    .find("*/")
                    .ok_or(Obstacle::Dialect("an open comment"))?;
                Ok(Some(self.at + length + 4))
            }
            [b'/', b'/', ..] => {
                if self.language == Language::C {
                    self.opens_no_comment("`/*` after `//`")?;
                }
                Ok(Some(line_end(&self.joined, self.at)))
            }
            _ => Ok(None),
        }
    }

    /// `before` is the line so far.
    fn token_end(&self, before: &[u8]) -> Result<usize, Obstacle> {
        let (text, at) = (&self.joined[..], self.at);
        let names_header = || matches!(directive(before), Some((name, b"")) if is_include(name));
        let end = match text[at] {
            opener @ (b'<' | b'"') if names_header() => {
                let closer = if opener == b'<' { b'>' } else { b'"' };
                let rest = &text[at + 1..line_end(text, at)];
                let name = rest.find_byte(closer).map(|length| &rest[..length]);
                let is_plain =
                    |name: &&[u8]| name.find_byteset(b"\\'*\"").is_none() && name.is_ascii();
                let name = name.filter(is_plain);
                return Ok(at + 2 + name.ok_or(Obstacle::Dialect("an odd file name"))?.len());
            }
            quote @ (b'"' | b'\'') => {
                let end = quoted_end(text, at).min(text.len());
                if !text[..end].ends_with(&[quote]) || text[..end].ends_with(&[b'\\', quote]) {
                    self.opens_no_comment("an open quote")?;
                }
                return Ok(end);
            }
            b'0'..=b'9' => number_end(text, at),
            _ => word_end(text, at).max(at + 1),
        };
        match &text[at..end] {
            word if is_raw_prefix(word) && text.get(end) == Some(&b'"') => {
                Err(Obstacle::Dialect("a raw string"))
            }
            word if !word.is_ascii() || word.find_byteset(b"$\\").is_some() => {
                Err(Obstacle::Dialect("a name that is not plain ASCII"))
            }
            number if number.contains(&b'\'') => {
                self.opens_no_comment("a digit separator").map(|()| end)
            }
            _ => Ok(end),
        }
    }

    /// However the rest of this line is read, the next one then starts alike.
    fn opens_no_comment(&self, what: &'static str) -> Result<(), Obstacle> {
        const LONGEST_LINE: usize = 4096;
        let rest = &self.joined[self.at..line_end(&self.joined, self.at)];
        match rest.len() > LONGEST_LINE || rest.contains_str("/*") {
            true => Err(Obstacle::Dialect(what)),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(old: &str, new: &str) -> Result<Edit, Obstacle> {
        Edit::new(b"a.h", old.as_bytes(), new.as_bytes(), Language::Cxx)
    }

    #[test]
    fn stretches_start_after_real_includes() {
        let source = "int a; \\\n#include <no.h>\n/*\n#include <no.h>\n*/\n/**/ # include <a//b.h> // c\r\n\
            char *s = \"/*\";\n%:include \"c.h\"\n";
        let stretches = edit(source, source).unwrap().new.stretches;
        let starts: Vec<_> = stretches.iter().map(|it| it.first_line).collect();
        assert_eq!(starts, [1, 7, 9]);
    }

    #[test]
    fn a_directive_cannot_be_hidden_or_uncovered() {
        let old = "#pragma once\nint a;\n#include \"b.h\"\nint b; /* */\n";
        assert!(edit(old, &old.replace("int a;", "int a, c; // more\n\n")).is_ok());
        for code in [
            "int a; /*",
            "int a; // \\",
            "int a; \\ ",
            "int a;\n#undef X",
            "",
        ] {
            let new = old.replace("int a;", code);
            assert_eq!(edit(old, &new).err(), Some(Obstacle::Directives), "{code}");
        }
    }

    #[test]
    fn no_part_of_a_source_panics() {
        let source = b"'\\\n\"\\\"\n#include <a\n1'0 /* x */ R\"\\\r\n#if\n\\";
        let parts = (0..source.len()).flat_map(|at| (at..=source.len()).map(move |end| at..end));
        let read = parts.filter(|part| Header::read(&source[part.clone()], Language::C).is_ok());
        assert!(read.count() > 100);
    }
}
