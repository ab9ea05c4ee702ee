//! Interned names, and the ways in which a declaration can provide or mention one.

use std::sync::Arc;

use bitflags::bitflags;
use rustc_hash::FxHashMap;

use crate::Language;
use crate::token::{C_KEYWORDS, CXX_KEYWORDS, KEYWORDS, OPERATOR_WORDS, T, punctuation};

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
    // Provided by whatever the language may call with no token that shows it.
    UNNAMED_CALL = "operator ",
    // Mentioned by code that can convert to a type without naming it.
    ANY_CONVERSION = "operator T",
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
    BEGIN = "begin",
    END = "end",
    GET = "get",
    TUPLE_SIZE = "tuple_size",
    TUPLE_ELEMENT = "tuple_element",
    CO_AWAIT = "co_await",
    CO_YIELD = "co_yield",
    CO_RETURN = "co_return",
    TYPEID = "typeid",
    FINAL = "final",
    GNU_FINAL = "__final",
    OVERRIDE = "override",
    VALUE = "value",
    NUM = "num",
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

    pub fn is_operator(self) -> bool {
        self == Name::UNNAMED_CALL || Name::OPERATORS.contains(&self)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn some(self) -> Option<Name> {
        (self != Name::NONE).then_some(self)
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Way: u16 {
        /// Looked up at namespace scope.
        const FREE = 1;
        /// Looked up in a class.
        const MEMBER = 1 << 1;
        /// A namespace that is looked into: as a qualifier, or by code inside it.
        const SCOPE = 1 << 2;
        const MACRO = 1 << 3;
        /// A class or enumeration of this name is declared.
        const TAG = 1 << 4;
        /// Every member of this class template is instantiated.
        const EXPANDED = 1 << 5;
        /// Looked up in one known class, its bases and the classes around it.
        const WITHIN = 1 << 6;
        /// Provided by `struct X` in passing, unless `X` is declared already. With
        /// [`Way::TAG`], it is sure to declare `X` for what follows.
        const ELABORATED = 1 << 7;
        /// The name of a parameter, which only `-Wshadow` looks up.
        const PARAMETER = 1 << 8;
        /// Anything but a plain call, so the arguments need not have the parameters' types.
        const UNCALLED = 1 << 9;
        /// Looked for where not finding it need not be an error.
        const ASKED = 1 << 10;
        /// Declared, which is no use of it.
        const DECLARED = 1 << 11;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    pub name: Name,
    /// The class or namespace that [`Way::WITHIN`] looks in.
    pub within: Name,
    pub way: Way,
}

impl Mention {
    pub fn new(name: Name, way: Way) -> Self {
        Self {
            name,
            within: Name::NONE,
            way,
        }
    }
}

/// A set of names that may seem to hold a few more than were put in.
#[derive(Clone, Copy, Default)]
pub struct NameFilter([u64; 2]);

impl NameFilter {
    pub fn add(&mut self, name: Name) {
        self.0[name.index() / 64 % 2] |= 1 << (name.index() % 64);
    }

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

    pub fn intern(&mut self, text: &[u8]) -> Name {
        if let Some(&name) = self.ids.get(text) {
            return name;
        }
        let name = Name(self.texts.len() as u32);
        let text: Arc<[u8]> = text.into();
        self.texts.push(text.clone());
        self.ids.insert(text, name);
        name
    }

    pub fn word(&mut self, text: &[u8], language: Language) -> (T, Name) {
        let name = self.intern(text);
        self.reserved
            .get(name.index())
            .map_or((T::Ident, name), |kinds| kinds[language as usize])
    }

    pub fn find(&self, text: &[u8]) -> Option<Name> {
        self.ids.get(text).copied()
    }

    pub fn text(&self, name: Name) -> &[u8] {
        &self.texts[name.index()]
    }

    pub fn count(&self) -> usize {
        self.texts.len()
    }
}
