//! Loads a simpliflow file as a `sequence` that sends the same prompts as simpliflow 0.2.1.

use std::collections::HashMap;
use std::ops::Range;

use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::Loader;
use super::fields::{Fields, keys_of};
use crate::flow::{Document, Flow, Wrap, llm, sequence};
use crate::source::{Diagnostic, Origin, Shape, Tree};

const APPROVAL: &str = "require_human_approval_of_response";

/// A simpliflow workflow.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Workflow {
    /// What it does.
    flow_description: Option<String>,
    /// Its agents.
    #[schemars(with = "Vec<SimpliflowAgent>")]
    agents: Vec<Value>,
    /// The address of this schema, for editors.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
}

/// An agent of a simpliflow workflow.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "SimpliflowAgent")]
struct SimpliflowAgent {
    /// Whether it comes first and gets the input.
    head: Option<Flag>,
    /// Its name.
    name_of_agent: String,
    /// What follows "You are a" in its system prompt.
    role_of_agent: String,
    /// Its instruction.
    what_should_agent_do: String,
    /// Whether a person approves its reply.
    require_human_approval_of_response: Option<Flag>,
    /// The function that transforms its reply, or "None".
    postprocessor_function: Option<String>,
    /// The name of the agent after it, or "None".
    next: Option<String>,
}

/// True or false, as a boolean or as text in any case.
#[derive(Clone, Copy, PartialEq, JsonSchema)]
#[schemars(extend("type" = ["boolean", "string"]))]
struct Flag(bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = crate::data::as_text(&Value::deserialize(deserializer)?).trim().to_lowercase();
        text.parse().map(Self).map_err(|_| serde::de::Error::custom("expected \"True\" or \"False\""))
    }
}

struct SimpliflowStep {
    entry: SimpliflowAgent,
    origin: Origin,
    span: Range<usize>,
    next_span: Range<usize>,
}

pub(super) fn recognises(tree: &Tree) -> bool {
    match &tree.shape {
        Shape::Array(items) => items.first().is_some_and(|item| item.entry("name_of_agent").is_some()),
        _ => {
            let has_list = tree.entry("agents").is_some_and(|entry| matches!(entry.value.shape, Shape::Array(_)));
            tree.entry("agent").is_none()
                && tree.entry("flow").is_none()
                && (has_list || tree.entry("flow_description").is_some())
        }
    }
}

pub(super) fn schema(generator: &mut SchemaGenerator) -> Value {
    let mut entry = SimpliflowAgent::json_schema(generator).to_value();
    entry["properties"][format!("{APPROVAL}?")] = entry["properties"][APPROVAL].clone();
    let mut workflow = Workflow::json_schema(generator).to_value();
    generator.definitions_mut().insert(SimpliflowAgent::schema_name().into(), entry);
    workflow["type"] = json!(["object", "array"]);
    workflow["items"] = workflow["properties"]["agents"]["items"].clone();
    workflow
}

impl Loader<'_> {
    pub(super) fn simpliflow(&mut self, tree: Tree) -> Flow {
        let span = tree.span.clone();
        let mut document = Document { origin: Origin(Some((self.source.clone(), span.start))), ..Document::default() };
        let list = if matches!(tree.shape, Shape::Array(_)) {
            Some(tree)
        } else {
            self.fields(tree, "an object").and_then(|mut fields| {
                let list = fields.take("agents");
                document.description = self.record::<Workflow>(fields, &[]).flow_description;
                list.map(|entry| entry.value)
            })
        };
        let items = match list {
            Some(Tree { shape: Shape::Array(items), .. }) if !items.is_empty() => items,
            _ => {
                self.error(&span, "a simpliflow file needs `agents`: a list of one or more");
                return Flow::default();
            }
        };
        let steps = items
            .into_iter()
            .filter_map(|item| self.fields(item, "an agent").map(|fields| self.step(fields)))
            .collect();
        let mut steps = self.in_order(steps);
        if let Some(first) = steps.first_mut() {
            // The first agent has no previous reply, so it gets the input even if it is not marked `head`.
            first.entry.head = Some(Flag(true));
        }
        let mut after_function = false;
        let mut flow = sequence(steps.into_iter().map(|step| compile(step, &mut after_function)));
        flow.meta_mut().origin = document.origin.clone();
        Flow::Document(flow.into(), document.into())
    }

    fn step(&mut self, mut fields: Fields) -> SimpliflowStep {
        if !fields.has(APPROVAL) {
            let variants = fields.entries.iter_mut().filter(|entry| entry.key.strip_suffix('?') == Some(APPROVAL));
            variants.for_each(|entry| entry.key = APPROVAL.into());
        }
        let span = fields.span.clone();
        for key in ["name_of_agent", "role_of_agent", "what_should_agent_do"] {
            // A misspelt key is reported as an unknown key, so it is not also reported as missing.
            let unknown = fields
                .entries
                .iter()
                .map(|entry| &*entry.key)
                .filter(|key| !keys_of::<SimpliflowAgent>().contains(key));
            if !fields.has(key) && crate::data::text::nearest(key, unknown).is_none() {
                self.error(&span, format!("this agent needs `{key}`"));
            }
        }
        let next = fields.entries.iter().find(|entry| entry.key == "next");
        let next_span = next.map_or(&span, |entry| &entry.value.span).clone();
        SimpliflowStep { origin: self.origin(&fields), span, next_span, entry: self.record(fields, &[]) }
    }

    /// Orders the agents by their `next` links. If the links do not reach every agent, keeps the order of the list.
    fn in_order(&mut self, steps: Vec<SimpliflowStep>) -> Vec<SimpliflowStep> {
        let index_of: HashMap<_, _> =
            steps.iter().enumerate().map(|(index, step)| (&*step.entry.name_of_agent, index)).collect();
        let mut at = steps.iter().position(|step| step.entry.head == Some(Flag(true))).unwrap_or(0);
        let mut rank = vec![None; steps.len()];
        for position in 0..steps.len() {
            rank[at] = Some(position);
            let (step, is_last) = (&steps[at], position + 1 == steps.len());
            let (span, problem) = match named(&step.entry.next).map(|next| (next, index_of.get(next))) {
                None if is_last => break,
                None => (&step.span, "the links end here, before every agent has run".into()),
                Some((_, Some(&next))) if rank[next].is_none() => {
                    at = next;
                    continue;
                }
                Some((next, Some(_))) => (&step.next_span, format!("`next` leads back to `{next}`")),
                Some((next, None)) => (&step.next_span, format!("`next` names `{next}`, which is no agent here")),
            };
            let outcome = if is_last { "the flow ends here" } else { "the agents run in the order of the list" };
            self.report(span, Diagnostic::warning(problem)).help(outcome.to_owned());
            if !is_last {
                return steps;
            }
        }
        let mut ranked: Vec<_> = rank.into_iter().zip(steps).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, step)| step).collect()
    }
}

fn compile(SimpliflowStep { entry, origin, .. }: SimpliflowStep, after_function: &mut bool) -> Flow {
    let tail = match (entry.head == Some(Flag(true)), *after_function) {
        (true, _) => "{{ '' if input is none else '- The input is : ' }}{{ '' if input is none else input }}",
        (false, false) => "---{{ previous }}---",
        // A postprocessor may return any type, and simpliflow formats that value as Python's `str` does.
        (false, true) => "---{{ previous | string }}---",
    };
    let call =
        llm(literal(&entry.what_should_agent_do) + tail).system(literal(&format!("You are a {}", entry.role_of_agent)));
    let mut flow = call.name(entry.name_of_agent).context([]);
    flow.meta_mut().origin = origin;
    if entry.require_human_approval_of_response == Some(Flag(true)) {
        flow = flow.approve();
    }
    let function = named(&entry.postprocessor_function);
    *after_function = function.is_some();
    function.into_iter().fold(flow, Wrap::postprocess)
}

fn named(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !name.trim().is_empty() && !name.trim().eq_ignore_ascii_case("none"))
}

/// A template that gives exactly `text`, whatever follows it.
fn literal(text: &str) -> String {
    let escaped = text.replace("{{", "{{ '{{' }}");
    escaped.strip_suffix('{').map_or(escaped.clone(), |start| format!("{start}{{{{ '{{' }}}}"))
}
