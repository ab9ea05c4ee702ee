//! Flags that carry others to the preprocessor, the assembler or the compiler proper.

use bstr::{BString, ByteSlice};

use crate::flag::{classify, may_name_file};
use crate::tables::{ASSEMBLER, CLANG_BACKEND, DRIVER, listed};
use crate::{Bypass, Flag, Role, listing};

/// In the name of an option for the compiler proper, these hint at a further input or output.
const SIDE_EFFECTS: [&str; 9] = [
    "file", "list", "path", "dump", "print", "stats", "time-", "remark", "view",
];

fn is_for_cc1(flag: &Flag) -> bool {
    flag.role == Role::ToBackend && flag.name().starts_with(b"-Xclang")
}

/// Gives each flag its final role.
pub(crate) fn settle_roles(flags: &mut [Flag]) -> Result<(), Bypass> {
    let (mut for_cc1, others): (Vec<_>, Vec<_>) = flags.iter_mut().partition(|it| is_for_cc1(it));
    // The value of one such option follows the next `-Xclang`.
    let words: Vec<BString> = for_cc1.iter().map(|it| it.value().into()).collect();
    let mut carriers = for_cc1.iter_mut();
    for option in classify(&words, CLANG_BACKEND) {
        let role = forwarded_to_cc1(&option)?;
        let own = carriers.by_ref().take(option.words().count());
        own.for_each(|carrier| carrier.role = role);
    }
    for flag in others {
        flag.role = final_role(flag)?;
    }
    Ok(())
}

/// The final role of a flag. For one such as `-Wp,`, it follows from the flags inside.
/// For one that no table knows, it follows from its spelling.
pub(crate) fn final_role(flag: &Flag) -> Result<Role, Bypass> {
    match flag.role {
        Role::Refused(reason) => Err(reason),
        Role::ToPreprocessor => forwarded_to_preprocessor(flag),
        Role::ToAssembler => forwarded_to_assembler(flag.value()),
        Role::ToBackend if is_for_cc1(flag) => {
            forwarded_to_cc1(&classify(&[flag.value().into()], CLANG_BACKEND)[0])
        }
        Role::ToBackend => without_side_effect(flag.value()).map(|()| Role::NoSlices),
        Role::NoSlices if flag.name() == b"-fplugin-arg-" && may_name_file(&flag.word) => {
            Err(Bypass::FileNamedByFlag)
        }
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
        ref parts => {
            // The probe shows these to the compiler proper, and so finds a forced include.
            let words: Vec<BString> = parts.iter().map(|&it| it.into()).collect();
            let is_harmless = |it: &Flag| match it.role {
                Role::Plain => listed(&["-W*", "-w", "-std=*", "-pedantic*"], &it.word),
                Role::Unknown => it.word.starts_with(b"-f") && !may_name_file(&it.word),
                role => role.is_preprocessor_only() && role != Role::ForModules,
            };
            let are_harmless = classify(&words, DRIVER).iter().all(is_harmless);
            are_harmless
                .then_some(Role::NoSlices)
                .ok_or(Bypass::UnsupportedFlag)
        }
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
        if listed(&["-g*", "--g*", "-L", "--keep-locals"], option) {
            role = Role::NoSlices;
        }
    }
    Ok(role)
}

/// The probe shows the option too, and is judged for slices by that.
fn forwarded_to_cc1(option: &Flag) -> Result<Role, Bypass> {
    let word = option.word.as_slice();
    match option.role {
        Role::Refused(reason) => Err(reason),
        _ if listed(&["-include", "-include-pch"], word) => Ok(Role::BackendInclude),
        _ if word == b"-mllvm" => without_side_effect(option.value()).map(|()| Role::NoSlices),
        _ if word.starts_with(b"-plugin-arg-") => {
            without_side_effect(&[b"=", option.value()].concat()).map(|()| Role::NoSlices)
        }
        _ if listed(&["-emit-pch", "-add-plugin"], word) => Ok(Role::NoSlices),
        Role::Plugin | Role::NamedInput | Role::Macro | Role::IncludeDir => Ok(Role::NoSlices),
        Role::Plain if !listed(&["-E", "-dD"], word) => Ok(Role::Plain),
        _ if listed(&["-f*", "-m*", "-no-*"], word) => {
            without_side_effect(word).map(|()| Role::Plain)
        }
        _ => Err(Bypass::UnsupportedFlag),
    }
}

fn without_side_effect(option: &[u8]) -> Result<(), Bypass> {
    match may_name_file(option) || SIDE_EFFECTS.iter().any(|hint| option.contains_str(hint)) {
        true => Err(Bypass::FileNamedByFlag),
        false => Ok(()),
    }
}
