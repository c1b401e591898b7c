//! OpenAI's Responses, through async-openai with our own lenient types.

mod request;
mod response;

use futures::StreamExt;
use futures::future::BoxFuture;

use super::Adapter;
use crate::model::client::{Call, Connection, HttpError, ended_early};
use crate::model::{Reply, TextSink};
use response::{Draft, Event};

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
            let (mut events, mut draft) = (api.create_stream_byot::<_, Event>(body).await?, Draft::default());
            while let Some(event) = events.next().await {
                if let Some(whole) = draft.add(event?, on_text)? {
                    return response::read(whole, limit);
                }
            }
            Err(ended_early().into())
        })
    }
}
