//! Flags that carry others to the preprocessor, the assembler or the compiler proper.

use bstr::ByteSlice;

use crate::flag::{look_up, may_name_file};
use crate::tables::{ASSEMBLER, BACKEND_INCLUDES, CLANG_BACKEND, listed};
use crate::{Bypass, Flag, Role, listing};

/// The final role of a flag. For one such as `-Wp,` or `-Xclang`, it follows from the flags inside.
/// For one that no table knows, it follows from its spelling.
pub(crate) fn final_role(flag: &Flag) -> Result<Role, Bypass> {
    match flag.role {
        Role::Refused(reason) => Err(reason),
        Role::ToPreprocessor => forwarded_to_preprocessor(flag),
        Role::ToAssembler => forwarded_to_assembler(flag.value()),
        Role::ToBackend => forwarded_to_backend(flag),
        Role::Unknown if may_name_file(&flag.word) => Err(Bypass::FileNamedByFlag),
        Role::Unknown if !matches!(flag.word[1], b'f' | b'm' | b'g') => {
            Err(Bypass::UnsupportedFlag)
        }
        role => Ok(role),
    }
}

fn forwarded_to_preprocessor(flag: &Flag) -> Result<Role, Bypass> {
    let is_macro = |part: &&[u8]| part.len() > 2 && listed(&["-D*", "-U*"], part);
    match flag.value().split_str(",").collect::<Vec<_>>()[..] {
        [b"-MD" | b"-MMD", _] | [b"-MD" | b"-MMD", _, b"-MT" | b"-MQ", _]
            if flag.next_word.is_none() =>
        {
            Ok(Role::Dependencies)
        }
        [b"-P"] => Ok(Role::NoSlices),
        ref parts if parts.iter().all(is_macro) => Ok(Role::Preprocessor),
        [first, ..] if first.starts_with(b"-M") => Err(Bypass::UnsupportedDepfile),
        _ => Err(Bypass::UnsupportedFlag),
    }
}

fn forwarded_to_assembler(options: &[u8]) -> Result<Role, Bypass> {
    let mut role = Role::Plain;
    let mut options = options.split_str(",");
    while let Some(option) = options.next() {
        if listing::is_listing(option) {
            role = Role::NoSlices;
        } else if !listed(ASSEMBLER, option) {
            let writes = listed(&["-a*", "--MD*", "-MD*"], option);
            return Err(if writes {
                Bypass::SideOutput
            } else {
                Bypass::UnsupportedFlag
            });
        }
        if matches!(option, b"--defsym" | b"-I" | b"--debug-prefix-map") {
            options.next();
        }
        if listed(
            &["-g*", "--g*", "--compress*", "-L", "--keep-locals"],
            option,
        ) {
            role = Role::NoSlices;
        }
    }
    Ok(role)
}

fn forwarded_to_backend(flag: &Flag) -> Result<Role, Bypass> {
    const SIDE_EFFECTS: [&str; 9] = [
        "file", "list", "path", "dump", "print", "stats", "time-", "remark", "view",
    ];
    let option = flag.value();
    if flag.name().starts_with(b"-Xclang") {
        if option == b"-emit-pch" || listed(BACKEND_INCLUDES, option) {
            return Ok(Role::NoSlices);
        }
        if let Role::Refused(reason) = look_up(option, CLANG_BACKEND).role {
            return Err(reason);
        }
        if !listed(&["-f*", "-m*", "-W*", "-O*", "-disable-*", "-no-*"], option) {
            return Err(Bypass::UnsupportedFlag);
        }
    }
    if may_name_file(option) || SIDE_EFFECTS.iter().any(|hint| option.contains_str(hint)) {
        return Err(Bypass::FileNamedByFlag);
    }
    Ok(Role::NoSlices)
}
