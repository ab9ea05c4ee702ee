//! Several requests to a server at once.

use std::thread;

use parking_lot::Mutex;

/// For work that mostly waits. The results are in the order of the items.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    width: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let (queue, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let next = || queue.lock().next();
    let worker = || {
        while let Some((at, item)) = next() {
            let result = work(item);
            done.lock().push((at, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..width.min(items.len()) {
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    let mut done = done.into_inner();
    done.sort_by_key(|it| it.0);
    done.into_iter().map(|it| it.1).collect()
}
