//! Logs on standard error.

use std::sync::OnceLock;

use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

use super::arguments::LogFormat;

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub(super) fn is_on() -> bool {
    FORMAT.get().is_some()
}

pub(super) fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

/// Without a `format`, no subscriber is set, and a span costs nothing.
pub(super) fn start(format: Option<LogFormat>) -> Result<(), String> {
    let Some(format) = format else { return Ok(()) };
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let layer = match FORMAT.get_or_init(|| format) {
        LogFormat::Text => layer.with_ansi(console::colors_enabled_stderr()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("nestflow=info"));
    // A line names its own step, so of the spans around it only the run's is wanted.
    let only_the_run =
        tracing_subscriber::filter::filter_fn(|metadata| !metadata.is_span() || metadata.name() == "run");
    tracing_subscriber::registry().with(layer.with_filter(filter).with_filter(only_the_run)).init();
    Ok(())
}
