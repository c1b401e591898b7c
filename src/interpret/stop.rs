//! The four ways in which a node stops without a value.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Question, StepId};
use crate::registry::BoxError;
use crate::source::{Diagnostic, Place};

/// `retry`, `fallback`, `collect`, `bestOf` and the tool loop catch only [`Stop::Failed`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Failed(Failure),
    /// Nothing more can happen here until these are answered.
    Parked(Vec<Question>),
    /// It becomes a failure on leaving the node that owns the cap of this id.
    OverBudget(String, Failure),
    /// The run cannot go on: it was cancelled, its journal failed, or its recording lacks a request.
    Fatal(Failure),
    /// No stop of the run: a false `if`, on its way out through the wrappers of its step.
    Skipped,
}

/// Why a node failed, and which.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    /// What kind of thing went wrong.
    pub kind: FailureKind,
    /// The cause. This is the `error` that a `fallback` sees.
    pub message: String,
    /// The innermost node that it stopped.
    #[serde(skip)]
    pub step: Option<StepId>,
    /// Boxed twice, so that a `Failure` grows by one word.
    #[serde(skip)]
    source: Option<Arc<BoxError>>,
}

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// A model call failed, or its reply was no result.
    Model,
    /// A provider refused the key, the account is spent, or the model does not exist. Nothing handles it.
    Account,
    /// A function or a custom agent failed.
    Function,
    /// An expression could not be evaluated, or a value is not what a node needs.
    Data,
    /// No branch matched, no attempt passed, or a limit on steps was reached.
    Exhausted,
    /// A `timeout` ran out.
    Timeout,
    /// A person said no.
    Rejected,
    /// A person chose not to run an interrupted function again, so no `retry` does.
    Abandoned,
    /// The next call does not fit in a budget.
    Budget,
    /// The run was cancelled.
    Cancelled,
    /// The journal could not be written.
    Journal,
    /// The recording lacks a request.
    Replay,
}

impl FailureKind {
    pub(crate) fn failure(self, message: impl Into<String>) -> Failure {
        Failure { kind: self, message: message.into(), step: None, source: None }
    }

    pub(crate) fn stop(self, message: impl Into<String>) -> Stop {
        Stop::Failed(self.failure(message))
    }
}

/// An expression's or a value's complaint.
impl From<String> for Stop {
    fn from(message: String) -> Self {
        FailureKind::Data.stop(message)
    }
}

impl Stop {
    pub fn failure_mut(&mut self) -> Option<&mut Failure> {
        match self {
            Self::Failed(failure) | Self::OverBudget(_, failure) | Self::Fatal(failure) => Some(failure),
            Self::Parked(_) | Self::Skipped => None,
        }
    }
}

impl Failure {
    /// The error of type `E` that caused this, searching the whole chain of [sources](Error::source).
    ///
    /// A call that got no reply has a [`ModelError`](crate::model::ModelError), and an unusable reply a
    /// [`ReplyError`](super::ReplyError). A Rust function's or a custom agent's error is kept as it was returned.
    /// A failure that was read from a journal or a recording, or that came from a Temporal worker, has no source.
    pub fn cause<E: Error + 'static>(&self) -> Option<&E> {
        sources(self).skip(1).find_map(|error| error.downcast_ref())
    }

    pub(crate) fn caused_by(self, source: impl Into<BoxError>) -> Self {
        Self { source: Some(Arc::new(source.into())), ..self }
    }

    /// The failure of a function that returned `error`. Its message is that of the error and of each of its sources.
    pub(crate) fn of_function(error: BoxError) -> Self {
        let message = sources(&*error).map(ToString::to_string).collect::<Vec<_>>().join(": ");
        FailureKind::Function.failure(message).caused_by(error)
    }

    pub(crate) fn cancelled() -> Self {
        FailureKind::Cancelled.failure("the run was cancelled")
    }

    /// With an excerpt of the file.
    pub(crate) fn diagnostic(&self) -> Diagnostic {
        let Some(step) = &self.step else { return Diagnostic::error(&self.message) };
        let place =
            Place::Field { origin: step.site.origin.clone(), path: String::new(), field: String::new(), word: None };
        let mut diagnostic = Diagnostic::error(format!("{step} failed: {}", self.message)).at(place);
        diagnostic.note = Some(format!("at {}", step.path));
        diagnostic
    }
}

/// `` `draft` (writer) failed at flow.json:4:3 (/flow/input/1): cause``
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step.as_ref().map(|step| (step, step.position())) {
            Some((step, Some(position))) => write!(f, "{step} failed at {position} ({}): ", step.path)?,
            Some((step, None)) => write!(f, "{step} failed at {}: ", step.path)?,
            None => {}
        }
        f.write_str(&self.message)
    }
}

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&***self.source.as_ref()?)
    }
}

/// `error`, and then each error beneath it.
fn sources<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}
