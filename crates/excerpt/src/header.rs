//! A header's source, as the stretches between its includes.

use bstr::ByteSlice;
use recut_syntax::Language;
use recut_syntax::scan::words;

use crate::Obstacle;
use crate::lines::{BYTE_ORDER_MARK, Lines, directive, is_include};

/// Two versions of a header that have the same directives.
pub struct Edit {
    /// As in the line markers.
    pub(crate) path: Vec<u8>,
    pub(crate) old: Header,
    pub(crate) new: Header,
    /// `None` if a line with an `#include` has another comment now, which may get a warning.
    pub(crate) new_source: Option<Vec<u8>>,
}

impl Edit {
    pub fn new(path: &[u8], old: &[u8], new: &[u8], language: Language) -> Result<Self, Obstacle> {
        let sources = [old, new];
        let (old, new) = (Header::read(old, language)?, Header::read(new, language)?);
        if old.structure != new.structure {
            return Err(Obstacle::Directives);
        }
        let source = sources[1]
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(sources[1]);
        let has_same_includes = old
            .include_lines(sources[0])
            .eq(new.include_lines(sources[1]));
        let (path, new_source) = (path.into(), has_same_includes.then(|| source.into()));
        Ok(Self {
            path,
            old,
            new,
            new_source,
        })
    }
}

pub struct Header {
    pub stretches: Vec<Stretch>,
    structure: Vec<Element>,
}

#[derive(PartialEq)]
enum Element {
    Directive(Vec<u8>),
    /// Code outside every `#if`, or between a first `#if` and the next directive. With such code,
    /// the compiler does not take the header for one with an include guard, or does not check that.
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
    fn include_lines<'a>(&'a self, source: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let precedes_stretch = |next: &u32| {
            self.stretches
                .binary_search_by_key(next, |it| it.first_line)
                .is_ok()
        };
        let lines = source.lines().zip(2..);
        lines
            .filter(move |it| precedes_stretch(&it.1))
            .map(|it| it.0)
    }

    fn read(source: &[u8], language: Language) -> Result<Self, Obstacle> {
        let mut lines = Lines::new(source, language)?;
        let (mut stretches, mut structure) = (Vec::new(), Vec::new());
        let mut stretch = Stretch::starting_at(1);
        let (mut open_conditions, mut open_parentheses) = (0_usize, 0);
        while let Some(line) = lines.next()? {
            let Some((name, operands)) = directive(&line.text) else {
                let is_unguarded = (open_conditions == 0 || structure.len() == 1)
                    && !line.text.trim_ascii().is_empty();
                if is_unguarded && structure.last() != Some(&Element::Unguarded) {
                    structure.push(Element::Unguarded);
                }
                open_parentheses += line.parentheses;
                stretch.code.extend([&line.text[..], b"\n"].concat());
                continue;
            };
            structure.push(Element::Directive(line.text.trim_ascii().into()));
            stretch.note_directive(name, operands)?;
            match name {
                b"if" | b"ifdef" | b"ifndef" => open_conditions += 1,
                b"endif" => open_conditions = open_conditions.saturating_sub(1),
                // An `#include` among a macro's arguments fails only in the units that enter the
                // file.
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
        if lines.has_raw_string {
            return Err(Obstacle::Dialect("a raw string"));
        }
        stretches.push(stretch);
        Ok(Self {
            stretches,
            structure,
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
