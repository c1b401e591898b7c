//! Splits a model call for Temporal: the workflow keeps the budgets, and an activity sends the request.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::Live;
pub(crate) use super::call::RetryState;
use super::call::failure;
use super::ledger::Reservation;
use crate::flow::Path;
use crate::interpret::{Chat, ReplyDisposition, Stop};
use crate::model::{ModelError, ModelErrorKind, Reply, Request, Usage};

/// Runs [`Live::call_reserved`] remotely.
pub(crate) trait RemoteCaller: Send + Sync {
    /// Sends the request. An error means that no result came back, and says why.
    fn send<'a>(
        &'a self,
        path: &'a Path,
        request: &'a Request,
        retries: RetryState,
    ) -> BoxFuture<'a, Result<Attempted, String>>;
}

/// The outcome of the attempts that were made under one budget reservation.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempted {
    /// The reply, or `None` if the call must be retried under a new reservation.
    reply: Result<Option<Reply>, Stop>,
    usage: Usage,
    is_metered: bool,
    #[serde(rename = "setbacks")]
    retries: RetryState,
}

impl Attempted {
    pub fn not_sent(stop: Stop) -> Self {
        Self { reply: Err(stop), usage: Usage::NOTHING, is_metered: true, retries: RetryState::default() }
    }
}

pub(super) async fn dispatch(
    remote_caller: &dyn RemoteCaller,
    path: &Path,
    request: &Request,
    reservation: &mut Reservation<'_>,
    retries: &mut RetryState,
) -> Result<Option<Reply>, Stop> {
    reservation.sending().await?;
    match remote_caller.send(path, request, *retries).await {
        Ok(attempted) => {
            (reservation.usage, reservation.is_metered) = (attempted.usage, attempted.is_metered);
            *retries = attempted.retries;
            attempted.reply
        }
        // The remote call was lost. Treat it like a broken connection, because it may have been billed.
        Err(cause) => {
            let error = ModelError::new(ModelErrorKind::Interrupted, cause);
            retries.wait(&error, 0).map(|_| None).ok_or_else(|| failure(&request.model, &error))
        }
    }
}

impl Live<'_> {
    /// Makes a call for which room has been reserved elsewhere.
    pub async fn call_reserved(
        &self,
        path: &Path,
        request: &Request,
        mut retries: RetryState,
    ) -> Result<Attempted, Stop> {
        let (caps, repaired, timers) = Default::default();
        let chat = Chat {
            path,
            step: path,
            request,
            caps,
            width: 1,
            repaired,
            timers,
            disposition: &|_| ReplyDisposition::Accepted,
        };
        let route = self.route_of(&chat)?;
        let mut reservation = self.ledger.no_reservation();
        let reply = self.with_retries(&chat, &route, &mut reservation, &mut retries).await;
        Ok(Attempted { reply, usage: reservation.usage, is_metered: reservation.is_metered, retries })
    }
}
