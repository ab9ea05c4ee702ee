//! Keeps the daemon's own work within its memory limit: `ulimit -v`, `ulimit -d`, or its cgroup's.
//!
//! A failed allocation would end the daemon, and every request with it. So work that grows with a
//! unit first reserves what it may need, and is refused if that is not there.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use recut_protocol::Bypass;
use recut_system as os;

/// What a kind of work may need, in bytes for each byte that it is given.
#[derive(Clone, Copy)]
pub enum Work {
    /// Taking bytes into memory, and decoding them.
    Loading = 3,
    /// Copying, encoding and compressing.
    Storing = 6,
    /// Scanning a file for directives.
    Scanning = 8,
    /// Cutting two versions of a text into declarations, and comparing them.
    Slicing = 64,
}

/// Anything smaller comes out of the margin.
const SMALLEST_RESERVED: u64 = 1 << 20;
const MARGIN: u64 = 32 << 20;
const THREAD_STACK: u64 = 2 << 20;
/// The stacks of connections may take one part in this many of a `ulimit`.
const STACK_SHARE: u64 = 8;
/// Other work gives its memory back within seconds, unless it is waiting for a compiler.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

static RESERVED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();
static HAD_LIMIT_AT_START: LazyLock<bool> = LazyLock::new(|| memory_left().is_some());

thread_local! {
    static RESERVED_HERE: Cell<u64> = const { Cell::new(0) };
}

/// Memory that other work leaves alone until this is dropped, on the thread that reserved it.
#[must_use]
pub struct Reservation {
    bytes: u64,
    thread: PhantomData<*const ()>,
}

/// Makes the allocator give memory back under a limit. Call it before any thread is started.
pub fn adapt_allocator() {
    if *HAD_LIMIT_AT_START {
        os::release_large_blocks_on_free();
    }
    if os::process_limit().is_some() {
        os::use_one_arena();
    }
}

/// How many connections can be served at once. Further ones wait their turn.
pub fn most_threads() -> usize {
    os::process_limit().map_or(usize::MAX, |limit| {
        (limit / STACK_SHARE / THREAD_STACK).max(4) as usize
    })
}

/// Whether the daemon started under a limit. It makes no system call, so a direct hit can afford
/// it.
pub fn is_set() -> bool {
    *HAD_LIMIT_AT_START
}

/// The bytes that the tightest limit leaves. `None` without a limit.
fn memory_left() -> Option<u64> {
    let stacks = os::process_limit().unwrap_or(0) / STACK_SHARE;
    let own = os::memory_left_in_process().map(|available| available.saturating_sub(stacks));
    let tightest = own
        .into_iter()
        .chain(os::memory_left_in_own_cgroup())
        .min()?;
    Some(tightest.saturating_sub(MARGIN))
}

/// Reserves memory for `work` on `length` bytes. Waits if it is only other work that is in the way.
pub fn reserve(work: Work, length: u64) -> Result<Reservation, Bypass> {
    let bytes = length.saturating_mul(work as u64);
    let thread = PhantomData;
    if bytes < SMALLEST_RESERVED || memory_left().is_none() {
        return Ok(Reservation { bytes: 0, thread });
    }
    let (own, deadline) = (RESERVED_HERE.get(), Instant::now() + LONGEST_WAIT);
    let mut reserved = RESERVED.lock();
    let mut is_trimmed = false;
    loop {
        let (available, others) = (memory_left().unwrap_or(u64::MAX), *reserved - own);
        if bytes <= available.saturating_sub(others) {
            *reserved += bytes;
            RESERVED_HERE.set(own + bytes);
            return Ok(Reservation { bytes, thread });
        }
        if !std::mem::replace(&mut is_trimmed, true) {
            os::release_free_memory();
            continue;
        }
        // Threads that wait while they hold memory could wait for each other.
        let may_wait = own == 0 && others > 0 && bytes <= available.saturating_add(others);
        if !may_wait || RELEASED.wait_until(&mut reserved, deadline).timed_out() {
            return Err(Bypass::MemoryLimit);
        }
        is_trimmed = false;
    }
}

/// The length to reserve [`Work::Slicing`] for. A declaration takes memory however short it is.
pub fn length_to_slice(text: &[u8]) -> u64 {
    const LENGTH_OF_DECLARATION: usize = 12;
    let declarations = memchr::memchr2_iter(b';', b'}', text).count();
    (text.len() + declarations * LENGTH_OF_DECLARATION) as u64
}

/// The most bytes on which `work` would fit now.
pub fn largest_for(work: Work) -> usize {
    let available = is_set().then(memory_left).flatten();
    available.map_or(usize::MAX, |available| {
        (available / work as u64).max(SMALLEST_RESERVED) as usize
    })
}

/// Whether `work` still fits on a text that is being put together, and has just gone from `before`
/// to `after` bytes.
pub fn allows_growth(work: Work, before: usize, after: usize) -> bool {
    !is_set() || before >> 20 == after >> 20 || reserve(work, after as u64).is_ok()
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            *RESERVED.lock() -= self.bytes;
            RESERVED_HERE.set(RESERVED_HERE.get() - self.bytes);
            RELEASED.notify_all();
        }
    }
}
