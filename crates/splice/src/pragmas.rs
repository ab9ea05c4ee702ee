//! Which pragmas survive being precompiled, repeated in every part, or blanked.

use bstr::ByteSlice;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Concerns the next statement, or nothing.
    Transient,
    Silences,
    /// GCC's precompiled headers forget it, even for the templates that it surrounds.
    EnablesWarning,
    Push(Stack),
    Set(Stack),
    Pop(Stack),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stack {
    Warnings,
    Visibility,
    Options,
    Packing,
    Attributes,
}

fn kind(pragma: &[u8]) -> Kind {
    let is_word_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let words: Vec<_> = pragma.fields_with(|c| !is_word_char(c)).take(3).collect();
    match words[..] {
        [b"GCC" | b"clang", b"diagnostic", b"push"] => Kind::Push(Stack::Warnings),
        [b"GCC" | b"clang", b"diagnostic", b"pop"] => Kind::Pop(Stack::Warnings),
        [b"GCC" | b"clang", b"diagnostic", b"ignored"] => Kind::Silences,
        [b"GCC" | b"clang", b"diagnostic", _] => Kind::EnablesWarning,
        [b"GCC", b"visibility", b"push"] => Kind::Push(Stack::Visibility),
        [b"GCC", b"visibility", b"pop"] => Kind::Pop(Stack::Visibility),
        [b"GCC", b"push_options"] => Kind::Push(Stack::Options),
        [b"GCC", b"pop_options"] => Kind::Pop(Stack::Options),
        [b"GCC", b"target" | b"optimize" | b"reset_options", ..] => Kind::Set(Stack::Options),
        [b"pack", b"push", ..] => Kind::Push(Stack::Packing),
        [b"pack", b"pop", ..] => Kind::Pop(Stack::Packing),
        [b"pack", ..] => Kind::Set(Stack::Packing),
        [b"clang", b"attribute", b"push"] => Kind::Push(Stack::Attributes),
        [b"clang", b"attribute", b"pop"] => Kind::Pop(Stack::Attributes),
        [
            b"omp",
            b"declare" | b"begin" | b"end" | b"requires" | b"threadprivate",
            ..,
        ] => Kind::Unknown,
        [
            b"omp" | b"unroll" | b"nounroll" | b"ivdep" | b"once" | b"message" | b"mark",
            ..,
        ]
        | [
            b"region" | b"endregion" | b"push_macro" | b"pop_macro" | b"warning",
            ..,
        ]
        | [
            b"GCC" | b"clang",
            b"unroll" | b"ivdep" | b"novector" | b"loop",
            ..,
        ]
        | [
            b"GCC" | b"clang",
            b"system_header" | b"poison" | b"deprecated",
            ..,
        ] => Kind::Transient,
        _ => Kind::Unknown,
    }
}

/// The first pragma of a run whose effect may outlast the run. Losing one that silences a warning
/// only adds a warning, which is noticed unless the run itself `is_edited`.
pub fn first_lasting<'a>(
    pragmas: impl IntoIterator<Item = &'a [u8]>,
    is_edited: bool,
) -> Option<&'a [u8]> {
    let mut open: Vec<(Stack, &[u8])> = Vec::new();
    for pragma in pragmas {
        let innermost = |stack| open.iter().rposition(|&(pushed, _)| pushed == stack);
        match kind(pragma) {
            Kind::Transient => {}
            Kind::Silences if !is_edited || innermost(Stack::Warnings).is_some() => {}
            Kind::Push(stack) => open.push((stack, pragma)),
            Kind::Set(stack) if innermost(stack).is_some() => {}
            Kind::Pop(stack) if innermost(stack).is_some() => drop(open.remove(innermost(stack)?)),
            _ => return Some(pragma),
        }
    }
    open.first().map(|&(_, pragma)| pragma)
}

/// Whether every part can have it, at the top level.
pub fn is_repeatable(pragma: &[u8]) -> bool {
    kind(pragma) != Kind::Unknown || pragma.starts_with(b"STDC")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_popped_again_has_no_lasting_effect() {
        let lasting = |run: &'static str| first_lasting(run.split(';').map(str::as_bytes), true);
        assert_eq!(
            lasting("GCC diagnostic push;GCC diagnostic ignored \"-Wall\";GCC diagnostic pop"),
            None
        );
        assert_eq!(
            lasting("pack(push, 1);omp parallel;pack(pop);pack(2)"),
            Some(&b"pack(2)"[..])
        );
        assert!(lasting("GCC visibility push(hidden)").is_some());
        assert!(lasting("weak f").is_some());
    }
}
