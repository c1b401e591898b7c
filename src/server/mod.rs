//! A folder of flows as a service: an HTTP API with a page, triggers, and MCP tools.

mod active_run;
pub(crate) mod api;
mod catalog;
mod control;
mod error;
pub(crate) mod mcp;
mod run_index;
mod runner;
pub(crate) mod schedules;

use std::path::PathBuf;
use std::sync::Arc;

use crate::journal::Store;
use crate::run::Job;
use catalog::Catalog;
use error::ApiError;
use run_index::RunIndex;
use runner::Runner;

/// What is served, and how it is run.
pub(crate) struct Settings {
    pub folder: PathBuf,
    pub agents: Vec<PathBuf>,
    /// The template for every run's job. Its flow and agents are replaced.
    pub job: Job,
    /// The most that each run may cost, in US dollars.
    pub max_usd: Option<f64>,
    /// The most runs that may be running at once.
    pub max_runs: usize,
    /// Reports a problem to the operator, when there is no request to return it to.
    pub warn: fn(&str),
}

pub(crate) struct Server {
    pub catalog: Catalog,
    store: Store,
    run_index: RunIndex,
    runner: Runner,
    max_usd: Option<f64>,
    warn: fn(&str),
}

impl Server {
    pub fn new(settings: Settings, store: Store) -> Result<Arc<Self>, String> {
        let Settings { folder, agents, job, max_usd, max_runs, warn } = settings;
        Ok(Arc::new(Self {
            catalog: Catalog::new(&folder, agents, job, store.clone())?,
            run_index: RunIndex::new(store.clone()),
            runner: Runner::new(max_runs),
            store,
            max_usd,
            warn,
        }))
    }

    /// Does `work`, which reads files or checks a flow, off the threads that serve requests.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let server = self.clone();
        tokio::task::spawn_blocking(move || work(&server)).await.map_err(ApiError::internal)?
    }
}
