//! A request as one provider wants it.

use serde_json::{Map, Value, json};

use super::Endpoint;
use crate::model::provider::{Provider, Structured, reasons};
use crate::model::{Attachment, Message, Request, ToolCall};

pub(super) fn chat(endpoint: &Endpoint, request: &Request, stream: bool) -> Map<String, Value> {
    let provider = &endpoint.provider;
    let reasoning = reasons(&endpoint.model);
    let mut body = Map::new();
    let mut set = |key: &str, value: Option<Value>| body.extend(value.map(|value| (key.into(), value)));
    set("model", Some(endpoint.model.as_str().into()));
    set("messages", Some(request.messages.iter().map(|each| message(each, provider)).collect()));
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
    body.extend(request.extra.clone());
    body
}

fn message(message: &Message, provider: &Provider) -> Value {
    let content = match &message.attachments[..] {
        [] if message.content.is_empty() && !message.tool_calls.is_empty() => Value::Null,
        [] => message.content.as_str().into(),
        files => files.iter().map(attachment).chain([json!({ "type": "text", "text": message.content })]).collect(),
    };
    let mut written = Value::from_iter([("role", json!(message.role)), ("content", content)]);
    if !message.tool_calls.is_empty() {
        written["tool_calls"] = message.tool_calls.iter().map(tool_call).collect();
    }
    if let Some(id) = &message.tool_call_id {
        written["tool_call_id"] = json!(id);
    }
    // A server that is not in the table gets back what it sent.
    if let Some(reasoning) =
        message.reasoning.as_ref().filter(|_| provider.echoes_reasoning || provider.prefix.is_empty())
    {
        written["reasoning_content"] = json!(reasoning);
    }
    written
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
