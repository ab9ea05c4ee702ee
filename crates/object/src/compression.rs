//! Compressed debug sections, which `-gz` asks for and some assemblers write unasked.

use std::borrow::Cow;

use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;
use object::elf::{self, CompressionHeader64, SectionHeader64};
use object::pod::{bytes_of, from_bytes};
use object::{LittleEndian as LE, U32, U64};

use crate::elf::{Elf, Section};
use crate::{Error, rebuild, section_name};

type Header = CompressionHeader64<LE>;

/// Debug info shrinks to about a quarter. A size far beyond that is damage, or not worth the memory.
const LARGEST_RATIO: u64 = 64;

/// How an object's debug sections were compressed, if at all.
#[derive(Clone, Copy)]
pub struct Compression(Option<elf::CompressionType>);

impl Compression {
    /// The object with plain debug sections. One that is not ELF is returned as it is.
    pub fn undo(object: &[u8]) -> Result<(Cow<'_, [u8]>, Self), Error> {
        let is_compressed = |section: &Section| section.has(elf::SHF_COMPRESSED);
        let elf = Elf::parse(object).ok();
        let Some(elf) = elf.filter(|it| it.sections.iter().any(is_compressed)) else {
            return Ok((object.into(), Self(None)));
        };
        let (mut contents, mut headers) = (rebuild::contents(&elf), Vec::new());
        let mut room = object.len() as u64 * LARGEST_RATIO;
        for (section, data) in elf.sections.iter().zip(&mut contents) {
            let unpacked = is_compressed(section).then(|| unpack(section.data, &mut room));
            let unpacked = unpacked.transpose()?;
            headers.push(unpacked.map(|(header, bytes)| {
                *data = bytes.into();
                header
            }));
        }
        let adjust = |index: usize, header: &mut SectionHeader64<LE>| {
            if let Some(packed) = headers[index] {
                set_flag(header, false);
                header.sh_addralign = packed.ch_addralign;
            }
        };
        let plain = rebuild::lay_out(object.len(), &elf, &contents, adjust)?;
        let format = headers.iter().flatten().next().map(|it| it.ch_type.get(LE));
        Ok((plain.into(), Self(format)))
    }

    /// Compresses the debug sections of a plain object in the same way.
    pub fn redo(self, object: Vec<u8>) -> Result<Vec<u8>, Error> {
        let Some(format) = self.0 else {
            return Ok(object);
        };
        let elf = Elf::parse(&object)?;
        let mut contents = rebuild::contents(&elf);
        for (section, data) in elf.sections.iter().zip(&mut contents) {
            let packed = section_name::is_debug(section.name).then(|| pack(section, format));
            if let Some(packed) = packed.flatten().filter(|it| it.len() < data.len()) {
                *data = packed.into();
            }
        }
        let adjust = |index: usize, header: &mut SectionHeader64<LE>| {
            if matches!(contents[index], Cow::Owned(_)) {
                set_flag(header, true);
                header.sh_addralign.set(LE, align_of::<u64>() as u64);
            }
        };
        rebuild::lay_out(object.len(), &elf, &contents, adjust)
    }
}

fn set_flag(header: &mut SectionHeader64<LE>, is_compressed: bool) {
    let others = header.sh_flags.get(LE).0 & !elf::SHF_COMPRESSED.0;
    let flag = if is_compressed {
        elf::SHF_COMPRESSED.0
    } else {
        0
    };
    header.sh_flags.set(LE, elf::SectionFlags(others | flag));
}

fn unpack(data: &[u8], room: &mut u64) -> Result<(Header, Vec<u8>), Error> {
    let damaged = || Error::malformed("a compressed section");
    let (header, packed) = from_bytes::<Header>(data).map_err(|()| damaged())?;
    let size = header.ch_size.get(LE);
    *room = room.checked_sub(size).ok_or_else(damaged)?;
    let bytes = match header.ch_type.get(LE) {
        elf::ELFCOMPRESS_ZLIB => decompress_to_vec_zlib_with_limit(packed, size as usize).ok(),
        elf::ELFCOMPRESS_ZSTD => zstd::bulk::decompress(packed, size as usize).ok(),
        _ => None,
    };
    let bytes = bytes.filter(|it| it.len() as u64 == size);
    Ok((*header, bytes.ok_or_else(damaged)?))
}

/// At the quickest level, since a build is waiting.
fn pack(section: &Section, format: elf::CompressionType) -> Option<Vec<u8>> {
    let header = Header {
        ch_type: U32::new(LE, format),
        ch_reserved: U32::default(),
        ch_size: U64::new(LE, section.size),
        ch_addralign: U64::new(LE, section.alignment()),
    };
    let packed = match format {
        elf::ELFCOMPRESS_ZSTD => zstd::bulk::compress(section.data, 1).ok()?,
        _ => compress_to_vec_zlib(section.data, 1),
    };
    Some([bytes_of(&header), &packed].concat())
}
