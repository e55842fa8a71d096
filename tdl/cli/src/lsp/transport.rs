//! The language server's messages on standard input and output, and the requests that start and end a session.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use lsp_server::{ErrorCode, Message, Response};
use serde_json::Value;

/// Reads messages on a thread of its own, so that the server can tell whether more are pending.
pub fn spawn_reader() -> io::Result<Receiver<Message>> {
    let (sender, receiver) = mpsc::channel();
    let read_message = || Message::read(&mut io::stdin().lock()).ok().flatten();
    let forward_messages =
        move || std::iter::from_fn(read_message).try_for_each(|message| sender.send(message)).is_ok();
    thread::Builder::new().spawn(forward_messages)?;
    Ok(receiver)
}

/// Writes a message. Any thread may call it.
pub fn send_message(message: impl Into<Message>) -> io::Result<()> {
    message.into().write(&mut io::stdout().lock())
}

/// Waits for the `initialize` request, and replies with `result`. `None` if the session ends first.
pub fn accept_initialize(messages: &Receiver<Message>, result: Value) -> Option<()> {
    loop {
        match messages.recv().ok()? {
            Message::Request(request) if request.method == "initialize" => {
                return send_message(Response::new_ok(request.id, result)).ok();
            }
            Message::Request(request) => {
                let text = format!("expected `initialize`, found `{}`", request.method);
                send_message(Response::new_err(request.id, ErrorCode::ServerNotInitialized as i32, text)).ok()?;
            }
            message if is_exit(&message) => return None,
            _ => {}
        }
    }
}

/// Rejects each request that follows `shutdown`, until `exit` or the end of the input.
pub fn wait_for_exit(messages: &Receiver<Message>) {
    for message in messages.iter().take_while(|message| !is_exit(message)) {
        if let Message::Request(request) = message {
            let text = format!("expected `exit` after `shutdown`, found `{}`", request.method);
            send_message(Response::new_err(request.id, ErrorCode::InvalidRequest as i32, text)).ok();
        }
    }
}

/// Whether `message` is the `exit` notification.
pub fn is_exit(message: &Message) -> bool {
    matches!(message, Message::Notification(notification) if notification.method == "exit")
}
