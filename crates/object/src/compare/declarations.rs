//! Compares what the debug info declares, and where.
//!
//! What describes a paired function or variable must be in both objects. Anything else may be in
//! only one, but if it is in both it must be at the same position.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use gimli::DwTag;
use rustc_hash::FxHashMap;

use super::entries::{Entries, Position};
use super::pairing::Pair;
use super::{Difference, only_in};
use crate::atoms::atom::{AtomId, Kind};
use crate::error::text;
use crate::{Error, type_name};

pub fn compare(plain: &Entries, candidate: &Entries, pairs: &[Pair]) -> Result<(), Difference> {
    compare_definitions(plain, candidate, pairs)?;
    compare_positions(plain, candidate)
}

/// A function, or a parameter, variable, label or inlined call in one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Definition<'a> {
    declared: Position<'a>,
    called: Position<'a>,
    tag: DwTag,
    name: &'a [u8],
    type_name: &'a [u8],
}

fn compare_definitions(
    plain: &Entries,
    candidate: &Entries,
    pairs: &[Pair],
) -> Result<(), Difference> {
    let (ours, theirs) = (definitions(plain), definitions(candidate));
    for (our, their) in pairs {
        let ours = ours.get(our).map_or(&[][..], Vec::as_slice);
        let theirs = theirs.get(their).map_or(&[][..], Vec::as_slice);
        let missing = first_missing(ours, theirs).map(|definition| (true, definition));
        if let Some((in_plain, definition)) =
            missing.or_else(|| Some((false, first_missing(theirs, ours)?)))
        {
            let owner = plain.graph.describe(*our);
            return Err(only_in(
                in_plain,
                format!("in the debug info of {owner}, {definition}"),
            ));
        }
    }
    Ok(())
}

fn definitions<'a>(entries: &Entries<'a>) -> FxHashMap<AtomId, Vec<Definition<'a>>> {
    let mut found: FxHashMap<AtomId, Vec<Definition>> = FxHashMap::default();
    let mut owners: Vec<Option<AtomId>> = Vec::with_capacity(entries.list.len());
    for (index, entry) in entries.list.iter().enumerate() {
        // Other atoms can hold unused variables beside the used ones.
        let defined = entry.defines.filter(|&id| {
            entry.tag == gimli::DW_TAG_subprogram || entries.graph.atoms[id].kind == Kind::Variable
        });
        let is_local = matches!(
            entry.tag,
            gimli::DW_TAG_formal_parameter
                | gimli::DW_TAG_variable
                | gimli::DW_TAG_label
                | gimli::DW_TAG_lexical_block
                | gimli::DW_TAG_inlined_subroutine
        );
        let enclosing = entry
            .parent
            .filter(|_| is_local)
            .and_then(|parent| owners[parent]);
        let owner = enclosing.or(defined);
        owners.push(owner);
        if let Some(owner) = owner
            && entry.tag != gimli::DW_TAG_lexical_block
        {
            let named_type = entries.type_chain(index).last();
            found.entry(owner).or_default().push(Definition {
                declared: entries.declared(index),
                called: entry.called,
                tag: entry.tag,
                name: without_template_arguments(entries.name(index)),
                type_name: without_template_arguments(named_type.map_or(&[], |named| named.name)),
            });
        }
    }
    found
        .values_mut()
        .for_each(|definitions| definitions.sort());
    found
}

/// GCC spells these differently depending on which use came first.
fn without_template_arguments(name: &[u8]) -> &[u8] {
    &name[..memchr::memchr(b'<', name).unwrap_or(name.len())]
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place<'a> {
    declared: Position<'a>,
    /// From names such as `vector<(lambda at f.cc:2:26)>`.
    lines_in_name: Vec<u64>,
}

/// Entries with the same identity, which differ only in their source position.
struct SameIdentity<'a> {
    first: usize,
    places: Vec<Place<'a>>,
}

fn compare_positions(plain: &Entries, candidate: &Entries) -> Result<(), Difference> {
    let (ours, theirs) = (by_identity(plain)?, by_identity(candidate)?);
    let conflicts = ours.iter().filter_map(|(identity, ours)| {
        let theirs = &theirs.get(identity)?.places;
        // Either side may have more of them, as long as it has all of the other's.
        let (our, their) =
            first_missing(&ours.places, theirs).zip(first_missing(theirs, &ours.places))?;
        let excused = is_reopened_namespace(plain, ours.first, our, their)
            || is_unused_template_member(plain, ours.first)
            || is_respelled_unused_member(plain, ours.first, our, their)
            || is_built_in_member(plain, ours.first);
        (!excused).then_some((ours.first, our, their))
    });
    match conflicts.min() {
        None => Ok(()),
        Some((index, our, their)) => Err(Difference(format!(
            "{} `{}` is declared at {our} in the plain object and at {their} in the candidate",
            plain.list[index].tag,
            text(plain.name(index)),
        ))),
    }
}

/// A namespace is placed at its first block, which may be an unused one in another header.
fn is_reopened_namespace(entries: &Entries, index: usize, our: &Place, their: &Place) -> bool {
    entries.list[index].tag == gimli::DW_TAG_namespace && our.declared.path != their.declared.path
}

/// An edit to an unused member may move its name along its line, and keep its symbol.
fn is_respelled_unused_member(entries: &Entries, index: usize, our: &Place, their: &Place) -> bool {
    let (entry, our, their) = (&entries.list[index], our.declared, their.declared);
    let mut symbols = entries.graph.elf.symbols.iter();
    entry.tag == gimli::DW_TAG_subprogram
        && entry.is_declaration
        && !entry.is_origin
        && (our.path, our.line) == (their.path, their.line)
        && our.column != their.column
        && !symbols.any(|it| it.name == entry.linkage_name)
}

/// Clang places these at whichever function it is working on when it first describes them.
fn is_built_in_member(entries: &Entries, index: usize) -> bool {
    let parent = entries.list[index].parent;
    parent.is_some_and(|it| entries.list[it].name == b"__va_list_tag")
}

/// Such a member is placed at its declaration, until unused code instantiates its definition.
fn is_unused_template_member(entries: &Entries, index: usize) -> bool {
    let entry = &entries.list[index];
    let mut scopes = std::iter::successors(entry.parent, |&scope| entries.list[scope].parent);
    entry.tag == gimli::DW_TAG_subprogram
        && entry.is_declaration
        && !entry.is_origin
        && scopes.any(|scope| entries.list[scope].name.contains(&b'<'))
}

fn by_identity<'a>(entries: &Entries<'a>) -> Result<FxHashMap<u64, SameIdentity<'a>>, Error> {
    let mut identities = Identities {
        entries,
        known: vec![None; entries.list.len()],
    };
    let mut found: FxHashMap<u64, SameIdentity> = FxHashMap::default();
    for (index, entry) in entries.list.iter().enumerate() {
        let lines_in_name: Vec<u64> = type_name::positions(entry.name).map(|at| at.line).collect();
        if entry.declared != Position::default() || !lines_in_name.is_empty() {
            found
                .entry(identities.of(index, 0)?)
                .or_insert(SameIdentity {
                    first: index,
                    places: Vec::new(),
                })
                .places
                .push(Place {
                    declared: entries.declared(index),
                    lines_in_name,
                });
        }
    }
    found
        .values_mut()
        .for_each(|by_identity| by_identity.places.sort());
    Ok(found)
}

/// Hashes of what makes an entry the same declaration in another object.
struct Identities<'e, 'a> {
    entries: &'e Entries<'a>,
    known: Vec<Option<u64>>,
}

impl Identities<'_, '_> {
    const DEEPEST: usize = 256;

    fn of(&mut self, index: usize, depth: usize) -> Result<u64, Error> {
        if let Some(known) = self.known[index] {
            return Ok(known);
        }
        if depth > Self::DEEPEST {
            return Err(Error::unsupported("circular or very deep debug entries"));
        }
        let entries = self.entries;
        let entry = &entries.list[index];
        let mut hasher = DefaultHasher::new();
        (entry.tag, entry.is_declaration).hash(&mut hasher);
        if !entry.linkage_name.is_empty() {
            hash_linkage_name(entry.linkage_name, &mut hasher);
        } else {
            for context in [entry.parent, entry.origin].into_iter().flatten() {
                self.of(context, depth + 1)?.hash(&mut hasher);
            }
            self.hash_own_traits(index, &mut hasher);
        }
        Ok(*self.known[index].insert(hasher.finish()))
    }

    fn hash_own_traits(&self, index: usize, hasher: &mut impl Hasher) {
        let entries = self.entries;
        let entry = &entries.list[index];
        let children = entries.children(index);
        hash_name(entry.name, hasher);
        match entry.tag {
            gimli::DW_TAG_subprogram => {
                let is_parameter =
                    |&child: &usize| entries.list[child].tag == gimli::DW_TAG_formal_parameter;
                for part in children
                    .filter(is_parameter)
                    .flat_map(|child| entries.type_chain(child))
                {
                    part.tag.hash(hasher);
                    hash_name(part.name, hasher);
                }
            }
            gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
                if entry.name.is_empty() =>
            {
                children
                    .take(1)
                    .for_each(|child| hash_name(entries.list[child].name, hasher));
            }
            // Such as Clang's entry for a string literal.
            _ if entry.name.is_empty() => {
                entries
                    .type_chain(index)
                    .for_each(|part| hash_name(part.name, hasher));
            }
            _ => {}
        }
    }
}

/// Leaves out the lines in the name, so that a stale one is compared rather than overlooked.
fn hash_name(name: &[u8], hasher: &mut impl Hasher) {
    let mut hashed = 0;
    for position in type_name::positions(name) {
        name.get(hashed..position.line_digits.start).hash(hasher);
        hashed = position.line_digits.end;
    }
    name.get(hashed..).hash(hasher);
}

/// Unnamed types are numbered through the unit, so an unused one renumbers the rest.
fn hash_linkage_name(name: &[u8], hasher: &mut impl Hasher) {
    let numbered = memchr::memchr2(b'$', b'.', name).is_some();
    match numbered {
        true => name
            .iter()
            .filter(|byte| !byte.is_ascii_digit())
            .for_each(|byte| byte.hash(hasher)),
        false => name.hash(hasher),
    }
}

/// The first of `wanted` that `available` lacks, counting repeats. Both are sorted.
fn first_missing<'t, T: Ord>(wanted: &'t [T], available: &[T]) -> Option<&'t T> {
    let mut available = available.iter();
    wanted
        .iter()
        .find(|&item| available.find(|&other| other >= item) != Some(item))
}

impl fmt::Display for Definition<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} `{}`", self.tag, text(self.name))?;
        if !self.type_name.is_empty() {
            write!(out, " of type `{}`", text(self.type_name))?;
        }
        write!(out, " declared at {}", self.declared)?;
        if self.called != Position::default() {
            write!(out, " and called at {}", self.called)?;
        }
        Ok(())
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.declared)?;
        let mut lines = self.lines_in_name.iter();
        lines.try_for_each(|line| write!(out, " (naming line {line})"))
    }
}
