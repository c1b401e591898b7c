//! The HTTP layer under async-openai. Its own retries blindly, never times out, and drops an error's headers.

use std::sync::Arc;
use std::time::Duration;

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use http::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Body, Client, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use tower::util::BoxCloneSyncService;

use super::{Endpoint, failure};
use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};
use crate::model::limiter::Limiter;
use crate::model::{ModelError, ModelErrorKind};

impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        let key = Some(self.key.expose_secret()).filter(|key| !key.is_empty());
        let bearer = key.and_then(|key| HeaderValue::try_from(format!("Bearer {key}")).ok());
        HeaderMap::from_iter(bearer.map(|mut value| {
            value.set_sensitive(true);
            (AUTHORIZATION, value)
        }))
    }

    fn url(&self, path: &str) -> String {
        match self.base_url.split_once('?') {
            Some((base, query)) => format!("{}{path}?{query}", base.trim_end_matches('/')),
            None => format!("{}{path}", self.base_url),
        }
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.base_url
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

/// A client for one server. It follows no redirect, which could take a key or a prompt elsewhere.
pub(in crate::model) fn http_client(address: &str) -> Result<Client, String> {
    let url = Url::parse(address).map_err(|error| error.to_string())?;
    let mut builder =
        Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(20));
    if url.scheme() == "http" {
        // Loading the system's certificates takes longer than a local call.
        builder = builder.tls_certs_only([]);
    }
    if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| format!("cannot set up a connection to {address}: {error}"))
}

pub(super) fn service(
    http: Client,
    endpoint: Endpoint,
    limiter: Arc<Limiter>,
) -> BoxCloneSyncService<HttpRequestFactory, Response, OpenAIError> {
    let shared = Arc::new((http, endpoint, limiter));
    BoxCloneSyncService::new(tower::service_fn(move |factory: HttpRequestFactory| {
        let shared = shared.clone();
        async move {
            let (http, endpoint, limiter) = &*shared;
            send(http, factory.build().await?, endpoint, limiter)
                .await
                .map_err(|error| OpenAIError::Boxed(error.into()))
        }
    }))
}

async fn send(
    http: &Client,
    request: reqwest::Request,
    endpoint: &Endpoint,
    limiter: &Limiter,
) -> Result<Response, ModelError> {
    let response = within(endpoint.patience, http.execute(request)).await?;
    let (status, headers) = (response.status(), response.headers());
    if let Some(wait) = failure::exhausted_for(headers) {
        limiter.close_for(wait);
    }
    if status.is_success() {
        return Ok(http::Response::new(Body::wrap_stream(guarded(response, endpoint.patience))).into());
    }
    let headers = headers.clone();
    let parts: Vec<_> =
        guarded(response, endpoint.patience).take(16).filter_map(|part| std::future::ready(part.ok())).collect().await;
    let mut error = failure::from_status(status, &headers, &String::from_utf8_lossy(&parts.concat()));
    match (status.as_u16(), &endpoint.key_name) {
        (401, Some(name)) => error.message += &format!("\nThe key is read from {name}."),
        (300..=399 | 404, _) => {
            error.message += &format!("\nThe model is `{}`, and the address {}.", endpoint.model, endpoint.base_url)
        }
        _ => {}
    }
    Err(error)
}

/// The body, failing when it stalls or passes the limit. Events are mostly framing, so a stream may be longer.
fn guarded(response: Response, patience: Duration) -> impl Stream<Item = Result<Bytes, ModelError>> {
    let is_stream =
        response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    let room = if is_stream { 16 * OUTPUT_BYTES } else { OUTPUT_BYTES + (64 << 10) };
    let parts = futures::stream::try_unfold((response, room), move |(mut response, room)| async move {
        let Some(part) = within(patience, response.chunk()).await? else { return Ok(None) };
        let too_long =
            || ModelError::new(ModelErrorKind::Unreadable, format!("the reply is over the limit of {OUTPUT_MIB} MiB"));
        let room = room.checked_sub(part.len()).ok_or_else(too_long)?;
        Ok::<_, ModelError>(Some((part, (response, room))))
    });
    // The parser of events copies all that it holds at each line, so it is given one at a time.
    let pieces = move |mut part: Bytes| {
        futures::stream::iter(std::iter::from_fn(move || {
            let line = is_stream.then(|| part.iter().position(|byte| *byte == b'\n')).flatten();
            (!part.is_empty()).then(|| Ok(part.split_to(line.map_or(part.len(), |end| end + 1))))
        }))
    };
    parts.map_ok(pieces).try_flatten()
}

async fn within<T>(patience: Duration, read: impl Future<Output = reqwest::Result<T>>) -> Result<T, ModelError> {
    match tokio::time::timeout(patience, read).await {
        Ok(outcome) => outcome.map_err(|error| failure::from_transport(&error)),
        Err(_) => Err(ModelError::new(
            ModelErrorKind::Interrupted,
            format!("the server was silent for {} s", patience.as_secs_f64()),
        )),
    }
}
