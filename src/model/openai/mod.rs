//! Any OpenAI-compatible server, through async-openai with our own lenient types.

mod body;
mod failure;
mod response;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use async_openai::Client;
use futures::StreamExt;
use futures::future::BoxFuture;
use secrecy::SecretString;
use serde_json::json;

pub(super) use transport::http_client;

use super::limiter::Limiter;
use super::provider::Provider;
use super::{Model, ModelError, Reply, Request, TextSink};
use response::{Chunk, Draft};

/// One model on one server.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub provider: Provider,
    pub base_url: String,
    /// What the server calls the model.
    pub model: String,
    /// Empty if there is none.
    pub key: SecretString,
    /// The variable that the key is read from.
    pub key_name: Option<String>,
    /// How long the server may stay silent.
    pub patience: Duration,
}

pub(super) struct OpenAi(Client<Endpoint>);

impl OpenAi {
    pub fn new(http: reqwest::Client, endpoint: Endpoint, limiter: Arc<Limiter>) -> Self {
        let service = transport::service(http.clone(), endpoint.clone(), limiter);
        Self(Client::build(http, endpoint).with_http_service(service))
    }

    async fn chat(&self, request: &Request, on_text: Option<TextSink<'_>>) -> Result<Reply, ModelError> {
        let endpoint = self.0.config();
        let body = body::chat(endpoint, request, on_text.is_some());
        let mut draft = Draft::default();
        if let Some(on_text) = on_text {
            let mut chunks = self.0.chat().create_stream_byot::<_, Chunk>(body).await.map_err(failure::from_client)?;
            while let Some(chunk) = chunks.next().await {
                draft.add(chunk.map_err(failure::from_client)?, Some(on_text))?;
            }
        } else {
            draft.add(self.0.chat().create_byot(body).await.map_err(failure::from_client)?, None)?;
        }
        draft.finish(&endpoint.provider, on_text.is_some())
    }

    async fn embed(&self, request: &Request) -> Result<Reply, ModelError> {
        let texts: Vec<_> = request.messages.iter().map(|message| &message.content).collect();
        let body = json!({ "model": self.0.config().model, "input": texts });
        let embeddings: response::Embeddings =
            self.0.embeddings().create_byot(body).await.map_err(failure::from_client)?;
        embeddings.into_reply()
    }
}

impl Model for OpenAi {
    fn complete<'a>(
        &'a self,
        request: &'a Request,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        if request.embed { Box::pin(self.embed(request)) } else { Box::pin(self.chat(request, on_text)) }
    }
}
