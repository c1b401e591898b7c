//! Sets up `tracing`: logs on standard error, and spans to an OpenTelemetry collector.

use std::sync::OnceLock;

use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, Registry, fmt};

use super::arguments::LogFormat;

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub(super) fn is_on() -> bool {
    FORMAT.get().is_some()
}

pub(super) fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

/// Installs the subscriber, and returns a guard to keep until the process ends. With no `format` and no collector, none
/// is installed, so spans cost nothing.
pub(super) fn start(format: Option<LogFormat>) -> impl Sized {
    let layers = format.map(layer).into_iter();
    #[cfg(feature = "otel")]
    let telemetry = super::telemetry::Telemetry::start().unwrap_or_else(|cause| {
        super::output::warn(&format!("no spans will be sent: {cause}"));
        None
    });
    #[cfg(feature = "otel")]
    let layers = layers.chain(telemetry.as_ref().map(|telemetry| telemetry.layer()));
    let layers: Vec<_> = layers.collect();
    if !layers.is_empty() {
        tracing_subscriber::registry().with(layers).init();
    }
    #[cfg(feature = "otel")]
    telemetry
}

fn layer(format: LogFormat) -> Box<dyn Layer<Registry> + Send + Sync> {
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let layer = match FORMAT.get_or_init(|| format) {
        LogFormat::Text => layer.with_ansi(console::colors_enabled_stderr()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("nestflow=info,temporalio=warn"));
    // A log line already names its step, so of the enclosing spans only the run's is printed.
    let only_the_run =
        tracing_subscriber::filter::filter_fn(|metadata| !metadata.is_span() || metadata.name() == "run");
    layer.with_filter(filter).with_filter(only_the_run).boxed()
}
