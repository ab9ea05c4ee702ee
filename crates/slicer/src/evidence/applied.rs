//! Finds the types such as `Box<T*>` that changed code may be the first to form. GCC's spelling of
//! a signature depends on which declaration formed them first, so the guard looks for them in the
//! object.

use bstr::ByteSlice;
use recut_syntax::{Flags, Language, Name};
use rustc_hash::FxHashSet;

use crate::unit::{Index, Unit};

/// The templates that changed code may apply to template parameters.
#[derive(Clone, Default)]
pub struct Applied {
    pub is_any: bool,
    pub has_auto: bool,
    pub names: FxHashSet<Name>,
}

impl Applied {
    /// A changed template can form any type. Other changed code can only instantiate a class, which
    /// forms the types in that class's member templates.
    pub fn by(unit: &Unit, context: impl Iterator<Item = Index>, affected: &[bool]) -> Self {
        let mut applied = Self::default();
        if unit.options.clang || unit.language == Language::C {
            return applied;
        }
        let mut pending = Vec::new();
        for index in context {
            let entry = unit.entry(index);
            let has_template = || {
                entry.has(Flags::TEMPLATED)
                    || entry.has(Flags::UNNAMED_TYPE) && may_have_generic_lambda(entry.text())
            };
            applied.is_any |= affected[index as usize] && has_template();
            applied.has_auto |= affected[index as usize] && has_auto_parameter(entry.text());
            let members = unit.members(index).map(|member| unit.entry(member));
            pending.extend(
                members
                    .chain([entry])
                    .filter(|it| it.has(Flags::MEMBER_TEMPLATE)),
            );
        }
        while let Some(entry) = pending.pop() {
            for name in entry.mentioned_names() {
                if applied.names.insert(name) {
                    let declared = unit.providers(name).map(|it| unit.entry(it.0));
                    pending.extend(declared.filter(|it| it.has(Flags::ALIAS)));
                }
            }
        }
        applied
    }

    pub fn is_empty(&self) -> bool {
        !self.is_any && !self.has_auto && self.names.is_empty()
    }
}

fn may_have_generic_lambda(text: &[u8]) -> bool {
    has_auto_parameter(text)
        || text
            .find_iter("]")
            .any(|at| text[at + 1..].trim_ascii_start().starts_with(b"<"))
}

/// `auto` stands in parentheses or in a template's head. A loop's variable passes for one too.
fn has_auto_parameter(text: &[u8]) -> bool {
    text.find_iter("auto").any(|at| {
        let mut before = text[..at].iter().rev();
        let opener = before.find(|byte| b"(,<>;{}".contains(byte));
        opener.is_some_and(|byte| b"(,<>".contains(byte))
    })
}
