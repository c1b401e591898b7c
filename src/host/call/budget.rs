//! Makes a model call within its budgets, and retries with a higher token limit if the budget's limit cut the reply
//! off.

use std::time::Duration;

use tracing::Instrument;

use super::{RetryState, span};
use crate::host::Live;
use crate::host::ledger::{Limit, Reservation};
use crate::interpret::{Chat, FailureKind, ReplyDisposition, Stop};
use crate::model::{Finish, Reply, Route};

/// A reply that was cut off by the token limit that a budget set.
struct CutOff {
    reply: Reply,
    limit: u64,
}

impl Live<'_> {
    /// The reply, and its reservation, which is settled when it is dropped.
    pub(super) async fn within_budget<'a>(
        &'a self,
        chat: &'a Chat<'a>,
        route: &Route,
    ) -> Result<(Reply, Reservation<'a>), Stop> {
        let span = span::open(chat.request, route);
        let (mut retries, mut cut_off) = (RetryState::default(), None::<Box<CutOff>>);
        let result = loop {
            let mut reservation = match self.ledger.reserve(chat, route, cut_off.as_ref().map(|cut| cut.limit)).await {
                Ok(reservation) => reservation,
                Err(stop) => break self.accept_truncated(cut_off, stop, chat),
            };
            let attempts = self.with_retries(chat, route, &mut reservation, &mut retries);
            let reply = match attempts.instrument(span.clone()).await {
                Ok(Some(reply)) => reply,
                Ok(None) => continue,
                // A model with an unknown maximum may reject a raised token limit. Fall back on the cut-off reply.
                Err(stop) if is_above_usual(&reservation, route) => break self.accept_truncated(cut_off, stop, chat),
                Err(stop) => break Err(stop),
            };
            reservation.note_length(chat, &reply);
            match reservation.limit.filter(|_| reply.finish == Finish::Length) {
                Some(Limit { set_by: Some(cap), .. }) if (chat.disposition)(&reply) == ReplyDisposition::Failed => {
                    drop(reservation);
                    break Err(self.ledger.exhausted(cap));
                }
                Some(Limit { tokens, set_by: None }) if may_be_longer(&reply, tokens, cut_off.as_deref(), route) => {
                    self.retrying(
                        chat,
                        format!("the reply needs more than its {tokens} tokens of the budget"),
                        Duration::ZERO,
                    );
                    cut_off = Some(CutOff { reply, limit: tokens }.into());
                }
                _ => break Ok((reply, reservation)),
            }
        };
        span::record(&span, result.as_ref().map(|(reply, _)| reply));
        result
    }

    /// Returns the cut-off reply if no longer one can be had and the node accepts it. Otherwise returns `stop`.
    fn accept_truncated(
        &self,
        cut_off: Option<Box<CutOff>>,
        stop: Stop,
        chat: &Chat<'_>,
    ) -> Result<(Reply, Reservation<'_>), Stop> {
        let is_about_room = match &stop {
            Stop::OverBudget(..) => true,
            Stop::Failed(failure) => failure.kind == FailureKind::Model,
            _ => false,
        };
        let accepted =
            cut_off.filter(|cut| is_about_room && (chat.disposition)(&cut.reply) != ReplyDisposition::Failed);
        accepted.map(|cut| (cut.reply, self.ledger.no_reservation())).ok_or(stop)
    }
}

fn is_above_usual(reservation: &Reservation<'_>, route: &Route) -> bool {
    reservation.limit.is_some_and(|limit| limit.tokens > route.output_limits.usual)
}

/// Whether a higher limit than `limit` could give more of `reply`.
fn may_be_longer(reply: &Reply, limit: u64, before: Option<&CutOff>, route: &Route) -> bool {
    let length = |reply: &Reply| (reply.tokens.map(|tokens| tokens.output), reply.text.len());
    match route.output_limits.max {
        Some(max) => limit < max,
        // If raising the limit did not lengthen the reply, the server's own limit is cutting it off.
        None => limit <= route.output_limits.usual || before.is_none_or(|before| length(&before.reply) < length(reply)),
    }
}
