//! Builds the body of a request to OpenAI's Responses API.

use serde::Serialize;
use serde_json::{Value, json};

use super::MIN_OUTPUT_TOKENS;
use crate::flow::Protocol;
use crate::model::client::Call;
use crate::model::protocol::Fields;
use crate::model::{Attachment, Message, Role, ToolSpec};

/// The request body. A key of `extra` replaces the field of that name.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: Option<&'a str>,
    input: Option<Vec<Item<'a>>>,
    #[serde(flatten)]
    fields: Fields,
}

/// An item of `input`. Those that may be long are borrowed rather than copied.
#[derive(Serialize)]
#[serde(untagged)]
enum Item<'a> {
    /// The `type` is optional for OpenAI, but llama.cpp needs it on an assistant's message.
    Text {
        r#type: &'static str,
        role: Role,
        content: &'a str,
    },
    Verbatim(&'a Value),
    Other(Value),
}

pub(super) fn body<'a>(call: &'a Call<'a>, stream: bool) -> Body<'a> {
    let request = call.request;
    let mut fields = Fields::default();
    // Otherwise OpenAI keeps the conversation for 30 days or more.
    fields.set("store", Some(false));
    fields.set("instructions", request.system());
    fields.set("max_output_tokens", request.max_tokens.map(|limit| limit.max(MIN_OUTPUT_TOKENS)));
    fields.set("temperature", call.temperature);
    fields.set("top_p", call.top_p);
    fields.set_in("reasoning", "effort", call.effort);
    fields.set("tools", (!request.tools.is_empty()).then(|| Value::from_iter(request.tools.iter().map(tool))));
    let format = call.schema.as_ref().map(
        |schema| json!({ "type": "json_schema", "name": "reply", "strict": schema.is_strict, "schema": schema.schema }),
    );
    fields.set_in("text", "format", format);
    fields.set("stream", stream.then_some(true));
    let fields = fields.with_extra(&request.extra);
    Body {
        model: (!fields.has("model")).then_some(&call.endpoint.model),
        input: (!fields.has("input")).then(|| request.messages.iter().flat_map(items).collect()),
        fields,
    }
}

/// Writes a tool with `strict: false`. The server's default is strict, which makes optional arguments required.
fn tool(tool: &ToolSpec) -> Value {
    let mut written = json!(tool);
    (written["type"], written["strict"]) = ("function".into(), false.into());
    written
}

fn items(message: &Message) -> Vec<Item<'_>> {
    let Message { role, content, attachments, tool_calls, tool_call_id, .. } = message;
    if let Some(Value::Array(output)) = message.opaque_in(Protocol::Responses) {
        return output.iter().map(Item::Verbatim).collect();
    }
    let text = Item::Text { r#type: "message", role: *role, content };
    match role {
        Role::System => Vec::new(),
        Role::User if attachments.is_empty() => vec![text],
        Role::User => {
            let parts = attachments.iter().map(attachment).chain([json!({ "type": "input_text", "text": content })]);
            vec![Item::Other(json!({ "role": role, "content": Value::from_iter(parts) }))]
        }
        Role::Assistant => {
            let calls = tool_calls.iter().map(|call| {
                let arguments = call.valid_arguments().get();
                Item::Other(
                    json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments }),
                )
            });
            (!content.is_empty()).then_some(text).into_iter().chain(calls).collect()
        }
        Role::Tool => {
            vec![Item::Other(json!({ "type": "function_call_output", "call_id": tool_call_id, "output": content }))]
        }
    }
}

fn attachment(file: &Attachment) -> Value {
    if file.is_pdf() {
        json!({ "type": "input_file", "filename": file.name, "file_data": file.url })
    } else {
        json!({ "type": "input_image", "image_url": file.url, "detail": "auto" })
    }
}
