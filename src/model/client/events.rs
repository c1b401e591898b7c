//! Reads the response to a streaming request, as server-sent events or as one JSON body.

use bytes::Bytes;
use eventsource_stream::{EventStreamError, Eventsource};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, future};
use http::header::{CONTENT_TYPE, HeaderMap};
use reqwest::Response;
use serde_json::Value;

use super::HttpError;
use crate::model::{ModelError, ModelErrorKind};

/// The data of the last event of an OpenAI stream.
pub(in crate::model) const DONE: &str = "[DONE]";

const BOM: &[u8] = b"\xef\xbb\xbf";
/// The names of the events that vendors and proxies send to keep a connection open.
const KEEP_ALIVES: [&str; 4] = ["ping", "keepalive", "keep-alive", "heartbeat"];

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
        // eventsource-stream panics on a byte-order mark, which the standard allows at the start.
        let bytes = bytes.map_ok(|line| line.slice_ref(line.strip_prefix(BOM).unwrap_or(&line)));
        let events = bytes.eventsource().map_err(|error| match error {
            EventStreamError::Transport(error) => HttpError::from(error),
            other => ModelError::new(ModelErrorKind::Interrupted, format!("the reply's stream broke: {other}")).into(),
        });
        let data = events
            .try_filter(|event| {
                future::ready(!is_keep_alive(event.data.as_bytes()) && !KEEP_ALIVES.contains(&&*event.event))
            })
            .map_ok(|event| event.data);
        Self::Events(data.boxed())
    }
}

pub(super) fn is_event_stream(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

/// Whether an event with this data says nothing of the reply.
pub(super) fn is_keep_alive(data: &[u8]) -> bool {
    let json = (data.len() < 80).then(|| serde_json::from_slice::<Value>(data).ok()).flatten().unwrap_or_default();
    matches!(data, b"" | b"{}") || KEEP_ALIVES.iter().any(|name| json["type"] == *name || data == name.as_bytes())
}
