//! Rewrites `.debug_line`: the checksums in its header and the lines in its program.
//!
//! Every opcode that sets or advances the address stays as it is, because relocations point at
//! them and GCC's location views are counted from them.

use std::ops::Range;

use gimli::leb128::write::Leb128;
use gimli::{DwLne, DwLns, Reader};
use object::elf;
use rustc_hash::FxHashSet;

use super::CodeState;
use super::edit::{Edited, Editor};
use super::files::{Moves, Role};
use crate::Error;
use crate::dwarf::{self, LineHeader, Slice, SourceFile, Unit};
use crate::elf::Elf;

pub fn rewrite(
    elf: &Elf,
    unit: &Unit,
    files: &[SourceFile],
    moves: &Moves,
    by_clang: bool,
    state: Option<&dyn Fn(u64) -> CodeState>,
) -> Result<Edited, Error> {
    let header = unit.line_program.as_ref().map(|program| program.header());
    let header = header.ok_or_else(|| Error::malformed("no line table"))?;
    let mut editor = Editor::open(elf, ".debug_line")?;
    if header.offset().0 != 0 || header.unit_length().checked_add(4) != Some(editor.old.len()) {
        return Err(Error::unsupported("several line tables"));
    }
    if header.file_has_source() || header.maximum_operations_per_instruction() != 1 {
        return Err(Error::unsupported(
            "a line table with embedded source or for VLIW code",
        ));
    }
    let program_start = editor.old.len() - header.raw_program_buf().len();
    renew_checksums(&mut editor, program_start, files, moves)?;
    if moves.shift_listed_files() || state.is_some() {
        Program {
            header,
            moves,
            state: state.unwrap_or(&|_| CodeState::Live),
            function_starts: by_clang.then(|| function_starts(elf)),
            editor: &mut editor,
            sequence: Sequence::new(header),
        }
        .rewrite()?;
    }
    editor.finish_unit()
}

fn renew_checksums(
    editor: &mut Editor,
    header_end: usize,
    files: &[SourceFile],
    moves: &Moves,
) -> Result<(), Error> {
    // gimli does not give a checksum's offset, so its 16 bytes are searched for. They will not
    // occur by chance.
    let mut searched = 0;
    for (index, file) in (0..).zip(files) {
        let Some(old) = file.md5 else { continue };
        let start = memchr::memmem::find(&editor.old[searched..header_end], &old)
            .filter(|_| old != [0; 16])
            .ok_or_else(|| Error::unsupported("a file without its checksum"))?
            + searched;
        searched = start + old.len();
        if let Some(changed) = moves.listed(index)? {
            editor.replace(start..searched, &changed.file.md5)?;
        }
    }
    Ok(())
}

fn function_starts(elf: &Elf) -> FxHashSet<u64> {
    let functions = elf
        .symbols
        .iter()
        .filter(|symbol| symbol.raw.st_type() == elf::STT_FUNC);
    functions
        .filter_map(|symbol| Some(dwarf::address(symbol.section?, symbol.value)))
        .collect()
}

struct Program<'p, 'a> {
    header: &'p LineHeader<'p>,
    moves: &'p Moves<'p>,
    state: &'p dyn Fn(u64) -> CodeState,
    /// Only for Clang's objects.
    function_starts: Option<FxHashSet<u64>>,
    editor: &'p mut Editor<'a>,
    sequence: Sequence,
}

/// The registers of the old program, and those of the new one where they differ.
struct Sequence {
    address: u64,
    file: u64,
    line: u64,
    is_stmt: bool,
    prologue_end: bool,
    new_line: u64,
    is_stmt_inverted: bool,
    last_row_address: Option<u64>,
    /// The old and new line of the last row that had one.
    last_lines: Option<(u64, u64)>,
}

impl Sequence {
    fn new(header: &LineHeader) -> Self {
        Self {
            address: 0,
            file: 1,
            line: 1,
            is_stmt: header.default_is_stmt(),
            prologue_end: false,
            new_line: 1,
            is_stmt_inverted: false,
            last_row_address: None,
            last_lines: None,
        }
    }
}

impl Program<'_, '_> {
    fn rewrite(mut self) -> Result<(), Error> {
        let size = self.editor.old.len();
        let mut input = self.header.raw_program_buf();
        while !input.is_empty() {
            let start = size - input.len();
            let opcode = input.read_u8()?;
            if opcode >= self.header.opcode_base() {
                let (address_step, line_step) = self.decode_special(opcode);
                self.advance_address(address_step.into());
                self.sequence.line = self.sequence.line.wrapping_add_signed(line_step);
                self.rewrite_row(start..start + 1, Some(opcode))?;
            } else if DwLns(opcode) == gimli::DW_LNS_copy {
                self.rewrite_row(start..start + 1, None)?;
            } else if DwLns(opcode) == gimli::DW_LNS_advance_line {
                // The row that follows brings its own, if it still needs one.
                self.sequence.line = self
                    .sequence
                    .line
                    .wrapping_add_signed(input.read_sleb128()?);
                self.editor.replace(start..size - input.len(), &[])?;
            } else {
                self.track(DwLns(opcode), &mut input)?;
            }
        }
        Ok(())
    }

    /// Follows an instruction that is kept as it is.
    fn track(&mut self, opcode: DwLns, input: &mut Slice) -> Result<(), Error> {
        let sequence = &mut self.sequence;
        match opcode {
            DwLns(0) => {
                let length = input.read_uleb128()?;
                self.track_extended(input.split(length as usize)?)?;
            }
            gimli::DW_LNS_advance_pc => self.advance_address(input.read_uleb128()?),
            gimli::DW_LNS_const_add_pc => {
                self.advance_address(self.decode_special(u8::MAX).0.into())
            }
            gimli::DW_LNS_fixed_advance_pc => {
                sequence.address = sequence.address.wrapping_add(input.read_u16()?.into());
            }
            gimli::DW_LNS_set_file => sequence.file = input.read_uleb128()?,
            gimli::DW_LNS_negate_stmt => sequence.is_stmt = !sequence.is_stmt,
            gimli::DW_LNS_set_prologue_end => sequence.prologue_end = true,
            gimli::DW_LNS_set_column | gimli::DW_LNS_set_isa => input.skip_leb128()?,
            gimli::DW_LNS_set_basic_block | gimli::DW_LNS_set_epilogue_begin => {}
            _ => return Err(Error::unsupported(format!("line opcode {opcode}"))),
        }
        Ok(())
    }

    fn track_extended(&mut self, mut instruction: Slice) -> Result<(), Error> {
        match DwLne(instruction.read_u8()?) {
            gimli::DW_LNE_end_sequence => self.sequence = Sequence::new(self.header),
            gimli::DW_LNE_set_address => self.sequence.address = instruction.read_u64()?,
            gimli::DW_LNE_set_discriminator => {}
            opcode => return Err(Error::unsupported(format!("line opcode {opcode}"))),
        }
        Ok(())
    }

    fn advance_address(&mut self, instructions: u64) {
        let bytes = instructions.wrapping_mul(self.header.minimum_instruction_length().into());
        self.sequence.address = self.sequence.address.wrapping_add(bytes);
    }

    fn decode_special(&self, opcode: u8) -> (u8, i64) {
        let (index, range) = (opcode - self.header.opcode_base(), self.header.line_range());
        (
            index / range,
            i64::from(self.header.line_base()) + i64::from(index % range),
        )
    }

    fn encode_special(&self, address_step: u8, line_step: i64) -> Option<u8> {
        let range = self.header.line_range();
        let line_index = u8::try_from(line_step.checked_sub(self.header.line_base().into())?).ok();
        let index =
            (address_step * range).checked_add(line_index.filter(|&index| index < range)?)?;
        index.checked_add(self.header.opcode_base())
    }

    /// `special` is the opcode that made the row, unless that was `DW_LNS_copy`.
    fn rewrite_row(&mut self, span: Range<usize>, special: Option<u8>) -> Result<(), Error> {
        let moved = |role| {
            self.moves
                .new_line(self.sequence.file, self.sequence.line, role)
        };
        let line = match (self.state)(self.sequence.address) {
            CodeState::Live => moved(Role::Code)?,
            CodeState::Generated => moved(Role::Declaration).unwrap_or(self.sequence.line),
            CodeState::Dead => 0,
        };
        let before = span.start..span.start;
        let inverted = self.is_stmt_changes(line);
        if inverted != self.sequence.is_stmt_inverted {
            self.editor
                .replace(before.clone(), &[gimli::DW_LNS_negate_stmt.0])?;
        }

        let step = line.wrapping_sub(self.sequence.new_line) as i64;
        let (opcode, covered) = special.map_or((gimli::DW_LNS_copy.0, 0), |old| {
            let (address_step, old_step) = self.decode_special(old);
            let encode = |step| Some((self.encode_special(address_step, step)?, step));
            encode(step)
                .or_else(|| encode(0))
                .unwrap_or((old, old_step))
        });
        if covered != step {
            self.editor
                .replace(before.clone(), &[gimli::DW_LNS_advance_line.0])?;
            self.editor
                .replace(before, Leb128::signed(step.wrapping_sub(covered)).bytes())?;
        }
        self.editor.replace(span, &[opcode])?;

        let sequence = &mut self.sequence;
        sequence.new_line = line;
        sequence.is_stmt_inverted = inverted;
        sequence.prologue_end = false;
        sequence.last_row_address = Some(sequence.address);
        if line != 0 {
            sequence.last_lines = Some((sequence.line, line));
        }
        Ok(())
    }

    /// Clang starts a statement wherever the line number changes, whatever the file. A move can
    /// create or end such a coincidence between two files.
    fn is_stmt_changes(&self, new_line: u64) -> bool {
        let sequence = &self.sequence;
        let (Some(starts), Some((last, new_last))) = (&self.function_starts, sequence.last_lines)
        else {
            return false;
        };
        let (was_new, is_new) = (sequence.line != last, new_line != new_last);
        let opens_function = || {
            sequence.last_row_address != Some(sequence.address)
                && starts.contains(&sequence.address)
        };
        was_new != is_new
            && sequence.is_stmt == was_new
            && !sequence.prologue_end
            && !opens_function()
    }
}
