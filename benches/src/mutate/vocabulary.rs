//! The names that a project uses. An edit that reuses one can hide, overload or be detected.

use std::collections::BTreeSet;

use crate::tokens::{self, Class, Token};

/// Each list is sorted, so that a seed always means the same edits.
#[derive(Default)]
pub struct Vocabulary {
    pub all: BTreeSet<String>,
    /// Seen before a parenthesis.
    pub called: BTreeSet<String>,
    /// Seen after `.`, `->` or `::`, whether or not any class declares them.
    pub members: BTreeSet<String>,
    /// Defined or tested by a directive.
    pub macros: BTreeSet<String>,
    /// Class templates, each with a static member that is initialised out of line.
    pub registries: BTreeSet<(String, String)>,
}

impl Vocabulary {
    pub fn harvest(&mut self, text: &str) {
        let tokens = tokens::lex(text);
        for (at, token) in tokens.iter().enumerate() {
            if token.class == Class::Directive {
                self.harvest_directive(&tokens::lex(&token.text[1..]));
            }
            if !token.is_name() {
                continue;
            }
            let name = || token.text.to_owned();
            self.all.insert(name());
            let following: Vec<&str> = tokens[at + 1..]
                .iter()
                .take(6)
                .map(|next| next.text)
                .collect();
            if at > 0 && matches!(tokens[at - 1].text, "." | "->" | "::") {
                self.members.insert(name());
            } else if following.first() == Some(&"(") {
                self.called.insert(name());
            }
            if let ["<", _, ">", "::", member, "="] = following[..] {
                self.registries.insert((name(), member.into()));
            }
        }
    }

    fn harvest_directive(&mut self, words: &[Token]) {
        let names = match words.first().map(|word| word.text) {
            Some("define") => 1,
            Some("if" | "ifdef" | "ifndef" | "elif") => words.len(),
            _ => 0,
        };
        let found = words.iter().filter(|word| word.is_name()).take(names);
        self.macros.extend(found.map(|word| word.text.to_owned()));
    }
}
