//! The words of C and C++: kinds of tokens, interned names, and the builtins and attributes that
//! recut knows.

pub mod known;
pub mod names;
pub mod token;
