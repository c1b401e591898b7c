//! Creates a model call's tracing span, by OpenTelemetry's conventions for generative AI. It holds no prompt or reply.

use tracing::Span;
use tracing::field::Empty;

use crate::interpret::{FailureKind, Stop};
use crate::model::{Finish, Reply, Request, Route};

pub(super) fn open(request: &Request, route: &Route) -> Span {
    let operation = if request.embed { "embeddings" } else { "chat" };
    tracing::info_span!(
        "chat",
        otel.name = format_args!("{operation} {}", route.name),
        otel.kind = "client",
        otel.status_code = Empty,
        error.type = Empty,
        gen_ai.operation.name = operation,
        gen_ai.provider.name = route.provider,
        gen_ai.request.model = route.name,
        gen_ai.request.temperature = request.temperature,
        gen_ai.request.top_p = request.top_p,
        gen_ai.request.max_tokens = request.max_tokens.map(|max| max as i64),
        gen_ai.response.model = Empty,
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        nestflow.cost_usd = Empty,
    )
}

pub(super) fn record(span: &Span, result: Result<&Reply, &Stop>) {
    let reply = match result {
        Ok(reply) => reply,
        Err(stop) => {
            let kind = match stop {
                Stop::OverBudget(..) => "budget",
                Stop::Failed(failure) if failure.kind == FailureKind::Account => "account",
                _ => "model",
            };
            span.record("otel.status_code", "error").record("error.type", kind);
            return;
        }
    };
    // `tracing` has no lists, and the conventions then allow a list as JSON.
    let finish_reasons = match reply.finish {
        Finish::Stop if reply.tool_calls.is_empty() => r#"["stop"]"#,
        Finish::Stop => r#"["tool_call"]"#,
        Finish::Length => r#"["length"]"#,
        Finish::Filtered | Finish::Refused => r#"["content_filter"]"#,
    };
    let count = |count: u64| reply.tokens.map(|_| count as i64);
    let tokens = reply.tokens.unwrap_or_default();
    span.record("gen_ai.response.model", reply.model.as_deref())
        .record("gen_ai.response.finish_reasons", finish_reasons)
        .record("gen_ai.usage.input_tokens", count(tokens.input))
        .record("gen_ai.usage.cache_read.input_tokens", count(tokens.cached_input))
        .record("gen_ai.usage.cache_creation.input_tokens", count(reply.cache_writes.short + reply.cache_writes.long))
        .record("gen_ai.usage.output_tokens", count(tokens.output))
        .record("nestflow.cost_usd", reply.cost_usd);
}
