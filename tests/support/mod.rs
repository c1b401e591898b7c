//! What the test programs share.
#![allow(dead_code, unused_imports, reason = "each program uses a part")]

mod endpoint;
mod folder;
pub mod server;

pub use endpoint::{Endpoint, Response};
pub use folder::{Folder, Output};
use nestflow::flow::Protocol;
use nestflow::{Error, Flow, Registry, Run, ScriptedModel};
use serde_json::Value;

/// The flow that `json` spells.
pub fn flow(json: Value) -> Flow {
    serde_json::from_value(json).unwrap_or_else(|error| panic!("{error}"))
}

/// A registry whose every model is `model`.
pub fn scripted(model: &ScriptedModel) -> Registry {
    Registry::new().backend(model.clone())
}

/// A command that runs Python `code`, with its argument in `text`.
pub fn python(code: &str) -> Value {
    serde_json::json!({ "command": ["python3", "-c", format!("import sys, os, json, time\ntext = sys.stdin.read()\n{code}")] })
}

/// Compares `text` with `snapshots/FOLDER/NAME.snap`.
pub fn snapshot(folder: &str, name: &str, text: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(format!("{}/snapshots/{folder}", env!("CARGO_MANIFEST_DIR")));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

pub const PROTOCOLS: [Protocol; 3] = [Protocol::Chat, Protocol::Responses, Protocol::Messages];

/// A run, whether or not it succeeded.
pub fn ended(result: Result<Run, Error>) -> Run {
    result.unwrap_or_else(|error| error.run().unwrap_or_else(|| panic!("{error}")).clone())
}
