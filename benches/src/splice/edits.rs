//! Seeded edits to a source's functions, which show when they run and change nothing else.

use fastrand::Rng;

use crate::outline::{Outline, Place, Shape};
use crate::tokens::closing;

/// The descriptor on which an edited function announces itself, once.
pub const TRACE_DESCRIPTOR: u32 = 9;
/// Followed by the edit's number, and the end of the comment.
const OPEN: &str = "/*<edit";
const CLOSE: &str = "/*edit>*/";

/// A system call needs no header, and leaves the program's own output alone.
fn announcement(number: usize) -> String {
    format!(
        "{{ static char seen; long call = 1; if (!seen) {{ seen = 1; __asm__ volatile(\"syscall\" : \
         \"+a\"(call) : \"D\"({TRACE_DESCRIPTOR}L), \"S\"(\"{number:07}\\n\"), \"d\"(8L) : \"rcx\", \"r11\", \"memory\"); }} }}"
    )
}

/// The new text, unless the source has no function.
pub fn edit(text: &str, number: usize, random: &mut Rng) -> Option<String> {
    let marked = |inner: &str| format!("{OPEN}{number:07}*/{inner}{CLOSE}");
    let outline = Outline::new(text);
    let sites: Vec<_> = outline
        .declarations
        .iter()
        .filter(|it| it.shape == Shape::Function && !outline.introduced_by(it, "constexpr"))
        .filter(|it| {
            !text[..outline.bytes(&it.tokens).start]
                .rsplit(CLOSE)
                .next()
                .is_some_and(|it| it.contains(OPEN))
        })
        .filter_map(|function| {
            let is_body = |&at: &usize| {
                outline.code[at].text == "{"
                    && closing(&outline.code, at) + 1 == function.tokens.end
            };
            let body = outline.code[function.tokens.clone().find(is_body)?].end();
            Some((outline.bytes(&function.tokens).start, body, function.place))
        })
        .collect();
    let (start, body, place) = random.choice(sites)?;
    let mut new = text.to_owned();
    match random.u8(..5) {
        0 if text.contains(CLOSE) => return Some(undo_one(text, random)),
        1 if place == Place::Namespace => {
            new.insert_str(body, &marked(&format!("added_{number}();")));
            let helper = format!(
                "static void added_{number}(void) {{\n{}\n}}\n",
                announcement(number)
            );
            new.insert_str(start, &marked(&helper));
        }
        2 => new.insert_str(
            body,
            &marked(&format!("{{ volatile int idle = {number}; (void)idle; }}")),
        ),
        3 => new.insert_str(body, &marked(&format!("\n{}\n", announcement(number)))),
        _ => new.insert_str(body, &marked(&announcement(number))),
    }
    Some(new)
}

/// Takes out all that one earlier edit put in.
fn undo_one(text: &str, random: &mut Rng) -> String {
    let starts: Vec<_> = text.match_indices(OPEN).map(|(at, _)| at).collect();
    let mark = &text[starts[random.usize(..starts.len())]..][..OPEN.len() + 7];
    let mut new = text.to_owned();
    while let Some(start) = new.find(mark)
        && let Some(length) = new[start..].find(CLOSE)
    {
        new.replace_range(start..start + length + CLOSE.len(), "");
    }
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edit_can_be_undone() {
        let (original, mut random) = (
            "int f() { return 1; }\nstruct A { void g() {} };\n",
            Rng::with_seed(1),
        );
        let mut text = original.to_owned();
        for number in 0..20 {
            let edited = edit(&text, number, &mut random).unwrap();
            assert_ne!(edited, text);
            text = edited;
        }
        while text.contains(CLOSE) {
            text = undo_one(&text, &mut random);
        }
        assert_eq!(text, original);
    }
}
