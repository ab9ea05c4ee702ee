//! The syntax of `ccache.conf`: `key = value` lines, comments, and indented lines that continue a value.

use std::ffi::{OsStr, OsString};
use std::ops::Range;

use recut_system as os;

use super::Key;
use crate::Caller;
use crate::text_file::TextFile;

pub(super) struct Assignment {
    /// `None` for a line without one.
    pub name: Option<String>,
    pub value: OsString,
    /// Each with its line break.
    pub lines: Vec<Range<usize>>,
}

pub(crate) fn split(text: &[u8]) -> Option<(String, &OsStr)> {
    let at = text.iter().position(|&byte| byte == b'=')?;
    let name = String::from_utf8_lossy(&text[..at]).trim().to_owned();
    Some((name, os::text(trim(&text[at + 1..]))))
}

/// Also removes the spaces that come with text copied from a web page.
fn trim(text: &[u8]) -> &[u8] {
    str::from_utf8(text).map_or(text.trim_ascii(), |text| text.trim().as_bytes())
}

/// Where a `#` follows a space, outside any quotes that the value begins with.
fn hash_signs(value: &[u8]) -> impl Iterator<Item = usize> {
    let closing = match value {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.iter().position(|byte| byte == quote),
        _ => None,
    };
    let follows_space = |at: usize| at == 0 || value[at - 1].is_ascii_whitespace();
    (closing.unwrap_or(0)..value.len()).filter(move |&at| value[at] == b'#' && follows_space(at))
}

/// Drops a trailing comment, which ccache would take as part of the value. A `#` with no space
/// after it stays, since `bug #5` may be a folder's name.
fn without_comment(value: &OsStr) -> &OsStr {
    let value = value.as_encoded_bytes();
    let stands_alone = |at: &usize| value.get(at + 1).is_none_or(u8::is_ascii_whitespace);
    let end = hash_signs(value).find(stands_alone);
    os::text(trim(&value[..end.unwrap_or(value.len())]))
}

pub(super) fn may_end_in_comment(value: &OsStr) -> bool {
    hash_signs(value.as_encoded_bytes()).next().is_some()
}

pub(super) fn parse(file: &TextFile) -> Vec<Assignment> {
    let mut assignments: Vec<Assignment> = Vec::new();
    let mut end = 0;
    let last_of_line = file.line_break().last();
    for line in file
        .bytes
        .split_inclusive(|byte| Some(byte) == last_of_line)
    {
        let place = end..end + line.len();
        end = place.end;
        let text = trim(line);
        if text.is_empty() || text.starts_with(b"#") {
            continue;
        }
        let assigned = split(text).map(|(name, value)| (name, without_comment(value)));
        // Older versions of ccache have no continuation lines, and their files may be indented.
        let is_known = (assigned.as_ref()).is_some_and(|(name, _)| Key::named(name).is_some());
        match assignments.last_mut() {
            Some(last) if line[0].is_ascii_whitespace() && !is_known => {
                last.value
                    .push(if last.value.is_empty() { "" } else { " " });
                last.value.push(without_comment(os::text(text)));
                last.lines.push(place);
            }
            _ => assignments.push(Assignment {
                value: assigned.as_ref().map(|it| it.1.into()).unwrap_or_default(),
                name: assigned.map(|(name, _)| name),
                lines: vec![place],
            }),
        }
    }
    assignments
}

/// The file with `key` set, and every line about anything else as it was.
pub(super) fn with_value(file: &TextFile, key: &Key, value: &OsStr) -> Vec<u8> {
    let text = value.as_encoded_bytes();
    let quote: &[u8] = match may_end_in_comment(value) {
        true if text.contains(&b'"') => b"'",
        true => b"\"",
        false => b"",
    };
    let line = [key.name.as_bytes(), b" = ", quote, text, quote].concat();
    let mut old = parse(file);
    old.retain(|it| it.name.as_deref() == Some(key.name));
    if old.is_empty() {
        return file.with_line(&line);
    }
    let mut bytes = file.bytes.clone();
    let places = old.into_iter().flat_map(|assignment| assignment.lines);
    let places: Vec<_> = places.collect();
    for place in places[1..].iter().rev() {
        bytes.drain(place.clone());
    }
    bytes.splice(places[0].clone(), [&line, file.line_break()].concat());
    bytes
}

/// ccache would take the quotes for part of a folder's name, which nobody means.
pub(super) fn unquote(value: &OsStr) -> &OsStr {
    match value.as_encoded_bytes() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => os::text(inner),
        [b'\'', inner @ .., b'\''] if !inner.contains(&b'\'') => os::text(inner),
        _ => value,
    }
}

/// Replaces `$NAME`, `${NAME}` and `$$`.
pub(super) fn expand(value: &OsStr, caller: &Caller) -> Result<OsString, &'static str> {
    let mut expanded = OsString::new();
    let mut rest = value.as_encoded_bytes();
    while let Some(at) = rest.iter().position(|&byte| byte == b'$') {
        expanded.push(os::text(&rest[..at]));
        rest = &rest[at + 1..];
        let is_braced = rest.starts_with(b"{");
        let start = usize::from(is_braced);
        let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let (name, after) =
            rest[start..].split_at(rest[start..].iter().take_while(in_name).count());
        if name.is_empty() && !is_braced {
            expanded.push("$");
            rest = rest.strip_prefix(b"$").unwrap_or(rest);
            continue;
        }
        rest = match is_braced {
            true => after.strip_prefix(b"}").ok_or("a } after ${NAME")?,
            false => after,
        };
        let found = caller.variable(os::text(name));
        expanded.push(found.ok_or("that every $VARIABLE in it is set")?);
    }
    expanded.push(os::text(rest));
    Ok(expanded)
}
