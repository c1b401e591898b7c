//! The HTTP API's routes and body parsing. `openapi.yaml` describes the API, and the tests check responses against it.

mod auth;
mod events;
mod flows;
mod hooks;
mod listing;
mod page;
mod runs;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRef, FromRequest, Request};
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use auth::{Auth, fresh_token};

use super::{ApiError, Server};
use crate::limits::BODY_MIB;
use crate::source::{Source, decode};

#[derive(Clone)]
struct Shared(Arc<Server>, Arc<Auth>);

type Served = axum::extract::State<Arc<Server>>;
type Reply = Result<Json<Value>, ApiError>;

pub(crate) fn router(server: Arc<Server>, guard: Auth) -> Router {
    let shared = Shared(server, guard.into());
    let editing = Router::new()
        .route("/api/flows/{flow}/source", get(flows::source))
        .route("/api/drafts/check", post(flows::check))
        .route("/api/drafts/save", post(flows::save))
        .route_layer(from_fn_with_state(shared.clone(), auth::may_edit));
    let running = Router::new()
        .route("/api/rights", get(auth::rights))
        .route("/api/flows", get(flows::list))
        .route("/api/flows/{flow}", get(flows::one))
        .route("/api/runs", get(listing::runs).post(runs::start))
        .route("/api/runs/{run}", get(runs::report))
        .route("/api/runs/{run}/story", get(runs::trace))
        .route("/api/runs/{run}/diagram", get(runs::diagram))
        .route("/api/runs/{run}/events", get(events::follow))
        .route("/api/runs/{run}/questions/{question}", post(runs::answer))
        .route("/api/runs/{run}/resume", post(runs::resume))
        .route("/api/runs/{run}/cancel", post(runs::cancel))
        .route("/api/questions", get(listing::questions))
        .route_layer(from_fn_with_state(shared.clone(), auth::may_run));
    page::router()
        .merge(editing)
        .merge(running)
        .route("/hooks/{flow}/{trigger}", post(hooks::fire))
        .route("/api/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/api/openapi.json", get(openapi))
        .route("/api/schema.json", get(async || Json(crate::flow::Flow::file_schema())))
        .layer(DefaultBodyLimit::max(BODY_MIB << 20))
        .layer(from_fn_with_state(shared.clone(), auth::is_addressed_here))
        .layer(map_response(explain))
        .layer(map_response(auth::harden))
        .with_state(shared)
}

async fn openapi() -> Reply {
    let mut document = Source::new("openapi.yaml", include_str!("openapi.yaml")).value()?;
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    Ok(Json(document))
}

/// Rewrites axum's own 4xx responses as JSON errors, like the API's others.
async fn explain(response: Response) -> Response {
    let status = response.status();
    let is_json = response.headers().get("content-type").is_some_and(|kind| kind == "application/json");
    let message = match status {
        _ if is_json || !status.is_client_error() => return response,
        StatusCode::NOT_FOUND => "there is nothing at this address; /api/openapi.json lists what there is".into(),
        StatusCode::METHOD_NOT_ALLOWED => "this address does not take this method".into(),
        StatusCode::PAYLOAD_TOO_LARGE => format!("the body is over the limit of {BODY_MIB} MiB"),
        _ => {
            String::from_utf8_lossy(&axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default()).into()
        }
    };
    ApiError::new(status, message).into_response()
}

/// A JSON body, whatever its `Content-Type`. An empty one is an empty object.
struct Body<T>(T);

impl<T: DeserializeOwned> FromRequest<Shared> for Body<T> {
    type Rejection = Response;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self, Response> {
        let bytes = bytes::Bytes::from_request(request, shared).await.map_err(IntoResponse::into_response)?;
        parse(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self).map_err(IntoResponse::into_response)
    }
}

fn text(body: &[u8]) -> Result<String, ApiError> {
    decode(body).map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}")))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_str(&text(body)?).map_err(|error| {
        let verdict = if error.is_data() { "is not what this address takes" } else { "is not JSON" };
        ApiError::new(StatusCode::BAD_REQUEST, format!("the body {verdict}: {error}"))
    })
}

impl FromRef<Shared> for Arc<Server> {
    fn from_ref(shared: &Shared) -> Self {
        shared.0.clone()
    }
}

impl FromRef<Shared> for Arc<Auth> {
    fn from_ref(shared: &Shared) -> Self {
        shared.1.clone()
    }
}

/// Merges two JSON objects. The fields of `second` win.
fn joined(mut first: Value, second: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut first, second) {
        fields.extend(more);
    }
    first
}
