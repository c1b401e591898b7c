//! Builds the body of a request to Anthropic's Messages API.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::flow::Protocol;
use crate::model::client::Call;
use crate::model::protocol::Fields;
use crate::model::{Attachment, Message, Role, ToolSpec};

/// The request body. A key of `extra` replaces the field of that name.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: Option<&'a str>,
    messages: Option<Vec<Turn<'a>>>,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
    },
    #[serde(untagged)]
    Verbatim(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
}

/// The token limit, which the Messages API requires. It defaults to the model's maximum output.
pub(super) fn max_tokens(call: &Call<'_>) -> u64 {
    let endpoint = call.endpoint;
    call.request.max_output_tokens().or(endpoint.facts.max_output).unwrap_or(endpoint.provider.usual_limit)
}

pub(super) fn body<'a>(call: &'a Call<'a>, stream: bool) -> Body<'a> {
    let request = call.request;
    let mut fields = Fields::default();
    fields.set("max_tokens", Some(max_tokens(call)));
    fields.set("system", request.system());
    fields.set("temperature", call.temperature);
    fields.set("top_p", call.top_p);
    fields.set("stop_sequences", (!call.stop.is_empty()).then(|| json!(call.stop)));
    fields.set("tools", (!request.tools.is_empty()).then(|| Value::from_iter(request.tools.iter().map(tool))));
    match call.effort {
        Some("none") => fields.set_in("thinking", "type", Some("disabled")),
        effort => fields.set_in("output_config", "effort", effort),
    }
    let format = call.schema.as_ref().map(|schema| json!({ "type": "json_schema", "schema": schema.schema }));
    fields.set_in("output_config", "format", format);
    fields.set("stream", stream.then_some(true));
    let fields = fields.with_extra(&request.extra);
    Body {
        model: (!fields.has("model")).then_some(&call.endpoint.model),
        messages: (!fields.has("messages")).then(|| turns(&request.messages)),
        fields,
    }
}

fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    let mut schema = parameters.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert("object".into());
    let mut written = json!({ "name": name, "input_schema": schema });
    if !description.is_empty() {
        written["description"] = description.as_str().into();
    }
    written
}

/// Merges consecutive messages of one role, because all results of a turn's tool calls must be in one message.
fn turns(messages: &[Message]) -> Vec<Turn<'_>> {
    let mut turns = Vec::<Turn<'_>>::new();
    for message in messages.iter().filter(|message| message.role != Role::System) {
        let role = if message.role == Role::Assistant { Role::Assistant } else { Role::User };
        let content = blocks(message);
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ if content.is_empty() => {}
            _ => turns.push(Turn { role, content }),
        }
    }
    turns
}

/// The content blocks of `message`. Blank text blocks are left out, because the API rejects them.
fn blocks(message: &Message) -> Vec<Block<'_>> {
    let Message { content: text, attachments, tool_calls, tool_call_id, .. } = message;
    if let Some(Value::Array(blocks)) = message.opaque_in(Protocol::Messages) {
        let is_blank =
            |block: &&Value| block["type"] == "text" && block["text"].as_str().unwrap_or_default().trim().is_empty();
        return blocks.iter().filter(|block| !is_blank(block)).map(Block::Verbatim).collect();
    }
    if let Some(tool_use_id) = tool_call_id {
        return vec![Block::ToolResult { tool_use_id, content: text }];
    }
    let text = (!text.trim().is_empty()).then_some(Block::Text { text });
    let calls =
        tool_calls.iter().map(|call| Block::ToolUse { id: &call.id, name: &call.name, input: call.valid_arguments() });
    attachments.iter().map(attachment).chain(text).chain(calls).collect()
}

fn attachment(file: &Attachment) -> Block<'_> {
    let source = match file.url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => Source::Base64 { media_type, data },
        None => Source::Url { url: &file.url },
    };
    if file.is_pdf() { Block::Document { source } } else { Block::Image { source } }
}
