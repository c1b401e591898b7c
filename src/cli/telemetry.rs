//! Spans for an OpenTelemetry collector, over OTLP.

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::{Layer, Registry};

/// How long a process that has its result waits for a slow collector.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it sends the last spans.
pub(super) struct Telemetry(SdkTracerProvider);

impl Telemetry {
    /// `None` unless OpenTelemetry's usual variables name a collector.
    pub fn start() -> Result<Option<Self>, String> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let collector = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
        if collector.is_none() || variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            return Ok(None);
        }
        let exporter = SpanExporter::builder().with_http().build().map_err(|error| error.to_string())?;
        let service = Resource::builder().with_service_name(variable("OTEL_SERVICE_NAME").unwrap_or("nestflow".into()));
        Ok(Some(Self(
            SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(service.build()).build(),
        )))
    }

    /// Spans alone: an event may quote an error, and so a user's data.
    pub fn layer(&self) -> Box<dyn Layer<Registry> + Send + Sync> {
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("nestflow"));
        let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
        layer.with_filter(filter_fn(|metadata| metadata.is_span() && metadata.target().starts_with("nestflow"))).boxed()
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(GRACE) {
            super::output::warn(&format!("not every span reached the collector: {error}"));
        }
    }
}
