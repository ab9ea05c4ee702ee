//! The options of GNU as that ask for a listing.

use bstr::ByteSlice;

use crate::Flag;

/// Whether an option of GNU as asks for a listing. With `g`, that would hold the time.
pub(crate) fn is_listing(option: &[u8]) -> bool {
    let name = option.split_str("=").next().unwrap_or_default();
    let parts = name.strip_prefix(b"-a");
    parts.is_some_and(|parts| parts.iter().all(|part| b"cdhlmns".contains(part)))
}

/// An option that asks for a listing, up to the name of its file.
pub(crate) fn unnamed(listing: &[u8]) -> &[u8] {
    listing
        .find_byte(b'=')
        .map_or(listing, |at| &listing[..=at])
}

/// Takes the file's name out of a driver's flag that passes `listing` on.
pub(crate) fn unname_listing(flag: &mut Flag, listing: &[u8]) {
    if flag.word.starts_with(b"-Wa,") {
        let options = flag.word.split_str(",");
        let options = options.map(|it| if it == listing { unnamed(it) } else { it });
        flag.word = bstr::join(",", options).into();
    } else if flag.word == "-Xassembler" && flag.value() == listing {
        flag.next_word = Some(unnamed(listing).into());
    }
}
