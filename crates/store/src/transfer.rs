//! Stored files on their way to and from other machines.

use blake3::Hash;

use crate::{Kind, envelope};

pub use crate::envelope::seal;

/// About how long the file says that its value is.
pub fn plain_size(file: &[u8]) -> Option<u64> {
    envelope::plain_size(file)
}

/// The value, unless the file is damaged or would unpack to more than `limit` bytes.
pub fn open(kind: Kind, key: &Hash, file: &[u8], limit: usize) -> Option<Vec<u8>> {
    let is_small = envelope::plain_size(file)? <= (envelope::BODY_FROM + limit) as u64;
    is_small.then(|| envelope::open(kind, key, file.to_vec()))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_holds_after_decompression() {
        let (name, version, key) = ("things", 1, blake3::hash(b"key"));
        let (kind, value) = (Kind { name, version }, vec![0; 1 << 20]);
        let file = seal(kind, &key, &value);
        assert!(file.len() < 1000);
        assert_eq!(open(kind, &key, &file, value.len() - 1), None);
        assert_eq!(open(kind, &key, &file, value.len()), Some(value));
    }
}
