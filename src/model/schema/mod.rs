//! Translates a JSON Schema into each provider's dialect, so that the provider can enforce it as structured output.
//!
//! A translation may leave constraints out. The reply is validated against the user's own schema afterwards.

mod nulls;
mod references;
mod strict;

use serde_json::Value;

use crate::limits::with_stack;

/// The subset of JSON Schema that a provider enforces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// OpenAI's strict mode, which compatible servers take too: every field is required.
    OpenAi,
    /// Fields may be optional, but numbers and lengths have no bounds, and nothing is recursive.
    Anthropic,
}

/// A schema as it is sent.
pub(super) struct Translation {
    pub schema: Value,
    /// False if strict mode cannot express the schema, as with an object of arbitrary keys. It is then only a hint.
    pub is_strict: bool,
}

impl Dialect {
    /// Translates `schema`. Returns `None` if the provider would refuse it, in which case only the prompt asks for it.
    pub fn translate(self, schema: &Value) -> Option<Translation> {
        with_stack(|| {
            let references::Normalised { schema, is_recursive } = references::normalise(schema)?;
            let strict = strict::convert(&schema, self);
            match self {
                Self::OpenAi => Some(Translation { is_strict: strict.is_some(), schema: strict.unwrap_or(schema) }),
                Self::Anthropic => Some(Translation { is_strict: true, schema: strict.filter(|_| !is_recursive)? }),
            }
        })
    }
}

impl Translation {
    /// Rewrites the JSON `text` of a reply without the nulls that only stand for fields that were left out.
    pub fn restore(&self, text: &mut String) {
        if self.is_strict
            && text.contains("null")
            && let Ok(mut value) = serde_json::from_str(text)
            && nulls::remove(&mut value, &self.schema, &self.schema)
        {
            *text = value.to_string();
        }
    }
}

/// The schema that `schema` refers to in the normalised `root`, or else `schema` itself.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let target = |schema: &&'a Value| root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
    // The limit guards against a cycle of references.
    std::iter::successors(Some(schema), target).take(16).last().unwrap_or(schema)
}
