//! What cutting makes of a stretch of preprocessor output. A segment knows nothing of the unit
//! around it, so every unit that includes the same text shares it.

use std::num::NonZeroU64;
use std::ops::Range;

use bitflags::bitflags;

use crate::names::{Mention, Name, NameFilter, Way};

pub struct File {
    pub path: Box<[u8]>,
    pub path_hash: u64,
    pub is_main: bool,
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
    pub struct Flags: u32 {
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
        /// A tag that the next declaration names. It has no text of its own.
        const IN_PASSING = 1 << 23;
        /// `struct X;` and nothing more, at namespace scope.
        const FORWARD = 1 << 24;
        /// Defines a class with more than one base.
        const SEVERAL_BASES = 1 << 25;
        /// Holds a class that is not cut into members.
        const INNER_CLASS = 1 << 26;
        /// Defines a class with a base.
        const DERIVES = 1 << 27;
        const VIRTUAL = 1 << 28;
    }
}

bitflags! {
    /// What a name is somewhere in a unit. It may be several of these, in different scopes.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Facts: u16 {
        const TAG = 1;
        /// At namespace scope, stands for a type or namespace that has another name.
        const ALIAS = 1 << 1;
        const VALUE = 1 << 2;
        const NAMESPACE = 1 << 3;
        /// A namespace whose names can be found without naming it or being in it.
        const EXPOSED = 1 << 4;
        /// A class that other types convert to.
        const CONVERTIBLE = 1 << 5;
        /// A class with a base that has no plain name.
        const UNKNOWN_BASE = 1 << 6;
        /// In a class, stands for a type that has another name.
        const MEMBER_ALIAS = 1 << 7;
        /// At namespace scope, stands for whatever has this name in another scope.
        const IMPORTED = 1 << 8;
    }
}

/// A class without which a declaration cannot matter, whoever mentions its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// [`Name::NONE`] for no gate.
    pub class: Name,
    /// Written with a qualifier, so it may be a member of a class.
    pub qualified: bool,
    pub kind: GateKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GateKind {
    /// The class of a member defined outside it, or an operand that allows no conversion.
    #[default]
    Exact,
    /// A parameter that is a non-const reference, which only a conversion function can bind to.
    Reference,
    /// An operand that another type may be converted to.
    Operand,
    /// A template argument of a specialisation.
    Argument,
}

/// How a trial compile can leave out a definition that it only needs to name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stub {
    #[default]
    Keep,
    Omit,
    /// Replace the text from this offset on with an empty body.
    EmptyBody(u32),
    /// End the declaration at this offset.
    Prototype(u32),
    /// The same, and make it `extern`.
    Extern(u32),
    /// Declare an overload that nothing can call: it hides outer names as the real ones do.
    Placeholder,
}

pub const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Decl {
    /// Of its tokens and its source lines; for a class, without its separate members.
    pub hash: u128,
    /// For a prototype, of all that its callers can notice.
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
    /// The name of a function that its parameters gate, or the words of a tag in passing.
    pub spelling: Range<u32>,
    pub rows: Range<u32>,
    pub provides: Range<u32>,
    pub mentions: Range<u32>,
    /// Where the mentions of the part that a stub leaves out start.
    pub tail_mentions: u32,
    /// All that it provides or mentions.
    pub names: NameFilter,
    pub gates: [Gate; 2],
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
    pub facts: Vec<(Name, Facts)>,
    /// A class, and a base or enclosing class of it.
    pub lineage: Vec<(Name, Name)>,
    /// Possible macros that no one declaration can be blamed for.
    pub unplaced_macros: Vec<Name>,
}

pub fn part<'a, I>(items: &'a [I], range: &Range<u32>) -> &'a [I] {
    &items[range.start as usize..range.end as usize]
}

impl Segment {
    pub fn shrink(&mut self) {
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
