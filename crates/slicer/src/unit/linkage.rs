//! Finds the declarations that the compiler warns about when nothing in the unit uses them, such as
//! a static function. Whether it does differs from unit to unit, so no other unit can be a witness
//! for it.

use bstr::ByteSlice;
use recut_syntax::scan::words;
use recut_syntax::{Flags, Language, Name, Way};
use rustc_hash::FxHashSet;

use crate::Options;
use crate::unit::{Entry, NONE};

pub struct Linkage {
    language: Language,
    options: Options,
    /// Types that no other unit can name. What is declared with one is internal too.
    internal: FxHashSet<Name>,
    /// Functions and templates that were declared `static`, which their definitions and
    /// specialisations need not repeat.
    declared_static: FxHashSet<Name>,
    /// Types that may have a `mutable` member. GCC reports their constants as it does variables.
    mutable: FxHashSet<Name>,
}

impl Linkage {
    pub fn new(language: Language, options: Options) -> Self {
        Self {
            language,
            options,
            internal: FxHashSet::default(),
            declared_static: FxHashSet::default(),
            mutable: FxHashSet::default(),
        }
    }

    /// Takes a unit's code in order.
    pub fn classify(&mut self, entry: &mut Entry, in_unnamed_namespace: bool) {
        if entry.parent == NONE && entry.has(Flags::STATIC) && !entry.has(Flags::HAS_BODY) {
            self.declared_static.insert(entry.decl.name);
        }
        if entry.has(Flags::SYSTEM) {
            return;
        }
        let (is_member, is_function) = (entry.parent != NONE, entry.has(Flags::FUNCTION));
        let (clang, in_source) = (self.options.clang, entry.has(Flags::MAIN_FILE));
        // In C++ a constant is internal, and an alias may hide that it is one.
        let may_be_constant = self.language == Language::Cxx
            && entry.has(Flags::VARIABLE)
            && entry.is_root
            && (in_source || self.options.warns_unused_constants)
            && may_be_const(entry);
        let is_internal = in_unnamed_namespace
            || clang && in_source && entry.text().contains_str("internal_linkage")
            || !is_member && may_be_constant
            || !is_member && entry.has(Flags::STATIC | Flags::CONSTANT)
            || !is_member && self.declared_static.contains(&entry.decl.name)
            || !is_member && names_any(entry, &self.internal);
        let is_type = entry.has(Flags::DECLARES_TAG | Flags::ALIAS);
        let is_declared_internal =
            in_unnamed_namespace || entry.has(Flags::STATIC | Flags::CONSTANT);
        if is_declared_internal && !is_member && !is_type && entry.has(Flags::TEMPLATED) {
            self.declared_static.insert(entry.decl.name);
        }
        let is_internal_type =
            is_type && (in_unnamed_namespace || names_any(entry, &self.internal));
        if self.language == Language::Cxx
            && !is_member
            && (is_internal_type || has_unnamed_type(entry))
        {
            let named = entry.provides().iter().filter(|it| it.1 == Way::NAME);
            let own = named.map(|it| it.0).filter(|name| !name.is_operator());
            self.internal.extend(own);
        }
        let is_mutable = !clang
            && (is_type || entry.has(Flags::CONSTANT))
            && (entry.has(Flags::MUTABLE) || names_any(entry, &self.mutable));
        if is_mutable && is_type && !is_member {
            self.mutable.extend(entry.decl.name.some());
        }
        if entry.has(Flags::TEMPLATED) {
            return;
        }
        let is_reported = is_internal
            && !is_member
            && entry.has(Flags::FUNCTION | Flags::VARIABLE)
            && match is_function {
                _ if in_source => true,
                true => !entry.has(Flags::INLINE) || !entry.has(Flags::HAS_BODY),
                false => {
                    let is_read_only = entry.has(Flags::CONSTANT) && !entry.is_root && !is_mutable;
                    !clang && (!is_read_only || self.options.warns_unused_constants)
                }
            };
        // Both report the static members of an internal class; Clang also private fields and local aliases.
        let has_static = || words(entry.text()).any(|it| it == b"static");
        let has_reported_members = match clang {
            true => {
                is_internal_type && in_source
                    || entry.has(Flags::FIELD_USED_BY_TEMPLATE | Flags::RETURNS_LOCAL_ALIAS)
            }
            false => is_internal_type && has_static(),
        };
        let may_be_reported =
            entry.has(Flags::UNPARSED) && (in_source || in_unnamed_namespace || has_static());
        entry.must_be_used = is_reported || may_be_reported || has_reported_members;
        entry.is_root |= is_reported || is_function && in_unnamed_namespace;
    }
}

fn names_any(entry: &Entry, names: &FxHashSet<Name>) -> bool {
    !names.is_empty()
        && entry
            .mentioned_names_in_head()
            .any(|name| names.contains(&name))
}

/// Whether a variable is written as a constant, or with a name that may stand for a `const` type.
fn may_be_const(variable: &Entry) -> bool {
    let mut named = variable.mentioned_names_in_head();
    named.any(|name| name != variable.decl.name) || variable.text().contains_str("const")
}

/// Whether it gives access to a lambda's type or another without a name. A class that only holds
/// one does not, and `typedef struct {} T` names its class.
fn has_unnamed_type(entry: &Entry) -> bool {
    let is_named_class = entry.has(Flags::DECLARES_TAG)
        && !entry.has(Flags::VARIABLE)
        && entry.decl.name != Name::NONE
        && !entry
            .text()
            .rsplit_str("}")
            .next()
            .is_some_and(|end| end.contains(&b'*'));
    entry.has(Flags::UNNAMED_TYPE) && !entry.has(Flags::FUNCTION) && !is_named_class
}
