//! Defines the error of a model call that gave no reply, and the kinds that decide whether it is retried.

use std::time::Duration;

/// A failed attempt at a model call.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    /// The kind of error, which decides whether the call is retried.
    pub kind: ModelErrorKind,
    /// The cause, for a person.
    pub message: String,
    /// How long the provider asked us to wait.
    pub retry_after: Option<Duration>,
}

/// Decides whether a call is tried again, and whether the attempt may have been billed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// This one request is at fault, as when it is too large. Not tried again.
    Rejected,
    /// A bad key, an account with no credit or a model that does not exist: no other call would work either. It stops a
    /// batch, and no `retry` or `fallback` handles it.
    Account,
    /// Too many requests. Tried again, more slowly.
    RateLimited,
    /// The server is down or overloaded, and did no work. Tried again.
    Unavailable,
    /// The reply was lost on the way, so it may have been billed. Tried again.
    Interrupted,
    /// A reply came, so it may have been billed, but it cannot be read. Not tried again.
    Unreadable,
}

impl ModelErrorKind {
    pub(crate) fn may_be_billed(self) -> bool {
        matches!(self, Self::Interrupted | Self::Unreadable)
    }
}

impl ModelError {
    /// An error with no waiting time.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }
}
