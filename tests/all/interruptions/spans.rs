//! Tells a model or a function which step it is called for, by the run's spans.

use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, Registry};

struct Paths;
struct StepPath(String);

impl Layer<Registry> for Paths {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        attributes.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            if field.name() == "path" && attributes.metadata().name() == "step" {
                context.span(id).unwrap().extensions_mut().insert(StepPath(format!("{value:?}")));
            }
        });
    }
}

/// Follows this thread's steps while the result lives.
pub fn follow_steps() -> impl Sized {
    // With only one subscriber alive, tracing lets a thread that has none turn a span off for all.
    let spare = Dispatch::new(Registry::default());
    (tracing::subscriber::set_default(Registry::default().with(Paths)), spare)
}

pub fn current_step() -> String {
    let path = Span::current().with_subscriber(|(id, dispatch)| {
        let span = dispatch.downcast_ref::<Registry>()?.span(id)?;
        span.scope().find_map(|span| Some(span.extensions().get::<StepPath>()?.0.clone()))
    });
    path.flatten().expect("an effect is within a step")
}
