//! Adds abbreviations for entries that no longer fit the one they have.

use gimli::leb128::write::Leb128;
use gimli::{
    Abbreviation, Abbreviations, DebugAbbrev, DebugAbbrevOffset, DwAt, DwForm, LittleEndian,
};
use rustc_hash::FxHashMap;

use super::edit::{Edited, Editor};
use crate::Error;
use crate::elf::Elf;

/// How an entry differs from its abbreviation: in the forms that its lines need, or as a class that
/// is now only declared.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// Goes after `DW_AT_decl_file` if the abbreviation has no such attribute.
    pub declared: Option<DwForm>,
    pub called: Option<DwForm>,
    pub is_declaration: bool,
}

pub struct NewAbbreviations<'a> {
    existing: &'a Abbreviations,
    codes: FxHashMap<(u64, Variant), u64>,
    last_code: u64,
    encoded: Vec<u8>,
}

impl<'a> NewAbbreviations<'a> {
    pub fn beside(existing: &'a Abbreviations) -> Self {
        Self {
            existing,
            codes: FxHashMap::default(),
            last_code: 0,
            encoded: Vec::new(),
        }
    }

    /// The code of an abbreviation that is `base` but for `forms`.
    pub fn code(&mut self, base: &Abbreviation, forms: Variant) -> u64 {
        if let Some(&code) = self.codes.get(&(base.code(), forms)) {
            return code;
        }
        self.last_code += 1;
        while self.existing.get(self.last_code).is_some() {
            self.last_code += 1;
        }
        self.codes.insert((base.code(), forms), self.last_code);
        self.encode(base, forms);
        self.last_code
    }

    fn encode(&mut self, base: &Abbreviation, forms: Variant) {
        self.push(self.last_code);
        self.push(base.tag().0.into());
        self.push(base.has_children().into());
        let has_line = base
            .attributes()
            .iter()
            .any(|spec| spec.name() == gimli::DW_AT_decl_line);
        for spec in base.attributes() {
            let new_form = match spec.name() {
                gimli::DW_AT_decl_line => forms.declared,
                gimli::DW_AT_call_line => forms.called,
                _ => None,
            };
            // Debuggers take a class with a size for a definition. They pass over a vendor's attribute.
            let name = match spec.name() {
                gimli::DW_AT_byte_size if forms.is_declaration => gimli::DW_AT_lo_user,
                name => name,
            };
            self.push_attribute(name, new_form.unwrap_or(spec.form()));
            if let (None, Some(value)) = (new_form, spec.implicit_const_value()) {
                self.encoded.extend(Leb128::signed(value).bytes());
            }
            if let (gimli::DW_AT_decl_file, false, Some(form)) =
                (spec.name(), has_line, forms.declared)
            {
                self.push_attribute(gimli::DW_AT_decl_line, form);
            }
        }
        if forms.is_declaration {
            self.push_attribute(gimli::DW_AT_declaration, gimli::DW_FORM_flag_present);
        }
        self.push_attribute(gimli::DW_AT_null, gimli::DW_FORM_null);
    }

    fn push_attribute(&mut self, name: DwAt, form: DwForm) {
        self.push(name.0.into());
        self.push(form.0.into());
    }

    fn push(&mut self, value: u64) {
        self.encoded.extend(Leb128::unsigned(value).bytes());
    }

    pub fn finish(self, elf: &Elf, table: DebugAbbrevOffset) -> Result<Option<Edited>, Error> {
        if self.encoded.is_empty() {
            return Ok(None);
        }
        let mut editor = Editor::open(elf, ".debug_abbrev")?;
        let terminator = editor.old.len().saturating_sub(1);
        editor.replace(terminator..terminator, &self.encoded)?;
        let edited = editor.finish();
        // The section's last byte need not have been the end of this unit's table.
        match DebugAbbrev::new(&edited.data, LittleEndian)
            .abbreviations(table)?
            .get(self.last_code)
        {
            Some(_) => Ok(Some(edited)),
            None => Err(Error::unsupported("several abbreviation tables")),
        }
    }
}
