//! Giving up on preparing or splicing a unit, with a reason for `recut why`.

use recut_splice::Refusal;

/// `why` is the rest of a sentence that ends in "because".
pub fn refuse<T>(why: impl ToString) -> Result<T, Refusal> {
    Err(Refusal(why.to_string()))
}
