//! Where a file's declarations are, well enough to aim edits at them.

use std::ops::Range;

use crate::tokens::{self, Token, closing};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Also the file itself, and a linkage block.
    Namespace,
    Class,
    Enum,
    Body,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Function,
    /// One that has a body of that kind.
    Encloses(Place),
    Other,
}

/// Also an enumerator, or a statement of a function's body.
pub struct Declaration<'a> {
    /// Indices into `Outline::code`.
    pub tokens: Range<usize>,
    pub place: Place,
    /// The index of the brace that opens its scope. Siblings share it.
    pub scope: Option<usize>,
    /// The class that it is a member of.
    pub owner: Option<&'a str>,
    pub shape: Shape,
    /// Known for functions, classes and enums.
    pub name: Option<&'a str>,
    /// The index of a function's opening parenthesis.
    pub parameters: Option<usize>,
}

pub struct Outline<'a> {
    pub text: &'a str,
    pub code: Vec<Token<'a>>,
    /// Comments and directives.
    pub asides: Vec<Token<'a>>,
    pub declarations: Vec<Declaration<'a>>,
}

impl<'a> Outline<'a> {
    pub fn new(text: &'a str) -> Self {
        let (code, asides): (Vec<_>, _) = tokens::lex(text).into_iter().partition(Token::is_code);
        let everything = 0..code.len();
        let mut outline = Self {
            text,
            code,
            asides,
            declarations: Vec::new(),
        };
        outline.split(everything, Place::Namespace, None);
        outline
    }

    pub fn tokens_of(&self, declaration: &Declaration) -> &[Token<'a>] {
        &self.code[declaration.tokens.clone()]
    }

    pub fn bytes(&self, tokens: &Range<usize>) -> Range<usize> {
        self.code[tokens.start].start..self.code[tokens.end - 1].end()
    }

    /// Whether the word comes before the declaration's parameters, body and initialiser.
    pub fn introduced_by(&self, declaration: &Declaration, word: &str) -> bool {
        let words = self.tokens_of(declaration).iter().map(|token| token.text);
        words
            .take_while(|text| !matches!(*text, "(" | "{" | "="))
            .any(|text| text == word)
    }

    fn split(&mut self, within: Range<usize>, place: Place, owner: Option<&'a str>) {
        let scope = within.start.checked_sub(1);
        let mut at = within.start;
        while at < within.end {
            if matches!(self.code[at].text, "public" | "protected" | "private") {
                at += 2;
                continue;
            }
            let mut declaration = Declaration {
                tokens: at..within.end,
                place,
                scope,
                owner,
                shape: Shape::Other,
                name: None,
                parameters: None,
            };
            at = match place {
                Place::Enum => self.after(",", at..within.end),
                Place::Body => self.after(";", at..within.end),
                Place::Namespace | Place::Class => self.read(&mut declaration),
            }
            .min(within.end);
            declaration.tokens.end = at;
            self.declarations.push(declaration);
        }
    }

    /// The index after the first `separator` that is outside brackets.
    fn after(&self, separator: &str, within: Range<usize>) -> usize {
        let mut at = within.start;
        while at < within.end && self.code[at].text != separator {
            if matches!(self.code[at].text, "(" | "[" | "{") {
                at = closing(&self.code, at);
            }
            at += 1;
        }
        at + 1
    }

    /// Fills in the shape and name, outlines any body, and returns the index after the end.
    fn read(&mut self, declaration: &mut Declaration<'a>) -> usize {
        let Range { start, end } = declaration.tokens;
        let mut opens = None;
        let mut at = start;
        while at < end {
            let previous = (at > start).then(|| self.code[at - 1]);
            let next = self.code.get(at + 1).copied();
            let is_function = declaration.shape == Shape::Function;
            match self.code[at].text {
                ";" => return at + 1,
                "=" if declaration.name != Some("operator") => return self.after(";", at..end),
                "<" if previous.is_some_and(|token| token.text == "template") => {
                    at = closing(&self.code, at);
                }
                "operator" => declaration.name = Some("operator"),
                "namespace" | "extern" => opens = Some(Place::Namespace),
                keyword @ ("enum" | "struct" | "class" | "union") if !is_function => {
                    let is_enum = keyword == "enum" || opens == Some(Place::Enum);
                    opens = Some(if is_enum { Place::Enum } else { Place::Class });
                    declaration.name = next.filter(Token::is_name).map(|token| token.text);
                }
                "(" => {
                    let is_operator = declaration.name == Some("operator");
                    if !is_function
                        && (is_operator || previous.is_some_and(|token| token.is_name()))
                    {
                        declaration.shape = Shape::Function;
                        declaration.parameters = Some(at);
                        if !is_operator {
                            declaration.name = previous.map(|token| token.text);
                        }
                        opens = Some(Place::Body);
                    }
                    at = closing(&self.code, at);
                }
                "[" => at = closing(&self.code, at),
                "{" => {
                    let close = closing(&self.code, at);
                    let follows = self.code.get(close + 1).map(|token| token.text);
                    let initialises_member = is_function && matches!(follows, Some("," | "{"));
                    if let Some(place) = opens.filter(|_| !initialises_member) {
                        self.split(
                            at + 1..close,
                            place,
                            declaration.name.filter(|_| !is_function),
                        );
                        if !is_function {
                            declaration.shape = Shape::Encloses(place);
                        }
                        return match place {
                            Place::Namespace | Place::Body => close + 1,
                            Place::Class | Place::Enum => self.after(";", close + 1..end),
                        };
                    }
                    at = close;
                }
                _ => {}
            }
            at += 1;
        }
        end
    }
}

#[cfg(test)]
mod tests {
    use super::{Outline, Place};

    const HEADER: &str = "namespace n { template <class T = int> class A : B { public: \
        A() : x{1} { f(); } bool operator==(A) const; enum class E { p = g(1, 2), q }; int x; }; }";

    #[test]
    fn finds_members_enumerators_and_statements() {
        let outline = Outline::new(HEADER);
        let texts = |place| -> Vec<_> {
            let found = outline
                .declarations
                .iter()
                .filter(|found| found.place == place);
            found
                .map(|found| &HEADER[outline.bytes(&found.tokens)])
                .collect()
        };
        assert_eq!(
            texts(Place::Class),
            [
                "A() : x{1} { f(); }",
                "bool operator==(A) const;",
                "enum class E { p = g(1, 2), q };",
                "int x;"
            ]
        );
        assert_eq!(texts(Place::Enum), ["p = g(1, 2),", "q"]);
        assert_eq!(texts(Place::Body), ["f();"]);
    }

    #[test]
    fn any_fragment_has_an_outline() {
        for cut in 0..HEADER.len() {
            for fragment in [&HEADER[..cut], &HEADER[cut..]] {
                let outline = Outline::new(fragment);
                for found in &outline.declarations {
                    assert!(!outline.bytes(&found.tokens).is_empty(), "{fragment}");
                }
            }
        }
    }
}
