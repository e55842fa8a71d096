//! A parallel map whose results are consumed in order on the calling thread.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

/// The resources of [`map_in_order`].
pub struct Pipeline {
    /// The most helpers that are useful.
    pub helper_count: usize,
    /// The stack size of each helper.
    pub stack_bytes: usize,
    /// How many results the helpers may produce ahead of the consumer.
    pub queue_length: usize,
}

/// Passes the result for each index below `count` to `consume`, in order, until that breaks.
///
/// Each thread calls `make_producer` once. When the next result is not ready, the calling thread produces a later one
/// instead of waiting.
pub fn map_in_order<T: Send, P: FnMut(usize) -> T, B>(
    pipeline: Pipeline,
    count: usize,
    make_producer: impl Fn() -> P + Sync,
    mut consume: impl FnMut(T) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let next_index = AtomicUsize::new(0);
    let make_results = || {
        let (mut produce, next_index) = (make_producer(), &next_index);
        std::iter::from_fn(move || {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            (index < count).then(|| (index, produce(index)))
        })
    };
    let helper_count = crate::count_helpers(count.saturating_sub(1).min(pipeline.helper_count), pipeline.stack_bytes);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(pipeline.queue_length);
        for _ in 0..helper_count {
            let sender = sender.clone();
            let send_results = move || make_results().try_for_each(|result| sender.send(result)).is_ok();
            // The calling thread does the share of a helper that cannot be spawned.
            thread::Builder::new().stack_size(pipeline.stack_bytes).spawn_scoped(scope, send_results).ok();
        }
        drop(sender);
        let (mut own_results, mut ready) = (make_results(), Vec::from_iter((0..count).map(|_| None)));
        for index in 0..count {
            while ready[index].is_none() {
                let may_run_ahead = next_index.load(Ordering::Relaxed) <= index + 2 * pipeline.queue_length;
                let result = receiver.try_recv().ok().or_else(|| may_run_ahead.then(|| own_results.next())?);
                // The channel closes early only if a helper panics, which the scope propagates.
                let Some((done, value)) = result.or_else(|| receiver.recv().ok()) else {
                    return ControlFlow::Continue(());
                };
                ready[done] = Some(value);
            }
            ready[index].take().map_or(ControlFlow::Continue(()), &mut consume)?;
        }
        ControlFlow::Continue(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_arrive_in_order_until_the_consumer_breaks() {
        let pipeline = Pipeline { helper_count: 3, stack_bytes: 1 << 20, queue_length: 2 };
        let mut squares = Vec::new();
        let outcome = map_in_order(
            pipeline,
            1000,
            || |index| index * index,
            |square| {
                squares.push(square);
                if squares.len() == 500 { ControlFlow::Break("stopped") } else { ControlFlow::Continue(()) }
            },
        );
        assert_eq!(outcome, ControlFlow::Break("stopped"));
        assert_eq!(squares, Vec::from_iter((0..500).map(|index| index * index)));
    }
}
