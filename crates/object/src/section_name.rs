//! What a section's name says about it.

/// Sections that compilers fill with ordinary functions and variables. Longer names come first.
const ORDINARY: &[&str] = &[
    ".text",
    ".rodata",
    ".data.rel.ro",
    ".data",
    ".bss",
    ".tdata",
    ".tbss",
    ".ltext",
    ".lrodata",
    ".ldata",
    ".lbss",
    ".sdata",
    ".sbss",
    ".srodata",
    ".gcc_except_table",
];

/// The ordinary section that `name` is, or that the linker folds it into.
pub fn family(name: &[u8]) -> Option<&'static str> {
    ORDINARY.iter().copied().find(|family| {
        name.strip_prefix(family.as_bytes())
            .is_some_and(|rest| matches!(rest.first(), None | Some(b'.')))
    })
}

pub fn is_debug(name: &[u8]) -> bool {
    name.starts_with(b".debug_") || name.starts_with(b".zdebug_")
}

pub fn is_unwind(name: &[u8]) -> bool {
    name == b".eh_frame"
}

/// The name that a section of a `.dwo` file would have in an object.
pub fn without_dwo(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".dwo").unwrap_or(name)
}
