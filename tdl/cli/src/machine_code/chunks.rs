//! Works through a text on every core, a chunk of whole lines at a time, and writes the results in order.
//!
//! A chunk is started on the guess that those before it leave the state as it is. If one does not, it is done again.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, mpsc};
use std::thread;

use tdl_threads::DEFAULT_STACK_BYTES;

use super::{BYTE_ORDER_MARK, Complaint};

const CHUNK_BYTES: u64 = 1 << 17;
/// How many chunks wait for each thread.
const BACKLOG: usize = 3;
/// More threads than this would only wait for the output.
const MAX_THREADS: usize = 16;

pub(super) trait Worker {
    /// What lines pass on to later ones.
    type State: Default + Send + Sync;

    /// Handles whole lines. It replaces `state` only if that changes.
    fn work(&mut self, text: &[u8], state: &mut Arc<Self::State>, output: &mut Output);

    /// What is wrong with a state at the end of the input.
    fn unfinished(state: &Self::State) -> Option<&'static str>;
}

/// What a chunk comes to.
#[derive(Default)]
pub(super) struct Output {
    pub text: Vec<u8>,
    /// Their lines count from the start of the chunk.
    pub complaints: Vec<Complaint>,
    /// How many line breaks have been passed.
    pub lines: usize,
}

#[derive(Default)]
struct Job<S> {
    input: Vec<u8>,
    state: Arc<S>,
    output: Output,
}

impl<S> Job<S> {
    fn run(&mut self, worker: &mut impl Worker<State = S>) {
        self.output.text.clear();
        self.output.complaints.clear();
        self.output.lines = 0;
        worker.work(&self.input, &mut self.state, &mut self.output);
    }
}

/// Fills `chunk` with `rest` and more, up to the end of a line, and leaves in `rest` what follows. False at the end.
fn read_lines(input: &mut impl Read, rest: &mut Vec<u8>, chunk: &mut Vec<u8>) -> io::Result<bool> {
    chunk.clear();
    chunk.append(rest);
    loop {
        let start = chunk.len();
        chunk.reserve(CHUNK_BYTES as usize);
        if input.by_ref().take(CHUNK_BYTES).read_to_end(chunk)? < CHUNK_BYTES as usize {
            return Ok(false);
        } else if let Some(last) = chunk[start..].iter().rposition(|&byte| byte == b'\n') {
            rest.extend(chunk.drain(start + last + 1..));
            return Ok(true);
        }
    }
}

pub(super) fn run<W: Worker>(
    input: &mut impl Read,
    out: &mut dyn Write,
    worker: &(impl Fn() -> W + Sync),
    report: &mut impl FnMut(&[Complaint]),
) -> io::Result<()> {
    thread::scope(|scope| {
        let start = || {
            let ((to_thread, jobs), (results, from_thread)) = (mpsc::channel::<Job<W::State>>(), mpsc::channel());
            let spawned = thread::Builder::new().stack_size(DEFAULT_STACK_BYTES).spawn_scoped(scope, move || {
                let mut worker = worker();
                for mut job in jobs {
                    job.run(&mut worker);
                    results.send(job).ok();
                }
            });
            spawned.ok().map(|_| (to_thread, from_thread))
        };
        let mut thread_limit = 0;
        let (mut threads, mut waiting, mut own) = (Vec::new(), VecDeque::new(), worker());
        let (mut state, mut job) = (Arc::<W::State>::default(), Job::default());
        let (mut rest, mut has_more, mut sent, mut lines) = (Vec::new(), true, 0_usize, 0);
        while has_more || !waiting.is_empty() {
            if has_more {
                has_more = read_lines(input, &mut rest, &mut job.input)?;
                if sent == 0 && job.input.starts_with(BYTE_ORDER_MARK) {
                    job.input.drain(..BYTE_ORDER_MARK.len());
                }
                if sent == 0 && has_more {
                    // This thread mostly waits, so it does not count as using a core.
                    let core_count = thread::available_parallelism().map_or(1, usize::from);
                    thread_limit = tdl_threads::fit_helpers(core_count.min(MAX_THREADS), DEFAULT_STACK_BYTES);
                }
                if threads.len() < thread_limit {
                    match start() {
                        Some(channels) => threads.push(channels),
                        None => thread_limit = threads.len(),
                    }
                }
                job.state = state.clone();
                if let Some(thread) = sent.checked_rem(thread_limit) {
                    threads[thread].0.send(std::mem::take(&mut job)).ok();
                    waiting.push_back((thread, state.clone()));
                }
                sent += 1;
            }
            if has_more && waiting.len() < thread_limit * BACKLOG {
                continue;
            }
            let mut is_valid = false;
            if let Some((thread, guess)) = waiting.pop_front() {
                job = threads[thread].1.recv().map_err(io::Error::other)?;
                is_valid = Arc::ptr_eq(&guess, &state);
            }
            if !is_valid {
                job.state = state.clone();
                job.run(&mut own);
            }
            state = job.state.clone();
            if let Some(message) = W::unfinished(&state).filter(|_| !has_more && waiting.is_empty()) {
                let end = job.input.trim_ascii_end().len();
                let line = job.input[..end].iter().filter(|&&byte| byte == b'\n').count() + 1;
                job.output.complaints.push(Complaint::new(&job.input, line, end..end, message));
            }
            out.write_all(&job.output.text)?;
            job.output.complaints.iter_mut().for_each(|complaint| complaint.line += lines);
            lines += job.output.lines;
            if !job.output.complaints.is_empty() {
                report(&job.output.complaints);
            }
        }
        Ok(())
    })
}
