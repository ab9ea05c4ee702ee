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

/// Clang's record of one variable for AddressSanitizer. It is linked to that variable's section.
pub const REDZONE_RECORD: &[u8] = b"asan_globals";

/// The lists by which GCC has all variables registered with AddressSanitizer, and unregistered.
pub fn registers_redzones(name: &[u8]) -> bool {
    name == REDZONE_RECORD || name == b".init_array.00099" || name == b".fini_array.00099"
}

pub fn is_unwind(name: &[u8]) -> bool {
    name == b".eh_frame"
}

/// The name that a section of a `.dwo` file would have in an object.
pub fn without_dwo(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".dwo").unwrap_or(name)
}
