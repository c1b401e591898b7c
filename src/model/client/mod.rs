//! Implements `Model` over HTTP for every protocol, and resends a request without the parts that the server rejects.

mod call;
mod embeddings;
mod error;
mod events;
mod headers;
mod ollama;
mod refusal;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

pub(super) use call::Call;
pub(super) use error::{HttpError, check_length, ended_early, parse};
pub(super) use events::{DONE, ResponseBody};
pub(super) use refusal::Refusals;
pub(super) use transport::{Connection, http_client};

use super::protocol::adapter;
use super::provider::Provider;
use super::{Embeddings, Facts, Model, ModelError, Reply, Request, TextSink};
use crate::flow::Protocol;

/// One model on one server.
pub(super) struct Endpoint {
    pub provider: Provider,
    /// The protocol that the user chose, if any. It wins over the provider's and the model's.
    pub protocol: Option<Protocol>,
    pub base_url: String,
    /// What the server calls the model.
    pub model: String,
    pub facts: Facts,
    /// The API key, which is empty if there is none.
    pub key: SecretString,
    /// The variable that the key is read from.
    pub key_name: Option<String>,
    /// The headers that the user configured. They override the default ones.
    pub headers: HeaderMap,
    /// How long the server may stay silent.
    pub timeout: Duration,
}

impl Endpoint {
    /// The key after `prefix`, as the value of a header.
    pub fn key_header(&self, prefix: &str) -> Option<HeaderValue> {
        let key = Some(self.key.expose_secret()).filter(|key| !key.is_empty())?;
        let mut value = HeaderValue::try_from(format!("{prefix}{key}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

pub(super) struct HttpModel {
    pub connection: Connection,
    /// What the model has refused so far, in any run of this process.
    pub refusals: Arc<Refusals>,
}

impl HttpModel {
    /// Sends `request`, and sends it again without any part that the server refuses by name.
    async fn chat(&self, request: &Request, on_text: Option<TextSink<'_>>) -> Result<Reply, ModelError> {
        let (connection, mut refused) = (&self.connection, self.refusals.known());
        loop {
            let call = Call::new(connection.endpoint(), request, &refused);
            let mut reply = match adapter(call.protocol).send(connection, &call, on_text).await {
                Ok(reply) => reply,
                Err(error) => match refusal::named_by(&error, &call).filter(|refusal| !refused.contains(refusal)) {
                    Some(refusal) => {
                        refused.push(refusal);
                        continue;
                    }
                    None => error.into_invalid_reply()?,
                },
            };
            // Remember the refusals only after a success, because an error may merely have quoted a word of the prompt.
            self.refusals.learn(refused);
            if connection.is_ollama() {
                Box::pin(ollama::check_prompt_is_whole(connection, request, &reply)).await?;
            }
            call.schema.iter().for_each(|schema| schema.restore(&mut reply.text));
            return Ok(Reply { warnings: call.warnings, ..reply });
        }
    }
}

impl Model for HttpModel {
    fn complete<'a>(
        &'a self,
        request: &'a Request,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(self.chat(request, on_text))
    }

    fn embed<'a>(&'a self, _: &'a str, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Embeddings, ModelError>> {
        Box::pin(async { embeddings::create(&self.connection, texts).await.map_err(|error| error.error) })
    }
}
