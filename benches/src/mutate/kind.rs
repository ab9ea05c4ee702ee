//! The kinds of mutation: something done to a kind of code.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Subject {
    Function,
    Statement,
    Overload,
    Type,
    Member,
    Virtual,
    Specialisation,
    Operator,
    Enumerator,
    Default,
    Attribute,
    Macro,
    Comment,
    Constant,
    UnnamedType,
    /// Code that takes effect without being named: self-registering templates, constructors.
    Registration,
    /// Pragmas and using-directives.
    Ambient,
    /// Line shifts, indentation, joined and split lines.
    Layout,
    Warning,
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Add,
    Remove,
    Reorder,
    Alter,
}

impl Action {
    pub const ALL: [Self; 4] = [Self::Add, Self::Remove, Self::Reorder, Self::Alter];
}
