//! Defines the `Adapter` trait for wire protocols. Each subfolder turns a [`Call`] into a request and parses the reply.

mod chat;
mod messages;
mod responses;

use futures::future::BoxFuture;
use serde_json::{Map, Value};

use super::client::{Call, Connection, HttpError};
use super::{Reply, TextSink};
use crate::flow::Protocol;

pub(super) use responses::MIN_OUTPUT_TOKENS;

/// Speaks one protocol.
pub(super) trait Adapter: Sync {
    /// Sends one request, streaming to `on_text` if there is one.
    fn send<'a>(
        &self,
        connection: &'a Connection,
        call: &'a Call<'a>,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, HttpError>>;
}

pub(super) fn adapter(protocol: Protocol) -> &'static dyn Adapter {
    match protocol {
        Protocol::Chat => &chat::ChatCompletions,
        Protocol::Responses => &responses::Responses,
        Protocol::Messages => &messages::Messages,
    }
}

/// The fields of a request's body other than its model and its conversation.
#[derive(Default, serde::Serialize)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, key: &str, value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| (key.to_owned(), value.into())));
    }

    /// Sets `key` of the object `parent`.
    fn set_in(&mut self, parent: &str, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.0.entry(parent).or_insert(Value::Null)[key] = value.into();
        }
    }

    /// Merges in the user's `extra`, which takes precedence. Objects that group several settings are merged by key, and
    /// any other value is replaced.
    fn with_extra(mut self, extra: &Map<String, Value>) -> Self {
        for (key, value) in extra {
            match (key.as_str(), self.0.get_mut(key), value) {
                ("reasoning" | "text" | "output_config", Some(Value::Object(ours)), Value::Object(theirs)) => {
                    ours.extend(theirs.clone());
                }
                _ => _ = self.0.insert(key.clone(), value.clone()),
            }
        }
        self
    }

    fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }
}
