//! The command lines of `ar` and `ranlib`.

use bstr::BString;

use super::{LinkCommand, LinkKind};
use crate::Bypass;
use crate::tables::listed;

const LONG_OPTIONS: [&str; 4] = ["--thin", "--plugin=*", "--target=*", "--format=*"];
/// Operations and modifiers that take no further argument.
const LETTERS: &[u8] = b"qrscuvDPST";

/// The letters of the short options, and the operands.
fn split(args: &[BString]) -> Result<(Vec<u8>, Vec<&BString>), Bypass> {
    let (mut letters, mut operands) = (Vec::new(), Vec::new());
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.as_slice() {
            b"--plugin" => drop(args.next()),
            b"--version" | b"--help" => return Err(Bypass::NotCompiling),
            word if listed(&LONG_OPTIONS, word) => {}
            [b'-', b'-', ..] => return Err(Bypass::UnsupportedFlag),
            [b'-', more @ ..] if operands.is_empty() => letters.extend(more),
            [b'-', ..] => return Err(Bypass::UnsupportedFlag),
            _ => operands.push(arg),
        }
    }
    Ok((letters, operands))
}

fn command(
    kind: LinkKind,
    letters: &[u8],
    archive: Option<&&BString>,
) -> Result<LinkCommand, Bypass> {
    let output = BString::clone(archive.ok_or(Bypass::NotCompiling)?);
    if letters.contains(&b'U') {
        Err(Bypass::Unrepeatable)
    } else if letters.iter().all(|letter| LETTERS.contains(letter)) {
        Ok(LinkCommand {
            kind,
            output,
            compares_times: letters.contains(&b'u'),
        })
    } else {
        Err(Bypass::UnsupportedFlag)
    }
}

pub fn parse_ar(args: &[BString]) -> Result<LinkCommand, Bypass> {
    let (mut letters, mut operands) = split(args)?;
    if letters.is_empty() && !operands.is_empty() {
        letters = operands.remove(0).to_vec();
    }
    let has = |wanted: &[u8]| letters.iter().any(|letter| wanted.contains(letter));
    match (has(b"qr"), has(b"s") && !has(b"dmptx")) {
        (true, _) => command(LinkKind::Archive, &letters, operands.first()),
        (_, true) => command(LinkKind::Index, &letters, operands.first()),
        _ => Err(Bypass::NotCompiling),
    }
}

pub fn parse_ranlib(args: &[BString]) -> Result<LinkCommand, Bypass> {
    let (letters, operands) = split(args)?;
    match operands.len() > 1 || letters.contains(&b'v') {
        true => Err(Bypass::UnsupportedFlag),
        false => command(LinkKind::Index, &letters, operands.first()),
    }
}
