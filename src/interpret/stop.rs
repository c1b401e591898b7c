//! The four ways in which a node stops without a value.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Question, StepId};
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
        Failure { kind: self, message: message.into(), step: None }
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

impl std::error::Error for Failure {}
