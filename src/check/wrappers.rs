//! The wrappers.

use std::time::Duration;

use super::names::Meaning;
use super::tree::{Count, Function, Guarded, Node, Retry};
use super::{At, Checker};
use crate::data::Schema;
use crate::flow::{self, Flow};

impl Checker<'_> {
    pub(super) fn wrapper(&mut self, flow: &Flow, at: &At) -> Node {
        let inner = |checker: &mut Self, at: &At| {
            let node = flow.inner().map(|inner| checker.node(inner, at)).unwrap_or_default();
            // A confirmation stays outermost, so that `around` can find it.
            if flow.wraps_out_of_order() { around(node, |node| Node::Wrapped(node.into())) } else { node }
        };
        match flow {
            Flow::Context(_, sources) => {
                let values = sources
                    .iter()
                    .enumerate()
                    .map(|(index, source)| self.expression(source, at, &format!("context/{index}")))
                    .collect();
                around(inner(self, at), |node| Node::Context(node.into(), values))
            }
            Flow::Timeout(_, seconds) => {
                let limit = Duration::from_secs_f64(self.at_least(Some(*seconds), 0.001, at, "timeout").unwrap_or(1.0));
                around(inner(self, at), |node| Node::Timeout(node.into(), limit))
            }
            Flow::Retry(body, flow::Retry { times, wait }) => {
                let times = self.count(times.as_ref(), 0, at, "retry").unwrap_or_else(|| {
                    self.lacks(at, "`retry` needs `times`");
                    Count::Fixed(0)
                });
                let wait = Duration::from_secs_f64(self.at_least(*wait, 0.0, at, "retry/wait").unwrap_or(1.0));
                let rerun_by = if matches!(times, Count::Fixed(0)) { at.rerun_by } else { Some("`retry`") };
                let Guarded { inner, digest } =
                    self.guarded(body, |checker| inner(checker, &At { rerun_by, ..at.clone() }));
                around(inner, |inner| Node::Retry(Retry { body: Guarded { inner, digest }, times, wait }.into()))
            }
            Flow::Fallback(first, other) => {
                let optional = at.with(|at| at.is_optional = true);
                let first = self.guarded(first, |checker| checker.hidden(|checker| inner(checker, &optional)));
                let sees_error = at.with(|at| (at.has.error, at.is_optional) = (true, true));
                let other = self.hidden(|checker| checker.step(other, &sees_error, at.path.field("fallback")));
                Node::Fallback(first.into(), other.into())
            }
            Flow::Approve(wrapped) if self.is_function(wrapped, at) => confirmed(inner(self, at)),
            Flow::Approve(_) => {
                let node = inner(self, &at.with(|at| (at.has.attempt, at.rerun_by) = (true, Some("a rejection"))));
                let schema = output_schema(&node);
                Node::Approve(node.into(), schema)
            }
            Flow::Postprocess(_, names) => Node::Postprocess(
                inner(self, at).into(),
                names.iter().map(|name| self.postprocessor(name, at)).collect(),
            ),
            Flow::Set(_, values) => {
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
                Node::Set(
                    inner(self, at).into(),
                    self.json(&values.clone().into(), &at.with(|at| at.has.output = true), "set"),
                )
            }
            Flow::Budget(_, budget) => {
                let is_priced = self.budget(budget, at) || at.is_priced;
                Node::Budget(inner(self, &At { is_priced, ..at.clone() }).into(), *budget)
            }
            Flow::If(_, source) => {
                let condition = self.expression(source, at, "if");
                Node::If(inner(self, &at.with(|at| at.is_optional = true)).into(), condition)
            }
            Flow::Document(_, document) => {
                let inside = self.document(document, at);
                let node = inner(self, &inside);
                let node = document.budget.into_iter().fold(node, |node, budget| Node::Budget(node.into(), budget));
                let schema = inside.names.input_schema.clone().filter(|_| document.input_schema.is_some());
                schema.into_iter().fold(node, |node, schema| Node::Input(node.into(), schema))
            }
            _ => unreachable!("`{}` is no wrapper", flow.agent()),
        }
    }

    /// Whether `flow` is a function under wrappers that leave its value as it is.
    fn is_function(&mut self, flow: &Flow, at: &At) -> bool {
        match flow {
            Flow::Call(call) => match self.bound(&call.agent, at) {
                Some((flow, at)) => self.is_function(&flow, &at),
                None => matches!(self.lookup(&call.agent, at), Some(Meaning::Function(_))),
            },
            Flow::Document(inner, document) => {
                document.functions.contains_key(inner.node().agent()) || self.is_function(inner, at)
            }
            wrapper => wrapper.inner().is_some_and(|inner| self.is_function(inner, at)),
        }
    }
}

/// Wraps `node` inside its confirmation, if it has one: one approval covers every retry, and a rejection is not retried.
fn around(node: Node, wrap: impl FnOnce(Node) -> Node) -> Node {
    match node {
        Node::Confirm(inner, function) => Node::Confirm(wrap(*inner).into(), function),
        node => wrap(node),
    }
}

/// Has the function inside `node` confirmed before its call. A `fallback` stays outside, and so handles a rejection.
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
            // An inner document has given the name to something else.
            Err(None) => return Node::Approve(node.into(), None),
        },
    };
    *inner = confirmed(std::mem::take(inner));
    node
}

/// The function under `context`, `timeout` and `retry`, or else what is under them.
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
