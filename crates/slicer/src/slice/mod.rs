//! What a unit uses: the declarations and macros that its roots reach.

pub mod inventory;
pub mod macros;
pub mod reach;

use crate::slice::reach::Reach;
use crate::unit::Unit;

/// The old or the new text of a comparison, with its slice.
pub struct Side<'a> {
    pub unit: &'a Unit<'a>,
    pub slice: &'a Reach<'a>,
}
