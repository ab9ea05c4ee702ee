//! The code of each kind that a header has already, for mutations that remove, move or alter it.

use std::ops::Range;

use super::kind::Subject;
use super::vocabulary::Vocabulary;
use crate::outline::{Declaration, Outline, Place, Shape};
use crate::tokens::{Class, Token, closing};

pub struct Site {
    pub bytes: Range<usize>,
    /// What it can trade places with and stay in its scope. If empty, another site will do.
    pub siblings: Vec<Range<usize>>,
}

pub fn find(subject: Subject, outline: &Outline, vocabulary: &Vocabulary) -> Vec<Site> {
    let asides = |wanted: &dyn Fn(&Token) -> bool| -> Vec<_> {
        outline
            .asides
            .iter()
            .filter(|token| wanted(token))
            .map(Token::bytes)
            .collect()
    };
    let directive = |name| {
        asides(&|token| {
            token.class == Class::Directive && token.text[1..].trim_start().starts_with(name)
        })
    };
    let fragments = match subject {
        Subject::Comment => asides(&|token| token.class == Class::Comment),
        Subject::Macro => directive("define"),
        Subject::Ambient => [directive("pragma"), directive("include")].concat(),
        Subject::Attribute => attributes(outline),
        Subject::Default => default_arguments(outline),
        Subject::Invalid => outline.code.iter().map(Token::bytes).collect(),
        _ => Vec::new(),
    };
    let declarations = outline
        .declarations
        .iter()
        .filter(|found| is_of(subject, found, outline, vocabulary));
    let whole = declarations.map(|found| Site {
        bytes: outline.bytes(&found.tokens),
        siblings: siblings(found, outline),
    });
    fragments
        .into_iter()
        .map(|bytes| Site {
            bytes,
            siblings: Vec::new(),
        })
        .chain(whole)
        .collect()
}

fn is_of(
    subject: Subject,
    found: &Declaration,
    outline: &Outline,
    vocabulary: &Vocabulary,
) -> bool {
    let tokens = outline.tokens_of(found);
    let mentions = |word: &str| tokens.iter().any(|token| token.text == word);
    let introduced_by = |word| outline.introduced_by(found, word);
    let is_function = found.shape == Shape::Function;
    let is_type = matches!(found.shape, Shape::Encloses(Place::Class | Place::Enum));
    match subject {
        Subject::Function => is_function && found.place == Place::Namespace,
        Subject::Statement => found.place == Place::Body,
        Subject::Overload => {
            let same =
                |other: &&Declaration| other.scope == found.scope && other.name == found.name;
            is_function && outline.declarations.iter().filter(same).count() > 1
        }
        Subject::Type => is_type || introduced_by("typedef") || introduced_by("using"),
        Subject::Member => found.place == Place::Class,
        Subject::Virtual => is_function && (introduced_by("virtual") || mentions("override")),
        Subject::Specialisation => {
            let has_arguments =
                |pair: &[Token]| Some(pair[0].text) == found.name && pair[1].text == "<";
            let head = tokens
                .split(|token| token.text == "{")
                .next()
                .unwrap_or_default();
            let is_explicit = tokens.get(2).is_some_and(|token| token.text == ">");
            introduced_by("template") && (is_explicit || head.windows(2).any(has_arguments))
        }
        Subject::Operator => found.name == Some("operator"),
        Subject::Enumerator => found.place == Place::Enum,
        Subject::Default => {
            found.place == Place::Class && found.shape == Shape::Other && mentions("=")
        }
        Subject::Constant => {
            found.shape == Shape::Other
                && mentions("=")
                && (introduced_by("const") || introduced_by("constexpr"))
        }
        Subject::UnnamedType => is_type && found.name.is_none(),
        Subject::Registration => {
            let registers = vocabulary
                .registries
                .iter()
                .any(|(template, _)| mentions(template));
            found.shape != Shape::Encloses(Place::Namespace)
                && (registers || mentions("constructor") || mentions("used"))
        }
        Subject::Ambient => introduced_by("using") && !mentions("="),
        _ => false,
    }
}

/// The neighbours on either side: a declaration that is moved far rarely still compiles.
fn siblings(found: &Declaration, outline: &Outline) -> Vec<Range<usize>> {
    let touches = |other: &&Declaration| {
        other.tokens.end == found.tokens.start || other.tokens.start == found.tokens.end
    };
    let in_scope = outline
        .declarations
        .iter()
        .filter(|other| other.scope == found.scope);
    in_scope
        .filter(touches)
        .map(|other| outline.bytes(&other.tokens))
        .collect()
}

fn attributes(outline: &Outline) -> Vec<Range<usize>> {
    let code = &outline.code;
    let last_token = |(at, pair): (usize, &[Token])| match (pair[0].text, pair[1].text) {
        ("__attribute__" | "alignas" | "_Alignas" | "noexcept", "(") => {
            Some((at, closing(code, at + 1)))
        }
        ("[", "[") => Some((at, closing(code, at))),
        ("noexcept", _) => Some((at, at)),
        _ => None,
    };
    let found = code.windows(2).enumerate().filter_map(last_token);
    found
        .map(|(first, last)| outline.bytes(&(first..last + 1)))
        .collect()
}

/// Each with its `=`.
fn default_arguments(outline: &Outline) -> Vec<Range<usize>> {
    let code = &outline.code;
    let mut found = Vec::new();
    for open in outline
        .declarations
        .iter()
        .filter_map(|function| function.parameters)
    {
        let close = closing(code, open);
        for equals in (open..close).filter(|&at| code[at].text == "=") {
            let end = (equals..close)
                .find(|&at| code[at].text == ",")
                .unwrap_or(close);
            found.push(outline.bytes(&(equals..end)));
        }
    }
    found
}
