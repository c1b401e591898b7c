//! Detects replies that look like an answer but are not: a tool call written as text, or an echo of the schema.

use serde_json::Value;

use crate::data::{find_json, standalone_json};
use crate::model::Request;

/// How chat templates begin a tool call. A server that does not know the template leaves it in the text.
const CALL_MARKS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<function_call>",
    "<function_calls>",
    "<function=",
    "<invoke name=",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "<｜DSML｜",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    "to=functions.",
    "```tool_code",
];

/// Why `text` is not an answer to `request`, worded for the model that must repair it.
pub(super) fn reason(text: &str, request: &Request) -> Option<&'static str> {
    if !request.tools.is_empty() && is_tool_call(text.trim(), request) {
        return Some("it is a tool call written as text, so no tool was run");
    }
    let schema = request.schema.as_deref().filter(|_| text.contains("\"type\"") || text.contains("\"properties\""))?;
    let is_echo = find_json(text, |value| Ok(is_schema(&value, schema))).unwrap_or(false);
    is_echo.then_some("it repeats the JSON Schema, and a value that matches the schema is wanted")
}

fn is_tool_call(text: &str, request: &Request) -> bool {
    let names = || request.tools.iter().map(|tool| tool.name.as_str());
    let is_marked = |mark: &&str| {
        text.split_once(mark)
            .is_some_and(|(before, after)| before.is_empty() || names().any(|name| after.contains(name)))
    };
    let is_python = |name| {
        let call = text.trim_start_matches('[').trim_end_matches(']');
        call.strip_prefix(name).is_some_and(|rest| rest.starts_with('(') && rest.ends_with(')'))
    };
    let is_json = |value: Value| {
        let call = value.get("tool_calls").unwrap_or(&value);
        let call = call.get(0).unwrap_or(call);
        let call = call.get("function").filter(|inner| inner.is_object()).unwrap_or(call);
        let is_asked_for =
            |key: &str| request.schema.as_ref().is_some_and(|schema| !schema["properties"][key].is_null());
        ["name", "tool", "function"].iter().any(|key| !is_asked_for(key) && names().any(|name| call[key] == name))
            && ["arguments", "parameters", "args", "input"].iter().any(|key| call.get(key).is_some())
    };
    CALL_MARKS.iter().any(is_marked) || names().any(is_python) || standalone_json(text).any(is_json)
}

/// Whether `value` echoes `schema`. Small models also echo it in part, or write their values into its `properties`.
fn is_schema(value: &Value, schema: &Value) -> bool {
    let (Some(echoed), Some(fields)) = (value["properties"].as_object(), schema["properties"].as_object()) else {
        return value == schema;
    };
    let has_only_our_fields = !echoed.is_empty() && echoed.keys().all(|name| fields.contains_key(name));
    value == schema || has_only_our_fields && !fields.contains_key("properties")
}
