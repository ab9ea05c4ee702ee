//! Bounds a parser's work by the size of its input.
//!
//! Parsers that look ahead are linear on real code and quadratic on some texts. Their inner loops
//! [`spend`] steps, of about a nanosecond or a byte of memory each, and [`within`] gives up when
//! those run out. Steps are counted and not timed, so the outcome does not depend on the load.
//!
//! Giving up unwinds the stack, without the panic hook, so that no loop needs an error path.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[cfg(panic = "abort")]
compile_error!("the daemon must outlive a parser that gives up or panics");

const BASE_STEPS: usize = 1 << 26;
const STEPS_PER_BYTE: usize = 64;

thread_local! {
    static LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exhausted;

/// Runs `work` with the steps that an input of this many bytes may take. Whatever it changes must
/// be sound at every [`spend`].
pub fn within<T>(bytes: usize, work: impl FnOnce() -> T) -> Result<T, Exhausted> {
    let outer = LEFT.replace(BASE_STEPS);
    allow(bytes);
    let ended = catch_unwind(AssertUnwindSafe(work));
    LEFT.set(outer);
    ended.map_err(|cause| match cause.is::<Exhausted>() {
        true => Exhausted,
        false => resume_unwind(cause),
    })
}

/// Adds the steps for further input.
pub fn allow(bytes: usize) {
    let steps = bytes.saturating_mul(STEPS_PER_BYTE);
    LEFT.set(LEFT.get().saturating_add(steps));
}

/// For a new thread: `work`, with as many steps as this thread has left. If they run out it
/// unwinds, and whoever joins it is to resume that.
pub fn shared<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let left = LEFT.get();
    move || {
        LEFT.set(left);
        work()
    }
}

/// Outside [`within`] on this thread, steps do not run out.
#[inline]
pub fn spend(steps: usize) {
    match LEFT.get().checked_sub(steps) {
        Some(left) => LEFT.set(left),
        None => give_up(),
    }
}

#[cold]
fn give_up() -> ! {
    resume_unwind(Box::new(Exhausted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_grow_with_the_input() {
        let work = || spend(BASE_STEPS + 10 * STEPS_PER_BYTE);
        assert_eq!(within(9, work), Err(Exhausted));
        assert_eq!(within(10, work), Ok(()));
        work();
    }

    #[test]
    fn inner_work_has_steps_of_its_own() {
        let outer = within(0, || {
            let inner = within(0, || spend(BASE_STEPS + 1));
            spend(BASE_STEPS);
            inner
        });
        assert_eq!(outer, Ok(Err(Exhausted)));
    }

    #[test]
    #[should_panic = "a fault"]
    fn a_panic_stays_a_panic() {
        let _ = within(0, || panic!("a fault"));
    }
}
