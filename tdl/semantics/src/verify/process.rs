//! A solver process that speaks SMT-LIB on its standard streams. Every exchange with it has a timeout.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

/// Replies are verdicts, single values and error messages.
const MAX_REPLY_BYTES: u64 = 1 << 20;
const IO_STACK_BYTES: usize = 256 << 10;

/// The process is killed when this is dropped.
pub(super) struct SolverProcess {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<io::Result<String>>,
}

impl SolverProcess {
    /// Starts `program`, and checks that it identifies itself within `timeout`.
    pub fn spawn(program: &Path, timeout: Duration) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(["-smt2", "-in"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let ((requests, request_queue), (reply_queue, replies)) = (mpsc::channel::<String>(), mpsc::channel());
        let mut process = Self { child, requests, replies };
        let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        // Pipes have no timeout, and a write blocks as well as a read. The thread is detached, because a child
        // of the solver may keep a pipe open.
        thread::Builder::new().stack_size(IO_STACK_BYTES).spawn(move || {
            let mut output = BufReader::new(output);
            for request in request_queue {
                let reply = input.write_all(request.as_bytes()).and_then(|()| read_reply(&mut output));
                reply_queue.send(reply).ok();
            }
        })?;
        let reply = process.exchange("(set-option :produce-models true)\n(get-info :name)", timeout)?;
        if !reply.starts_with("(:name") {
            return Err(io::Error::other("its reply to `(get-info :name)` is not SMT-LIB"));
        }
        Ok(process)
    }

    /// Sends `commands`, of which exactly one prints a reply, and returns that. After an error the process is unusable.
    pub fn exchange(&mut self, commands: &str, timeout: Duration) -> io::Result<String> {
        self.requests.send(format!("{commands}\n")).map_err(|_| io::ErrorKind::BrokenPipe)?;
        match self.replies.recv_timeout(timeout) {
            Ok(Ok(reply)) if reply.starts_with("(error") => Err(io::Error::other(reply)),
            Ok(reply) => reply,
            Err(RecvTimeoutError::Disconnected) => Err(io::ErrorKind::BrokenPipe.into()),
            Err(RecvTimeoutError::Timeout) => {
                Err(io::Error::new(io::ErrorKind::TimedOut, format!("no reply within {} s", timeout.as_secs_f32())))
            }
        }
    }
}

impl Drop for SolverProcess {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Reads lines up to the end of one S-expression.
fn read_reply(output: &mut impl BufRead) -> io::Result<String> {
    let (mut output, mut reply) = (output.take(MAX_REPLY_BYTES), String::new());
    let (mut open_count, mut is_in_string, mut has_token) = (0, false, false);
    while !has_token || is_in_string || open_count > 0 {
        let line_start = reply.len();
        if output.read_line(&mut reply)? == 0 {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "its reply is incomplete"));
        }
        for byte in reply[line_start..].bytes() {
            has_token |= !byte.is_ascii_whitespace();
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'(' if !is_in_string => open_count += 1,
                b')' if !is_in_string => open_count -= 1,
                _ => {}
            }
        }
    }
    Ok(reply.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_one_expression() {
        let mut output = &b"\nsat\n(a \"(\n\"\n (b))\n(open\n"[..];
        assert_eq!(read_reply(&mut output).unwrap(), "sat");
        assert_eq!(read_reply(&mut output).unwrap(), "(a \"(\n\"\n (b))");
        assert!(read_reply(&mut output).is_err());
        assert!(read_reply(&mut BufReader::new(io::repeat(b'('))).is_err());
    }
}
