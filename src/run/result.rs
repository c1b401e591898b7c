//! The result of a run: `Run`, `Error`, and the JSON report that `--json` prints.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::trace_text;
use crate::data::{Data, as_text};
use crate::flow::path_text::path_order;
use crate::interpret::{Failure, Outcome, Question, Step};
use crate::journal::{Status, StepRecord};
use crate::model::Usage;
use crate::source::{Diagnostic, Diagnostics};

/// A run that has stopped. It serialises to what `nestflow run --json` prints.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Run {
    /// The run's id, by which it is resumed or shown.
    pub id: String,
    /// How it stopped.
    pub status: Status,
    /// The flow's value, or null if it has none yet.
    pub value: Data,
    /// Every step that ended, in the order that they did.
    pub steps: Vec<Step>,
    /// What it has used, resumes included.
    pub usage: Usage,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// What it waits for.
    pub waiting: Vec<Question>,
}

impl Run {
    /// The value as a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.value.parse()
    }

    /// The value: a string as it is, anything else as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        as_text(&self.value)
    }

    /// The node called `name`. If it ran more than once, its last item or attempt.
    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().filter(|step| step.id.name() == Some(name)).max_by_key(precedence)
    }

    /// The steps and their values as a tree, with no times, in an order that timing cannot change: for snapshots.
    pub fn trace(&self) -> String {
        trace_text::text(&self.steps)
    }
}

/// Ranks steps that share a name. The greatest is reported: the last by path, preferring the flow's own file to a used
/// one.
fn precedence(step: &&Step) -> (bool, Vec<(usize, usize)>) {
    (!step.id.site.is_used, path_order(&step.id.path.to_string()))
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut named: Vec<_> = self.steps.iter().filter(|step| step.id.name().is_some()).collect();
        let mut steps = named_steps(named.iter().copied().map(StepRecord::from));
        let is_notable = |step: &Step| step.cached || !step.tools.is_empty();
        let notable: HashSet<_> = named.iter().filter(|step| is_notable(step)).map(|step| step.id.name()).collect();
        named.retain(|step| notable.contains(&step.id.name()));
        named.sort_by_cached_key(precedence);
        let last: HashMap<_, _> = named.into_iter().filter_map(|step| Some((step.id.name()?, step))).collect();
        for (name, step) in last.into_iter().filter(|(_, step)| is_notable(step)) {
            steps[name]["cached"] = step.cached.into();
            steps[name]["tools"] = json!(step.tools);
        }
        let error = self.failure.as_ref().map(Failure::to_string);
        report(&self.id, self.status, &self.value, steps, error, self.usage, &self.waiting).serialize(serializer)
    }
}

/// What `--json` prints.
pub(crate) fn report(
    id: &str,
    status: Status,
    output: &Value,
    steps: IndexMap<String, Value>,
    error: Option<String>,
    usage: Usage,
    waiting: &[Question],
) -> Value {
    let waiting: Vec<_> =
        waiting.iter().map(|question| json!({ "id": question.id, "value": question.value })).collect();
    json!({ "run": id, "status": status, "output": output, "steps": steps, "error": error, "usage": usage, "waiting": waiting })
}

/// Each name's last value, and the usage of all its runs. A name in the flow's own file hides one in a used file.
pub(crate) fn named_steps(steps: impl Iterator<Item = StepRecord>) -> IndexMap<String, Value> {
    let mut steps: Vec<_> = steps.collect();
    steps.sort_by_cached_key(|step| (step.is_used, path_order(&step.path)));
    let mut named = IndexMap::<String, (Option<Data>, Usage, bool)>::new();
    for StepRecord { name, outcome, usage, is_used, .. } in steps {
        let Some(name) = name else { continue };
        let (value, total, was_used) = named.entry(name).or_insert((None, Usage::default(), is_used));
        if *was_used == is_used {
            *value = if let Outcome::Value(value) = outcome { Some(value) } else { None };
            *total += usage.unwrap_or_default();
        }
    }
    named.into_iter().map(|(name, (value, usage, _))| (name, json!({ "value": value, "usage": usage }))).collect()
}

/// Why a run gave no value.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The flow, its input or an option is wrong. Nothing was spent.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// A node failed, and nothing handled it. [`Run::failure`] says which and why.
    #[error("{}", .0.failure.as_ref().map(Failure::to_string).unwrap_or_default())]
    Failed(Box<Run>),
    /// It needs the answers to [`Run::waiting`].
    #[error("the run waits for a person at {}; give it `on_question`, or a `store` to resume it from", .0.waiting.first().map_or("", |question| &question.path))]
    Waiting(Box<Run>),
}

impl Error {
    /// The run as far as it got, if it started.
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Invalid(_) => None,
            Self::Failed(run) | Self::Waiting(run) => Some(run),
        }
    }

    /// Why a node failed, if that is what ended the run.
    pub fn failure(&self) -> Option<&Failure> {
        self.run()?.failure.as_ref()
    }

    /// The error of type `E` that made the run fail. See [`Failure::cause`].
    pub fn cause<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.failure()?.cause()
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(Diagnostic::error(message).into())
    }
}

/// As [`Display`](fmt::Display), so that `?` in `main` and `unwrap` print the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Invalid(diagnostics) = self { fmt::Debug::fmt(diagnostics, f) } else { fmt::Display::fmt(self, f) }
    }
}
