//! The connection to a Temporal cluster, and helpers that read events and payloads from a workflow's history.

use std::time::Duration;

use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{IntoRequest, Status};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, GrpcCompression, NamespacedClient};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};
use temporalio_common::envconfig::{ConfigError, load_client_config_profile};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads, WorkflowExecution};
use temporalio_common::protos::temporal::api::enums::v1::{HistoryEventFilterType, TaskQueueType};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeTaskQueueRequest, GetWorkflowExecutionHistoryRequest,
};

use super::payload_store::PayloadStore;
use super::{WorkflowState, wire};
use crate::data::error::root_cause;
use crate::source::{Diagnostic, Diagnostics};

const CONNECTING: Duration = Duration::from_secs(10);

/// A namespace and a task queue of a Temporal cluster. Clones share their connection.
#[derive(Clone)]
pub struct Cluster {
    pub(super) client: Client,
    pub(super) payload_store: PayloadStore,
    pub(crate) task_queue: String,
}

impl Cluster {
    /// Connects to `HOST:PORT`, with the namespace, TLS and API key from Temporal's variables or its `temporal.toml`.
    ///
    /// The task queue is `TEMPORAL_TASK_QUEUE`, or else `nestflow`.
    pub async fn connect(address: &str) -> Result<Self, Diagnostics> {
        let connected = async {
            let (options, namespace) = settings(address).map_err(|error| error.to_string())?;
            let connecting = tokio::time::timeout(CONNECTING, Connection::connect(options));
            let connection = connecting.await.map_err(|_| "no answer".to_owned())?.map_err(|error| causes(&error))?;
            let queue = std::env::var("TEMPORAL_TASK_QUEUE").ok().filter(|queue| !queue.is_empty());
            Ok(Self::new(connection, namespace, queue.unwrap_or("nestflow".into())))
        };
        let refusal = |cause: String| Diagnostic::error(format!("cannot connect to Temporal at {address}: {cause}"));
        Ok(connected.await.map_err(refusal)?)
    }

    /// Chooses another namespace.
    pub fn namespace(self, name: impl Into<String>) -> Self {
        Self::new(self.client.connection().clone(), name.into(), self.task_queue)
    }

    /// Chooses another task queue.
    pub fn task_queue(self, name: impl Into<String>) -> Self {
        Self { task_queue: name.into(), ..self }
    }

    fn new(connection: Connection, namespace: String, task_queue: String) -> Self {
        let client = |converter| {
            let options = ClientOptions::new(namespace.clone()).data_converter(converter).build();
            Client::new(connection.clone(), options).expect("only a plugin can fail")
        };
        let payload_store = PayloadStore::new(client(DataConverter::default()));
        let converter =
            DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), payload_store.clone());
        Self { client: client(converter), payload_store, task_queue }
    }

    /// Whether a worker has polled `queue` in the last few minutes.
    pub(crate) async fn is_served(&self, queue: &str) -> Result<bool, String> {
        let request = DescribeTaskQueueRequest {
            namespace: self.client.namespace(),
            task_queue: Some(TaskQueue { name: queue.into(), ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        let described = WorkflowService::describe_task_queue(&mut self.client.clone(), request.into_request()).await;
        Ok(!described.map_err(said)?.into_inner().pollers.is_empty())
    }

    /// The state that the execution `run` of the workflow `id` started with.
    pub(super) async fn first_state(&self, id: &str, run: &str) -> Result<WorkflowState, String> {
        self.state(first_input(&self.client, id, run).await?).await
    }

    pub(super) async fn state(&self, payload: Payload) -> Result<WorkflowState, String> {
        wire::read(&self.payload_store.clone().fetch(payload).await?)
            .map_err(|cause| format!("cannot read the run: {cause}"))
    }
}

/// The connection options and the namespace, from Temporal's variables and its `temporal.toml`.
fn settings(address: &str) -> Result<(ConnectionOptions, String), ConfigError> {
    let mut profile = load_client_config_profile(Default::default(), None)?;
    profile.address = Some(address.into());
    let namespace = profile.namespace.clone().unwrap_or("default".into());
    let mut options = ConnectionOptions::try_from(profile)?;
    // A cluster without TLS is taken to be on the local network, where compression costs more than it saves.
    if options.tls_options.is_none() {
        options.grpc_compression = GrpcCompression::None;
    }
    Ok((options, namespace))
}

/// The first event of an execution or, with `is_last`, its closing event, which is waited for. An empty `run` means the
/// latest execution.
pub(super) async fn event(client: &Client, id: &str, run: &str, is_last: bool) -> Result<Attributes, String> {
    let filter = if is_last { HistoryEventFilterType::CloseEvent } else { HistoryEventFilterType::AllEvent };
    loop {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: client.namespace(),
            execution: Some(WorkflowExecution { workflow_id: id.into(), run_id: run.into() }),
            maximum_page_size: 1,
            wait_new_event: is_last,
            history_event_filter_type: filter.into(),
            ..Default::default()
        };
        let page = WorkflowService::get_workflow_execution_history(&mut client.clone(), request.into_request()).await;
        let events = page.map_err(said)?.into_inner().history.unwrap_or_default().events;
        match events.into_iter().next().and_then(|event| event.attributes) {
            Some(attributes) => return Ok(attributes),
            None if is_last => {}
            None => return Err("its history is empty".into()),
        }
    }
}

pub(super) async fn first_input(client: &Client, id: &str, run: &str) -> Result<Payload, String> {
    match event(client, id, run, false).await? {
        Attributes::WorkflowExecutionStartedEventAttributes(started) => only(started.input),
        _ => None,
    }
    .ok_or("it has no input".into())
}

pub(super) fn only(payloads: Option<Payloads>) -> Option<Payload> {
    payloads?.payloads.pop()
}

pub(super) fn said(status: Status) -> String {
    format!("Temporal: {}", if status.message().is_empty() { status.code().description() } else { status.message() })
}

/// The message of the error's innermost cause, which is the informative one. Of a gRPC status, the server's own text.
pub(super) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = root_cause(error);
    innermost.downcast_ref::<Status>().map_or_else(|| innermost.to_string(), |status| said(status.clone()))
}
