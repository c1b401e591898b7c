//! Defines the small types of nodes' fields, such as `Count`, `Retry` and `Budget`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Flow;
use crate::source::Origin;

/// What every node may have.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Meta {
    /// Names the node for `steps.NAME`, reports, `depends_on` and `next`.
    pub name: Option<String>,
    /// What the node is for. In a graph, it describes the hand-off to this node.
    pub description: Option<String>,
    /// Where it was written.
    #[serde(skip)]
    pub origin: Origin,
}

/// A whole number, or a template that gives one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a whole number, or a template that gives one")]
pub enum Count {
    /// `3`
    Fixed(u64),
    /// `"{{ input.samples }}"`
    Template(String),
}

impl From<u64> for Count {
    fn from(count: u64) -> Self {
        Self::Fixed(count)
    }
}

impl From<&str> for Count {
    fn from(template: &str) -> Self {
        Self::Template(template.into())
    }
}

/// One text, or a list of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text, or a list of texts")]
pub enum OneOrMany {
    /// `"a"`
    One(String),
    /// `["a", "b"]`
    Many(Vec<String>),
}

impl std::ops::Deref for OneOrMany {
    type Target = [String];

    fn deref(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

/// What the failure of one branch does to the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    /// Cancels them and fails. The default.
    Fail,
    /// Puts `{"error": "..."}` in its place and goes on.
    Collect,
}

/// What `optimize` does when no attempt passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnExhausted {
    /// Fails, with the last attempt and the reason. The default.
    Fail,
    /// Yields the last attempt.
    Last,
}

/// What one item is, for a model to split `previous` by.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a description of one item, or its JSON Schema")]
pub enum Item {
    /// In words.
    Description(String),
    /// As a JSON Schema.
    Schema(Map<String, Value>),
}

/// Where a graph goes after a node. `"end"` ends it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a node's name, a list of names, or a map from action to name")]
pub enum Next {
    /// Always to this node.
    Node(String),
    /// To the one that the node chooses.
    Choice(Vec<String>),
    /// To the one that the node's action maps to.
    Actions(IndexMap<String, String>),
}

/// What a role of a used flow is bound to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Role {
    /// An agent or a function of the caller.
    Name(String),
    /// A whole flow.
    Flow(Flow),
}

/// Further attempts after a failure.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// How many.
    pub times: Option<Count>,
    /// Seconds before the first; each later one waits twice as long. 1 by default.
    pub wait: Option<f64>,
}

impl From<u64> for Retry {
    fn from(times: u64) -> Self {
        Self { times: Some(times.into()), wait: None }
    }
}

/// Caps that are never exceeded.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// US dollars.
    pub usd: Option<f64>,
    /// Input and output tokens together.
    pub tokens: Option<u64>,
    /// Model calls.
    pub calls: Option<u64>,
}

impl Budget {
    /// This budget, with each limit that is not set taken from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self { usd: self.usd.or(other.usd), tokens: self.tokens.or(other.tokens), calls: self.calls.or(other.calls) }
    }

    /// This budget, with each limit raised to that of `other` if that is higher. A limit that is not set stays unset.
    pub(crate) fn raised_to(self, other: Self) -> Self {
        Self {
            usd: self.usd.map(|own| own.max(other.usd.unwrap_or(0.0))),
            tokens: self.tokens.map(|own| own.max(other.tokens.unwrap_or(0))),
            calls: self.calls.map(|own| own.max(other.calls.unwrap_or(0))),
        }
    }
}
