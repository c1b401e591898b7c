//! Checks wrappers such as `retry`, `timeout` and `approve`. In each method, `flow` is the wrapper itself.

use std::time::Duration;

use serde_json::{Map, Value};

use super::names::Resolved;
use super::tree::{Count, Function, Guarded, Node, Retry};
use super::{At, Checker};
use crate::data::Schema;
use crate::flow::{self, Budget, Document, Flow};

impl Checker<'_> {
    pub(super) fn with_context(&mut self, flow: &Flow, sources: &[String], at: &At) -> Node {
        let values = sources.iter().enumerate();
        let values = values.map(|(index, source)| self.expression(source, at, &format!("context/{index}"))).collect();
        around(self.inner(flow, at), |node| Node::Context(node.into(), values))
    }

    pub(super) fn with_timeout(&mut self, flow: &Flow, seconds: f64, at: &At) -> Node {
        let limit = Duration::from_secs_f64(self.at_least(Some(seconds), 0.001, at, "timeout").unwrap_or(1.0));
        around(self.inner(flow, at), |node| Node::Timeout(node.into(), limit))
    }

    pub(super) fn with_retry(&mut self, flow: &Flow, body: &Flow, retry: &flow::Retry, at: &At) -> Node {
        let times = self.count(retry.times.as_ref(), 0, at, "retry").unwrap_or_else(|| {
            self.report_missing(at, "`retry` needs `times`");
            Count::Fixed(0)
        });
        let wait = Duration::from_secs_f64(self.at_least(retry.wait, 0.0, at, "retry/wait").unwrap_or(1.0));
        let rerun_by = if matches!(times, Count::Fixed(0)) { at.rerun_by } else { Some("`retry`") };
        let Guarded { inner, digest } =
            self.guarded(body, |checker| checker.inner(flow, &At { rerun_by, ..at.clone() }));
        around(inner, |inner| Node::Retry(Retry { body: Guarded { inner, digest }, times, wait }.into()))
    }

    pub(super) fn with_fallback(&mut self, flow: &Flow, first: &Flow, other: &Flow, at: &At) -> Node {
        let optional = at.with(|at| at.is_optional = true);
        let first = self.guarded(first, |checker| checker.hidden(|checker| checker.inner(flow, &optional)));
        let sees_error = at.with(|at| (at.has.error, at.is_optional) = (true, true));
        let other = self.hidden(|checker| checker.step(other, &sees_error, at.path.field("fallback")));
        Node::Fallback(first.into(), other.into())
    }

    /// A person approves a function's argument before the call, and any other node's value afterwards.
    pub(super) fn with_approval(&mut self, flow: &Flow, inner: &Flow, at: &At) -> Node {
        if self.is_function(inner, at) {
            return confirmed(self.inner(flow, at));
        }
        let node = self.inner(flow, &at.with(|at| (at.has.attempt, at.rerun_by) = (true, Some("a rejection"))));
        let schema = output_schema(&node);
        Node::Approve(node.into(), schema)
    }

    pub(super) fn with_postprocessors(&mut self, flow: &Flow, names: &[String], at: &At) -> Node {
        Node::Postprocess(self.inner(flow, at).into(), names.iter().map(|name| self.postprocessor(name, at)).collect())
    }

    pub(super) fn with_set(&mut self, flow: &Flow, values: &Map<String, Value>, at: &At) -> Node {
        if !at.has.state {
            self.error(at, "set", "there is no `state` here to set")
                .help("a `graph` has one, and a `forEach` may".to_owned());
        } else if at.has.copied_state {
            self.error(
                at,
                "set",
                "this role runs where the used flow has a `state` of its own, so it cannot set yours",
            )
            .help("put the `set` on the `use` node".to_owned());
        }
        let inner = self.inner(flow, at);
        Node::Set(inner.into(), self.json(&values.clone().into(), &at.with(|at| at.has.output = true), "set"))
    }

    pub(super) fn with_budget(&mut self, flow: &Flow, budget: &Budget, at: &At) -> Node {
        let is_priced = self.budget(budget, at) || at.is_priced;
        Node::Budget(self.inner(flow, &At { is_priced, ..at.clone() }).into(), *budget)
    }

    pub(super) fn with_condition(&mut self, flow: &Flow, source: &str, at: &At) -> Node {
        let condition = self.expression(source, at, "if");
        Node::If(self.inner(flow, &at.with(|at| at.is_optional = true)).into(), condition)
    }

    pub(super) fn with_document(&mut self, flow: &Flow, document: &Document, at: &At) -> Node {
        let inside = self.document(document, at);
        let node = self.inner(flow, &inside);
        let node = document.budget.into_iter().fold(node, |node, budget| Node::Budget(node.into(), budget));
        let schema = inside.names.input_schema.clone().filter(|_| document.input_schema.is_some());
        schema.into_iter().fold(node, |node, schema| Node::Input(node.into(), schema))
    }

    /// Checks what the wrapper `flow` wraps.
    fn inner(&mut self, flow: &Flow, at: &At) -> Node {
        let node = flow.inner().map(|inner| self.node(inner, at)).unwrap_or_default();
        // A `Node::Confirm` stays outermost, so that `around` can find it.
        if flow.wraps_out_of_order() { around(node, |node| Node::Wrapped(node.into())) } else { node }
    }

    /// Whether `flow` is a function under wrappers that leave its value as it is.
    fn is_function(&mut self, flow: &Flow, at: &At) -> bool {
        match flow {
            Flow::Call(call) => match self.bound(&call.agent, at) {
                Some((flow, at)) => self.is_function(&flow, &at),
                None => matches!(self.lookup(&call.agent, at), Some(Resolved::Function(_))),
            },
            Flow::Document(inner, document) => {
                document.functions.contains_key(inner.node().agent()) || self.is_function(inner, at)
            }
            wrapper => wrapper.inner().is_some_and(|inner| self.is_function(inner, at)),
        }
    }
}

/// Applies `wrap` inside the node's `Confirm`, if it has one. One approval then covers every retry, and a rejection is
/// not retried.
fn around(node: Node, wrap: impl FnOnce(Node) -> Node) -> Node {
    match node {
        Node::Confirm(inner, function) => Node::Confirm(wrap(*inner).into(), function),
        node => wrap(node),
    }
}

/// Requires approval before the function inside `node` is called. A `fallback` stays outside the approval, so that it
/// handles a rejection.
fn confirmed(mut node: Node) -> Node {
    let inner = match &mut node {
        Node::Fallback(guarded, _) => &mut guarded.inner,
        Node::Postprocess(inner, _)
        | Node::Set(inner, _)
        | Node::Budget(inner, _)
        | Node::If(inner, _)
        | Node::Input(inner, _) => inner,
        Node::Role(role) => &mut role.body.body,
        Node::Confirm(..) => return node,
        _ => match directly_called(&mut node) {
            Ok(function) => return Node::Confirm(node.into(), function),
            Err(Some(inner)) => inner,
            // An inner document has redefined the name as something other than a function, so approve the value.
            Err(None) => return Node::Approve(node.into(), None),
        },
    };
    *inner = confirmed(std::mem::take(inner));
    node
}

/// Finds the function under any `context`, `timeout` and `retry`. The error holds the node that `node` wraps, if `node`
/// is one of those wrappers.
fn directly_called(node: &mut Node) -> Result<Function, Option<&mut Node>> {
    let inner = match node {
        Node::Function(function) => return Ok(function.clone()),
        Node::Context(inner, _) | Node::Timeout(inner, _) | Node::Wrapped(inner) => &mut **inner,
        Node::Retry(retry) => &mut retry.body.inner,
        _ => return Err(None),
    };
    let found = directly_called(inner).ok();
    found.ok_or(Some(inner))
}

/// The schema that a person's edit of this node's value must match.
fn output_schema(node: &Node) -> Option<Schema> {
    match node {
        Node::Agent(agent) => agent.output.clone(),
        Node::Context(inner, _) | Node::Timeout(inner, _) => output_schema(inner),
        Node::Retry(retry) => output_schema(&retry.body.inner),
        Node::Optimize(optimize) => output_schema(&optimize.body.body),
        _ => None,
    }
}
