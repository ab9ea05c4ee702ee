//! Giving a stored depfile another target, byte for byte as the compiler would have written it.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::Family;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub name: BString,
    /// Characters that are special to make get escaped, as with `-MQ`.
    pub quoted: bool,
}

/// A depfile as the compiler wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Depfile {
    pub text: BString,
    targets: Vec<Target>,
    family: Family,
    /// Rendering it for its own targets gave the compiler's bytes, so other targets can be trusted.
    reproducible: bool,
}

impl Depfile {
    pub fn new(text: BString, targets: Vec<Target>, family: Family) -> Self {
        let mut depfile = Self {
            text,
            targets,
            family,
            reproducible: false,
        };
        depfile.reproducible = depfile
            .render(&depfile.targets)
            .is_some_and(|text| text == depfile.text);
        depfile
    }

    /// The text for `targets`, or `None` if only the compiler can tell.
    pub fn into_text_for(self, targets: &[Target]) -> Option<BString> {
        if targets == self.targets {
            return Some(self.text);
        }
        self.reproducible.then(|| self.render(targets))?
    }

    fn render(&self, targets: &[Target]) -> Option<BString> {
        let old_head = Rule::start(&self.targets, self.family)?.text;
        let (prerequisites, rest) =
            split_prerequisites(self.text.strip_prefix(old_head.as_slice())?)?;
        let mut rule = Rule::start(targets, self.family)?;
        for name in prerequisites {
            rule.add_prerequisite(name);
        }
        rule.text.extend_from_slice(rest);
        Some(rule.text.into())
    }
}

/// The names up to the end of the rule, still escaped, and the text from there on.
fn split_prerequisites(mut text: &[u8]) -> Option<(Vec<&[u8]>, &[u8])> {
    let mut names = Vec::new();
    loop {
        match text {
            [b'\n', ..] => return Some((names, text)),
            [b' ', rest @ ..] | [b'\\', b'\n', rest @ ..] => text = rest,
            _ => {
                let mut end = 0;
                while !matches!(text.get(end)?, b' ' | b'\n') {
                    end += if text[end] == b'\\' { 2 } else { 1 };
                }
                names.push(&text[..end]);
                text = &text[end..];
            }
        }
    }
}

/// A rule being written, with each family's way of wrapping lines.
struct Rule {
    family: Family,
    text: Vec<u8>,
    column: usize,
}

impl Rule {
    const GCC_WIDTH: usize = 72;
    const CLANG_WIDTH: usize = 75;

    fn start(targets: &[Target], family: Family) -> Option<Self> {
        // GCC reorders a mix of the two kinds, differently from version to version.
        if family == Family::Gcc
            && targets
                .windows(2)
                .any(|pair| pair[0].quoted != pair[1].quoted)
        {
            return None;
        }
        let mut rule = Self {
            family,
            text: Vec::new(),
            column: 0,
        };
        for target in targets {
            rule.add_target(&spell(target, family)?);
        }
        rule.write(b":");
        Some(rule)
    }

    fn add_target(&mut self, name: &[u8]) {
        match self.family {
            _ if self.column == 0 => self.write(name),
            Family::Gcc => self.add_prerequisite(name),
            Family::Clang => {
                if self.column + name.len() + 2 > Self::CLANG_WIDTH {
                    self.wrap(b" ");
                }
                self.write(b" ");
                self.write(name);
            }
        }
    }

    fn add_prerequisite(&mut self, name: &[u8]) {
        let width = match self.family {
            Family::Gcc => name.len(),
            // Clang measures a name before escaping it.
            Family::Clang => {
                name.len() - name.find_iter("\\").count() - name.find_iter("$$").count()
            }
        };
        match self.family {
            Family::Gcc if self.column + width > Self::GCC_WIDTH => self.wrap(b""),
            Family::Clang if self.column + width + 3 > Self::CLANG_WIDTH => {
                self.wrap(b" ");
                self.column += 1;
            }
            _ => {}
        }
        self.text.push(b' ');
        self.text.extend_from_slice(name);
        self.column += width + 1;
    }

    fn wrap(&mut self, indent: &[u8]) {
        self.text.extend_from_slice(b" \\\n");
        self.column = 0;
        self.write(indent);
    }

    fn write(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(bytes);
        self.column += bytes.len();
    }
}

/// `None` for characters whose escaping depends on the compiler's version.
fn spell(target: &Target, family: Family) -> Option<Vec<u8>> {
    let mut name = target.name.as_slice();
    while let (Family::Gcc, Some(rest)) = (family, name.strip_prefix(b"./")) {
        name = &rest[rest.iter().take_while(|&&byte| byte == b'/').count()..];
    }
    let mut spelled = Vec::with_capacity(name.len());
    for &byte in name {
        match byte {
            _ if !target.quoted => {}
            b'\\' | b':' | b'\t' | b'\n' => return None,
            b' ' | b'#' => spelled.push(b'\\'),
            b'$' => spelled.push(b'$'),
            _ => {}
        }
        spelled.push(byte);
    }
    (!spelled.is_empty()).then_some(spelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(name: &str) -> Vec<Target> {
        vec![Target {
            name: name.into(),
            quoted: true,
        }]
    }

    fn retarget(text: &str, family: Family, new: &str) -> Option<BString> {
        Depfile::new(text.into(), quoted("a.o"), family).into_text_for(&quoted(new))
    }

    #[test]
    fn a_longer_target_moves_the_line_breaks() {
        let text = "a.o: a.c my\\ header.h\nmy\\ header.h:\n";
        let long = "x".repeat(60);
        assert_eq!(
            retarget(text, Family::Gcc, &long).unwrap(),
            format!("{long}: a.c \\\n my\\ header.h\nmy\\ header.h:\n")
        );
        assert_eq!(
            retarget(text, Family::Clang, &long).unwrap(),
            format!("{long}: a.c \\\n  my\\ header.h\nmy\\ header.h:\n")
        );
    }

    #[test]
    fn targets_are_spelled_as_the_family_does() {
        assert_eq!(
            retarget("a.o: a.c\n", Family::Gcc, "./b $#.o").unwrap(),
            "b\\ $$\\#.o: a.c\n"
        );
        assert_eq!(
            retarget("a.o: a.c\n", Family::Clang, "./b.o").unwrap(),
            "./b.o: a.c\n"
        );
        assert_eq!(retarget("a.o: a.c\n", Family::Gcc, "c:b.o"), None);
    }

    #[test]
    fn an_unfamiliar_layout_serves_only_its_own_target() {
        let text = "a.o: \\\n    a.c\n";
        assert_eq!(retarget(text, Family::Gcc, "a.o").unwrap(), text);
        assert_eq!(retarget(text, Family::Gcc, "b.o"), None);
    }
}
