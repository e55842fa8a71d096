//! Threads that fit the process's resource limits.
//!
//! A *helper* is a thread that only makes a job faster. There are no more helpers than spare cores, nor than an
//! address-space limit leaves room for. If one cannot be spawned, the calling thread does its share, so the caller's
//! stack must be as large as a helper's. [`run_with_stack`] provides that.

mod address_space;
mod ordered;

use std::io;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ScopedJoinHandle};

pub use ordered::{Pipeline, map_in_order};

/// The usual stack size of a main thread. Work that the caller of a library could do itself needs no more.
pub const DEFAULT_STACK_BYTES: usize = 8 << 20;

/// Runs `work` on a new thread with a stack of `stack_bytes`, and waits for it. A panic propagates to the caller.
pub fn run_with_stack<T: Send>(stack_bytes: usize, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, work).map(join_thread))
}

/// How many of `requested_count` helpers, each with a stack of `stack_bytes`, the cores and the address space allow.
pub fn count_helpers(requested_count: usize, stack_bytes: usize) -> usize {
    if requested_count == 0 {
        return 0;
    }
    let spare_cores = thread::available_parallelism().map_or(1, usize::from) - 1;
    fit_helpers(requested_count.min(spare_cores), stack_bytes)
}

/// As [`count_helpers`], but regardless of the number of cores.
pub fn fit_helpers(requested_count: usize, stack_bytes: usize) -> usize {
    if requested_count == 0 { 0 } else { requested_count.min(address_space::count_fitting_threads(stack_bytes)) }
}

/// Calls `work` on this thread and on up to `helper_count` helpers, and returns each call's result.
pub fn run_workers<T: Send>(helper_count: usize, stack_bytes: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let spawn_helper = |_| thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, &work).ok();
        let helpers: Vec<_> = (0..helper_count).map_while(spawn_helper).collect();
        [work()].into_iter().chain(helpers.into_iter().map(join_thread)).collect()
    })
}

/// Runs each task once, in parallel as far as [`count_helpers`] allows. Tasks start in the given order.
pub fn run_tasks<'a>(stack_bytes: usize, tasks: Vec<Task<'a>>) {
    let helper_count = count_helpers(tasks.len().saturating_sub(1), stack_bytes);
    let queue = Mutex::new(tasks.into_iter());
    let take_task = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    run_workers(helper_count, stack_bytes, || std::iter::from_fn(take_task).for_each(|task| task()));
}

/// An argument of [`run_tasks`].
pub type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs two functions, in parallel if a helper is available, and returns both results.
pub fn run_both<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
    let (mut first_result, mut second_result) = (None, None);
    let tasks: Vec<Task<'_>> =
        vec![Box::new(|| first_result = Some(first())), Box::new(|| second_result = Some(second()))];
    run_tasks(DEFAULT_STACK_BYTES, tasks);
    first_result.zip(second_result).expect("`run_tasks` runs every task")
}

fn join_thread<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No system can map a stack of this size.
    const IMPOSSIBLE_STACK_BYTES: usize = isize::MAX as usize / 2 + 1;

    #[test]
    fn a_failed_spawn_is_an_error() {
        assert!(run_with_stack(IMPOSSIBLE_STACK_BYTES, || ()).is_err());
    }

    #[test]
    fn the_caller_works_alone_if_no_helper_can_be_spawned() {
        let caller = thread::current().id();
        assert_eq!(run_workers(3, IMPOSSIBLE_STACK_BYTES, || thread::current().id()), [caller]);
        let mut results = [0; 3];
        let tasks = results.iter_mut().zip(1..).map(|(result, value)| Box::new(move || *result = value) as Task<'_>);
        run_tasks(IMPOSSIBLE_STACK_BYTES, tasks.collect());
        assert_eq!(results, [1, 2, 3]);
    }

    #[test]
    fn every_worker_returns_a_result() {
        assert_eq!(run_workers(3, DEFAULT_STACK_BYTES, || 7), [7; 4]);
        assert_eq!(run_both(|| 1, || "two"), (1, "two"));
    }
}
