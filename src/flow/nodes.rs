//! Defines the struct of each kind of node. The doc comments go into the JSON Schema, which editors show.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Agent, Count, Flow, Item, Meta, Next, OnError, OnExhausted, Role};

/// Declares the struct of a built-in kind: its own fields, and the [`Meta`] that all have.
macro_rules! nodes {
    ($($(#[$doc:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[serde_with::skip_serializing_none]
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// Its name, description and origin.
            #[serde(skip)]
            pub meta: Meta,
            $($fields)*
        }
    )*};
}

nodes! {
    /// Yields `with`, its templates filled in.
    pub struct Literal {
        /// Any JSON. A string that is one `{{ }}` keeps its value's type.
        pub with: Value,
    }

    /// Asks a person, and yields the answer.
    pub struct Ask {
        /// The question; `previous` if there is none.
        pub input: Option<String>,
        /// The JSON Schema that the answer must match.
        pub output_schema: Option<Value>,
    }

    /// Runs its steps in order, and yields the last value.
    pub struct Sequence {
        /// The steps.
        pub input: Vec<Flow>,
    }

    /// Runs its branches at once, and yields their values in written order.
    pub struct Parallel {
        /// The branches.
        pub input: Vec<Flow>,
        /// How many run at once; all by default.
        pub concurrency: Option<Count>,
        /// What a branch's failure does.
        pub on_error: Option<OnError>,
    }

    /// Runs one branch: the first whose `if` holds, else the one whose `when` a model picks, else the default.
    pub struct OneOf {
        /// The branches.
        pub input: Vec<Branch>,
        /// The model that judges the `when` texts.
        pub model: Option<String>,
    }

    /// Repeats a node, with feedback, until an attempt passes.
    pub struct Optimize {
        /// The node to repeat.
        pub input: Flow,
        /// What a model checks each attempt against.
        pub criteria: Option<String>,
        /// An expression over `output` that is true for a good attempt.
        pub until: Option<String>,
        /// A flow that yields `{"reason", "pass"}`, or a command that exits 0 for a good attempt.
        pub judge: Option<Flow>,
        /// The most attempts; 3 by default.
        pub max_iterations: Option<Count>,
        /// What happens when none passed.
        pub on_exhausted: Option<OnExhausted>,
        /// The model that judges `criteria`.
        pub model: Option<String>,
    }

    /// Runs candidates at once, and yields the best.
    pub struct BestOf {
        /// The candidates, or one node to sample `n` times.
        #[schemars(with = "super::schema::OneOrManyNodes")]
        pub input: Vec<Flow>,
        /// How many samples of the one node to take.
        pub n: Option<Count>,
        /// What a model picks the winner by.
        pub criteria: Option<String>,
        /// An expression over `output`; the highest number wins.
        pub score: Option<String>,
        /// A flow that yields `{"reason", "index"}` from the candidates.
        pub judge: Option<Flow>,
        /// The model that judges `criteria`.
        pub model: Option<String>,
    }

    /// Runs a node for each item of a list, and yields the values in item order.
    pub struct ForEach {
        /// The node to run.
        pub input: Flow,
        /// An expression that gives the list; `previous` by default.
        pub over: Option<String>,
        /// What one item is, for a model to split `previous` by.
        pub item: Option<Item>,
        /// How many items run at once; 16 by default.
        pub concurrency: Option<Count>,
        /// What an item's failure does.
        pub on_error: Option<OnError>,
        /// Makes the items run in order, each seeing what the earlier ones `set`.
        pub state: Option<Value>,
        /// The model that splits `previous`.
        pub model: Option<String>,
    }

    /// Runs each node as soon as its dependencies have finished, and yields the last-listed final node that ran.
    pub struct Dag {
        /// Named nodes with `depends_on`.
        pub input: Vec<Task>,
        /// How many run at once; all that can by default.
        pub concurrency: Option<Count>,
        /// What a node's failure does.
        pub on_error: Option<OnError>,
    }

    /// Goes from node to node over a shared state, and yields the last node's value.
    pub struct Graph {
        /// Where nodes without `next` go.
        #[serde(skip)]
        pub layout: Layout,
        /// Named nodes with `next`.
        pub input: Vec<Vertex>,
        /// The state to start with. Without one, a nested graph shares its parent's.
        pub state: Option<Value>,
        /// The node to start at; the first by default.
        pub start: Option<String>,
        /// The most nodes to run between answers of a person; 25 by default.
        pub max_steps: Option<Count>,
    }

    /// Runs another flow file, or a pattern.
    pub struct Use {
        /// A path relative to this file, or `patterns/NAME`.
        pub flow: String,
        /// The used flow's `input`.
        pub with: Option<Value>,
        /// Binds the roles that the used flow names, each to an agent, a function or a node.
        #[serde(skip_serializing_if = "IndexMap::is_empty")]
        pub agents: IndexMap<String, Role>,
    }

    /// Has a model write a flow for a goal, checks it, and runs it.
    pub struct Plan {
        /// The goal.
        pub input: String,
        /// The agents and functions that the flow may use.
        pub agents: Vec<String>,
        /// The most nodes that it may have; 20 by default.
        pub max_nodes: Option<Count>,
        /// The model that writes it.
        pub model: Option<String>,
        /// False yields the checked flow itself, without running it.
        pub run: Option<bool>,
    }
}

/// A model agent, a function or a custom agent: the checker finds out which.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Call {
    /// Its name, description and origin.
    #[serde(skip)]
    pub meta: Meta,
    /// `llm`, or a registered name.
    #[serde(skip)]
    pub agent: String,
    /// An agent's instruction, a function's argument, or a custom agent's nested flows.
    pub input: Option<Input>,
    /// A function's argument: any JSON, with templates.
    pub with: Option<Value>,
    /// Settings that override the agent's.
    #[serde(flatten)]
    pub settings: Agent,
    /// Any other fields, which only a custom agent accepts.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

/// The `input` of a [`Call`].
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Input {
    /// A template.
    Text(String),
    /// Nested flows.
    Flows(#[schemars(with = "super::schema::OneOrManyNodes")] Vec<Flow>),
}

/// A branch of [`OneOf`]. An outermost [`Flow::If`] is its condition.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "Flow")]
pub struct Branch {
    /// What it runs.
    #[serde(flatten)]
    pub flow: Flow,
    /// When a model should pick it.
    pub when: Option<String>,
}

/// A node of a [`Dag`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "Flow")]
pub struct Task {
    /// What it runs. It has a name.
    #[serde(flatten)]
    pub flow: Flow,
    /// The names of the nodes that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
}

/// A node of a [`Graph`].
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "Flow")]
pub struct Vertex {
    /// What it runs. It has a name.
    #[serde(flatten)]
    pub flow: Flow,
    /// Where to go after it.
    pub next: Option<Next>,
}

/// Where the nodes of a [`Graph`] go when they have no `next`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    /// Nowhere: the graph ends.
    #[default]
    Graph,
    /// The first node may hand off to any other, and each of those returns to it.
    Supervisor,
    /// Any node may hand off to any other.
    Swarm,
}
