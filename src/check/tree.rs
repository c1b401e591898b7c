//! A checked flow: what the interpreter walks.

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

/// A node with its wrappers: the unit that is named, reported and blamed.
pub(crate) struct Step {
    pub site: Arc<Site>,
    pub slot: Option<Slot>,
    /// Those of the named nodes beneath it, which are null when it is skipped.
    pub inner_slots: Range<Slot>,
    pub body: Node,
}

#[derive(Debug)]
pub(crate) struct Site {
    pub agent: Arc<str>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub origin: Origin,
    /// Whether it is in a used file.
    pub is_used: bool,
}

/// Something whose failure is handled. A stored failure counts only while the digest of its definition is the same.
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
    /// Has the function's argument approved, and then runs the node that calls it.
    Confirm(Box<Node>, Function),
    Postprocess(Box<Node>, Vec<Step>),
    Set(Box<Node>, JsonTemplate),
    Budget(Box<Node>, Budget),
    If(Box<Node>, Bound),
    /// Completes `input` by an inner document's schema.
    Input(Box<Node>, Schema),
    /// Keeps apart the paths of two wrappers of one kind.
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

    /// The node whose value this one yields as it is: through roles, and all wrappers but `postprocess`.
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

    /// The steps that this holds itself, in written order, each with the end of its path.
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
    /// With the field's name, and the least that it may be.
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
    /// All of a server's, or one that a function stands for. The server describes them when the run starts.
    Mcp(Arc<Server>, Option<Arc<Callee>>),
}

#[derive(Clone)]
pub(crate) struct Tool {
    pub spec: ToolSpec,
    pub parameters: Option<Schema>,
    pub callee: Arc<Callee>,
}

impl Tool {
    /// A name that providers accept.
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
    /// `previous` if there is none.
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
    /// Its settings, for its own model calls.
    pub agent: Agent,
}

/// A branch whose failure is collected if it has a digest.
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
    /// To the node that came before, or to this one if none did.
    Back(Option<usize>),
    Choice(Choice),
}

pub(crate) struct Choice {
    pub actions: IndexMap<String, Option<usize>>,
    /// A model agent's hand-off tools, each with its action.
    pub handoffs: Vec<(ToolSpec, String)>,
}

pub(crate) struct Use {
    /// As it was written.
    pub file: String,
    pub with: Option<JsonTemplate>,
    pub body: Step,
}

/// A flow that a caller bound to a role.
pub(crate) struct Role {
    pub body: Step,
    pub argument: Option<JsonTemplate>,
    pub output: Option<Schema>,
    /// How many `use`s out it was written, and so whose `input` it sees.
    pub uses_out: usize,
    /// Whether the used flow has a state of its own around it, and the caller one too.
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
