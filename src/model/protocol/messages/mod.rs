//! The adapter for Anthropic's Messages API.

mod request;
mod response;

use futures::TryStreamExt;
use futures::future::BoxFuture;
use http::header::{HeaderMap, HeaderName, HeaderValue};

use super::Adapter;
use crate::model::client::{Call, Connection, HttpError, ResponseBody, ended_early, parse};
use crate::model::{Reply, TextSink};
use response::Draft;

const VERSION: &str = "2023-06-01";
/// A call with a higher token limit is always streamed. It may take over ten minutes, and a connection that is idle for
/// so long is often dropped.
const MAX_UNSTREAMED_TOKENS: u64 = 21_000;

pub(super) struct Messages;

impl Adapter for Messages {
    fn send<'a>(
        &self,
        connection: &'a Connection,
        call: &'a Call<'a>,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, HttpError>> {
        Box::pin(async move {
            let mut headers = HeaderMap::new();
            headers.insert(HeaderName::from_static("anthropic-version"), HeaderValue::from_static(VERSION));
            headers.extend(call.endpoint.key_header("").map(|key| (HeaderName::from_static("x-api-key"), key)));
            let body = request::body(call, on_text.is_some() || request::max_tokens(call) > MAX_UNSTREAMED_TOKENS);
            let mut events = match connection.post("/messages", headers, &body).await? {
                ResponseBody::Whole(json) => return response::read(parse(&json)?),
                ResponseBody::Events(events) => events,
            };
            let mut draft = Draft::default();
            while let Some(data) = events.try_next().await? {
                if let Some(whole) = draft.add(parse(data.as_bytes())?, on_text)? {
                    return response::read(whole);
                }
            }
            Err(ended_early().into())
        })
    }
}
