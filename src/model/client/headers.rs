//! Parses the `Retry-After` and rate-limit headers of a response.

use std::time::{Duration, SystemTime};

use http::HeaderMap;

/// For each rate limit, the header with the remaining quota and the header with the reset time.
const LIMITS: [(&str, &str); 6] = [
    ("x-ratelimit-remaining-requests", "x-ratelimit-reset-requests"),
    ("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"),
    ("anthropic-ratelimit-requests-remaining", "anthropic-ratelimit-requests-reset"),
    ("anthropic-ratelimit-tokens-remaining", "anthropic-ratelimit-tokens-reset"),
    ("anthropic-ratelimit-input-tokens-remaining", "anthropic-ratelimit-input-tokens-reset"),
    ("anthropic-ratelimit-output-tokens-remaining", "anthropic-ratelimit-output-tokens-reset"),
];

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// Parses a wait given in seconds, as `1m30s`, or as the time at which it ends.
pub(super) fn duration(text: &str) -> Option<Duration> {
    let seconds = text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok()).or_else(|| {
        let end = httpdate::parse_http_date(text).ok().or_else(|| humantime::parse_rfc3339_weak(text).ok())?;
        Some(end.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

/// How long the server asks us to wait before trying again.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let millis = text(headers, "retry-after-ms").and_then(duration).map(|wait| wait / 1000);
    millis.or_else(|| duration(text(headers, "retry-after")?)).or_else(|| exhausted_for(headers))
}

/// How long the rate-limit headers say that no requests or no tokens are left, up to a minute.
pub(super) fn exhausted_for(headers: &HeaderMap) -> Option<Duration> {
    let exhausted = LIMITS.iter().filter(|(left, _)| text(headers, left) == Some("0"));
    exhausted
        .filter_map(|(_, reset)| duration(text(headers, reset)?))
        .max()
        .map(|wait| wait.min(Duration::from_secs(60)))
}
