//! Checks `sequence`, `parallel`, `oneOf`, `optimize`, `bestOf`, `forEach` and `ask` nodes.

use std::sync::Arc;

use super::tree::{self, Branch, Condition, Count, Guarded, Items, Judge, Node};
use super::{At, Checker};
use crate::expression::Slot;
use crate::flow::{Ask, BestOf, Flow, ForEach, Item, OnError, OnExhausted, OneOf, Optimize, Parallel, Path, Sequence};
use crate::registry::Body;

/// The three ways to give `optimize` or `bestOf` a judge.
struct Judging<'a> {
    criteria: Option<&'a String>,
    /// The name of the field (`until` or `score`), and its expression.
    expression: (&'static str, Option<&'a String>),
    flow: Option<&'a Flow>,
    model: Option<&'a String>,
}

impl Checker<'_> {
    pub(super) fn ask(&mut self, ask: &Ask, at: &At) -> Node {
        Node::Ask(
            ask.input.as_ref().map(|text| self.template(text, at, "input")),
            self.schema(ask.output_schema.as_ref(), at, "output_schema"),
        )
    }

    pub(super) fn sequence(&mut self, sequence: &Sequence, at: &At) -> Node {
        self.not_empty(sequence.input.len(), at);
        Node::Sequence(
            sequence.input.iter().enumerate().map(|(index, flow)| self.step(flow, at, at.path.child(index))).collect(),
        )
    }

    pub(super) fn parallel(&mut self, parallel: &Parallel, at: &At) -> Node {
        self.not_empty(parallel.input.len(), at);
        let concurrency = self.count(parallel.concurrency.as_ref(), 1, at, "concurrency");
        let branches = parallel
            .input
            .iter()
            .enumerate()
            .map(|(index, flow)| self.branch(flow, parallel.on_error, at, at.path.child(index)));
        let (branches, finished): (_, Vec<_>) = branches.unzip();
        self.steps.show(finished.into_iter().flatten());
        Node::Parallel(tree::Parallel { branches, concurrency }.into())
    }

    /// Checks a concurrent branch. Also returns the named nodes that are certain to have finished when the branch has.
    /// They are left hidden, so that sibling branches cannot read them.
    pub(super) fn branch(
        &mut self,
        flow: &Flow,
        on_error: Option<OnError>,
        at: &At,
        path: Path,
    ) -> (Branch, Vec<Slot>) {
        let collects = on_error == Some(OnError::Collect);
        let mark = self.steps.mark();
        let (step, collected) = if collects {
            let optional = at.with(|at| at.is_optional = true);
            let Guarded { inner, digest } = self.guarded(flow, |checker| checker.step(flow, &optional, path));
            (inner, Some(digest))
        } else {
            (self.step(flow, at, path), None)
        };
        let mut finished = self.steps.hide(mark);
        finished.retain(|slot| !collects || Some(*slot) == step.slot);
        (Branch { step, collected }, finished)
    }

    pub(super) fn one_of(&mut self, one_of: &OneOf, at: &At) -> Node {
        self.not_empty(one_of.input.len(), at);
        let inside = at.with(|at| at.is_optional = true);
        let mut has_default = false;
        let branches = one_of.input.iter().enumerate().map(|(index, branch)| {
            let here =
                at.with(|here| (here.origin, here.path) = (branch.flow.meta().origin.clone(), at.path.child(index)));
            let (condition, flow) = match (&branch.flow, &branch.when) {
                (Flow::If(inner, expression), when) => {
                    if when.is_some() {
                        self.error(&here, "when", "a branch has `when` or `if`, not both");
                    }
                    (Condition::If(self.expression(expression, &here, "if")), &**inner)
                }
                (flow, Some(when)) => (Condition::When(self.template(when, &here, "when")), flow),
                (flow, None) => {
                    if std::mem::replace(&mut has_default, true) {
                        self.report_missing(
                            &here,
                            "this branch needs `when` or `if`, since an earlier one is the default",
                        );
                    }
                    (Condition::Otherwise, flow)
                }
            };
            (condition, self.hidden(|checker| checker.step(flow, &inside, here.path)))
        });
        let branches: Vec<_> = branches.collect();
        let asks_model = branches.iter().any(|(condition, _)| matches!(condition, Condition::When(_)));
        let model = if asks_model { self.model(one_of.model.as_ref(), at) } else { String::new() };
        Node::OneOf(tree::OneOf { branches, model }.into())
    }

    pub(super) fn optimize(&mut self, optimize: &Optimize, at: &At) -> Node {
        let max_attempts =
            self.count(optimize.max_iterations.as_ref(), 1, at, "max_iterations").unwrap_or(Count::Fixed(3));
        let inside = at.with(|at| at.has.attempt = true);
        let rerun_by = if matches!(max_attempts, Count::Fixed(1)) { at.rerun_by } else { Some("`optimize`") };
        let body = self.step(&optimize.input, &At { rerun_by, ..inside.clone() }, at.path.field("input"));
        let Optimize { criteria, until, judge, model, .. } = optimize;
        let mut judge = self.judge(
            Judging {
                criteria: criteria.as_ref(),
                expression: ("until", until.as_ref()),
                flow: judge.as_ref(),
                model: model.as_ref(),
            },
            &inside,
        );
        if let Judge::Flow(step) = &mut judge {
            judge_by_exit_status(&mut step.body);
        }
        Node::Optimize(
            tree::Optimize { body, judge, max_attempts, yields_last: optimize.on_exhausted == Some(OnExhausted::Last) }
                .into(),
        )
    }

    pub(super) fn best_of(&mut self, best_of: &BestOf, at: &At) -> Node {
        self.not_empty(best_of.input.len(), at);
        let samples = self.count(best_of.n.as_ref(), 1, at, "n");
        match (best_of.input.len(), &samples) {
            (1, None) => {
                _ = self
                    .warning(at, "", "there is only one candidate")
                    .help("give several, or `n` to take samples of this one".to_owned())
            }
            (2.., Some(_)) => _ = self.error(at, "n", "`n` goes with one node, not with a list of them"),
            _ => {}
        }
        let candidates = self.guarded_children(&best_of.input, at);
        let BestOf { criteria, score, judge, model, .. } = best_of;
        let judge = self.judge(
            Judging {
                criteria: criteria.as_ref(),
                expression: ("score", score.as_ref()),
                flow: judge.as_ref(),
                model: model.as_ref(),
            },
            at,
        );
        Node::BestOf(tree::BestOf { candidates, samples, judge }.into())
    }

    fn judge(
        &mut self,
        Judging { criteria, expression: (key, expression), flow, model }: Judging<'_>,
        at: &At,
    ) -> Judge {
        let with_output = at.with(|at| at.has.output = true);
        let mut judges = [
            criteria.map(|text| Judge::Criteria {
                criteria: self.template(text, at, "criteria"),
                model: self.model(model, at),
            }),
            expression.map(|source| Judge::Expression(self.expression(source, &with_output, key))),
            flow.map(|flow| Judge::Flow(self.hidden(|checker| checker.step(flow, at, at.path.field("judge"))))),
        ]
        .into_iter()
        .flatten();
        let (first, second) = (judges.next(), judges.next());
        if second.is_some() {
            self.error(
                at,
                if flow.is_some() { "judge" } else { key },
                format!("give only one of `criteria`, `{key}` and `judge`"),
            );
        }
        first.unwrap_or_else(|| {
            self.report_missing(at, format!("this node needs `criteria`, `{key}` or `judge`"));
            Judge::Expression(self.expression("none", at, key))
        })
    }

    pub(super) fn for_each(&mut self, for_each: &ForEach, at: &At) -> Node {
        if for_each.over.is_some() && for_each.item.is_some() {
            self.error(at, "item", "give `over` or `item`, not both");
        }
        let items = match (&for_each.over, &for_each.item) {
            (Some(source), _) => Items::Over(self.expression(source, at, "over")),
            (None, Some(Item::Description(text))) => {
                Items::Described { description: text.clone(), model: self.model(for_each.model.as_ref(), at) }
            }
            (None, Some(Item::Schema(schema))) => {
                // No model is needed if `previous` already matches.
                let model = self.model_name(for_each.model.as_ref(), at);
                if !model.is_empty() {
                    self.need_model(&model, at, "item");
                }
                self.schema(Some(&schema.clone().into()), at, "item")
                    .map_or(Items::Previous, |schema| Items::Matching { schema, model })
            }
            (None, None) => Items::Previous,
        };
        let concurrency = self.count(for_each.concurrency.as_ref(), 1, at, "concurrency").unwrap_or(Count::Fixed(16));
        let state = self.state(for_each.state.as_ref(), at);
        let inside = at.with(|at| at.has.item = true).with_state(state.is_some());
        let (body, _) = self.branch(&for_each.input, for_each.on_error, &inside, at.path.field("input"));
        Node::ForEach(tree::ForEach { body, items, concurrency, state }.into())
    }

    pub(super) fn state(
        &mut self,
        state: Option<&serde_json::Value>,
        at: &At,
    ) -> Option<crate::expression::JsonTemplate> {
        let state = state?;
        if !state.is_object() && !state.as_str().is_some_and(|text| text.contains("{{")) {
            self.error(at, "state", "`state` must be an object");
        }
        Some(self.json(state, at, "state"))
    }

    pub(super) fn not_empty(&mut self, nodes: usize, at: &At) {
        if nodes == 0 {
            self.report_missing(at, "this node's `input` has no nodes");
        }
    }
}

/// If `judge` is a command with no `output_schema`, makes its exit status the verdict: 0 passes the attempt.
fn judge_by_exit_status(judge: &mut Node) {
    if let Node::Function(function) = judge.source_mut()
        && let (Body::Command(command), None) = (&function.callee.body, &function.callee.output)
    {
        Arc::make_mut(&mut function.callee).body = Body::Verdict(command.clone());
    }
}
