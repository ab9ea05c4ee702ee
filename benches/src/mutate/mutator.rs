//! Makes one edit to one header's text. A method returns `None` where the header offers it
//! nothing to work on, and the caller draws again.

use std::ops::Range;

use fastrand::Rng;

use super::kind::{Action, Subject};
use super::vocabulary::Vocabulary;
use super::{sites, snippets};
use crate::outline::{Declaration, Outline, Place, Shape};
use crate::tokens::{self, Class, Token, closing};

/// Replacements for one token that often leave the code valid, with another meaning.
#[rustfmt::skip]
const NEAR_MISSES: &[(&str, &str)] = &[
    ("int", "long"), ("int", "short"), ("long", "int"), ("unsigned", "signed"), ("char", "int"),
    ("float", "double"), ("double", "float"), ("true", "false"), ("false", "true"),
    ("const", ""), ("constexpr", "const"), ("static", ""), ("inline", ""), ("explicit", ""),
    ("virtual", ""), ("override", ""), ("override", "final"), ("noexcept", "noexcept(false)"),
    ("public", "private"), ("private", "public"), ("struct", "union"), ("class", "struct"),
    ("+", "-"), ("-", "+"), ("<=", "<"), (">=", ">"), ("==", "!="), ("!=", "=="), ("&&", "||"),
    ("+=", "-="), ("++", "--"), ("&", ""),
    ("cold", "hot"), ("unused", "used"), ("used", "unused"), ("packed", "aligned"),
    ("always_inline", "cold"), ("pure", "const"), ("nodiscard", "deprecated"),
];

pub struct Mutator<'a> {
    pub outline: Outline<'a>,
    pub vocabulary: &'a Vocabulary,
    pub is_cxx: bool,
    pub random: &'a mut Rng,
}

impl Mutator<'_> {
    pub fn mutate(&mut self, subject: Subject, action: Action) -> Option<String> {
        let edited = match (subject, action) {
            (Subject::Layout, _) => self.change_layout(action),
            (_, Action::Add) => self.add(subject),
            _ => self.change_existing(subject, action),
        };
        edited.filter(|text| text != self.outline.text)
    }

    fn add(&mut self, subject: Subject) -> Option<String> {
        match (subject, self.random.bool()) {
            (Subject::Attribute, true) => self.add_attribute(),
            (Subject::Default, true) if self.is_cxx => self.add_default_argument(),
            (Subject::Virtual, true) if self.is_cxx => self.make_virtual(),
            (Subject::Comment, true) => self.insert_between_tokens(" /* note */"),
            _ => self.add_snippet(subject),
        }
    }

    fn add_snippet(&mut self, subject: Subject) -> Option<String> {
        let special = if self.is_cxx {
            snippets::CXX_ONLY
        } else {
            snippets::C_ONLY
        };
        let snippets = snippets::C_AND_CXX.iter().chain(special);
        let &(_, place, snippet) = pick(self.random, snippets.filter(|row| row.0 == subject))?;
        let neighbour = pick(
            self.random,
            self.outline
                .declarations
                .iter()
                .filter(|found| found.place == place),
        )?;
        let (bytes, owner) = (self.outline.bytes(&neighbour.tokens), neighbour.owner);

        // The last enumerator may have no comma, and nothing follows a `return`.
        if matches!(place, Place::Enum | Place::Body) {
            let code = self.fill(snippet, bytes.start, owner)?;
            Some(self.insert(bytes.start, &format!("{code}\n  ")))
        } else {
            let code = self.fill(snippet, bytes.end, owner)?;
            Some(self.insert(bytes.end, &format!("\n{code}\n")))
        }
    }

    fn fill(&mut self, snippet: &str, at: usize, owner: Option<&str>) -> Option<String> {
        let mut code = snippet.to_owned();
        while let Some((_, rest)) = code.split_once('$') {
            let key: String = rest.chars().take_while(char::is_ascii_lowercase).collect();
            let value = self.value_of(&key, at, owner)?;
            // `$n` must leave `$name` and `$new` alone.
            let mut pieces = code.split('$');
            let mut filled = pieces.next()?.to_owned();
            for piece in pieces {
                filled += &match piece.strip_prefix(&key) {
                    Some(tail) if !tail.starts_with(|c: char| c.is_ascii_lowercase()) => {
                        format!("{value}{tail}")
                    }
                    _ => format!("${piece}"),
                };
            }
            code = filled;
        }
        Some(code)
    }

    fn value_of(&mut self, placeholder: &str, at: usize, owner: Option<&str>) -> Option<String> {
        let (random, names) = (&mut *self.random, self.vocabulary);
        let class = Shape::Encloses(Place::Class);
        match placeholder {
            "new" if random.u8(..3) == 0 => random.choice(&names.all).cloned(),
            "new" | "fresh" => Some(format!("added{:06x}", random.u32(..1 << 24))),
            "name" => random.choice(&names.all).cloned(),
            "called" => random.choice(&names.called).cloned(),
            "member" => random.choice(&names.members).cloned(),
            "macro" => random.choice(&names.macros).cloned(),
            "registered" => {
                let (template, member) = random.choice(&names.registries)?;
                Some(format!(
                    "{template}<{}>::{member}",
                    random.choice(snippets::TYPES)?
                ))
            }
            "class" => self.declared_above(at, class, false),
            "template" => self.declared_above(at, class, true),
            "generic" => self.declared_above(at, Shape::Function, true),
            "self" => owner.map(Into::into),
            "type" => random.choice(snippets::TYPES).map(ToString::to_string),
            "op" => random.choice(snippets::OPERATORS).map(ToString::to_string),
            "quality" => random
                .choice(snippets::FUNCTION_ATTRIBUTES)
                .map(ToString::to_string),
            "n" => Some(random.u8(1..100).to_string()),
            _ => unreachable!("a snippet has the unknown placeholder ${placeholder}"),
        }
    }

    fn declared_above(&mut self, at: usize, shape: Shape, is_template: bool) -> Option<String> {
        let outline = &self.outline;
        let fits = |found: &&Declaration| {
            (found.shape, found.place) == (shape, Place::Namespace)
                && outline.bytes(&found.tokens).end <= at
                && outline.introduced_by(found, "template") == is_template
        };
        let names = outline
            .declarations
            .iter()
            .filter(fits)
            .filter_map(|found| found.name);
        pick(self.random, names).map(Into::into)
    }

    fn add_attribute(&mut self) -> Option<String> {
        let found = self.random.choice(&self.outline.declarations)?;
        let first = self.outline.tokens_of(found)[0];
        let (at, attribute) = match (found.shape, found.place) {
            _ if first.text == "template" => return None,
            (Shape::Function, _) => (
                first.start,
                *self.random.choice(snippets::FUNCTION_ATTRIBUTES)?,
            ),
            (Shape::Encloses(Place::Class), _) => (
                first.end(),
                self.random
                    .choice(["packed", "aligned(32)", "deprecated"])?,
            ),
            (Shape::Other, Place::Class) => (
                first.start,
                self.random.choice(["aligned(16)", "deprecated"])?,
            ),
            _ => return None,
        };
        Some(self.insert(at, &format!(" __attribute__(({attribute})) ")))
    }

    fn add_default_argument(&mut self) -> Option<String> {
        let open = self.random.choice(&self.outline.declarations)?.parameters?;
        let close = closing(&self.outline.code, open);
        let text = if close == open + 1 {
            "int = 0"
        } else {
            ", int = 0"
        };
        let text = if self.random.bool() { text } else { " = {}" };
        Some(self.insert(self.outline.code[close].start, text))
    }

    fn make_virtual(&mut self) -> Option<String> {
        let is_method = |found: &&Declaration| {
            (found.shape, found.place) == (Shape::Function, Place::Class)
                && found.name != found.owner
        };
        let method = pick(
            self.random,
            self.outline.declarations.iter().filter(is_method),
        )?;
        Some(self.insert(self.outline.bytes(&method.tokens).start, "virtual "))
    }

    fn change_existing(&mut self, subject: Subject, action: Action) -> Option<String> {
        let sites = sites::find(subject, &self.outline, self.vocabulary);
        let site = self.random.choice(&sites)?;
        let text = &self.outline.text[site.bytes.clone()];
        let replacement = match (action, subject) {
            (Action::Reorder, _) => {
                let elsewhere = &self.random.choice(&sites)?.bytes;
                let other = self.random.choice(&site.siblings).unwrap_or(elsewhere);
                return self.swap(site.bytes.clone(), other.clone());
            }
            (Action::Remove, _) => String::new(),
            (_, Subject::Comment) => text.replacen(' ', " reworded ", 1),
            (_, Subject::Invalid) => format!("{text}_typo"),
            _ => match text.strip_prefix('#') {
                Some(directive) => format!("#{}", self.alter(directive)?),
                None => self.alter(text)?,
            },
        };
        Some(replace(self.outline.text, site.bytes.clone(), &replacement))
    }

    fn alter(&mut self, code: &str) -> Option<String> {
        let tokens = tokens::lex(code);
        if self.random.u8(..5) == 0 {
            return self.rename(code, &tokens);
        }
        let number = self.random.choice([1, 2, 3, 4, 8, 16, 100])?.to_string();
        let mut changes = Vec::new();
        for token in &tokens {
            match token.class {
                Class::Number => changes.push((token, number.as_str())),
                Class::Quoted if token.text.starts_with('"') => {
                    changes.push((token, "\"altered\""))
                }
                _ => changes.extend(
                    NEAR_MISSES
                        .iter()
                        .filter(|row| row.0 == token.text)
                        .map(|row| (token, row.1)),
                ),
            }
        }
        match self.random.choice(changes) {
            Some((token, replacement)) => Some(replace(code, token.bytes(), replacement)),
            None => self.rename(code, &tokens),
        }
    }

    /// Throughout `code`, so that a renamed parameter or local stays valid, and may now shadow.
    fn rename(&mut self, code: &str, tokens: &[Token]) -> Option<String> {
        let old = pick(self.random, tokens.iter().filter(|token| token.is_name()))?.text;
        let new = self.random.choice(&self.vocabulary.all)?;
        let uses = tokens.iter().rev().filter(|token| token.text == old);
        Some(uses.fold(code.to_owned(), |code, token| {
            replace(&code, token.bytes(), new)
        }))
    }

    fn change_layout(&mut self, action: Action) -> Option<String> {
        let text = self.outline.text;
        let mut any = |pattern| pick(self.random, text.match_indices(pattern).map(|(at, _)| at));
        let line_end = any("\n").filter(|&at| !text[..at].ends_with('\\'))?;
        match action {
            Action::Remove => any("\n\n").map(|at| replace(text, at..at + 1, "")),
            Action::Add => {
                // The longer shifts outgrow the small encodings of debug lines.
                let lines = self.random.choice([1, 1, 2, 7, 130, 300])?;
                Some(self.insert(line_end, &"\n".repeat(lines)))
            }
            Action::Alter => Some(self.insert(line_end + 1, "  ")),
            Action::Reorder if self.random.bool() => {
                Some(replace(text, line_end..line_end + 1, " "))
            }
            Action::Reorder => self.insert_between_tokens("\n"),
        }
    }

    fn insert_between_tokens(&mut self, text: &str) -> Option<String> {
        let at = self.random.choice(&self.outline.code)?.end();
        Some(self.insert(at, text))
    }

    fn insert(&self, at: usize, text: &str) -> String {
        replace(self.outline.text, at..at, text)
    }

    fn swap(&self, a: Range<usize>, b: Range<usize>) -> Option<String> {
        let (first, second) = if a.start < b.start { (a, b) } else { (b, a) };
        let text = self.outline.text;
        let between = text.get(first.end..second.start)?;
        let swapped = [&text[second.clone()], between, &text[first.clone()]].concat();
        Some(replace(text, first.start..second.end, &swapped))
    }
}

fn replace(text: &str, bytes: Range<usize>, with: &str) -> String {
    [&text[..bytes.start], with, &text[bytes.end..]].concat()
}

fn pick<T>(random: &mut Rng, candidates: impl Iterator<Item = T>) -> Option<T> {
    random.choice(candidates.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::files;

    #[test]
    fn the_cxx_fixture_offers_every_kind_of_mutation() {
        let folder = std::fs::read_dir(files::fixture("mutate/cxx/include")).unwrap();
        let headers: Vec<_> = folder
            .map(|entry| files::read_text(&entry.unwrap().path()).unwrap())
            .collect();
        let mut vocabulary = Vocabulary::default();
        headers.iter().for_each(|text| vocabulary.harvest(text));
        let mut random = Rng::with_seed(1);
        for &subject in Subject::value_variants() {
            // A fixture that is free of warnings has none to remove, move or alter.
            let actions = if subject == Subject::Warning {
                &[Action::Add]
            } else {
                &Action::ALL[..]
            };
            for &action in actions {
                let edited = headers.iter().cycle().take(300).find_map(|text| {
                    let outline = Outline::new(text);
                    Mutator {
                        outline,
                        vocabulary: &vocabulary,
                        is_cxx: true,
                        random: &mut random,
                    }
                    .mutate(subject, action)
                });
                assert!(
                    edited.is_some_and(|text| !text.contains('$')),
                    "{action:?} {subject:?}"
                );
            }
        }
    }
}
