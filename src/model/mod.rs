//! What a model is asked and what it answers, and the models themselves.

mod env;
mod error;
mod limiter;
#[cfg(feature = "local")]
mod local;
mod openai;
mod price;
mod provider;
mod reply;
mod request;
mod route;
mod scripted;
mod usage;

use futures::future::BoxFuture;

pub(crate) use env::{Env, Secrets};
pub use error::{ModelError, ModelErrorKind};
#[cfg(feature = "local")]
pub use local::LocalModel;
#[cfg(feature = "temporal")]
pub(crate) use provider::is_local;
pub(crate) use provider::key_variables;
pub use reply::{Finish, Reply, Tokens};
pub use request::{Attachment, Message, Request, Role, ToolCall, ToolSpec};
pub(crate) use route::{Connections, Route, Router};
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
}
