//! One model call as it goes out: budget, limiter, retries.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::ledger::{Limit, Reservation};
use super::live::Live;
use crate::interpret::{Chat, Event, FailureKind, Fate, Stop};
use crate::model::{Finish, ModelError, ModelErrorKind as Kind, Reply, Request, Route};

/// Further attempts after a server's error or a broken connection.
const RETRIES: u32 = 4;
/// Further attempts after "too many requests", while the endpoint answers nobody else either.
const RATE_RETRIES: u32 = 6;
const FIRST_BACKOFF: Duration = Duration::from_millis(400);
/// A longer `Retry-After` fails the call, and the run can be resumed later.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// How often a call has failed.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Setbacks {
    errors: u32,
    refusals: u32,
    /// How many requests the endpoint had answered at the last refusal.
    answered: u64,
}

impl Live<'_> {
    /// The reply, and its reservation, which is settled when it is dropped.
    pub(super) async fn send<'a>(
        &'a self,
        chat: &'a Chat<'a>,
        route: &Route,
    ) -> Result<(Reply, Reservation<'a>), Stop> {
        let span = span(chat.request, route);
        let (mut part, mut setbacks) = (chat.width, Setbacks::default());
        let result = loop {
            let mut reservation = self.ledger.reserve(chat, route, part).await?;
            let Some(reply) =
                self.attempts(chat, route, &mut reservation, &mut setbacks).instrument(span.clone()).await.transpose()
            else {
                continue;
            };
            match (reply, reservation.limit) {
                // The room that was left for others was needed here.
                (Ok(Reply { finish: Finish::Length, .. }), Some(Limit { is_share: true, .. })) => {
                    self.retrying(chat, "the reply needs more than its share of the budget".into(), Duration::ZERO);
                    part = 1;
                }
                (Ok(reply @ Reply { finish: Finish::Length, .. }), Some(Limit { set_by: Some(cap), .. }))
                    if (chat.fate)(&reply) == Fate::Failed =>
                {
                    drop(reservation);
                    break Err(self.ledger.exhausted(cap));
                }
                (reply, _) => break reply.map(|reply| (reply, reservation)),
            }
        };
        record(&span, result.as_ref().map(|(reply, _)| reply));
        result
    }

    /// Tries until there is a reply. `None` if an attempt may have been billed, so that the next needs new room.
    pub(super) async fn attempts(
        &self,
        chat: &Chat<'_>,
        route: &Route,
        reservation: &mut Reservation<'_>,
        setbacks: &mut Setbacks,
    ) -> Result<Option<Reply>, Stop> {
        let mut request = Cow::Borrowed(chat.request);
        if let Some(limit) = reservation.limit {
            request.to_mut().max_tokens = Some(limit.tokens);
        }
        #[cfg(feature = "temporal")]
        if let Some(courier) = &self.courier {
            return super::courier::dispatch(&**courier, chat.path, &request, reservation, setbacks).await;
        }
        let on_text = |text: &str| self.emit(Event::Text { path: chat.step.clone(), text: text.into() });
        let expected = request.messages.iter().map(|message| message.content.len() as u64 / 4).sum::<u64>()
            + request.max_tokens.unwrap_or(0);
        loop {
            let permit = route.limiter.admit(expected).await;
            reservation.sending().await?;
            let mut error = match route.model.complete(&request, self.streams.then_some(&on_text)).await {
                Ok(mut reply) => {
                    permit.answered(
                        reply
                            .tokens
                            .map_or(0, |tokens| tokens.input.saturating_add(tokens.output).saturating_sub(expected)),
                    );
                    reply.cost_usd = reply.cost_usd.or_else(|| route.cost(reply.tokens?));
                    let calls = reply.tool_calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments]);
                    calls
                        .chain([&mut reply.text])
                        .chain(&mut reply.reasoning)
                        .for_each(|text| self.bench.secrets.strike(text));
                    reservation.answered(&reply);
                    return Ok(Some(reply));
                }
                Err(error) => error,
            };
            self.bench.secrets.strike(&mut error.message);
            let may_be_billed = matches!(error.kind, Kind::Interrupted | Kind::Unreadable);
            if !may_be_billed {
                reservation.refused();
            }
            let Some(wait) = setbacks.wait(&error, route.limiter.answered()) else {
                return Err(failure(&request.model, &error));
            };
            self.retrying(chat, error.message, wait);
            if error.kind == Kind::RateLimited {
                // The limiter holds everyone back, and then lets them go in turn.
                permit.refused(wait);
            } else {
                drop(permit);
                tokio::time::sleep(wait).await;
            }
            if may_be_billed {
                return Ok(None);
            }
        }
    }

    fn retrying(&self, chat: &Chat<'_>, reason: String, wait: Duration) {
        self.emit(Event::Retrying { path: chat.step.clone(), reason, wait });
    }
}

impl Setbacks {
    /// How long to wait before trying again after `error`, if at all.
    pub(super) fn wait(&mut self, error: &ModelError, answered: u64) -> Option<Duration> {
        let (count, most) = match error.kind {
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
        (*count <= most && wait <= LONGEST_WAIT).then_some(wait)
    }
}

pub(super) fn failure(model: &str, error: &ModelError) -> Stop {
    let kind = if error.kind == Kind::Account { FailureKind::Account } else { FailureKind::Model };
    let asked = error
        .retry_after
        .filter(|wait| *wait > LONGEST_WAIT)
        .map(|wait| format!("\nIt asks for a wait of {} s.", wait.as_secs()));
    kind.stop(format!("{model}: {}{}", error.message, asked.unwrap_or_default()))
}

/// By OpenTelemetry's conventions for generative AI. It holds no prompt and no reply.
fn span(request: &Request, route: &Route) -> Span {
    let operation = if request.embed { "embeddings" } else { "chat" };
    let model =
        request.model.strip_prefix(&*route.provider).and_then(|rest| rest.strip_prefix('/')).unwrap_or(&request.model);
    tracing::info_span!(
        "chat",
        otel.name = format_args!("{operation} {model}"),
        otel.kind = "client",
        otel.status_code = Empty,
        error.type = Empty,
        gen_ai.operation.name = operation,
        gen_ai.provider.name = route.provider,
        gen_ai.request.model = model,
        gen_ai.request.temperature = request.temperature,
        gen_ai.request.top_p = request.top_p,
        gen_ai.request.max_tokens = request.max_tokens.map(|most| most as i64),
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        nestflow.cost_usd = Empty,
    )
}

fn record(span: &Span, result: Result<&Reply, &Stop>) {
    match result {
        Ok(reply) => span
            .record("gen_ai.usage.input_tokens", reply.tokens.map(|tokens| tokens.input as i64))
            .record("gen_ai.usage.output_tokens", reply.tokens.map(|tokens| tokens.output as i64))
            .record("nestflow.cost_usd", reply.cost_usd),
        Err(stop) => span
            .record("otel.status_code", "error")
            .record("error.type", if matches!(stop, Stop::OverBudget(..)) { "budget" } else { "model" }),
    };
}
