//! Turns a node's compiled templates, counts and wrappers back into short text, for its caption and tags.

use crate::check::tree::{Count, Items, Node, Tools, any_kind, any_wrapper};
use crate::data::text::{count, excerpt};
use crate::expression::{Bound, JsonTemplate, Part, Template};
use crate::flow::Budget;
use crate::render::figure::{Tag, one_line};

/// Texts and lists are cut to this length, which is more than any format shows.
const MAX_TEXT: usize = 200;

/// Gives a compiled value as short text, much as the user wrote it.
pub(super) trait Words {
    fn words(&self) -> String;
}

impl Words for Bound {
    fn words(&self) -> String {
        excerpt(&self.expression.source, MAX_TEXT).into()
    }
}

impl Words for Template {
    fn words(&self) -> String {
        let parts = self.0.iter().take(MAX_TEXT).map(|part| match part {
            Part::Text(text) => excerpt(text, MAX_TEXT).into(),
            Part::Value(bound) => format!("{{{{ {} }}}}", bound.words()),
        });
        parts.collect()
    }
}

impl Words for JsonTemplate {
    fn words(&self) -> String {
        match self {
            Self::Whole(bound) => format!("{{{{ {} }}}}", bound.words()),
            Self::Text(template) => template.words(),
            Self::Array(items) => format!("[{}]", joined(items.iter().map(Self::words))),
            Self::Object(_) => format!("{{{}}}", joined(keys(self))),
            Self::Constant(value) => value.to_string(),
        }
    }
}

impl Words for Count {
    fn words(&self) -> String {
        match self {
            Self::Fixed(number) => number.to_string(),
            Self::Computed(template, ..) => template.words(),
        }
    }
}

fn up_to(max: &Count, noun: &str) -> String {
    match max {
        Count::Fixed(number) => format!("up to {}", count(*number as u64, noun)),
        computed => format!("up to {} {noun}s", computed.words()),
    }
}

impl Words for Budget {
    fn words(&self) -> String {
        let caps = [
            self.usd.map(|usd| format!("${usd}")),
            self.tokens.map(|tokens| count(tokens, "token")),
            self.calls.map(|calls| count(calls, "call")),
        ];
        format!("budget {}", joined(caps.into_iter().flatten()))
    }
}

/// The tag for a wrapper, or for an agent's tools. Other nodes have none.
pub(super) fn tag(node: &Node) -> Option<Tag> {
    let text = match node {
        Node::Timeout(_, limit) => format!("timeout {} s", limit.as_secs_f64()),
        Node::Retry(retry) => format!("retry {}", retry.times.words()),
        Node::Approve(..) => "approve".into(),
        Node::Confirm(..) => "approve first".into(),
        Node::Postprocess(_, steps) => format!("then {}", joined(steps.iter().map(|step| &step.site.agent))),
        Node::Set(_, values) => format!("sets {}", joined(keys(values))),
        Node::Budget(_, budget) => budget.words(),
        Node::If(_, condition) => format!("if {}", condition.words()),
        Node::Agent(agent) if !agent.tools.is_empty() => {
            let names = agent.tools.iter().map(|tools| match tools {
                Tools::One(tool) => &tool.callee.name,
                Tools::Mcp(server, callee) => callee.as_ref().map_or(&server.name, |callee| &callee.name),
            });
            format!("tools: {}", joined(names))
        }
        Node::Context(..) | Node::Fallback(..) | Node::Input(..) | Node::Wrapped(_) | any_kind!() => return None,
    };
    Some(Tag { text: one_line(&text), needs_person: matches!(node, Node::Approve(..) | Node::Confirm(..)) })
}

/// The text to show for a node that has no description.
pub(super) fn detail(node: &Node) -> String {
    let words = match node {
        Node::Agent(agent) => agent.instruction.as_ref().or(agent.system.as_ref()).map(Template::words),
        Node::Function(function) => function.argument.as_deref().map(JsonTemplate::words),
        Node::Custom(custom) => custom.argument.as_ref().map(JsonTemplate::words),
        Node::Value(with) => Some(with.words()),
        Node::Ask(question, _) => question.as_ref().map(Template::words),
        Node::Plan(plan) => Some(plan.goal.words()),
        Node::Use(used) => Some(used.file.clone()),
        Node::Optimize(optimize) => Some(up_to(&optimize.max_attempts, "attempt")),
        Node::BestOf(best_of) => best_of.samples.as_ref().map(|samples| format!("{} samples", samples.words())),
        Node::Graph(graph) => Some(up_to(&graph.max_steps, "step")),
        Node::ForEach(for_each) => {
            let items = match &for_each.items {
                Items::Over(bound) => format!("over {}", bound.words()),
                Items::Described { description, .. } => description.clone(),
                Items::Previous | Items::Matching { .. } => "over previous".into(),
            };
            Some(items + if for_each.state.is_some() { ", in order" } else { "" })
        }
        Node::Sequence(_) | Node::Parallel(_) | Node::OneOf(_) | Node::Dag(_) | Node::Role(_) | any_wrapper!() => None,
    };
    words.unwrap_or_default()
}

fn keys(object: &JsonTemplate) -> Vec<&str> {
    match object {
        JsonTemplate::Object(fields) => fields.iter().map(|(key, _)| &**key).collect(),
        JsonTemplate::Constant(value) => value.as_object().into_iter().flatten().map(|(key, _)| &**key).collect(),
        _ => Vec::new(),
    }
}

fn joined(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    texts
        .into_iter()
        .take(MAX_TEXT)
        .map(|text| excerpt(text.as_ref(), MAX_TEXT).into_owned())
        .collect::<Vec<_>>()
        .join(", ")
}
