//! Values that exist only on servers.

use recut_store::Kind;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const LONGEST_PATH: usize = 4096;

/// It is read, changed and written back without a lock. If two writers race, the loser's part is
/// lost, which costs someone a compile.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: Kind;

    /// Whether using it takes bounded work, and cannot go out of bounds.
    fn is_valid(&self) -> bool;
}
