//! Serialises a flow to JSON that loads back as the same flow.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::Flow;
use crate::limits::with_stack;

impl Serialize for Flow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_stack(|| self.fields().serialize(serializer))
    }
}

impl Flow {
    fn fields(&self) -> Map<String, Value> {
        match self {
            Self::Call(node) => self.node_fields(node),
            Self::Value(node) => self.node_fields(node),
            Self::Ask(node) => self.node_fields(node),
            Self::Sequence(node) => self.node_fields(node),
            Self::Parallel(node) => self.node_fields(node),
            Self::OneOf(node) => self.node_fields(node),
            Self::Optimize(node) => self.node_fields(node),
            Self::BestOf(node) => self.node_fields(node),
            Self::ForEach(node) => self.node_fields(node),
            Self::Dag(node) => self.node_fields(node),
            Self::Graph(node) => self.node_fields(node),
            Self::Use(node) => self.node_fields(node),
            Self::Plan(node) => self.node_fields(node),
            Self::Context(inner, expressions) => self.beside(inner, "context", json!(expressions)),
            Self::Timeout(inner, seconds) => self.beside(inner, "timeout", json!(seconds)),
            Self::Retry(inner, retry) if retry.wait.is_none() => self.beside(inner, "retry", json!(retry.times)),
            Self::Retry(inner, retry) => self.beside(inner, "retry", json!(retry)),
            Self::Fallback(inner, other) => self.beside(inner, "fallback", json!(other)),
            Self::Approve(inner) => self.beside(inner, "approve", json!(true)),
            Self::Postprocess(inner, names) if names.len() == 1 => self.beside(inner, "postprocess", json!(names[0])),
            Self::Postprocess(inner, names) => self.beside(inner, "postprocess", json!(names)),
            Self::Set(inner, values) => self.beside(inner, "set", json!(values)),
            Self::Budget(inner, budget) => self.beside(inner, "budget", json!(budget)),
            Self::If(inner, condition) => self.beside(inner, "if", json!(condition)),
            Self::Document(inner, document) => entries(document).chain([("flow".into(), json!(inner))]).collect(),
        }
    }

    fn node_fields(&self, own: &impl Serialize) -> Map<String, Value> {
        [("agent".into(), self.agent().into())].into_iter().chain(entries(self.meta())).chain(entries(own)).collect()
    }

    /// The fields of `inner` plus this wrapper's field, nested in a `wrapped` node if the order requires it.
    fn beside(&self, inner: &Self, key: &str, value: Value) -> Map<String, Value> {
        let mut fields = inner.fields();
        if self.wraps_out_of_order() {
            fields = Map::from_iter([("agent".into(), "wrapped".into()), ("input".into(), fields.into())]);
        }
        fields.insert(key.into(), value);
        fields
    }
}

fn entries(record: &impl Serialize) -> serde_json::map::IntoIter {
    let Value::Object(fields) = json!(record) else { unreachable!("a struct is written as an object") };
    fields.into_iter()
}
