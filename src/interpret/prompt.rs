//! Builds the text of prompts: context values in tags, feedback on failed attempts, and the required JSON Schema.

use serde_json::Value;

use super::scope::{ContextEntry, Scope, links};
use crate::data::{Data, as_text};
use crate::expression::{Template, Variable};

pub(super) fn tagged(tag: &str, attribute: Option<(&str, &str)>, text: &str) -> String {
    let attribute = attribute.map(|(key, value)| format!(" {key}={}", Value::from(value))).unwrap_or_default();
    // Escape the closing tag, so that untrusted text cannot break out of the element.
    let closing = format!("</{tag}>");
    format!("<{tag}{attribute}>\n{}\n{closing}", text.replace(&closing, &format!("<\\/{tag}>")))
}

/// The values that `template` reads from.
pub(super) fn read_by(template: Option<&Template>, scope: Scope<'_>) -> Vec<Data> {
    let variables = template.into_iter().flat_map(Template::variables);
    let values = variables.flat_map(|variable| match variable {
        Variable::Steps(slots) => slots.iter().map(|(_, slot)| scope.lookup(&Variable::Step(*slot))).collect(),
        other => vec![scope.lookup(other)],
    });
    values.collect()
}

/// The context without the values that `template` reads, so that the prompt does not hold them twice.
pub(super) fn unread<'a>(template: Option<&Template>, scope: Scope<'a>) -> Vec<&'a ContextEntry> {
    let (mut entries, read) = (scope.entries(), read_by(template, scope));
    entries.retain(|entry| !read.iter().any(|value| entry.is_part_of(value)));
    entries
}

/// Joins the context `entries` and then `parts` into one message.
pub(super) fn message(entries: &[&ContextEntry], parts: impl IntoIterator<Item = String>) -> String {
    let context = entries
        .iter()
        .map(|entry| tagged("context", entry.name.as_deref().map(|name| ("name", name)), &as_text(&entry.value)));
    context.chain(parts).reduce(|text, part| text + "\n\n" + &part).unwrap_or_default()
}

pub(super) fn with_context(
    scope: Scope<'_>,
    template: Option<&Template>,
    parts: impl IntoIterator<Item = String>,
) -> String {
    message(&unread(template, scope), parts)
}

/// For each enclosing `optimize` or `approve`, a text with the last attempt and why it failed. Fields that
/// `instruction` already reads are left out.
pub(super) fn feedback(instruction: Option<&Template>, scope: Scope<'_>) -> Vec<String> {
    let reads = |field: &str| {
        let mut variables = instruction.into_iter().flat_map(Template::variables);
        variables.any(|variable| matches!(variable, Variable::Attempt(read) if read.as_deref() == Some(field)))
    };
    let failed = links(scope.attempts).filter(|attempt| attempt.record["number"] != 0).enumerate();
    let mut parts: Vec<_> = failed
        .filter(|(_, attempt)| attempt.is_feedback)
        .filter_map(|(depth, attempt)| {
            let unread = [("value", "last_attempt"), ("reason", "feedback")]
                .into_iter()
                .filter(|(field, _)| depth > 0 || !reads(field));
            let shown: Vec<_> =
                unread.map(|(field, tag)| tagged(tag, None, &as_text(&attempt.record[field]))).collect();
            let by = if attempt.was_judged_by_person {
                "A person rejected the last attempt"
            } else {
                "The last attempt did not pass"
            };
            (!shown.is_empty())
                .then(|| format!("{by}. Do the task again, and act on the feedback.\n{}", shown.join("\n")))
        })
        .collect();
    parts.reverse();
    parts
}

/// Some providers ignore `response_format`, so the prompt states the shape too.
pub(super) fn shape(schema: &Value) -> String {
    format!("Reply with JSON alone, matching this JSON Schema:\n{schema}")
}
