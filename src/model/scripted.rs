//! A mock model for tests. It answers from scripted rules and records the requests that it gets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use super::{Model, ModelError, ModelErrorKind, Reply, Request, TextSink, Tokens, ToolCall};
use crate::data::text::excerpt;

/// Answers each request by the first rule that matches it. Clones share the rules and the record of requests.
///
/// ```
/// # use nestflow::{Registry, ScriptedModel, execute, flow::llm};
/// let model = ScriptedModel::new().on("capital", ["Paris"]);
/// let registry = Registry::new().backend(model.clone());
/// let run = execute(&llm("What is the capital of France?").into(), &registry).blocking()?;
/// assert_eq!(run.text(), "Paris");
/// assert_eq!(model.requests().len(), 1);
/// # Ok::<(), nestflow::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct ScriptedModel(Arc<Mutex<Script>>);

type Rule = Box<dyn FnMut(&Request) -> Option<Scripted> + Send>;

#[derive(Default)]
struct Script {
    rules: Vec<Rule>,
    requests: Vec<Request>,
}

/// One scripted outcome: made from text, JSON, a [`Reply`] or a [`ModelError`].
#[derive(Debug, Clone)]
pub struct Scripted {
    outcome: Result<Reply, ModelError>,
    delay: Duration,
}

impl ScriptedModel {
    /// A model with no rules, which fails every request.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers requests that contain `marker` with `replies`, one for each request. The last reply then repeats.
    pub fn on(self, marker: impl Into<String>, replies: impl IntoIterator<Item = impl Into<Scripted>>) -> Self {
        let (marker, mut replies): (_, VecDeque<_>) = (marker.into(), replies.into_iter().map(Into::into).collect());
        self.rule(Box::new(move |request| match request.contains(&marker) {
            true if replies.len() > 1 => replies.pop_front(),
            true => replies.front().cloned(),
            false => None,
        }))
    }

    /// Answers every request that no earlier rule matched.
    pub fn otherwise<R: Into<Scripted>>(self, mut answer: impl FnMut(&Request) -> R + Send + 'static) -> Self {
        self.rule(Box::new(move |request| Some(answer(request).into())))
    }

    /// The requests so far, in the order that they came.
    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().requests.clone()
    }

    fn rule(self, rule: Rule) -> Self {
        self.0.lock().rules.push(rule);
        self
    }
}

impl Model for ScriptedModel {
    fn complete<'a>(
        &'a self,
        request: &'a Request,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let scripted = {
                let mut script = self.0.lock();
                script.requests.push(request.clone());
                script.rules.iter_mut().find_map(|rule| rule(request))
            };
            let unscripted = || format!("no scripted reply matches this request:\n{}", excerpt(request.prompt(), 2000));
            let Scripted { outcome, delay } =
                scripted.ok_or_else(|| ModelError::new(ModelErrorKind::Rejected, unscripted()))?;
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let mut reply = outcome?;
            // Unless the script says otherwise, a token is four bytes.
            let input = request.messages.iter().map(|message| message.content.len().div_ceil(4) as u64).sum();
            let output = (reply.text.len().div_ceil(4) as u64).min(request.max_tokens.unwrap_or(u64::MAX));
            reply.tokens.get_or_insert(Tokens { input, cached_input: 0, output });
            for (index, call) in reply.tool_calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
                call.id = format!("call_{}_{index}", request.messages.len());
            }
            on_text.inspect(|sink| reply.text.split_inclusive(' ').for_each(sink));
            Ok(reply)
        })
    }
}

impl Scripted {
    /// A reply that calls these tools, each with its arguments.
    pub fn tool_calls(calls: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Self {
        let call = |(name, arguments): (_, Value)| ToolCall {
            name: Into::into(name),
            arguments: arguments.to_string(),
            ..ToolCall::default()
        };
        Reply { tool_calls: calls.into_iter().map(call).collect(), ..Reply::default() }.into()
    }

    /// A call that fails, and that the client does not try again.
    pub fn failure(message: impl Into<String>) -> Self {
        ModelError::new(ModelErrorKind::Rejected, message).into()
    }

    /// Delays this outcome by `delay`.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

impl From<Reply> for Scripted {
    fn from(reply: Reply) -> Self {
        Self { outcome: Ok(reply), delay: Duration::ZERO }
    }
}

impl From<ModelError> for Scripted {
    fn from(error: ModelError) -> Self {
        Self { outcome: Err(error), delay: Duration::ZERO }
    }
}

impl From<&str> for Scripted {
    fn from(text: &str) -> Self {
        Reply::text(text).into()
    }
}

impl From<String> for Scripted {
    fn from(text: String) -> Self {
        Reply::text(text).into()
    }
}

/// A string as it is, anything else as JSON.
impl From<Value> for Scripted {
    fn from(value: Value) -> Self {
        Reply::text(crate::data::as_text(&value)).into()
    }
}
