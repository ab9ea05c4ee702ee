//! A closer look at the text of one declaration, for the few that an edit concerns.

mod unbraced;

use xxhash_rust::xxh3::Xxh3Default;

use crate::parse::cursor::Cursor;
use crate::parse::lexer::{Lexed, Lexer};
use crate::text::source::Source;
use crate::vocabulary::names::Names;
use crate::vocabulary::token::T;
use crate::{Error, Language};

pub use unbraced::unbraced_doubts;

/// A stretch of preprocessed text as tokens.
pub struct Tokens {
    lexed: Lexed,
    language: Language,
    /// The length of the line marker that was put before the text.
    prefix: u32,
}

impl Tokens {
    pub fn new(text: &[u8], language: Language) -> Result<Self, Error> {
        Self::from_line(text, 1, None, language)
    }

    fn from_line(
        text: &[u8],
        line: u32,
        source: Option<&Source>,
        language: Language,
    ) -> Result<Self, Error> {
        let (mut lexed, mut names) = (Lexed::default(), Names::default());
        let marker = format!("# {line} \"\"\n");
        let lexer = Lexer {
            out: &mut lexed,
            names: &mut names,
            language,
            source,
            file: 0,
        };
        lexer.lex(&[marker.as_bytes(), text].concat())?;
        let prefix = marker.len() as u32;
        Ok(Self {
            lexed,
            language,
            prefix,
        })
    }

    fn cursor(&self) -> Cursor<'_> {
        Cursor {
            tokens: &self.lexed.tokens,
            text: &self.lexed.text,
            language: self.language,
        }
    }

    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        let c = self.cursor();
        (0..c.tokens.len()).map(move |at| c.spelling(at))
    }

    /// The same for two texts that differ only in the values of their integers, also within
    /// strings, as `__LINE__` makes them differ.
    pub fn digest_without_numbers(&self) -> u64 {
        self.digest_of(0..self.lexed.tokens.len())
    }

    fn digest_of(&self, tokens: std::ops::Range<usize>) -> u64 {
        let (c, mut hasher) = (self.cursor(), Xxh3Default::new());
        for at in tokens {
            let mut spelling = c.spelling(at).to_vec();
            // A zero is also a null pointer.
            if matches!(c.kind(at), T::Number | T::Text) && spelling != b"0" {
                spelling.retain(|byte| !byte.is_ascii_digit());
            }
            spelling.push(0);
            hasher.update(&spelling);
        }
        hasher.digest()
    }

    /// For a function's head: whether its body decides its result type.
    pub fn deduces_result(&self) -> bool {
        let c = self.cursor();
        let outermost = std::iter::successors(Some(0), |&at| c.step(at));
        let mut outermost = outermost.take_while(|&at| at < c.tokens.len());
        let is_arrow = |&at: &usize| c.kind(at) == T::Arrow && c.kind_before(at) != T::Operator;
        c.any(
            outermost.find(is_arrow).unwrap_or(0)..c.tokens.len(),
            T::Auto,
        )
    }

    /// The offset in a function's declaration at which a GNU attribute can be added.
    pub fn place_for_attribute(&self) -> usize {
        let c = self.cursor();
        let mut at = 0;
        loop {
            at = match (c.kind(at), c.kind(at + 1)) {
                (T::Extension, _) => at + 1,
                (T::Extern, T::Text) => at + 2,
                (T::Template, T::Less) => c.angles(at + 1).unwrap_or(at + 3),
                _ if c.attributes(at) > at => c.attributes(at),
                _ => break,
            };
        }
        let token = c.tokens.get(at);
        token.map_or(0, |it| it.start - self.prefix) as usize
    }
}
