//! Runs a checked flow. The interpreter is deterministic: it does all I/O and waiting through a [`Host`].
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

mod agent;
mod approve;
mod best_of;
mod conversation;
mod custom;
mod dag;
mod effect;
mod event;
mod fan_out;
mod for_each;
mod function;
mod graph;
mod judge;
mod one_of;
mod optimize;
mod plan;
mod prompt;
mod question;
mod recovery;
mod reply_error;
mod scope;
mod state;
mod step;
mod stop;
mod timers;
mod tools;
mod use_file;
mod wrappers;

use futures::future::BoxFuture;

pub(crate) use effect::{Cap, Chat, Handled, Host, Invocation, Observer, ReplyDisposition};
pub use event::{Event, Outcome, Step, StepId, ToolUse};
pub(crate) use question::Answered;
pub use question::{Answer, Question, QuestionKind};
pub use reply_error::ReplyError;
pub(crate) use step::interpret;
pub(crate) use stop::Stop;
pub use stop::{Failure, FailureKind};
pub(crate) use timers::Activity;

use crate::check::tree::Node;
use crate::data::Data;
use scope::Scope;

type NodeResult = Result<Data, Stop>;

/// Dispatches on the kind of node. Each arm's future is boxed, so that a deep flow's futures and stack frames stay
/// small.
fn node<'a>(node: &'a Node, scope: Scope<'a>) -> BoxFuture<'a, NodeResult> {
    // A graph's conversation (`turn`) passes through wrappers and roles, but not into the children of other nodes.
    let inside = Scope { turn: None, ..scope };
    match node {
        Node::Agent(agent) => Box::pin(agent::run(agent, scope)),
        Node::Function(function) => Box::pin(function::run(function, scope)),
        Node::Custom(custom) => Box::pin(custom::run(custom, inside)),
        Node::Value(template) => Box::pin(std::future::ready(scope.fill(template))),
        Node::Ask(question, schema) => Box::pin(approve::ask(question.as_ref(), schema.as_ref(), scope)),
        Node::Sequence(steps) => Box::pin(step::sequence(steps, inside)),
        Node::Parallel(parallel) => Box::pin(fan_out::parallel(parallel, inside)),
        Node::OneOf(one_of) => Box::pin(one_of::run(one_of, inside)),
        Node::Optimize(optimize) => Box::pin(optimize::run(optimize, inside)),
        Node::BestOf(best_of) => Box::pin(best_of::run(best_of, inside)),
        Node::ForEach(for_each) => Box::pin(for_each::run(for_each, inside)),
        Node::Dag(dag) => Box::pin(dag::run(dag, inside)),
        Node::Graph(graph) => Box::pin(graph::run(graph, inside)),
        Node::Use(used) => Box::pin(use_file::run(used, inside)),
        Node::Role(role) => Box::pin(use_file::role(role, scope)),
        Node::Plan(plan) => Box::pin(plan::run(plan, inside)),

        Node::Context(inner, values) => Box::pin(wrappers::context(inner, values, scope)),
        Node::Timeout(inner, limit) => Box::pin(wrappers::timeout(inner, *limit, scope)),
        Node::Retry(retry) => Box::pin(recovery::retry(retry, scope)),
        Node::Fallback(first, other) => Box::pin(recovery::fallback(first, other, scope)),
        Node::Approve(inner, schema) => Box::pin(approve::value(inner, schema.as_ref(), scope)),
        Node::Confirm(inner, function) => Box::pin(approve::call(inner, function, scope)),
        Node::Postprocess(inner, functions) => Box::pin(wrappers::postprocess(inner, functions, scope)),
        Node::Set(inner, values) => Box::pin(wrappers::set(inner, values, scope)),
        Node::Budget(inner, budget) => Box::pin(wrappers::budget(inner, *budget, scope)),
        Node::If(inner, condition) => Box::pin(wrappers::only_if(inner, condition, scope)),
        Node::Input(inner, schema) => Box::pin(use_file::complete_input(inner, schema, scope)),
        Node::Wrapped(inner) => Box::pin(wrappers::wrapped(inner, scope)),
    }
}
