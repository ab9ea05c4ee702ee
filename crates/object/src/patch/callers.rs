//! Even without optimisation, a caller's code depends on the body of a function in the same unit.
//!
//! If the body cannot throw, the caller has no clean-up around the call. And if a function that the
//! linker cannot replace needs no aligned stack, GCC's callers do not align it. This module finds
//! the signs in an object that its callers made neither assumption.

use iced_x86::OpKind;
use object::elf;
use rustc_hash::FxHashSet;

use super::side::Side;
use crate::Error;
use crate::atoms::atom::{AtomId, Kind, Target, Via};
use crate::atoms::code::{Code, Step};

/// What the compiler and its flags may assume of a callee.
#[derive(Clone, Copy)]
pub struct Assumptions {
    pub has_exceptions: bool,
    pub is_gcc: bool,
    /// Callers may then assume anything, and the caller of this module has to replace them all.
    pub optimises: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// Its callers work with any body.
    None,
    /// They may assume that it does not throw. If it makes no new call, that still holds, unless it
    /// `is_opaque`: it catches exceptions or calls through pointers.
    OnNotThrowing { is_opaque: bool },
    /// They may leave the stack unaligned.
    OnStackUse,
}

/// What an instruction calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Defined(AtomId),
    External(&'a [u8]),
    Pointer,
}

/// `own` is the function that the call is in.
pub fn callee<'a>(side: &Side<'a>, own: AtomId, call: &Step<'a>) -> Callee<'a> {
    let is_direct = call.instruction.op0_kind() == OpKind::NearBranch64;
    let Some(reference) = call.reference else {
        return match is_direct {
            true => Callee::Defined(own),
            false => Callee::Pointer,
        };
    };
    // With `-fno-plt`, a named function is called through the GOT.
    let through_got = [elf::R_X86_64_GOTPCRELX, elf::R_X86_64_GOTPCREL].map(Via::Relocation);
    match (side.names.resolve(reference.target), reference.target) {
        _ if !is_direct && !through_got.contains(&reference.via) => Callee::Pointer,
        (Some(id), _) => Callee::Defined(id),
        (None, Target::Symbol(name)) => Callee::External(name),
        (None, Target::Atom(_)) => Callee::Pointer,
    }
}

/// The calls of one function.
pub struct Calls<'a> {
    /// Those that it can make without an exception.
    pub normal: Vec<Callee<'a>>,
    pub exceptional: Vec<Callee<'a>>,
    /// Of both kinds, those from which an exception goes straight on to the caller.
    passing: Vec<Callee<'a>>,
    pub has_exception_table: bool,
}

impl<'a> Calls<'a> {
    pub fn of(side: &Side<'a>, id: AtomId, code: &Code<'a>) -> Self {
        let calls = |is_normal: bool| {
            let steps = code.steps.iter();
            let calls = steps.filter(|it| it.leaves_for_another(id) && it.is_normal == is_normal);
            calls.map(|call| callee(side, id, call)).collect()
        };
        let passes = |it: &&Step| {
            it.is_call()
                && (code.call_sites.is_none()
                    || code
                        .site_of(it)
                        .is_some_and(|site| site.landing_pad.is_none()))
        };
        Self {
            passing: code
                .steps
                .iter()
                .filter(passes)
                .map(|it| callee(side, id, it))
                .collect(),
            normal: calls(true),
            exceptional: calls(false),
            has_exception_table: code.call_sites.is_some(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Callee<'a>> {
        self.normal.iter().chain(&self.exceptional).copied()
    }

    pub fn through_pointers(&self) -> usize {
        let pointers = self.normal.iter().filter(|&&it| it == Callee::Pointer);
        pointers.count()
    }
}

pub struct Callers<'a> {
    assumptions: Assumptions,
    /// By atom. `None` for data.
    pub calls: Vec<Option<Calls<'a>>>,
    /// The functions that no caller can have taken for unable to throw.
    throwing: FxHashSet<Callee<'a>>,
}

impl<'a> Callers<'a> {
    pub fn new(side: &Side<'a>, assumptions: Assumptions) -> Result<Self, Error> {
        let runtime = [
            &b"_Unwind_Resume"[..],
            b"_Znwm",
            b"_Znam",
            b"__cxa_throw",
            b"__cxa_rethrow",
        ];
        let mut callers = Self {
            assumptions,
            calls: Vec::new(),
            throwing: runtime.into_iter().map(Callee::External).collect(),
        };
        let mut guarded = FxHashSet::default();
        for id in side.ids() {
            let is_function = side.kind(id) == Kind::Function && !assumptions.optimises;
            let code = is_function.then(|| Code::of(side.graph, id)).transpose()?;
            for called in code
                .iter()
                .flat_map(|it| guarded_calls(side, id, it, assumptions))
            {
                // A compiler learns that a function cannot throw when it compiles that function. So
                // only a caller that comes later has the last word, and only GCC's order shows.
                let is_final = match called {
                    Callee::Defined(callee) => {
                        assumptions.is_gcc && is_emitted_before(side, callee, id)
                    }
                    // These throw at some calls and not at others.
                    Callee::External(name) => {
                        !name.starts_with(b"__cxa_") && !name.starts_with(b"mem")
                    }
                    Callee::Pointer => false,
                };
                guarded.insert(called);
                callers.throwing.extend(is_final.then_some(called));
            }
            (callers.calls).push(code.map(|code| Calls::of(side, id, &code)));
        }
        // One that is never guarded may be declared not to throw, whatever it calls.
        let mut pending: Vec<_> = side
            .ids()
            .filter(|&id| guarded.contains(&Callee::Defined(id)))
            .collect();
        while let Some(id) = pending.pop() {
            if callers.lets_exception_out(id) && callers.throwing.insert(Callee::Defined(id)) {
                pending.extend(
                    side.users[id]
                        .iter()
                        .filter(|&&it| guarded.contains(&Callee::Defined(it))),
                );
            }
        }
        Ok(callers)
    }

    fn lets_exception_out(&self, id: AtomId) -> bool {
        let mut calls = self.calls[id].iter().flat_map(|it| &it.passing);
        calls.any(|it| self.throwing.contains(it))
    }

    pub fn dependence(&self, side: &Side<'a>, id: AtomId) -> Dependence {
        let Some(calls) = &self.calls[id] else {
            return Dependence::None;
        };
        if self.assumptions.is_gcc && !self.gets_aligned_stack(side, id) {
            return Dependence::OnStackUse;
        }
        let may_throw = self.throwing.contains(&Callee::Defined(id)) || self.lets_exception_out(id);
        match may_throw || !self.assumptions.has_exceptions {
            true => Dependence::None,
            false => Dependence::OnNotThrowing {
                is_opaque: calls.has_exception_table || calls.through_pointers() > 0,
            },
        }
    }

    /// GCC aligns the stack for a function that the linker may replace, and so also for one that
    /// calls such a function or an unknown one.
    fn gets_aligned_stack(&self, side: &Side<'a>, function: AtomId) -> bool {
        let (mut pending, mut seen) = (vec![function], FxHashSet::from_iter([function]));
        while let Some(id) = pending.pop() {
            if side.names.is_named(id)
                && (side.names.symbols(id)).all(|it| it.raw.st_bind() == elf::STB_WEAK)
            {
                return true;
            }
            for called in self.calls[id].iter().flat_map(Calls::all) {
                match called {
                    Callee::Defined(next) => pending.extend(seen.insert(next).then_some(next)),
                    // Hardening and profiling calls are added after the frame is laid out.
                    Callee::External(b"__stack_chk_fail" | b"mcount" | b"__fentry__") => {}
                    Callee::External(_) | Callee::Pointer => return true,
                }
            }
        }
        false
    }
}

/// The callees that a function's exception table takes for throwing. An entry may cover calls that
/// cannot throw, but not at its ends. Clang lets only entries with a landing pad end at a call.
fn guarded_calls<'a>(
    side: &Side<'a>,
    id: AtomId,
    code: &Code<'a>,
    assumptions: Assumptions,
) -> Vec<Callee<'a>> {
    let is_guarded = |call: &&Step| {
        code.site_of(call).is_some_and(|site| {
            let is_last = site.range.end == call.instruction.next_ip();
            match assumptions.is_gcc {
                true => is_last || site.range.start == call.instruction.ip(),
                false => is_last && site.landing_pad.is_some(),
            }
        })
    };
    let calls = code
        .steps
        .iter()
        .filter(|step| step.is_call())
        .filter(is_guarded);
    calls
        .map(|call| callee(side, id, call))
        .filter(|&it| it != Callee::Pointer)
        .collect()
}

/// Unwind records are in the order of the assembly, whatever the functions' sections are.
fn is_emitted_before(side: &Side, one: AtomId, other: AtomId) -> bool {
    let record = |function| {
        side.uses(function)
            .find(|&id| side.kind(id) == Kind::Unwind)
    };
    record(one)
        .zip(record(other))
        .is_some_and(|(one, other)| one < other)
}
