//! What differs between two texts of a unit, and which other code that concerns.

pub mod affected;
pub mod delta;
pub mod explain;
pub mod fingerprints;
pub mod lines;
pub mod messages;
pub mod nearby;
