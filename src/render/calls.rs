//! Computes an upper bound on the number of model calls that a flow can make, without running it.

use crate::check::Checked;
use crate::check::tree::{Condition, Count, Graph, Items, Judge, Node, Route, Step, Tools};
use crate::limits::{REPAIRS, with_stack};
use crate::registry::Callee;
use crate::registry::builtin::Builtin;

/// A count with no bound, because the data or a person decides it. Sums and products saturate to this value, except
/// that zero times it is zero.
const UNKNOWN: u64 = u64::MAX;
/// The most calls that one structured reply can take: the first, and each repair.
const VERDICT: u64 = 1 + REPAIRS as u64;

/// The most model calls that `flow` can make, or `None` if there is no bound. Tool rounds, `retry` and repairs of
/// invalid replies count. A request that is resent after a provider's error counts once.
pub(crate) fn max_calls(flow: &Checked) -> Option<u64> {
    Some(MaxCalls::step(&flow.root).capped(flow.budget.calls).calls).filter(|calls| *calls != UNKNOWN)
}

/// The bound for one part of a flow.
#[derive(Clone, Copy, Default)]
struct MaxCalls {
    calls: u64,
    /// Whether this part may ask a person. An answer resets a graph's count of steps, so `max_steps` is then no bound.
    asks: bool,
}

impl MaxCalls {
    fn step(step: &Step) -> Self {
        Self::node(&step.body)
    }

    fn node(node: &Node) -> Self {
        with_stack(|| match node {
            Node::Agent(agent) => {
                let rounds = if agent.tools.is_empty() { 0 } else { agent.max_tool_rounds as u64 };
                // A tool call that is written as text gets repair calls, as a reply that fails its schema does.
                let is_repaired = agent.output.is_some() || !agent.tools.is_empty();
                let own = Self::of(rounds.saturating_add(if is_repaired { VERDICT } else { 1 }));
                let tools = agent.tools.iter().map(|tools| match tools {
                    Tools::One(tool) => Self::function(&tool.callee).times(UNKNOWN),
                    Tools::Mcp(_, Some(callee)) => Self::function(callee),
                    Tools::Mcp(server, None) => Self { calls: 0, asks: server.spec.approve },
                });
                tools.fold(own, Self::and)
            }
            Node::Function(function) => Self::function(&function.callee),
            Node::Custom(_) | Node::Plan(_) => Self::of(UNKNOWN),
            Node::Ask(..) => Self { calls: 0, asks: true },
            Node::OneOf(one_of) => {
                let is_judged = one_of.branches.iter().any(|(condition, _)| matches!(condition, Condition::When(_)));
                let branches = one_of.branches.iter().map(|(_, step)| Self::step(step));
                branches.fold(Self::default(), Self::or).and(Self::of(VERDICT * u64::from(is_judged)))
            }
            Node::Optimize(optimize) => {
                Self::step(&optimize.body).and(Self::judge(&optimize.judge)).times(number(&optimize.max_attempts))
            }
            Node::BestOf(best_of) => Self::all(best_of.candidates.iter().map(|candidate| &candidate.inner))
                .times(best_of.samples.as_ref().map_or(1, number))
                .and(Self::judge(&best_of.judge)),
            Node::ForEach(for_each) => {
                let splits = matches!(for_each.items, Items::Described { .. } | Items::Matching { .. });
                Self::step(&for_each.body.step).times(UNKNOWN).and(Self::of(VERDICT * u64::from(splits)))
            }
            Node::Graph(graph) => Self::graph(graph),
            Node::Retry(retry) => Self::node(&retry.body.inner).times(number(&retry.times).saturating_add(1)),
            Node::Approve(inner, _) => Self { asks: true, ..Self::node(inner).times(UNKNOWN) },
            Node::Confirm(inner, _) => Self { asks: true, ..Self::node(inner) },
            Node::Budget(inner, budget) => Self::node(inner).capped(budget.calls),
            // Every other kind of node runs each of its children at most once.
            Node::Value(_)
            | Node::Sequence(_)
            | Node::Parallel(_)
            | Node::Dag(_)
            | Node::Use(_)
            | Node::Role(_)
            | Node::Context(..)
            | Node::Timeout(..)
            | Node::Fallback(..)
            | Node::Postprocess(..)
            | Node::Set(..)
            | Node::If(..)
            | Node::Input(..)
            | Node::Wrapped(_) => {
                let parts = node.parts().into_iter().map(|(_, step)| step);
                node.inner().map(Self::node).unwrap_or_default().and(Self::all(parts))
            }
        })
    }

    fn function(callee: &Callee) -> Self {
        let embeds = callee.builtin().is_some_and(Builtin::is_embedding);
        Self { calls: embeds.into(), asks: callee.needs_approval }
    }

    fn judge(judge: &Judge) -> Self {
        match judge {
            Judge::Criteria { .. } => Self::of(VERDICT),
            Judge::Expression(_) => Self::default(),
            Judge::Flow(flow) => Self::step(flow),
        }
    }

    fn graph(graph: &Graph) -> Self {
        let each: Vec<_> = graph.nodes.iter().map(|(step, _)| Self::step(step)).collect();
        let costliest = each.iter().copied().fold(Self::default(), Self::or);
        let by_steps = costliest.times(if costliest.asks { UNKNOWN } else { number(&graph.max_steps) });
        let leads_on = |(index, (_, route)): (usize, &(Step, Route))| match route {
            Route::To(next) => next.is_none_or(|next| next > index),
            Route::Choice(choice) => choice.actions.values().flatten().all(|next| *next > index),
            Route::Back(_) => false,
        };
        // If no route leads back, each node runs at most once.
        let runs_once = graph.nodes.iter().enumerate().all(leads_on);
        by_steps.capped(runs_once.then(|| each.into_iter().fold(Self::default(), Self::and).calls))
    }

    fn of(calls: u64) -> Self {
        Self { calls, asks: false }
    }

    fn all<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Self {
        steps.into_iter().map(Self::step).fold(Self::default(), Self::and)
    }

    fn and(self, other: Self) -> Self {
        Self { calls: self.calls.saturating_add(other.calls), asks: self.asks || other.asks }
    }

    fn or(self, other: Self) -> Self {
        Self { calls: self.calls.max(other.calls), asks: self.asks || other.asks }
    }

    fn times(self, times: u64) -> Self {
        Self { calls: self.calls.saturating_mul(times), ..self }
    }

    fn capped(self, cap: Option<u64>) -> Self {
        Self { calls: self.calls.min(cap.unwrap_or(UNKNOWN)), ..self }
    }
}

fn number(count: &Count) -> u64 {
    if let Count::Fixed(number) = count { *number as u64 } else { UNKNOWN }
}
