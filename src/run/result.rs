//! The result of a run: `Run` and `Error`.

use std::borrow::Cow;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use super::report::Report;
use super::trace_text;
use crate::data::{Data, as_text};
use crate::flow::path_text::path_order;
use crate::interpret::{Failure, Question, Step};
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
        let named = self.steps.iter().filter(|step| step.id.name().is_some()).map(StepRecord::from);
        let (error, steps) = (self.failure.as_ref().map(Failure::to_string), named.collect::<Vec<_>>());
        Report::new(&self.id, self.status, &self.value, &steps, error.as_deref(), self.usage, &self.waiting)
            .serialize(serializer)
    }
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
