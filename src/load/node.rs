//! Loads a node, and turns its fields such as `retry` and `timeout` into wrappers around it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Loader;
use super::fields::{Fields, given, keys_of};
use crate::data::text::nearest;
use crate::flow::{
    Agent, Ask, BestOf, Branch, Call, Dag, Document, Flow, ForEach, Graph, Input, Kind, Layout, Literal, Meta, OneOf,
    OneOrMany, Optimize, Parallel, Plan, Retry, Role, Sequence, Task, Use, Vertex, Wrappers,
};
use crate::limits::{NODE_DEPTH, with_stack};
use crate::source::{Shape, Tree};

const NODE: &str = "a node: an object with `agent`";

impl Loader<'_> {
    pub(super) fn node(&mut self, tree: Tree) -> Flow {
        self.placed(tree, |_, _| ()).0
    }

    /// Loads a node. `read` first takes the field that belongs to the parent: `when`, `depends_on` or `next`.
    fn placed<T: Default>(&mut self, tree: Tree, read: impl FnOnce(&mut Self, &mut Fields) -> T) -> (Flow, T) {
        let Some(mut fields) = self.fields(tree, NODE) else { return Default::default() };
        let placement = read(self, &mut fields);
        let has_agent = fields.has("agent");
        let only_document_keys = || {
            fields.entries.iter().any(|entry| {
                !["description", "model", "budget"].contains(&&*entry.key)
                    && keys_of::<Document>().contains(&&*entry.key)
            })
        };
        if !has_agent && (fields.has("flow") || self.depth == 0 && only_document_keys()) {
            return (with_stack(|| self.document(fields)), placement);
        }
        if self.depth >= NODE_DEPTH {
            self.error(&fields.span, format!("nested too deep: the limit is {NODE_DEPTH} nodes"));
            return Default::default();
        }
        self.depth += 1;
        let (start, problems_before) = (fields.span.start, self.problems.len());
        let flow = with_stack(|| self.wrapped_node(fields));
        if self.problems.len() > problems_before {
            self.faulty_nodes.push(start);
        }
        self.depth -= 1;
        (flow, placement)
    }

    fn wrapped_node(&mut self, mut fields: Fields) -> Flow {
        let entries = fields.entries.extract_if(.., |entry| Wrappers::KEYS.contains(&&*entry.key)).collect();
        let wrappers = Fields { span: fields.span.clone(), entries };
        self.field::<String>(&mut fields, "$schema");
        for (key, parent) in [("when", "oneOf"), ("depends_on", "dag"), ("next", "graph")] {
            if let Some(entry) = fields.take(key) {
                self.error(&entry.key_span, format!("`{key}` belongs on a node directly inside a `{parent}`"));
            }
        }
        let meta = Meta { origin: self.origin(&fields), ..self.record(fields.split_off::<Meta>(), &[]) };
        let mut flow = match self.agent_of(&mut fields) {
            Some(agent) => self.kind(agent, fields),
            None => Flow::default(),
        };
        // A `wrapped` node yields its inner node, which may already have a name, a description and an origin.
        let own = flow.meta_mut();
        own.name = meta.name.or(own.name.take());
        own.description = meta.description.or(own.description.take());
        own.origin.0 = own.origin.0.take().or(meta.origin.0);
        self.wrap(flow, wrappers)
    }

    fn agent_of(&mut self, fields: &mut Fields) -> Option<String> {
        let Some(entry) = fields.take("agent") else {
            let misspelling = fields.entries.iter().find(|entry| nearest(&entry.key, ["agent", "flow"]).is_some());
            let help = misspelling.and_then(|entry| crate::data::text::suggest(&entry.key, "keys", ["agent", "flow"]));
            self.error(misspelling.map_or(&fields.span, |entry| &entry.key_span), "this node has no `agent`")
                .help(help);
            return None;
        };
        if let Shape::Scalar(Value::String(agent)) = entry.value.shape {
            return Some(agent);
        }
        self.error(&entry.value.span, format!("`agent` must be a name, not {}", entry.value.type_name()));
        None
    }

    fn kind(&mut self, agent: String, mut fields: Fields) -> Flow {
        let f = &mut fields;
        match Kind::named(&agent).unwrap_or(Kind::Llm) {
            Kind::Value => {
                let with = self.required(f, "with").map(|tree| self.value(tree)).unwrap_or_default();
                Literal { with, ..self.rest(fields) }.into()
            }
            Kind::Ask => self.rest::<Ask>(fields).into(),
            Kind::Sequence => Sequence { input: self.children(f, Self::node), ..self.rest(fields) }.into(),
            Kind::Parallel => Parallel { input: self.children(f, Self::node), ..self.rest(fields) }.into(),
            Kind::OneOf => OneOf { input: self.branches(f), ..self.rest(fields) }.into(),
            Kind::Optimize => {
                Optimize { input: self.child(f), judge: self.optional(f, "judge"), ..self.rest(fields) }.into()
            }
            Kind::BestOf => {
                let input = self.required(f, "input").map(|tree| self.one_or_many(tree)).unwrap_or_default();
                BestOf { input, judge: self.optional(f, "judge"), ..self.rest(fields) }.into()
            }
            Kind::ForEach => {
                if !f.has("item") {
                    f.entries
                        .iter_mut()
                        .filter(|entry| entry.key == "forEach")
                        .for_each(|entry| entry.key = "item".into());
                }
                ForEach { input: self.child(f), ..self.rest(fields) }.into()
            }
            Kind::Dag => Dag { input: self.children(f, Self::task), ..self.rest(fields) }.into(),
            Kind::Graph => self.graph(Layout::Graph, fields),
            Kind::Supervisor => self.graph(Layout::Supervisor, fields),
            Kind::Swarm => self.graph(Layout::Swarm, fields),
            Kind::Use => {
                Use { with: self.with(f), agents: self.table(f, "agents", Self::role), ..self.rest(fields) }.into()
            }
            Kind::Plan => self.rest::<Plan>(fields).into(),
            Kind::Wrapped => {
                let inner = self.child(f);
                self.rest::<Meta>(fields);
                inner
            }
            Kind::Llm => self.call(agent, fields).into(),
        }
    }

    fn wrap(&mut self, mut flow: Flow, mut fields: Fields) -> Flow {
        let f = &mut fields;
        if f.entries.is_empty() {
            return flow;
        }
        if let Some(expressions) = self.field(f, "context") {
            flow = Flow::Context(flow.into(), expressions);
        }
        if let Some(seconds) = self.field(f, "timeout") {
            flow = Flow::Timeout(flow.into(), seconds);
        }
        if let Some(retry) = self.retry(f) {
            flow = Flow::Retry(flow.into(), retry);
        }
        if let Some(other) = self.optional(f, "fallback") {
            flow = Flow::Fallback(flow.into(), other.into());
        }
        if self.field(f, "approve") == Some(true) {
            flow = Flow::Approve(flow.into());
        }
        if let Some(names) = self.field::<OneOrMany>(f, "postprocess") {
            flow = Flow::Postprocess(flow.into(), names.to_vec());
        }
        if let Some(values) = self.field(f, "set") {
            flow = Flow::Set(flow.into(), values);
        }
        if let Some(budget) = self.nested(f, "budget") {
            flow = Flow::Budget(flow.into(), budget);
        }
        for entry in &mut f.entries {
            if let Shape::Scalar(constant @ Value::Bool(_)) = &mut entry.value.shape {
                *constant = constant.to_string().into();
            }
        }
        if let Some(condition) = self.field(f, "if") {
            flow = Flow::If(flow.into(), condition);
        }
        flow
    }

    fn retry(&mut self, fields: &mut Fields) -> Option<Retry> {
        match fields.entries.iter().find(|entry| entry.key == "retry")?.value.shape {
            Shape::Object(_) => self.nested(fields, "retry"),
            _ => Some(Retry { times: Some(self.field(fields, "retry")?), wait: None }),
        }
    }

    fn call(&mut self, agent: String, mut fields: Fields) -> Call {
        let input = fields.take("input").and_then(given).and_then(|tree| match tree.shape {
            Shape::Scalar(Value::String(text)) => Some(Input::Text(text)),
            Shape::Array(ref items) if items.iter().all(|item| matches!(item.shape, Shape::Object(_))) => {
                Some(Input::Flows(self.one_or_many(tree)))
            }
            Shape::Object(_) if tree.entry("agent").is_some() => Some(Input::Flows(self.one_or_many(tree))),
            _ => {
                let help = "give a function any other value by `with`".to_owned();
                self.error(&tree.span, format!("`input` must be text, not {}", tree.type_name())).help(help);
                None
            }
        });
        let with = self.with(&mut fields);
        let settings = self.record(fields.split_off::<Agent>(), &[]);
        let fields = fields.entries.into_iter().map(|entry| (entry.key, self.value(entry.value))).collect();
        Call { meta: Meta::default(), agent, input, with, settings, fields }
    }

    fn branches(&mut self, fields: &mut Fields) -> Vec<Branch> {
        let mut branches = self.children(fields, |loader, tree| {
            let (flow, when) = loader.placed(tree, |loader, fields| loader.field(fields, "when"));
            Branch { flow, when }
        });
        let Some(span) =
            fields.entries.iter().find(|entry| entry.key == "conditions").map(|entry| entry.key_span.clone())
        else {
            return branches;
        };
        let Some(conditions) = self.field::<Vec<String>>(fields, "conditions") else { return branches };
        // There may be one more branch than conditions. That last branch is the default.
        if !(conditions.len()..=conditions.len() + 1).contains(&branches.len()) {
            self.error(&span, format!("`conditions` has {}, and `input` has {}", conditions.len(), branches.len()));
        } else if branches.iter().any(|branch| branch.when.is_some()) {
            self.error(&span, "give either `conditions` or a `when` on each branch, not both");
        }
        branches.iter_mut().zip(conditions).for_each(|(branch, when)| branch.when = Some(when));
        branches
    }

    fn task(&mut self, tree: Tree) -> Task {
        let (flow, names) = self.placed(tree, |loader, fields| loader.field::<OneOrMany>(fields, "depends_on"));
        Task { flow, depends_on: names.map(|names| names.to_vec()).unwrap_or_default() }
    }

    fn graph(&mut self, layout: Layout, mut fields: Fields) -> Flow {
        let input = self.children(&mut fields, |loader, tree| {
            let (flow, next) = loader.placed(tree, |loader, fields| loader.field(fields, "next"));
            Vertex { flow, next }
        });
        Graph { layout, input, ..self.rest(fields) }.into()
    }

    fn role(&mut self, tree: Tree) -> Role {
        match tree.shape {
            Shape::Scalar(Value::String(name)) => Role::Name(name),
            _ => Role::Flow(self.node(tree)),
        }
    }

    /// Reads `with`. Unlike in other fields, null is a value here and does not mean "not given".
    fn with(&mut self, fields: &mut Fields) -> Option<Value> {
        fields.take("with").map(|entry| self.value(entry.value))
    }

    fn rest<T: DeserializeOwned + Default>(&mut self, fields: Fields) -> T {
        self.record(fields, &[&["name", "description"], &Wrappers::KEYS[..]].concat())
    }

    fn required(&mut self, fields: &mut Fields, key: &str) -> Option<Tree> {
        let entry = fields.take(key);
        // A misspelt key is reported as an unknown key, so it is not also reported as missing.
        if entry.is_none() && nearest(key, fields.entries.iter().map(|entry| &*entry.key)).is_none() {
            self.error(&fields.span, format!("this node needs `{key}`"));
        }
        entry.map(|entry| entry.value)
    }

    fn optional(&mut self, fields: &mut Fields, key: &str) -> Option<Flow> {
        fields.take(key).and_then(given).map(|tree| self.node(tree))
    }

    fn child(&mut self, fields: &mut Fields) -> Flow {
        self.required(fields, "input").map(|tree| self.node(tree)).unwrap_or_default()
    }

    fn children<T>(&mut self, fields: &mut Fields, read: impl Fn(&mut Self, Tree) -> T) -> Vec<T> {
        match self.required(fields, "input") {
            Some(Tree { shape: Shape::Array(items), .. }) => {
                return items.into_iter().map(|item| read(self, item)).collect();
            }
            Some(tree) => {
                _ = self.error(&tree.span, format!("`input` must be a list of nodes, not {}", tree.type_name()))
            }
            None => {}
        }
        Vec::new()
    }

    fn one_or_many(&mut self, tree: Tree) -> Vec<Flow> {
        match tree.shape {
            Shape::Array(items) => items.into_iter().map(|item| self.node(item)).collect(),
            _ => vec![self.node(tree)],
        }
    }
}
