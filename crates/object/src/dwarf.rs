//! Debug sections with their relocations applied, as gimli needs them.

use std::borrow::Cow;

use gimli::{DwarfSections, EndianSlice, LittleEndian, UnitType};
use object::elf;

use crate::elf::{Elf, Relocation, Section};
use crate::error::text;
use crate::{Error, path, section_name};

pub type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub type Dwarf<'a> = gimli::Dwarf<Slice<'a>>;
pub type Unit<'a> = gimli::Unit<Slice<'a>>;
pub type LineHeader<'a> = gimli::LineProgramHeader<Slice<'a>>;

/// Chains of origins and of type modifiers are short unless damage has made them circular.
pub const LONGEST_CHAIN: usize = 32;

const UNDERSTOOD: &[&str] = &[
    "abbrev",
    "addr",
    "aranges",
    "frame",
    "gnu_pubnames",
    "gnu_pubtypes",
    "info",
    "line",
    "line_str",
    "loc",
    "loclists",
    "names",
    "pubnames",
    "pubtypes",
    "ranges",
    "rnglists",
    "str",
    "str_offsets",
];

/// An object has no addresses yet, so each section is given 4 GiB of its own.
pub fn address(section: usize, offset: u64) -> u64 {
    ((section as u64) << 32).wrapping_add(offset)
}

pub fn section_and_offset(address: u64) -> (usize, u64) {
    ((address >> 32) as usize, address & 0xffff_ffff)
}

pub struct DebugSections<'a>(DwarfSections<Cow<'a, [u8]>>);

impl<'a> DebugSections<'a> {
    pub fn load(elf: &Elf<'a>) -> Result<Self, Error> {
        let mut sections: Vec<&Section> = Vec::new();
        for section in elf.debug_sections() {
            let name = text(section.name);
            let suffix = name.strip_prefix(".debug_").unwrap_or_default();
            let suffix = suffix.strip_suffix(".dwo").unwrap_or(suffix);
            if section.has(elf::SHF_COMPRESSED) || suffix.is_empty() {
                return Err(Error::unsupported("compressed debug info"));
            }
            if !UNDERSTOOD.contains(&suffix) {
                return Err(Error::unsupported(format!("section {name}")));
            }
            let plain_name = |it: &Section<'a>| section_name::without_dwo(it.name);
            if sections
                .iter()
                .any(|seen| plain_name(seen) == plain_name(section))
            {
                return Err(Error::unsupported(format!("type units or a second {name}")));
            }
            sections.push(section);
        }
        let load = |id: gimli::SectionId| {
            let found = sections
                .iter()
                .find(|section| section_name::without_dwo(section.name) == id.name().as_bytes());
            found.map_or(Ok(Cow::default()), |section| relocated(elf, section))
        };
        DwarfSections::load(load).map(Self)
    }

    pub fn dwarf(&self) -> Dwarf<'_> {
        self.0.borrow(|data| Slice::new(data, LittleEndian))
    }
}

fn relocated<'a>(elf: &Elf<'a>, section: &Section<'a>) -> Result<Cow<'a, [u8]>, Error> {
    let mut data = Cow::Borrowed(section.data);
    for rela in section.relas {
        let relocation = elf.relocation(rela)?;
        let width = field_width(elf, &relocation)?;
        // Four-byte fields are offsets into a section, and so lose its made-up address.
        let value = address(
            relocation.symbol.section.unwrap_or(0),
            relocation.target_offset(),
        );
        data.to_mut()
            .get_mut(relocation.offset as usize..)
            .and_then(|rest| rest.get_mut(..width))
            .ok_or_else(|| Error::malformed("relocation outside its section"))?
            .copy_from_slice(&value.to_le_bytes()[..width]);
    }
    Ok(data)
}

fn field_width(elf: &Elf, relocation: &Relocation) -> Result<usize, Error> {
    match (elf.machine(), relocation.kind) {
        (elf::EM_X86_64, elf::R_X86_64_32 | elf::R_X86_64_DTPOFF32)
        | (elf::EM_AARCH64, elf::R_AARCH64_ABS32) => Ok(4),
        (elf::EM_X86_64, elf::R_X86_64_64 | elf::R_X86_64_DTPOFF64)
        | (elf::EM_AARCH64, elf::R_AARCH64_ABS64) => Ok(8),
        (_, kind) => Err(Error::unsupported(format!(
            "relocation type {} in debug info",
            kind.0
        ))),
    }
}

/// The one compilation unit that a compiler writes into an object.
pub fn only_unit<'a>(dwarf: &Dwarf<'a>) -> Result<Unit<'a>, Error> {
    let unit = only_unit_of_any_kind(dwarf)?;
    if unit.header.type_() != UnitType::Compilation || unit.dwo_id.is_some() {
        return Err(Error::unsupported("split debug info or type units"));
    }
    Ok(unit)
}

fn only_unit_of_any_kind<'a>(dwarf: &Dwarf<'a>) -> Result<Unit<'a>, Error> {
    let mut headers = dwarf.units();
    let (Some(header), None) = (headers.next()?, headers.next()?) else {
        return Err(Error::unsupported("debug info with other than one unit"));
    };
    if header.format() != gimli::Format::Dwarf32 {
        return Err(Error::unsupported("64-bit DWARF"));
    }
    Ok(dwarf.unit(header)?)
}

/// An object's unit, which has the line table. Under `-gsplit-dwarf` it is a skeleton, and the
/// entries are in the unit of a `.dwo` file.
pub struct DebugInfo<'a> {
    pub own: (Dwarf<'a>, Unit<'a>),
    pub split: Option<(Dwarf<'a>, Unit<'a>)>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(own: &'a DebugSections, dwo: Option<&'a DebugSections>) -> Result<Self, Error> {
        let dwarf = own.dwarf();
        let Some(mut dwo) = dwo.map(DebugSections::dwarf) else {
            let unit = only_unit(&dwarf)?;
            return Ok(Self {
                own: (dwarf, unit),
                split: None,
            });
        };
        dwo.make_dwo(&dwarf);
        let (mut skeleton, mut unit) =
            (only_unit_of_any_kind(&dwarf)?, only_unit_of_any_kind(&dwo)?);
        if skeleton.dwo_id.is_none() || skeleton.dwo_id != unit.dwo_id {
            return Err(Error::malformed("the `.dwo` file is another object's"));
        }
        unit.copy_relocated_attributes(&skeleton);
        skeleton.name = unit.name;
        Ok(Self {
            own: (dwarf, skeleton),
            split: Some((dwo, unit)),
        })
    }

    pub fn entries(&self) -> &(Dwarf<'a>, Unit<'a>) {
        self.split.as_ref().unwrap_or(&self.own)
    }

    pub fn source_files(&self) -> Result<Vec<SourceFile>, Error> {
        source_files(&self.own.0, &self.own.1)
    }
}

/// An object, and the `.dwo` file beside it if it has one.
pub struct Files<'a> {
    pub elf: Elf<'a>,
    pub dwo: Option<Elf<'a>>,
}

impl<'a> Files<'a> {
    pub fn parse(object: &'a [u8], dwo: Option<&'a [u8]>) -> Result<Self, Error> {
        Ok(Self {
            elf: Elf::parse(object)?,
            dwo: dwo.map(Elf::parse).transpose()?,
        })
    }

    pub fn with_debug_info<T>(
        &self,
        work: impl FnOnce(&DebugInfo) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let own = DebugSections::load(&self.elf)?;
        let dwo = self.dwo.as_ref().map(DebugSections::load).transpose()?;
        work(&DebugInfo::new(&own, dwo.as_ref())?)
    }
}

pub struct SourceFile {
    /// Normalised, and absolute unless a prefix map made the compilation folder relative.
    pub path: Vec<u8>,
    pub md5: Option<[u8; 16]>,
}

/// The line table's files, by the index that rows and `DW_AT_decl_file` use.
pub fn source_files(dwarf: &Dwarf, unit: &Unit) -> Result<Vec<SourceFile>, Error> {
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else {
        return Ok(Vec::new());
    };
    let mut files = Vec::new();
    if header.version() < 5 {
        files.push(SourceFile {
            path: Vec::new(),
            md5: None,
        });
    }
    for entry in header.file_names() {
        let mut full = dwarf.attr_line_string(entry.path_name())?.to_vec();
        if let Some(folder) = entry.directory(header) {
            full = path::join(&dwarf.attr_line_string(folder)?, &full);
        }
        // Folder 0 is the compilation folder itself.
        if entry.directory_index() != 0 {
            full = path::join(compilation_folder(unit), &full);
        }
        files.push(SourceFile {
            path: path::normalize(&full),
            md5: header.file_has_md5().then(|| *entry.md5()),
        });
    }
    Ok(files)
}

pub fn compilation_folder<'a>(unit: &Unit<'a>) -> &'a [u8] {
    unit.comp_dir.map_or(&[], |folder| folder.slice())
}
