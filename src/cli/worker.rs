//! The `worker` command: serves a Temporal task queue until it is interrupted.

use super::{Exit, Outcome, arguments, output, run, temporal};
use crate::flow::Document;
use crate::registry::Registry;
use crate::temporal::Worker;

pub(super) fn serve(arguments: arguments::Worker) -> Outcome {
    let mut registry = Registry::from_env()?;
    for file in &arguments.agents {
        registry = registry.include(Document::from_path(file)?);
    }
    (registry.base_url, registry.allows_host_code) = (arguments.base_url, arguments.allow_host_code);
    // Check the `--agents` files now, since a mistake in them would fail every run.
    output::diagnostics(temporal::placeholder_flow(&registry)?.warnings());
    let worker = Worker::new(registry).concurrency(arguments.concurrency as usize).cached_runs(arguments.cached_runs);
    let worker = arguments.flows.into_iter().fold(worker, Worker::flows);
    let runtime = tokio::runtime::Runtime::new().map_err(|error| format!("cannot start the async runtime: {error}"))?;
    let outcome = runtime.block_on(async {
        let cluster = temporal::connect(&arguments.temporal).await?;
        output::aside(format!("Serving the task queue `{}`. Ctrl-C stops.", cluster.task_queue));
        let stop = async {
            run::interrupted().await;
            output::aside("Stopping once the calls under way have ended.");
        };
        worker.serve(&cluster, stop).await?;
        Ok(Exit::Succeeded)
    });
    runtime.shutdown_background();
    outcome
}
