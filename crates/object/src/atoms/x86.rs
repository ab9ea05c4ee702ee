//! What x86-64 instructions say about addresses that relocations do not.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

/// A field that holds a distance from the end of its instruction. Offsets are in the section.
#[derive(Clone)]
pub struct RelativeField {
    pub field: Range<u64>,
    pub instruction_end: u64,
    /// Meaningless if a relocation fills the field.
    pub target: u64,
    /// The address is kept (`lea`) rather than used on the spot.
    pub takes_address: bool,
    pub is_jump: bool,
}

/// `None` if `code` is not all instructions.
pub fn relative_fields(code: &[u8], start: u64) -> Option<Vec<RelativeField>> {
    let mut decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    let mut instruction = Instruction::default();
    let mut fields = Vec::new();
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        let (offset, size, target) = if instruction.is_invalid() {
            return None;
        } else if instruction.op0_kind() == OpKind::NearBranch64 {
            let at = decoder.get_constant_offsets(&instruction);
            (
                at.immediate_offset(),
                at.immediate_size(),
                instruction.near_branch64(),
            )
        } else if instruction.is_ip_rel_memory_operand() {
            let at = decoder.get_constant_offsets(&instruction);
            (
                at.displacement_offset(),
                4,
                instruction.ip_rel_memory_address(),
            )
        } else {
            continue;
        };
        let field_start = instruction.ip() + offset as u64;
        fields.push(RelativeField {
            field: field_start..field_start + size as u64,
            instruction_end: instruction.next_ip(),
            target,
            takes_address: instruction.mnemonic() == Mnemonic::Lea,
            is_jump: is_jump(&instruction),
        });
    }
    Some(fields)
}

pub fn is_jump(instruction: &Instruction) -> bool {
    instruction.op0_kind() == OpKind::NearBranch64 && instruction.mnemonic() != Mnemonic::Call
}

pub fn is_padding(mut code: &[u8]) -> bool {
    // UBSan puts this mark and a hash of the function's type before each function.
    const MARK: [u8; 4] = 0xc105_cafe_u32.to_le_bytes();
    let does_nothing = |code| {
        let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
        instructions.all(|it| matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3))
    };
    while let Some(at) = memchr::memmem::find(code, &MARK).filter(|&at| does_nothing(&code[..at])) {
        code = code.get(at + 8..).unwrap_or_default();
    }
    does_nothing(code)
}

/// Whether a function opens as all do at `-O0`: `push %rbp; mov %rsp, %rbp`.
pub fn opens_with_frame(code: &[u8]) -> bool {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    code.strip_prefix(ENDBR64)
        .unwrap_or(code)
        .starts_with(&[0x55, 0x48, 0x89, 0xe5])
}
