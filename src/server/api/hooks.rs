//! The webhook endpoint: it authenticates a delivery, and starts a run with its body as the input.

use std::sync::Arc;

use aws_lc_rs::hmac;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use bytes::Bytes;

use super::auth::{Auth, has_bearer_token, header, is_same};
use super::runs::RunMode;
use super::{Served, parse, text};
use crate::data::text::excerpt;
use crate::server::ApiError;

/// The headers that hold a delivery's id. It is used as an idempotency key, so a repeated delivery starts no new run.
const DELIVERY_IDS: [&str; 3] = ["idempotency-key", "x-github-delivery", "webhook-id"];

pub(super) async fn fire(
    server: Served,
    State(guard): State<Arc<Auth>>,
    Path((flow, name)): Path<(String, String)>,
    Query(mode): Query<RunMode>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ApiError> {
    let wanted = flow.clone();
    let hook = server.blocking(move |server| server.catalog.flow(&wanted)).await.and_then(|ready| {
        let trigger = ready.checked.triggers.get(&name).filter(|trigger| trigger.webhook);
        let trigger =
            trigger.ok_or_else(|| ApiError::missing(format!("`{flow}` has no webhook `{}`", excerpt(&name, 80))))?;
        Ok(trigger.secret_env.as_ref().and_then(|variable| ready.checked.registry.env.get(variable)).map(String::from))
    });
    // Authentication comes before any lookup error, so that a stranger cannot learn which webhooks exist.
    let knows_secret =
        matches!(&hook, Ok(Some(secret)) if has_bearer_token(&headers, secret) || is_signed(&headers, &body, secret));
    if !knows_secret && guard.require_token(&headers).is_err() {
        let message = "a webhook needs its secret or the server's token as a bearer token, or X-Hub-Signature-256";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, message));
    }
    hook?;
    let input = match header(&headers, "content-type") {
        _ if body.is_empty() => serde_json::Value::Null,
        Some(kind) if kind.contains("json") => parse(&body)?,
        _ => text(&body)?.into(),
    };
    let delivery = DELIVERY_IDS.iter().find_map(|name| header(&headers, name).filter(|id| !id.is_empty()));
    let key = delivery.map(|delivery| format!("webhook {name} {delivery}"));
    let id = server.start(&flow, input, key.as_deref(), mode.stream).await?;
    mode.respond(&server, &id).await
}

/// Whether the request is signed as GitHub does it: `sha256=` and the body's HMAC in hexadecimal.
fn is_signed(headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
    header(headers, "x-hub-signature-256").is_some_and(|given| {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body);
        is_same(given, &tag.as_ref().iter().fold("sha256=".to_owned(), |text, byte| text + &format!("{byte:02x}")))
    })
}
