//! The API's access control: bearer tokens, checks of the `Host` and `Origin` headers, and security headers.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use serde_json::{Value, json};

use crate::data::text::excerpt;
use crate::server::ApiError;

/// The Content-Security-Policy: nothing from other sites, and no inline script. Inline styles are for the diagrams.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) struct Auth {
    /// Lets its bearer run flows, read runs and answer questions.
    pub token: String,
    /// Also lets its bearer read and save flow files, and so run any command.
    pub edit_token: Option<String>,
    /// The host names that requests may use, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
}

/// A new token of 192 random bits.
pub(crate) fn fresh_token() -> String {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system gives random numbers");
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(bytes)
}

impl Auth {
    fn lets_edit(&self, headers: &HeaderMap) -> bool {
        self.edit_token.as_ref().is_some_and(|token| has_bearer_token(headers, token))
    }

    pub(super) fn require_token(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let message = "this needs the header `Authorization: Bearer TOKEN`, with the server's token";
        let is_known = has_bearer_token(headers, &self.token) || self.lets_edit(headers);
        is_known.then_some(()).ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, message))
    }

    fn is_listed(&self, authority: &Authority) -> bool {
        self.hosts.iter().any(|host| host.eq_ignore_ascii_case(authority.host()) || host == authority)
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn has_bearer_token(headers: &HeaderMap, token: &str) -> bool {
    let given = header(headers, "authorization").and_then(|value| value.split_once(' '));
    given.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && is_same(given.trim(), token))
}

/// Compares in constant time, so that timing does not reveal the secret.
pub(super) fn is_same(given: &str, secret: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}

pub(super) async fn rights(State(guard): State<Arc<Auth>>, headers: HeaderMap) -> Json<Value> {
    Json(json!({ "may_edit": guard.lets_edit(&headers) }))
}

pub(super) async fn may_run(
    State(guard): State<Arc<Auth>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    guard.require_token(request.headers())?;
    Ok(next.run(request).await)
}

pub(super) async fn may_edit(
    State(guard): State<Arc<Auth>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    guard.require_token(request.headers())?;
    if !guard.lets_edit(request.headers()) {
        let message = "this token runs flows, but does not edit them; `nestflow serve --edit` gives one that does";
        return Err(ApiError::new(StatusCode::FORBIDDEN, message));
    }
    Ok(next.run(request).await)
}

/// Refuses cross-site requests by their `Origin`, and DNS rebinding by its `Host`.
pub(super) async fn is_addressed_here(
    State(guard): State<Arc<Auth>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let refusal = |what, given: &str| {
        let message = format!("the {what} `{}` is not this server's; --allow-host names more", excerpt(given, 100));
        ApiError::new(StatusCode::FORBIDDEN, message)
    };
    let is_ours = |host: &Authority| {
        let is_address = host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address || host.host().eq_ignore_ascii_case("localhost") || guard.is_listed(host)
    };
    let given = header(request.headers(), "host").unwrap_or_default();
    let host = given.parse().ok().filter(is_ours).ok_or_else(|| refusal("host", given))?;
    if let Some(origin) = request.headers().get("origin").map(|origin| origin.to_str().unwrap_or_default()) {
        let site = origin.parse::<Uri>().ok().and_then(|origin| origin.into_parts().authority);
        site.filter(|site| *site == host || guard.is_listed(site)).ok_or_else(|| refusal("origin", origin))?;
    }
    Ok(next.run(request).await)
}

pub(super) async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
