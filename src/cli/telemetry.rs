//! Spans for an OpenTelemetry collector, over OTLP.

use std::collections::HashMap;
use std::time::Duration;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{ContextGuard, Key};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::{Layer, Registry};

/// How long a process that has its result waits for a slow collector.
const GRACE: Duration = Duration::from_secs(2);

/// The span exporter. Dropping it sends the last spans.
pub(super) struct Telemetry {
    provider: SdkTracerProvider,
    /// Makes the span of `TRACEPARENT` the parent of the runs that this thread starts.
    _parent: ContextGuard,
}

impl Telemetry {
    /// `None` unless OpenTelemetry's usual variables name a collector.
    pub fn start() -> Result<Option<Self>, String> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let setting = |name| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let is_chosen = variable("OTEL_TRACES_EXPORTER")
            .is_none_or(|names| names.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")));
        if setting("ENDPOINT").is_none() || is_disabled || !is_chosen {
            return Ok(None);
        }
        let protocol = match setting("PROTOCOL").as_deref() {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(other) => {
                return Err(format!(
                    "the OTLP protocol `{other}` is not supported; use http/protobuf, usually on port 4318"
                ));
            }
        };
        let exporter =
            SpanExporter::builder().with_http().with_protocol(protocol).build().map_err(|error| error.to_string())?;
        let listed =
            EnvResourceDetector::new().detect().get(&Key::from_static_str("service.name")).map(|name| name.to_string());
        let service = Resource::builder()
            .with_service_name(variable("OTEL_SERVICE_NAME").or(listed).unwrap_or("nestflow".into()));
        let provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(service.build()).build();
        // A CI job or a calling program passes its own span on in these variables.
        let carrier = ["traceparent", "tracestate"]
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), variable(&name.to_uppercase())?)));
        let parent = TraceContextPropagator::new().extract(&carrier.collect::<HashMap<_, _>>());
        Ok(Some(Self { provider, _parent: parent.attach() }))
    }

    /// The layer that exports spans. Events are left out, since one may quote an error, and so a user's data.
    pub fn layer(&self) -> Box<dyn Layer<Registry> + Send + Sync> {
        let layer = tracing_opentelemetry::layer().with_tracer(self.provider.tracer("nestflow"));
        let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
        layer.with_filter(filter_fn(|metadata| metadata.is_span() && metadata.target().starts_with("nestflow"))).boxed()
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Err(error) = self.provider.shutdown_with_timeout(GRACE) {
            super::output::warn(&format!("not every span reached the collector: {error}"));
        }
    }
}
