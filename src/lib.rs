//! Runs LLM workflows written as nested JSON or YAML, or built in Rust.
//!
//! A [`Flow`] is checked against a [`Registry`] of agents and functions, and then [`execute`] runs it.
//!
//! ```
//! use nestflow::flow::{call, llm, optimize};
//! use nestflow::{Registry, ScriptedModel, execute};
//!
//! let flow = optimize(llm("Write a slogan for {{ input }}")).until("output | length < 20") >> call("shout");
//! let registry = Registry::new()
//!     .backend(ScriptedModel::new().on("slogan", ["A slogan that is much too long", "Tea time"]))
//!     .function("shout", |text: String| Ok(text.to_uppercase()));
//! assert_eq!(execute(&flow, &registry).input("tea").blocking()?.text(), "TEA TIME");
//! # Ok::<(), nestflow::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | load or build a flow | [`Flow::from_path`], [`flow`] |
//! | add agents, functions and tools | [`Registry`], [`Function`], [`CustomNode`] |
//! | budget, watch, journal, resume or replay a run | [`Execution`], [`Event`], [`Store`] |
//! | run a flow on many inputs | [`Execution::batch`] |
//! | tell failures apart | [`Error::cause`], [`FailureKind`] |
//! | read a stored run, or draw a flow | [`Store::trace`], [`Checked::diagram`] |
//! | test a flow | [`Tests`], [`ScriptedModel`], [`Run::trace`] |
#![cfg_attr(
    not(feature = "server"),
    allow(dead_code, unused_imports, reason = "some internals serve only the commands")
)]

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
mod render;
mod run;
#[cfg(feature = "server")]
mod server;
mod source;
mod suite;
#[cfg(feature = "temporal")]
pub mod temporal;

pub use batch::Row;
pub use check::{Checked, check};
pub use data::Data;
pub use flow::{Agent, Budget, Document, Flow};
pub use host::Cache;
pub use interpret::{
    Answer, Event, Failure, FailureKind, Outcome, Question, QuestionKind, ReplyError, Step, StepId, ToolUse,
};
pub use journal::{RunSummary, Status, StepRecord, Store};
pub use model::{Scripted, ScriptedModel, Usage};
pub use registry::{BoxError, CustomNode, Function, Nested, Registry, Update};
pub use render::Diagram;
pub use run::{Error, Execution, Run, Trace, TraceEntry, execute};
pub use source::{Diagnostic, Diagnostics, Severity};
pub use suite::{CaseReport, FileReport, TestReport, Tests};

/// The Rust examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/runs.md")]
#[doc = include_str!("../docs/rust.md")]
#[doc = include_str!("../docs/testing.md")]
struct Manual;
