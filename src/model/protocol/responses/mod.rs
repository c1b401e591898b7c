//! The adapter for OpenAI's Responses API. It uses async-openai with our own lenient types.

mod request;
mod response;

use futures::TryStreamExt;
use futures::future::BoxFuture;

use super::Adapter;
use crate::model::client::{Call, Connection, DONE, HttpError, ResponseBody, ended_early, parse};
use crate::model::{Reply, TextSink};
use response::Draft;

/// The lowest `max_output_tokens` that OpenAI accepts.
pub(in crate::model) const MIN_OUTPUT_TOKENS: u64 = 16;

pub(super) struct Responses;

impl Adapter for Responses {
    fn send<'a>(
        &self,
        connection: &'a Connection,
        call: &'a Call<'a>,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, HttpError>> {
        Box::pin(async move {
            let (api, body) = (connection.openai.responses(), request::body(call, on_text.is_some()));
            let limit = call.request.max_output_tokens().map(|limit| limit.max(MIN_OUTPUT_TOKENS));
            let Some(on_text) = on_text else { return response::read(api.create_byot(body).await?, limit) };
            let mut events = match connection.post_as_openai("/responses", &body).await? {
                ResponseBody::Whole(json) => return response::read(parse(&json)?, limit),
                ResponseBody::Events(events) => events,
            };
            let mut draft = Draft::default();
            while let Some(data) = events.try_next().await?.filter(|data| data != DONE) {
                if let Some(whole) = draft.add(parse(data.as_bytes())?, on_text)? {
                    return response::read(whole, limit);
                }
            }
            Err(ended_early().into())
        })
    }
}
