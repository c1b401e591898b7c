//! The records of a journal. A change to their shape needs a new [`FORMAT`] and a migration.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::LimitedReply;
use crate::data::{Data, Digest};
use crate::flow::Budget;
use crate::interpret::{Answered, FailureKind, Handled, Outcome, Question, QuestionKind, Step, ToolUse};
use crate::model::{Reply, Usage};

/// The version of the journal format. Format 2 only adds records and optional fields, so the records of format 1 are
/// read as they are.
pub(crate) const FORMAT: u32 = 2;

#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record<'a> {
    /// The first record of a journal. `started` is in seconds since 1970.
    Run {
        format: u32,
        title: String,
        started: u64,
    },
    /// The second record of a journal.
    Setup(Cow<'a, Setup>),
    /// The run was resumed with this budget, and with higher caps for the nodes at the paths in `raised`.
    Resumed {
        budget: Budget,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        raised: BTreeMap<String, Budget>,
    },
    /// A model request is about to be sent. Until its `Paid` record, it is charged `worst` against the budgets in
    /// `caps`.
    Sent {
        call: u64,
        #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
        caps: Cow<'a, [String]>,
        worst: Option<Amount>,
    },
    /// The request with this number has ended, and this is what it used and was charged.
    Paid {
        call: u64,
        usage: Usage,
        charged: Option<Amount>,
        limited: Option<LimitedReply>,
    },
    /// The vectors of one part of an embedding call that failed in another part. `key` is the digest of the part's path
    /// and request.
    EmbeddingPart {
        key: Digest,
        reply: Cow<'a, Reply>,
    },
    /// A model call and its result. `key` is the digest of the request and the path's ordinals. A failed reply is kept
    /// only to be shown.
    Chat {
        path: Cow<'a, str>,
        key: Digest,
        request: Cow<'a, RawValue>,
        reply: Option<Cow<'a, Reply>>,
        error: Option<Cow<'a, str>>,
        ms: u64,
        ended: Option<u64>,
    },
    /// A function is about to start. `key` is the digest of its name and argument.
    Began {
        path: Cow<'a, str>,
        key: Digest,
        function: Cow<'a, str>,
        argument: Data,
    },
    Returned {
        path: Cow<'a, str>,
        key: Digest,
        outcome: Outcome,
    },
    /// A node's failure was caught by a handler, so a resumed run does not enter that node again.
    Handled {
        path: Cow<'a, str>,
        digest: Digest,
        handled: Cow<'a, Handled>,
    },
    /// Cancels the `Handled` record at this path.
    Unhandled {
        path: Cow<'a, str>,
    },
    Answer {
        id: Cow<'a, str>,
        path: Cow<'a, str>,
        kind: QuestionKind,
        answered: Cow<'a, Answered>,
    },
    /// A step has ended. It is kept for display: resuming relies on the effects' records.
    Step(StepRecord),
    /// A row of a batch is about to run on the input of this digest.
    RowBegan {
        number: usize,
        input: Digest,
    },
    /// A row of a batch has succeeded.
    Row(Row),
    /// What the run that is about to end waits for, or why it failed.
    Stopped {
        waiting: Cow<'a, [Question]>,
        error: Option<Cow<'a, str>>,
        kind: Option<FailureKind>,
    },
    /// The run has stopped. This record is always short, so that a listing can find it from the file's end.
    Ended(Ending),
}

impl Record<'static> {
    pub fn answer(question: &Question, answered: &Answered) -> Self {
        let Question { id, path, kind, .. } = question.clone();
        Self::Answer { id: id.into(), path: path.into(), kind, answered: Cow::Owned(answered.clone()) }
    }
}

/// The time, as records hold it: milliseconds since 1970.
pub(crate) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// What a run started with.
#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub input: Data,
    pub budget: Budget,
    /// The serialised `Job`, with the files and options of the run. `None` if a Rust program started it.
    pub job: Option<Value>,
}

/// A run's status and total usage when it stopped.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: Status,
    pub usage: Usage,
}

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It has its value.
    Succeeded,
    /// It failed or was cancelled, and can be resumed.
    Failed,
    /// It waits for a person.
    Waiting,
    /// A process is running it. Only listings say this.
    Running,
    /// Its process died, and it can be resumed. Only listings say this.
    Interrupted,
    /// Its journal cannot be read. Only listings say this.
    Damaged,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What counts against a budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Amount {
    pub usd: f64,
    pub tokens: u64,
    pub calls: u64,
}

impl Amount {
    /// The amount that `usage` counts as. An unknown cost counts as 0 dollars.
    pub fn of(usage: Usage) -> Self {
        Self { usd: usage.cost_usd.unwrap_or(0.0), tokens: usage.tokens(), calls: usage.calls }
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            usd: self.usd + other.usd,
            tokens: self.tokens.saturating_add(other.tokens),
            calls: self.calls + other.calls,
        };
    }
}

impl std::ops::SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        *self = Self {
            usd: self.usd - other.usd,
            tokens: self.tokens.saturating_sub(other.tokens),
            calls: self.calls - other.calls,
        };
    }
}

/// A step that has ended, as a journal stores it.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepRecord {
    /// Where it is in the run, such as `/flow/input/2[item 7]`.
    pub path: String,
    /// The node's `agent`.
    pub agent: String,
    /// The node's `name`.
    pub name: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
    /// What it used, with all beneath it. `None` if it made no model call.
    pub usage: Option<Usage>,
    /// How many milliseconds it took.
    pub ms: u64,
    /// When it ended, in milliseconds since 1970.
    pub ended: Option<u64>,
    /// Whether the step's node is in a file that `use` brought in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_used: bool,
    /// The tools that its model called. They are kept only for a named step, since a run's report has only those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tools: Vec<ToolUse>,
    /// Whether it had replies, and all came from the cache or an earlier run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
}

impl From<&Step> for StepRecord {
    fn from(step: &Step) -> Self {
        Self {
            path: step.id.path.to_string(),
            agent: step.id.agent().into(),
            name: step.id.name().map(String::from),
            outcome: step.outcome.clone(),
            usage: Some(step.usage).filter(|usage| usage.calls > 0),
            ms: step.elapsed.as_millis() as u64,
            ended: None,
            is_used: step.id.site.is_used,
            tools: step.id.name().map(|_| step.tools.clone()).unwrap_or_default(),
            cached: step.cached,
        }
    }
}

/// A batch row that has succeeded, with its output.
#[serde_with::skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Row {
    pub number: usize,
    /// The digest of its input, in case the rows have been edited since.
    pub input: Digest,
    pub output: Data,
    /// `None` if the row made no model call.
    pub usage: Option<Usage>,
}
