//! Defines the events that a run reports to its observer, and the record of a finished step.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::check::tree::Site;
use crate::data::Data;
use crate::flow::Path;
use crate::model::{Reply, Usage};

/// Something that happened in a run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// A node began.
    Started(StepId),
    /// A node's `if` was false, or all its dependencies were skipped.
    Skipped(StepId),
    /// A node ended. Whatever still ran beneath it was cancelled, and has no such event.
    Finished(Step),
    /// A model wrote these tokens for the step at `path`.
    Text {
        /// The path of the step.
        path: Path,
        /// The new text, to append to what came before.
        text: String,
    },
    /// A model's whole reply came.
    Replied {
        /// The path of the step.
        path: Path,
        /// The last user message.
        prompt: String,
        /// The reply.
        reply: Reply,
    },
    /// A function is about to be called.
    Called {
        /// The path of the step.
        path: Path,
        /// The function's name.
        function: String,
        /// The function's argument.
        argument: Data,
    },
    /// A tool that the model called has answered.
    ToolUsed {
        /// The path of the step.
        path: Path,
        /// The call and its result.
        tool: ToolUse,
    },
    /// Something failed and will be tried again. Any text streamed so far should be discarded.
    Retrying {
        /// The path of the step.
        path: Path,
        /// What went wrong.
        reason: String,
        /// How long until the next try.
        wait: Duration,
    },
    /// A problem that does not stop the run.
    Warning(String),
}

/// One execution of a node with its wrappers.
#[derive(Debug, Clone)]
pub struct StepId {
    /// The path of the step in the run.
    pub path: Path,
    pub(crate) site: Arc<Site>,
}

impl StepId {
    /// The node's `name`.
    pub fn name(&self) -> Option<&str> {
        self.site.name.as_deref()
    }

    /// The node's `agent`.
    pub fn agent(&self) -> &str {
        &self.site.agent
    }

    /// `file:line:column`, if a file holds the node.
    pub fn position(&self) -> Option<String> {
        self.site.origin.position()
    }
}

/// `` `draft` (writer)``, or `` `writer` `` if it has no name.
impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "`{name}` ({})", self.agent()),
            None => write!(f, "`{}`", self.agent()),
        }
    }
}

/// A step that has ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step {
    /// The step's path and node.
    pub id: StepId,
    /// How it ended.
    pub outcome: Outcome,
    /// The calls, tokens and cost of the step, including its nested steps.
    pub usage: Usage,
    /// How long it took in this process.
    pub elapsed: Duration,
    /// The tools that its model called.
    pub tools: Vec<ToolUse>,
    /// Whether the step had model replies, and all of them came from the cache or an earlier run.
    pub cached: bool,
}

impl Step {
    /// Its value, if it has one.
    pub fn value(&self) -> Option<&Data> {
        if let Outcome::Value(value) = &self.outcome { Some(value) } else { None }
    }
}

/// How a step ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The step yielded this value.
    Value(Data),
    /// The step did not run.
    Skipped,
    /// The step failed with this message.
    Failed(String),
    /// The step is waiting for a person's answer.
    Waiting,
}

/// A model's call of a tool, and the answer that it got.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    /// The tool's name.
    pub name: String,
    /// The arguments, or their text if it was not JSON.
    pub arguments: Value,
    /// What the tool returned, or why it failed.
    #[serde(flatten)]
    pub result: Outcome,
}
