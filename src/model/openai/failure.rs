//! Servers' many ways of saying no, as one error with a kind.

use std::error::Error;
use std::time::{Duration, SystemTime};

use async_openai::error::OpenAIError;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::data::text::excerpt;
use crate::data::{as_text, from_json_or_text};
use crate::model::{ModelError, ModelErrorKind as Kind};

pub(super) fn from_status(status: StatusCode, headers: &HeaderMap, body: &str) -> ModelError {
    let body = from_json_or_text(body);
    let body = body.get(0).unwrap_or(&body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let cause = describe(error);
    let kind = match (kind(status.as_u16(), &cause), header(headers, "x-should-retry")) {
        (Kind::Rejected, Some("true")) => Kind::Unavailable,
        (Kind::RateLimited | Kind::Unavailable, Some("false")) => Kind::Rejected,
        (kind, _) => kind,
    };
    let message = format!("the server answered {status}: {cause}").trim_end_matches([':', ' ']).into();
    ModelError { kind, message, retry_after: retry_after(headers) }
}

/// An `error` inside an answer of status 200. If the reply had `begun`, it may be billed.
pub(super) fn in_reply(error: &Value, begun: bool) -> ModelError {
    let cause = describe(error);
    let status = as_text(&error["code"])
        .parse()
        .unwrap_or(if cause.contains("server_error") || cause.contains("overloaded") { 500 } else { 400 });
    let kind = match kind(status, &cause) {
        Kind::Unavailable | Kind::RateLimited if begun => Kind::Interrupted,
        Kind::Rejected if begun => Kind::Unreadable,
        kind => kind,
    };
    ModelError::new(kind, format!("the server answered with an error: {cause}"))
}

pub(super) fn from_client(error: OpenAIError) -> ModelError {
    match error {
        OpenAIError::Boxed(error) => {
            error.downcast().map_or_else(|other| ModelError::new(Kind::Rejected, other.to_string()), |ours| *ours)
        }
        OpenAIError::Reqwest(error) => from_transport(&error),
        OpenAIError::JSONDeserialize(_, body) => ModelError::new(
            Kind::Unreadable,
            format!("the server's answer is not a chat completion: {}", excerpt(body.trim(), 300)),
        ),
        OpenAIError::StreamError(error) => {
            ModelError::new(Kind::Interrupted, format!("the reply's stream broke: {error}"))
        }
        other => ModelError::new(Kind::Rejected, other.to_string()),
    }
}

pub(super) fn from_transport(error: &reqwest::Error) -> ModelError {
    let root = std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).last().unwrap_or(error);
    let server = error.url().map_or("the server".into(), |url| url.origin().ascii_serialization());
    match root.downcast_ref::<ModelError>() {
        Some(ours) => ours.clone(),
        None if error.is_connect() => ModelError::new(Kind::Unavailable, format!("cannot reach {server}: {root}")),
        None => ModelError::new(Kind::Interrupted, format!("the connection to {server} broke: {root}")),
    }
}

fn kind(status: u16, cause: &str) -> Kind {
    let is_account = ["insufficient_quota", "API key not valid", "Incorrect API key", "credit balance"]
        .iter()
        .any(|sign| cause.contains(sign));
    match status {
        _ if is_account => Kind::Account,
        401 | 402 => Kind::Account,
        429 => Kind::RateLimited,
        408 | 409 | 500.. => Kind::Unavailable,
        _ => Kind::Rejected,
    }
}

/// The message, with the code and the type where they add to it.
fn describe(error: &Value) -> String {
    let message = ["message", "detail"].iter().find_map(|key| error.get(key)).unwrap_or(error);
    let mut cause = excerpt(as_text(message).trim(), 1000).into_owned();
    for label in ["code", "type"].iter().filter_map(|key| error[key].as_str()) {
        if !cause.contains(label) {
            cause = format!("{cause} ({label})");
        }
    }
    cause
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let date = |text| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let millis = header(headers, "retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    millis
        .or_else(|| header(headers, "retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
        .or_else(|| exhausted_for(headers))
}

/// How long the rate-limit headers say that no requests or no tokens are left, up to a minute.
pub(super) fn exhausted_for(headers: &HeaderMap) -> Option<Duration> {
    let pairs = [
        ("x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"),
        ("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"),
    ];
    let resets = pairs
        .iter()
        .filter(|(left, _)| header(headers, left) == Some("0"))
        .filter_map(|(_, reset)| header(headers, reset));
    resets
        .filter_map(|text| seconds(text).or(humantime::parse_duration(text).ok()))
        .max()
        .map(|wait| wait.min(Duration::from_secs(60)))
}
