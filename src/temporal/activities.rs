//! The two Temporal activities that a worker runs: a model call and a function call. A failed call is returned as the
//! activity's result, so the activity itself fails only when it is cancelled or its worker is lost.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_sdk::activities::{ActivityContext, ActivityError, activities};

use super::Cluster;
use super::flow_cache::{CachedFlow, FlowCache, Target};
use super::wire::{self, Wire};
use crate::data::{Data, Digest, Schema};
use crate::host::remote_call::{Attempted, RetryState};
use crate::interpret::{FailureKind, Host, Invocation, Stop};
use crate::model::Request;
use crate::registry::Callee;

/// How often an activity sends a heartbeat, which is also how it learns that it has been cancelled.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

/// The activities, with the state that they share on one worker.
pub(crate) struct Effects {
    pub(super) flow_cache: Arc<FlowCache>,
    pub cluster: Cluster,
}

/// The input of the model activity.
#[derive(Serialize, Deserialize)]
pub(crate) struct ModelCall {
    /// The digest of the run's submission.
    pub flow: Digest,
    pub path: String,
    pub request: Request,
    #[serde(rename = "setbacks")]
    pub retries: RetryState,
}

/// The input of the function activity.
#[derive(Serialize, Deserialize)]
pub(crate) struct FunctionCall {
    pub flow: Digest,
    pub path: String,
    pub name: String,
    pub(super) target: Target,
    pub output_schema: Option<Arc<Value>>,
    pub argument: Data,
    pub is_approved: bool,
}

#[activities]
impl Effects {
    #[activity(name = "nestflow-model")]
    pub(crate) async fn model(
        self: Arc<Self>,
        context: ActivityContext,
        call: Wire<ModelCall>,
    ) -> Result<Wire<Attempted>, ActivityError> {
        let ModelCall { flow, path, request, retries } = call.0;
        let work = async {
            let cached = self.cached(flow, &context).await?;
            cached.admit(&request.model).map_err(|cause| FailureKind::Account.stop(cause))?;
            cached.live().call_reserved(&wire::path(&path), &request, retries).await
        };
        Ok(Wire(with_heartbeats(&context, work).await?.unwrap_or_else(Attempted::not_sent)))
    }

    #[activity(name = "nestflow-function")]
    pub(crate) async fn function(
        self: Arc<Self>,
        context: ActivityContext,
        call: Wire<FunctionCall>,
    ) -> Result<Wire<Result<Data, Stop>>, ActivityError> {
        let FunctionCall { flow, path, name, target, output_schema, argument, is_approved } = call.0;
        let work = async {
            let cached = self.cached(flow, &context).await?;
            let body = cached.body(target).ok_or_else(|| cannot_run(format!("it has no function `{name}`")))?;
            let output = output_schema.as_deref().map(Schema::compile).transpose()?;
            let callee = Callee { output, ..Callee::new(&name, body) };
            // An untrusted flow could approve its own code, so its approvals do not let code out of the sandbox.
            let is_approved = is_approved && cached.flow().registry.hosting.is_none();
            cached
                .live()
                .call(Invocation { is_approved, ..Invocation::new(&wire::path(&path), &callee, &argument) })
                .await
        };
        with_heartbeats(&context, work).await.map(Wire)
    }
}

impl Effects {
    /// The checked flow with this digest. If it is not cached, its source is read from the workflow's input.
    async fn cached(&self, flow: Digest, context: &ActivityContext) -> Result<Arc<CachedFlow>, Stop> {
        if let Some(cached) = self.flow_cache.flows.get(&flow) {
            return Ok(cached);
        }
        let [id, run] =
            [&context.info().workflow_id, &context.info().workflow_run_id].map(|id| id.as_deref().unwrap_or(""));
        let (state, flow_cache) =
            (self.cluster.first_state(id, run).await.map_err(cannot_run)?, self.flow_cache.clone());
        let checked = tokio::task::spawn_blocking(move || flow_cache.serve(&state.submission)).await;
        Ok(checked.map_err(cannot_run)?.map_err(cannot_run)?.1)
    }
}

fn cannot_run(cause: impl std::fmt::Display) -> Stop {
    Stop::Fatal(FailureKind::Journal.failure(format!("a worker on this queue cannot run this flow: {cause}")))
}

/// Runs `work` and sends heartbeats, until it ends or the activity is cancelled.
async fn with_heartbeats<T>(context: &ActivityContext, work: impl Future<Output = T>) -> Result<T, ActivityError> {
    let beat = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            let _ = context.record_heartbeat(()).await;
        }
    };
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = context.cancelled() => Err(ActivityError::cancelled()),
        never = beat => never,
    }
}
