//! Anthropic's Messages.

mod request;
mod response;

use eventsource_stream::{EventStreamError, Eventsource};
use futures::StreamExt;
use futures::future::BoxFuture;
use http::header::{HeaderMap, HeaderName, HeaderValue};

use super::Adapter;
use crate::model::client::{Call, Connection, HttpError, ended_early, is_event_stream, parse};
use crate::model::{ModelError, ModelErrorKind, Reply, TextSink};
use response::Draft;

const VERSION: &str = "2023-06-01";
/// A longer reply may take over ten minutes, and a connection that is idle for so long is often dropped.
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
            let answer = connection.post("/messages", headers, &body).await?;
            if !is_event_stream(answer.headers()) {
                return response::read(parse(&answer.bytes().await?)?);
            }
            let (mut events, mut draft) = (answer.bytes_stream().eventsource(), Draft::default());
            while let Some(event) = events.next().await {
                let event = event.map_err(|error| match error {
                    EventStreamError::Transport(error) => HttpError::from(error),
                    other => ModelError::new(ModelErrorKind::Interrupted, format!("the reply's stream broke: {other}"))
                        .into(),
                })?;
                if let Some(whole) = draft.add(parse(event.data.as_bytes())?, on_text)? {
                    return response::read(whole);
                }
            }
            Err(ended_early().into())
        })
    }
}
