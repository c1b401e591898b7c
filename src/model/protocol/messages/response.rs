//! Parses replies of Anthropic's Messages API, whole or streamed.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::data::as_text;
use crate::flow::Protocol;
use crate::model::client::{HttpError, check_length, ended_early};
use crate::model::{CacheWrites, Finish, ModelError, ModelErrorKind, Opaque, Reply, TextSink, Tokens, ToolCall};

type Object = Map<String, Value>;

/// A whole reply. Its blocks stay raw JSON, because later requests must send them back unchanged.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Response {
    model: Option<String>,
    content: Option<Vec<Object>>,
    stop_reason: Option<String>,
    usage: Option<Object>,
    error: Value,
}

/// One event of a stream.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    kind: String,
    message: Response,
    index: usize,
    content_block: Object,
    delta: Object,
    usage: Option<Object>,
    error: Value,
}

/// A streamed reply that is being assembled.
#[derive(Default)]
pub(super) struct Draft {
    response: Response,
    /// Each block with its index in the stream.
    blocks: Vec<(usize, Object)>,
}

impl Draft {
    /// Adds an event, and returns the whole reply if it was the last.
    pub fn add(&mut self, event: Event, on_text: Option<TextSink<'_>>) -> Result<Option<Response>, HttpError> {
        match event.kind.as_str() {
            "message_start" => self.response = event.message,
            "content_block_start" => self.blocks.push((event.index, event.content_block)),
            "content_block_delta" => {
                if let (Some(on_text), Some(Value::String(text))) = (on_text, event.delta.get("text")) {
                    on_text(text);
                }
                let block = self.blocks.iter_mut().rfind(|(index, _)| *index == event.index);
                block.into_iter().for_each(|(_, block)| append(block, &event.delta));
            }
            "message_delta" => {
                self.response.stop_reason = event.delta.get("stop_reason").and_then(Value::as_str).map(String::from);
                // The counts are running totals, and those that have not changed are null or missing.
                let counts = event.usage.into_iter().flatten().filter(|(_, count)| !count.is_null());
                self.response.usage.get_or_insert_default().extend(counts);
            }
            "message_stop" if self.response.stop_reason.is_none() => return Err(ended_early().into()),
            "message_stop" => {
                let content = Some(self.blocks.drain(..).map(|(_, block)| finished(block)).collect());
                return Ok(Some(Response { content, ..std::mem::take(&mut self.response) }));
            }
            _ if !event.error.is_null() => return Err(HttpError::in_reply(event.error, self.response.usage.is_some())),
            _ => {}
        }
        Ok(None)
    }
}

/// Appends each text field of `delta` to the block's field of the same name.
fn append(block: &mut Object, delta: &Object) {
    for (key, piece) in delta.iter().filter(|(key, _)| *key != "type") {
        match (block.get_mut(key), piece) {
            (Some(Value::String(text)), Value::String(piece)) => text.push_str(piece),
            (_, Value::String(_)) => _ = block.insert(key.clone(), piece.clone()),
            _ => {}
        }
    }
}

/// Parses a tool call's streamed JSON into its `input`. Invalid JSON stays in `partial_json`, where [`read`] finds it.
fn finished(mut block: Object) -> Object {
    let Some(Value::String(json)) = block.shift_remove("partial_json").filter(|json| json != "") else { return block };
    match serde_json::from_str::<Object>(&json) {
        Ok(input) => block.insert("input".into(), input.into()),
        Err(_) => block.insert("partial_json".into(), json.into()),
    };
    block
}

pub(super) fn read(Response { model, content, stop_reason, usage, error }: Response) -> Result<Reply, HttpError> {
    if !error.is_null() {
        return Err(HttpError::in_reply(error, false));
    }
    let mut blocks =
        content.ok_or(ModelError::new(ModelErrorKind::Unreadable, "the server's answer holds no reply"))?;
    let is = |block: &Object, kind: &str| block.get("type").is_some_and(|own| own == kind);
    let field = |block: &Object, key: &str| block.get(key).map(as_text).unwrap_or_default().into_owned();
    let calls = blocks.iter_mut().filter(|block| is(block, "tool_use")).map(|block| {
        let broken = block.shift_remove("partial_json").map(|json| as_text(&json).into_owned());
        let arguments = broken.unwrap_or_else(|| field(block, "input"));
        ToolCall { id: field(block, "id"), name: field(block, "name"), arguments, extra_content: None }
    });
    let tool_calls = calls.collect();
    let texts =
        |kind| -> String { blocks.iter().filter(|block| is(block, kind)).map(|block| field(block, kind)).collect() };
    let (text, thinking) = (texts("text"), texts("thinking"));
    check_length(&text)?;
    let (finish, invalid) = match stop_reason.as_deref() {
        Some("max_tokens" | "model_context_window_exceeded") => (Finish::Length, None),
        Some("refusal") => (Finish::Refused, None),
        Some("schema_enforcement_failed") => (Finish::Stop, Some("it does not match the JSON Schema".into())),
        Some("pause_turn") => (Finish::Stop, Some("it was paused before the answer".into())),
        _ => (Finish::Stop, None),
    };
    let usage = Value::from(usage.unwrap_or_default());
    let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let (read, written) = (count("/cache_read_input_tokens"), count("/cache_creation_input_tokens"));
    let long = count("/cache_creation/ephemeral_1h_input_tokens").min(written);
    // Anthropic's `input_tokens` leaves out those that were read from the cache or written to it.
    let input = count("/input_tokens").saturating_add(read).saturating_add(written);
    let is_text_alone = blocks.iter().all(|block| is(block, "text"));
    Ok(Reply {
        tool_calls,
        reasoning: Some(thinking).filter(|text| !text.is_empty()),
        finish,
        invalid,
        tokens: (input > 0).then(|| Tokens { input, cached_input: read, output: count("/output_tokens") }),
        cache_writes: CacheWrites { short: written - long, long },
        model,
        opaque: (!is_text_alone).then(|| Opaque { protocol: Protocol::Messages, content: blocks.into() }),
        ..Reply::text(text)
    })
}
