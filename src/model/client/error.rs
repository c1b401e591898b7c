//! Classifies the error responses of all providers into one error type, whose kind decides whether to retry.
//!
//! The kind comes from the status and the error's codes. A message may quote the user's data, so only its start is read.

use std::time::Duration;

use async_openai::error::OpenAIError;
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::headers;
use crate::data::error::root_cause;
use crate::data::text::excerpt;
use crate::data::{as_text, from_json_or_text};
use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};
use crate::model::{ModelError, ModelErrorKind as Kind, Reply};

/// The codes that say that the key, the account or the model is at fault, whatever the status.
const ACCOUNT_CODES: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_not_active",
    "billing_error",
    "enforced_spend_limit_reached",
    "invalid_api_key",
    "API_KEY_INVALID",
    "authentication_error",
    "permission_error",
    "account_deactivated",
    "organization_restricted",
    "model_not_found",
    "model_decommissioned",
    "invalid_model",
    "DeploymentNotFound",
];
/// The starts of the messages that report such an account error without an error code.
const ACCOUNT_MESSAGES: &[&str] = &[
    "You have reached your specified",
    "Your credit balance is too low",
    "API key not valid",
    "Incorrect API key",
    "Model Not Exist",
];

/// A failed request.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(in crate::model) struct HttpError {
    pub error: ModelError,
    /// The status and the error object, if the server sent any.
    pub answer: Option<Box<(u16, Value)>>,
}

impl HttpError {
    pub(super) fn from_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let body = from_json_or_text(body);
        let body = body.get(0).unwrap_or(&body);
        let details = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let kind = match (kind(status.as_u16(), details), headers::text(headers, "x-should-retry")) {
            (Kind::Rejected, Some("true")) if status != StatusCode::TOO_MANY_REQUESTS => Kind::Unavailable,
            (Kind::RateLimited | Kind::Unavailable, Some("false")) => Kind::Rejected,
            (kind, _) => kind,
        };
        let message =
            format!("the server answered {status}: {}", describe(details)).trim_end_matches([':', ' ']).into();
        let retry_after =
            headers::retry_after(headers).or_else(|| wait_in_body(details)).filter(|_| kind != Kind::Rejected);
        Self {
            error: ModelError { kind, message, retry_after },
            answer: Some((status.as_u16(), details.clone()).into()),
        }
    }

    /// Classifies an error inside a response of status 200. If the reply `has_begun`, it may have been billed.
    pub fn in_reply(details: Value, has_begun: bool) -> Self {
        let has_code = |any: &[&str]| codes(&details).any(|code| any.contains(&code));
        let status = as_text(&details["code"]).parse().unwrap_or(match () {
            () if has_code(&["rate_limit_exceeded", "rate_limit_error"]) => 429,
            () if has_code(&[
                "server_error",
                "api_error",
                "overloaded_error",
                "server_is_overloaded",
                "timeout_error",
            ]) =>
            {
                500
            }
            () => 400,
        });
        let kind = match kind(status, &details) {
            Kind::Unavailable | Kind::RateLimited if has_begun => Kind::Interrupted,
            Kind::Rejected if has_begun => Kind::Unreadable,
            kind => kind,
        };
        let error = ModelError::new(kind, format!("the server answered with an error: {}", describe(&details)));
        Self { error, answer: Some((status, details).into()) }
    }

    /// Groq reports a model's invalid tool call or JSON as an error. It is a reply, which the model can correct.
    pub(super) fn into_invalid_reply(self) -> Result<Reply, ModelError> {
        match self.answer.as_deref() {
            Some((_, details))
                if codes(details).any(|code| ["tool_use_failed", "json_validate_failed"].contains(&code)) =>
            {
                let text = details["failed_generation"].as_str().unwrap_or_default();
                Ok(Reply { invalid: Some(describe(details)), ..Reply::text(text) })
            }
            _ => Err(self.error),
        }
    }
}

impl From<ModelError> for HttpError {
    fn from(error: ModelError) -> Self {
        Self { error, answer: None }
    }
}

impl From<OpenAIError> for HttpError {
    fn from(error: OpenAIError) -> Self {
        match error {
            OpenAIError::Boxed(error) => error
                .downcast()
                .map_or_else(|other| ModelError::new(Kind::Rejected, other.to_string()).into(), |ours| *ours),
            OpenAIError::Reqwest(error) => error.into(),
            OpenAIError::JSONDeserialize(_, body) => unreadable(&body).into(),
            other => ModelError::new(Kind::Rejected, other.to_string()).into(),
        }
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        from_transport(&error).into()
    }
}

pub(super) fn from_transport(error: &reqwest::Error) -> ModelError {
    let root = root_cause(error);
    let server = error.url().map_or("the server".into(), |url| url.origin().ascii_serialization());
    match root.downcast_ref::<ModelError>() {
        Some(ours) => ours.clone(),
        None if error.is_connect() => ModelError::new(Kind::Unavailable, format!("cannot reach {server}: {root}")),
        None => ModelError::new(Kind::Interrupted, format!("the connection to {server} broke: {root}")),
    }
}

/// Deserialises a response body, and reports invalid JSON as an unreadable reply.
pub(in crate::model) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, ModelError> {
    serde_json::from_slice(json).map_err(|_| unreadable(&String::from_utf8_lossy(json)))
}

fn unreadable(body: &str) -> ModelError {
    ModelError::new(
        Kind::Unreadable,
        format!("the server's answer is not a model's reply: {}", excerpt(body.trim(), 300)),
    )
}

pub(in crate::model) fn ended_early() -> ModelError {
    ModelError::new(Kind::Interrupted, "the reply's stream ended early")
}

pub(super) fn too_long() -> ModelError {
    ModelError::new(Kind::Unreadable, format!("the reply is over the limit of {OUTPUT_MIB} MiB"))
}

pub(in crate::model) fn check_length(text: &str) -> Result<(), ModelError> {
    if text.len() > OUTPUT_BYTES { Err(too_long()) } else { Ok(()) }
}

fn kind(status: u16, details: &Value) -> Kind {
    let starts_with = |start: &&str| message(details).as_str().is_some_and(|text| text.starts_with(start));
    match status {
        _ if codes(details).any(|code| ACCOUNT_CODES.contains(&code)) || ACCOUNT_MESSAGES.iter().any(starts_with) => {
            Kind::Account
        }
        // OpenRouter's moderation refuses one input with a 403.
        403 if details.pointer("/metadata/flagged_input").is_some() => Kind::Rejected,
        // A redirect, a 404 and a 405 say that the address or the model is wrong.
        300..=399 | 401..=405 | 410 => Kind::Account,
        // OpenAI sends this 429 for a request that exceeds the whole per-minute token limit, so waiting cannot help.
        429 if starts_with(&"Request too large") => Kind::Rejected,
        429 => Kind::RateLimited,
        501 => Kind::Rejected,
        408 | 409 | 500.. => Kind::Unavailable,
        _ => Kind::Rejected,
    }
}

/// Every code of an error, wherever its provider puts them.
fn codes(details: &Value) -> impl Iterator<Item = &str> {
    let reasons = details["details"].as_array().into_iter().flatten().map(|detail| &detail["reason"]);
    [&details["code"], &details["type"], &details["details"]["error_code"]]
        .into_iter()
        .chain(reasons)
        .filter_map(Value::as_str)
}

fn message(details: &Value) -> &Value {
    ["message", "detail"].iter().find_map(|key| details.get(key)).unwrap_or(details)
}

/// The message, with the codes where they add to it, and the cause that OpenRouter passes on from its provider.
fn describe(details: &Value) -> String {
    let mut cause = excerpt(as_text(message(details)).trim(), 1000).into_owned();
    for code in codes(details) {
        if !cause.contains(code) {
            cause = format!("{cause} ({code})");
        }
    }
    match details.pointer("/metadata/raw").filter(|raw| !raw.is_null()) {
        Some(raw) => format!("{cause}: {}", excerpt(as_text(raw).trim(), 1000)),
        None => cause,
    }
}

/// Gemini gives the wait after a 429 only in the body.
fn wait_in_body(details: &Value) -> Option<Duration> {
    let listed = details["details"].as_array().into_iter().flatten().find_map(|detail| detail["retryDelay"].as_str());
    let written = || message(details).as_str()?.rsplit_once("Please retry in ")?.1.split_whitespace().next();
    headers::duration(listed.or_else(written)?.trim_end_matches('.'))
}
