//! Whether a compile's outputs may be given to another checkout.

use bstr::ByteSlice;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use object::{CompressionFormat, Object, ObjectSection};
use recut_cmdline::{Call, Portable};
use recut_protocol::LARGEST_OUTPUTS;

use crate::outputs::CompileOutputs;

/// Whether no output names the working folder.
pub fn are_relocatable(outputs: &CompileOutputs, call: &Call, portable: &Portable) -> bool {
    let object = (!portable.tolerates_folder).then_some(&outputs.object);
    // A depfile's targets are replaced on delivery, so only its prerequisites count.
    let prerequisites = outputs
        .depfile
        .iter()
        .map(|it| it.split_once_str(": ").map_or(&it[..], |it| it.1));
    let texts = [&outputs.stdout, &outputs.stderr].into_iter();
    let mut texts = texts.map(|text| text.as_slice()).chain(prerequisites);
    let mut folders = vec![&call.folder];
    folders.extend(
        (call.logical_folder != call.folder && !call.hides_folder())
            .then_some(&call.logical_folder),
    );
    let names_folder = |text: &[u8]| folders.iter().any(|it| text.contains_str(it));
    let others = outputs.others.iter().filter_map(|it| it.contents.as_ref());
    let mut files = object
        .into_iter()
        .chain(others.filter(|_| !portable.tolerates_folder));
    !texts.any(names_folder)
        && !outputs.others.iter().any(|it| names_folder(&it.path))
        && !files.any(|file| may_hold(file, names_folder))
}

/// Whether a file is `wanted`, also in its compressed sections.
pub fn may_hold(file: &[u8], wanted: impl Fn(&[u8]) -> bool) -> bool {
    wanted(file) || compressed_sections_may_hold(file, wanted)
}

/// Whether a compressed section is `wanted`, or cannot be unpacked. Some assemblers compress debug
/// sections unasked.
fn compressed_sections_may_hold(object: &[u8], wanted: impl Fn(&[u8]) -> bool) -> bool {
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
