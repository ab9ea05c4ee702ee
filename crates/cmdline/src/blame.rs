//! What can be said about a command that is not cached: its sources, and the flag at fault.

use bstr::{BString, ByteSlice};

use crate::flag::classify;
use crate::language::verbatim_language;
use crate::path::extension;
use crate::tables::DRIVER;
use crate::{Bypass, Invocation, Language, LinkCommand, LinkProgram, Role};

/// Each costs a parse, and few commands have more that are not macros or folders.
const MOST_TRIED: usize = 256;

/// The operands, with those that are named like sources first.
pub fn source_operands(args: &[BString]) -> Vec<BString> {
    let flags = classify(args, DRIVER).into_iter();
    let operands = flags.filter(|flag| flag.role == Role::Operand);
    let mut operands: Vec<_> = operands.map(|flag| flag.word).collect();
    let language = |it: &[u8]| Language::of_extension(extension(it)).or(verbatim_language(&[], it));
    operands.sort_by_key(|operand| language(operand).is_none());
    operands
}

/// The first flag that, all by itself, has a command refused for `reason`. A value after `=` is
/// left out, as it may be a secret.
pub fn refused_flag(program: &[u8], args: &[BString], reason: Bypass) -> Option<BString> {
    let is_refused = |words: Vec<&BString>| {
        let with = |more: &[&str]| -> Vec<BString> {
            let words = words.iter().map(|&word| word.clone());
            more.iter().map(|&word| word.into()).chain(words).collect()
        };
        let link = with(&["a.o", "-o", "a"]);
        let as_link =
            LinkProgram::named(program).map(|it| LinkCommand::parse(it, &link, &|_| None).err());
        Invocation::read(program, &with(&["-c", "a.c"]), &|_| None).err() == Some(reason)
            || as_link == Some(Some(reason))
    };
    let flags = classify(args, DRIVER);
    let suspects = flags.iter().filter(|flag| {
        !matches!(
            flag.role,
            Role::Operand | Role::Macro | Role::IncludeDir | Role::CompileOnly | Role::Output
        ) && !flag.role.is_for_depfile()
    });
    let flag = suspects
        .take(MOST_TRIED)
        .find(|it| is_refused(it.words().collect()))?;
    let text = bstr::join(" ", flag.words());
    let value = text
        .find_byte(b'=')
        .filter(|_| !text.ends_with(b"-id=uuid"));
    Some(text[..value.map_or(text.len(), |at| at + 1)].into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    #[test]
    fn the_flag_at_fault_is_named_without_its_value() {
        for (line, reason, flag) in [
            (
                "-O2 -MD -MF d -c a.c -save-temps=obj",
                Bypass::SideOutput,
                Some("-save-temps="),
            ),
            (
                "-Xclang -new -c a.c -o a.o",
                Bypass::UnsupportedFlag,
                Some("-Xclang -new"),
            ),
            ("a.o -Wl,--stats", Bypass::Unrepeatable, Some("-Wl,--stats")),
            ("-O2 -c a.c b.c", Bypass::SeveralSources, None),
        ] {
            assert_eq!(
                refused_flag(b"cc", &words(line), reason),
                flag.map(Into::into),
                "{line}"
            );
        }
    }
}
