//! Seeded edits to a source's functions, which leave the program's output as it is.

use fastrand::Rng;

use crate::outline::{Outline, Place, Shape};
use crate::tokens::closing;

/// The descriptor on which an edited function announces itself, once.
pub const TRACE_DESCRIPTOR: u32 = 9;
/// Followed by the edit's number, and the end of the comment.
const OPEN: &str = "/*<edit";
const CLOSE: &str = "/*edit>*/";

/// What an edit adds.
#[derive(Clone, Copy)]
pub enum Statements {
    /// One that shows when it runs.
    Announcing,
    /// Counters, calls and code that could throw, as users write them.
    Ordinary { is_cxx: bool },
}

impl Statements {
    fn draw(self, number: usize, random: &mut Rng) -> String {
        let Self::Ordinary { is_cxx } = self else {
            return announcement(number);
        };
        let never = "static volatile int never; if (never)";
        match random.u8(..if is_cxx { 5 } else { 2 }) {
            0 => format!("{{ static volatile int calls = {number}; calls = calls + 1; }}"),
            1 => format!("{{ {never} {{ __builtin_printf(\"%d %f\", __LINE__, {number}.5); }} }}"),
            2 => format!("{{ {never} {{ delete new int({number}); }} }}"),
            3 => format!("{{ auto next = [](int n) {{ return n + {number}; }}; (void)next(1); }}"),
            _ => format!("{{ {never} {{ __builtin_printf(\"edit {number}\"); }} }}"),
        }
    }
}

/// A system call needs no header, and leaves the program's own output alone.
fn announcement(number: usize) -> String {
    format!(
        "{{ static char seen; long call = 1; if (!seen) {{ seen = 1; __asm__ volatile(\"syscall\" : \
         \"+a\"(call) : \"D\"({TRACE_DESCRIPTOR}L), \"S\"(\"{number:07}\\n\"), \"d\"(8L) : \"rcx\", \"r11\", \"memory\"); }} }}"
    )
}

/// The new text, unless the file has no function that `is_wanted`, by its class and its name.
pub fn edit(
    text: &str,
    number: usize,
    statements: Statements,
    is_wanted: impl Fn(Option<&str>, &str) -> bool,
    random: &mut Rng,
) -> Option<String> {
    let marked = |inner: &str| format!("{OPEN}{number:07}*/{inner}{CLOSE}");
    let outline = Outline::new(text);
    let sites: Vec<_> = outline
        .declarations
        .iter()
        .filter(|it| it.shape == Shape::Function && !outline.introduced_by(it, "constexpr"))
        // `struct Function<R(Args...)> {` looks like one.
        .filter(|it| !outline.introduced_by(it, "struct") && !outline.introduced_by(it, "class"))
        .filter(|it| is_wanted(it.owner, it.name.unwrap_or_default()))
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
    let (mut new, statement) = (text.to_owned(), statements.draw(number, random));
    match random.u8(..5) {
        0 if text.contains(CLOSE) => return Some(undo_one(text, random)),
        1 if place == Place::Namespace => {
            new.insert_str(body, &marked(&format!("added_{number}();")));
            let helper = format!("static inline void added_{number}(void) {{\n{statement}\n}}\n");
            new.insert_str(start, &marked(&helper));
        }
        2 => new.insert_str(
            body,
            &marked(&format!("{{ volatile int idle = {number}; (void)idle; }}")),
        ),
        3 => new.insert_str(body, &marked(&format!("\n{statement}\n"))),
        _ => new.insert_str(body, &marked(&statement)),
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

/// The reason for not splicing, without names and numbers.
pub fn kind_of(reason: &str) -> String {
    let own = reason
        .rsplit_once("not spliced because ")
        .map_or(reason, |(_, own)| own);
    let own = own.split(": ").next().unwrap_or(own);
    let is_particular =
        |word: &str| word.contains(|c: char| c.is_ascii_digit() || "`_/(.".contains(c));
    let words = own
        .split(' ')
        .map(|word| if is_particular(word) { "…" } else { word });
    words.collect::<Vec<_>>().join(" ")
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
            let edited = edit(
                &text,
                number,
                Statements::Announcing,
                |_, _| true,
                &mut random,
            )
            .unwrap();
            assert_ne!(edited, text);
            text = edited;
        }
        while text.contains(CLOSE) {
            text = undo_one(&text, &mut random);
        }
        assert_eq!(text, original);
    }
}
