//! Runs `retry` and `fallback`, and catches failures for every other handler. A handled failure is journalled, so a
//! resumed run takes it from the journal without entering the failed node again.

use std::time::Duration;

use super::effect::Handled;
use super::scope::{Chain, Meter, Scope};
use super::state::{State, Writes};
use super::{Event, Failure, FailureKind, NodeResult, Stop, node, step};
use crate::check::tree::{Guarded, Node, Retry, Step};
use crate::data::{Data, Digest};
use crate::flow::{Path, Segment};

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// Isolates one try of a node. If the try fails, its state writes and its turn in a graph are discarded.
pub(super) struct FailureScope<'a> {
    outer: Scope<'a>,
    path: Path,
    definition: Digest,
    meters: Chain<'a, Meter>,
    state: Option<State>,
}

/// A failure that has not been handled yet.
pub(super) struct Caught {
    handled: Handled,
    path: Path,
    /// The digest to journal the failure under, or `None` if the failure was read from the journal.
    digest: Option<Digest>,
}

impl<'a> FailureScope<'a> {
    /// `path` names the try, and `definition` is the digest of what is tried.
    pub fn new(outer: Scope<'a>, path: Path, definition: Digest) -> Self {
        Self {
            outer,
            path,
            definition,
            meters: Chain { head: Meter::default(), tail: Some(outer.meters) },
            state: outer.state.map(State::fork),
        }
    }

    /// The scope to make the try in.
    pub fn scope(&self) -> Scope<'_> {
        Scope { meters: &self.meters, state: self.state.as_ref(), ..self.outer }
    }

    pub async fn catch<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<Result<T, Caught>, Stop> {
        let digest = || Digest::of(&(self.definition, self.outer.run.input_digest(), self.outer.previous));
        if let Some(handled) = self.outer.run.host.recall(&self.path, &digest) {
            self.outer.tally(|tally| {
                tally.usage += handled.usage;
                tally.was_answered |= handled.was_answered;
            });
            return Ok(Err(self.caught(handled, None)));
        }
        let result = work.await;
        let mut tally = self.meters.head.lock();
        self.outer.meters.head.lock().tools.append(&mut tally.tools);
        match result {
            // A bad key or a retired model is not handled, or every row and item would silently take its fallback.
            Err(Stop::Failed(failure)) if failure.kind != FailureKind::Account => {
                let handled = Handled { failure, usage: tally.usage, was_answered: tally.was_answered };
                Ok(Err(self.caught(handled, Some(digest()))))
            }
            other => {
                Writes::of(&self.state).merge_into(self.outer.state);
                other.map(Ok)
            }
        }
    }

    fn caught(&self, handled: Handled, digest: Option<Digest>) -> Caught {
        self.outer.turn.inspect(|turn| *turn.agent_turn.lock() = None);
        Caught { handled, path: self.path.clone(), digest }
    }
}

impl Caught {
    pub fn message(&self) -> &str {
        &self.handled.failure.message
    }

    /// Journals the failure as handled, and returns it for the handler.
    pub fn handle(self, scope: Scope<'_>) -> Result<Failure, Stop> {
        self.remember(scope).map(|()| self.handled.failure)
    }

    /// Journals the failure before it is known whether it will be handled. `forget` undoes this.
    pub fn remember(&self, scope: Scope<'_>) -> Result<(), Stop> {
        self.digest.map_or(Ok(()), |digest| scope.run.host.remember(&self.path, digest, &self.handled))
    }

    pub fn forget(&self, scope: Scope<'_>) -> Result<(), Stop> {
        scope.run.host.forget(&self.path)
    }

    /// Returns the failure without journalling it, so that a resumed run tries the node again.
    pub fn unhandled(self) -> Failure {
        self.handled.failure
    }
}

pub(super) async fn retry(retry: &Retry, scope: Scope<'_>) -> NodeResult {
    let times = scope.count(&retry.times)?;
    let path = |number| scope.path.join(Segment::Turn("try", number));
    for number in 1..=times {
        let guard = FailureScope::new(scope, path(number).field("retry"), retry.body.digest);
        let here = path(number);
        let caught = match guard.catch(node(&retry.body.inner, guard.scope().at(&here))).await? {
            Ok(value) => return Ok(value),
            Err(caught) if caught.handled.failure.kind == FailureKind::Abandoned => {
                return Err(Stop::Failed(caught.unhandled()));
            }
            Err(caught) => caught,
        };
        let is_fresh = caught.digest.is_some();
        let reason = caught.handle(scope)?.message;
        let wait = retry.wait.saturating_mul(1 << (number - 1).min(30)).min(LONGEST_BACKOFF.max(retry.wait));
        scope.emit(|| Event::Retrying { path: scope.step.path.clone(), reason, wait });
        if is_fresh {
            scope.run.host.wait(&guard.path, wait, None).await;
        }
    }
    node(&retry.body.inner, scope.at(&path(times + 1))).await
}

pub(super) async fn fallback(first: &Guarded<Node>, other: &Step, scope: Scope<'_>) -> NodeResult {
    let path = scope.path.field("fallback");
    let guard = FailureScope::new(scope, path.clone(), first.digest);
    let error = match guard.catch(node(&first.inner, guard.scope())).await? {
        Ok(value) => return Ok(value),
        Err(caught) => Data::from(caught.handle(scope)?.message),
    };
    step::step(other, Scope { error: Some(&error), ..scope }, path).await?.ok_or(Stop::Skipped)
}
