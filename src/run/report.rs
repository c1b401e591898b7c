//! The JSON summary of a run. `--json`, the HTTP API and Temporal all give this one shape.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::data::Data;
use crate::flow::path_text::path_order;
use crate::interpret::{Outcome, Question, ToolUse};
use crate::journal::{Status, StepRecord};
use crate::model::Usage;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    run: &'a str,
    status: Status,
    output: &'a Value,
    steps: IndexMap<&'a str, NamedStep<'a>>,
    error: Option<&'a str>,
    usage: Usage,
    waiting: Vec<Waiting<'a>>,
}

/// The last value of the steps that have one name, and the usage of them all.
#[derive(Default, Serialize)]
struct NamedStep<'a> {
    value: Option<&'a Data>,
    usage: Usage,
    /// Left out unless the step was cached or called a tool.
    #[serde(flatten)]
    details: Option<Details<'a>>,
    #[serde(skip)]
    is_used: bool,
}

#[derive(Serialize)]
struct Details<'a> {
    cached: bool,
    tools: &'a [ToolUse],
}

#[derive(Serialize)]
struct Waiting<'a> {
    id: &'a str,
    value: &'a Data,
}

impl<'a> Report<'a> {
    pub fn new(
        run: &'a str,
        status: Status,
        output: &'a Value,
        steps: impl IntoIterator<Item = &'a StepRecord>,
        error: Option<&'a str>,
        usage: Usage,
        waiting: &'a [Question],
    ) -> Self {
        let waiting = waiting.iter().map(|question| Waiting { id: &question.id, value: &question.value }).collect();
        Self { run, status, output, steps: by_name(steps), error, usage, waiting }
    }
}

/// A name in the flow's own file hides the same name in a used file.
fn by_name<'a>(steps: impl IntoIterator<Item = &'a StepRecord>) -> IndexMap<&'a str, NamedStep<'a>> {
    let mut steps: Vec<_> = steps.into_iter().filter_map(|step| Some((step.name.as_deref()?, step))).collect();
    steps.sort_by_cached_key(|(_, step)| (step.is_used, path_order(&step.path)));
    let mut named = IndexMap::new();
    for (name, StepRecord { outcome, usage, is_used, tools, cached, .. }) in steps {
        let entry = named.entry(name).or_insert(NamedStep { is_used: *is_used, ..NamedStep::default() });
        if entry.is_used == *is_used {
            entry.value = if let Outcome::Value(value) = outcome { Some(value) } else { None };
            entry.usage += usage.unwrap_or_default();
            entry.details = (*cached || !tools.is_empty()).then_some(Details { cached: *cached, tools });
        }
    }
    named
}
