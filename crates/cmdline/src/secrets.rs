//! Command lines that must not be written to disk.

use bstr::ByteSlice;

use crate::flag::classify;
use crate::tables::DRIVER;
use crate::{Flag, Invocation, LinkCall, Role};

const TELLING_WORDS: [&str; 11] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "PASS",
    "KEY",
    "APIKEY",
    "AUTH",
    "CREDENTIAL",
    "CREDENTIALS",
];
/// Shorter values are switches and sizes.
const SHORTEST_SECRET: usize = 4;
/// A shorter value may equal that of an innocent variable by chance.
const SHORTEST_COPY: usize = 8;

fn sounds_secret(name: &[u8]) -> bool {
    let is_telling = |word: &[u8]| {
        let mut telling = TELLING_WORDS.iter();
        telling.any(|telling| word.eq_ignore_ascii_case(telling.as_bytes()))
    };
    name.split_str("_").any(is_telling)
}

impl Invocation {
    /// Whether a macro is named like a secret, holds a URL with a password or repeats one of the
    /// caller's `variables`, or any flag holds a variable that is named like a secret.
    pub fn may_hold_secret<'a>(
        &self,
        variables: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> bool {
        may_hold_secret(&self.flags, variables)
    }
}

impl LinkCall {
    /// As for a compile. Build systems pass macros to links too, and `--defsym` is much like one.
    pub fn may_hold_secret<'a>(
        &self,
        variables: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> bool {
        may_hold_secret(&classify(&self.args(), DRIVER), variables)
    }
}

fn may_hold_secret<'a>(
    flags: &[Flag],
    variables: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
) -> bool {
    let values = |role| {
        flags
            .iter()
            .filter(move |it| it.role == role)
            .map(Flag::value)
    };
    let forwarded = values(Role::Preprocessor).flat_map(|list| {
        let parts = list.split_str(",");
        parts.filter_map(|part| part.strip_prefix(b"-D"))
    });
    let words = || flags.iter().flat_map(Flag::words);
    let symbols = words().filter_map(|word| word.split_once_str("defsym"));
    let symbols = symbols.filter_map(|(_, definition)| definition.get(1..));
    let macros: Vec<_> = values(Role::Macro)
        .chain(forwarded)
        .chain(symbols)
        .filter_map(|definition| definition.split_once_str("="))
        .map(|(name, value)| (name, value.trim_with(|c| c == '"')))
        .filter(|(_, value)| value.len() >= SHORTEST_SECRET)
        .collect();
    let is_copied = |(name, value): (&[u8], &[u8])| match value {
        [b'/', ..] => false,
        _ if value.len() >= SHORTEST_SECRET && sounds_secret(name) => {
            words().any(|word| word.contains_str(value))
        }
        _ => value.len() >= SHORTEST_COPY && macros.iter().any(|it| it.1 == value),
    };
    let is_secret = |&(name, value): &(&[u8], &[u8])| {
        sounds_secret(name) || value.contains_str("://") && value.contains(&b'@')
    };
    macros.iter().any(is_secret) || variables.into_iter().any(is_copied)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    #[test]
    fn secrets_are_told_from_ordinary_flags() {
        let variables = [
            ("CI_TOKEN", "hunter2"),
            ("LICENCE", "0123-4567"),
            ("HOME", "/home/somebody"),
        ];
        for (flags, is_secret) in [
            ("-DAPI_KEY=\"abcd\"", true),
            ("-Wp,-DA,-Dpassword=abcd", true),
            ("-DURL=https://me:abcd@host", true),
            ("-DHEADER=Bearer.hunter2", true),
            ("-D SERIAL=\"0123-4567\"", true),
            ("-DKEY_BITS=256 -DMONKEY=business", false),
            ("-DROOT=\"/home/somebody\" -DNAMESPACE=onnx_torch", false),
        ] {
            let call = Invocation::parse(&words(&format!("-c a.c {flags}"))).unwrap();
            let variables = variables.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
            assert_eq!(call.may_hold_secret(variables), is_secret, "{flags}");
        }
    }
}
