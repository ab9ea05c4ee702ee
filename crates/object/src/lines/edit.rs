//! Replaces spans of a section and remembers where the rest went.

use std::ops::Range;

use crate::Error;
use crate::elf::Elf;

pub struct Editor<'a> {
    /// Without relocations applied.
    pub old: &'a [u8],
    /// How much of `old` has been copied or replaced.
    done: usize,
    edited: Edited,
}

pub struct Edited {
    pub section: usize,
    pub data: Vec<u8>,
    resized: Vec<Resize>,
}

/// A span that was replaced by one of another length.
struct Resize {
    old: Range<usize>,
    new_end: usize,
}

impl<'a> Editor<'a> {
    pub fn open(elf: &Elf<'a>, name: &str) -> Result<Self, Error> {
        let section = elf
            .section_named(name)
            .ok_or_else(|| Error::malformed(format!("no {name} section")))?;
        let old = elf.sections[section].data;
        let edited = Edited {
            section,
            data: Vec::with_capacity(old.len()),
            resized: Vec::new(),
        };
        Ok(Self {
            old,
            done: 0,
            edited,
        })
    }

    /// Spans must come in order.
    pub fn replace(&mut self, span: Range<usize>, new: &[u8]) -> Result<(), Error> {
        let (Some(kept), Some(old)) = (
            self.old.get(self.done..span.start),
            self.old.get(span.clone()),
        ) else {
            return Err(Error::malformed("overlapping debug records"));
        };
        self.edited.data.extend_from_slice(kept);
        self.edited.data.extend_from_slice(new);
        self.done = span.end;
        if old.len() != new.len() {
            self.edited.resized.push(Resize {
                old: span,
                new_end: self.edited.data.len(),
            });
        }
        Ok(())
    }

    pub fn finish(mut self) -> Edited {
        self.edited.data.extend_from_slice(&self.old[self.done..]);
        self.edited
    }

    /// For a section that is one unit, which starts with its length.
    pub fn finish_unit(self) -> Result<Edited, Error> {
        let length_of = |data: &[u8]| {
            Some(
                u32::try_from(data.len().checked_sub(4)?)
                    .ok()?
                    .to_le_bytes(),
            )
        };
        let fills_section = length_of(self.old).is_some_and(|length| self.old.starts_with(&length));
        let mut edited = self.finish();
        match length_of(&edited.data) {
            Some(length) if fills_section => edited.overwrite(0, &length)?,
            _ => return Err(Error::unsupported("a debug section with several units")),
        }
        Ok(edited)
    }
}

impl Edited {
    pub fn is_resized(&self) -> bool {
        !self.resized.is_empty()
    }

    /// Where the byte that was at `old` is now.
    pub fn new_offset(&self, old: u64) -> Result<u64, Error> {
        let passed = self
            .resized
            .partition_point(|resize| resize.old.end as u64 <= old);
        if self
            .resized
            .get(passed)
            .is_some_and(|next| (next.old.start as u64) < old)
        {
            return Err(Error::malformed(
                "an offset into the middle of a debug field",
            ));
        }
        Ok(self.resized[..passed].last().map_or(old, |last| {
            (old - last.old.end as u64).wrapping_add(last.new_end as u64)
        }))
    }

    pub fn overwrite(&mut self, new_offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.data
            .get_mut(new_offset as usize..)
            .and_then(|rest| rest.get_mut(..bytes.len()))
            .ok_or_else(|| Error::malformed("a debug field outside its section"))?
            .copy_from_slice(bytes);
        Ok(())
    }
}
