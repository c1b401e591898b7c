//! A request as one provider wants it.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Endpoint;
use crate::model::provider::{Provider, Structured, reasons};
use crate::model::{Attachment, Message, Request, Role, ToolCall};

/// What every request has is borrowed, since a prompt may be long. A key of `extra` replaces any of ours.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: Option<&'a str>,
    messages: Option<Vec<Written<'a>>>,
    #[serde(flatten)]
    settings: Map<String, Value>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Written<'a> {
    role: Role,
    content: Content<'a>,
    tool_calls: Option<Value>,
    tool_call_id: Option<&'a str>,
    reasoning_content: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    None,
    Text(&'a str),
    Parts(Vec<Value>),
}

pub(super) fn chat<'a>(endpoint: &'a Endpoint, request: &'a Request, stream: bool) -> Body<'a> {
    let provider = &endpoint.provider;
    let reasoning = reasons(&endpoint.model);
    let mut settings = Map::new();
    let mut set = |key: &str, value: Option<Value>| _ = value.map(|value| settings.insert(key.into(), value));
    set(if reasoning { "max_completion_tokens" } else { provider.limit_field }, request.max_tokens.map(Value::from));
    if !reasoning {
        set("temperature", request.temperature.map(|wanted| wanted.min(provider.highest_temperature).into()));
        set("top_p", request.top_p.map(Value::from));
    }
    set(provider.seed_field, request.seed.map(Value::from));
    set("stop", (!request.stop.is_empty()).then(|| json!(request.stop)));
    let tools = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
    set("tools", (!request.tools.is_empty()).then(|| tools.collect()));
    let schema = request.schema.as_deref().filter(|_| request.tools.is_empty() || provider.structured_with_tools);
    set("response_format", schema.and_then(|schema| response_format(schema, provider)));
    set("stream", stream.then_some(true.into()));
    set("stream_options", (stream && provider.stream_options).then(|| json!({ "include_usage": true })));
    settings.extend(request.extra.clone());
    let messages = || request.messages.iter().map(|each| message(each, provider)).collect();
    Body {
        model: (!settings.contains_key("model")).then_some(&endpoint.model),
        messages: (!settings.contains_key("messages")).then(messages),
        settings,
    }
}

fn message<'a>(message: &'a Message, provider: &Provider) -> Written<'a> {
    let Message { role, content: text, attachments, tool_calls, tool_call_id, reasoning } = message;
    let content = match &attachments[..] {
        [] if text.is_empty() && !tool_calls.is_empty() => Content::None,
        [] => Content::Text(text),
        files => {
            Content::Parts(files.iter().map(attachment).chain([json!({ "type": "text", "text": text })]).collect())
        }
    };
    Written {
        role: *role,
        content,
        tool_calls: (!tool_calls.is_empty()).then(|| tool_calls.iter().map(tool_call).collect()),
        tool_call_id: tool_call_id.as_deref(),
        // A server that is not in the table gets back what it sent.
        reasoning_content: reasoning.as_deref().filter(|_| provider.echoes_reasoning || provider.prefix.is_empty()),
    }
}

fn attachment(file: &Attachment) -> Value {
    if file.is_pdf() {
        json!({ "type": "file", "file": { "filename": file.name, "file_data": file.url } })
    } else {
        json!({ "type": "image_url", "image_url": { "url": file.url } })
    }
}

fn tool_call(call: &ToolCall) -> Value {
    // Some servers parse the history, and refuse arguments that are not JSON.
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
    let function = json!({ "name": call.name, "arguments": if is_json { &call.arguments } else { "{}" } });
    let mut written = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = &call.extra_content {
        written["extra_content"] = extra.clone();
    }
    written
}

fn response_format(schema: &Value, provider: &Provider) -> Option<Value> {
    match provider.structured {
        Structured::PromptOnly => None,
        Structured::AnyObject => Some(json!({ "type": "json_object" })),
        Structured::Schema => {
            let mut closed = schema.clone();
            let strict = close(&mut closed);
            let schema = if strict { &closed } else { schema };
            Some(
                json!({ "type": "json_schema", "json_schema": { "name": "reply", "strict": strict, "schema": schema } }),
            )
        }
    }
}

/// Forbids further properties throughout, and says whether that makes a schema that strict mode accepts.
fn close(schema: &mut Value) -> bool {
    const PLAIN: &[&str] = &[
        "type",
        "enum",
        "const",
        "title",
        "description",
        "required",
        "$ref",
        "$schema",
        "minimum",
        "maximum",
        "minItems",
        "maxItems",
        "pattern",
    ];
    let Some(keywords) = schema.as_object_mut() else { return false };
    let types = keywords.get("type").map_or(String::new(), Value::to_string);
    if types.contains("object") {
        let required = |name: &String| {
            keywords
                .get("required")
                .and_then(Value::as_array)
                .is_some_and(|names| names.iter().any(|each| each == name))
        };
        if !keywords
            .get("properties")
            .and_then(Value::as_object)
            .is_some_and(|properties| properties.keys().all(required))
        {
            return false;
        }
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    let is_typed = ["type", "anyOf"].iter().any(|key| keywords.contains_key(*key)) || keywords.keys().eq(["$ref"]);
    is_typed
        && (!types.contains("array") || keywords.contains_key("items"))
        && keywords.iter_mut().all(|(keyword, value)| match (&**keyword, value) {
            ("properties" | "$defs", Value::Object(schemas)) => schemas.values_mut().all(close),
            ("anyOf", Value::Array(schemas)) => schemas.iter_mut().all(close),
            ("items", schema) => close(schema),
            ("additionalProperties", allowed) => *allowed == false,
            (keyword, _) => PLAIN.contains(&keyword),
        })
}
