//! The state that one execution of the Temporal workflow takes as input, and passes on to the next or to the client.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::report::Report;
use crate::check::used_files;
use crate::data::Data;
use crate::flow::{Agent, Budget};
use crate::interpret::{Answer, Failure};
use crate::journal::{FORMAT, JournalState, Reader};
use crate::load::load;
use crate::model::Env;
use crate::registry::{ModelChoice, Registry};
use crate::run::Job;
use crate::source::{Diagnostic, Diagnostics, Source};

/// The flow's files and model settings, as a client submits them. It holds no key, and no provider's address beyond
/// what the files say.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub flow: Arc<Source>,
    pub agents: Vec<Arc<Source>>,
    /// The files that `use` reads.
    pub used: Vec<Arc<Source>>,
    pub models: ModelChoice,
    pub sampling: Agent,
    /// The journal format in which the run began. `None` means format 1, which had no such field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorkflowState {
    /// The run's journal, empty until a worker has accepted the run. It is the first field, so that the payload's
    /// leading pieces stay the same as it grows, and need not be stored again.
    #[serde(with = "Base64")]
    pub journal: Arc<[u8]>,
    pub submission: Submission,
    pub part: Part,
    pub input: Data,
    /// The whole run's budget. Each cap that is set replaces that of the previous execution.
    pub budget: Budget,
    /// Higher caps for the budgets at these nodes' paths.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub raised: BTreeMap<String, Budget>,
    /// The dollars of `budget` that the batch's other rows have spent, or that are reserved for them.
    pub spent_elsewhere: f64,
    pub approves_all: bool,
    pub answers: Vec<(Option<String>, Answer)>,
    #[serde(rename = "under_way")]
    pub(super) carry_over: CarryOver,
    /// Why the execution ended. `None` at its start, and when the run continues as new without stopping.
    pub stopped: Option<Stopped>,
}

/// What a workflow is to do: a whole run, the check before a batch, or one row of a batch.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Whole,
    /// Only checks the flow, before a batch starts its rows.
    Check,
    /// One row. `batch` is unique to its batch, to tell it from a row of another batch that was given the same run id.
    Row {
        batch: String,
        number: usize,
    },
}

/// The timer deadlines and failed calls, by path, that must survive continuing as new. A resumed run discards them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct CarryOver {
    pub deadlines: BTreeMap<String, SystemTime>,
    /// Failed calls, so that the next execution does not repeat them. The journal keeps a failure only once it is
    /// handled, which a custom agent may do much later.
    pub failures: BTreeMap<String, Failure>,
}

/// How an execution ended: it ran the flow, refused it, or only checked it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stopped {
    Ran(Box<Report>),
    /// The worker did not start the run, because of these rendered diagnostics.
    Refused(String),
    Checked {
        input_schema: Option<Arc<Value>>,
        warnings: String,
    },
}

impl Submission {
    /// Collects the job's files and settings. The flow is not checked here, since only a worker knows every agent and
    /// function.
    pub fn of(job: &Job) -> Result<Self, Diagnostics> {
        let env = Env::load(&job.folder).map_err(Diagnostic::error)?;
        let registry = Registry { env, model: job.model.clone(), ..Registry::new() };
        Ok(Self {
            used: used_files(&load(&job.flow)?.flow, &registry),
            flow: job.flow.clone(),
            agents: job.agents.clone(),
            models: registry.model_choice(),
            sampling: job.sampling.clone(),
            format: Some(FORMAT),
        })
    }
}

impl WorkflowState {
    pub fn new(submission: Submission, part: Part, input: Data) -> Self {
        let (journal, budget, raised, spent_elsewhere, approves_all, answers, carry_over, stopped) = Default::default();
        Self {
            journal,
            submission,
            part,
            input,
            budget,
            raised,
            spent_elsewhere,
            approves_all,
            answers,
            carry_over,
            stopped,
        }
    }

    /// The state for the execution after this one: the same run, without what applied to this execution alone.
    pub fn resumed(&self) -> Self {
        Self {
            answers: Vec::new(),
            raised: BTreeMap::new(),
            carry_over: CarryOver::default(),
            stopped: None,
            ..self.clone()
        }
    }

    /// How long a workflow task may take. One that walks the whole journal needs longer than Temporal's usual 10 s.
    pub fn task_timeout(&self) -> Duration {
        Duration::from_secs((10 + 5 * (self.journal.len() as u64 >> 20)).min(120))
    }

    pub fn report(&self) -> Option<&Report> {
        if let Some(Stopped::Ran(report)) = &self.stopped { Some(report) } else { None }
    }

    /// The parsed journal, or `None` if no worker has accepted the run yet.
    pub fn journal_state(&self, id: &str) -> Result<Option<JournalState>, String> {
        (!self.journal.is_empty())
            .then(|| JournalState::read(&mut Reader::of(id, self.journal.clone()), |_| {}))
            .transpose()
    }
}

struct Base64;

impl Base64 {
    fn serialize<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Arc<[u8]>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Arc::from).map_err(serde::de::Error::custom)
    }
}
