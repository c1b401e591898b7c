//! Defines the `Model` trait with its requests and replies, and the HTTP, embedded and scripted models that implement
//! it.

mod answer;
mod catalog;
mod client;
mod embedding;
mod env;
mod error;
mod limiter;
#[cfg(feature = "local")]
mod local;
mod price;
mod protocol;
mod provider;
mod reply;
mod request;
mod route;
mod schema;
mod scripted;
mod usage;

use futures::future::BoxFuture;

pub(crate) use answer::{AnswerFilter, keep_answer};
pub(crate) use catalog::{Catalog, Facts, LITELLM_URL, date};
pub use embedding::Embeddings;
pub(crate) use env::{Env, Secrets, secrets_in};
pub use error::{ModelError, ModelErrorKind};
pub(crate) use limiter::Permit;
#[cfg(feature = "local")]
pub use local::LocalModel;
pub(crate) use price::Rates;
#[cfg(feature = "temporal")]
pub(crate) use provider::is_local;
pub(crate) use provider::key_variables;
pub use reply::{CacheWrites, Finish, Reply, Tokens};
pub use request::{Attachment, Message, Opaque, Request, Role, ToolCall, ToolSpec};
pub(crate) use route::{Backend, Connections, OutputLimits, Route, Router};
pub use scripted::{Scripted, ScriptedModel};
pub use usage::Usage;

/// Receives a reply's text piece by piece, as it is written.
pub type TextSink<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// Anything that answers chat requests. Retries, rate limits, budgets and caching are added around it.
pub trait Model: Send + Sync {
    /// Makes one attempt at `request`, streaming to `on_text` if there is one. Dropping the future cancels it.
    fn complete<'a>(
        &'a self,
        request: &'a Request,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>>;

    /// Makes one attempt at a vector for each of `texts`. `model` is the name as the user wrote it.
    ///
    /// By default it asks [`complete`](Self::complete), with [`Request::embed`] set, for the vectors as JSON.
    fn embed<'a>(&'a self, model: &'a str, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Embeddings, ModelError>> {
        Box::pin(async move { self.complete(&Request::embedding(model, texts), None).await?.try_into() })
    }
}
