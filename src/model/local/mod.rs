//! The embedded model: a small Llama that runs on the CPU, in this process.

mod chat;
mod checkpoint;
mod engine;
mod gguf;
mod grammar;
mod hub;
mod pretrained;
mod sampler;
mod source;
mod text;

use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use tokio::sync::{Mutex, mpsc};
use tokio::task::spawn_blocking;

use super::{Model, ModelError, ModelErrorKind, Reply, Request, TextSink};
use engine::Engine;
use source::Source;

/// A model that runs in this process, one request at a time. It is fetched and loaded on first use.
pub struct LocalModel {
    name: String,
    source: Source,
    engine: Arc<Mutex<Option<Engine>>>,
}

impl LocalModel {
    /// Names a model: a folder, a `.gguf` file, or else a Hugging Face repository as `OWNER/NAME`.
    pub fn new(name: &str) -> Result<Self, String> {
        Ok(Self { name: name.to_owned(), source: Source::parse(name)?, engine: Arc::default() })
    }

    async fn answer(&self, request: &Request, on_text: Option<TextSink<'_>>) -> Result<Reply> {
        ensure!(request.tools.is_empty(), "an embedded model cannot call tools");
        ensure!(!request.embed, "an embedded model cannot make embeddings");
        let text_alone = request.messages.iter().all(|message| message.attachments.is_empty());
        ensure!(text_alone, "an embedded model cannot read attachments");

        let mut slot = Arc::clone(&self.engine).lock_owned().await;
        if slot.is_none() {
            let files = self.source.fetch().await?;
            // The blocking thread stores the engine itself, so that the load is not wasted if the request is cancelled.
            slot = spawn_blocking(move || -> Result<_> {
                *slot = Some(Engine::new(files.read()?)?);
                Ok(slot)
            })
            .await??;
        }

        // Dropping this future closes the channel, which stops the engine.
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let request = request.clone();
        let reply = spawn_blocking(move || slot.as_mut().expect("it was loaded above").answer(&request, &sender));
        while let Some(piece) = pieces.recv().await {
            if let Some(on_text) = on_text {
                on_text(&piece);
            }
        }
        reply.await?
    }

    fn explain(&self, error: &anyhow::Error) -> ModelError {
        let kind = if hub::is_transient(error) { ModelErrorKind::Unavailable } else { ModelErrorKind::Rejected };
        ModelError::new(kind, format!("local/{}: {error:#}", self.name))
    }
}

impl Model for LocalModel {
    fn complete<'a>(
        &'a self,
        request: &'a Request,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        self.answer(request, on_text).map_err(|error| self.explain(&error)).boxed()
    }
}
