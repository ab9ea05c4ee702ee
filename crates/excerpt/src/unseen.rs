//! What a unit's output does not show of its macros, and has to be read from its sources.
//!
//! The preprocessor obeys some pragmas without printing them, and a macro can put one together
//! from pieces. So each use of a macro is followed through every definition that the unit has, and
//! through every name that its words can be pasted into.

use bstr::ByteSlice;
use memchr::memmem;
use recut_syntax::Marker;
use recut_syntax::scan::{is_word_byte, line_end, word_end};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::outline::{self, ELSE, ENDIF, IF, INCLUDE, tokens};
use crate::trie::Trie;
use crate::{Obstacle, Outline};

pub const PRAGMA_OPERATORS: &[&str] = &["_Pragma", "__pragma"];
/// Pragmas that make the use of some name an error or a warning, each with its words.
const RESTRICTIONS: [(&str, &[&str]); 4] = [
    ("`#pragma GCC poison`", &["poison"]),
    ("`#pragma clang deprecated`", &["clang", "deprecated"]),
    ("`#pragma clang final`", &["clang", "final"]),
    (
        "`#pragma clang restrict_expansion`",
        &["restrict_expansion"],
    ),
];
const POP_MACRO: &str = "pop_macro";
/// What built-in macros such as `__LINE__` can add to a pasted name.
const BUILT_IN_PIECES: &[u8] = b"0123456789L";
/// A step is one word that is looked at. The limit is for one unit.
const MOST_STEPS: usize = 32 << 20;

#[derive(Default)]
pub struct Unseen {
    /// Its flags that may give a macro a value, one on each line.
    pub(crate) flags: Vec<u8>,
    /// The macros that `pop_macro` may restore.
    pub(crate) restored: Vec<Vec<u8>>,
}

/// By name, the outline of each definition that a macro has anywhere in the unit.
type Macros<'a> = FxHashMap<&'a [u8], Vec<Vec<u8>>>;

impl Unseen {
    /// `files` are all that the unit reads. Fails if it may restrict the use of some name.
    pub fn find<'a>(
        output: &[u8],
        flags: Vec<u8>,
        files: impl IntoIterator<Item = &'a Outline>,
    ) -> Result<Self, Obstacle> {
        let macros = read_macros(output, &flags)?;
        let mut expander = Expander::new(&macros);
        let (mut seen, mut restored) = (FxHashSet::default(), FxHashSet::default());
        let is_cxx14 = is_cxx14(&macros);
        for file in files {
            if file.needs_cxx14 && !is_cxx14 {
                return Err(Obstacle::Dialect("a raw string or a digit separator"));
            }
            restored.extend(file.restored.iter().map(Vec::as_slice));
            for mut rest in file.lines.lines() {
                while let Some(start) = next_use(rest, &macros) {
                    let mut length = use_length(start);
                    if !seen.contains(&start[..length]) {
                        let mut reach = expander.reach(&start[..length])?;
                        if reach.opens_call {
                            length = start.len();
                            reach = expander.reach(start)?;
                        }
                        restored.extend(reach.restored(&macros)?);
                        seen.insert(&start[..length]);
                    }
                    rest = &start[length..];
                }
            }
        }
        let restored = restored.into_iter().map(Vec::from).collect();
        Ok(Self { flags, restored })
    }
}

fn read_macros<'a>(output: &'a [u8], flags: &[u8]) -> Result<Macros<'a>, Obstacle> {
    let (mut macros, mut on_command_line) = (Macros::default(), false);
    for start in memmem::find_iter(output, "\n#").map(|at| at + 1) {
        let line = &output[start..line_end(output, start)];
        if let Some(marker) = Marker::parse(line) {
            let path = marker.path();
            on_command_line = path.starts_with(b"<command");
            // `_Pragma(__FILE__)`
            let mut words = pragma_words();
            if path.find_byteset(b" \t(*").is_some() && words.any(|it| path.contains_str(it)) {
                return Err(Obstacle::Restricted("a file's name as a pragma"));
            }
        } else if let Some(name) = line.strip_prefix(b"#undef ") {
            macros.entry(name.trim_ascii()).or_default();
        } else if let Some(text) = line.strip_prefix(b"#define ") {
            let (name, text) = text.split_at(word_end(text, 0));
            let mut body = Vec::new();
            outline::append(&mut body, text);
            // Stored text has only a digest of such a macro's value.
            if on_command_line {
                flags.lines().for_each(|it| outline::append(&mut body, it));
            }
            macros.entry(name).or_default().push(body);
        }
    }
    Ok(macros)
}

fn is_cxx14(macros: &Macros) -> bool {
    let versions = macros.get(&b"__cplusplus"[..]);
    let version = versions.and_then(|all| all.first());
    version.is_some_and(|it| it[..] >= b"2014"[..])
}

fn pragma_words() -> impl Iterator<Item = &'static str> {
    let words = RESTRICTIONS.into_iter().flat_map(|(_, words)| words);
    words.copied().chain([POP_MACRO])
}

fn is_operator(token: &[u8]) -> bool {
    PRAGMA_OPERATORS.iter().any(|it| it.as_bytes() == token)
}

fn offset(text: &[u8], token: &[u8]) -> usize {
    token.as_ptr().addr() - text.as_ptr().addr()
}

/// The text from its first macro or pragma operator on.
fn next_use<'a>(text: &'a [u8], macros: &Macros) -> Option<&'a [u8]> {
    let name = tokens(text).find(|token| macros.contains_key(*token) || is_operator(token))?;
    Some(&text[offset(text, name)..])
}

/// The length of the first word and all argument lists that follow it. If conditions make it
/// uncertain where those end, that is the whole text.
fn use_length(text: &[u8]) -> usize {
    let (mut depth, mut conditions, mut depth_of_conditions) = (0, 0, None);
    for token in tokens(text).skip(1) {
        match token {
            b"(" => depth += 1,
            _ if depth == 0 && conditions == 0 => return offset(text, token),
            _ if depth == 0 => break,
            b")" => depth -= 1,
            ELSE | ENDIF if conditions == 0 => break,
            IF | ELSE | ENDIF if *depth_of_conditions.get_or_insert(depth) != depth => break,
            IF => conditions += 1,
            ENDIF => {
                conditions -= 1;
                depth_of_conditions = depth_of_conditions.filter(|_| conditions > 0);
            }
            _ => {}
        }
    }
    text.len()
}

struct Expander<'a> {
    macros: &'a Macros<'a>,
    /// The names that matter if pasting builds them.
    names: Trie<'a>,
    steps: usize,
}

/// All that a use of a macro may expand to, or pass through on the way.
#[derive(Default)]
struct Reach<'a> {
    words: FxHashSet<&'a [u8]>,
    pastes: bool,
    /// `#` joins tokens that have no space between them, and `_Pragma` reads the result again.
    stringifies: bool,
    has_operator: bool,
    /// An operator may take its operand from whatever comes next, even in another file.
    is_unbounded: bool,
    /// A definition starts an argument list that goes on after the use.
    opens_call: bool,
}

impl<'a> Expander<'a> {
    fn new(macros: &'a Macros<'a>) -> Self {
        let built_in = pragma_words().chain(PRAGMA_OPERATORS.iter().copied());
        let names = Trie::new(
            macros
                .keys()
                .copied()
                .chain(built_in.map(|name| name.as_bytes())),
        );
        Self {
            macros,
            names,
            steps: 0,
        }
    }

    fn spend(&mut self, words: usize) -> Result<(), Obstacle> {
        self.steps += words;
        (self.steps <= MOST_STEPS)
            .then_some(())
            .ok_or(Obstacle::Effort)
    }

    fn reach(&mut self, text: &'a [u8]) -> Result<Reach<'a>, Obstacle> {
        let mut reach = Reach::default();
        let mut new = reach.read(text);
        while !new.is_empty() {
            while let Some(word) = new.pop() {
                self.spend(1)?;
                for body in self.macros.get(word).into_iter().flatten() {
                    self.spend(body.len() / 4)?;
                    reach.opens_call |= opens_call(body);
                    new.extend(reach.read(body));
                }
            }
            if reach.pastes || reach.stringifies && reach.has_operator {
                for name in self.pasted(&reach)? {
                    if !reach.words.contains(name) {
                        new.extend(reach.read(name));
                    }
                }
            }
        }
        Ok(reach)
    }

    /// The names that can be pasted together from reached words.
    fn pasted(&mut self, reach: &Reach) -> Result<Vec<&'a [u8]>, Obstacle> {
        let mut pieces: Vec<&[u8]> = reach.words.iter().copied().collect();
        pieces.extend(BUILT_IN_PIECES.chunks(1));
        let (found, steps) = self.names.made_of(pieces);
        self.spend(steps).map(|()| found)
    }
}

fn opens_call(body: &[u8]) -> bool {
    let open = body.iter().fold(0_usize, |open, byte| match byte {
        b'(' => open + 1,
        b')' => open.saturating_sub(1),
        _ => open,
    });
    open > 0
}

impl<'a> Reach<'a> {
    /// Returns the words that are new.
    fn read(&mut self, outline: &'a [u8]) -> Vec<&'a [u8]> {
        let (mut new, mut tokens) = (Vec::new(), tokens(outline).peekable());
        while let Some(token) = tokens.next() {
            self.pastes |= token == b"##";
            self.stringifies |= token == b"#";
            self.is_unbounded |= token == INCLUDE;
            if is_operator(token) {
                self.has_operator = true;
                self.is_unbounded |= tokens.peek().is_none_or(|next| *next != b"(");
            }
            if is_word_byte(token[0]) && self.words.insert(token) {
                new.push(token);
            }
        }
        new
    }

    /// Fails if it may be a pragma that restricts a name.
    fn restored(&self, macros: &Macros) -> Result<Vec<&'a [u8]>, Obstacle> {
        let has = |word: &&str| self.has_operator && self.words.contains(word.as_bytes());
        if self.has_operator && self.is_unbounded {
            return Err(Obstacle::Restricted(
                "a `_Pragma` whose operand is elsewhere",
            ));
        }
        if let Some((pragma, _)) = RESTRICTIONS.iter().find(|(_, words)| words.iter().all(has)) {
            return Err(Obstacle::Restricted(pragma));
        }
        if !has(&POP_MACRO) {
            return Ok(Vec::new());
        }
        let words = self.words.iter().copied();
        Ok(words.filter(|word| macros.contains_key(*word)).collect())
    }
}
