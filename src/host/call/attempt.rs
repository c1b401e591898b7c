//! Makes one attempt at a model call: waits for the rate limiter, sends the request, and prices and redacts the reply.

use parking_lot::Mutex;

use crate::host::Live;
use crate::host::ledger::Reservation;
use crate::interpret::{Chat, Event, Stop};
use crate::model::{AnswerFilter, ModelError, Permit, Reply, Request, Route, Usage, keep_answer};

impl Live<'_> {
    /// A model error is returned with its permit, through which the caller reports a rate limit to the limiter.
    pub(super) async fn attempt<'r>(
        &self,
        chat: &Chat<'_>,
        request: &Request,
        route: &'r Route,
        reservation: &mut Reservation<'_>,
    ) -> Result<Result<Reply, (ModelError, Permit<'r>)>, Stop> {
        let expected = request.messages.iter().map(|message| message.content.len() as u64 / 4).sum::<u64>()
            + chat.request.max_tokens.unwrap_or(0);
        let permit = {
            let _queued = chat.timers.queue();
            route.limiter.admit(expected).await
        };
        reservation.sending().await?;
        match self.ask_model(chat, request, route).await {
            Ok(mut reply) => {
                permit.answered(Usage::of(&reply).tokens().saturating_sub(expected));
                reply.cost_usd = reply.cost_usd.or_else(|| route.cost(reply.tokens?, reply.cache_writes));
                self.redact(&mut reply);
                std::mem::take(&mut reply.warnings).into_iter().for_each(|warning| self.warn_once(warning));
                reservation.answered(&reply);
                Ok(Ok(reply))
            }
            Err(mut error) => {
                self.runtime.secrets.redact(&mut error.message);
                if !error.kind.may_be_billed() {
                    // In a test, a mock's failure still counts as one call.
                    reservation.refused(Usage { calls: self.mock.is_some().into(), ..Usage::NOTHING });
                }
                Ok(Err((error, permit)))
            }
        }
    }

    async fn ask_model(&self, chat: &Chat<'_>, request: &Request, route: &Route) -> Result<Reply, ModelError> {
        if request.embed {
            let texts: Vec<_> = request.messages.iter().map(|message| message.content.as_str()).collect();
            return route.model.embed(&request.model, &texts).await.map(Reply::from);
        }
        let filter = self.streams.then(|| Box::new(Mutex::new(AnswerFilter::new(request))));
        let show = |text: String| {
            if !text.is_empty() {
                self.emit(Event::Text { path: chat.step.clone(), text });
            }
        };
        let on_text = |piece: &str| filter.iter().for_each(|filter| show(filter.lock().push(piece)));
        let mut reply = route.model.complete(request, self.streams.then_some(&on_text)).await?;
        filter.iter().for_each(|filter| show(filter.lock().flush()));
        keep_answer(&mut reply, request);
        Ok(reply)
    }

    fn redact(&self, reply: &mut Reply) {
        let secrets = &self.runtime.secrets;
        let calls = reply.tool_calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments]);
        let texts = calls.chain([&mut reply.text]).chain(&mut reply.reasoning).chain(&mut reply.invalid);
        texts.for_each(|text| secrets.redact(text));
        reply.opaque.iter_mut().for_each(|opaque| opaque.redact(secrets));
    }
}
