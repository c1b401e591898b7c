//! Checks `plan` nodes, and checks the flow that a model writes for one during a run.

use super::names::{Names, Resolved};
use super::tree::{self, Count, Node, Step};
use super::{At, Checker, Has};
use crate::flow::{self, Plan};
use crate::load::load;
use crate::registry::Registry;
use crate::source::{Diagnostics, Source};

/// Checks flows that a model writes for one `plan` node.
pub(crate) struct Planner {
    /// For the prompt: one line that describes each agent or function that the generated flow may use.
    pub catalogue: String,
    at: At,
}

impl Checker<'_> {
    pub(super) fn plan(&mut self, plan: &Plan, at: &At) -> Node {
        if at.names.allowed.is_some() {
            self.error(at, "agent", "a written flow may not have a `plan` of its own");
        }
        if plan.input.trim().is_empty() || plan.agents.is_empty() {
            self.report_missing(at, "a `plan` needs a goal as its `input`, and the `agents` that it may use");
        }
        let lines = plan.agents.iter().enumerate().filter_map(|(index, name)| {
            let meaning = self.lookup(name, at);
            if let Some(Resolved::Function(callee)) = &meaning {
                self.need_callee(callee, at, "agents");
            }
            let kind = match meaning {
                Some(Resolved::Function(callee)) => match &callee.parameters {
                    Some(schema) => format!("a function; its `with` must match {schema}"),
                    None => "a function".into(),
                },
                Some(_) => "an agent".into(),
                None => {
                    self.unknown("agent", name, at, &format!("agents/{index}"));
                    return None;
                }
            };
            // Check a dummy call now, so that its errors and the models and servers it needs are known before the run.
            self.hidden(|checker| checker.node(&flow::agent(name, "…").into(), at));
            let about = self.description_of(name, at).map(|text| format!(": {text}")).unwrap_or_default();
            Some(format!("- `{name}` ({kind}){about}\n"))
        });
        let catalogue = lines.collect();
        let names = Names { allowed: Some(plan.agents.clone()), scope: self.steps.fresh_id(), ..at.names.layer() };
        let planner =
            Planner { catalogue, at: At { names: names.into(), has: Has::default(), rerun_by: None, ..at.clone() } };
        let max_nodes = self.count(plan.max_nodes.as_ref(), 1, at, "max_nodes").unwrap_or(Count::Fixed(20));
        Node::Plan(
            tree::Plan {
                goal: self.template(&plan.input, at, "input"),
                model: self.model(plan.model.as_ref(), at),
                max_nodes,
                planner,
                is_run: plan.run != Some(false),
            }
            .into(),
        )
    }

    /// The description of the agent or function `name`. For an agent without one, the start of its system prompt.
    pub(super) fn description_of(&mut self, name: &str, at: &At) -> Option<String> {
        match self.lookup(name, at)? {
            Resolved::Agent(agent, _) => agent
                .description
                .clone()
                .or_else(|| Some(crate::data::text::excerpt(agent.system.as_ref()?, 300).into())),
            Resolved::Function(callee) => Some(callee.description.clone()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }
}

impl Planner {
    /// The agents and functions that the generated flow may call.
    pub fn allowed(&self) -> &[String] {
        self.at.names.allowed.as_deref().unwrap_or_default()
    }

    /// Loads and checks the flow that a model wrote as `text`.
    pub fn check(&self, text: String, max_nodes: usize, registry: &Registry) -> Result<Step, Diagnostics> {
        let loaded = load(&Source::at(self.at.origin.folder().join("plan.json"), "the written flow".into(), text))?;
        let mut checker = Checker::new(registry);
        checker.add_load_errors(&loaded);
        let root = checker.step(&loaded.flow, &self.at, self.at.path.field("flow"));
        if checker.nodes > max_nodes {
            let message = format!("the flow has {} nodes, and `max_nodes` is {max_nodes}", checker.nodes);
            checker.problems.push(crate::source::Diagnostic::error(message));
        }
        checker.verdict().map(|_| root)
    }
}
