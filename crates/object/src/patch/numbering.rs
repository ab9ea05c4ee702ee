//! Compilers name some local entities by counting through the unit, such as `count.1`, `$_2` or a
//! lambda. In a patch, the same name may then stand for another entity than in the base.

use memchr::memmem;

/// Whether a local symbol's name may depend on what else the unit holds.
pub fn is_numbered(name: &[u8]) -> bool {
    match name.strip_prefix(b"_Z") {
        _ if name.iter().any(|byte| b".$".contains(byte)) || runs_initialisers(name) => true,
        Some(mangled) => has_unnamed_type(mangled),
        // The compiler's own helpers, such as `__tcf_0`. There is only one of each for thread-locals.
        None => name.starts_with(b"__") && !name.starts_with(b"__tls_"),
    }
}

/// Whether the compiler made this function to initialise or destroy the unit's variables.
pub fn runs_initialisers(name: &[u8]) -> bool {
    let prefixes = ["_GLOBAL__", "__cxx_global_var_init"];
    prefixes.iter().any(|it| name.starts_with(it.as_bytes()))
        || memmem::find(name, b"__static_initialization_and_destruction_").is_some()
}

/// `Ut`, a number and `_`; or `Ul`, a lambda's parameters, `E`, a number and `_`.
fn has_unnamed_type(mangled: &[u8]) -> bool {
    let ends = |at: usize| mangled[at..].iter().find(|it| !it.is_ascii_digit()) == Some(&b'_');
    let starts = |kind| {
        memchr::memchr_iter(b'U', mangled).filter(move |&at| mangled.get(at + 1) == Some(&kind))
    };
    starts(b't').any(|at| ends(at + 2))
        || starts(b'l').next().is_some_and(|start| {
            (start..mangled.len()).any(|at| mangled[at] == b'E' && ends(at + 1))
        })
}

/// What all the names have in common that one entity can get.
pub fn without_numbers(name: &[u8]) -> Vec<u8> {
    let is_kept = |byte: &u8| !byte.is_ascii_digit() && *byte != b'.';
    name.iter().copied().filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_with_a_count_are_numbered() {
        for (name, expected) in [
            ("count.1", true),
            ("_ZNK3$_0clEv", true),
            ("_ZZ1fvENKUlvE0_clEv", true),
            ("_ZN1AUt_3getEv", true),
            ("__tcf_0", true),
            ("_Z41__static_initialization_and_destruction_0ii", true),
            ("_ZL5Utilsv", false),
            ("_ZZ1fvE5count", false),
            ("__tls_init", false),
            ("helper", false),
        ] {
            assert_eq!(is_numbered(name.as_bytes()), expected, "{name}");
        }
    }
}
