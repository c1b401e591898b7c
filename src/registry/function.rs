//! Wraps typed Rust closures as flow functions, converting their arguments and results from and to JSON.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Body, Callee};
use crate::data::Data;

/// Any error. `?` converts to it, and so does `"text".into()`.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub(crate) type Closure = Arc<dyn Fn(Data) -> BoxFuture<'static, Result<Value, BoxError>> + Send + Sync>;

/// A Rust function with its options. It serves as a node, a postprocessor or a tool.
///
/// An error or a panic in it is a failure of its node, which `retry` and `fallback` can handle.
#[derive(Clone)]
pub struct Function(pub(super) Callee);

impl Function {
    /// A closure that runs on a thread of its own, and so may block. Once it has begun, it cannot be cancelled.
    pub fn new<A: DeserializeOwned, R: Serialize>(
        body: impl Fn(A) -> Result<R, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let body = Arc::new(body);
        Self::erased(Arc::new(move |argument| {
            let body = body.clone();
            let task = tokio::task::spawn_blocking(move || to_json(body(parse(&argument)?)));
            task.map(|joined| {
                joined.unwrap_or_else(|error| Err(error.try_into_panic().map_or_else(BoxError::from, panicked)))
            })
            .boxed()
        }))
    }

    /// An async closure. It runs on the run's own task, so like any async code it must not block.
    pub fn new_async<A, R, F>(body: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Result<R, BoxError>> + Send + 'static,
    {
        let body = Arc::new(body);
        Self::erased(Arc::new(move |argument| {
            let body = body.clone();
            catch_panic(async move {
                let work = body(parse(&argument)?);
                to_json(work.await)
            })
        }))
    }

    /// A step of a graph: it takes the fields of `state` that `A` names, and returns an [`Update`].
    pub fn on_state<A: DeserializeOwned>(body: impl Fn(A) -> Result<Update, BoxError> + Send + Sync + 'static) -> Self {
        Self(Callee { is_on_state: true, ..Self::new(body).0 })
    }

    /// As [`Self::on_state`], for an async closure.
    pub fn on_state_async<A, F>(body: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        F: Future<Output = Result<Update, BoxError>> + Send + 'static,
    {
        Self(Callee { is_on_state: true, ..Self::new_async(body).0 })
    }

    /// Makes the function a tool that a model can call, with the schema of `A` as its parameters.
    pub fn tool<A: JsonSchema>(self, description: &str) -> Self {
        Self(Callee {
            description: description.into(),
            parameters: Some(super::callee::parameters_of::<A>()),
            ..self.0
        })
    }

    /// Marks the function as safe to run twice, so that a resume reruns an interrupted call without asking a person.
    pub fn idempotent(self) -> Self {
        Self(Callee { is_idempotent: true, ..self.0 })
    }

    /// Has a person approve each call.
    pub fn approve(self) -> Self {
        Self(Callee { needs_approval: true, ..self.0 })
    }

    fn erased(closure: Closure) -> Self {
        Self(Callee::new("", Body::Closure(closure)))
    }
}

/// What a step of a graph decides: any of an action, new fields of the state, and a value.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Update {
    /// Chooses among the node's `next`.
    pub action: Option<String>,
    /// Merged into the state, key by key.
    pub state: Option<Map<String, Value>>,
    /// The node's value. Without one, `previous` passes through.
    pub output: Option<Value>,
}

impl Update {
    /// An update that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the action, which chooses the next node.
    pub fn action(self, action: impl Into<String>) -> Self {
        Self { action: Some(action.into()), ..self }
    }

    /// Writes one key of the state.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.state.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// Yields a value.
    pub fn output(self, output: impl Into<Value>) -> Self {
        Self { output: Some(output.into()), ..self }
    }
}

fn parse<A: DeserializeOwned>(argument: &Data) -> Result<A, String> {
    argument
        .parse()
        .map_err(|error| format!("its argument does not fit: {}", crate::data::text::excerpt(&error.to_string(), 300)))
}

/// A function's result as JSON.
pub(super) fn to_json(result: Result<impl Serialize, BoxError>) -> Result<Value, BoxError> {
    serde_json::to_value(result?).map_err(|error| format!("its result is not JSON: {error}").into())
}

/// Runs `work`, and turns a panic in it into an error.
pub(super) fn catch_panic(
    work: impl Future<Output = Result<Value, BoxError>> + Send + 'static,
) -> BoxFuture<'static, Result<Value, BoxError>> {
    AssertUnwindSafe(work).catch_unwind().map(|caught| caught.unwrap_or_else(|panic| Err(panicked(panic)))).boxed()
}

fn panicked(panic: Box<dyn Any + Send>) -> BoxError {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("it panicked: {}", message.unwrap_or("no message")).into()
}
