//! Hosts, which perform the interpreter's effects. They stack:
//!
//! ```text
//! Recorder ▸ Journalled ▸ Replay or Live ▸ the layers of `call` ▸ model
//! ```

mod cache;
mod call;
mod earlier_results;
mod journalled;
mod ledger;
mod live;
mod recording;
#[cfg(feature = "temporal")]
pub(crate) mod remote_call;
mod replay;
mod reuse;
mod timer;

use serde_json::value::RawValue;

pub use cache::Cache;
pub(crate) use call::EmbeddingParts;
pub(crate) use journalled::Journalled;
pub(crate) use ledger::Ledger;
pub(crate) use live::{AskPerson, Live, Mock, QuestionHandler};
pub(crate) use recording::{Recorder, Recording};
pub(crate) use replay::Replay;
pub(crate) use reuse::Reuse;

use crate::data::Digest;
use crate::flow::Path;
use crate::interpret::{Chat, Invocation};
use crate::model::Request;

/// Returns a request as JSON, and its key. The key covers the request and its sample, item and attempt numbers, but not
/// the node's position, so it survives moving the node.
fn keyed(request: &Request, path: &Path) -> (Box<RawValue>, Digest) {
    let request = serde_json::value::to_raw_value(request).expect("a request serialises");
    let key = Digest::of(&(Digest::of_bytes(request.get().as_bytes()), path.ordinals()));
    (request, key)
}

/// The key of a function call, built like that of [`keyed`].
fn key_of(invocation: Invocation<'_>) -> Digest {
    Digest::of(&(&invocation.callee.name, invocation.argument, invocation.path.ordinals()))
}

/// Identifies one call of a run: the same request at another path has another key.
fn call_key(chat: &Chat<'_>) -> Digest {
    Digest::of(&(chat.request, chat.path))
}
