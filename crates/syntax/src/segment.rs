//! What cutting makes of a stretch of preprocessor output. A segment knows nothing of the unit
//! around it, so every unit that includes the same text shares it.

use std::num::NonZeroU64;
use std::ops::Range;

use bitflags::bitflags;

use crate::vocabulary::names::{Mention, Name, NameFilter, Way};

pub struct File {
    pub path: Box<[u8]>,
    pub path_hash: u64,
    pub is_main: bool,
    /// See [`Source::macro_stack`](crate::text::source::Source::macro_stack).
    pub macro_stack: u128,
}

/// A line of output, and the source lines that it stands for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Row {
    pub file: u32,
    pub line: u32,
    pub last_line: u32,
    pub system: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Code,
    Macro,
    /// The head of a namespace or of a linkage block.
    Open,
    Close,
    Pragma(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Push(Stack),
    Set(Stack),
    Pop(Stack),
    /// May change the meaning of all that follows.
    Lasting,
    /// Makes the compiler look at unused code or at comments.
    Unsliceable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    Diagnostic,
    Visibility,
}

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Flags: u64 {
        /// Emits code or changes meaning without being named.
        const ROOT = 1;
        /// A member that is reached whenever its class is.
        const FORCED = 1 << 1;
        /// May affect any code after it: a using-directive, or something not understood.
        const AMBIENT = 1 << 2;
        const FUNCTION = 1 << 3;
        const VARIABLE = 1 << 4;
        const CONSTANT = 1 << 5;
        const STATIC = 1 << 6;
        const INLINE = 1 << 7;
        const TEMPLATED = 1 << 8;
        const HAS_BODY = 1 << 9;
        /// A member function that is declared here and defined elsewhere.
        const UNDEFINED = 1 << 10;
        const QUALIFIED = 1 << 11;
        const C_LINKAGE = 1 << 12;
        const DECLARES_TAG = 1 << 13;
        const PRIVATE_FIELDS = 1 << 14;
        const FRIENDS = 1 << 15;
        /// Holds a lambda or an unnamed type, which Clang names by its position.
        const UNNAMED_TYPE = 1 << 16;
        /// Turns type names into text.
        const SPELLS_TYPES = 1 << 17;
        /// Turns source positions into values.
        const READS_POSITION = 1 << 18;
        /// A namespace opened by the same brace as the one before: `a::b`.
        const JOINED = 1 << 19;
        const SYSTEM = 1 << 20;
        const MAIN_FILE = 1 << 21;
        /// A macro that pastes tokens.
        const PASTES = 1 << 22;
        /// The parser could not tell what it declares.
        const UNPARSED = 1 << 23;
        /// A friend function that other code can declare and call without naming the class.
        const FOUND_OUTSIDE = 1 << 24;
        /// Two instantiations of this template may declare the same entity in a namespace. See
        /// [`Decl::injections`].
        const INJECTS = 1 << 25;
        /// Holds assembly whose symbols cannot be read from its text.
        const COMPUTES_SYMBOLS = 1 << 26;
        /// Defines a class with a base.
        const DERIVES = 1 << 27;
        const VIRTUAL = 1 << 28;
        /// Has an `optimize` attribute or pragma.
        const OPTIMISES = 1 << 29;
        /// Has the name of a library function, such as `memcpy`, to which the compiler may generate
        /// calls.
        const LIBRARY = 1 << 30;
        /// With [`Flags::LIBRARY`]: it is more than a plain prototype, and so may change those
        /// calls.
        const ALTERS_CALLS = 1 << 31;
        /// A class with a private field that only an instantiation may be using.
        const FIELD_USED_BY_TEMPLATE = 1 << 32;
        /// An explicit instantiation.
        const INSTANTIATION = 1 << 33;
        /// A namespace that is opened with more than its name: as `a::b`, with `inline` or with an
        /// attribute.
        const SPELLED_OUT = 1 << 34;
        const ALIAS = 1 << 35;
        /// A pragma that may be about the declaration after it.
        const APPLIES_TO_NEXT = 1 << 36;
        /// A template inside a class template, or a class that has one as a part of itself.
        const MEMBER_TEMPLATE = 1 << 37;
        /// A template that may compute with the spelling of a template's name in its signature.
        const READS_SIGNATURE = 1 << 38;
        /// Has a statement that declares a function, depending on what its names are.
        const MAY_REDECLARE = 1 << 39;
        /// Has `_Nonnull` or the like, which makes Clang warn of its file's other pointers.
        const NULLABILITY = 1 << 40;
        /// Has a `delete` expression, which Clang checks against the `new` in the constructors that
        /// it has seen.
        const DELETES = 1 << 41;
        /// Has `__extension__`, which also suppresses warnings in the templates that its operand
        /// instantiates.
        const SUPPRESSES_WARNINGS = 1 << 42;
        /// A function that may return a local class with a type alias in it. Clang warns if nothing
        /// uses that alias.
        const RETURNS_LOCAL_ALIAS = 1 << 43;
        /// Has `mutable`, so a constant of this type may be written to.
        const MUTABLE = 1 << 44;
        /// Has `malloc(f)`, which makes GCC take `f` for a deallocator throughout the unit.
        const NAMES_DEALLOCATOR = 1 << 45;
        /// May compute with the names of types, so that its object need not show them.
        const READS_TYPE_NAMES = 1 << 46;
        /// Has `used`, `constructor` or the like, which emits something that nothing refers to.
        const KEPT = 1 << 47;
        const ALWAYS_INLINE = 1 << 48;
        /// Has `flatten` or the like, which inlines other functions even without optimisation.
        const INLINES_CALLS = 1 << 49;
        /// Has a lambda whose symbol depends on how many come before it in its scope.
        const NUMBERS_LAMBDAS = 1 << 50;
        /// `T x(a);`, which is taken for a prototype.
        const MAY_BE_VARIABLE = 1 << 51;
    }
}

bitflags! {
    /// What a name is somewhere in a unit. It may be several of these, in different scopes.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Facts: u8 {
        const TAG = 1;
        /// A namespace, or another name for a type.
        const OTHER_SCOPE = 1 << 1;
        const TYPE = 1 << 2;
        const FUNCTION_TYPE = 1 << 3;
    }
}

/// How a definition can be shortened or left out when it is compiled only so that other code can
/// name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stub {
    #[default]
    Keep,
    Omit,
    /// Replace the text from this offset on with a body that calls an unknown function.
    OpaqueBody(u32),
    /// End the declaration at this offset.
    Prototype(u32),
    /// The same, and make it `extern`.
    Extern(u32),
    /// Like [`Stub::Extern`], for a variable whose value or size is lost so. Any use is an error.
    Unavailable(u32),
}

pub const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Decl {
    /// The hash of its tokens and source lines. For a class, it leaves out the members that are
    /// declarations of their own.
    pub hash: u128,
    /// The hash of its tokens alone.
    pub tokens: u64,
    /// The hash of its source lines alone, and of how many tokens each gave.
    pub written: u64,
    /// For a member, the hash of its access and of all that its class has before it.
    pub position: u64,
    /// Where a function's body starts, with its member initialisers, or a variable's initialiser.
    pub body: Option<u32>,
    /// For a prototype, the hash of all that its callers can notice.
    pub interface: Option<NonZeroU64>,
    pub kind: Kind,
    pub flags: Flags,
    pub name: Name,
    /// Where a constant's name was written.
    pub column: Option<u32>,
    /// The class that it is a member of, or the qualifier that it is defined with.
    pub owner: Name,
    /// Its class, as an index into the segment's declarations.
    pub parent: u32,
    /// Its members lie between its own index and this one.
    pub members_end: u32,
    pub span: Range<u32>,
    /// For a member of a class template, the end of what is instantiated with the class.
    pub signature_end: Option<u32>,
    pub rows: Range<u32>,
    pub provides: Range<u32>,
    pub mentions: Range<u32>,
    /// In a template, where each declaration starts that an instantiation makes for a namespace.
    pub injections: Range<u32>,
    /// Where the mentions of the part that a stub leaves out start.
    pub tail_mentions: u32,
    /// A quick test for the names that it mentions.
    pub names: NameFilter,
    /// A builtin, attribute or construct in it that the parser does not know.
    pub unknown: Name,
    pub stub: Stub,
}

#[derive(Default)]
pub struct Segment {
    pub text: Vec<u8>,
    pub files: Vec<File>,
    /// In the order of the text, a class before its members.
    pub decls: Vec<Decl>,
    pub rows: Vec<Row>,
    pub provides: Vec<(Name, Way)>,
    pub mentions: Vec<Mention>,
    pub injections: Vec<u32>,
    pub facts: Vec<(Name, Facts)>,
    /// The words in its pragmas. The compiler may expand them as macros, though the preprocessor
    /// prints them as they are.
    pub pragma_words: Vec<Name>,
    /// The words of files with `#line`, whose source lines cannot be matched to declarations. Any
    /// of them may be a macro that some declaration uses.
    pub unplaced_macros: Vec<Name>,
}

pub fn part<'a, I>(items: &'a [I], range: &Range<u32>) -> &'a [I] {
    &items[range.start as usize..range.end as usize]
}

impl Segment {
    pub(crate) fn shrink(&mut self) {
        self.decls.shrink_to_fit();
        self.rows.shrink_to_fit();
        self.provides.shrink_to_fit();
        self.mentions.shrink_to_fit();
        self.facts
            .sort_unstable_by_key(|&(name, facts)| (name, facts.bits()));
        self.facts.dedup();
        self.facts.shrink_to_fit();
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.text.len()
            + self
                .files
                .iter()
                .map(|file| file.path.len() + size_of::<File>())
                .sum::<usize>()
            + size_of_val(&self.decls[..])
            + size_of_val(&self.rows[..])
            + size_of_val(&self.provides[..])
            + size_of_val(&self.mentions[..])
            + size_of_val(&self.facts[..])
    }
}
