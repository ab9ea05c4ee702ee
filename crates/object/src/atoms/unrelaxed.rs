//! A form of a function that does not depend on how far away its tail calls lead.
//!
//! The assembler gives a jump two bytes if its target is near, and five or six if not. So when a
//! function that jumps to another changes places, its later instructions, its padding and its own
//! jumps can all shift. Here every jump has one size and padding has none, and the function's
//! unwind and exception tables are restated in those terms.

use gimli::{DwCfa, LittleEndian, Reader};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::x86;
use crate::dwarf::Slice;

/// Leads from offsets in the real function to offsets in its unrelaxed form.
pub struct Unrelaxed {
    /// One for each instruction, and one for the end.
    steps: Vec<Step>,
}

struct Step {
    real: i64,
    unrelaxed: i64,
    is_verbatim: bool,
}

impl Unrelaxed {
    /// Also gives the code in its unrelaxed form.
    pub fn new(code: &[u8]) -> (Self, Vec<u8>) {
        let (mut steps, mut bytes) = (Vec::new(), Vec::new());
        for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
            let start = instruction.ip() as usize;
            let is_jump = x86::is_jump(&instruction);
            let is_verbatim = !is_jump && instruction.mnemonic() != Mnemonic::Nop;
            steps.push(Step {
                real: start as i64,
                unrelaxed: bytes.len() as i64,
                is_verbatim,
            });
            if is_verbatim {
                bytes.extend(code.iter().skip(start).take(instruction.len()));
            } else if is_jump {
                // The distance, which a reference describes, and then the condition.
                bytes.extend([0; 4]);
                bytes.extend((instruction.mnemonic() as u16).to_le_bytes());
            }
        }
        steps.push(Step {
            real: code.len() as i64,
            unrelaxed: bytes.len() as i64,
            is_verbatim: true,
        });
        (Self { steps }, bytes)
    }

    pub fn offset(&self, real: i64) -> i64 {
        match self.steps[..self.steps.partition_point(|step| step.real <= real)].last() {
            None => real,
            Some(step) if step.is_verbatim => step.unrelaxed.wrapping_add(real - step.real),
            Some(step) => step.unrelaxed,
        }
    }

    fn offset_bytes(&self, real: u64) -> [u8; 8] {
        self.offset(real as i64).to_le_bytes()
    }

    /// Restates an FDE with four-byte pointers, given from its CIE pointer on.
    pub fn unwind_record(&self, record: &[u8]) -> gimli::Result<Vec<u8>> {
        let mut input = Slice::new(record, LittleEndian);
        let mut output = input.split(8)?.to_vec();
        output.extend(self.offset_bytes(input.read_u32()?.into()));
        let augmentation_length = input.read_uleb128()? as usize;
        output.extend_from_slice(&input.split(augmentation_length)?);
        let mut location = 0u64;
        while !input.is_empty() {
            let instruction = input.slice();
            if let Some(advance) = read_frame_instruction(&mut input)? {
                location = location.wrapping_add(advance);
                output.push(gimli::DW_CFA_set_loc.0);
                output.extend(self.offset_bytes(location));
            } else {
                output.extend(&instruction[..instruction.len() - input.len()]);
            }
        }
        Ok(output)
    }

    /// Restates an LSDA as its call sites, followed by the original with their offsets blanked.
    pub fn exception_table(&self, table: &[u8]) -> gimli::Result<Vec<u8>> {
        let mut input = Slice::new(table, LittleEndian);
        let has_own_base = input.read_u8()? != gimli::DW_EH_PE_omit.0;
        if input.read_u8()? != gimli::DW_EH_PE_omit.0 {
            input.skip_leb128()?;
        }
        if has_own_base || input.read_u8()? != gimli::DW_EH_PE_uleb128.0 {
            return Ok(table.to_vec());
        }
        let length = input.read_uleb128()? as usize;
        let mut sites = input.split(length)?;
        let (mut output, mut blanked) = (Vec::new(), table.to_vec());
        let position = |sites: &Slice| table.len() - input.len() - sites.len();
        while !sites.is_empty() {
            let fields_start = position(&sites);
            let start = sites.read_uleb128()?;
            let end = start.wrapping_add(sites.read_uleb128()?);
            for offset in [start, end, sites.read_uleb128()?] {
                output.extend(self.offset_bytes(offset));
            }
            blanked[fields_start..position(&sites)].fill(0);
            sites.skip_leb128()?;
        }
        output.extend(blanked);
        Ok(output)
    }
}

/// Steps over one call frame instruction, and returns how far it advances if it does.
fn read_frame_instruction(input: &mut Slice) -> gimli::Result<Option<u64>> {
    let opcode = input.read_u8()?;
    let (numbers, has_block) = match (DwCfa(opcode & 0xc0), DwCfa(opcode)) {
        (gimli::DW_CFA_advance_loc, _) => return Ok(Some((opcode & 0x3f).into())),
        (_, gimli::DW_CFA_advance_loc1) => return Ok(Some(input.read_u8()?.into())),
        (_, gimli::DW_CFA_advance_loc2) => return Ok(Some(input.read_u16()?.into())),
        (_, gimli::DW_CFA_advance_loc4) => return Ok(Some(input.read_u32()?.into())),
        (gimli::DW_CFA_restore, _)
        | (_, gimli::DW_CFA_nop | gimli::DW_CFA_remember_state | gimli::DW_CFA_restore_state) => {
            (0, false)
        }
        (gimli::DW_CFA_offset, _)
        | (
            _,
            gimli::DW_CFA_def_cfa_register
            | gimli::DW_CFA_def_cfa_offset
            | gimli::DW_CFA_undefined
            | gimli::DW_CFA_restore_extended
            | gimli::DW_CFA_GNU_args_size,
        ) => (1, false),
        (_, gimli::DW_CFA_def_cfa | gimli::DW_CFA_register | gimli::DW_CFA_offset_extended) => {
            (2, false)
        }
        (_, gimli::DW_CFA_def_cfa_expression) => (0, true),
        (_, gimli::DW_CFA_expression) => (1, true),
        (_, other) => return Err(gimli::Error::UnknownCallFrameInstruction(other)),
    };
    (0..numbers).try_for_each(|_| input.skip_leb128())?;
    if has_block {
        let length = input.read_uleb128()?;
        input.skip(length as usize)?;
    }
    Ok(None)
}
