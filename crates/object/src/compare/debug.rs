//! Compares the debug info of two objects whose atoms have been paired.

use super::entries::Entries;
use super::line_table::LineTable;
use super::pairing::Pair;
use super::{Difference, declarations, line_table, only_in};
use crate::Error;
use crate::atoms::graph::Graph;
use crate::dwarf::{DebugInfo, DebugSections, SourceFile};
use crate::elf::Elf;
use crate::error::text;

/// `dwos` are the `.dwo` files of the two, if they have any.
pub fn compare(
    (plain, candidate): (&Graph, &Graph),
    dwos: [Option<&[u8]>; 2],
    pairs: &[Pair],
) -> Result<(), Difference> {
    let has_debug_info = |graph: &Graph| graph.elf.has_source_positions();
    if has_debug_info(plain) != has_debug_info(candidate) {
        return Err(only_in(has_debug_info(plain), "debug info"));
    }
    if !has_debug_info(plain) || dwos[0] == dwos[1] && nothing_moved(plain, candidate, pairs)? {
        return Ok(());
    }
    let load = |dwo| DebugSections::load(&Elf::parse(dwo)?);
    let [our_dwo, their_dwo] = dwos.map(|dwo| dwo.map(load).transpose());
    let sections = (
        (DebugSections::load(plain.elf)?, our_dwo?),
        (DebugSections::load(candidate.elf)?, their_dwo?),
    );
    let ours = DebugInfo::new(&sections.0.0, sections.0.1.as_ref())?;
    let theirs = DebugInfo::new(&sections.1.0, sections.1.1.as_ref())?;
    let (our_files, their_files) = (ours.source_files()?, theirs.source_files()?);

    line_table::compare(
        &LineTable::decode(plain, &ours.own.1, &our_files)?,
        &LineTable::decode(candidate, &theirs.own.1, &their_files)?,
        pairs,
    )?;
    let (ours, theirs) = (ours.entries(), theirs.entries());
    declarations::compare(
        &Entries::read(plain, &ours.0, &ours.1, &our_files)?,
        &Entries::read(candidate, &theirs.0, &theirs.1, &their_files)?,
        pairs,
    )?;
    compare_checksums(&our_files, &their_files)
}

/// The same debug bytes about atoms in the same places. This needs no decoding, so it also
/// explains macros and type units.
fn nothing_moved(plain: &Graph, candidate: &Graph, pairs: &[Pair]) -> Result<bool, Error> {
    let same_place = |&(our, their): &Pair| {
        let (our, their) = (&plain.atoms[our], &candidate.atoms[their]);
        (our.section, &our.range) == (their.section, &their.range)
    };
    if !pairs.iter().all(same_place)
        || plain.elf.debug_sections().count() != candidate.elf.debug_sections().count()
    {
        return Ok(false);
    }
    let meaning = |elf: &Elf, rela| {
        let found = elf.relocation(rela)?;
        Ok::<_, Error>((
            found.offset,
            found.kind,
            found.symbol.section,
            found.target_offset(),
        ))
    };
    for (our, their) in plain
        .elf
        .debug_sections()
        .zip(candidate.elf.debug_sections())
    {
        if (our.name, our.data, our.relas.len()) != (their.name, their.data, their.relas.len()) {
            return Ok(false);
        }
        for (our, their) in our.relas.iter().zip(their.relas) {
            if meaning(plain.elf, our)? != meaning(candidate.elf, their)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn compare_checksums(ours: &[SourceFile], theirs: &[SourceFile]) -> Result<(), Difference> {
    for our in ours {
        let mut by_identity = theirs
            .iter()
            .filter(|their| their.path == our.path)
            .peekable();
        if by_identity.peek().is_some() && by_identity.all(|their| their.md5 != our.md5) {
            return Err(Difference(format!(
                "the MD5 of {} differs",
                text(&our.path)
            )));
        }
    }
    Ok(())
}
