//! Which macros a stretch of a header can reach, in any branch and by any pasting.

use bstr::ByteSlice;
use recut_syntax::scan::word_end;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::header::Stretch;
use crate::state::{Definition, State};
use crate::unseen::PRAGMA_OPERATORS;
use crate::{Obstacle, Unseen};

/// Built-in macros whose value depends on the unit, the time or the file system.
const VOLATILE_MACROS: &[&str] = &[
    "__BASE_FILE__",
    "__COUNTER__",
    "__DATE__",
    "__FLT_EVAL_METHOD__",
    "__INCLUDE_LEVEL__",
    "__TIME__",
    "__TIMESTAMP__",
    "__has_embed",
    "__has_include",
    "__has_include_next",
];
const LINE: &str = "__LINE__";
/// Pragmas that the preprocessor obeys without printing them.
const SILENT_PRAGMAS: &[&str] = &[
    "arc_cf_code_audited",
    "dependency",
    "include_alias",
    "once",
    "poison",
    "pop_macro",
    "push_macro",
    "restrict_expansion",
    "system_header",
    "unsafe_buffer_usage",
];
/// The same, with names too common to go by alone.
const SILENT_CLANG_PRAGMAS: &[&str] = &["__debug", "deprecated", "final", "module"];

/// A step is one byte that is looked at. The limit is for one header.
const MOST_STEPS: usize = 64 << 20;

pub struct MacroScanner<'a> {
    unseen: &'a Unseen,
    steps: usize,
}

/// The words that some text may expand to, or test on the way.
#[derive(Default)]
struct Reach<'a> {
    words: FxHashSet<&'a [u8]>,
    definitions: Vec<Definition<'a>>,
    pastes: bool,
    /// `#` joins tokens that have no space between them, and `_Pragma` reads the result again.
    stringifies: bool,
}

impl<'a> MacroScanner<'a> {
    pub fn new(unseen: &'a Unseen) -> Self {
        Self { unseen, steps: 0 }
    }

    /// The definitions on which the stretch's output depends, sorted, if it depends on no more.
    pub fn definitions(
        &mut self,
        stretch: &'a Stretch,
        state: &State<'a>,
    ) -> Result<Vec<Definition<'a>>, Obstacle> {
        let own = stretch.definitions.iter().map(Vec::as_slice);
        let all = own.chain([&stretch.code[..], &stretch.conditions]);
        let mut reach = self.reach(all.collect(), stretch, state)?;
        let mut stateful = self
            .volatile_macros()
            .find(|name| reach.words.contains(name));
        if reach.has_pragma_operator() {
            let of_clang = SILENT_CLANG_PRAGMAS.iter().filter(|_| reach.has("clang"));
            let silent = (SILENT_PRAGMAS.iter().chain(of_clang)).find(|name| reach.has(name));
            stateful = stateful.or(silent.map(|it| it.as_bytes()));
        }
        // Moving such a condition may change what is included.
        if reach.has(LINE) && (self.reach(vec![&stretch.conditions], stretch, state)?).has(LINE) {
            stateful = Some(LINE.as_bytes());
        }
        if let Some(name) = stateful {
            return Err(Obstacle::Stateful(name.to_str_lossy().into()));
        }
        let own = stretch.definitions.iter().map(Vec::as_slice);
        let mut bodies = own.chain(reach.definitions.iter().map(|it| it.text));
        // The arguments of a call that a macro has opened would run into the included file.
        let opens_call = |text: &[u8]| text.find_iter("(").count() > text.find_iter(")").count();
        if stretch.ends_in_include && bodies.any(opens_call) {
            return Err(Obstacle::Layout);
        }
        reach.definitions.sort_unstable();
        Ok(reach.definitions)
    }

    fn volatile_macros(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let restored = self.unseen.restored.iter().map(Vec::as_slice);
        restored.chain(VOLATILE_MACROS.iter().map(|name| name.as_bytes()))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Obstacle> {
        self.steps += bytes;
        (self.steps <= MOST_STEPS)
            .then_some(())
            .ok_or(Obstacle::Effort)
    }

    fn reach(
        &mut self,
        mut texts: Vec<&'a [u8]>,
        stretch: &'a Stretch,
        state: &State<'a>,
    ) -> Result<Reach<'a>, Obstacle> {
        let mut reach = Reach::default();
        if texts.iter().all(|text| text.trim_ascii().is_empty()) {
            return Ok(reach);
        }
        texts.push(&self.unseen.flags);
        let mut own: FxHashMap<_, Vec<&[u8]>> = FxHashMap::default();
        for text in &stretch.definitions {
            own.entry(&text[..word_end(text, 0)])
                .or_default()
                .push(text);
        }
        while !texts.is_empty() {
            while let Some(text) = texts.pop() {
                self.spend(text.len())?;
                for word in reach.read(text) {
                    texts.extend(own.get(word).into_iter().flatten());
                    if let Some(&definition) = state.macros.get(word) {
                        has_plain_names(definition.text)?;
                        texts.push(definition.text);
                        reach.definitions.push(definition);
                    }
                }
            }
            if reach.pastes || reach.stringifies && reach.has_pragma_operator() {
                let pragmas = SILENT_PRAGMAS.iter().chain(SILENT_CLANG_PRAGMAS);
                let built_in = PRAGMA_OPERATORS
                    .iter()
                    .chain(pragmas)
                    .chain(&[LINE, "clang"]);
                let names = state.macros.keys().chain(own.keys()).copied();
                let names = names.chain(built_in.map(|name| name.as_bytes()));
                for name in names.chain(self.volatile_macros()) {
                    if !reach.words.contains(name) && self.may_be_pasted(name, &reach)? {
                        texts.push(name);
                    }
                }
                // A name with a `$` would be found again and again.
                texts.iter().try_for_each(|name| has_plain_names(name))?;
            }
        }
        Ok(reach)
    }

    /// Whether pasting can build `name` from reached words and from numbers, which built-in macros
    /// can supply.
    fn may_be_pasted(&mut self, name: &[u8], reach: &Reach) -> Result<bool, Obstacle> {
        let mut is_boundary = vec![false; name.len() + 1];
        is_boundary[0] = true;
        for start in 0..name.len() {
            if !is_boundary[start] {
                continue;
            }
            self.spend(name.len() - start)?;
            let is_long = start > 0 && matches!(name[start - 1..], [b'0'..=b'9', b'L', ..]);
            is_boundary[start + 1] |= name[start].is_ascii_digit() || is_long;
            for end in start + 1..=name.len() {
                is_boundary[end] |= reach.words.contains(&name[start..end]);
            }
        }
        Ok(!name.is_empty() && is_boundary[name.len()])
    }
}

impl<'a> Reach<'a> {
    fn has(&self, word: &str) -> bool {
        self.words.contains(word.as_bytes())
    }

    fn has_pragma_operator(&self) -> bool {
        PRAGMA_OPERATORS.iter().any(|name| self.has(name))
    }

    /// Returns the words that are new. Those in literals count, since `_Pragma` reads them.
    fn read(&mut self, text: &'a [u8]) -> Vec<&'a [u8]> {
        self.pastes |= text.contains_str("##") || text.contains_str("%:%:");
        self.stringifies |= text.contains(&b'#') || text.contains_str("%:");
        let words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
        let is_new = |word: &&'a [u8]| !word.is_empty() && self.words.insert(*word);
        words.filter(is_new).collect()
    }
}

/// A name with `$`, an escape or a character beyond ASCII can be spelled in several ways, so it
/// cannot be looked up by its bytes.
fn has_plain_names(text: &[u8]) -> Result<(), Obstacle> {
    match text.is_ascii()
        && !["$", "\\u", "\\U", "\\N"]
            .iter()
            .any(|it| text.contains_str(it))
    {
        true => Ok(()),
        false => Err(Obstacle::Dialect("a macro that is not plain ASCII")),
    }
}
