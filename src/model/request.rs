//! A chat request, independent of any provider's wire format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Secrets;
use crate::flow::Protocol;

/// One chat request. It holds only the settings that the user gave.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The model's name as the user wrote it, such as `openai/gpt-6-luna`.
    pub model: String,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// Sampling temperature.
    pub temperature: Option<f64>,
    /// Nucleus sampling threshold.
    pub top_p: Option<f64>,
    /// The most tokens that the reply may hold.
    pub max_tokens: Option<u64>,
    /// Seed for sampling.
    pub seed: Option<i64>,
    /// How much the model thinks: `none`, `low`, `medium`, `high`, or a word of the provider's own.
    pub effort: Option<String>,
    /// Texts that end the reply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    /// Tools that the model may call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolSpec>,
    /// The JSON Schema that the reply must match. The messages state it too.
    pub schema: Option<Arc<Value>>,
    /// Further fields of the request body, sent as they are.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// Asks for an embedding of each message instead of an answer. The reply's text is a JSON list of vectors.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub embed: bool,
}

impl Request {
    /// Whether any message holds `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.content.contains(text))
    }

    /// Takes over the model and the sampling settings that `agent` gives.
    pub(crate) fn apply(&mut self, agent: &crate::flow::Agent) {
        agent.model.iter().for_each(|model| self.model.clone_from(model));
        agent.stop.iter().for_each(|texts| self.stop = texts.to_vec());
        self.temperature = agent.temperature.or(self.temperature);
        self.top_p = agent.top_p.or(self.top_p);
        self.max_tokens = agent.max_tokens.or(self.max_tokens);
        self.seed = agent.seed.or(self.seed);
        self.effort = agent.effort.clone().or(self.effort.take());
        self.extra.extend(agent.extra.clone().unwrap_or_default());
    }

    /// An upper bound on the prompt's tokens, which counts each byte as one token.
    pub(crate) fn max_input_tokens(&self) -> u64 {
        const FOR_THE_TEMPLATE: usize = 32;
        const FOR_A_MESSAGE: usize = 8;
        const FOR_TOOL_USE: usize = 600;
        // Providers scale images down. The most expensive one counts about 48,000 tokens for an image.
        const FOR_AN_IMAGE: usize = 50_000;
        let attachment = |file: &Attachment| FOR_AN_IMAGE + if file.is_pdf() { file.url.len() } else { 0 };
        let call = |call: &ToolCall| FOR_A_MESSAGE + call.id.len() + call.name.len() + call.arguments.len();
        let messages = self.messages.iter().map(|message| {
            let parts = message.attachments.iter().map(attachment).chain(message.tool_calls.iter().map(call));
            FOR_A_MESSAGE
                + message.content.len()
                + message.reasoning.as_ref().map_or(0, String::len)
                + message.opaque.as_ref().map_or(0, |opaque| opaque.content.to_string().len())
                + parts.sum::<usize>()
        });
        let tools =
            if self.tools.is_empty() { 0 } else { FOR_TOOL_USE + serde_json::json!(self.tools).to_string().len() };
        let schema = self.schema.as_ref().map_or(0, |schema| schema.to_string().len());
        (FOR_THE_TEMPLATE + messages.sum::<usize>() + tools + schema) as u64
    }

    /// The most tokens that the reply can have, if the user set a limit.
    pub(crate) fn max_output_tokens(&self) -> Option<u64> {
        let keys = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let extra = keys.iter().filter_map(|key| self.extra.get(*key)?.as_u64());
        if self.embed { Some(0) } else { extra.chain(self.max_tokens).max() }
    }

    /// The system messages as one text, for the protocols that take it apart from the conversation.
    pub(crate) fn system(&self) -> Option<String> {
        let texts =
            self.messages.iter().filter(|message| message.role == Role::System).map(|message| &*message.content);
        Some(texts.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.trim().is_empty())
    }

    /// The text of the last user message.
    pub fn prompt(&self) -> &str {
        self.messages.iter().rfind(|message| message.role == Role::User).map_or("", |message| &message.content)
    }
}

/// Who wrote a message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The agent's standing instructions.
    System,
    /// The flow.
    #[default]
    User,
    /// The model.
    Assistant,
    /// A tool, answering a call.
    Tool,
}

/// One message of a conversation.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// Who wrote the message.
    pub role: Role,
    /// The text of the message.
    pub content: String,
    /// Images and PDFs of a user message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The calls that an assistant message made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool message answers.
    pub tool_call_id: Option<String>,
    /// The reasoning behind an assistant message's calls, which some providers need back.
    pub reasoning: Option<String>,
    /// The [`Reply::opaque`](super::Reply::opaque) of an assistant message.
    pub opaque: Option<Opaque>,
}

/// An assistant's turn in its provider's own form, with signed thinking or encrypted reasoning. It is journalled, and
/// sent back unchanged in later requests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    /// The protocol that produced the content. The content is sent back only over this protocol.
    pub protocol: Protocol,
    /// Blocks of Messages, output items of Responses, or further fields of a Chat Completions message.
    pub content: Value,
}

impl Opaque {
    /// Redacts keys, except inside signed blocks, which the provider would then refuse.
    pub(crate) fn redact(&mut self, secrets: &Secrets) {
        fn redact(value: &mut Value, secrets: &Secrets) {
            match value {
                Value::Array(blocks) => blocks.iter_mut().for_each(|block| redact(block, secrets)),
                Value::Object(block) if block.contains_key("signature") => {}
                Value::Object(fields) if !fields.contains_key("type") => {
                    fields.values_mut().for_each(|field| redact(field, secrets));
                }
                other => secrets.redact_all(other),
            }
        }
        redact(&mut self.content, secrets);
    }
}

impl Message {
    /// A message of text alone.
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }

    /// The opaque content of the message, if it came by `protocol`.
    pub(crate) fn opaque_in(&self, protocol: Protocol) -> Option<&Value> {
        self.opaque.as_ref().filter(|opaque| opaque.protocol == protocol).map(|opaque| &opaque.content)
    }
}

/// An image or a PDF.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// The file's name.
    pub name: String,
    /// A `data:` URL with its content, or the web address of an image, which the provider fetches.
    pub url: String,
}

impl Attachment {
    /// Whether it is a PDF rather than an image.
    pub fn is_pdf(&self) -> bool {
        self.url.starts_with("data:application/pdf")
    }
}

/// A tool as the model is told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// The name to call it by.
    pub name: String,
    /// What it does.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The JSON Schema of its arguments: an object.
    pub parameters: Arc<Value>,
}

/// A model's call of a tool.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// Pairs the call with its answer.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON text as the model wrote it, which may be invalid.
    pub arguments: String,
    /// Provider data that must be sent back with the call.
    pub extra_content: Option<Value>,
}

impl ToolCall {
    /// The arguments if they are a JSON object, and else an empty one: servers refuse anything else in a history.
    pub(crate) fn valid_arguments(&self) -> &RawValue {
        let object = serde_json::from_str::<&RawValue>(&self.arguments).ok().filter(|json| json.get().starts_with('{'));
        object.unwrap_or_else(|| serde_json::from_str("{}").expect("it is JSON"))
    }
}
