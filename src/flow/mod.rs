//! The language as Rust types: the [`Flow`] enum, what its nodes hold, and builders for them.

mod build;
mod document;
mod fields;
mod kind;
mod nodes;
mod path;
pub(crate) mod path_text;
mod schema;
mod serialize;
mod wrap;

use serde_json::{Map, Value};

pub use build::*;
pub use document::{Agent, Allow, Document, FunctionSpec, McpServer, Price, Protocol, ProviderSpec, Trigger};
pub use fields::{Budget, Count, Item, Meta, Next, OnError, OnExhausted, OneOrMany, Retry, Role};
pub(crate) use kind::Kind;
pub use nodes::*;
pub use path::Path;
pub(crate) use path::Segment;
pub(crate) use schema::Wrappers;

/// A workflow: a node, which yields one JSON value, or a wrapper around another flow.
///
/// Load one with [`Flow::from_path`], or build one with the functions of [this module](self).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Flow {
    /// `{"agent": NAME, "input": "instruction"}`: a model agent, a function or a custom agent.
    Call(Box<Call>),
    /// `{"agent": "value", "with": ...}`
    Value(Literal),
    /// `{"agent": "ask", "input": "question"}`
    Ask(Box<Ask>),
    /// `{"agent": "sequence", "input": [nodes]}`
    Sequence(Sequence),
    /// `{"agent": "parallel", "input": [nodes]}`
    Parallel(Box<Parallel>),
    /// `{"agent": "oneOf", "input": [nodes, each with "when" or "if"]}`
    OneOf(Box<OneOf>),
    /// `{"agent": "optimize", "input": node, "criteria": "..."}`
    Optimize(Box<Optimize>),
    /// `{"agent": "bestOf", "input": [nodes], "criteria": "..."}`
    BestOf(Box<BestOf>),
    /// `{"agent": "forEach", "input": node, "over": "expression"}`
    ForEach(Box<ForEach>),
    /// `{"agent": "dag", "input": [named nodes with "depends_on"]}`
    Dag(Box<Dag>),
    /// `{"agent": "graph", "input": [named nodes with "next"]}`, and `supervisor` and `swarm`.
    Graph(Box<Graph>),
    /// `{"agent": "use", "flow": "file.json", "with": ...}`
    Use(Box<Use>),
    /// `{"agent": "plan", "input": "goal", "agents": [names]}`
    Plan(Box<Plan>),

    /// `"context": [expressions]`
    Context(Box<Flow>, Vec<String>),
    /// `"timeout": seconds`
    Timeout(Box<Flow>, f64),
    /// `"retry": count`
    Retry(Box<Flow>, Retry),
    /// `"fallback": node`
    Fallback(Box<Flow>, Box<Flow>),
    /// `"approve": true`
    Approve(Box<Flow>),
    /// `"postprocess": [function names]`
    Postprocess(Box<Flow>, Vec<String>),
    /// `"set": {key: template}`
    Set(Box<Flow>, Map<String, Value>),
    /// `"budget": {"usd": ..., "tokens": ..., "calls": ...}`
    Budget(Box<Flow>, Budget),
    /// `"if": "expression"`
    If(Box<Flow>, String),
    /// `{"agents": ..., "functions": ..., "flow": node}`
    Document(Box<Flow>, Box<Document>),
}

/// Matches every wrapper, binding what it wraps.
macro_rules! wrapper {
    ($inner:pat) => {
        Flow::Context($inner, _)
            | Flow::Timeout($inner, _)
            | Flow::Retry($inner, _)
            | Flow::Fallback($inner, _)
            | Flow::Approve($inner)
            | Flow::Postprocess($inner, _)
            | Flow::Set($inner, _)
            | Flow::Budget($inner, _)
            | Flow::If($inner, _)
            | Flow::Document($inner, _)
    };
}

/// The `meta` of a flow's node, borrowed as `$flow` is.
macro_rules! meta {
    ($flow:expr, $method:ident, $($borrow:tt)+) => {
        match $flow {
            Flow::Call(node) => $($borrow)+ node.meta,
            Flow::Value(node) => $($borrow)+ node.meta,
            Flow::Ask(node) => $($borrow)+ node.meta,
            Flow::Sequence(node) => $($borrow)+ node.meta,
            Flow::Parallel(node) => $($borrow)+ node.meta,
            Flow::OneOf(node) => $($borrow)+ node.meta,
            Flow::Optimize(node) => $($borrow)+ node.meta,
            Flow::BestOf(node) => $($borrow)+ node.meta,
            Flow::ForEach(node) => $($borrow)+ node.meta,
            Flow::Dag(node) => $($borrow)+ node.meta,
            Flow::Graph(node) => $($borrow)+ node.meta,
            Flow::Use(node) => $($borrow)+ node.meta,
            Flow::Plan(node) => $($borrow)+ node.meta,
            wrapper!(inner) => inner.$method(),
        }
    };
}

impl Flow {
    /// The name, description and origin of the node inside the wrappers.
    pub fn meta(&self) -> &Meta {
        meta!(self, meta, &)
    }

    pub(crate) fn meta_mut(&mut self) -> &mut Meta {
        meta!(self, meta_mut, &mut)
    }

    /// What this wraps, if it is a wrapper.
    pub fn inner(&self) -> Option<&Self> {
        if let wrapper!(inner) = self { Some(inner) } else { None }
    }

    /// The node inside the wrappers.
    pub fn node(&self) -> &Self {
        self.inner().map_or(self, Self::node)
    }

    /// The node's `agent`: a built-in kind or a registered name.
    pub fn agent(&self) -> &str {
        let kind = match self {
            Self::Call(call) => return &call.agent,
            Self::Value(_) => Kind::Value,
            Self::Ask(_) => Kind::Ask,
            Self::Sequence(_) => Kind::Sequence,
            Self::Parallel(_) => Kind::Parallel,
            Self::OneOf(_) => Kind::OneOf,
            Self::Optimize(_) => Kind::Optimize,
            Self::BestOf(_) => Kind::BestOf,
            Self::ForEach(_) => Kind::ForEach,
            Self::Dag(_) => Kind::Dag,
            Self::Graph(graph) => match graph.layout {
                Layout::Graph => Kind::Graph,
                Layout::Supervisor => Kind::Supervisor,
                Layout::Swarm => Kind::Swarm,
            },
            Self::Use(_) => Kind::Use,
            Self::Plan(_) => Kind::Plan,
            wrapper!(inner) => return inner.agent(),
        };
        kind.name()
    }

    /// Whether this wrapper must be written as a separate `wrapped` node. Wrappers that are fields of one node always
    /// apply in the order of [`Self::rank`], and this nesting differs from it.
    pub(crate) fn wraps_out_of_order(&self) -> bool {
        !matches!(self, Self::Document(..)) && self.inner().is_some_and(|inner| inner.rank() >= self.rank())
    }

    /// The order in which wrappers apply when they are fields of one node: the lowest is innermost.
    fn rank(&self) -> u8 {
        match self {
            Self::Context(..) => 1,
            Self::Timeout(..) => 2,
            Self::Retry(..) => 3,
            Self::Fallback(..) => 4,
            Self::Approve(..) => 5,
            Self::Postprocess(..) => 6,
            Self::Set(..) => 7,
            Self::Budget(..) => 8,
            Self::If(..) => 9,
            Self::Document(..) => 10,
            Self::Call(_) | Self::Value(_) | Self::Ask(_) | Self::Sequence(_) | Self::Parallel(_) | Self::OneOf(_) => 0,
            Self::Optimize(_) | Self::BestOf(_) | Self::ForEach(_) | Self::Dag(_) | Self::Graph(_) => 0,
            Self::Use(_) | Self::Plan(_) => 0,
        }
    }
}

/// Yields null.
impl Default for Flow {
    fn default() -> Self {
        Self::Value(Literal::default())
    }
}
