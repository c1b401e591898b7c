//! Parses replies of OpenAI's Responses API, whole or streamed.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::data::as_text;
use crate::flow::Protocol;
use crate::model::client::{HttpError, check_length};
use crate::model::{CacheWrites, Finish, ModelError, ModelErrorKind, Opaque, Reply, TextSink, Tokens, ToolCall};

/// A whole reply. Its items stay raw JSON, because later requests must send them back unchanged.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Response {
    status: Option<String>,
    model: Option<String>,
    output: Option<Vec<Value>>,
    incomplete_details: Value,
    usage: Value,
    error: Value,
}

/// One event of a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    kind: String,
    delta: Value,
    item: Value,
    response: Option<Response>,
    code: Value,
    message: Value,
    error: Value,
}

/// A streamed reply that is being assembled.
#[derive(Default)]
pub(super) struct Draft {
    /// The items from `response.output_item.done` events, the only ones that are sure to hold encrypted reasoning.
    items: Vec<Value>,
    is_in_commentary: bool,
    has_begun: bool,
}

impl Draft {
    /// Adds an event, and returns the whole reply if it was the last.
    pub fn add(&mut self, event: Event, on_text: TextSink<'_>) -> Result<Option<Response>, HttpError> {
        self.has_begun |= event.kind.ends_with(".delta");
        match event.kind.as_str() {
            "response.output_item.added" => {
                (self.has_begun, self.is_in_commentary) = (true, is_commentary(&event.item))
            }
            "response.output_text.delta" if !self.is_in_commentary => on_text(event.delta.as_str().unwrap_or_default()),
            "response.output_item.done" => self.items.push(event.item),
            "response.completed" | "response.incomplete" | "response.failed" => {
                let mut whole = event.response.unwrap_or_default();
                if self.has_begun && !whole.error.is_null() {
                    return Err(HttpError::in_reply(whole.error, true));
                }
                if self.items.len() >= whole.output.as_ref().map_or(0, Vec::len) {
                    whole.output = Some(std::mem::take(&mut self.items));
                }
                return Ok(Some(whole));
            }
            _ if !event.error.is_null() => return Err(HttpError::in_reply(event.error, self.has_begun)),
            "error" => {
                return Err(HttpError::in_reply(
                    json!({ "code": event.code, "message": event.message }),
                    self.has_begun,
                ));
            }
            _ => {}
        }
        Ok(None)
    }
}

/// Whether `item` is commentary: text that the model writes before its final answer, and that is not part of it.
fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

/// `limit` is the request's `max_output_tokens`.
pub(super) fn read(response: Response, limit: Option<u64>) -> Result<Reply, HttpError> {
    let Response { status, model, output, incomplete_details, usage, error } = response;
    if !error.is_null() {
        return Err(HttpError::in_reply(error, usage.is_object() || output.is_some_and(|items| !items.is_empty())));
    }
    let output = output.ok_or(ModelError::new(ModelErrorKind::Unreadable, "the server's answer holds no reply"))?;
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let texts = |kind, list: &str, field: &str| -> String {
        let parts =
            of_type(kind).filter(|item| !is_commentary(item)).filter_map(|item| item[list].as_array()).flatten();
        parts.filter_map(|part| part[field].as_str()).collect()
    };
    let call = |item: &Value| ToolCall {
        id: as_text(item.get("call_id").unwrap_or(&item["id"])).into(),
        name: as_text(&item["name"]).into(),
        arguments: as_text(&item["arguments"]).into(),
        extra_content: None,
    };
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64);
    let tokens = count("/input_tokens").filter(|input| *input > 0).map(|input| Tokens {
        input,
        cached_input: count("/input_tokens_details/cached_tokens").unwrap_or(0),
        output: count("/output_tokens").unwrap_or(0),
    });
    let refusal = texts("message", "content", "refusal");
    let finish = match (status.as_deref(), incomplete_details["reason"].as_str()) {
        _ if !refusal.is_empty() => Finish::Refused,
        (Some("incomplete"), Some("content_filter")) => Finish::Filtered,
        (Some("incomplete"), _) => Finish::Length,
        // llama.cpp, Ollama and LiteLLM report `completed` even when the token limit cut the reply off.
        (Some("completed") | None, _) if tokens.zip(limit).is_some_and(|(tokens, limit)| tokens.output >= limit) => {
            Finish::Length
        }
        (Some("completed") | None, _) => Finish::Stop,
        (Some(other), _) => {
            return Err(ModelError::new(ModelErrorKind::Interrupted, format!("the reply ended as `{other}`")).into());
        }
    };
    let text = if refusal.is_empty() { texts("message", "content", "text") } else { refusal };
    check_length(&text)?;
    let reasoning = texts("reasoning", "summary", "text") + &texts("reasoning", "content", "text");
    let is_text_alone = output.iter().all(|item| item["type"] == "message" && !is_commentary(item));
    Ok(Reply {
        tool_calls: of_type("function_call").map(call).collect(),
        reasoning: Some(reasoning).filter(|text| !text.is_empty()),
        finish,
        tokens,
        cache_writes: CacheWrites { short: count("/input_tokens_details/cache_write_tokens").unwrap_or(0), long: 0 },
        cost_usd: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
        model,
        opaque: (!is_text_alone).then(|| Opaque { protocol: Protocol::Responses, content: output.into() }),
        ..Reply::text(text)
    })
}
