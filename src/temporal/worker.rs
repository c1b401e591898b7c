//! A worker: it runs workflows and activities from one task queue.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{Either, select};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};

use super::Cluster;
use super::activities::{Effects, HEARTBEAT};
use super::flow_cache::FlowCache;
use super::workflow::{Running, Waiting};
use crate::registry::{BoxError, Registry};
use crate::source::{Diagnostic, Diagnostics};

/// How long calls have to finish once the worker is told to stop.
const GRACE: Duration = Duration::from_secs(25);
const WORKFLOW_TASKS: usize = 100;

/// Runs what is submitted to a task queue, with the agents, functions, models and keys of one registry.
///
/// A submitted flow may use what the registry defines, but gains no command, provider, file or host by declaring it.
/// All the workers of a queue must have the same registry and folders.
#[must_use = "nothing runs until it serves"]
pub struct Worker {
    registry: Registry,
    folders: Vec<PathBuf>,
    concurrency: usize,
    cached_runs: usize,
}

impl Worker {
    /// A worker with `registry`, and no flows of its own.
    pub fn new(registry: Registry) -> Self {
        registry.secret_names.lock().extend(["TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA"].map(String::from));
        Self { registry, folders: Vec::new(), concurrency: 100, cached_runs: 1000 }
    }

    /// Trusts the files beneath `folder`: a submitted flow that is one of them runs from there, with all that it
    /// declares.
    pub fn flows(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Sets how many model and function calls it makes at once; 100 by default.
    pub fn concurrency(self, calls: usize) -> Self {
        Self { concurrency: calls.max(1), ..self }
    }

    /// Sets how many runs it keeps in memory between their tasks; 1,000 by default. Others are replayed.
    pub fn cached_runs(self, runs: usize) -> Self {
        Self { cached_runs: runs, ..self }
    }

    /// Serves the task queue of `cluster` until `stop` completes, and then gives its calls 25 seconds to finish.
    pub async fn serve(self, cluster: &Cluster, stop: impl Future<Output = ()>) -> Result<(), Diagnostics> {
        let real = |folder: &PathBuf| {
            let found = folder.read_dir().and_then(|_| folder.canonicalize());
            found.map_err(|error| Diagnostic::error(format!("cannot read the folder {}: {error}", folder.display())))
        };
        let flow_cache =
            FlowCache::new(self.registry.clone(), self.folders.iter().map(real).collect::<Result<_, _>>()?);
        let cached = self.serve_cache(flow_cache.into(), cluster, stop).await;
        cached.map_err(|error| {
            Diagnostic::error(format!("the worker stopped: {}", super::cluster::causes(&*error))).into()
        })
    }

    /// Runs the worker on a thread of its own, since workflows cannot move between threads and may compute for long.
    pub(super) async fn serve_cache(
        self,
        flow_cache: Arc<FlowCache>,
        cluster: &Cluster,
        stop: impl Future<Output = ()>,
    ) -> Result<(), BoxError> {
        let ((running, stopped), (done, result)) = (oneshot::channel::<()>(), oneshot::channel());
        let (runtime, cluster) = (tokio::runtime::Handle::current(), cluster.clone());
        let work = move || _ = done.send(runtime.block_on(self.work(flow_cache, cluster, stopped)));
        std::thread::Builder::new().name("workflows".into()).stack_size(8 << 20).spawn(work)?;
        match select(result, std::pin::pin!(stop)).await {
            Either::Left((result, _)) => result?,
            Either::Right(((), result)) => {
                drop(running);
                result.await?
            }
        }
    }

    async fn work(
        self,
        flow_cache: Arc<FlowCache>,
        cluster: Cluster,
        stopped: oneshot::Receiver<()>,
    ) -> Result<(), BoxError> {
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_TASKS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.concurrency))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let options = WorkerOptions::new(&cluster.task_queue)
            .deployment_options(WorkerDeploymentOptions::from_build_id(
                concat!("nestflow-", env!("CARGO_PKG_VERSION")).into(),
            ))
            .tuner(tuner)
            .max_cached_workflows(self.cached_runs)
            .max_heartbeat_throttle_interval(HEARTBEAT / 2)
            .graceful_shutdown_period(GRACE)
            .register_activities(Effects { flow_cache: flow_cache.clone(), cluster: cluster.clone() })
            .register_workflow::<Waiting>()?
            .register_workflow_with_factory(move || Running { flow_cache: flow_cache.clone(), journal: None })?
            .build();
        let runtime = Runtime::from_current_tokio(Default::default())?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, cluster.client, options)?;
        let shut_down = worker.shutdown_handle();
        match select(std::pin::pin!(worker.run()), stopped).await {
            Either::Left((result, _)) => Ok(result?),
            Either::Right((_, running)) => {
                shut_down();
                Ok(running.await?)
            }
        }
    }
}
