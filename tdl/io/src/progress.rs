//! A progress bar on standard error. It appears only on a terminal, and only once the work has taken two seconds.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(100);

/// Shows that work goes on, until it is dropped.
pub struct Progress(Option<(ProgressBar, Sender<()>, JoinHandle<()>)>);

impl Progress {
    /// A spinner, or a bar if the number of `steps` is known.
    pub fn start(activity: &str, steps: Option<usize>) -> Self {
        Self(
            io::stderr()
                .is_terminal()
                .then(|| {
                    let template = if steps.is_some() {
                        "{msg} {wide_bar} {pos}/{len} {elapsed}"
                    } else {
                        "{spinner} {msg} {elapsed}"
                    };
                    let style = ProgressStyle::with_template(template).expect("both templates are valid");
                    let bar =
                        ProgressBar::with_draw_target(steps.map(|steps| steps as u64), ProgressDrawTarget::hidden());
                    let bar = bar.with_style(style).with_message(activity.to_owned());
                    let ((running, ended), shown) = (mpsc::channel(), bar.clone());
                    let ticker = thread::Builder::new().spawn(move || {
                        if ended.recv_timeout(DELAY) == Err(RecvTimeoutError::Timeout) {
                            shown.set_draw_target(ProgressDrawTarget::stderr());
                            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                                shown.tick();
                            }
                            shown.finish_and_clear();
                        }
                    });
                    // Without its thread the bar stays hidden.
                    Some((bar, running, ticker.ok()?))
                })
                .flatten(),
        )
    }

    /// Does `work` under a spinner.
    pub fn during<T>(activity: &str, work: impl FnOnce() -> T) -> T {
        let _progress = Self::start(activity, None);
        work()
    }

    /// Counts a step as done. Any thread may call it.
    pub fn advance(&self) {
        self.0.iter().for_each(|(bar, ..)| bar.inc(1));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((_, running, ticker)) = self.0.take() {
            drop(running);
            ticker.join().ok();
        }
    }
}
