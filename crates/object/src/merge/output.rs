//! The merged object, and its bytes.

use object::pod::{bytes_of, bytes_of_slice};
use object::{LittleEndian as LE, elf};

use crate::elf::{Header, Rela, Section};

/// Where a part's section lies in the merged object.
#[derive(Clone, Copy)]
pub struct Place {
    pub section: usize,
    pub offset: u64,
}

/// By part, and then by the index of the section in that part.
pub type Places = Vec<Vec<Option<Place>>>;

type SectionHeader = elf::SectionHeader64<LE>;
type Sym = elf::Sym64<LE>;

pub struct Output<'a> {
    pub sections: Vec<OutputSection<'a>>,
    /// Each group's signature.
    pub groups: Vec<Target>,
    pub symbols: Vec<OutputSymbol<'a>>,
}

pub struct OutputSection<'a> {
    pub name: &'a [u8],
    header: SectionHeader,
    group: Option<usize>,
    size: u64,
    pub data: Vec<u8>,
    pub references: Vec<Reference>,
    /// The position of the section that it is kept or dropped with.
    pub link: Option<usize>,
}

pub struct OutputSymbol<'a> {
    pub name: &'a [u8],
    /// Its value counts from the start of `place`.
    pub raw: Sym,
    pub place: Option<Place>,
    /// The group whose table it lies in, if it has no place.
    pub group: Option<usize>,
    pub is_needed: bool,
}

/// A position in [`Output::sections`] or [`Output::symbols`].
#[derive(Clone, Copy)]
pub enum Target {
    Section(usize),
    Symbol(usize),
}

pub struct Reference {
    pub offset: u64,
    pub kind: elf::RelocationType,
    pub symbol: Target,
    pub addend: i64,
}

impl OutputSymbol<'_> {
    pub fn is_defined(&self) -> bool {
        self.raw.st_shndx.get(LE) != elf::SHN_UNDEF
    }
}

impl<'a> OutputSection<'a> {
    pub fn like(section: &Section<'a>, group: Option<usize>) -> Self {
        Self {
            name: section.name,
            header: *section.header,
            group,
            size: 0,
            data: Vec::new(),
            references: Vec::new(),
            link: None,
        }
    }

    /// Takes no room in the file, and none in the program.
    pub fn excluded(name: &'a [u8], size: u64) -> Self {
        let mut header = blank();
        header.sh_type.set(LE, elf::SHT_NOBITS);
        header.sh_flags.set(LE, elf::SHF_EXCLUDE);
        Self {
            name,
            header,
            group: None,
            size,
            data: Vec::new(),
            references: Vec::new(),
            link: None,
        }
    }

    pub fn is_code(&self) -> bool {
        self.header.sh_flags.get(LE).0 & elf::SHF_EXECINSTR.0 != 0
    }

    /// Returns where the bytes went. They are empty in a section that takes no room in the file.
    pub fn append(&mut self, data: &[u8], size: u64, alignment: u64) -> u64 {
        let offset = self.size.next_multiple_of(alignment);
        if self.header.sh_type.get(LE) != elf::SHT_NOBITS {
            self.data.resize(offset as usize, 0);
            self.data.extend_from_slice(data);
        }
        self.size = offset + size;
        let widest = self.header.sh_addralign.get(LE).max(alignment);
        self.header.sh_addralign.set(LE, widest);
        offset
    }
}

/// The tables come first, then the groups, which must precede their members.
const NAMES: u32 = 1;
const SYMBOLS: u32 = 2;
const WIDE_INDEXES: u32 = 3;

impl Output<'_> {
    pub fn write(&self, model: &Header) -> Vec<u8> {
        let relocated = self.sections.iter().filter(|it| !it.references.is_empty());
        let count = 4 + self.groups.len() + self.sections.len() + relocated.count();
        let is_wide = count >= usize::from(elf::SHN_LORESERVE);
        let first_group = WIDE_INDEXES as usize + usize::from(is_wide);
        let first_section = first_group + self.groups.len();

        let mut file = File::new(self.sections.iter().map(|it| it.data.len()).sum());
        let table = SymbolTable::of(self, first_section as u32, &mut file);
        file.headers.resize(first_section, blank());
        for section in &self.sections {
            let mut header = section.header;
            file.place(&mut header, section.name, &section.data);
            header.sh_size.set(LE, section.size);
            header
                .sh_link
                .set(LE, section.link.map_or(0, |it| first_section + it) as u32);
            file.headers.push(header);
        }
        let comdat = 1_u32.to_le_bytes();
        let mut members = vec![vec![comdat]; self.groups.len()];
        for (section, index) in self.sections.iter().zip(first_section as u32..) {
            let relocations = file.add_relocations(section, index, &table);
            if let Some(group) = section.group {
                members[group].extend([index].into_iter().chain(relocations).map(u32::to_le_bytes));
            }
        }
        for (at, (members, &signature)) in members.iter().zip(&self.groups).enumerate() {
            let links = (SYMBOLS, table.index(signature));
            file.headers[first_group + at] =
                file.table(".group", elf::SHT_GROUP, 4, links, members.as_flattened());
        }
        let (links, symbols) = ((NAMES, table.locals), bytes_of_slice(&table.symbols));
        file.headers[SYMBOLS as usize] =
            file.table(".symtab", elf::SHT_SYMTAB, size_of::<Sym>(), links, symbols);
        if is_wide {
            let (kind, indexes) = (elf::SHT_SYMTAB_SHNDX, table.wide_indexes.as_flattened());
            file.headers[WIDE_INDEXES as usize] =
                file.table(".symtab_shndx", kind, 4, (SYMBOLS, 0), indexes);
        }
        file.finish(model)
    }
}

fn blank() -> SectionHeader {
    *object::pod::from_bytes(&[0; size_of::<SectionHeader>()])
        .expect("the size is its own")
        .0
}

struct SymbolTable {
    symbols: Vec<Sym>,
    wide_indexes: Vec<[u8; 4]>,
    locals: u32,
    /// Of each of [`Output::symbols`] that is needed.
    indexes: Vec<u32>,
}

impl SymbolTable {
    fn of(output: &Output, first_section: u32, file: &mut File) -> Self {
        let mut table = Self {
            symbols: vec![Sym::default()],
            wide_indexes: vec![[0; 4]],
            locals: 0,
            indexes: vec![0; output.symbols.len()],
        };
        for index in (first_section..).take(output.sections.len()) {
            let mut raw = Sym::default();
            raw.set_st_info(elf::STB_LOCAL, elf::STT_SECTION);
            table.push(raw, Some(index));
        }
        for wants_local in [true, false] {
            table.locals = table.symbols.len() as u32;
            for (at, symbol) in output.symbols.iter().enumerate() {
                if symbol.is_needed && (symbol.raw.st_bind() == elf::STB_LOCAL) == wants_local {
                    let mut raw = symbol.raw;
                    raw.st_name.set(LE, file.name(symbol.name));
                    let base = symbol.place.map_or(0, |place| place.offset);
                    raw.st_value
                        .set(LE, raw.st_value.get(LE).wrapping_add(base));
                    table.indexes[at] = table.symbols.len() as u32;
                    let first_group = first_section - output.groups.len() as u32;
                    let placed = symbol.place.map(|it| first_section + it.section as u32);
                    table.push(
                        raw,
                        placed.or(symbol.group.map(|it| first_group + it as u32)),
                    );
                }
            }
        }
        table
    }

    fn push(&mut self, mut raw: Sym, section: Option<u32>) {
        if let Some(index) = section {
            raw.st_shndx.set(LE, elf::SymbolSection::new(index));
        }
        let is_wide = raw.st_shndx.get(LE) == elf::SHN_XINDEX;
        self.symbols.push(raw);
        self.wide_indexes
            .push(section.filter(|_| is_wide).unwrap_or(0).to_le_bytes());
    }

    fn index(&self, target: Target) -> u32 {
        match target {
            Target::Section(at) => 1 + at as u32,
            Target::Symbol(at) => self.indexes[at],
        }
    }
}

struct File {
    bytes: Vec<u8>,
    headers: Vec<SectionHeader>,
    /// Of sections and symbols alike.
    names: Vec<u8>,
}

impl File {
    fn new(contents_size: usize) -> Self {
        let mut bytes = Vec::with_capacity(contents_size * 3);
        bytes.resize(size_of::<Header>(), 0);
        Self {
            bytes,
            headers: Vec::new(),
            names: vec![0],
        }
    }

    fn name(&mut self, name: &[u8]) -> u32 {
        let offset = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.names.push(0);
        offset
    }

    fn append(&mut self, data: &[u8]) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(16), 0);
        self.bytes.extend_from_slice(data);
        (self.bytes.len() - data.len()) as u64
    }

    fn place(&mut self, header: &mut SectionHeader, name: &[u8], data: &[u8]) {
        header.sh_name.set(LE, self.name(name));
        header.sh_offset.set(LE, self.append(data));
        header.sh_size.set(LE, data.len() as u64);
    }

    fn table(
        &mut self,
        name: impl AsRef<[u8]>,
        kind: elf::SectionType,
        entry_size: usize,
        (link, info): (u32, u32),
        data: &[u8],
    ) -> SectionHeader {
        let mut header = blank();
        header.sh_type.set(LE, kind);
        header.sh_link.set(LE, link);
        header.sh_info.set(LE, info);
        header.sh_entsize.set(LE, entry_size as u64);
        header.sh_addralign.set(LE, entry_size.min(8) as u64);
        self.place(&mut header, name.as_ref(), data);
        header
    }

    /// Returns the index of the new section, if one is needed.
    fn add_relocations(
        &mut self,
        section: &OutputSection,
        index: u32,
        table: &SymbolTable,
    ) -> Option<u32> {
        section.references.first()?;
        let encode = |reference: &Reference| Rela {
            r_offset: object::U64::new(LE, reference.offset),
            r_info: Rela::r_info(LE, false, table.index(reference.symbol), reference.kind),
            r_addend: object::I64::new(LE, reference.addend),
        };
        let relas: Vec<_> = section.references.iter().map(encode).collect();
        let (name, data) = ([b".rela", section.name].concat(), bytes_of_slice(&relas));
        let mut header = self.table(
            name,
            elf::SHT_RELA,
            size_of::<Rela>(),
            (SYMBOLS, index),
            data,
        );
        let membership = section.group.map_or(0, |_| elf::SHF_GROUP.0);
        let flags = elf::SectionFlags(elf::SHF_INFO_LINK.0 | membership);
        header.sh_flags.set(LE, flags);
        self.headers.push(header);
        Some(self.headers.len() as u32 - 1)
    }

    fn finish(mut self, model: &Header) -> Vec<u8> {
        let own_name = self.name(b".strtab");
        let names = std::mem::take(&mut self.names);
        self.headers[NAMES as usize] = self.table("", elf::SHT_STRTAB, 0, (0, 0), &names);
        self.headers[NAMES as usize].sh_name.set(LE, own_name);

        let mut header = *model;
        let count = self.headers.len();
        let short_count = u16::try_from(count)
            .ok()
            .filter(|&it| it < elf::SHN_LORESERVE);
        if short_count.is_none() {
            self.headers[0].sh_size.set(LE, count as u64);
        }
        header.e_shnum.set(LE, short_count.unwrap_or(0));
        header.e_shstrndx.set(LE, elf::SymbolSection::new(NAMES));
        let headers = std::mem::take(&mut self.headers);
        header
            .e_shoff
            .set(LE, self.append(bytes_of_slice(&headers)));
        self.bytes[..size_of::<Header>()].copy_from_slice(bytes_of(&header));
        self.bytes
    }
}
