//! An object as *atoms*, such as functions, variables, literals and unwind records, which are joined
//! by references. Objects are compared and patched in these terms.

pub mod atom;
pub mod code;
mod cut;
pub mod graph;
mod link;
pub mod names;
mod unrelaxed;
mod x86;
