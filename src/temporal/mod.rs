//! Runs flows on a [Temporal](https://temporal.io) cluster. `docs/temporal.md` is the manual.

// The interpreter runs in a workflow, on the hosts of a local run, with its journal in memory:
//
//     HistoryLimiter ▸ Journalled ▸ Remote ▸ budget ▸ activity ▸ limiter ▸ retries ▸ model or function
//
// A run is a chain of workflow executions, as a local run is a chain of processes. Each execution starts from the
// journal so far and passes it on when it ends. So continuing as new, waiting for a person and resuming are one
// mechanism.

mod activities;
mod batch_budget;
#[cfg(all(test, feature = "cli"))]
mod cases;
mod client;
mod cluster;
mod flow_cache;
mod history_limiter;
mod payload_store;
mod remote;
mod report;
mod rows;
mod wire;
mod worker;
mod workflow;
mod workflow_state;

pub(crate) use client::LatestExecution;
pub use cluster::Cluster;
pub(crate) use rows::RemoteRows;
pub use worker::Worker;
pub(crate) use workflow_state::{Part, Stopped, Submission, WorkflowState};

#[cfg(doctest)]
#[doc = include_str!("../../docs/temporal.md")]
struct Manual;
