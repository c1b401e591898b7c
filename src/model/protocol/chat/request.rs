//! Builds the body of a Chat Completions request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::flow::Protocol;
use crate::model::client::Call;
use crate::model::protocol::Fields;
use crate::model::provider::{PdfPart, Structured};
use crate::model::{Attachment, Message, Role, ToolCall};

/// The request body. It borrows the messages, which may be long. A key of `extra` replaces the field of that name.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: Option<&'a str>,
    messages: Option<Vec<ChatMessage<'a>>>,
    #[serde(flatten)]
    fields: Fields,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct ChatMessage<'a> {
    role: Role,
    content: Content<'a>,
    tool_calls: Option<Value>,
    tool_call_id: Option<&'a str>,
    reasoning_content: Option<&'a str>,
    reasoning_details: Option<&'a Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    None,
    Text(&'a str),
    Parts(Vec<Value>),
}

pub(super) fn body<'a>(call: &'a Call<'a>, stream: bool) -> Body<'a> {
    let (request, variant) = (call.request, &call.endpoint.provider.chat);
    let mut fields = Fields::default();
    fields.set(if call.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" }, request.max_tokens);
    fields.set("temperature", call.temperature);
    fields.set("top_p", call.top_p);
    fields.set(variant.seed_field.unwrap_or_default(), call.seed);
    fields.set("stop", (!call.stop.is_empty()).then(|| json!(call.stop)));
    fields.set("reasoning_effort", call.effort);
    let tools = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
    fields.set("tools", (!request.tools.is_empty()).then(|| Value::from_iter(tools)));
    fields.set("response_format", response_format(call));
    fields.set("stream", stream.then_some(true));
    fields.set("stream_options", (stream && variant.stream_options).then(|| json!({ "include_usage": true })));
    let fields = fields.with_extra(&request.extra);
    let messages = || request.messages.iter().map(|each| message(each, call)).collect();
    Body {
        model: (!fields.has("model")).then_some(&call.endpoint.model),
        messages: (!fields.has("messages")).then(messages),
        fields,
    }
}

fn response_format(call: &Call<'_>) -> Option<Value> {
    if call.endpoint.provider.structured == Structured::AnyObject {
        return (call.request.schema.is_some() && call.request.tools.is_empty())
            .then(|| json!({ "type": "json_object" }));
    }
    let schema = call.schema.as_ref()?;
    let json_schema = json!({ "name": "reply", "strict": schema.is_strict, "schema": schema.schema });
    Some(json!({ "type": "json_schema", "json_schema": json_schema }))
}

fn message<'a>(message: &'a Message, call: &Call<'_>) -> ChatMessage<'a> {
    let Message { role, content: text, attachments, tool_calls, tool_call_id, reasoning, .. } = message;
    let provider = &call.endpoint.provider;
    let content = match &attachments[..] {
        [] if text.is_empty() && !tool_calls.is_empty() => Content::None,
        [] => Content::Text(text),
        files => {
            let files = files.iter().map(|file| attachment(file, provider.chat.pdf_part));
            Content::Parts(files.chain([json!({ "type": "text", "text": text })]).collect())
        }
    };
    let opaque = |field| message.opaque_in(Protocol::Chat)?.get(field);
    let as_it_came = opaque("reasoning_content").and_then(Value::as_str);
    let reasoning_content = match provider.chat.needs_reasoning_content {
        // The provider requires a non-empty `reasoning_content` even on a turn that had no reasoning.
        true if *role == Role::Assistant && !call.request.tools.is_empty() => {
            as_it_came.or(reasoning.as_deref()).or(Some(" "))
        }
        true => as_it_came,
        // An unknown provider gets its `reasoning_content` back only on turns with tool calls.
        false => as_it_came.filter(|_| provider.prefix.is_empty() && !tool_calls.is_empty()),
    };
    ChatMessage {
        role: *role,
        content,
        tool_calls: (!tool_calls.is_empty()).then(|| tool_calls.iter().map(tool_call).collect()),
        tool_call_id: tool_call_id.as_deref(),
        reasoning_content,
        reasoning_details: opaque("reasoning_details").filter(|_| !tool_calls.is_empty()),
    }
}

fn attachment(file: &Attachment, pdf_part: PdfPart) -> Value {
    match if file.is_pdf() { pdf_part } else { PdfPart::ImageUrl } {
        PdfPart::File => json!({ "type": "file", "file": { "filename": file.name, "file_data": file.url } }),
        PdfPart::DocumentUrl => json!({ "type": "document_url", "document_url": file.url }),
        PdfPart::ImageUrl => json!({ "type": "image_url", "image_url": { "url": file.url } }),
    }
}

fn tool_call(call: &ToolCall) -> Value {
    let function = json!({ "name": call.name, "arguments": call.valid_arguments().get() });
    let mut written = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = &call.extra_content {
        written["extra_content"] = extra.clone();
    }
    written
}
