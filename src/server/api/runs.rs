//! The API's handlers for one run: starting, reading, answering, resuming and cancelling it.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::auth::header;
use super::{Body, Reply, Served};
use crate::interpret::{Answer, Question};
use crate::run::Job;
use crate::server::{ApiError, Server};

const LONGEST_WAIT: f64 = 3600.0;

/// The query parameters that say whether a request waits for its run, and whether replies are streamed.
#[derive(Deserialize)]
pub(super) struct RunMode {
    /// Seconds to wait for the run to stop.
    #[serde(default, deserialize_with = "seconds")]
    wait: Option<Duration>,
    /// Asks models for their replies piece by piece, for `text` events.
    #[serde(default)]
    pub stream: bool,
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let seconds =
        String::deserialize(deserializer)?.parse().ok().filter(|seconds| (0.0..=LONGEST_WAIT).contains(seconds));
    let mistake = || serde::de::Error::custom(format!("expected seconds, from 0 to {LONGEST_WAIT}"));
    Ok(Some(Duration::from_secs_f64(seconds.ok_or_else(mistake)?)))
}

impl RunMode {
    /// Responds with the run's id at once or, if `wait` is given, with its report after waiting.
    pub async fn respond(&self, server: &Arc<Server>, id: &str) -> Result<Response, ApiError> {
        Ok(match self.wait {
            Some(timeout) => Json(server.wait_for_trace(id, timeout).await?.report()).into_response(),
            None => (StatusCode::ACCEPTED, Json(json!({ "run": id }))).into_response(),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRun {
    flow: String,
    #[serde(default)]
    input: Value,
}

pub(super) async fn start(
    server: Served,
    Query(mode): Query<RunMode>,
    headers: HeaderMap,
    Body(run): Body<NewRun>,
) -> Result<Response, ApiError> {
    let key = header(&headers, "idempotency-key").filter(|key| !key.is_empty()).map(|key| format!("api {key}"));
    let id = server.start(&run.flow, run.input, key.as_deref(), mode.stream).await?;
    mode.respond(&server, &id).await
}

pub(super) async fn report(server: Served, Path(id): Path<String>, Query(mode): Query<RunMode>) -> Reply {
    Ok(Json(server.wait_for_trace(&id, mode.wait.unwrap_or_default()).await?.report()))
}

pub(super) async fn trace(server: Served, Path(id): Path<String>) -> Reply {
    server.blocking(move |server| Ok(Json(json!(server.trace(&id)?)))).await
}

/// The diagram of the run's flow, as the flow was when the run started.
pub(super) async fn diagram(server: Served, Path(id): Path<String>) -> Reply {
    let draw = move |server: &Server| {
        let job = server.opening(&id)?.setup.job.and_then(|job| Job::deserialize(job).ok());
        Ok(Json(json!({ "diagram": job.as_ref().and_then(super::flows::diagram) })))
    };
    server.blocking(draw).await
}

/// The body of an answer: an object with one key, which names the kind of answer.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Decision {
    Approve(bool),
    Reject(String),
    Value(Value),
    /// Text that is read as `resume --value` reads it: parsed as JSON if the question is about JSON.
    Text(String),
}

pub(super) async fn answer(
    server: Served,
    Path((id, question)): Path<(String, String)>,
    Query(mode): Query<RunMode>,
    Body(decision): Body<Value>,
) -> Result<Response, ApiError> {
    let mistake = r#"an answer is {"approve": true}, {"reject": FEEDBACK}, {"value": JSON} or {"text": TEXT}"#;
    let answer = |question: &Question| match serde_json::from_value(decision) {
        Ok(Decision::Approve(true)) => Ok(Answer::Approve),
        Ok(Decision::Reject(feedback)) => Ok(Answer::Reject(feedback)),
        Ok(Decision::Value(value)) => Ok(Answer::Value(value)),
        Ok(Decision::Text(text)) => question.typed(&text),
        Ok(Decision::Approve(false)) | Err(_) => Err(mistake.into()),
    };
    server.answer(&id, &question, answer, mode.stream).await?;
    mode.respond(&server, &id).await
}

pub(super) async fn resume(
    server: Served,
    Path(id): Path<String>,
    Query(mode): Query<RunMode>,
) -> Result<Response, ApiError> {
    server.resume(&id, mode.stream).await?;
    mode.respond(&server, &id).await
}

pub(super) async fn cancel(server: Served, Path(id): Path<String>) -> Reply {
    server.cancel(&id).await?;
    Ok(Json(server.wait_for_trace(&id, Duration::ZERO).await?.report()))
}
