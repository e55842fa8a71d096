//! `tdl lsp`: a language server on standard input and output.
//!
//! Evaluation is quick, so nothing is incremental: after a burst of edits, each description that reads an edited file
//! is evaluated again, with the editor's buffers in place of the files. Lints follow on another thread.

mod completion;
mod diagnostics;
mod hover;
mod navigation;
mod protocol;
mod transport;
mod workspace;

use std::path::PathBuf;

use clap::Args;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tdl::source::Options;

use self::diagnostics::Publisher;
use self::transport::send_message;
use self::workspace::Workspace;
use crate::messages::{Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// Look for included files in this folder too
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a name for #ifdef
    #[arg(short = 'D', value_name = "NAME")]
    define: Vec<String>,
    /// Evaluate the files that this description includes as part of it
    #[arg(long, value_name = "FILE")]
    root: Vec<PathBuf>,
    /// Some editors pass this; there is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(arguments: &Arguments) -> Outcome {
    arguments.root.iter().try_for_each(|root| tdl_io::open(Some(root)).map(drop))?;
    let spawn_failure = |error| Failure::Message(format!("cannot start a thread of the language server: {error}"));
    let messages = transport::spawn_reader().map_err(spawn_failure)?;
    let publisher = Publisher::start(|message| drop(send_message(message))).map_err(spawn_failure)?;
    let capabilities = json!({
        "textDocumentSync": { "openClose": true, "change": 1, "save": true },
        "definitionProvider": true,
        "referencesProvider": true,
        "hoverProvider": true,
        "completionProvider": { "triggerCharacters": [".", "!"] },
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
    });
    let about = json!({ "name": "tdl", "version": env!("CARGO_PKG_VERSION") });
    transport::accept_initialize(&messages, json!({ "capabilities": capabilities, "serverInfo": about }))
        .ok_or_else(|| Failure::Message("no editor has made contact on standard input and output".into()))?;

    let options = Options { include_dirs: arguments.include.clone(), defines: arguments.define.clone() };
    let mut workspace = Workspace::new(options, &arguments.root, publisher);
    let mut next_message = messages.recv().ok();
    while let Some(message) = next_message.filter(|message| !transport::is_exit(message)) {
        match message {
            Message::Request(request) if request.method == "shutdown" => {
                send_message(Response::new_ok(request.id, ()))?;
                transport::wait_for_exit(&messages);
                return Ok(());
            }
            Message::Request(request) => {
                if send_message(respond(&mut workspace, request)).is_err() {
                    break;
                }
            }
            Message::Notification(notification) => drop(obey(&mut workspace, notification)),
            Message::Response(_) => {}
        }
        next_message = messages.try_recv().ok().or_else(|| {
            workspace.refresh();
            messages.recv().ok()
        });
    }
    Err(Failure::Message("the editor left without `shutdown`".to_owned()))
}

/// Carries out a notification. The protocol has no way to refuse a malformed one.
fn obey(workspace: &mut Workspace, Notification { method, params }: Notification) -> Option<()> {
    let uri = params["textDocument"]["uri"].as_str();
    match method.as_str() {
        "textDocument/didOpen" => workspace.edit(uri?, params["textDocument"]["text"].as_str()?),
        "textDocument/didChange" => {
            workspace.edit(uri?, params["contentChanges"].as_array()?.last()?["text"].as_str()?)
        }
        "textDocument/didClose" => workspace.close(uri?),
        "textDocument/didSave" | "workspace/didChangeWatchedFiles" => workspace.reload(),
        _ => {}
    }
    Some(())
}

fn respond(workspace: &mut Workspace, Request { id, method, params }: Request) -> Response {
    workspace.refresh();
    let document = params["textDocument"]["uri"].as_str().and_then(|uri| workspace.document(uri));
    let position = protocol::Position::deserialize(&params["position"]).ok();
    let cursor = document.zip(position).map(|(document, position)| document.cursor(position));
    let result: Option<Value> = match method.as_str() {
        "textDocument/definition" => cursor.map(navigation::definition),
        "textDocument/references" => {
            cursor.map(|cursor| navigation::references(cursor, params["context"]["includeDeclaration"] == true))
        }
        "textDocument/hover" => cursor.and_then(hover::hover),
        "textDocument/completion" => cursor.map(completion::complete),
        "textDocument/documentSymbol" => document.map(navigation::document_symbols),
        "workspace/symbol" => {
            Some(navigation::workspace_symbols(workspace, params["query"].as_str().unwrap_or_default()))
        }
        _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("`{method}` is not supported")),
    };
    Response::new_ok(id, result)
}
