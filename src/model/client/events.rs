//! Reads the response to a streaming request, as server-sent events or as one JSON body.

use bytes::Bytes;
use eventsource_stream::{EventStreamError, Eventsource};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, future};
use http::header::{CONTENT_TYPE, HeaderMap};
use reqwest::Response;

use super::HttpError;
use crate::model::{ModelError, ModelErrorKind};

/// The data of the last event of an OpenAI stream.
pub(in crate::model) const DONE: &str = "[DONE]";

pub(in crate::model) enum ResponseBody {
    /// One JSON object. Some servers and proxies send this even when asked to stream.
    Whole(Bytes),
    /// The data of each server-sent event.
    Events(BoxStream<'static, Result<String, HttpError>>),
}

impl ResponseBody {
    pub async fn of(response: Response) -> Result<Self, HttpError> {
        if is_event_stream(response.headers()) {
            return Ok(Self::events(response.bytes_stream()));
        }
        let body = response.bytes().await?;
        // Some servers send events under another content type.
        let is_events =
            ["data:", "event:", ":"].iter().any(|start| body.trim_ascii_start().starts_with(start.as_bytes()));
        Ok(if is_events { Self::events(futures::stream::iter([Ok(body)])) } else { Self::Whole(body) })
    }

    fn events(bytes: impl Stream<Item = reqwest::Result<Bytes>> + Send + 'static) -> Self {
        let events = bytes.eventsource().map_err(|error| match error {
            EventStreamError::Transport(error) => HttpError::from(error),
            other => ModelError::new(ModelErrorKind::Interrupted, format!("the reply's stream broke: {other}")).into(),
        });
        let data = events.try_filter(|event| future::ready(event.event != "keepalive")).map_ok(|event| event.data);
        Self::Events(data.boxed())
    }
}

pub(super) fn is_event_stream(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}
