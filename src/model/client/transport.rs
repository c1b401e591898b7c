//! Sends the HTTP requests of every protocol, with timeouts and size limits. It replaces async-openai's transport,
//! which retries blindly, never times out, and drops an error's headers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap};
use reqwest::{Body, Client, Response, Url};
use secrecy::SecretString;
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tower::util::BoxCloneSyncService;

use super::error::{from_transport, too_long};
use super::events::{ResponseBody, is_event_stream, is_keep_alive};
use super::{Endpoint, HttpError, headers};
use crate::limits::OUTPUT_BYTES;
use crate::model::limiter::Limiter;
use crate::model::{ModelError, ModelErrorKind};

/// The HTTP connection to one model.
pub(in crate::model) struct Connection {
    pub openai: async_openai::Client<Transport>,
    is_ollama: AtomicBool,
}

#[derive(Clone)]
pub(in crate::model) struct Transport {
    http: Client,
    endpoint: Arc<Endpoint>,
    limiter: Arc<Limiter>,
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

impl Connection {
    pub fn new(http: Client, endpoint: Endpoint, limiter: Arc<Limiter>) -> Self {
        let is_ollama = endpoint.provider.prefix.starts_with("ollama").into();
        let transport = Transport { http: http.clone(), endpoint: endpoint.into(), limiter };
        let shared = Arc::new(transport.clone());
        let service = BoxCloneSyncService::new(tower::service_fn(move |factory: HttpRequestFactory| {
            let transport = shared.clone();
            async move { transport.send(factory.build().await?).await.map_err(|error| OpenAIError::Boxed(error.into())) }
        }));
        Self { openai: async_openai::Client::build(http, transport).with_http_service(service), is_ollama }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.openai.config().endpoint
    }

    /// Notes that a reply came from Ollama, which may be behind any prefix.
    pub fn note_ollama(&self) {
        self.is_ollama.store(true, Relaxed);
    }

    pub(super) fn is_ollama(&self) -> bool {
        self.is_ollama.load(Relaxed)
    }

    /// Posts `body` to `path` directly. async-openai has no Messages API, and cannot detect a truncated stream.
    pub async fn post(&self, path: &str, headers: HeaderMap, body: &impl Serialize) -> Result<ResponseBody, HttpError> {
        let transport = self.openai.config();
        let request =
            transport.http.post(transport.url(path)).headers(headers).headers(self.endpoint().headers.clone());
        ResponseBody::of(transport.send(request.json(body).build()?).await?).await
    }

    /// As [`Self::post`], with the key as a bearer token.
    pub async fn post_as_openai(&self, path: &str, body: &impl Serialize) -> Result<ResponseBody, HttpError> {
        self.post(path, self.openai.config().headers(), body).await
    }

    /// Requests another `path` of the same server, relative to the model's address, and returns the status and the
    /// JSON.
    pub(super) async fn beside(&self, path: &str, body: Option<&Value>) -> Option<(u16, Value)> {
        let transport = self.openai.config();
        let url = Url::parse(&transport.url("/")).ok()?.join(path).ok()?;
        let request = body.map_or(transport.http.get(url.clone()), |body| transport.http.post(url).json(body));
        let response = request.headers(transport.headers()).timeout(self.endpoint().timeout).send().await.ok()?;
        Some((response.status().as_u16(), response.json().await.ok()?))
    }
}

impl Config for Transport {
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::from_iter(self.endpoint.key_header("Bearer ").map(|key| (AUTHORIZATION, key)));
        headers.extend(self.endpoint.headers.clone());
        headers
    }

    fn url(&self, path: &str) -> String {
        match self.endpoint.base_url.split_once('?') {
            Some((base, query)) => format!("{}{path}?{query}", base.trim_end_matches('/')),
            None => format!("{}{path}", self.endpoint.base_url),
        }
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.endpoint.base_url
    }

    fn api_key(&self) -> &SecretString {
        &self.endpoint.key
    }
}

impl Transport {
    async fn send(&self, request: reqwest::Request) -> Result<Response, HttpError> {
        let Endpoint { timeout, key_name, model, base_url, .. } = &*self.endpoint;
        let holds_vectors = request.url().path().ends_with("/embeddings");
        let response = until(Instant::now() + *timeout, *timeout, self.http.execute(request)).await?;
        let (status, exhausted) = (response.status(), headers::exhausted_for(response.headers()));
        if status.is_success() {
            exhausted.inspect(|wait| self.limiter.pause_for(*wait));
            let kind = response.headers().get(CONTENT_TYPE).cloned();
            let mut guarded =
                http::Response::new(Body::wrap_stream(BodyReader::new(response, *timeout, holds_vectors).parts()));
            guarded.headers_mut().extend(kind.map(|kind| (CONTENT_TYPE, kind)));
            return Ok(guarded.into());
        }
        let headers = response.headers().clone();
        let parts = BodyReader::new(response, *timeout, false).parts().take(64);
        let parts: Vec<_> = parts.filter_map(|part| std::future::ready(part.ok())).collect().await;
        let mut failure = HttpError::from_status(status, &headers, &String::from_utf8_lossy(&parts.concat()));
        match (status.as_u16(), key_name) {
            (401, Some(name)) => failure.error.message += &format!("\nThe key is read from {name}."),
            (300..=399 | 404 | 405, _) => {
                failure.error.message += &format!("\nThe model is `{model}`, and the address {base_url}.")
            }
            _ => {}
        }
        Err(failure)
    }
}

/// Reads a body, and fails when it stalls or passes the limit.
struct BodyReader {
    response: Response,
    is_stream: bool,
    /// How many more bytes the size limit allows.
    room: usize,
    timeout: Duration,
    /// When the read times out. Reply data extends the deadline, and keep-alive events do not.
    deadline: Instant,
    /// The unread rest of the stream's last chunk, and how many of its bytes have been searched for a line end.
    pending: (BytesMut, usize),
}

impl BodyReader {
    fn new(response: Response, timeout: Duration, holds_vectors: bool) -> Self {
        let is_stream = is_event_stream(response.headers());
        // Events are mostly framing, and vectors mostly digits and indentation, so these may be longer.
        let room = if is_stream || holds_vectors { 16 * OUTPUT_BYTES } else { OUTPUT_BYTES + (64 << 10) };
        Self { response, is_stream, room, timeout, deadline: Instant::now() + timeout, pending: Default::default() }
    }

    /// Yields the body in parts. An event stream is split into lines, because the event parser copies its whole buffer
    /// at each line.
    fn parts(self) -> impl Stream<Item = Result<Bytes, ModelError>> {
        futures::stream::try_unfold(self, async |mut reader| {
            let part = if reader.is_stream { reader.line().await? } else { reader.chunk().await? };
            let Some(part) = part else { return Ok(None) };
            let data =
                if reader.is_stream { part.strip_prefix(b"data:").unwrap_or_default() } else { &part }.trim_ascii();
            if !is_keep_alive(data) {
                reader.deadline = Instant::now() + reader.timeout;
            }
            Ok(Some((part, reader)))
        })
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, ModelError> {
        let chunk = until(self.deadline, self.timeout, self.response.chunk()).await?;
        self.room = self.room.checked_sub(chunk.as_ref().map_or(0, Bytes::len)).ok_or_else(too_long)?;
        Ok(chunk)
    }

    async fn line(&mut self) -> Result<Option<Bytes>, ModelError> {
        loop {
            let (pending, searched) = &mut self.pending;
            if let Some(end) = pending[*searched..].iter().position(|byte| *byte == b'\n') {
                return Ok(Some(pending.split_to(std::mem::take(searched) + end + 1).freeze()));
            }
            *searched = pending.len();
            let Some(chunk) = self.chunk().await? else {
                return Ok(Some(std::mem::take(&mut self.pending).0.freeze()).filter(|rest| !rest.is_empty()));
            };
            self.pending.0.extend_from_slice(&chunk);
        }
    }
}

async fn until<T>(
    deadline: Instant,
    timeout: Duration,
    read: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, ModelError> {
    match timeout_at(deadline, read).await {
        Ok(outcome) => outcome.map_err(|error| from_transport(&error)),
        Err(_) => Err(ModelError::new(
            ModelErrorKind::Interrupted,
            format!("the server was silent for {} s", timeout.as_secs_f64()),
        )),
    }
}
