//! The client's operations on a Temporal run: start, look up, wait for, resume and cancel. A run's id is its workflow
//! id.

use std::time::Duration;

use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    UntypedWorkflowHandle, WorkflowExecutionInfo, WorkflowExecutionStatus, WorkflowHandle, WorkflowIdReusePolicy,
    WorkflowStartOptions, WorkflowTerminateOptions,
};
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::cluster::{causes, event, only};
use super::wire::Wire;
use super::workflow::{RUNNING, Running, WAITING};
use super::{Cluster, WorkflowState};
use crate::journal::{Reader, Status};
use crate::run::Trace;

/// How long a client's exclusive claim to resume an execution lasts. It keeps two clients from both resuming it.
const CLAIM: Duration = Duration::from_secs(60);
/// The history length of an execution that was terminated before any worker had completed a task of it.
const UNTOUCHED_EVENTS: usize = 3;

/// The latest execution of a run.
pub(crate) struct LatestExecution {
    pub id: String,
    execution: String,
    pub task_queue: String,
    /// The state that the execution ended with. `None` while it runs.
    pub state: Option<WorkflowState>,
}

impl Cluster {
    /// Starts a new run. Returns `None` if a run with this id exists.
    pub(crate) async fn start(&self, id: &str, state: WorkflowState) -> Result<Option<LatestExecution>, String> {
        self.launch(id, state, &self.task_queue, WorkflowIdReusePolicy::RejectDuplicate).await
    }

    /// Starts the execution that follows `latest`, on the same task queue. Fails if another client has resumed the run.
    pub(crate) async fn resume(
        &self,
        latest: &LatestExecution,
        state: WorkflowState,
    ) -> Result<LatestExecution, String> {
        let taken = || format!("the run `{}` is already being run", latest.id);
        let is_ours =
            self.payload_store.hold(&format!("nestflow/claim/{}", latest.execution), Vec::new(), CLAIM).await?;
        let described =
            self.handle(&latest.id, None).describe(Default::default()).await.map_err(|error| causes(&error))?;
        if !is_ours || described.run_id() != latest.execution {
            return Err(taken());
        }
        if described.status() == WorkflowExecutionStatus::Running {
            let options = WorkflowTerminateOptions::builder().reason("resumed").build();
            self.handle(&latest.id, Some(&latest.execution))
                .terminate(options)
                .await
                .map_err(|error| causes(&error))?;
        }
        self.launch(&latest.id, state, &latest.task_queue, WorkflowIdReusePolicy::AllowDuplicate)
            .await?
            .ok_or_else(taken)
    }

    async fn launch(
        &self,
        id: &str,
        state: WorkflowState,
        queue: &str,
        reuse: WorkflowIdReusePolicy,
    ) -> Result<Option<LatestExecution>, String> {
        let options =
            WorkflowStartOptions::new(queue, id).id_reuse_policy(reuse).task_timeout(state.task_timeout()).build();
        match self.client.start_workflow(Running::run, Wire(state), options).await {
            Ok(started) => Ok(Some(LatestExecution {
                id: id.into(),
                execution: started.run_id().unwrap_or("").into(),
                task_queue: queue.into(),
                state: None,
            })),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(None),
            Err(error) => Err(causes(&error)),
        }
    }

    /// The run's latest execution, or `None` if there is no such run. It does not wait for the run to stop.
    pub(crate) async fn look(&self, id: &str) -> Result<Option<LatestExecution>, String> {
        let described = match self.handle(id, None).describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => return Ok(None),
            described => described.map_err(|error| causes(&error))?,
        };
        let latest = LatestExecution {
            id: id.into(),
            execution: described.run_id().into(),
            task_queue: described.task_queue().into(),
            state: None,
        };
        Ok(Some(match described.workflow_type() {
            WAITING => LatestExecution { state: Some(self.first_state(id, &latest.execution).await?), ..latest },
            RUNNING if described.status() == WorkflowExecutionStatus::Running => latest,
            RUNNING => self.follow(latest).await?,
            other => return Err(format!("`{id}` is no run of nestflow, but a workflow of type `{other}`")),
        }))
    }

    /// Waits until the run has stopped, so that it has a `state`.
    pub(crate) async fn follow(&self, mut latest: LatestExecution) -> Result<LatestExecution, String> {
        while latest.state.is_none() {
            let passed_on = match event(&self.client, &latest.id, &latest.execution, true).await? {
                Attributes::WorkflowExecutionContinuedAsNewEventAttributes(next) => {
                    latest.execution = next.new_execution_run_id;
                    if next.workflow_type.is_none_or(|kind| kind.name != WAITING) {
                        continue;
                    }
                    next.input
                }
                Attributes::WorkflowExecutionCompletedEventAttributes(completed) => completed.result,
                Attributes::WorkflowExecutionCanceledEventAttributes(cancelled) => cancelled.details,
                Attributes::WorkflowExecutionFailedEventAttributes(failed) => {
                    match failed.failure.and_then(|failure| failure.failure_info) {
                        Some(FailureInfo::ApplicationFailureInfo(info)) => info.details,
                        _ => None,
                    }
                }
                _ => None,
            };
            latest.state = Some(match only(passed_on) {
                Some(payload) => self.state(payload).await?,
                None => self.current_state(&latest).await?,
            });
        }
        Ok(latest)
    }

    /// The state of an execution that still runs or was terminated, and so has no final state: its input, with the
    /// current journal queried from a worker.
    async fn current_state(
        &self,
        LatestExecution { id, execution, .. }: &LatestExecution,
    ) -> Result<WorkflowState, String> {
        let (state, info) = (self.first_state(id, execution).await?, self.handle(id, Some(execution)).info().clone());
        let handle = WorkflowHandle::<_, Running>::new(self.client.clone(), info);
        if handle.describe(Default::default()).await.map_err(|error| causes(&error))?.history_length()
            <= UNTOUCHED_EVENTS
        {
            return Ok(state);
        }
        let journal = handle.query(Running::journal, (), Default::default()).await;
        let journal =
            journal.map_err(|error| format!("no worker could tell how far `{id}` has got: {}", causes(&error)))?;
        Ok(WorkflowState { journal: if journal.is_empty() { state.journal } else { journal.into() }, ..state })
    }

    /// Asks the run to stop. One that has stopped already is left as it is.
    pub(crate) async fn cancel(&self, id: &str) -> Result<(), String> {
        if self.look(id).await?.is_some_and(|latest| latest.state.is_none()) {
            match self.handle(id, None).cancel(Default::default()).await {
                Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
                Err(error) => return Err(causes(&error)),
            }
        }
        Ok(())
    }

    pub(crate) async fn trace(&self, latest: LatestExecution) -> Result<Trace, String> {
        let (status, journal) = match &latest.state {
            Some(state) => (Status::Interrupted, state.journal.clone()),
            None => (Status::Running, self.current_state(&latest).await?.journal),
        };
        if journal.is_empty() {
            return Err(format!("no worker has accepted the run `{}`", latest.id));
        }
        Trace::from_reader(Reader::of(&latest.id, journal), &latest.id, || status)
    }

    fn handle(&self, id: &str, execution: Option<&str>) -> UntypedWorkflowHandle<temporalio_client::Client> {
        let namespace = temporalio_client::NamespacedClient::namespace(&self.client);
        let info = WorkflowExecutionInfo::builder().namespace(namespace).workflow_id(id.to_owned());
        info.maybe_run_id(execution.map(String::from)).build().bind_untyped(self.client.clone())
    }
}
