//! What an unoptimised function does, apart from where it keeps its values.
//!
//! A clean-up more or less changes a function's frame, its registers and the copies between them.
//! What stays is the order of its calls, its computations, its constants and the fields it touches.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use object::elf;

use crate::atoms::atom::{AtomId, Reference, Target, Via};
use crate::atoms::code::{Code, Step};
use crate::atoms::graph::Graph;

pub struct Operation<'a, 'c> {
    pub shape: Shape,
    /// What it refers to, and the offset in that.
    pub target: Option<(Target<'a>, i64)>,
    pub step: &'c Step<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Shape {
    mnemonic: Mnemonic,
    immediate: Option<u64>,
    /// The displacement, scale and width of a memory operand outside the frame.
    field: Option<(u64, u32, usize)>,
}

impl Shape {
    pub fn forget_field(&mut self) {
        self.field = None;
    }
}

/// Those that can run without an exception, in their order.
pub fn operations<'a, 'c>(graph: &Graph, id: AtomId, code: &'c Code<'a>) -> Vec<Operation<'a, 'c>> {
    let operation = |step: &'c Step<'a>| {
        let instruction = &step.instruction;
        let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
        // Clang jumps there after a call that never returns, and another function may start there.
        let goes_to_end = is_branch
            && !step.is_call()
            && step.reference.is_some_and(|it| it.via == Via::Distance)
            && instruction.near_branch64() == graph.atoms[id].range.end
            && instruction.next_ip() != graph.atoms[id].range.end;
        let reference = step
            .reference
            .filter(|_| !is_branch || step.leaves_for_another(id) && !goes_to_end);
        let target = reference.map(|it| (it.target, offset_meant(graph, id, instruction, it)));
        let shape = shape(instruction, reference)?;
        Some(Operation {
            shape,
            target,
            step,
        })
    };
    let normal = code.steps.iter().filter(|step| step.is_normal);
    normal.filter_map(operation).collect()
}

/// Takes out of `longer` what only sets or lowers a counter, where `other` has no such operation.
/// Every operation of `other` must still find its match.
pub fn drop_counting(longer: &mut Vec<Operation>, other: &[Operation]) {
    let mut expected = other.iter().peekable();
    longer.retain(|it| {
        let Shape {
            mnemonic,
            immediate,
            field,
        } = it.shape;
        let counts = matches!(
            (mnemonic, immediate),
            (Mnemonic::Mov, Some(_)) | (Mnemonic::Sub, Some(1))
        );
        expected.next_if(|next| next.shape == it.shape).is_some() || !counts || field.is_some()
    });
}

fn offset_meant(
    graph: &Graph,
    id: AtomId,
    instruction: &Instruction,
    reference: &Reference,
) -> i64 {
    let is_relative =
        instruction.is_ip_rel_memory_operand() || instruction.op0_kind() == OpKind::NearBranch64;
    match reference.via {
        Via::Relocation(kind) if is_relative && !is_absolute(kind) => reference
            .addend
            .wrapping_add(graph.atoms[id].offset_of(instruction.next_ip()) - reference.offset),
        _ => reference.addend,
    }
}

fn is_absolute(kind: elf::RelocationType) -> bool {
    [elf::R_X86_64_32, elf::R_X86_64_32S, elf::R_X86_64_64].contains(&kind)
}

/// `None` for an instruction that only moves values within the frame and the registers.
fn shape(instruction: &Instruction, reference: Option<&Reference>) -> Option<Shape> {
    use Mnemonic::*;
    let operands = || (0..instruction.op_count()).map(|at| (at, instruction.op_kind(at)));
    let immediate = operands().find_map(|(at, _)| instruction.try_immediate(at).ok());
    let has_memory = operands().any(|(_, kind)| kind == OpKind::Memory);
    let is_in_frame = matches!(instruction.memory_base(), Register::RBP | Register::RSP);
    let field = (has_memory && !is_in_frame).then(|| {
        let displacement = match reference {
            Some(_) => 0,
            // The address of a label.
            None if instruction.is_ip_rel_memory_operand() => 0,
            None => instruction.memory_displacement64(),
        };
        let width = instruction.memory_size() as usize;
        (displacement, instruction.memory_index_scale(), width)
    });
    let moves_stack =
        instruction.op0_kind() == OpKind::Register && instruction.op0_register() == Register::RSP;
    let through_got = [elf::R_X86_64_GOTPCREL, elf::R_X86_64_REX_GOTPCRELX].map(Via::Relocation);
    let takes_address = reference.is_some_and(|it| {
        instruction.mnemonic() == Lea
            || instruction.mnemonic() == Mov && through_got.contains(&it.via)
    });
    // An addition whose result goes to another register.
    if let (Lea, Register::None, None, Some((offset @ 1..=0x7fff_ffff, ..))) = (
        instruction.mnemonic(),
        instruction.memory_index(),
        reference,
        field,
    ) {
        return Some(Shape {
            mnemonic: Add,
            immediate: Some(offset),
            field: None,
        });
    }
    let (mnemonic, field) = match instruction.mnemonic() {
        _ if takes_address => (Lea, None),
        Nop | Endbr64 | Leave | Pop | Ud2 | Int3 => return None,
        Jmp if reference.is_none() && instruction.op0_kind() == OpKind::NearBranch64 => {
            return None;
        }
        _ if moves_stack => return None,
        Mov | Movq | Movd | Movss | Movsd | Movaps | Movapd | Movdqa | Lea | Push
            if immediate.is_none() && field.is_none() =>
        {
            return None;
        }
        other => (other, field),
    };
    Some(Shape {
        mnemonic,
        immediate: immediate.filter(|_| reference.is_none() || has_memory && !is_in_frame),
        field,
    })
}
