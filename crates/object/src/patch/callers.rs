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
    /// Of both kinds, those that an exception table does not forbid to throw.
    unchecked: Vec<Callee<'a>>,
    pub has_exception_table: bool,
}

impl<'a> Calls<'a> {
    pub fn of(side: &Side<'a>, id: AtomId, code: &Code<'a>) -> Self {
        let calls = |is_normal: bool| {
            let steps = code.steps.iter();
            let calls = steps.filter(|it| it.leaves_for_another(id) && it.is_normal == is_normal);
            calls.map(|call| callee(side, id, call)).collect()
        };
        let is_allowed =
            |it: &&Step| it.is_call() && (code.call_sites.is_none() || code.site_of(it).is_some());
        Self {
            unchecked: code
                .steps
                .iter()
                .filter(is_allowed)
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
    /// The functions that some caller's exception table shows to be taken for throwing.
    guarded: FxHashSet<Callee<'a>>,
}

impl<'a> Callers<'a> {
    pub fn new(side: &Side<'a>, assumptions: Assumptions) -> Result<Self, Error> {
        let allocators = [&b"_Znwm"[..], b"_Znam", b"__cxa_throw", b"__cxa_rethrow"];
        let mut callers = Self {
            assumptions,
            calls: Vec::new(),
            guarded: allocators.into_iter().map(Callee::External).collect(),
        };
        for id in side.ids() {
            let is_function = side.kind(id) == Kind::Function;
            let code = is_function.then(|| Code::of(side.graph, id)).transpose()?;
            if let Some(code) = &code {
                callers.note_guarded(side, id, code);
            }
            (callers.calls).push(code.map(|code| Calls::of(side, id, &code)));
        }
        Ok(callers)
    }

    /// An entry of an exception table may cover calls that cannot throw, but not at its ends. Clang
    /// lets only entries with a landing pad end at a call, and judges a function that the unit
    /// defines by whether it has compiled it yet, which differs from caller to caller.
    fn note_guarded(&mut self, side: &Side<'a>, id: AtomId, code: &Code<'a>) {
        for call in code.steps.iter().filter(|step| step.is_call()) {
            let Some(site) = code.site_of(call) else {
                continue;
            };
            let is_first = site.range.start == call.instruction.ip();
            let is_last = site.range.end == call.instruction.next_ip();
            let called = callee(side, id, call);
            let is_guarded = match called {
                Callee::Pointer => false,
                _ if self.assumptions.is_gcc => is_first || is_last,
                Callee::External(_) => is_last && site.landing_pad.is_some(),
                Callee::Defined(_) => false,
            };
            self.guarded.extend(is_guarded.then_some(called));
        }
    }

    pub fn dependence(&self, side: &Side<'a>, id: AtomId) -> Dependence {
        let Some(calls) = &self.calls[id] else {
            return Dependence::None;
        };
        if self.assumptions.is_gcc && !self.gets_aligned_stack(side, id) {
            return Dependence::OnStackUse;
        }
        let passes_exceptions_on = self.assumptions.is_gcc || !calls.has_exception_table;
        let may_throw = self.guarded.contains(&Callee::Defined(id))
            || calls
                .unchecked
                .contains(&Callee::External(b"_Unwind_Resume"))
            || passes_exceptions_on && calls.unchecked.iter().any(|it| self.guarded.contains(it));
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
            if (side.names.symbols(id)).any(|it| it.raw.st_bind() == elf::STB_WEAK) {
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
