//! The tables of a 64-bit little-endian ELF relocatable, with every index checked once.

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use crate::{Error, section_name};

pub type Header = elf::FileHeader64<LE>;
pub type Rela = elf::Rela64<LE>;

pub struct Elf<'a> {
    pub header: &'a Header,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
}

pub struct Section<'a> {
    pub header: &'a elf::SectionHeader64<LE>,
    pub name: &'a [u8],
    pub kind: elf::SectionType,
    pub size: u64,
    /// Empty where the section takes no room in the file.
    pub data: &'a [u8],
    /// The relocations that apply to this section.
    pub relas: &'a [Rela],
}

pub struct Symbol<'a> {
    pub raw: &'a elf::Sym64<LE>,
    pub name: &'a [u8],
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
}

pub struct Relocation<'e, 'a> {
    pub offset: u64,
    pub kind: elf::RelocationType,
    pub symbol: &'e Symbol<'a>,
    pub addend: i64,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = Header::parse(bytes)?;
        if !header.is_little_endian() || header.e_type(LE) != elf::ET_REL {
            return Err(Error::unsupported("not a little-endian ELF relocatable"));
        }
        let table = header.sections(LE, bytes)?;
        if table.is_empty() {
            // The rest of its header would go unchecked.
            return Err(Error::malformed("no sections"));
        }
        let mut sections = Vec::with_capacity(table.len());
        for header in table.iter() {
            let kind = header.sh_type(LE);
            if kind == elf::SHT_REL || kind == elf::SHT_CREL {
                return Err(Error::unsupported("relocations other than RELA"));
            }
            // The null section's size field can hold the number of sections.
            let is_null = kind == elf::SHT_NULL;
            sections.push(Section {
                header,
                name: table.section_name(LE, header)?,
                kind,
                size: if is_null { 0 } else { header.sh_size(LE) },
                data: if is_null {
                    &[]
                } else {
                    header.data(LE, bytes)?
                },
                relas: &[],
            });
        }
        for header in table.iter() {
            if let Some((relas, _)) = header.rela(LE, bytes)? {
                match sections.get_mut(header.sh_info(LE) as usize) {
                    Some(target) if target.relas.is_empty() => target.relas = relas,
                    _ => return Err(Error::malformed("stray relocation section")),
                }
            }
        }

        let symbol_table = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        let mut symbols = Vec::with_capacity(symbol_table.len());
        for (index, raw) in symbol_table.enumerate() {
            let section = symbol_table.symbol_section(LE, raw, index)?;
            if section.is_some_and(|section| section.0 >= sections.len()) {
                return Err(Error::malformed("symbol in a missing section"));
            }
            symbols.push(Symbol {
                raw,
                name: symbol_table.symbol_name(LE, raw)?,
                section: section.map(|section| section.0),
                value: raw.st_value(LE),
                size: raw.st_size(LE),
            });
        }
        Ok(Self {
            header,
            sections,
            symbols,
        })
    }

    pub fn machine(&self) -> elf::Machine {
        self.header.e_machine(LE)
    }

    pub fn symbol(&self, index: u64) -> Result<&Symbol<'a>, Error> {
        self.symbols
            .get(index as usize)
            .ok_or_else(|| Error::malformed("reference to a missing symbol"))
    }

    pub fn relocation(&self, rela: &Rela) -> Result<Relocation<'_, 'a>, Error> {
        Ok(Relocation {
            offset: rela.r_offset.get(LE),
            kind: rela.r_type(LE, false),
            symbol: self.symbol(rela.r_sym(LE, false).into())?,
            addend: rela.r_addend.get(LE),
        })
    }

    pub fn section_named(&self, name: &str) -> Option<usize> {
        self.sections
            .iter()
            .position(|section| section_name::without_dwo(section.name) == name.as_bytes())
    }

    pub fn debug_sections(&self) -> impl Iterator<Item = &Section<'a>> {
        let sections = self.sections.iter();
        sections.filter(|section| section_name::is_debug(section.name))
    }

    /// Whether there is debug info beyond `.debug_frame`, which follows from the code alone, and
    /// beyond the strings that GCC writes even for a unit with nothing to describe.
    pub fn has_source_positions(&self) -> bool {
        self.debug_sections().any(|section| {
            section.size > 0
                && !matches!(
                    section.name,
                    b".debug_frame" | b".debug_str" | b".debug_line_str"
                )
        })
    }
}

impl Section<'_> {
    pub fn flags(&self) -> elf::SectionFlags {
        self.header.sh_flags(LE)
    }

    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags().0 & flag.0 != 0
    }

    pub fn alignment(&self) -> u64 {
        self.header.sh_addralign(LE).max(1)
    }

    /// Whether it holds functions or variables that matter only to whatever refers to them.
    pub fn is_ordinary(&self) -> bool {
        self.has(elf::SHF_ALLOC)
            && !self.has(elf::SHF_GNU_RETAIN)
            && section_name::family(self.name).is_some()
    }
}

impl Symbol<'_> {
    pub fn is_local(&self) -> bool {
        self.raw.st_bind() == elf::STB_LOCAL
    }

    pub fn is_defined(&self) -> bool {
        self.raw.st_shndx(LE) != elf::SHN_UNDEF
    }

    pub fn is_section(&self) -> bool {
        self.raw.st_type() == elf::STT_SECTION
    }
}

impl Relocation<'_, '_> {
    /// The symbol's offset in its section, plus the addend.
    pub fn target_offset(&self) -> u64 {
        self.symbol.value.wrapping_add_signed(self.addend)
    }
}
