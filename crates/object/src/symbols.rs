//! The symbols of an object.

use object::{Object, ObjectSymbol, SymbolKind};

use crate::{Error, bitcode};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Symbol {
    pub name: Vec<u8>,
    pub defined: bool,
    pub local: bool,
}

/// The functions, data and undefined symbols of an object, without section and file symbols.
pub fn symbols(object: &[u8]) -> Result<Vec<Symbol>, Error> {
    if object.starts_with(bitcode::MAGIC) {
        return bitcode::symbols(object);
    }
    let mut found = Vec::new();
    for symbol in object::File::parse(object)?.symbols() {
        let name = symbol.name_bytes()?;
        if !name.is_empty() && !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File) {
            found.push(Symbol {
                name: name.to_vec(),
                defined: !symbol.is_undefined(),
                local: symbol.is_local(),
            });
        }
    }
    Ok(found)
}
