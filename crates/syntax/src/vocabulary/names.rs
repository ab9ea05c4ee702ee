//! Interned names, and the ways in which a declaration can provide or mention one.

use std::sync::Arc;

use bitflags::bitflags;
use rustc_hash::FxHashMap;

use crate::Language;
use crate::vocabulary::token::{
    C_KEYWORDS, CXX_KEYWORDS, KEYWORDS, OPERATOR_WORDS, T, punctuation,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(u32);

macro_rules! known_names {
    ($($constant:ident = $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($constant),* }
        impl Name { $(pub const $constant: Name = Name(Known::$constant as u32);)* }
        const KNOWN: &[&str] = &[$($text),*];
    };
}

known_names! {
    NONE = "",
    // Stands for every function that the language may call without a token that names it, such as a
    // destructor or a conversion.
    UNNAMED_CALL = "operator ",
    EQUAL = "operator==",
    ORDER = "operator<",
    THREE_WAY = "operator<=>",
    SHIFT_LEFT = "operator<<",
    SHIFT_RIGHT = "operator>>",
    COMPOUND = "operator+=",
    STEP = "operator++",
    STAR = "operator*",
    BITWISE = "operator|",
    ARITHMETIC = "operator+",
    STD = "std",
    GNU_CXX = "__gnu_cxx",
    CO_AWAIT = "co_await",
    CO_YIELD = "co_yield",
    CO_RETURN = "co_return",
    FINAL = "final",
    GNU_FINAL = "__final",
    OVERRIDE = "override",
    VALUE = "value",
    NUM = "num",
    CXX_VERSION = "__cplusplus",
    C_VERSION = "__STDC_VERSION__",
    CLANG_VERSION = "__clang_major__",
    PRETTY_FUNCTION = "__PRETTY_FUNCTION__",
}

impl Name {
    pub const OPERATORS: [Name; 10] = [
        Name::EQUAL,
        Name::ORDER,
        Name::THREE_WAY,
        Name::SHIFT_LEFT,
        Name::SHIFT_RIGHT,
        Name::COMPOUND,
        Name::STEP,
        Name::STAR,
        Name::BITWISE,
        Name::ARITHMETIC,
    ];

    #[inline]
    pub fn is_operator(self) -> bool {
        self == Name::UNNAMED_CALL || Name::OPERATORS.contains(&self)
    }

    pub fn is_coroutine_keyword(self) -> bool {
        matches!(self, Name::CO_AWAIT | Name::CO_YIELD | Name::CO_RETURN)
    }

    pub fn all(count: usize) -> impl Iterator<Item = Name> {
        (0..count as u32).map(Name)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn some(self) -> Option<Name> {
        (self != Name::NONE).then_some(self)
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Way: u16 {
        const NAME = 1;
        const MACRO = 1 << 1;
        /// Every member of the class template of this name is instantiated.
        const INSTANTIATED = 1 << 2;
        /// A reserved word that is written like a call.
        const MAYBE_KEYWORD = 1 << 3;
        /// A reserved word that stands where the code may declare it.
        const NO_KEYWORD = 1 << 4;
        /// The last name of a base class.
        const BASE = 1 << 5;
        /// In C, a tag that is sure to be declared at file scope from here on.
        const TAG = 1 << 6;
        /// In C, with [`Way::NAME`]: `struct X`, which declares nothing once `X` is such a tag.
        const IN_PASSING = 1 << 7;
        /// The statement that mentions this name declares a function if the name is a type, as `A`
        /// in `T f(A);`.
        const IF_TYPE = 1 << 8;
        /// The statement declares a function if the name is a function type, as `F` in `F f;`.
        const IF_FUNCTION_TYPE = 1 << 9;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    pub name: Name,
    pub way: Way,
}

/// A Bloom filter: a set of names that may seem to hold a few more than were put in.
#[derive(Clone, Copy, Default)]
pub struct NameFilter([u64; 2]);

impl NameFilter {
    #[inline]
    pub fn add(&mut self, name: Name) {
        self.0[name.index() / 64 % 2] |= 1 << (name.index() % 64);
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }
}

pub struct Names {
    ids: FxHashMap<Arc<[u8]>, Name>,
    texts: Vec<Arc<[u8]>>,
    /// What each reserved word lexes as, by name, for C and for C++.
    reserved: Vec<[(T, Name); 2]>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self {
            ids: FxHashMap::default(),
            texts: Vec::new(),
            reserved: Vec::new(),
        };
        for text in KNOWN {
            names.intern(text.as_bytes());
        }
        for (language, own) in [(Language::C, C_KEYWORDS), (Language::Cxx, CXX_KEYWORDS)] {
            for &(kind, words) in KEYWORDS.iter().chain(own) {
                for word in words.split_whitespace() {
                    let name = names.intern(word.as_bytes());
                    names.reserve(name, language, (kind, name));
                }
            }
        }
        for (word, spelling) in OPERATOR_WORDS {
            let name = names.intern(word.as_bytes());
            let (kind, _, operator) = punctuation(spelling.as_bytes());
            names.reserve(name, Language::Cxx, (kind, operator));
        }
        names
    }
}

impl Names {
    fn reserve(&mut self, name: Name, language: Language, token: (T, Name)) {
        while self.reserved.len() <= name.index() {
            let plain = (T::Ident, Name(self.reserved.len() as u32));
            self.reserved.push([plain; 2]);
        }
        self.reserved[name.index()][language as usize] = token;
    }

    pub(crate) fn intern(&mut self, text: &[u8]) -> Name {
        if let Some(&name) = self.ids.get(text) {
            return name;
        }
        let name = Name(self.texts.len() as u32);
        let text: Arc<[u8]> = text.into();
        self.texts.push(text.clone());
        self.ids.insert(text, name);
        name
    }

    pub(crate) fn word(&mut self, text: &[u8], language: Language) -> (T, Name) {
        let name = self.intern(text);
        self.reserved
            .get(name.index())
            .map_or((T::Ident, name), |kinds| kinds[language as usize])
    }

    pub fn find(&self, text: &[u8]) -> Option<Name> {
        self.ids.get(text).copied()
    }

    #[inline]
    pub fn text(&self, name: Name) -> &[u8] {
        &self.texts[name.index()]
    }

    pub fn count(&self) -> usize {
        self.texts.len()
    }
}
