//! What a model is asked and what it answers, and the models themselves.

mod error;
#[cfg(feature = "local")]
mod local;
mod reply;
mod request;

use futures::future::BoxFuture;

pub use error::{ModelError, ModelErrorKind};
#[cfg(feature = "local")]
pub use local::LocalModel;
pub use reply::{Finish, Reply, Tokens};
pub use request::{Attachment, Message, Request, Role, ToolCall, ToolSpec};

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
