//! Searching the compressed sections of an object. Some assemblers make them unasked.

use bstr::ByteSlice;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use object::{CompressionFormat, Object, ObjectSection};
use recut_protocol::LARGEST_OUTPUTS;

/// Whether one is `wanted`, or cannot be unpacked.
pub fn may_hold(object: &[u8], wanted: impl Fn(&[u8]) -> bool) -> bool {
    let Ok(file) = object::File::parse(object) else {
        return object.starts_with(b"\x7fELF") || object.contains_str(".zdebug_");
    };
    file.sections().any(|section| {
        let Ok(packed) = section.compressed_data() else {
            return true;
        };
        let size = packed.uncompressed_size.min(LARGEST_OUTPUTS) as usize;
        let unpacked = match packed.format {
            CompressionFormat::None => return false,
            CompressionFormat::Zlib => decompress_to_vec_zlib_with_limit(packed.data, size).ok(),
            _ => None,
        };
        unpacked.is_none_or(|it| wanted(&it))
    })
}
