//! Retries a model call after a transient error, with exponential backoff.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::host::Live;
use crate::host::ledger::Reservation;
use crate::interpret::{Chat, Event, FailureKind, Stop};
use crate::model::{ModelError, ModelErrorKind as Kind, Reply, Route};

/// The number of retries after a server error or a broken connection.
const RETRIES: u32 = 4;
/// The number of retries after a rate limit. The count restarts whenever the endpoint answers any other request.
const RATE_RETRIES: u32 = 6;
const FIRST_BACKOFF: Duration = Duration::from_millis(400);
/// A longer `Retry-After` fails the call, and the run can be resumed later.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// How often a call has failed.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RetryState {
    errors: u32,
    refusals: u32,
    /// How many requests the endpoint had answered when this call was last rate limited.
    answered: u64,
}

impl Live<'_> {
    /// Tries until there is a reply. `None` if an attempt may have been billed, so that the next needs a new reservation.
    pub(in crate::host) async fn with_retries(
        &self,
        chat: &Chat<'_>,
        route: &Route,
        reservation: &mut Reservation<'_>,
        retries: &mut RetryState,
    ) -> Result<Option<Reply>, Stop> {
        let mut request = Cow::Borrowed(chat.request);
        if let Some(limit) = reservation.limit {
            request.to_mut().max_tokens = Some(limit.tokens);
        }
        #[cfg(feature = "temporal")]
        if let Some(remote_caller) = &self.remote_caller {
            return crate::host::remote_call::dispatch(&**remote_caller, chat.path, &request, reservation, retries)
                .await;
        }
        loop {
            let (error, permit) = match self.attempt(chat, &request, route, reservation).await? {
                Ok(reply) => return Ok(Some(reply)),
                Err(failed) => failed,
            };
            let Some(wait) = retries.wait(&error, route.limiter.answered()) else {
                return Err(failure(&request.model, &error));
            };
            self.retrying(chat, error.message, wait);
            if error.kind == Kind::RateLimited {
                // The limiter applies the backoff to every call to this endpoint, and then releases them in turn.
                permit.refused(wait);
            } else {
                drop(permit);
                tokio::time::sleep(wait).await;
            }
            if error.kind.may_be_billed() {
                return Ok(None);
            }
        }
    }

    pub(super) fn retrying(&self, chat: &Chat<'_>, reason: String, wait: Duration) {
        self.emit(Event::Retrying { path: chat.step.clone(), reason, wait });
    }
}

impl RetryState {
    /// How long to wait before trying again after `error`, if at all.
    pub(in crate::host) fn wait(&mut self, error: &ModelError, answered: u64) -> Option<Duration> {
        let (count, max) = match error.kind {
            Kind::Rejected | Kind::Account | Kind::Unreadable => return None,
            Kind::Unavailable | Kind::Interrupted => (&mut self.errors, RETRIES),
            Kind::RateLimited => {
                if std::mem::replace(&mut self.answered, answered) < answered {
                    self.refusals = 0;
                }
                (&mut self.refusals, RATE_RETRIES)
            }
        };
        *count += 1;
        // Jitter only ever adds to what the server asked for.
        let wait = match error.retry_after {
            Some(asked) => asked.min(2 * LONGEST_WAIT).mul_f64(1.0 + fastrand::f64() / 100.0),
            None => (FIRST_BACKOFF * (1 << (*count - 1))).mul_f64(0.5 + fastrand::f64() / 2.0),
        };
        (*count <= max && wait <= LONGEST_WAIT).then_some(wait)
    }
}

pub(in crate::host) fn failure(model: &str, error: &ModelError) -> Stop {
    let kind = if error.kind == Kind::Account { FailureKind::Account } else { FailureKind::Model };
    let asked = error
        .retry_after
        .filter(|wait| *wait > LONGEST_WAIT)
        .map(|wait| format!("\nIt asks for a wait of {} s.", wait.as_secs()));
    let message = format!("{model}: {}{}", error.message, asked.unwrap_or_default());
    Stop::Failed(kind.failure(message).caused_by(error.clone()))
}
