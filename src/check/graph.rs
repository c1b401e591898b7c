//! Checks `graph` nodes and compiles their routes. A `supervisor` or a `swarm` is a graph with default routes.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::json;

use super::dag::Members;
use super::tree::{self, Choice, Count, Node, Route, Tool};
use super::{At, Checker};
use crate::data::Schema;
use crate::flow::{Flow, Graph, Layout, Next};
use crate::limits::SWARM_NODES;
use crate::model::ToolSpec;

impl Checker<'_> {
    pub(super) fn graph(&mut self, graph: &Graph, at: &At) -> Node {
        let kind = match graph.layout {
            Layout::Graph => "graph",
            Layout::Supervisor => "supervisor",
            Layout::Swarm => "swarm",
        };
        if graph.layout == Layout::Swarm && graph.input.len() > SWARM_NODES {
            self.error(at, "input", format!("this swarm is over the limit of {SWARM_NODES} nodes")).help(
                "each node gets a tool for every other; a `graph` or a `supervisor` has no such limit".to_owned(),
            );
            return Node::default();
        }
        let members = self.members(graph.input.iter().map(|vertex| &vertex.flow), kind, at);
        if let Some(&index) = members.index_of.get("end") {
            self.error(&members.places[index], "name", "`end` ends a graph, so no node of one can have that name");
        }
        let max_steps = self.count(graph.max_steps.as_ref(), 1, at, "max_steps").unwrap_or(Count::Fixed(25));
        let state = self.state(graph.state.as_ref(), at);
        let problems = self.problems.len();
        let start = graph.start.as_ref().and_then(|name| self.target(name, &members, at, "start")).unwrap_or(0);
        let routes: Vec<_> = (0..graph.input.len()).map(|index| self.route(graph, index, start, &members)).collect();
        // Skip this after a misspelt name, which would also be reported as an unreachable node.
        if self.problems.len() == problems {
            self.all_reachable(&routes, start, &members);
        }

        // Any node may read any other's latest value, so all are declared first.
        let inside = at.with_state(state.is_some()).with(|at| at.has.state = true);
        let slots: Vec<_> = members
            .names
            .iter()
            .zip(&members.places)
            .map(|(name, place)| (!name.is_empty()).then(|| self.declare(name, place)))
            .collect();
        let steps = graph.input.iter().zip(slots).enumerate().map(|(index, (vertex, slot))| {
            self.hidden(|checker| checker.step_in(&vertex.flow, &inside, at.path.child(index), slot))
        });
        let mut nodes: Vec<_> = steps.zip(routes).collect();
        for (step, route) in &mut nodes {
            // A journalled answer cannot be changed, so give the `ask` a schema that rejects unknown actions up front.
            if let (Node::Ask(_, schema @ None), Route::Choice(choice)) = (step.body.source_mut(), route) {
                let end = (!choice.actions.contains_key("end")).then_some("end");
                let actions: Vec<_> = choice.actions.keys().map(String::as_str).chain(end).collect();
                *schema = Schema::compile(&json!({ "if": { "type": "object" }, "else": { "enum": actions } })).ok();
            }
        }
        Node::Graph(tree::Graph { nodes, start, state, max_steps }.into())
    }

    fn route(&mut self, graph: &Graph, index: usize, start: usize, members: &Members<'_>) -> Route {
        let (vertex, at) = (&graph.input[index], &members.places[index]);
        let others = || (0..graph.input.len()).filter(|other| *other != index);
        let actions: IndexMap<_, _> = match (&vertex.next, graph.layout) {
            (Some(Next::Node(name)), _) => return Route::To(self.target(name, members, at, "next")),
            (Some(Next::Choice(names)), _) => names
                .iter()
                .enumerate()
                .map(|(position, name)| (name.clone(), self.target(name, members, at, &format!("next/{position}"))))
                .collect(),
            (Some(Next::Actions(actions)), _) => actions
                .iter()
                .map(|(action, name)| (action.clone(), self.target(name, members, at, &format!("next/{action}"))))
                .collect(),
            (None, Layout::Graph) => return Route::To(None),
            (None, _) if self.is_ask(&vertex.flow, at) => return Route::Back(others().next()),
            (None, Layout::Supervisor) if index != start => return Route::To(Some(start)),
            (None, _) => others().map(|other| (members.names[other].to_owned(), Some(other))).collect(),
        };
        if actions.is_empty() {
            return Route::To(None);
        }
        let (mut handoffs, mut taken) = (Vec::new(), HashSet::new());
        for (action, target) in actions.iter().filter_map(|(action, target)| Some((action, (*target)?))) {
            let mut spec = handoff(action, &graph.input[target].flow, self, at);
            if !action.is_ascii() || taken.contains(&spec.name) {
                spec.name = format!("transfer_to_{}", handoffs.len());
            }
            taken.insert(spec.name.clone());
            handoffs.push((spec, action.clone()));
        }
        Route::Choice(Choice { actions, handoffs })
    }

    fn is_ask(&mut self, flow: &Flow, at: &At) -> bool {
        match flow.node() {
            Flow::Call(call) => self.bound(&call.agent, at).is_some_and(|(flow, at)| self.is_ask(&flow, &at)),
            node => matches!(node, Flow::Ask(_)),
        }
    }

    /// The index of the node called `name`, or `None` for `end`. An unknown name is reported.
    fn target(&mut self, name: &str, members: &Members<'_>, at: &At, field: &str) -> Option<usize> {
        let target = members.index_of.get(name).copied();
        if target.is_none() && !self.has_too_many_errors() && (name != "end" || field == "start") {
            self.error(at, field, format!("no node of this graph is named `{name}`")).help(members.near(name));
        }
        target
    }

    fn all_reachable(&mut self, routes: &[Route], start: usize, members: &Members<'_>) {
        let mut reached = vec![false; routes.len()];
        let mut frontier = Vec::from_iter((start < routes.len()).then_some(start));
        while let Some(node) = frontier.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                match &routes[node] {
                    Route::To(next) => frontier.extend(next),
                    Route::Back(first) => frontier.extend(first.filter(|_| node == start)),
                    Route::Choice(choice) => frontier.extend(choice.actions.values().flatten()),
                }
            }
        }
        for node in (0..routes.len()).filter(|node| !reached[*node] && !members.names[*node].is_empty()) {
            let (name, start) = (members.names[node], members.names[start]);
            self.error(&members.places[node], "name", format!("`{name}` is unreachable"))
                .help(format!("no chain of `next` leads to it from `{start}`"));
        }
    }
}

/// The hand-off tool that a model calls to take `action`. Its description is that of the target node.
fn handoff(action: &str, target: &Flow, checker: &mut Checker<'_>, at: &At) -> ToolSpec {
    let asks = checker.is_ask(target, at);
    let description = target.meta().description.clone().or_else(|| checker.description_of(target.agent(), at));
    let usual = || {
        if asks {
            "Ask the person a question.".into()
        } else {
            format!("Hand over to {}.", target.meta().name.as_deref().unwrap_or(action))
        }
    };
    let message = json!({ "type": "string", "description": if asks { "What to say to the person." } else { "What they should do or know." } });
    ToolSpec {
        name: Tool::wire_name(&format!("transfer_to_{action}")),
        description: description.unwrap_or_else(usual),
        parameters: json!({ "type": "object", "properties": { "message": message } }).into(),
    }
}
