//! In `__PRETTY_FUNCTION__` and in its messages, GCC prints as many template arguments as the
//! type's first mention had, used or not. So `Box<char>` reads `Box<char, int>` once an earlier
//! line, or an earlier instantiation, spells out the default.

use std::ops::Range;

use bstr::ByteSlice;
use recut_syntax::scan::{is_word_byte, words};
use recut_syntax::template_ids::{TemplateId, inside, occurrences, template_ids};
use recut_syntax::{Flags, Language, Name, NameFilter, Names, Way};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::change::nearby::{Nearby, is_class_template};
use crate::slice::Side;
use crate::unit::{Entry, Index, NONE, Unit};

/// The used templates that changed code may give another number of arguments than other code does.
pub fn find(&Side { unit, slice }: &Side, nearby: &Nearby, names: &Names) -> Vec<Name> {
    if unit.options.clang || unit.language == Language::C {
        return Vec::new();
    }
    let is_affected = |index: Index| nearby.affected[index as usize];
    let may_be_first = |&(index, entry): &(Index, &Entry)| {
        // An ordinary class may have alias templates, which are no entries of their own.
        is_affected(index) || entry.has(Flags::TEMPLATED | Flags::DECLARES_TAG)
    };
    let all = unit.indices().zip(&unit.entries);
    let near =
        all.filter(|it| nearby.contains(it.0) || is_affected(it.0) && it.1.has(Flags::HAS_BODY));
    let firsts: Vec<_> = near.filter(may_be_first).collect();
    let mut templates: FxHashSet<Name> = firsts
        .iter()
        .flat_map(|it| it.1.mentioned_names())
        .collect();
    templates.retain(|&name| slice.is_marked(name, Way::NAME) && has_default(unit, name, names));
    let mut counts = Counts::default();
    for (index, entry) in firsts {
        // Of an edited function, only the changed statements count.
        let counts_here = |&name: &Name| nearby.contains(index) || nearby.is_named_directly(name);
        for name in entry
            .mentioned_names()
            .filter(|it| templates.contains(it) && counts_here(it))
        {
            let is_all_new = is_affected(index) || entry.has(Flags::TEMPLATED);
            for id in new_types(unit, nearby, index, name, names) {
                if is_all_new || is_in_template(&entry.text()[..id.start]) {
                    counts.note(name, id.count);
                }
            }
            if is_affected(index) && is_deduced(entry, name, names) {
                counts.note(name, None);
            }
        }
    }
    let mut filter = NameFilter::default();
    counts.first.keys().for_each(|&name| filter.add(name));
    for (index, entry) in unit.indices().zip(&unit.entries) {
        if !entry.names.meets(filter) {
            continue;
        }
        let is_used = slice.contains(index);
        for name in entry.mentioned_names() {
            if !counts.first.contains_key(&name) {
                continue;
            }
            let ids = match entry.has(Flags::TEMPLATED) && entry.has(Flags::SYSTEM) {
                true if is_used => result_types(entry, name, names),
                true => Vec::new(),
                false => new_types(unit, nearby, index, name, names),
            };
            ids.iter().for_each(|id| counts.note(name, id.count));
            let is_own_function = entry.has(Flags::FUNCTION) && !entry.has(Flags::SYSTEM);
            if is_used && is_own_function && is_deduced(entry, name, names) {
                counts.note(name, None);
            }
        }
    }
    counts.uneven.into_iter().collect()
}

/// How many arguments each template is given.
#[derive(Default)]
struct Counts {
    first: FxHashMap<Name, Option<usize>>,
    uneven: FxHashSet<Name>,
}

impl Counts {
    /// `None` stands for an unknown number.
    fn note(&mut self, template: Name, count: Option<usize>) {
        if *self.first.entry(template).or_insert(count) != count || count.is_none() {
            self.uneven.insert(template);
        }
    }
}

/// Where a free function applies `template` before its own name.
fn result_types<'a>(entry: &Entry<'a>, template: Name, names: &'a Names) -> Vec<TemplateId<'a>> {
    let text = entry.text();
    let is_free_function = entry.has(Flags::FUNCTION) && entry.decl.owner == Name::NONE;
    let own_name = words(names.text(entry.decl.name))
        .next()
        .filter(|_| is_free_function);
    let end = own_name.and_then(|name| occurrences(text, name).next());
    template_ids(&text[..end.unwrap_or(0)], names.text(template)).collect()
}

/// A nested template can get its defaults from a declaration in the class around it.
fn has_default(unit: &Unit, name: Name, names: &Names) -> bool {
    let declared = unit.providers(name).map(|(index, _)| unit.entry(index));
    declared.filter(|it| is_class_template(it)).any(|class| {
        let text = class.text();
        let name_at = occurrences(text, names.text(name)).next();
        class.has(Flags::QUALIFIED)
            || class.parent != NONE
                && unit
                    .entry(class.parent)
                    .mentioned_names()
                    .any(|it| it == name)
            || text[..name_at.unwrap_or(text.len())].contains(&b'=')
    })
}

/// Without its brackets, a template gets all of its arguments by deduction or from another template.
fn is_deduced(entry: &Entry, template: Name, names: &Names) -> bool {
    let (text, name) = (entry.text(), names.text(template));
    let stands_for_class = |at: usize| {
        let before = text[..at].trim_ascii_end();
        match text[at + name.len()..].trim_ascii_start() {
            _ if [".", "->", "~"].iter().any(|it| before.ends_with_str(it)) => false,
            [b'>', ..] | [b'(' | b'{', ..] => true,
            [b',', ..] => matches!(before.last(), Some(b'<' | b',' | b':')),
            rest => rest.first().is_some_and(|&byte| is_word_byte(byte)),
        }
    };
    ![entry.decl.name, entry.decl.owner].contains(&template)
        && occurrences(text, name).any(stands_for_class)
}

/// The places where the entry applies `template`. In an unchanged template, it leaves out those that
/// form no new type: patterns for deduction, the template's own class, and a library's traits such as
/// `enable_if<B, T>::type`.
fn new_types<'a>(
    unit: &Unit<'a>,
    nearby: &Nearby,
    index: Index,
    template: Name,
    names: &'a Names,
) -> Vec<TemplateId<'a>> {
    let entry = unit.entry(index);
    let text = entry.text();
    let mut skipped = Vec::new();
    let is_unchanged_template = entry.has(Flags::TEMPLATED) && !nearby.affected[index as usize];
    // A call with explicit arguments, or with `{}`, forms the types of the parameters.
    let is_called = entry.has(Flags::FUNCTION)
        && !entry.has(Flags::SYSTEM)
        && entry.decl.name != entry.decl.owner
        && !entry.decl.name.is_operator()
        && nearby.is_named_directly(entry.decl.name);
    if is_unchanged_template && !is_called {
        skipped.extend(matched_part(entry, names));
    }
    // Such members are entries of their own, and are counted when the change leads to them.
    let members = unit.members(index).map(|at| unit.entry(at));
    let apart = members.filter(|it| !entry.has(Flags::TEMPLATED) || it.has(Flags::MEMBER_TEMPLATE));
    let offset = |at: u32| (at - entry.decl.span.start) as usize;
    skipped.extend(apart.map(|it| offset(it.decl.span.start)..offset(it.decl.span.end)));
    let class = match entry.parent {
        NONE => entry,
        parent => unit.entry(parent),
    };
    let is_member = [class.decl.name, class.decl.owner].contains(&template);
    // A library's helpers and deduction guides spell out every default, so every use would count.
    let is_helper = is_member || !nearby.is_named_directly(class.decl.name);
    if is_helper && is_unchanged_template && entry.has(Flags::SYSTEM) {
        return Vec::new();
    }
    let is_library_template = unit
        .providers(template)
        .all(|it| unit.entry(it.0).has(Flags::SYSTEM));
    let own = is_member.then(|| parameters(class.text()));
    template_ids(text, names.text(template))
        .filter(|id| !(is_unchanged_template && is_library_template && id.rest.starts_with(b"::")))
        .filter(|id| !skipped.iter().any(|it| it.contains(&id.start)))
        .filter(|id| {
            own.as_ref()
                .is_none_or(|own| !words(id.arguments).eq(own.iter().copied()))
        })
        .collect()
}

/// Whether the member declaration that `before` ends in is a template.
fn is_in_template(before: &[u8]) -> bool {
    let start = before.rfind_byteset(";{}").map_or(0, |at| at + 1);
    words(&before[start..]).any(|word| word == b"template")
}

/// The arguments of a partial specialisation, or the parameters of a function template. A
/// parameter with a default value is not deduced, so it can form a new type.
fn matched_part(entry: &Entry, names: &Names) -> Option<Range<usize>> {
    let head = entry.text().split_str("{").next()?;
    let name = words(names.text(entry.decl.name)).next()?;
    let is_own_template = entry.parent == NONE || entry.has(Flags::MEMBER_TEMPLATE);
    let after = occurrences(head, name).next().filter(|_| is_own_template)? + name.len();
    let open = match entry.has(Flags::FUNCTION) {
        true => head[after..].find_byte(b'(')?,
        false => head[after..].starts_with(b"<").then_some(0)?,
    };
    let matched = inside(head, after + open);
    (entry.has(Flags::SYSTEM) || !head[matched.clone()].contains(&b'=')).then_some(matched)
}

/// The names in the first `template <…>` of a text.
fn parameters(text: &[u8]) -> Vec<&[u8]> {
    let list = text.find_byte(b'<').map_or(0..0, |open| inside(text, open));
    let items = text[list].split_str(",");
    let declared = items.filter_map(|item| item.split_str("=").next());
    declared.filter_map(|it| words(it).last()).collect()
}
