//! Defines how a node stops without a value (failed, parked, over budget or fatal), and the `Failure` type.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Question, StepId};
use crate::data::error::{chain, full_message};
use crate::registry::BoxError;
use crate::source::{Diagnostic, Place};

/// Why a node has no value. `retry`, `fallback`, `collect`, `bestOf` and the tool loop catch only [`Stop::Failed`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Failed(Failure),
    /// The node is suspended until a person answers these questions.
    Parked(Vec<Question>),
    /// The budget with this id ran out. It becomes an ordinary failure at the node that has that budget.
    OverBudget(String, Failure),
    /// The run cannot go on: it was cancelled, its journal failed, or its recording lacks a request.
    Fatal(Failure),
    /// An `if` was false. This is no error: it passes up through the wrappers, and ends at the step.
    Skipped,
}

/// Why a node failed, and which node it was.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    /// What kind of thing went wrong.
    pub kind: FailureKind,
    /// The cause. This is the `error` that a `fallback` sees.
    pub message: String,
    /// The innermost step that failed.
    #[serde(skip)]
    pub step: Option<StepId>,
    /// The underlying error. It is boxed twice, so that it adds only one word to a `Failure`.
    #[serde(skip)]
    source: Option<Arc<BoxError>>,
}

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// A model call failed, or its reply was unusable.
    Model,
    /// A provider refused the key, the account has no credit, or the model does not exist. No handler catches it.
    Account,
    /// A function or a custom agent failed.
    Function,
    /// An expression could not be evaluated, or a value is not what a node needs.
    Data,
    /// No branch matched, no attempt passed, or a limit on steps was reached.
    Exhausted,
    /// A `timeout` ran out.
    Timeout,
    /// A person rejected a call or declined to answer.
    Rejected,
    /// A person chose not to rerun an interrupted function. `retry` does not rerun it either.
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

/// A plain error message, as from an expression, becomes a [`FailureKind::Data`] failure.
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
        chain(self).skip(1).find_map(|error| error.downcast_ref())
    }

    pub(crate) fn caused_by(self, source: impl Into<BoxError>) -> Self {
        Self { source: Some(Arc::new(source.into())), ..self }
    }

    /// The failure of a function that returned `error`. Its message is that of the error and of each of its sources.
    pub(crate) fn of_function(error: BoxError) -> Self {
        FailureKind::Function.failure(full_message(&*error)).caused_by(error)
    }

    pub(crate) fn cancelled() -> Self {
        FailureKind::Cancelled.failure("the run was cancelled")
    }

    /// The failure as a diagnostic, which shows an excerpt of the flow file.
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
