//! Decides whether two objects are the same program.
//!
//! Starting from what the linker can see, their atoms are paired along the references between them,
//! so neither their order nor their local names matter. Debug info is then compared pair by pair.

mod by_function;
mod debug;
mod declarations;
mod entries;
mod guarded_strings;
mod inspected;
mod line_table;
mod operations;
mod pairing;

use std::borrow::Cow;

use crate::atoms::graph::Graph;
use crate::elf::Elf;
use crate::{Compression, Error, patch};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Identical,
    /// The same but for order, local names, unreferenced local data, the encoding of debug info
    /// and its unused declarations, and nvcc's temporary names. A patched object may also differ in
    /// its frames, registers and use of the GOT, and in clean-ups that cannot run.
    Equivalent,
    /// The first difference that could not be explained.
    Different(String),
}

pub fn compare(plain: &[u8], candidate: &[u8]) -> Verdict {
    compare_split((plain, None), (candidate, None))
}

/// Each object comes with its `.dwo` file, if it has one.
pub fn compare_split(plain: (&[u8], Option<&[u8]>), candidate: (&[u8], Option<&[u8]>)) -> Verdict {
    verdict(plain.0, candidate.0, Some([plain.1, candidate.1]))
}

pub fn compare_without_debug_info(plain: &[u8], candidate: &[u8]) -> Verdict {
    verdict(plain, candidate, None)
}

/// The `.dwo` files of the two objects. `None` if debug info is not compared.
type Dwos<'a> = Option<[Option<&'a [u8]>; 2]>;

fn verdict(plain: &[u8], candidate: &[u8], dwos: Dwos) -> Verdict {
    let has_same_dwo = dwos.is_none_or(|[ours, theirs]| ours == theirs);
    if plain == candidate && has_same_dwo {
        return Verdict::Identical;
    }
    let (plain, candidate) = (without_process_ids(plain), without_process_ids(candidate));
    if plain == candidate && has_same_dwo {
        return Verdict::Equivalent;
    }
    match explain(&plain, &candidate, dwos) {
        Ok(()) => Verdict::Equivalent,
        Err(Difference(reason)) => Verdict::Different(reason),
    }
}

/// nvcc's temporary files have names that start with `tmpxft_` and its process id.
fn without_process_ids(object: &[u8]) -> Cow<'_, [u8]> {
    const MARK: &str = "tmpxft_";
    const ID_LENGTH: usize = 8;
    let mut plain = Cow::Borrowed(object);
    for at in memchr::memmem::find_iter(object, MARK) {
        let id = plain
            .to_mut()
            .get_mut(at + MARK.len()..at + MARK.len() + ID_LENGTH);
        if let Some(id) = id.filter(|id| id.iter().all(u8::is_ascii_hexdigit)) {
            id.fill(b'0');
        }
    }
    plain
}

struct Difference(String);

impl From<Error> for Difference {
    fn from(error: Error) -> Self {
        Self(format!("the bytes differ and cannot be explained: {error}"))
    }
}

fn explain(plain: &[u8], candidate: &[u8], dwos: Dwos) -> Result<(), Difference> {
    let (plain, candidate) = (Compression::undo(plain)?.0, Compression::undo(candidate)?.0);
    let (plain, candidate) = (
        guarded_strings::sorted(&plain)?,
        guarded_strings::sorted(&candidate)?,
    );
    let (plain, candidate) = (Elf::parse(&plain)?, Elf::parse(&candidate)?);
    let target = |elf: &Elf| (elf.machine(), elf.header.e_flags.get(object::LittleEndian));
    if target(&plain) != target(&candidate) {
        return Err(Difference("the objects are for different targets".into()));
    }
    let (plain, candidate) = (Graph::build(&plain)?, Graph::build(&candidate)?);
    if patch::has_mark(candidate.elf) {
        return by_function::compare(&plain, &candidate);
    }
    let pairs = pairing::pair(&plain, &candidate)?;
    let Some(dwos) = dwos else {
        return Ok(());
    };
    let [ours, theirs] = dwos.map(|dwo| dwo.map(Compression::undo).transpose());
    let dwos = [ours?, theirs?];
    let dwos = dwos.each_ref().map(|dwo| dwo.as_ref().map(|it| &*it.0));
    debug::compare((&plain, &candidate), dwos, &pairs)
}

/// Says which side has something that the other lacks.
fn only_in(plain_has_it: bool, what: impl std::fmt::Display) -> Difference {
    let side = if plain_has_it {
        "plain object"
    } else {
        "candidate"
    };
    Difference(format!("{what} is only in the {side}"))
}
