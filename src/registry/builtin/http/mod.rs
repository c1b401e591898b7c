//! The `http` built-in: sends requests to allowed hosts only, and checks every redirect.

mod secrets;

use std::time::Duration;

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, LOCATION, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use indexmap::IndexMap;
use reqwest::{Client, Request, Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use secrets::SecretHeader;

use super::{BuiltinCall, Written};
use crate::data::error::full_message;
use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};
use crate::registry::access::Access;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;
/// How much of a failed response's body an error quotes.
const QUOTED_BYTES: usize = 1000;
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// Headers that a flow may not set. With them, a request could reach another site at the allowed host's address.
const RESERVED_HEADERS: [HeaderName; 3] = [HOST, CONTENT_LENGTH, TRANSFER_ENCODING];

/// Send an HTTP request and get the body of the response.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Http {
    /// The full address, starting with `https://` or `http://`.
    pub url: String,
    /// GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS. The default is GET, or POST when there is a body.
    pub method: Option<String>,
    /// Request headers, by name.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Query parameters to add to the address, not yet encoded. A list repeats its parameter; null leaves it out.
    #[serde(default)]
    pub query: Map<String, Value>,
    /// The request's body. A string is sent as it is, anything else as JSON.
    pub body: Option<Value>,
}

/// The `http` built-in. Secrets are filled in here, so that they never reach the journal.
pub(super) async fn call(call: BuiltinCall<'_>) -> Result<Value, String> {
    let client = call.runtime.http.get_or_init(client).clone()?;
    let mut arguments: Http = call.arguments()?;
    for header in &call.used.secret_headers {
        header.fill_in(&mut arguments.headers, call.runtime.variables())?;
    }
    request(arguments, &call.used.access, &client).await
}

/// Whether the argument is literally a GET with no body, which is safe to send twice.
pub(super) fn is_plain_get(Written { argument, prefix, .. }: &Written<'_>) -> bool {
    let method = argument.get("method").map_or(Some("GET"), Value::as_str).unwrap_or_default();
    // An argument that is one template could evaluate to an object with any method.
    let has_known_fields = argument.is_object() || !prefix.is_empty();
    has_known_fields && method.eq_ignore_ascii_case("GET") && argument.get("body").is_none()
}

/// The client for [`request`]. It follows no redirect itself, so that each one can be checked.
pub fn client() -> Result<Client, String> {
    let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
    Client::builder().redirect(reqwest::redirect::Policy::none()).user_agent(agent).build().map_err(describe)
}

/// Sends the request with a client from [`client`]. Yields the body, parsed if the response says that it is JSON.
pub async fn request(arguments: Http, access: &Access, client: &Client) -> Result<Value, String> {
    let request = build(arguments, client)?;
    // The query is left out of messages, since it may hold a key.
    let label =
        format!("{} {}{}", request.method(), request.url().origin().ascii_serialization(), request.url().path());
    let exchange = async { read(send(request, access, client).await?).await };
    let outcome = tokio::time::timeout(TIMEOUT, exchange).await;
    outcome
        .unwrap_or_else(|_| Err(format!("no full answer within {} seconds", TIMEOUT.as_secs())))
        .map_err(|error| format!("{label}: {error}"))
}

fn build(Http { url, method, headers, query, body }: Http, client: &Client) -> Result<Request, String> {
    let mut url = Url::parse(&url).map_err(|error| format!("`{url}` is not a full web address: {error}"))?;
    for (name, values) in &query {
        for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
            if !value.is_null() {
                url.query_pairs_mut().append_pair(name, &value.as_str().map_or_else(|| value.to_string(), Into::into));
            }
        }
    }
    let method = method.as_deref().unwrap_or(if body.is_some() { "POST" } else { "GET" }).to_uppercase();
    let known = method.parse().ok().filter(|_| METHODS.contains(&method.as_str()));
    let method = known.ok_or_else(|| format!("`{method}` is not a method; use one of {}", METHODS.join(", ")))?;
    let request = client.request(method, url).headers(headers.iter().map(header).collect::<Result<HeaderMap, _>>()?);
    let request = match body {
        None => request,
        Some(Value::String(text)) => request.body(text),
        Some(other) => request.json(&other),
    };
    request.build().map_err(|error| format!("not a valid http or https request: {}", describe(error)))
}

fn header((name, value): (&String, &String)) -> Result<(HeaderName, HeaderValue), String> {
    match (name.parse(), value.parse()) {
        (Ok(parsed), _) if RESERVED_HEADERS.contains(&parsed) => {
            Err(format!("the header `{name}` is set automatically; leave it out"))
        }
        (Ok(name), Ok(value)) => Ok((name, value)),
        _ => Err(format!("the header `{name}` holds a character that headers cannot")),
    }
}

async fn send(mut request: Request, access: &Access, client: &Client) -> Result<Response, String> {
    access.reachable(request.url())?;
    for _ in 0..=MAX_REDIRECTS {
        let response = client.execute(request.try_clone().expect("the body is no stream")).await.map_err(describe)?;
        let Some(target) = redirect_target(&response) else { return Ok(response) };
        access.reachable(&target).map_err(|error| format!("it was redirected, and {error}"))?;
        redirect(&mut request, response.status(), target)?;
    }
    Err(format!("it was redirected more than {MAX_REDIRECTS} times"))
}

fn redirect_target(response: &Response) -> Option<Url> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| is_redirect)?;
    response.url().join(&String::from_utf8_lossy(location.as_bytes())).ok()
}

fn redirect(request: &mut Request, status: StatusCode, target: Url) -> Result<(), String> {
    if matches!((status.as_u16(), request.method().as_str()), (301 | 302, "POST") | (303, _)) {
        *request.method_mut() = http::Method::GET;
        *request.body_mut() = None;
        request.headers_mut().remove(CONTENT_TYPE);
    }
    // Any header may be a credential, and so may the body.
    if target.origin() != request.url().origin() {
        if request.body().is_some() {
            let origin = target.origin().ascii_serialization();
            return Err(format!("it was redirected to {origin}, which is not sent the body; use that address itself"));
        }
        request.headers_mut().clear();
    }
    *request.url_mut() = target;
    Ok(())
}

async fn read(response: Response) -> Result<Value, String> {
    let (status, is_json) = (response.status(), is_json(response.headers()));
    let text = text(response).await;
    if !status.is_success() {
        let text = text.unwrap_or_else(|error| error);
        return Err(format!("the answer was {status}: {}", text[..text.floor_char_boundary(QUOTED_BYTES)].trim()));
    }
    match text? {
        text if is_json && !text.is_empty() => {
            serde_json::from_str(&text).map_err(|error| format!("the answer is not the JSON it claims to be: {error}"))
        }
        text => Ok(text.into()),
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    media_type.ends_with("/json") || media_type.ends_with("+json")
}

async fn text(mut response: Response) -> Result<String, String> {
    let mut whole = http::Response::new(Vec::new());
    whole.headers_mut().clone_from(response.headers());
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        whole.body_mut().extend_from_slice(&chunk);
        if whole.body().len() > OUTPUT_BYTES {
            return Err(format!("the answer is over the limit of {OUTPUT_MIB} MiB"));
        }
    }
    Response::from(whole).text().await.map_err(describe)
}

fn describe(error: reqwest::Error) -> String {
    full_message(&error.without_url())
}

#[cfg(test)]
mod tests;
