//! Tokens, reduced to the distinctions that cutting needs.

use crate::vocabulary::names::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum T {
    Ident,
    Number,
    Text,
    OpenParen,
    CloseParen,
    OpenSquare,
    CloseSquare,
    OpenBrace,
    CloseBrace,
    Semicolon,
    Comma,
    Colon,
    Scope,
    Dot,
    Arrow,
    Ellipsis,
    Assign,
    Less,
    Greater,
    ShiftRight,
    Star,
    Amp,
    AndAnd,
    OrOr,
    Tilde,
    Punct,
    Access,
    Asm,
    Assert,
    Attribute,
    Auto,
    Builtin,
    Cast,
    Catch,
    Class,
    Concept,
    Const,
    Constexpr,
    Default,
    Delete,
    Enum,
    Explicit,
    Extension,
    Extern,
    For,
    Friend,
    Inline,
    Keyword,
    Namespace,
    New,
    Noexcept,
    Operator,
    Qualifier,
    Requires,
    Static,
    Template,
    Try,
    Typedef,
    Typename,
    Typeof,
    Using,
    Virtual,
    Void,
    /// Past the last token.
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: T,
    /// The word, the operator function that the punctuation may call, or a literal's suffix.
    pub name: Name,
    pub start: u32,
    pub end: u32,
    pub row: u32,
    /// For an opening bracket, the index of its closer.
    pub closer: u32,
}

pub const UNMATCHED: u32 = u32::MAX;

impl T {
    pub fn opens(self) -> bool {
        matches!(self, T::OpenParen | T::OpenSquare | T::OpenBrace)
    }

    pub fn closes(self) -> bool {
        matches!(self, T::CloseParen | T::CloseSquare | T::CloseBrace)
    }
}

/// Words reserved in both languages.
pub const KEYWORDS: &[(T, &str)] = &[
    (T::Asm, "asm __asm __asm__"),
    (T::Assert, "_Static_assert"),
    (
        T::Attribute,
        "__attribute__ __attribute __declspec _Alignas",
    ),
    (T::Auto, "auto __auto_type"),
    (
        T::Builtin,
        "char short int long float double signed unsigned _Bool __int128 __signed__ __signed",
    ),
    (T::Class, "struct union"),
    (T::Const, "const __const __const__"),
    (T::Default, "default"),
    (T::Enum, "enum"),
    (T::Extension, "__extension__"),
    (T::Extern, "extern"),
    (T::For, "for"),
    (T::Inline, "inline __inline __inline__"),
    (
        T::Keyword,
        "if else while do switch case break continue return goto sizeof _Alignof __alignof__ \
         __alignof _Generic",
    ),
    (
        T::Qualifier,
        "volatile __volatile __volatile__ __restrict __restrict__ register _Complex __complex__ \
         _Noreturn __thread _Thread_local _Nonnull _Nullable _Null_unspecified",
    ),
    (T::Static, "static"),
    (T::Typedef, "typedef"),
    (
        T::Typeof,
        "typeof __typeof __typeof__ __typeof_unqual __typeof_unqual__ _Atomic _BitInt",
    ),
    (T::Void, "void"),
];

pub const C_KEYWORDS: &[(T, &str)] = &[(T::Qualifier, "restrict"), (T::Typeof, "typeof_unqual")];

pub const CXX_KEYWORDS: &[(T, &str)] = &[
    (T::Access, "public protected private"),
    (T::Assert, "static_assert"),
    (T::Attribute, "alignas"),
    (T::Builtin, "bool wchar_t char8_t char16_t char32_t"),
    (
        T::Cast,
        "static_cast const_cast reinterpret_cast dynamic_cast",
    ),
    (T::Catch, "catch"),
    (T::Class, "class"),
    (T::Concept, "concept"),
    (T::Constexpr, "constexpr consteval"),
    (T::Delete, "delete"),
    (T::Explicit, "explicit"),
    (T::Friend, "friend"),
    (T::Keyword, "this true false nullptr alignof __null export"),
    (T::Namespace, "namespace"),
    (T::New, "new"),
    (T::Noexcept, "noexcept throw"),
    (T::Operator, "operator"),
    (T::Qualifier, "mutable thread_local constinit __constinit"),
    (T::Requires, "requires"),
    (T::Template, "template"),
    (T::Try, "try"),
    (T::Typename, "typename"),
    (T::Typeof, "decltype __decltype __underlying_type"),
    (T::Using, "using"),
    (T::Virtual, "virtual"),
];

/// C++'s words for operators, with the punctuation that each stands for.
pub const OPERATOR_WORDS: &[(&str, &str)] = &[
    ("and", "&&"),
    ("and_eq", "&="),
    ("bitand", "&"),
    ("bitor", "|"),
    ("compl", "~"),
    ("not", "!"),
    ("not_eq", "!="),
    ("or", "||"),
    ("or_eq", "|="),
    ("xor", "^"),
    ("xor_eq", "^="),
];

/// The kind and length of the punctuation that `text` starts with, and the operator function it
/// may call. Operators that are rewritten into each other share a name.
pub fn punctuation(text: &[u8]) -> (T, usize, Name) {
    let none = Name::NONE;
    match text {
        [b'(', ..] => (T::OpenParen, 1, none),
        [b')', ..] => (T::CloseParen, 1, none),
        [b',', ..] => (T::Comma, 1, none),
        [b';', ..] => (T::Semicolon, 1, none),
        [b'{', ..] => (T::OpenBrace, 1, none),
        [b'}', ..] => (T::CloseBrace, 1, none),
        [b'[', ..] => (T::OpenSquare, 1, none),
        [b']', ..] => (T::CloseSquare, 1, none),
        [b':', b':', ..] => (T::Scope, 2, none),
        [b':', b'>', ..] => (T::CloseSquare, 2, none),
        [b':', ..] => (T::Colon, 1, none),
        [b'.', b'.', b'.', ..] => (T::Ellipsis, 3, none),
        [b'.', b'*', ..] => (T::Punct, 2, none),
        [b'.', ..] => (T::Dot, 1, none),
        [b'<', b'%', ..] => (T::OpenBrace, 2, none),
        [b'%', b'>', ..] => (T::CloseBrace, 2, none),
        [b'<', b':', b':', next, ..] if !matches!(next, b':' | b'>') => (T::Less, 1, Name::ORDER),
        [b'<', b':', ..] => (T::OpenSquare, 2, none),
        [b'<', b'=', b'>', ..] => (T::Punct, 3, Name::THREE_WAY),
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => (T::Punct, 3, Name::COMPOUND),
        [b'<', b'<', ..] => (T::Punct, 2, Name::SHIFT_LEFT),
        [b'>', b'>', ..] => (T::ShiftRight, 2, Name::SHIFT_RIGHT),
        [b'<' | b'>', b'=', ..] => (T::Punct, 2, Name::ORDER),
        [b'<', ..] => (T::Less, 1, Name::ORDER),
        [b'>', ..] => (T::Greater, 1, Name::ORDER),
        [b'=' | b'!', b'=', ..] => (T::Punct, 2, Name::EQUAL),
        [b'=', ..] => (T::Assign, 1, none),
        [b'-', b'>', b'*', ..] => (T::Punct, 3, none),
        [b'-', b'>', ..] => (T::Arrow, 2, none),
        [b'+', b'+', ..] | [b'-', b'-', ..] => (T::Punct, 2, Name::STEP),
        [b'&', b'&', ..] => (T::AndAnd, 2, none),
        [b'|', b'|', ..] => (T::OrOr, 2, none),
        [
            b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^',
            b'=',
            ..,
        ] => (T::Punct, 2, Name::COMPOUND),
        [b'*', ..] => (T::Star, 1, Name::STAR),
        [b'&', ..] => (T::Amp, 1, Name::BITWISE),
        [b'|' | b'^', ..] => (T::Punct, 1, Name::BITWISE),
        [b'~', ..] => (T::Tilde, 1, Name::BITWISE),
        [b'+' | b'-' | b'/' | b'%', ..] => (T::Punct, 1, Name::ARITHMETIC),
        _ => (T::Punct, 1, none),
    }
}
