//! Turns text into tokens, and reads one declaration from them at a time.

pub mod attributes;
pub mod cursor;
pub mod head;
pub mod lexer;
pub mod mentions;
pub mod role;
pub mod tags;
