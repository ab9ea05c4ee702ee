//! The statements in which two bodies of a function differ. The others instantiate what they did.

use recut_syntax::{Language, Name, Names, Tokens};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::change::delta::deadline;
use crate::unit::Entry;

/// The names in those statements, for the old body and for the new.
pub fn differing_names(
    bodies: [&Entry; 2],
    language: Language,
    names: &Names,
) -> Option<[Vec<Name>; 2]> {
    let [old, new] = bodies.map(|entry| Tokens::new(entry.text(), language).ok());
    let tokens = [old?, new?];
    let spellings = [0, 1].map(|side| tokens[side].spellings().collect::<Vec<_>>());
    let statements = [0, 1].map(|side| {
        let ends = |token: &&[u8]| matches!(*token, b";" | b"{" | b"}");
        spellings[side].split_inclusive(ends).collect::<Vec<_>>()
    });
    // `__LINE__` makes all later statements differ, but only in the arguments of calls.
    let keys = [0, 1].map(|side| {
        statements[side]
            .iter()
            .map(|it| without_line_numbers(it))
            .collect::<Vec<_>>()
    });
    let mut found = [Vec::new(), Vec::new()];
    for op in capture_diff_slices_deadline(Algorithm::Myers, &keys[0], &keys[1], deadline()) {
        let ranges = [op.old_range(), op.new_range()];
        for (side, range) in ranges
            .into_iter()
            .enumerate()
            .filter(|_| op.tag() != DiffTag::Equal)
        {
            let words = statements[side][range].iter().copied().flatten();
            found[side].extend(words.filter_map(|word| names.find(word)));
        }
    }
    Some(found)
}

/// Leaves out the strings, and each number that follows one or a cast to `uint32_t`, as a line
/// number follows its file's name.
fn without_line_numbers<'a>(statement: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let is_string = |token: &[u8]| token.starts_with(b"\"");
    let is_line = |at: usize| {
        statement[at][0].is_ascii_digit()
            && match statement[..at] {
                [.., file, b","] => is_string(file),
                [.., b"uint32_t", b">", b"("] => true,
                _ => false,
            }
    };
    let kept = (0..statement.len()).filter(|&at| !is_string(statement[at]) && !is_line(at));
    kept.map(|at| statement[at]).collect()
}
