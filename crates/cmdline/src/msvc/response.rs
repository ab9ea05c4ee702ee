//! Response files as Windows tools write them.

use bstr::BString;

/// `None` for text that is damaged, or that versions of the driver may read differently.
pub(crate) fn split(text: &[u8]) -> Option<Vec<BString>> {
    match text {
        [0xff, 0xfe, rest @ ..] => split_words(&from_utf16(rest, u16::from_le_bytes)?),
        [0xfe, 0xff, rest @ ..] => split_words(&from_utf16(rest, u16::from_be_bytes)?),
        _ => split_words(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)),
    }
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<Vec<u8>> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let units: Vec<_> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok().map(String::into_bytes)
}

/// Backslashes are plain unless a quote follows them. Within quotes, `""` is a quote too.
fn split_words(mut text: &[u8]) -> Option<Vec<BString>> {
    let mut words = Vec::new();
    let mut word: Option<BString> = None;
    let mut is_quoted = false;
    loop {
        let length = match text {
            [] => break,
            [0, ..] => return None,
            [b' ' | b'\t' | b'\r' | b'\n', ..] if !is_quoted => {
                words.extend(word.take());
                1
            }
            _ => read_piece(text, word.get_or_insert_default(), &mut is_quoted),
        };
        text = &text[length..];
    }
    words.extend(word);
    (!is_quoted && words.iter().all(|word| !word.is_empty())).then_some(words)
}

/// Returns how many bytes it took.
fn read_piece(text: &[u8], word: &mut BString, is_quoted: &mut bool) -> usize {
    let backslashes = text.iter().take_while(|&&byte| byte == b'\\').count();
    match &text[backslashes..] {
        [b'"', ..] if backslashes > 0 => {
            let escapes_quote = backslashes % 2;
            word.extend_from_slice(&text[..backslashes / 2]);
            word.extend_from_slice(&b"\""[..escapes_quote]);
            backslashes + escapes_quote
        }
        [b'"', b'"', ..] if *is_quoted => {
            word.push(b'"');
            2
        }
        [b'"', ..] => {
            *is_quoted = !*is_quoted;
            1
        }
        _ => {
            let length = backslashes.max(1);
            word.extend_from_slice(&text[..length]);
            length
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backslashes_matter_only_before_quotes() {
        let words = split(br#"a\b\\ "c d\\" e\"f "g""h" 'i j'"#).unwrap();
        assert_eq!(words, [r"a\b\\", r"c d\", "e\"f", "g\"h", "'i", "j'"]);
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        for text in [
            &b"\xff\xfe\xe9\0 \0b\0"[..],
            b"\xfe\xff\0\xe9\0 \0b",
            b"\xef\xbb\xbf\xc3\xa9\r\nb",
        ] {
            assert_eq!(split(text).unwrap(), ["é", "b"]);
        }
    }

    #[test]
    fn doubtful_text_is_refused() {
        for text in [
            &b"\xff\xfea"[..],
            b"\xff\xfe\0\xd8",
            b"a\0",
            b"\"a",
            b"a \"\"",
        ] {
            assert_eq!(split(text), None, "{text:?}");
        }
    }
}
