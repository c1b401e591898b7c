//! Builds flows in Rust, with a function for each kind of node and a setter for each of its fields.

use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::nodes::{
    Ask, BestOf, Branch, Call, Dag, ForEach, Graph, Input, Layout, Literal, OneOf, Optimize, Parallel, Plan, Sequence,
    Task, Use, Vertex,
};
pub use super::wrap::Wrap;
use super::{Agent, Count, Flow, Item, OnError, OnExhausted, OneOrMany, Role};

fn all<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}

/// A model call that uses no registered agent.
pub fn llm(instruction: impl Into<String>) -> Call {
    agent("llm", instruction)
}

/// A registered agent, with an instruction.
pub fn agent(name: impl Into<String>, instruction: impl Into<String>) -> Call {
    Call { input: Some(Input::Text(instruction.into())), ..call(name) }
}

/// A registered function, agent or custom agent, with no `input`.
pub fn call(name: impl Into<String>) -> Call {
    Call { agent: name.into(), ..Call::default() }
}

/// Yields `with`, its templates filled in.
pub fn value(with: impl Into<Value>) -> Flow {
    Literal { with: with.into(), ..Literal::default() }.into()
}

/// Asks a person.
pub fn ask(question: impl Into<String>) -> Ask {
    Ask { input: Some(question.into()), ..Ask::default() }
}

/// Runs the steps in order.
pub fn sequence(steps: impl IntoIterator<Item = impl Into<Flow>>) -> Flow {
    Sequence { input: all(steps), ..Sequence::default() }.into()
}

/// Runs the branches at once.
pub fn parallel(branches: impl IntoIterator<Item = impl Into<Flow>>) -> Parallel {
    Parallel { input: all(branches), ..Parallel::default() }
}

/// Runs one of the branches.
pub fn one_of(branches: impl IntoIterator<Item = impl Into<Branch>>) -> OneOf {
    OneOf { input: all(branches), ..OneOf::default() }
}

/// Repeats `flow` until it passes `criteria`, `until` or a `judge`.
pub fn optimize(flow: impl Into<Flow>) -> Optimize {
    Optimize { input: flow.into(), ..Optimize::default() }
}

/// Picks among the candidates by `criteria`, `score` or a `judge`.
pub fn best_of(candidates: impl IntoIterator<Item = impl Into<Flow>>) -> BestOf {
    BestOf { input: all(candidates), ..BestOf::default() }
}

/// Runs `flow` for each item.
pub fn for_each(flow: impl Into<Flow>) -> ForEach {
    ForEach { input: flow.into(), ..ForEach::default() }
}

/// Runs each task when its dependencies have finished.
pub fn dag(tasks: impl IntoIterator<Item = impl Into<Task>>) -> Dag {
    Dag { input: all(tasks), ..Dag::default() }
}

/// Goes from node to node by their `next`.
pub fn graph(nodes: impl IntoIterator<Item = impl Into<Vertex>>) -> Graph {
    Graph { input: all(nodes), ..Graph::default() }
}

/// A graph whose first node hands work to the others.
pub fn supervisor(nodes: impl IntoIterator<Item = impl Into<Vertex>>) -> Graph {
    Graph { layout: Layout::Supervisor, ..graph(nodes) }
}

/// A graph whose nodes hand off to one another.
pub fn swarm(nodes: impl IntoIterator<Item = impl Into<Vertex>>) -> Graph {
    Graph { layout: Layout::Swarm, ..graph(nodes) }
}

/// Runs a flow file, or `patterns/NAME`.
pub fn use_flow(file: impl Into<String>) -> Use {
    Use { flow: file.into(), ..Use::default() }
}

/// Has a model write a flow for `goal` over these agents and functions.
pub fn plan<'a>(goal: impl Into<String>, agents: impl IntoIterator<Item = &'a str>) -> Plan {
    Plan { input: goal.into(), agents: all(agents), ..Plan::default() }
}

/// A method for each optional field, named after it.
macro_rules! setters {
    ($node:ty { $($field:ident: $value:ty),* }) => {
        impl $node {$(
            #[doc = concat!("Sets `", stringify!($field), "`.")]
            pub fn $field(mut self, $field: impl Into<$value>) -> Self {
                self.$field = Some($field.into());
                self
            }
        )*}
    };
}

setters!(Ask { output_schema: Value });
setters!(Parallel { concurrency: Count, on_error: OnError });
setters!(OneOf { model: String });
setters!(Optimize {
    criteria: String,
    until: String,
    judge: Flow,
    max_iterations: Count,
    on_exhausted: OnExhausted,
    model: String
});
setters!(BestOf { n: Count, criteria: String, score: String, judge: Flow, model: String });
setters!(ForEach { over: String, item: Item, concurrency: Count, on_error: OnError, state: Value, model: String });
setters!(Dag { concurrency: Count, on_error: OnError });
setters!(Graph { state: Value, start: String, max_steps: Count });
setters!(Use { with: Value });
setters!(Plan { max_nodes: Count, model: String, run: bool });
setters!(Call { with: Value });

/// The same methods on an [`Agent`] and on a [`Call`] that overrides one.
macro_rules! settings {
    ($($field:ident($value:ty) = $convert:expr;)*) => {
        impl Agent {$(
            #[doc = concat!("Sets `", stringify!($field), "`.")]
            pub fn $field(mut self, $field: $value) -> Self {
                self.$field = Some($convert);
                self
            }
        )*}

        impl Call {$(
            #[doc = concat!("Sets `", stringify!($field), "`.")]
            pub fn $field(self, $field: $value) -> Self {
                Self { settings: self.settings.$field($field), ..self }
            }
        )*}
    };
}

settings! {
    system(impl Into<String>) = system.into();
    model(impl Into<String>) = model.into();
    temperature(f64) = temperature;
    top_p(f64) = top_p;
    max_tokens(u64) = max_tokens;
    seed(i64) = seed;
    effort(impl Into<String>) = effort.into();
    stop(impl IntoIterator<Item = impl Into<String>>) = OneOrMany::Many(all(stop));
    tools(impl IntoIterator<Item = impl Into<String>>) = all(tools);
    max_tool_iterations(u64) = max_tool_iterations;
    output_schema(Value) = output_schema;
    attach(impl IntoIterator<Item = impl Into<String>>) = OneOrMany::Many(all(attach));
    allow_truncated(bool) = allow_truncated;
    extra(Map<String, Value>) = extra;
}

impl Agent {
    /// Sets `output_schema` to the schema of `T`.
    pub fn output<T: JsonSchema>(self) -> Self {
        self.output_schema(schemars::schema_for!(T).to_value())
    }
}

impl Call {
    /// Sets `output_schema` to the schema of `T`.
    pub fn output<T: JsonSchema>(self) -> Self {
        Self { settings: self.settings.output::<T>(), ..self }
    }

    /// Gives a custom agent nested flows.
    pub fn flows(self, flows: impl IntoIterator<Item = impl Into<Flow>>) -> Self {
        Self { input: Some(Input::Flows(all(flows))), ..self }
    }

    /// Gives a custom agent a field of its own.
    pub fn field(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(key.into(), value.into());
        self
    }
}

impl Use {
    /// Binds a role to an agent's or a function's name, or to a flow.
    pub fn bind(mut self, role: impl Into<String>, to: impl Into<Role>) -> Self {
        self.agents.insert(role.into(), to.into());
        self
    }
}

impl From<&str> for Role {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl<F: Into<Flow>> From<F> for Role {
    fn from(flow: F) -> Self {
        Self::Flow(flow.into())
    }
}

impl From<&str> for Item {
    fn from(description: &str) -> Self {
        Self::Description(description.into())
    }
}
