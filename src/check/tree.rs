//! Defines the compiled form of a flow: the tree that the checker builds and the interpreter walks.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::Planner;
use crate::data::{Data, Digest, Schema};
use crate::expression::{Bound, JsonTemplate, Slot, Template};
use crate::flow::{Budget, Call, Segment};
use crate::model::{Request, ToolSpec};
use crate::registry::{Callee, CustomAgent, Server};
use crate::source::Origin;

/// A node with its wrappers. Names, events and failures all refer to steps.
pub(crate) struct Step {
    pub site: Arc<Site>,
    pub slot: Option<Slot>,
    /// The slots of the named nodes inside this step. They read as null when the step is skipped.
    pub inner_slots: Range<Slot>,
    pub body: Node,
}

#[derive(Debug)]
pub(crate) struct Site {
    pub agent: Arc<str>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub origin: Origin,
    /// Whether the node is in a file that `use` loaded.
    pub is_used: bool,
}

/// A node whose failure has a handler. A journalled failure is reused only while the node's digest is unchanged.
pub(crate) struct Guarded<T> {
    pub inner: T,
    pub digest: Digest,
}

pub(crate) enum Node {
    Agent(Box<Agent>),
    Function(Function),
    Custom(Box<Custom>),
    Value(JsonTemplate),
    Ask(Option<Template>, Option<Schema>),
    Sequence(Vec<Step>),
    Parallel(Box<Parallel>),
    OneOf(Box<OneOf>),
    Optimize(Box<Optimize>),
    BestOf(Box<BestOf>),
    ForEach(Box<ForEach>),
    Dag(Box<Dag>),
    Graph(Box<Graph>),
    Use(Box<Use>),
    Role(Box<Role>),
    Plan(Box<Plan>),

    Context(Box<Node>, Vec<Bound>),
    Timeout(Box<Node>, Duration),
    Retry(Box<Retry>),
    Fallback(Box<Guarded<Node>>, Box<Step>),
    Approve(Box<Node>, Option<Schema>),
    /// Asks a person to approve the function's argument, and then runs the node that calls it.
    Confirm(Box<Node>, Function),
    Postprocess(Box<Node>, Vec<Step>),
    Set(Box<Node>, JsonTemplate),
    Budget(Box<Node>, Budget),
    If(Box<Node>, Bound),
    /// Validates `input` against an inner document's `input_schema`, and fills in its defaults.
    Input(Box<Node>, Schema),
    /// Adds a path segment, so that two nested wrappers of the same kind get different paths.
    Wrapped(Box<Node>),
}

/// A pattern that matches each [`Node`] that is not a wrapper, for code that must treat each wrapper on its own.
macro_rules! any_kind {
    () => {
        Node::Agent(_)
            | Node::Function(_)
            | Node::Custom(_)
            | Node::Value(_)
            | Node::Ask(..)
            | Node::Sequence(_)
            | Node::Parallel(_)
            | Node::OneOf(_)
            | Node::Optimize(_)
            | Node::BestOf(_)
            | Node::ForEach(_)
            | Node::Dag(_)
            | Node::Graph(_)
            | Node::Use(_)
            | Node::Role(_)
            | Node::Plan(_)
    };
}

/// A pattern that matches each wrapper among [`Node`]s, for code that must treat each other node on its own.
macro_rules! any_wrapper {
    () => {
        Node::Context(..)
            | Node::Timeout(..)
            | Node::Retry(_)
            | Node::Fallback(..)
            | Node::Approve(..)
            | Node::Confirm(..)
            | Node::Postprocess(..)
            | Node::Set(..)
            | Node::Budget(..)
            | Node::If(..)
            | Node::Input(..)
            | Node::Wrapped(_)
    };
}

pub(crate) use {any_kind, any_wrapper};

impl Node {
    /// What this wraps, if it is a wrapper.
    pub fn inner(&self) -> Option<&Self> {
        match self {
            Self::Context(inner, _)
            | Self::Timeout(inner, _)
            | Self::Approve(inner, _)
            | Self::Confirm(inner, _)
            | Self::Postprocess(inner, _)
            | Self::Set(inner, _)
            | Self::Budget(inner, _)
            | Self::If(inner, _)
            | Self::Input(inner, _)
            | Self::Wrapped(inner) => Some(inner),
            Self::Retry(retry) => Some(&retry.body.inner),
            Self::Fallback(first, _) => Some(&first.inner),
            any_kind!() => None,
        }
    }

    /// The inner node that produces this node's value, looking through roles and all wrappers but `postprocess`.
    pub fn source_mut(&mut self) -> &mut Self {
        match self {
            Self::Context(inner, _)
            | Self::Timeout(inner, _)
            | Self::Approve(inner, _)
            | Self::Confirm(inner, _)
            | Self::Set(inner, _)
            | Self::Budget(inner, _)
            | Self::If(inner, _)
            | Self::Input(inner, _)
            | Self::Wrapped(inner) => inner.source_mut(),
            Self::Retry(retry) => retry.body.inner.source_mut(),
            Self::Fallback(first, _) => first.inner.source_mut(),
            Self::Role(role) => role.body.body.source_mut(),
            #[expect(unreachable_patterns, reason = "a role has its own arm above")]
            Self::Postprocess(..) | any_kind!() => self,
        }
    }

    /// The direct child steps in written order, each with the last segment of its path.
    pub fn parts(&self) -> Vec<(Segment, &Step)> {
        fn listed<'a>(field: &'static str, steps: impl IntoIterator<Item = &'a Step>) -> Vec<(Segment, &'a Step)> {
            steps.into_iter().enumerate().map(|(index, step)| (Segment::Index(field, index), step)).collect()
        }
        fn judged<'a>(mut parts: Vec<(Segment, &'a Step)>, judge: &'a Judge) -> Vec<(Segment, &'a Step)> {
            if let Judge::Flow(flow) = judge {
                parts.push((Segment::Field("judge"), flow));
            }
            parts
        }
        let only = |field, step| vec![(Segment::Field(field), step)];
        match self {
            Self::Custom(custom) => listed("input", custom.nested.iter().map(|nested| &nested.inner)),
            Self::Sequence(steps) => listed("input", steps),
            Self::Parallel(parallel) => listed("input", parallel.branches.iter().map(|branch| &branch.step)),
            Self::OneOf(one_of) => listed("input", one_of.branches.iter().map(|(_, step)| step)),
            Self::Optimize(optimize) => judged(only("input", &optimize.body), &optimize.judge),
            Self::BestOf(best_of) => {
                judged(listed("input", best_of.candidates.iter().map(|candidate| &candidate.inner)), &best_of.judge)
            }
            Self::ForEach(for_each) => only("input", &for_each.body.step),
            Self::Dag(dag) => listed("input", dag.tasks.iter().map(|task| &task.branch.step)),
            Self::Graph(graph) => listed("input", graph.nodes.iter().map(|(step, _)| step)),
            Self::Use(used) => only("flow", &used.body),
            Self::Role(role) => only("flow", &role.body),
            Self::Fallback(_, other) => only("fallback", other),
            Self::Postprocess(_, functions) => listed("postprocess", functions),
            Self::Agent(_) | Self::Function(_) | Self::Value(_) | Self::Ask(..) | Self::Plan(_) => Vec::new(),
            Self::Context(..) | Self::Timeout(..) | Self::Retry(_) | Self::Approve(..) | Self::Confirm(..) => {
                Vec::new()
            }
            Self::Set(..) | Self::Budget(..) | Self::If(..) | Self::Input(..) | Self::Wrapped(_) => Vec::new(),
        }
    }
}

impl Default for Node {
    fn default() -> Self {
        Self::Value(JsonTemplate::Constant(Data::null()))
    }
}

pub(crate) enum Count {
    Fixed(usize),
    /// A template that is evaluated during the run, with the field's name and its minimum.
    Computed(Box<JsonTemplate>, &'static str, u64),
}

pub(crate) struct Agent {
    /// The model and its settings, with no messages yet.
    pub request: Request,
    pub system: Option<Template>,
    pub instruction: Option<Template>,
    pub tools: Vec<Tools>,
    pub max_tool_rounds: usize,
    pub output: Option<Schema>,
    pub attachments: Vec<Function>,
    pub allows_truncated: bool,
}

/// One entry of an agent's `tools`.
pub(crate) enum Tools {
    One(Tool),
    /// All tools of an MCP server, or the one that the callee refers to. They are listed when the run starts.
    Mcp(Arc<Server>, Option<Arc<Callee>>),
}

#[derive(Clone)]
pub(crate) struct Tool {
    pub spec: ToolSpec,
    pub parameters: Option<Schema>,
    pub callee: Arc<Callee>,
}

impl Tool {
    /// `name` as providers accept it for a tool: at most 64 ASCII letters, digits, `-` and `_`.
    pub fn wire_name(name: &str) -> String {
        name.chars()
            .map(|character| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' })
            .take(64)
            .collect()
    }
}

#[derive(Clone)]
pub(crate) struct Function {
    pub callee: Arc<Callee>,
    /// The template of the argument. Without one, the function gets `previous`.
    pub argument: Option<Arc<JsonTemplate>>,
}

impl From<Function> for Node {
    fn from(function: Function) -> Self {
        if function.callee.needs_approval {
            Self::Confirm(Self::Function(function.clone()).into(), function)
        } else {
            Self::Function(function)
        }
    }
}

pub(crate) struct Custom {
    pub body: CustomAgent,
    pub node: Arc<Call>,
    pub argument: Option<JsonTemplate>,
    pub nested: Vec<Guarded<Step>>,
    /// The node's model settings, used when the custom agent calls the model.
    pub agent: Agent,
}

/// A concurrent branch. With `on_error: collect`, `collected` is the digest under which a failure is journalled.
pub(crate) struct Branch {
    pub step: Step,
    pub collected: Option<Digest>,
}

pub(crate) struct Parallel {
    pub branches: Vec<Branch>,
    pub concurrency: Option<Count>,
}

pub(crate) struct OneOf {
    pub branches: Vec<(Condition, Step)>,
    pub model: String,
}

pub(crate) enum Condition {
    If(Bound),
    When(Template),
    Otherwise,
}

/// How `optimize` and `bestOf` decide.
pub(crate) enum Judge {
    Criteria { criteria: Template, model: String },
    Expression(Bound),
    Flow(Step),
}

pub(crate) struct Optimize {
    pub body: Step,
    pub judge: Judge,
    pub max_attempts: Count,
    pub yields_last: bool,
}

pub(crate) struct BestOf {
    pub candidates: Vec<Guarded<Step>>,
    pub samples: Option<Count>,
    pub judge: Judge,
}

pub(crate) struct ForEach {
    pub body: Branch,
    pub items: Items,
    pub concurrency: Count,
    pub state: Option<JsonTemplate>,
}

pub(crate) enum Items {
    Previous,
    Over(Bound),
    Described { description: String, model: String },
    Matching { schema: Schema, model: String },
}

pub(crate) struct Dag {
    pub tasks: Vec<Task>,
    pub concurrency: Option<Count>,
}

pub(crate) struct Task {
    pub branch: Branch,
    pub dependencies: Vec<usize>,
    pub dependents: Vec<usize>,
}

pub(crate) struct Graph {
    pub nodes: Vec<(Step, Route)>,
    pub start: usize,
    pub state: Option<JsonTemplate>,
    pub max_steps: Count,
}

/// Where a graph goes after a node. `None` is the end.
pub(crate) enum Route {
    To(Option<usize>),
    /// Back to the node that ran before. The index is the node to go to when none did.
    Back(Option<usize>),
    Choice(Choice),
}

pub(crate) struct Choice {
    pub actions: IndexMap<String, Option<usize>>,
    /// A model agent's hand-off tools, each with its action.
    pub handoffs: Vec<(ToolSpec, String)>,
}

pub(crate) struct Use {
    /// The file name as the `use` node wrote it.
    pub file: String,
    pub with: Option<JsonTemplate>,
    pub body: Step,
}

/// A flow that a caller bound to a role.
pub(crate) struct Role {
    pub body: Step,
    pub argument: Option<JsonTemplate>,
    pub output: Option<Schema>,
    /// How many `use` levels up the bound flow was written. It sees the `input` of that level.
    pub use_levels_up: usize,
    /// Whether the used flow's own `state` shadows the caller's here. The role then gets a copy of the caller's.
    pub is_state_hidden: bool,
}

pub(crate) struct Plan {
    pub goal: Template,
    pub model: String,
    pub max_nodes: Count,
    pub planner: Planner,
    pub is_run: bool,
}

pub(crate) struct Retry {
    pub body: Guarded<Node>,
    pub times: Count,
    pub wait: Duration,
}
