//! Takes the records of dropped functions out of `.eh_frame`.

use object::LittleEndian as LE;

use crate::Error;
use crate::elf::{Rela, Section};

/// The records that stay, and their relocations. `stays` is given a record's offset and, unless it
/// is one that others share, the relocation for the start of its function.
pub fn prune(
    section: &Section,
    stays: impl Fn(u64, Option<&Rela>) -> bool,
) -> Result<(Vec<u8>, Vec<Rela>), Error> {
    const FUNCTION_START: usize = 8;
    let damaged = || Error::malformed("unwind records");
    let word = |at: usize| {
        let bytes = section.data.get(at..).and_then(<[u8]>::first_chunk);
        bytes
            .map(|&bytes| u32::from_le_bytes(bytes) as usize)
            .ok_or_else(damaged)
    };
    let offset = |rela: &Rela| rela.r_offset.get(LE) as usize;
    let mut sorted = section.relas.to_vec();
    sorted.sort_by_key(offset);

    let (mut data, mut relas) = (Vec::new(), Vec::new());
    // The old and new offsets of the records that others share.
    let mut commons: Vec<(usize, usize)> = Vec::new();
    let (mut start, mut later) = (0, sorted.as_slice());
    while start < section.data.len() {
        let end = start + 4 + word(start)?;
        let record = section.data.get(start..end).ok_or_else(damaged)?;
        let distance = word(start + 4)
            .ok()
            .filter(|_| record.len() >= 8)
            .ok_or_else(damaged)?;
        let own;
        (own, later) = later.split_at(later.partition_point(|rela| offset(rela) < end));
        let function = own
            .first()
            .filter(|it| offset(it) == start + FUNCTION_START);
        let function = (distance != 0).then(|| function.ok_or_else(damaged));
        if stays(start as u64, function.transpose()?) {
            let new_start = data.len();
            data.extend_from_slice(record);
            if distance == 0 {
                commons.push((start, new_start));
            } else {
                let common = commons.iter().find(|(old, _)| old + distance == start + 4);
                let distance = (new_start + 4 - common.ok_or_else(damaged)?.1) as u32;
                data[new_start + 4..][..4].copy_from_slice(&distance.to_le_bytes());
            }
            relas.extend(own.iter().map(|&rela| {
                let mut moved = rela;
                moved
                    .r_offset
                    .set(LE, (offset(&rela) - start + new_start) as u64);
                moved
            }));
        }
        start = end;
    }
    Ok((data, relas))
}
