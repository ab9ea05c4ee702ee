//! A compiler instantiates each specialisation of a template once, at its first use, even if that
//! is in unused code. The result rarely depends on where that happens. This module finds the used
//! templates for which it may, so that adding or removing an unused first use could change the
//! object or its warnings.

use bstr::ByteSlice;
use recut_syntax::scan::{is_word_byte, words};
use recut_syntax::template_ids::{TemplateId, occurrences, template_ids};
use recut_syntax::{Flags, Kind, Name, Names};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::change::nearby::{Nearby, is_class, is_class_template};
use crate::slice::Side;
use crate::unit::{Entry, Index, NONE, Unit};

/// A used template that the changed code may instantiate, and what makes that matter.
pub fn find(
    side: &Side,
    nearby: &Nearby,
    is_old: bool,
    names: &Names,
) -> Option<(Index, &'static str)> {
    let Side { unit, slice } = side;
    let shared = || {
        let is_shared = |it: &(Index, &Entry)| slice.contains(it.0) && !unit.is_standard(it.1);
        nearby.entries().filter(is_shared)
    };
    let first = |has_property: &dyn Fn(&Entry) -> bool, why| {
        shared().find(|it| has_property(it.1)).map(|it| (it.0, why))
    };
    // An earlier instantiation can only make a later one succeed, so only the old text is checked
    // for that. GCC's constant folding can change both ways, so both texts are checked for that.
    let depends_on_order = |entry: &Entry| {
        is_recursive(unit, entry, names) || is_mutually_dependent(unit, entry, names)
    };
    let is_folded = |entry: &Entry| {
        is_recursive_constexpr(entry, names) || calls_later_constexpr_member(unit, entry)
    };
    let later = declared_later(side, nearby).map(|index| (index, "is declared again later"));
    later
        .or_else(|| {
            first(
                &|it| specialises_with_attribute(it, names),
                "has an attribute",
            )
        })
        .or_else(|| first(&|it| is_old && depends_on_order(it), "may depend on itself"))
        .or_else(|| first(&|it| !unit.options.clang && is_folded(it), "is recursive"))
        .or_else(|| pointed_to(side, nearby, names).map(|it| (it, "used code may only point to")))
}

fn head<'a>(entry: &Entry<'a>) -> &'a [u8] {
    entry.text().split_str("{").next().unwrap_or_default()
}

fn body<'a>(entry: &Entry<'a>) -> &'a [u8] {
    &entry.text()[head(entry).len()..]
}

fn has_attribute(entry: &Entry) -> bool {
    head(entry).contains_str("__attribute") || head(entry).contains_str("[[")
}

/// An instantiation takes its attributes, visibility and parameter names from the declarations
/// before its first use.
fn declared_later(&Side { unit, slice }: &Side, nearby: &Nearby) -> Option<Index> {
    let is_change = |&at: &Index| nearby.affected[at as usize] && unit.entry(at).kind == Kind::Code;
    let changes: Vec<Index> = unit.indices().filter(is_change).collect();
    let is_own_template = |it: &Entry| it.has(Flags::TEMPLATED) && !it.has(Flags::SYSTEM);
    let is_library_function = |it: &Entry| {
        it.has(Flags::TEMPLATED)
            && it.has(Flags::FUNCTION)
            && it.decl.owner == Name::NONE
            && it
                .decl
                .name
                .some()
                .is_some_and(|name| nearby.is_named_directly(name))
            && has_attribute(it)
    };
    slice.reached().find(|&index| {
        let later = unit.entry(index);
        let may_add_something = match later.has(Flags::INSTANTIATION) {
            true => has_attribute(later),
            false => (is_own_template(later) || is_library_function(later)) && later.parent == NONE,
        };
        let last_change = changes[..changes.partition_point(|&at| at < index)].last();
        let Some(&change) = last_change.filter(|_| may_add_something) else {
            return false;
        };
        // Instantiating a class declares all of its members.
        let class = later.decl.owner.some().filter(|&it| is_class(unit, it));
        let own_name = later.decl.name;
        let names = class.into_iter().chain(own_name.some());
        names.flat_map(|it| unit.providers(it)).any(|(at, _)| {
            let earlier = unit.entry(at);
            at < change
                && nearby.contains(at)
                && earlier.has(Flags::TEMPLATED)
                && match class {
                    Some(class) => [earlier.decl.name, earlier.decl.owner].contains(&class),
                    None => earlier.parent == NONE || earlier.has(Flags::FRIENDS),
                }
                && may_add_to(unit, later, earlier)
        })
    })
}

fn may_add_to(unit: &Unit, later: &Entry, earlier: &Entry) -> bool {
    if earlier.has(Flags::DECLARES_TAG) {
        // A class cannot be instantiated before its definition. But its first mention fixes its
        // visibility, and the keyword and parameter names in its debug info.
        return !body(earlier).is_empty() || is_class_template(later);
    }
    let later_names: FxHashSet<Name> = later.mentioned_names().collect();
    let is_other_class = |name: Name| !later_names.contains(&name) && is_class(unit, name);
    let is_overload = match earlier.has(Flags::HAS_BODY) {
        true => later.has(Flags::HAS_BODY) || !has_attribute(later),
        false if has_attribute(later) => false,
        false => earlier.has(Flags::SYSTEM) || earlier.mentioned_names().any(is_other_class),
    };
    later.has(Flags::INSTANTIATION) || !is_overload
}

/// The attribute of a partial specialisation applies only once that is instantiated.
fn specialises_with_attribute(entry: &Entry, names: &Names) -> bool {
    is_class_template(entry)
        && has_attribute(entry)
        && (template_ids(head(entry), names.text(entry.decl.name)).next()).is_some()
}

/// A recursive template may stay below the depth limit only because unused code instantiated its
/// first steps, which then do not count.
fn is_recursive(unit: &Unit, entry: &Entry, names: &Names) -> bool {
    let own = entry.decl.name;
    let takes_a_step = |id: TemplateId| {
        id.arguments.contains_str("...") || id.arguments.find_byteset("+-/(").is_some()
    };
    let instantiates = |id: TemplateId| {
        id.start >= head(entry).len()
            && (id.rest.starts_with(b"::")
                || id.rest.starts_with(b"(") && entry.has(Flags::FUNCTION))
    };
    let steps_in = |code: &Entry| template_ids(code.text(), names.text(own)).any(takes_a_step);
    let named = entry
        .mentioned_names()
        .flat_map(|name| unit.providers(name));
    let mut aliases = named
        .map(|it| unit.entry(it.0))
        .filter(|it| it.has(Flags::ALIAS) && it.has(Flags::TEMPLATED));
    entry.has(Flags::TEMPLATED)
        && own != Name::NONE
        && (steps_in(entry)
            || template_ids(entry.text(), names.text(own)).any(instantiates)
            || aliases.any(steps_in))
}

/// GCC remembers the results of calls, which then do not count towards its limits either.
/// Functions outside a class need a prototype to call each other.
fn is_recursive_constexpr(entry: &Entry, names: &Names) -> bool {
    let body = body(entry);
    let is_own_call = |at: usize| {
        ![".", "->", ">::"]
            .iter()
            .any(|it| body[..at].ends_with_str(it))
            || ["this->", "this)."]
                .iter()
                .any(|it| body[..at].ends_with_str(it))
    };
    is_constexpr_function(entry)
        && match entry.has(Flags::HAS_BODY) {
            true => occurrences(body, names.text(entry.decl.name)).any(is_own_call),
            false => entry.parent == NONE && !head(entry).contains(&b'='),
        }
}

fn is_constexpr_function(entry: &Entry) -> bool {
    entry.has(Flags::FUNCTION)
        && !entry.has(Flags::FORCED)
        && words(head(entry)).any(|word| matches!(word, b"constexpr" | b"consteval"))
}

/// Members can call each other without a prototype. One of them then calls a later one.
fn calls_later_constexpr_member(unit: &Unit, entry: &Entry) -> bool {
    let is_later = |other: &Entry| {
        other.parent == entry.parent
            && other.decl.name != entry.decl.name
            && other.decl.span.start > entry.decl.span.start
            && is_constexpr_function(other)
    };
    let mut named = entry
        .mentioned_names()
        .flat_map(|name| unit.providers(name));
    entry.parent != NONE
        && is_constexpr_function(entry)
        && named.any(|it| is_later(unit.entry(it.0)))
}

/// If two class templates use each other's members, instantiating them may succeed in only one
/// order.
fn is_mutually_dependent(unit: &Unit, class: &Entry, names: &Names) -> bool {
    let own = class.decl.name;
    let looks_into = |other: &Entry| {
        let is_given_class = |arguments| words(arguments).any(|word| word == names.text(own));
        template_ids(class.text(), names.text(other.decl.name)).any(|id| {
            id.rest.starts_with(b"::")
                && (is_given_class(id.arguments) || other.mentioned_names().any(|name| name == own))
        })
    };
    let named = class.mentioned_names().filter(|&name| name != own);
    let mut others = named.flat_map(|name| unit.providers(name).map(|it| unit.entry(it.0)));
    is_class_template(class)
        && others.any(|it| is_class_template(it) && !it.has(Flags::SYSTEM) && looks_into(it))
}

/// A pointer to `Box<int>` does not instantiate that class. If used code casts the pointer or
/// passes it to `memset`, its warnings and optimisations depend on whether some other code did.
fn pointed_to(&Side { unit, slice }: &Side, nearby: &Nearby, names: &Names) -> Option<Index> {
    let is_shared = |it: &(Index, &Entry)| slice.contains(it.0) && is_class_template(it.1);
    let shared = nearby.entries().filter(is_shared);
    let templates: FxHashMap<Name, Index> = shared.map(|it| (it.1.decl.name, it.0)).collect();
    if templates.is_empty() {
        return None;
    }
    let ids_in = |entry| ids_of(entry, &templates, names);
    let mut used: Vec<_> = slice.reached().collect();
    used.sort_unstable();
    let used = used.into_iter().map(|index| unit.entry(index));
    let mut instantiated = FxHashSet::default();
    for function in used.filter(|it| it.has(Flags::FUNCTION) && !it.has(Flags::SYSTEM)) {
        // A definition instantiates the types of its variables, its parameters and its result.
        if function.has(Flags::HAS_BODY) && !function.has(Flags::TEMPLATED) {
            let is_value = |rest: &[u8]| {
                !is_pointer(rest) && rest.first().is_some_and(u8::is_ascii_alphabetic)
            };
            let held = ids_in(function).filter(|it| is_value(it.1.rest));
            instantiated.extend(held.map(|(template, id)| (template, id.arguments)));
        }
        if !sees_raw_memory(function) {
            continue;
        }
        let is_prototype = !function.has(Flags::HAS_BODY);
        let mut pointed: Vec<_> = ids_in(function)
            .filter(|it| is_prototype || is_pointer(it.1.rest))
            .collect();
        let named = function.mentioned_names().chain(function.decl.owner.some());
        let named = named.flat_map(|name| unit.providers(name).map(|it| unit.entry(it.0)));
        for other in named.filter(|it| !it.has(Flags::SYSTEM)) {
            if other.has(Flags::VARIABLE | Flags::ALIAS) {
                let (text, name) = (function.text(), names.text(other.decl.name));
                let is_pointee = other.has(Flags::ALIAS)
                    && occurrences(text, name).any(|at| is_pointer(&text[at + name.len()..]));
                pointed.extend(ids_in(other).filter(|it| is_pointee || is_pointer(it.1.rest)));
            } else if other.has(Flags::DECLARES_TAG | Flags::FUNCTION) {
                pointed.extend(ids_in(other).filter(|it| it.1.rest.starts_with(b"*")));
            }
        }
        let is_open = |(template, id): &(Index, TemplateId)| {
            !instantiated.contains(&(*template, id.arguments))
        };
        if let Some((template, _)) = pointed.into_iter().find(is_open) {
            return Some(template);
        }
    }
    None
}

/// Where a declaration applies one of `templates`.
fn ids_of<'a>(
    entry: &Entry<'a>,
    templates: &'a FxHashMap<Name, Index>,
    names: &'a Names,
) -> impl Iterator<Item = (Index, TemplateId<'a>)> + use<'a> {
    let text = entry.text();
    let named = entry
        .mentioned_names()
        .filter_map(|name| Some((name, *templates.get(&name)?)));
    named.flat_map(move |(name, at)| template_ids(text, names.text(name)).map(move |id| (at, id)))
}

/// `rest` follows the name of a type.
fn is_pointer(rest: &[u8]) -> bool {
    let rest = rest.trim_ascii_start();
    let rest = rest.strip_prefix(b"const").unwrap_or(rest);
    matches!(rest.trim_ascii_start(), [b'*' | b'&', ..])
}

/// Whether a function casts a pointer, calls `memset` or the like, or is declared for C.
fn sees_raw_memory(entry: &Entry) -> bool {
    let body = body(entry);
    let is_raw = |word: &[u8]| {
        let word = word.strip_prefix(b"__builtin_").unwrap_or(word);
        matches!(
            word,
            b"reinterpret_cast" | b"memset" | b"memcpy" | b"memmove" | b"memcmp" | b"bzero"
        )
    };
    entry.has(Flags::C_LINKAGE)
        || body.find_iter(")").any(|at| ends_cast(body, at))
        || words(body).any(is_raw)
}

/// Whether the `)` at `close` may end a cast in C's notation, such as `(Box*)p` or `(uintptr_t)&b`.
fn ends_cast(text: &[u8], close: usize) -> bool {
    let before = text[..close].trim_ascii_end();
    let open = before.rfind_byteset("()").filter(|&at| before[at] == b'(');
    let is_call = |open: usize| {
        let callee = before[..open].trim_ascii_end();
        !callee.ends_with(b"return")
            && callee
                .last()
                .is_some_and(|&it| is_word_byte(it) || b">]".contains(&it))
    };
    let has_operand = text[close + 1..]
        .trim_ascii_start()
        .first()
        .is_some_and(|&it| is_word_byte(it) || b"&(".contains(&it));
    matches!(before.last(), Some(b'*' | b'&')) || has_operand && open.is_some_and(|it| !is_call(it))
}
