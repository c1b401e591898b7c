//! The serialisable form of a run's result, in which a worker passes it to the client.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wire;
use crate::check::tree::Site;
use crate::data::Data;
use crate::interpret::{Failure, Question, Step, StepId, Stop, ToolUse};
use crate::journal::{Status, StepRecord};
use crate::model::Usage;
use crate::run::Run;
use crate::source::{Origin, Source};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    pub status: Status,
    value: Data,
    /// Each step, with its tool calls and whether it was cached.
    steps: Vec<(StepRecord, Vec<ToolUse>, bool)>,
    usage: Usage,
    pub failure: Option<Failure>,
    blamed: Option<FailedStep>,
    pub waiting: Vec<Question>,
    /// Whether the run was stopped by the outermost budget: the whole run's, or the batch's.
    pub is_spent: bool,
    pub warnings: String,
}

/// The step that a failure stopped.
#[derive(Clone, Serialize, Deserialize)]
struct FailedStep {
    path: String,
    agent: Arc<str>,
    name: Option<String>,
    origin: Option<(Arc<Source>, usize)>,
}

impl Report {
    pub fn new(run: Run, is_spent: bool, warnings: String) -> Self {
        let Run { status, value, steps, usage, failure, waiting, .. } = run;
        let blamed =
            failure.as_ref().and_then(|failure| failure.step.as_ref()).map(|StepId { path, site }| FailedStep {
                path: path.to_string(),
                agent: site.agent.clone(),
                name: site.name.clone(),
                origin: site.origin.0.clone(),
            });
        let steps = steps
            .into_iter()
            .map(|step| (StepRecord { tools: Vec::new(), ..StepRecord::from(&step) }, step.tools, step.cached))
            .collect();
        Self { status, value, steps, usage, failure, blamed, waiting, is_spent, warnings }
    }

    pub fn into_run(self, id: &str) -> Run {
        let Self { status, value, steps, usage, failure, blamed, waiting, .. } = self;
        let step_id = |path: &str, site: Site| StepId { path: wire::path(path), site: site.into() };
        let step = blamed.map(|FailedStep { path, agent, name, origin }| {
            step_id(&path, Site { agent, name, description: None, origin: Origin(origin), is_used: false })
        });
        let steps = steps.into_iter().map(
            |(StepRecord { path, agent, name, outcome, usage, ms, is_used, .. }, tools, cached)| {
                let id = step_id(
                    &path,
                    Site { agent: agent.into(), name, description: None, origin: Origin::default(), is_used },
                );
                Step {
                    id,
                    outcome,
                    usage: usage.unwrap_or_default(),
                    elapsed: Duration::from_millis(ms),
                    tools,
                    cached,
                }
            },
        );
        let failure = failure.map(|mut failure: Failure| {
            failure.step = step;
            failure
        });
        Run { id: id.into(), status, value, steps: steps.collect(), usage, failure, waiting }
    }

    /// Converts the report back into the result that the interpreter returned.
    pub fn into_result(self) -> Result<Data, Stop> {
        let is_spent = self.is_spent;
        match self.into_run("") {
            Run { failure: Some(failure), .. } if is_spent => Err(Stop::OverBudget(String::new(), failure)),
            Run { failure: Some(failure), .. } => Err(Stop::Failed(failure)),
            Run { status: Status::Waiting, waiting, .. } => Err(Stop::Parked(waiting)),
            Run { value, .. } => Ok(value),
        }
    }
}
