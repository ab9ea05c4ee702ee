//! A rough lexer for unpreprocessed text. It shares nothing with recut's slicer, so that the two
//! cannot have the same blind spot. A mistake here only makes a mutation less apt.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Word,
    Number,
    Quoted,
    Punctuation,
    Comment,
    /// A whole preprocessor line, with its continuations.
    Directive,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.class, Class::Comment | Class::Directive)
    }

    /// A word that the project chose, as opposed to one of the language's.
    pub fn is_name(&self) -> bool {
        self.class == Class::Word
            && !self.text.starts_with("__")
            && !KEYWORDS
                .split_ascii_whitespace()
                .any(|keyword| keyword == self.text)
    }
}

const KEYWORDS: &str = "_Alignas _Alignof _Bool _Generic _Static_assert alignas alignof asm auto \
    bool break case catch char class const const_cast constexpr continue decltype default define \
    defined delete do double dynamic_cast elif else endif enum explicit extern false final float \
    for friend goto if ifdef ifndef include inline int long mutable namespace new noexcept \
    nullptr operator override pragma private protected public register reinterpret_cast restrict \
    return short signed sizeof static static_assert static_cast struct switch template this throw \
    true try typedef typename undef union unsigned using virtual void volatile while";

const PAIRS: [&str; 12] = [
    "::", "->", "==", "!=", "<=", ">=", "+=", "-=", "++", "--", "&&", "||",
];

pub fn lex(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (class, length) = match first {
            '#' => (Class::Directive, unescaped(rest, '\n')),
            '/' if rest.starts_with("//") => (Class::Comment, unescaped(rest, '\n')),
            '/' if rest.starts_with("/*") => {
                (Class::Comment, rest[2..].find("*/").map(|at| at + 4))
            }
            '"' | '\'' => (Class::Quoted, unescaped(rest, first).map(|at| at + 1)),
            '0'..='9' => (
                Class::Number,
                rest.find(|c| !is_word(c) && c != '.' && c != '\''),
            ),
            _ if is_word(first) => (Class::Word, rest.find(|c| !is_word(c))),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Class::Punctuation, Some(2)),
            _ => (Class::Punctuation, Some(first.len_utf8())),
        };
        let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
        tokens.push(Token {
            class,
            text: token,
            start: text.len() - rest.len(),
        });
        rest = after.trim_start();
    }
    tokens
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The offset of the first `wanted` after the first character that no backslash escapes.
fn unescaped(text: &str, wanted: char) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (at, c) if c == wanted => return Some(at),
            (_, '\\') => drop(characters.next()),
            _ => {}
        }
    }
}

/// The index of the bracket that closes the one at `open`, or else of the last token.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    let in_angles = tokens[open].text == "<";
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(open) {
        match (token.text, in_angles) {
            ("(" | "[" | "{", false) | ("<", true) => depth += 1,
            (")" | "]" | "}", false) | (">", true) => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return index;
        }
    }
    tokens.len() - 1
}

#[cfg(test)]
mod tests {
    use super::lex;

    #[test]
    fn comments_literals_and_directives_hide_their_braces() {
        let tokens = lex("#define A \\\n {\nf(\"\\\"{\", '{') /* { */ // {\n->1.5f é");
        let code: Vec<_> = tokens
            .iter()
            .filter(|t| t.is_code())
            .map(|t| t.text)
            .collect();
        assert_eq!(
            code,
            ["f", "(", "\"\\\"{\"", ",", "'{'", ")", "->", "1.5f", "é"]
        );
    }
}
