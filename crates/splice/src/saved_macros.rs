//! The macros that `#pragma push_macro` may save. The preprocessor's output does not show them.

use bstr::{BString, ByteSlice};
use recut_syntax::scan::word_end;

use crate::source::{skip_space, token_end};
use crate::{Refusal, bounded, refuse};

const PUSH: &[u8] = b"push_macro";

/// Those that a file names, also in its macros and in inactive regions.
pub(crate) fn named_in(file: &[u8]) -> Result<Vec<BString>, Refusal> {
    let text = file.replace("\\\r\n", "").replace("\\\n", "");
    if !text.contains_str(PUSH) {
        return Ok(Vec::new());
    }
    bounded(text.len(), || {
        let (mut names, mut start) = (Vec::new(), skip_space(&text, 0)?);
        while start < text.len() {
            let end = token_end(&text, start)?;
            let token = &text[start..end];
            if token == PUSH || token.ends_with(b"\"") {
                for at in token.find_iter(PUSH) {
                    let Some(name) = literal_operand(&text[start + at + PUSH.len()..]) else {
                        return refuse("its headers compute a name for `#pragma push_macro`");
                    };
                    names.push(name.into());
                }
            }
            start = skip_space(&text, end)?;
        }
        Ok(names)
    })
}

/// Of `("NAME")`, whose quotes are escaped inside `_Pragma`.
fn literal_operand(text: &[u8]) -> Option<&[u8]> {
    fn after_quote(text: &[u8]) -> Option<&[u8]> {
        text.strip_prefix(b"\\").unwrap_or(text).strip_prefix(b"\"")
    }
    let inside = text.trim_ascii_start().strip_prefix(b"(")?;
    let text = after_quote(inside.trim_ascii_start())?;
    let (name, rest) = text.split_at(word_end(text, 0));
    after_quote(rest).map(|_| name)
}
