//! Sends each kind of node and each wrapper to the method that checks it.

use super::tree::Node;
use super::{At, Checker};
use crate::flow::Flow;
use crate::limits::with_stack;

impl Checker<'_> {
    pub(super) fn node(&mut self, flow: &Flow, at: &At) -> Node {
        with_stack(|| match flow {
            Flow::Call(call) => self.call(call, at),
            Flow::Value(literal) => Node::Value(self.json(&literal.with, at, "with")),
            Flow::Ask(ask) => self.ask(ask, at),
            Flow::Sequence(sequence) => self.sequence(sequence, at),
            Flow::Parallel(parallel) => self.parallel(parallel, at),
            Flow::OneOf(one_of) => self.one_of(one_of, at),
            Flow::Optimize(optimize) => self.optimize(optimize, at),
            Flow::BestOf(best_of) => self.best_of(best_of, at),
            Flow::ForEach(for_each) => self.for_each(for_each, at),
            Flow::Dag(dag) => self.dag(dag, at),
            Flow::Graph(graph) => self.graph(graph, at),
            Flow::Use(used) => self.use_file(used, at),
            Flow::Plan(plan) => self.plan(plan, at),

            Flow::Context(_, sources) => self.with_context(flow, sources, at),
            Flow::Timeout(_, seconds) => self.with_timeout(flow, *seconds, at),
            Flow::Retry(body, retry) => self.with_retry(flow, body, retry, at),
            Flow::Fallback(first, other) => self.with_fallback(flow, first, other, at),
            Flow::Approve(inner) => self.with_approval(flow, inner, at),
            Flow::Postprocess(_, names) => self.with_postprocessors(flow, names, at),
            Flow::Set(_, values) => self.with_set(flow, values, at),
            Flow::Budget(_, budget) => self.with_budget(flow, budget, at),
            Flow::If(_, condition) => self.with_condition(flow, condition, at),
            Flow::Document(_, document) => self.with_document(flow, document, at),
        })
    }
}
