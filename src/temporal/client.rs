//! Starting runs, finding out where they stand, and going on with them. A run's id is its workflow's.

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
use super::{Cluster, Leg};
use crate::journal::{Reader, Status};
use crate::run::story::Story;

/// How long one client alone may resume a run from where it stands.
const CLAIM: Duration = Duration::from_secs(60);
/// The events of an execution that was terminated before any worker had answered.
const UNTOUCHED_EVENTS: usize = 3;

/// The latest execution of a run.
pub(crate) struct Head {
    pub id: String,
    execution: String,
    pub task_queue: String,
    /// What it passed on. None while it runs.
    pub leg: Option<Leg>,
}

impl Cluster {
    /// Starts a new run, unless there is one of this id.
    pub(crate) async fn start(&self, id: &str, leg: Leg) -> Result<Option<Head>, String> {
        self.launch(id, leg, &self.task_queue, WorkflowIdReusePolicy::RejectDuplicate).await
    }

    /// Starts `leg` after `head`, on the queue that the run had, unless somebody else has gone on from there.
    pub(crate) async fn resume(&self, head: &Head, leg: Leg) -> Result<Head, String> {
        let taken = || format!("the run `{}` is already being run", head.id);
        let is_ours = self.shelf.hold(&format!("nestflow/claim/{}", head.execution), Vec::new(), CLAIM).await?;
        let latest = self.handle(&head.id, None).describe(Default::default()).await.map_err(|error| causes(&error))?;
        if !is_ours || latest.run_id() != head.execution {
            return Err(taken());
        }
        if latest.status() == WorkflowExecutionStatus::Running {
            let options = WorkflowTerminateOptions::builder().reason("resumed").build();
            self.handle(&head.id, Some(&head.execution)).terminate(options).await.map_err(|error| causes(&error))?;
        }
        self.launch(&head.id, leg, &head.task_queue, WorkflowIdReusePolicy::AllowDuplicate).await?.ok_or_else(taken)
    }

    async fn launch(
        &self,
        id: &str,
        leg: Leg,
        queue: &str,
        reuse: WorkflowIdReusePolicy,
    ) -> Result<Option<Head>, String> {
        let options = WorkflowStartOptions::new(queue, id).id_reuse_policy(reuse).task_timeout(leg.patience()).build();
        match self.client.start_workflow(Running::run, Wire(leg), options).await {
            Ok(started) => Ok(Some(Head {
                id: id.into(),
                execution: started.run_id().unwrap_or("").into(),
                task_queue: queue.into(),
                leg: None,
            })),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(None),
            Err(error) => Err(causes(&error)),
        }
    }

    /// Where the run stands now, if there is one.
    pub(crate) async fn look(&self, id: &str) -> Result<Option<Head>, String> {
        let latest = match self.handle(id, None).describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => return Ok(None),
            described => described.map_err(|error| causes(&error))?,
        };
        let head = Head {
            id: id.into(),
            execution: latest.run_id().into(),
            task_queue: latest.task_queue().into(),
            leg: None,
        };
        Ok(Some(match latest.workflow_type() {
            WAITING => Head { leg: Some(self.first_leg(id, &head.execution).await?), ..head },
            RUNNING if latest.status() == WorkflowExecutionStatus::Running => head,
            RUNNING => self.follow(head).await?,
            other => return Err(format!("`{id}` is no run of nestflow, but a workflow of type `{other}`")),
        }))
    }

    /// Waits until the run has stopped, so that it has a `leg`.
    pub(crate) async fn follow(&self, mut head: Head) -> Result<Head, String> {
        while head.leg.is_none() {
            let passed_on = match event(&self.client, &head.id, &head.execution, true).await? {
                Attributes::WorkflowExecutionContinuedAsNewEventAttributes(next) => {
                    head.execution = next.new_execution_run_id;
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
            head.leg = Some(match only(passed_on) {
                Some(payload) => self.leg(payload).await?,
                None => self.so_far(&head).await?,
            });
        }
        Ok(head)
    }

    /// The leg of an execution that has passed none on, with the journal that a worker has or can replay.
    async fn so_far(&self, Head { id, execution, .. }: &Head) -> Result<Leg, String> {
        let (leg, info) = (self.first_leg(id, execution).await?, self.handle(id, Some(execution)).info().clone());
        let handle = WorkflowHandle::<_, Running>::new(self.client.clone(), info);
        if handle.describe(Default::default()).await.map_err(|error| causes(&error))?.history_length()
            <= UNTOUCHED_EVENTS
        {
            return Ok(leg);
        }
        let journal = handle.query(Running::journal, (), Default::default()).await;
        let journal =
            journal.map_err(|error| format!("no worker could tell how far `{id}` has got: {}", causes(&error)))?;
        Ok(Leg { journal: if journal.is_empty() { leg.journal } else { journal.into() }, ..leg })
    }

    /// Asks the run to stop. One that has stopped already is left as it is.
    pub(crate) async fn cancel(&self, id: &str) -> Result<(), String> {
        if self.look(id).await?.is_some_and(|head| head.leg.is_none()) {
            match self.handle(id, None).cancel(Default::default()).await {
                Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
                Err(error) => return Err(causes(&error)),
            }
        }
        Ok(())
    }

    pub(crate) async fn story(&self, head: Head) -> Result<Story, String> {
        let (status, journal) = match &head.leg {
            Some(leg) => (Status::Interrupted, leg.journal.clone()),
            None => (Status::Running, self.so_far(&head).await?.journal),
        };
        if journal.is_empty() {
            return Err(format!("no worker has accepted the run `{}`", head.id));
        }
        Story::tell(Reader::of(&head.id, journal), &head.id, || status)
    }

    fn handle(&self, id: &str, execution: Option<&str>) -> UntypedWorkflowHandle<temporalio_client::Client> {
        let namespace = temporalio_client::NamespacedClient::namespace(&self.client);
        let info = WorkflowExecutionInfo::builder().namespace(namespace).workflow_id(id.to_owned());
        info.maybe_run_id(execution.map(String::from)).build().bind_untyped(self.client.clone())
    }
}
