//! What a run reports of itself.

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
        /// The step's.
        path: Path,
        /// What follows the text so far.
        text: String,
    },
    /// A model's whole reply came.
    Replied {
        /// The step's.
        path: Path,
        /// The last user message.
        prompt: String,
        /// The reply.
        reply: Reply,
    },
    /// A function is about to be called.
    Called {
        /// The step's.
        path: Path,
        /// The function's name.
        function: String,
        /// What it gets.
        argument: Data,
    },
    /// A tool that the model called has answered.
    ToolUsed {
        /// The step's.
        path: Path,
        /// The call and its result.
        tool: ToolUse,
    },
    /// Something failed and will be tried again. Any text so far is void.
    Retrying {
        /// The step's.
        path: Path,
        /// What went wrong.
        reason: String,
        /// How long until the next try.
        wait: Duration,
    },
    /// Something is amiss, but the run goes on.
    Warning(String),
}

/// One execution of a node with its wrappers.
#[derive(Debug, Clone)]
pub struct StepId {
    /// Where it is in the run.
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
    /// Which one.
    pub id: StepId,
    /// How it ended.
    pub outcome: Outcome,
    /// What it used, with all beneath it.
    pub usage: Usage,
    /// How long it took in this process.
    pub elapsed: Duration,
    /// The tools that its model called.
    pub tools: Vec<ToolUse>,
    /// Whether it had replies, and all came from the cache or an earlier run.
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
    /// It yielded this.
    Value(Data),
    /// It did not run.
    Skipped,
    /// It failed, for this cause.
    Failed(String),
    /// It waits for a person.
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
