//! Rebuilds a stored run from its journal as a tree: each step, with its exact requests and their results.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::result::{named_steps, report};
use super::trace_text::{Line, arrange};
use crate::data::Data;
use crate::flow::path_text::row_of;
use crate::interpret::{Answered, Outcome};
use crate::journal::{JournalState, Reader, Record, Status, StepRecord, Store};
use crate::model::{Reply, Request};

pub(crate) struct Trace {
    pub id: String,
    pub status: Status,
    pub journal_state: JournalState,
    /// The tree's entries, each after its parent.
    pub lines: Vec<Line<TraceEntry>>,
}

/// One entry of a trace: a step, a model call, a function call or an answer.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum TraceEntry {
    Step(StepRecord),
    Chat {
        path: String,
        request: Box<Request>,
        reply: Option<Reply>,
        error: Option<String>,
        ms: u64,
        ended: Option<u64>,
    },
    /// A function call. It has no outcome if it was interrupted, or still runs.
    Call {
        path: String,
        function: String,
        argument: Data,
        outcome: Option<Outcome>,
    },
    Answer {
        path: String,
        #[serde(flatten)]
        answered: Answered,
    },
}

impl TraceEntry {
    /// The entry for `record`, if it has one. A function call's outcome comes in a later record.
    pub fn of(record: &Record<'_>) -> Option<Self> {
        Some(match record {
            Record::Step(step) => Self::Step(step.clone()),
            Record::Chat { path, request, reply, error, ms, ended, .. } => Self::Chat {
                path: path.to_string(),
                request: serde_json::from_str(request.get()).unwrap_or_default(),
                reply: reply.as_deref().cloned(),
                error: error.as_deref().map(String::from),
                ms: *ms,
                ended: *ended,
            },
            Record::Began { path, function, argument, .. } => Self::Call {
                path: path.to_string(),
                function: function.to_string(),
                argument: argument.clone(),
                outcome: None,
            },
            Record::Answer { path, answered, .. } => {
                Self::Answer { path: path.to_string(), answered: answered.as_ref().clone() }
            }
            _ => return None,
        })
    }

    pub fn path(&self) -> &str {
        match self {
            Self::Step(StepRecord { path, .. })
            | Self::Chat { path, .. }
            | Self::Call { path, .. }
            | Self::Answer { path, .. } => path,
        }
    }
}

impl Trace {
    /// Reads the run `id` of `store`. For a batch, the rows that succeeded are left out; `--out` has those.
    pub fn read(store: &Store, id: &str) -> Result<Self, String> {
        Self::from_reader(store.reader(id)?, id, || store.unended(id))
    }

    /// Builds the trace from `reader`. `unended` gives the status if the journal has no ending.
    pub fn from_reader(mut reader: Reader, id: &str, unended: impl FnOnce() -> Status) -> Result<Self, String> {
        // Entries are keyed by path: a resumed run may repeat what failed, and the last attempt replaces the others.
        let (mut steps, mut effects) = (IndexMap::new(), HashMap::<_, HashMap<String, TraceEntry>>::new());
        let journal_state = JournalState::read(&mut reader, |record| match (record, TraceEntry::of(record)) {
            (_, Some(TraceEntry::Step(mut step))) => {
                // A step that waited or failed has spent time in an earlier process too.
                if let Some(TraceEntry::Step(earlier)) = steps.get(&step.path) {
                    step.ms += earlier.ms;
                }
                steps.insert(step.path.clone(), TraceEntry::Step(step));
            }
            (_, Some(entry)) => _ = effects.entry(row_of(entry.path())).or_default().insert(entry.path().into(), entry),
            (Record::Returned { path, outcome: returned, .. }, _) => {
                if let Some(TraceEntry::Call { outcome, .. }) =
                    effects.entry(row_of(path)).or_default().get_mut(&**path)
                {
                    *outcome = Some(returned.clone());
                }
            }
            (Record::Row(row), _) => _ = effects.remove(&Some(row.number)),
            _ => {}
        })?;
        let status = journal_state.ending.map_or_else(unended, |ending| ending.status);
        let lines = arrange(
            steps.into_values().chain(effects.into_values().flat_map(HashMap::into_values)).collect(),
            TraceEntry::path,
        );
        Ok(Self { id: id.into(), status, journal_state, lines })
    }

    pub fn steps(&self) -> impl Iterator<Item = &StepRecord> {
        self.lines.iter().filter_map(|line| if let TraceEntry::Step(step) = &line.item { Some(step) } else { None })
    }

    /// The report that `--json` printed when the run last stopped.
    pub fn report(&self) -> Value {
        let root = self.steps().find(|step| step.path == "/flow").filter(|_| self.status == Status::Succeeded);
        let output =
            if let Some(StepRecord { outcome: Outcome::Value(value), .. }) = root { value } else { &Value::Null };
        let steps = named_steps(self.steps().filter(|step| step.name.is_some()).cloned());
        report(
            &self.id,
            self.status,
            output,
            steps,
            self.journal_state.error.clone(),
            self.journal_state.usage,
            &self.journal_state.waiting,
        )
    }

    /// The report, with the input and every line.
    pub fn to_json(&self) -> Value {
        let lines = self.lines.iter().map(|line| {
            let mut entry = json!(line.item);
            entry["depth"] = line.depth.into();
            entry
        });
        let mut report = self.report();
        (report["input"], report["tree"]) = (json!(self.journal_state.setup.input), lines.collect());
        report
    }
}
