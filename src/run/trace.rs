//! Rebuilds a stored run from its journal as a tree: each step, with its exact requests and their results.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Error;
use super::report::Report;
use super::trace_text::{Line, arrange};
use crate::data::Data;
use crate::flow::path_text::row_of;
use crate::interpret::{Answer, Outcome, Question};
use crate::journal::{JournalState, Reader, Record, Status, StepRecord, Store};
use crate::model::{Reply, Request, Usage};

/// A stored run: each step, with the exact requests that it sent and their results. Get one from [`Store::trace`].
///
/// It serialises to what `nestflow show --json` prints.
pub struct Trace {
    /// The run's id.
    pub id: String,
    /// Where the run stands.
    pub status: Status,
    pub(crate) journal_state: JournalState,
    /// The tree's entries, each after its parent.
    pub(crate) lines: Vec<Line<TraceEntry>>,
}

/// One entry of a [`Trace`].
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum TraceEntry {
    /// A step that has ended.
    Step(StepRecord),
    /// A model call.
    #[non_exhaustive]
    Chat {
        /// Where it is in the run.
        path: String,
        /// What the model was asked.
        request: Box<Request>,
        /// The reply, if one came.
        reply: Option<Reply>,
        /// Why the call failed, if it did.
        error: Option<String>,
        /// How many milliseconds it took.
        ms: u64,
        /// When it ended, in milliseconds since 1970.
        ended: Option<u64>,
    },
    /// A function call.
    #[non_exhaustive]
    Call {
        /// Where it is in the run.
        path: String,
        /// The function's name.
        function: String,
        /// What it was given.
        argument: Data,
        /// How it ended. `None` if it was interrupted, or still runs.
        outcome: Option<Outcome>,
    },
    /// The answer to a question or a request for approval.
    #[non_exhaustive]
    Answer {
        /// Where it is in the run.
        path: String,
        /// The answer.
        answer: Answer,
        /// Whether a setting such as `approve_all` gave it, rather than a person.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_automatic: bool,
    },
}

impl TraceEntry {
    /// The entry for `record`, if it has one. A function call's outcome comes in a later record.
    pub(crate) fn of(record: &Record<'_>) -> Option<Self> {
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
            Record::Answer { path, answered, .. } => Self::Answer {
                path: path.to_string(),
                answer: answered.answer.clone(),
                is_automatic: answered.is_automatic,
            },
            _ => return None,
        })
    }

    /// Where the entry is in the run.
    pub fn path(&self) -> &str {
        match self {
            Self::Step(StepRecord { path, .. })
            | Self::Chat { path, .. }
            | Self::Call { path, .. }
            | Self::Answer { path, .. } => path,
        }
    }
}

impl Store {
    /// Reads the stored run `id`. The trace of a batch leaves out the rows that have succeeded.
    pub fn trace(&self, id: &str) -> Result<Trace, Error> {
        Trace::read(self, id).map_err(Error::invalid)
    }
}

impl Trace {
    pub(crate) fn read(store: &Store, id: &str) -> Result<Self, String> {
        Self::from_reader(store.reader(id)?, id, || store.unended(id))
    }

    /// Builds the trace from `reader`. `unended` gives the status if the journal has no ending.
    pub(crate) fn from_reader(mut reader: Reader, id: &str, unended: impl FnOnce() -> Status) -> Result<Self, String> {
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

    /// Every entry with its depth in the tree: each after its parent, and concurrent ones in written order.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &TraceEntry)> {
        self.lines.iter().map(|line| (line.depth, &line.item))
    }

    /// The entries that are steps.
    pub fn steps(&self) -> impl Iterator<Item = &StepRecord> {
        self.entries().filter_map(|(_, entry)| if let TraceEntry::Step(step) = entry { Some(step) } else { None })
    }

    /// The input that the run started with.
    pub fn input(&self) -> &Data {
        &self.journal_state.setup.input
    }

    /// The flow's value, if the run has succeeded.
    pub fn value(&self) -> Option<&Data> {
        let root = self.steps().find(|step| step.path == "/flow").filter(|_| self.status == Status::Succeeded)?;
        if let Outcome::Value(value) = &root.outcome { Some(value) } else { None }
    }

    /// What the run has used, resumes included.
    pub fn usage(&self) -> Usage {
        self.journal_state.usage
    }

    /// Why the run failed, if it did.
    pub fn error(&self) -> Option<&str> {
        self.journal_state.error.as_deref()
    }

    /// The questions that the run waits for.
    pub fn waiting(&self) -> &[Question] {
        &self.journal_state.waiting
    }

    /// The report that `--json` printed when the run last stopped.
    pub(crate) fn report(&self) -> Value {
        let output = self.value().map_or(&Value::Null, |value| value);
        json!(Report::new(&self.id, self.status, output, self.steps(), self.error(), self.usage(), self.waiting()))
    }
}

/// The report, with the input and every entry.
impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tree = self.entries().map(|(depth, entry)| {
            let mut entry = json!(entry);
            entry["depth"] = depth.into();
            entry
        });
        let mut report = self.report();
        (report["input"], report["tree"]) = (json!(self.input()), tree.collect());
        report.serialize(serializer)
    }
}
