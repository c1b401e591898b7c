//! Parses Chat Completions replies, whole or streamed. Every field is optional, because servers differ in what they
//! omit.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::flow::Protocol;
use crate::model::client::{HttpError, check_length};
use crate::model::provider::ChatVariant;
use crate::model::{CacheWrites, Finish, ModelError, ModelErrorKind, Opaque, Reply, TextSink, Tokens, ToolCall};

/// A whole reply, or one event of a stream.
#[derive(Deserialize)]
pub(super) struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    error: Option<Value>,
    model: Option<String>,
    system_fingerprint: Option<String>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<u64>,
    message: Option<Delta>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    /// Text, or a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<Value>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// JSON text, or the object itself.
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    cost: Option<Value>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Counts {
    fn tokens(&self, variant: &ChatVariant) -> Option<Tokens> {
        let input = self.prompt_tokens.filter(|count| *count > 0)?;
        let reasoning = self.completion_tokens_details.as_ref().and_then(|details| details.reasoning_tokens);
        let written = self
            .completion_tokens
            .unwrap_or(0)
            .saturating_add(reasoning.filter(|_| variant.reasoning_is_extra).unwrap_or(0));
        // Tokens in the total that are neither prompt nor completion are billed as output.
        let output = written.max(self.total_tokens.unwrap_or(0).saturating_sub(input));
        let cached_input = self.prompt_tokens_details.as_ref().and_then(|details| details.cached_tokens).unwrap_or(0);
        Some(Tokens { input, cached_input, output })
    }
}

/// A reply being put together.
#[derive(Default)]
pub(super) struct Draft {
    reply: Reply,
    /// The stream's index of each of the reply's tool calls.
    indices: Vec<Option<u64>>,
    refusal: String,
    finish_reason: Option<String>,
    counts: Option<Counts>,
    reasoning_content: Option<String>,
    reasoning_details: Vec<Value>,
    has_choice: bool,
    pub is_from_ollama: bool,
}

impl Draft {
    pub fn add(&mut self, chunk: Chunk, on_text: Option<TextSink<'_>>) -> Result<(), HttpError> {
        self.is_from_ollama |= chunk.system_fingerprint.is_some_and(|name| name == "fp_ollama");
        self.reply.model = chunk.model.or(self.reply.model.take());
        self.counts = chunk.usage.or(self.counts.take());
        let mut choice = chunk.choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0);
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            return Err(HttpError::in_reply(error, self.has_choice));
        }
        let Some(choice) = choice else { return Ok(()) };
        self.has_choice = true;
        self.finish_reason = choice.finish_reason.or(self.finish_reason.take());
        let Some(delta) = choice.delta.or(choice.message) else { return Ok(()) };
        let text = match delta.content {
            Some(Value::String(text)) => text,
            Some(Value::Array(parts)) => {
                // Parts of other types hold thinking.
                let answer =
                    parts.iter().filter(|part| matches!(part["type"].as_str(), None | Some("text" | "output_text")));
                answer.filter_map(|part| part["text"].as_str()).collect()
            }
            _ => String::new(),
        };
        if let Some(on_text) = on_text.filter(|_| !text.is_empty()) {
            on_text(&text);
        }
        self.reply.text.push_str(&text);
        self.refusal.extend(delta.refusal);
        if let Some(reasoning) = delta.reasoning_content.as_deref().or(delta.reasoning.as_ref().and_then(Value::as_str))
        {
            self.reply.reasoning.get_or_insert_default().push_str(reasoning);
        }
        if let Some(reasoning) = delta.reasoning_content {
            self.reasoning_content.get_or_insert_default().push_str(&reasoning);
        }
        for piece in delta.reasoning_details.into_iter().flatten() {
            add_detail(&mut self.reasoning_details, piece, on_text.is_some());
        }
        delta.tool_calls.into_iter().flatten().for_each(|call| self.add_call(call, on_text.is_some()));
        Ok(check_length(&self.reply.text)?)
    }

    fn add_call(&mut self, delta: CallDelta, streamed: bool) {
        let calls = &mut self.reply.tool_calls;
        let function = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.filter(|id| !id.is_empty()), function.name.filter(|name| !name.is_empty()));
        // Servers that give no index, or the same one throughout, start each call with its id or its name.
        let continued =
            self.indices.iter().rposition(|index| streamed && *index == delta.index).filter(|&at| match &id {
                Some(id) => calls[at].id == *id,
                None => delta.index.is_some() || name.is_none(),
            });
        let at = continued.unwrap_or_else(|| {
            self.indices.push(delta.index);
            calls.push(ToolCall { id: id.unwrap_or_else(|| format!("call_{}", calls.len())), ..ToolCall::default() });
            calls.len() - 1
        });
        let call = &mut calls[at];
        call.name = name.unwrap_or(std::mem::take(&mut call.name));
        call.arguments.extend(function.arguments.as_ref().map(crate::data::as_text));
        call.extra_content = delta.extra_content.or(call.extra_content.take());
    }

    pub fn has_finish_reason(&self) -> bool {
        self.finish_reason.is_some()
    }

    pub fn finish(self, variant: &ChatVariant) -> Result<Reply, ModelError> {
        let mut reply = self.reply;
        reply.finish = match self.finish_reason.as_deref() {
            None if !self.has_choice => {
                return Err(ModelError::new(ModelErrorKind::Unreadable, "the server's answer holds no reply"));
            }
            Some("error" | "insufficient_system_resource") => {
                return Err(ModelError::new(
                    ModelErrorKind::Interrupted,
                    "the server failed in the middle of the reply",
                ));
            }
            _ if !self.refusal.is_empty() => {
                reply.text = self.refusal;
                Finish::Refused
            }
            Some("length" | "model_length" | "max_tokens") => Finish::Length,
            Some(reason) if reason.starts_with("content_filter") => Finish::Filtered,
            Some("refusal") => Finish::Refused,
            Some(reason) if reason.to_lowercase().contains("malformed_function_call") => {
                reply.invalid = Some("its tool call is malformed".into());
                Finish::Stop
            }
            _ => Finish::Stop,
        };
        reply.tokens = self.counts.as_ref().and_then(|counts| counts.tokens(variant));
        let written = self.counts.as_ref().and_then(|counts| counts.prompt_tokens_details.as_ref()?.cache_write_tokens);
        reply.cache_writes = CacheWrites { short: written.unwrap_or(0), long: 0 };
        let details = (!self.reasoning_details.is_empty()).then(|| self.reasoning_details.into());
        let fields = [("reasoning_content", self.reasoning_content.map(Value::from)), ("reasoning_details", details)];
        let fields: Map<_, _> = fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        reply.opaque = (!fields.is_empty()).then(|| Opaque { protocol: Protocol::Chat, content: fields.into() });
        reply.cost_usd = self.counts.and_then(|counts| counts.cost?.as_f64()).filter(|cost| *cost >= 0.0);
        Ok(reply)
    }
}

/// Merges a piece of OpenRouter's `reasoning_details`. A stream sends each text in pieces, and its signature last.
fn add_detail(details: &mut Vec<Value>, piece: Value, streamed: bool) {
    let is_open = |last: &&mut Value| {
        let is_signed = last["signature"].as_str().is_some_and(|signature| !signature.is_empty());
        streamed
            && last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && last.get("data").is_none()
            && !is_signed
    };
    let (Some(Value::Object(last)), Some(fields)) = (details.last_mut().filter(is_open), piece.as_object()) else {
        return details.push(piece);
    };
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match (key.as_str(), last.get_mut(key), value) {
            ("text" | "summary", Some(Value::String(text)), Value::String(more)) => text.push_str(more),
            _ => _ = last.insert(key.clone(), value.clone()),
        }
    }
}
