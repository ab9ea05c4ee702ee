//! In a template's `__PRETTY_FUNCTION__`, GCC spells a type such as `Box<T*>` as the first
//! declaration did that formed it, used or not. With another one first, it reads `Box<U*>`.
//! GCC also numbers `auto` parameters through the unit: `auto:1`, `auto:2`.

use bstr::ByteSlice;
use memchr::memmem::Finder;
use recut_syntax::Names;
use recut_syntax::scan::{is_word_byte, word_end, words};
use recut_syntax::template_ids::template_ids;
use rustc_hash::FxHashSet;

use crate::evidence::applied::Applied;

/// The templates whose spelling may have changed, gathered from both texts, to look for in an
/// object.
#[derive(Default)]
pub struct Spellings {
    is_any: bool,
    has_auto: bool,
    names: FxHashSet<Vec<u8>>,
    /// Templates whose default arguments may now be printed, or no longer.
    with_defaults: FxHashSet<Vec<u8>>,
    /// Function templates whose types were all formed before the change.
    pub earlier: FxHashSet<Vec<u8>>,
}

/// Whether the object holds a signature that some change of unused code may spell differently.
pub fn has_unstable_signature(object: &[u8]) -> bool {
    let any_change = Spellings {
        is_any: true,
        has_auto: true,
        ..Spellings::default()
    };
    any_change.find(object).is_some()
}

impl Spellings {
    pub fn add(&mut self, applied: &Applied, names: &Names) {
        self.is_any |= applied.is_any;
        self.has_auto |= applied.has_auto;
        let spelled = applied.names.iter().map(|&name| names.text(name).to_vec());
        self.names.extend(spelled);
    }

    pub fn add_template(&mut self, name: &[u8]) {
        self.with_defaults.insert(name.to_vec());
    }

    /// A signature in the object that the change may spell differently.
    pub fn find<'a>(&self, object: &'a [u8]) -> Option<&'a [u8]> {
        let is_changed = |name: &[u8]| self.is_any || self.names.contains(name);
        let (mut strings, with) = (object.split(|&byte| byte == 0), Finder::new(" [with "));
        strings.find_map(|text| {
            let applies = |name: &Vec<u8>| template_ids(text, name).next().is_some();
            if text.contains(&b'(') && self.with_defaults.iter().any(applies) {
                return Some(text);
            }
            let (signature, arguments) = text.split_at(with.find(text)?);
            let arguments = &arguments[with.needle().len()..];
            let own_name = signature
                .split_str("(")
                .next()
                .and_then(|it| words(it).last());
            if own_name.is_some_and(|name| self.earlier.contains(name)) {
                return None;
            }
            // What stands before each ` = ` is written as in the template.
            let parameters = arguments
                .split_str("; ")
                .filter_map(|it| it.rsplit_once_str(" = "));
            let written = bstr::join(
                "; ",
                std::iter::once(signature).chain(parameters.map(|it| it.0)),
            );
            let mut others = other_templates(&written, arguments).into_iter();
            let is_renumbered = self.has_auto && text.contains_str("auto:");
            (is_renumbered || others.any(is_changed)).then_some(signature)
        })
    }
}

/// The templates that a signature names with arguments. It leaves out the primary template that the
/// function is a member of, because the class's own head always forms that type first.
fn other_templates<'a>(signature: &'a [u8], arguments: &[u8]) -> Vec<&'a [u8]> {
    let mut applied: Vec<(&[u8], &[u8])> = Vec::new();
    let mut open = Vec::new();
    let mut own = None;
    for (at, &byte) in signature.iter().enumerate() {
        if byte == b'<' {
            let before = signature[..at].iter().rev();
            let start = at - before.take_while(|&&it| is_word_byte(it)).count();
            open.push((start, at));
        } else if byte == b'>'
            && let Some((start, less)) = open.pop().filter(|(start, less)| start < less)
        {
            let whole = &signature[start..=at];
            applied.push((&signature[start..less], whole));
            let mut listed = signature[less + 1..at].split_str(", ");
            let is_parameter =
                |name: &[u8]| arguments.contains_str([name.trim_ascii(), b" = "].concat());
            if names_member_function(&signature[at + 1..]) && listed.all(is_parameter) {
                own = Some(whole);
            }
        }
    }
    // A `<` that is never closed may be a comparison, and then the brackets cannot be matched.
    let unclosed = open.iter().map(|&(start, less)| &signature[start..less]);
    let others = applied.iter().filter(|it| Some(it.1) != own).map(|it| it.0);
    let names = others.chain(unclosed);
    names
        .filter(|&it| !it.is_empty() && it != b"operator")
        .collect()
}

fn names_member_function(rest: &[u8]) -> bool {
    rest.strip_prefix(b"::").is_some_and(|name| {
        let name = name.strip_prefix(b"~").unwrap_or(name);
        let end = word_end(name, 0);
        name[..end] == *b"operator" || name.get(end) == Some(&b'(')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_primary_templates_own_type_is_safe() {
        for (signature, expected) in [
            ("List<T, A>& List<T, A>::operator<<(int)", ""),
            ("void List<T, A>::add(const Box<T*>&)", "Box"),
            ("void List<T, true>::add(T)", "List"),
            ("typename List<A>::type first(T)", "List"),
        ] {
            let found = other_templates(signature.as_bytes(), b"T = int; A = long]");
            assert_eq!(found.concat().as_bstr(), expected, "{signature}");
        }
    }
}
