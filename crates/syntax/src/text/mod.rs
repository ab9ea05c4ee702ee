//! Reading text as bytes, where no tokens are needed.

pub mod mangling;
pub mod pieces;
pub mod scan;
pub mod source;
pub mod template_ids;
