//! The API for custom agents written in Rust. They run nested flows and call the model through the interpreter, so that
//! those effects are journalled.

use std::sync::Arc;

use futures::channel::{mpsc, oneshot};
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::function::{BoxError, catch_panic, to_json};
use crate::data::Data;
use crate::flow::{Agent, Call, Flow, Input};

pub(crate) type CustomAgent = Arc<dyn Fn(CustomNode) -> BoxFuture<'static, Result<Value, BoxError>> + Send + Sync>;

pub(super) fn erase<R, F>(body: impl Fn(CustomNode) -> F + Send + Sync + 'static) -> CustomAgent
where
    R: Serialize,
    F: Future<Output = Result<R, BoxError>> + Send + 'static,
{
    let body = Arc::new(body);
    Arc::new(move |node| {
        let body = body.clone();
        catch_panic(async move { to_json(body(node).await) })
    })
}

/// What a custom agent gets: its node, what the node sees, and the means to run nested flows and call the model.
///
/// A resumed or replayed run enters the agent again and gives it the stored results. So it should decide by those
/// alone, leave side effects to functions, and not block.
#[derive(Clone)]
pub struct CustomNode {
    /// The whole node, as it was written.
    pub node: Arc<Call>,
    /// Its `with`, else its `input` text, with templates filled in; else `previous`.
    pub argument: Data,
    /// The value of the step before.
    pub previous: Data,
    /// The values that an agent in its place would be shown.
    pub context: Vec<Data>,
    pub(crate) requests: mpsc::UnboundedSender<CustomRequest>,
}

/// One of the flows in a custom agent's `input`.
#[derive(Clone, Copy)]
pub struct Nested<'a> {
    /// The flow, as it was written.
    pub flow: &'a Flow,
    parent: &'a CustomNode,
    index: usize,
}

pub(crate) struct CustomRequest {
    pub command: CustomCommand,
    pub result: oneshot::Sender<Result<Data, String>>,
}

pub(crate) enum CustomCommand {
    Run { index: usize, previous: Option<Data> },
    Chat { prompt: String, settings: Box<Agent> },
}

impl CustomNode {
    /// The flows in its `input`.
    pub fn nested(&self) -> Vec<Nested<'_>> {
        let flows = if let Some(Input::Flows(flows)) = &self.node.input { &flows[..] } else { &[] };
        flows.iter().enumerate().map(|(index, flow)| Nested { flow, parent: self, index }).collect()
    }

    /// Reads a custom field of the node. Use an `Option` as `T` for an optional field.
    pub fn field<T: DeserializeOwned>(&self, key: &str) -> Result<T, BoxError> {
        T::deserialize(self.node.fields.get(key).unwrap_or(&Value::Null))
            .map_err(|error| format!("the field `{key}`: {error}").into())
    }

    /// Sends exactly `prompt` to the model, with the node's settings.
    pub async fn chat(&self, prompt: impl Into<String>) -> Result<Data, BoxError> {
        self.chat_as(Agent::default(), prompt).await
    }

    /// Like [`Self::chat`], with `settings` overriding the node's. Neither `prompt` nor `settings` is a template.
    pub async fn chat_as(&self, settings: Agent, prompt: impl Into<String>) -> Result<Data, BoxError> {
        self.request(CustomCommand::Chat { prompt: prompt.into(), settings: settings.into() }).await
    }

    async fn request(&self, command: CustomCommand) -> Result<Data, BoxError> {
        let (result, receiver) = oneshot::channel();
        // If the node has ended, the request is dropped and the receiver below reports it.
        let _ = self.requests.unbounded_send(CustomRequest { command, result });
        Ok(receiver.await.map_err(|_| "the node has ended")??)
    }
}

impl Nested<'_> {
    /// Runs the nested flow with the custom node's own `previous` and context. Dropping the future cancels it.
    pub async fn run(self) -> Result<Data, BoxError> {
        self.parent.request(CustomCommand::Run { index: self.index, previous: None }).await
    }

    /// Runs the nested flow as the step after one that yielded `previous`.
    pub async fn run_on(self, previous: impl Serialize) -> Result<Data, BoxError> {
        let previous = Some(serde_json::to_value(previous)?.into());
        self.parent.request(CustomCommand::Run { index: self.index, previous }).await
    }
}
