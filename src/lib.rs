//! Runs LLM workflows written as nested JSON.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "some internals serve only the commands"))]

#[cfg(feature = "cli")]
mod batch;
mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod data;
mod expression;
pub mod flow;
mod host;
mod interpret;
mod journal;
pub mod limits;
mod load;
pub mod model;
mod registry;
mod run;
mod source;
#[cfg(feature = "cli")]
mod suite;

pub use check::{Checked, check};
pub use data::Data;
pub use flow::{Agent, Budget, Document, Flow};
pub use host::Cache;
pub use interpret::{Answer, Event, Failure, FailureKind, Outcome, Question, QuestionKind, Step, StepId, ToolUse};
pub use journal::{RunSummary, Status, Store};
pub use model::{Scripted, ScriptedModel, Usage};
pub use registry::{BoxError, CustomNode, Function, Nested, Registry, Update};
pub use run::{Error, Execution, Run, execute};
pub use source::{Diagnostic, Diagnostics, Severity};
