//! What the compiler has to confirm before an object is reused: that the changed, unused code is
//! valid, gets no warning and emits nothing.

pub mod applied;
pub mod private_fields;
pub mod trial;
pub mod witness;
